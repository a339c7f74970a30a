"""Write plain splat PLY. What came from one keeps its header, its columns and all unchanged bytes."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from b3seg.arrays import Floats, Ints
from b3seg.formats import blocks, comments, ply, ply_columns, units
from b3seg.formats.contents import Unwritable
from b3seg.formats.rows import Rows
from b3seg.splats import SH_C0

_Block = NDArray[Any]  # like `ply.Table.stored`


def write(file: BinaryIO, rows: Rows) -> None:
    encode: Callable[[Rows], _Block]
    if stored := rows.contents.stored:
        header, tables, encode = stored.header, stored.tables, partial(_stored_block, stored)
    else:
        header, tables, encode = _float_header(rows), {}, _float_block

    def block(span: slice) -> _Block:
        part = rows[span]
        return _widened(encode(part), part.columns, header)

    file.writelines(_header_lines(header, rows))
    for name in header.elements:
        if name == "vertex":
            file.writelines(map(_bytes, blocks.stream(block, blocks.slices(len(rows)))))
        elif name in tables:
            file.write(_bytes(tables[name].stored))


def _bytes(block: _Block) -> bytes | memoryview:
    return b"".join(block) if block.dtype == object else block.reshape(-1).data


def _header_lines(header: ply.Header, rows: Rows) -> list[bytes]:
    lines, vertex = list(header.lines), header.elements["vertex"]
    if len(rows) != vertex.count:
        lines[vertex.line] = re.sub(rb"[0-9]+(?=\s*$)", b"%d" % len(rows), lines[vertex.line])
    ending = _ending(lines[vertex.line])
    lines[vertex.end : vertex.end] = [
        f"property {'float' if values.dtype.kind == 'f' else 'int'} {name}".encode() + ending
        for name, values in rows.columns.items()
    ]
    return lines


def _ending(line: bytes) -> bytes:
    return line[len(line.rstrip(b"\r\n")) :]


def _float_header(rows: Rows) -> ply.Header:
    splats = rows.contents.splats
    discs = "log_scales" not in rows.patches and splats.are_discs
    lines = comments.for_header(rows.contents.comments, splats.antialiasing, discs)
    columns = [f"property float {name}" for name in ply_columns.usual_columns(splats.sh_rest.shape[2])]
    return ply.read_header(ply.new_header(["element vertex 0", *columns], lines))


def _float_block(part: Rows) -> _Block:
    splats = blocks.part(*part.resolved())
    count, coefficients = len(splats), splats.sh_rest.shape[2]
    channels = splats.sh_rest.transpose(1, 0, 2)
    normals, logits = np.zeros((count, 3), np.float32), splats.opacity_logits[:, None]
    block, start = np.empty((count, 17 + 3 * coefficients), "<f4"), 0
    for values in (splats.means, normals, splats.sh_dc, *channels, logits, splats.log_scales, splats.wxyz):
        blocks.copy(block[:, start : start + values.shape[1]], values)
        start += values.shape[1]
    return block.view(np.uint8)


def _stored_block(stored: ply.File, part: Rows) -> _Block:
    block = blocks.pick(stored.tables["vertex"].stored, part.in_file)
    if not any((patch.slots >= 0).any() for patch in part.patches.values()):
        return block
    block, dtype = block.copy(), stored.header.dtype("vertex")
    for rows, columns in _changes(part, stored.header.columns("vertex")):
        typed = {name: _as_stored(name, values, dtype[name]) for name, values in columns.items()}
        if block.dtype == object:
            places = [list(stored.header.columns("vertex")).index(name) for name in typed]
            for row, *numbers in zip(rows, *typed.values(), strict=True):
                words = block[row].split()
                for place, value in zip(places, numbers, strict=True):
                    words[place] = str(value).encode()
                block[row] = b" ".join(words) + _ending(block[row])
        else:
            for name, values in typed.items():
                block.view(dtype)[name][rows, 0] = values
    return block


def _changes(part: Rows, columns: Mapping[str, str]) -> list[tuple[Ints, dict[str, Floats]]]:
    """Sets of rows, each with new values for some of the file's columns."""
    changed = {name: patch.slots >= 0 for name, patch in part.patches.items()}
    if "filter_3D" in columns and (
        both := [changed[n] for n in ("log_scales", "opacity_logits") if n in changed]
    ):
        # Reading applied the filter to size and opacity alike, so both are stored and the filter is cleared.
        changed["log_scales"] = changed["opacity_logits"] = np.any(both, axis=0)
    changes: list[tuple[Ints, dict[str, Floats]]] = []
    for array, mask in changed.items():
        rows = np.flatnonzero(mask)
        values, names = part[rows].array(array), ply_columns.columns_of(array, columns)
        flat = values.reshape(len(rows), int(np.prod(values.shape[1:])))
        new = dict(zip(names, flat.T, strict=False))  # a disc has no third size
        if array == "opacity_logits":
            new = {
                "opacity": values,
                "opacity_linear": units.sigmoid(values),
                "filter_3D": np.zeros(len(rows)),
            }
        changes.append((rows, {name: column for name, column in new.items() if name in columns}))
    return changes


def _as_stored(name: str, values: Floats, dtype: np.dtype[Any]) -> NDArray[Any]:
    if name in ply_columns.RGB:
        values = 0.5 + SH_C0 * values
        return (values if dtype.kind == "f" else units.nearest_bytes(255 * values)).astype(dtype)
    typed = values.astype(dtype)
    if (np.isfinite(values) & ~np.isfinite(typed) if dtype.kind == "f" else typed != values).any():
        raise Unwritable(
            f"the input stores {name} as {dtype.name}, which cannot hold the new values. "
            "Convert the input to GLB or float PLY first."
        )
    return typed


def _widened(block: _Block, columns: Mapping[str, NDArray[Any]], header: ply.Header) -> _Block:
    """The rows with more columns at their ends."""
    if not columns:
        return block
    if block.dtype == object:
        lines = [
            b" ".join([line.rstrip(), *(str(value).encode() for value in values)]) + _ending(line)
            for line, *values in zip(block, *columns.values(), strict=True)
        ]
        return np.array(lines, object)
    typed = [values.astype(values.dtype.newbyteorder(header.byte_order)) for values in columns.values()]
    return np.hstack([block, *(values[:, None].view(np.uint8) for values in typed)])
