"""The PLY container: a header, then elements that are tables of numbers. It knows nothing of splats."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import DTypeLike, NDArray

from b3seg.formats.contents import REDO, FileBytes, Unreadable, Unwritable
from b3seg.formats.limits import check_length

MAX_HEADER_BYTES = 1 << 20

_BYTE_ORDERS: dict[str, Literal["=", "<", ">"]] = {
    "ascii": "=",
    "binary_little_endian": "<",
    "binary_big_endian": ">",
}
_TYPES = {
    **{"char": "i1", "short": "i2", "int": "i4", "float": "f4", "double": "f8"},
    **{"uchar": "u1", "ushort": "u2", "uint": "u4"},
    **{f"{kind}{bits}": f"{kind[0]}{bits // 8}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"f{bits // 8}" for bits in (16, 32, 64)},
}


@dataclass
class Element:
    count: int
    line: int  # where the header declares it
    end: int  # the line after its last property
    columns: dict[str, str] = field(default_factory=dict)  # name -> NumPy type
    has_lists: bool = False


@dataclass(frozen=True)
class Header:
    lines: list[bytes]  # as stored, each with its line ending
    encoding: str
    comments: tuple[str, ...]
    elements: dict[str, Element]

    def columns(self, element: str) -> dict[str, str]:
        return self.elements[element].columns if element in self.elements else {}

    @property
    def byte_order(self) -> Literal["=", "<", ">"]:
        return _BYTE_ORDERS[self.encoding]

    def dtype(self, element: str) -> np.dtype[np.void]:
        return np.dtype([(name, self.byte_order + kind) for name, kind in self.columns(element).items()])


@dataclass(frozen=True)
class Table:
    values: NDArray[np.void]  # one field per column
    stored: NDArray[Any]  # the rows as the file has them: uint8 [N, row size], or N lines of text

    def matrix(self, names: list[str], dtype: DTypeLike = np.float32) -> NDArray[Any]:
        """[N, len(names)]; a view of the file if the columns have that type and are evenly spaced."""
        if not names or not len(self.values):
            return np.empty((len(self.values), len(names)), dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            return structured_to_unstructured(self.values[names], dtype)


@dataclass(frozen=True)
class File:
    header: Header
    tables: dict[str, Table]


def new_header(declarations: Sequence[str], comments: Sequence[str] = ()) -> bytes:
    """For little-endian rows, from the lines that declare elements and their properties."""
    notes = [f"comment {line}" for line in comments]
    text = "\n".join(["ply", "format binary_little_endian 1.0", *notes, *declarations, "end_header\n"])
    if len(header := text.encode()) > MAX_HEADER_BYTES:
        raise Unwritable(f"its comments do not fit a PLY header of {MAX_HEADER_BYTES:,} bytes.")
    return header


def read_header(data: FileBytes) -> Header:
    end = re.search(rb"\nend_header[ \t]*\r?\n", data[:MAX_HEADER_BYTES])
    if end is None:
        raise Unreadable(f"its PLY header has no end, so the file is truncated or damaged. {REDO}")
    lines = data[: end.end()].splitlines(keepends=True)
    encoding, comments = None, []
    elements: dict[str, Element] = {}
    element = None
    for index, line in enumerate(lines[1:-1], 1):
        text = line.decode(errors="replace").strip()
        match text.split():
            case [] | ["obj_info", *_]:
                pass
            case ["comment", *_]:
                comments.append(text.removeprefix("comment").strip())
            case ["format", name, _] if name in _BYTE_ORDERS:
                encoding = name
            case ["element", name, count] if name not in elements and re.fullmatch("[0-9]{1,18}", count):
                element = elements[name] = Element(int(count), index, index + 1)
            case ["property", "list", _, _, _] if element:
                element.has_lists, element.end = True, index + 1
            case ["property", kind, name] if element and kind in _TYPES and name not in element.columns:
                element.columns[name], element.end = _TYPES[kind], index + 1
            case _:
                raise Unreadable(
                    f"line {index + 1} of its PLY header, {text[:60]!r}, is invalid or repeated. {REDO}"
                )
    if encoding is None:
        raise Unreadable(f"its PLY header has no format line. {REDO}")
    return Header(lines, encoding, tuple(comments), elements)


def read_tables(header: Header, data: FileBytes) -> dict[str, Table]:
    """Every element that has columns, in file order. Binary rows are views of `data`."""
    for name, element in header.elements.items():
        if element.has_lists and element.count:
            raise Unreadable(
                f"its {name!r} element holds lists, as a mesh does. Export the Gaussian splats alone."
            )
    counts = {name: element.count for name, element in header.elements.items() if element.columns}
    start = sum(map(len, header.lines))
    return (_text_tables if header.encoding == "ascii" else _binary_tables)(header, counts, data, start)


def _binary_tables(header: Header, counts: dict[str, int], data: FileBytes, start: int) -> dict[str, Table]:
    promised = start + sum(count * header.dtype(name).itemsize for name, count in counts.items())
    _check_length(promised, len(data), "bytes")
    tables = {}
    for name, count in counts.items():
        dtype = header.dtype(name)
        stored = np.frombuffer(data, np.uint8, count * dtype.itemsize, start)
        tables[name] = Table(stored.view(dtype), stored.reshape(count, dtype.itemsize))
        start += stored.size
    return tables


def _text_tables(header: Header, counts: dict[str, int], data: FileBytes, start: int) -> dict[str, Table]:
    least = sum(2 * count * len(header.columns(name)) for name, count in counts.items()) - 1
    check_length(start + least, len(data), "bytes or more")
    lines = [line for line in data[start:].splitlines(keepends=True) if not line.isspace()]
    _check_length(sum(counts.values()), len(lines), "rows")
    if lines and not lines[-1].endswith(b"\n"):
        lines[-1] += b"\n"  # A subset may put this row before another.
    tables = {}
    for name, count in counts.items():
        stored, lines, dtype = lines[:count], lines[count:], header.dtype(name)
        try:
            values = np.loadtxt(stored, dtype, comments=None, ndmin=1) if count else np.empty(0, dtype)
        except ValueError as error:
            cause = str(error).partition(";")[0].rstrip(".")
            raise Unreadable(f"its {name!r} rows do not match its header ({cause}). {REDO}") from None
        tables[name] = Table(values, np.array(stored, object))
    return tables


def _check_length(promised: int, held: int, unit: str) -> None:
    check_length(promised, held, unit)
    if held > promised:
        message = f"Ignoring {held - promised:,} {unit} that follow what the PLY header describes."
        warnings.warn(message, stacklevel=1)
