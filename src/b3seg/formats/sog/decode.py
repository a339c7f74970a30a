"""From the images of one or more SOGs to splats."""

from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from b3seg.arrays import Bytes, Floats, Ints
from b3seg.formats import blocks
from b3seg.formats.contents import Unreadable
from b3seg.formats.packing import from_smallest_three
from b3seg.formats.sog.blind import MAX_COLUMNS
from b3seg.formats.sog.images import Picture
from b3seg.formats.sog.unit import Palette, Unit
from b3seg.splats import Splats

Piece = tuple[Unit, Sequence[range]]  # the rows of a unit that are wanted

_PARTS = (np.arange(256) / 255 * 2 - 1) / np.sqrt(2)


def decode(pieces: Sequence[Piece]) -> Splats:
    """The pieces' rows, one after another. SH bands that a piece lacks are zero."""
    coefficients = max((unit.palette.coefficients for unit, _ in pieces if unit.palette), default=0)
    splats = blocks.blank(sum(len(span) for _, spans in pieces for span in spans), coefficients)
    decoded = blocks.stream(Picture.decode, [picture for unit, _ in pieces for picture in unit.pictures])
    start = 0
    for unit, spans in pieces:
        images = list(islice(decoded, len(unit.pictures)))
        entries = _entries(unit.palette, images.pop(), coefficients) if unit.palette else None
        _fill(splats, start, unit, [_rows(image, spans) for image in images], entries)
        start += sum(map(len, spans))
    return splats


def extra_columns(pieces: Sequence[Piece], count: int) -> dict[str, NDArray[Any]]:
    """The blind fields of the same `count` rows; zero where a piece lacks one."""
    found: dict[str, NDArray[Any]] = {}
    start = 0
    for unit, spans in pieces:
        for picture, columns in unit.extras:
            pixels = _rows(picture.decode(), spans)
            for column in columns:
                values: NDArray[Any] = column.decode(pixels)
                whole = found.setdefault(column.name, np.zeros_like(values, shape=count))
                if len(found) > MAX_COLUMNS or whole.dtype != values.dtype:
                    raise Unreadable(
                        f"it has over {MAX_COLUMNS} blind fields, or one of two types. Leave some out."
                    )
                whole[start : start + len(values)] = values
        start += sum(map(len, spans))
    return found


def _rows(image: Bytes, spans: Sequence[range]) -> Bytes:
    parts = [image[span.start : span.stop] for span in spans]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _fill(splats: Splats, start: int, unit: Unit, images: list[Bytes], entries: Floats | None) -> None:
    count = len(images[0])
    table = _positions(unit, np.arange(1 << 16)) if count > 1 << 16 else None

    def fill(span: slice) -> None:
        low, high, rotation, scale, colour, *labels = (image[span] for image in images)
        rows = slice(start + span.start, start + span.stop)
        steps = (high * np.uint16(256) + low).T[:3]
        means = _positions(unit, steps) if table is None else map(np.take, table, steps)
        for axis, values in enumerate(means):
            splats.means[rows, axis] = values
            splats.log_scales[rows, axis] = unit.tables[axis].take(scale[:, axis])
            splats.sh_dc[rows, axis] = unit.tables[3 + axis].take(colour[:, axis])
        splats.opacity_logits[rows] = unit.tables[6].take(colour[:, 3])
        (_exponential_map if unit.version == 3 else _smallest_three)(rotation, splats.wxyz[rows])
        if entries is not None:
            numbers = labels[0].view("<u4")[:, 0] & (0xFFFFFF if unit.version == 3 else 0xFFFF)
            entries.take(numbers, axis=0, out=splats.sh_rest[rows], mode="clip")
        else:
            splats.sh_rest[rows] = 0

    blocks.each(fill, count)


def _positions(unit: Unit, steps: Ints) -> Floats:
    """[3, N] from 16-bit steps, [3, N] or [N]."""
    low, high = unit.log_bounds[:, :, None]
    with np.errstate(all="ignore"):
        logs = low + (high - low) * (steps / 0xFFFF)
        return np.copysign(np.expm1(np.abs(logs)), logs).astype(np.float32)


def _entries(palette: Palette, image: Bytes, coefficients: int) -> Floats:
    """[size + 1, 3, coefficients]. The last is zero, for labels beyond the palette."""
    entries = np.zeros((palette.size + 1, 3, coefficients), np.float32)
    indices = image.reshape(-1, palette.coefficients, 4)[:, :, :3].transpose(0, 2, 1)
    for rows in blocks.slices(palette.size, 512):  # "wrap" spares a check and a copy
        palette.codebook.take(indices[rows], out=entries[rows, :, : palette.coefficients], mode="wrap")
    return entries


def _smallest_three(pixels: Bytes, wxyz: Floats) -> None:
    a, b, c = (_PARTS.take(pixels[:, axis]) for axis in range(3))
    from_smallest_three(pixels[:, 3] & 3, a, b, c, wxyz)
    wxyz[np.flatnonzero(pixels[:, 3] < 252)] = (1, 0, 0, 0)  # names no component


def _exponential_map(pixels: Bytes, wxyz: Floats) -> None:
    x, y, z = (pixels[:, axis].astype(np.float32) - 128 for axis in range(3))
    squares = (x * x + y * y + z * z).astype(np.intp)
    wxyz[:, 0], factors = (table.take(squares) for table in _half_turns())
    wxyz[:, 1], wxyz[:, 2], wxyz[:, 3] = factors * x, factors * y, factors * z


@cache
def _half_turns() -> Floats:
    """For each squared length of (R, G, B) - 128: w, and the factor that turns that vector into x, y, z."""
    lengths = np.sqrt(np.arange(3 * 128**2 + 1)) / 127
    return np.array([np.cos(np.pi / 2 * lengths), np.pi / 2 * np.sinc(lengths / 2) / 127], np.float32)
