"""PlayCanvas's compressed PLY: four words per splat, scaled by the bounds of its chunk of 256.

Decoding uses only correctly rounded arithmetic and small tables, so every machine gets the same bits.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import BinaryIO

import numpy as np

from b3seg.arrays import Bools, Bytes, Floats, Ints
from b3seg.formats import blocks, packing, ply, units
from b3seg.formats.contents import Contents, FileBytes, Unreadable
from b3seg.formats.ply_columns import rest_columns, rest_names
from b3seg.splats import SH_C0, Splats

_CHUNK = 256
_DECODED_ROWS = 256 * _CHUNK  # In shorter blocks, threads wait for each other between NumPy's calls.
_WORDS = ["packed_position", "packed_rotation", "packed_scale", "packed_color"]
_BOUNDS = [
    f"{end}_{prefix}{axis}"
    for prefix, axes in (("", "xyz"), ("scale_", "xyz"), ("", "rgb"))
    for end in ("min", "max")
    for axis in axes
]
_VECTOR_BITS, _ROTATION_BITS, _COLOUR_BITS = (11, 10, 11), (10, 10, 10), (8, 8, 8)
_FAR = 16  # An outlier is this many times as far from the middle as nine splats in ten.


def read(header: ply.Header, data: FileBytes) -> Contents:
    bound_names = _BOUNDS[:12] if header.columns("chunk").keys().isdisjoint(_BOUNDS[12:]) else _BOUNDS
    count, rest = header.elements["vertex"].count, rest_columns(header.columns("sh"))
    _check_element(header, "vertex", count, _WORDS, "u4")
    _check_element(header, "chunk", -(-count // _CHUNK), bound_names, "f4")
    if rest:
        _check_element(header, "sh", count, rest, "u1")

    tables = ply.read_tables(header, data)
    words = tables["vertex"].matrix(_WORDS, np.uint32)
    bounds = np.tile([0.0, 0, 0, 1, 1, 1], (len(tables["chunk"].values), 3))
    with np.errstate(invalid="ignore"):  # a signalling NaN
        bounds[:, : len(bound_names)] = tables["chunk"].matrix(bound_names)
    sh_bytes = tables["sh"].matrix(rest, np.uint8) if rest else np.empty((count, 0), np.uint8)
    splats = blocks.blank(count, len(rest) // 3)
    decode = partial(_decode, words, bounds.reshape(-1, 3, 2, 3), sh_bytes, splats)
    blocks.each(decode, count, _DECODED_ROWS)
    return Contents(splats, format="compressed PLY", comments=header.comments)


def write(file: BinaryIO, splats: Splats, rows: Ints, comments: Sequence[str]) -> None:
    rows, rest = _chunk_order(splats, rows), 3 * splats.sh_rest.shape[2]
    declarations = [
        f"element chunk {-(-len(rows) // _CHUNK)}",
        *(f"property float {name}" for name in _BOUNDS),
        f"element vertex {len(rows)}",
        *(f"property uint {name}" for name in _WORDS),
        *[f"element sh {len(rows)}"] * bool(rest),
        *(f"property uchar {name}" for name in rest_names(rest)),
    ]
    file.write(ply.new_header(declarations, comments))
    for table in zip(*blocks.each(lambda span: _encode(splats, rows[span]), len(rows)), strict=True):
        file.writelines(block.reshape(-1).data for block in table)


def losses(splats: Splats, rows: Ints) -> list[str]:
    beyond = blocks.each(lambda span: (np.abs(blocks.pick(splats.sh_rest, rows[span])) > 4).any(), len(rows))
    notes = ["clips higher SH to -4..4"] * any(beyond)
    if far := np.count_nonzero(_outliers(blocks.pick(splats.means, rows))):
        faint = (len(rows) - far) % _CHUNK
        notes.append(f"places the far outliers ({far:,}) and the faintest splats ({faint}) only roughly")
    return notes


def _check_element(header: ply.Header, element: str, count: int, names: list[str], kind: str) -> None:
    if wrong := [name for name in names if header.columns(element).get(name) != kind]:
        problem = f"lacks {wrong[0]} of type {np.dtype(kind)}"
    elif header.elements[element].count != count:
        problem = f"has {header.elements[element].count:,} rows where {count:,} are needed"
    else:
        return
    raise Unreadable(f"it is a compressed PLY whose {element!r} element {problem}. Export it again.")


def _decode(words: Ints, bounds: Floats, sh_bytes: Bytes, out: Splats, rows: slice) -> None:
    """From words [N, 4], bounds [chunks, position | scale | colour, min | max, axis] and bytes [N, 3K]."""
    count = rows.stop - rows.start
    chunks = bounds[rows.start // _CHUNK : -(-rows.stop // _CHUNK)]
    padded = np.zeros((4, len(chunks) * _CHUNK), np.uint32)
    padded[:, :count] = words[rows].T
    position, rotation, scale, colour = padded
    _interpolate(out.means[rows], position, _VECTOR_BITS, chunks[:, 0])
    _interpolate(out.log_scales[rows], scale, _VECTOR_BITS, chunks[:, 1])
    _interpolate(out.sh_dc[rows], colour >> 8, _COLOUR_BITS, (chunks[:, 2] - 0.5) / SH_C0)
    a, b, c = ((fraction - 0.5) * np.sqrt(2) for fraction in _fractions(rotation[:count], _ROTATION_BITS))
    packing.from_smallest_three(rotation[:count] >> 30, a, b, c, out.wxyz[rows])
    out.opacity_logits[rows] = units.BYTE_LOGITS.take(colour[:count] & 255)

    # (byte + 0.5) / 32 - 4 in 64ths, but the end bytes mean -4 and 4. All of it is exact.
    stored = sh_bytes[rows]
    steps = stored.astype(np.int16)
    steps += steps  # in place: with more temporaries, malloc hands their pages back after every block
    steps -= 255
    steps += (stored == 255).view(np.int8)
    steps -= (stored == 0).view(np.int8)
    np.multiply(steps, np.float32(1 / 64), out=out.sh_rest[rows].reshape(stored.shape))


def _fractions(words: Ints, widths: tuple[int, ...]) -> Iterator[Floats]:
    """The bit fields at the low end of each word, highest first, scaled to 0..1."""
    shift = sum(widths)
    for width in widths:
        shift -= width
        top = (1 << width) - 1
        yield (words >> shift & top).view(np.int32) / top


def _interpolate(out: Floats, words: Ints, widths: tuple[int, ...], bounds: Floats) -> None:
    for axis, fraction in enumerate(_fractions(words.reshape(-1, _CHUNK), widths)):
        values = 1 - fraction
        values *= bounds[:, 0, axis, None]
        fraction *= bounds[:, 1, axis, None]
        values += fraction
        out[:, axis] = values.reshape(-1)[: len(out)]
    if not np.isfinite(bounds).all():
        out[np.isnan(out)] = np.nan  # Processors differ in the sign of the NaN that infinite bounds give.


def _chunk_order(splats: Splats, rows: Ints) -> Ints:
    """Morton order, then the far outliers.

    A chunk's extent sets its precision, so the splats that must share one with outliers are the faintest.
    """
    means = blocks.pick(splats.means, rows)
    if not (last := _outliers(means)).any():
        return rows[packing.morton_order(means)]
    near = np.flatnonzero(~last)
    sizes = np.maximum(blocks.pick(splats.log_scales, rows[near]), packing.FLAT_LOG_SCALE).T
    log_areas = sum(sizes) - np.minimum(np.minimum(sizes[0], sizes[1]), sizes[2])
    visibility = log_areas + np.minimum(splats.opacity_logits[rows[near]], 0)
    if spare := len(near) % _CHUNK:
        last[near[np.argpartition(visibility, spare - 1)[:spare]]] = True
    groups = (np.flatnonzero(~last), near[last[near]], np.delete(np.arange(len(rows)), near))
    return np.concatenate([rows[group[packing.morton_order(blocks.pick(means, group))]] for group in groups])


def _outliers(means: Floats) -> Bools:
    far = np.zeros(len(means), bool)
    if len(sample := means[:: len(means) // 4096 + 1].astype(np.float64)):
        middle = np.median(sample, axis=0)
        reach = _FAR * np.quantile(np.abs(sample - middle).max(axis=1), 0.9, method="lower")
        for axis, centre in zip(means.T, middle, strict=True):
            far |= (axis < centre - reach) | (axis > centre + reach)
    return far


def _encode(splats: Splats, rows: Ints) -> tuple[Floats, Ints, Bytes]:
    """These rows of the elements chunk, vertex and sh."""
    part = blocks.part(splats, np.pad(rows, (0, -len(rows) % _CHUNK), "edge"))
    positions, position_bounds = _spanned(part.means, _VECTOR_BITS)
    scales, scale_bounds = _spanned(np.maximum(part.log_scales, packing.FLAT_LOG_SCALE), _VECTOR_BITS)
    colours, colour_bounds = _spanned(part.sh_dc * SH_C0 + 0.5, _COLOUR_BITS)
    colours = colours << 8 | units.nearest_bytes(255 * units.sigmoid(part.opacity_logits))
    largest, others = packing.smallest_three(part.wxyz)
    rotations = largest.astype(np.uint32) << 30 | _packed(others * np.sqrt(0.5) + 0.5, _ROTATION_BITS)
    sh = part.sh_rest[: len(rows)] * 32 + 128
    sh[np.isnan(sh)] = 128
    return (
        np.ascontiguousarray(np.hstack([position_bounds, scale_bounds, colour_bounds]), "<f4"),
        np.stack([positions, rotations, scales, colours], axis=1, dtype="<u4")[: len(rows)],
        sh.clip(0, 255, out=sh).astype(np.uint8, order="C"),
    )


def _spanned(values: Floats, widths: tuple[int, ...]) -> tuple[Ints, Floats]:
    """Words [N] for values [N, 3] in whole chunks, and the chunks' bounds [chunks, 6]."""
    axes = np.array(values.T, np.float64, order="C").reshape(3, -1, _CHUNK)
    low, high = axes.min(axis=2, keepdims=True), axes.max(axis=2, keepdims=True)
    axes -= low
    axes *= 1 / np.where(high > low, high - low, 1)
    return _packed(axes.reshape(3, -1), widths), np.vstack([low, high])[:, :, 0].T


def _packed(fractions: Floats, widths: tuple[int, ...]) -> Ints:
    words = np.zeros(fractions.shape[1], np.uint32)
    for fraction, width in zip(fractions, widths, strict=True):
        words = words << width | (fraction * ((1 << width) - 1) + 0.5).astype(np.int32).view(np.uint32)
    return words
