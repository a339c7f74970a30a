"""Niantic's SPZ: six arrays of fixed-point numbers, in one gzip stream (v2, v3) or a zstd stream each (v4).

Coordinates are taken as they are stored, as Niantic's converter and splat-transform take them.
"""

import io
import math
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, BinaryIO

import numpy as np
import zstandard
from isal import igzip, isal_zlib

from b3seg import threads
from b3seg.arrays import Bytes, Floats, Ints
from b3seg.formats import blocks, packing, units
from b3seg.formats.comments import MIP
from b3seg.formats.contents import REDO, Contents, FileBytes, Source, Unreadable, Unwritable
from b3seg.formats.limits import check_count, check_length, unpack
from b3seg.splats import Splats

_MAGIC = b"NGSP"
_HEADER = struct.Struct("<4sIIBBBB")  # magic, version, count, SH degree, fractional bits, flags, streams
_V4_HEADER_BYTES = 32
_ANTIALIASED, _HAS_EXTENSIONS = 1, 2
_EXTENSION_BYTES = 1 << 24
_LARGEST = (1 << 23) - 1  # of a signed 24-bit coordinate
_USUAL_BITS = 12
_COLOUR_SCALE = 0.15
_DAMAGE: tuple[Any, ...] = (EOFError, igzip.BadGzipFile, isal_zlib.error, zstandard.ZstdError)

_SH_DC = ((np.arange(256) / 255 - 0.5) / _COLOUR_SCALE).astype(np.float32)
_COMPONENTS = (np.r_[np.arange(512), -np.arange(512)] / 511 / math.sqrt(2)).astype(np.float32)


def read(source: Source) -> Contents:
    return decode(source.data)


def declared_count(start: bytes) -> int:
    """How many splats there are in a file that begins with these few kilobytes."""
    with suppress(*_DAMAGE, struct.error):
        return _HEADER.unpack_from(
            start if start[:4] == _MAGIC else isal_zlib.decompressobj(31).decompress(start, 16)
        )[2]
    raise Unreadable(f"its SPZ header is damaged. {REDO}")


def decode(data: FileBytes) -> Contents:
    try:
        header, arrays = _zstd_arrays(data) if data[:4] == _MAGIC else _gzip_arrays(data)
    except _DAMAGE as error:
        raise Unreadable(f"its compressed data is truncated or damaged ({error}). {REDO}") from None
    _, version, count, degree, bits, flags, _ = _HEADER.unpack(header)
    positions, alphas, colours, scales, rotations, sh = (
        array.reshape(count, width) for array, width in zip(arrays, _widths(version, degree), strict=True)
    )
    # The higher bands keep the file's order, channels innermost, behind a view.
    splats, sh_rest = blocks.blank(count, 0), np.empty(sh.shape, np.float32)

    def fill(rows: slice) -> None:
        padded = np.concatenate([np.zeros(1, np.uint8), positions[rows].reshape(-1)])
        whole = np.ndarray(len(padded) // 3, "<i4", padded, strides=(3,)) >> 8  # overlapping words keep signs
        splats.means[rows] = whole.astype(np.float32).reshape(-1, 3) * 2.0**-bits
        splats.opacity_logits[rows] = units.BYTE_LOGITS.take(alphas[rows, 0])
        splats.sh_dc[rows] = _SH_DC.take(colours[rows])
        splats.log_scales[rows] = scales[rows].astype(np.float32) / 16 - 10
        xyzw = _quaternions(rotations[rows])
        blocks.copy(splats.wxyz[rows, 1:], xyzw[:, :3])
        splats.wxyz[rows, 0] = xyzw[:, 3]
        np.multiply((sh[rows] ^ 128).view(np.int8), np.float32(1 / 128), out=sh_rest[rows])

    blocks.each(fill, count)
    splats = replace(
        splats,
        sh_rest=sh_rest.reshape(count, sh.shape[1] // 3, 3).transpose(0, 2, 1),
        antialiasing=MIP if flags & _ANTIALIASED else 0.0,
    )
    return Contents(splats, format=f"SPZ v{version}")


def write_v3(file: BinaryIO, splats: Splats, rows: Ints, comments: Sequence[str]) -> None:
    header, arrays = _encode(splats, rows, 3)
    whole = [np.frombuffer(header, np.uint8), *arrays]
    pieces = [array[span] for array in whole for span in blocks.slices(len(array), 1 << 20)]
    # One gzip member, which is all that some readers take, from pieces that are deflated side by side.
    file.write(b"\x1f\x8b\x08\0\0\0\0\0\0\xff")
    file.writelines(blocks.stream(_deflated, pieces))
    checksum = 0
    for piece in pieces:
        checksum = isal_zlib.crc32(piece.data, checksum)
    file.write(b"\x03\0" + struct.pack("<II", checksum, sum(map(len, whole)) & 0xFFFFFFFF))


def write_v4(file: BinaryIO, splats: Splats, rows: Ints, comments: Sequence[str]) -> None:
    header, arrays = _encode(splats, rows, 4)
    workers = blocks.WORKERS if len(rows) > 4 * blocks.ROWS else 0
    packer = zstandard.ZstdCompressor(level=3, threads=workers, write_checksum=True)
    streams = [(packer.compress(array.data), len(array)) for array in arrays if len(array)]
    file.write(header[:-1] + struct.pack("<BI12x", len(streams), _V4_HEADER_BYTES))
    file.writelines(struct.pack("<QQ", len(packed), size) for packed, size in streams)
    file.writelines(packed for packed, _ in streams)


def losses(splats: Splats, rows: Ints) -> list[str]:
    def extremes(span: slice) -> tuple[bool, bool, bool]:
        part = blocks.part(splats, rows[span])
        beyond = (part.log_scales < -10.04) | (part.log_scales > 5.97), np.abs(part.sh_dc) > 3.35
        return bool(beyond[0].any()), bool(beyond[1].any()), bool((np.abs(part.sh_rest) > 1.03).any())

    found = map(any, zip(*blocks.each(extremes, len(rows)), strict=True))
    limits = ["sizes to 0.000045..379", "colours to -0.44..1.44", "higher SH to -1..1"]
    notes = [f"clips {limit}" for limit, passed in zip(limits, found, strict=False) if passed]
    if splats.are_discs:
        notes.append("drops the 2DGS mode")
    if 0 <= (bits := _fractional_bits(splats, rows)) < _USUAL_BITS:
        notes.append(f"rounds positions to steps of {2.0**-bits:.2g} so that the farthest splat fits")
    return notes


def _widths(version: int, degree: int) -> list[int]:
    """Bytes per splat of positions, opacities, colours, sizes, rotations and higher SH."""
    return [9, 1, 3, 3, 4 if version > 2 else 3, 3 * (degree + 1) ** 2 - 3]


def _sizes(header: bytes, versions: tuple[int, ...], stored_bytes: int) -> list[int]:
    """The bytes in each array, if the header is sound."""
    if len(header) < _HEADER.size or not header.startswith(_MAGIC):
        raise Unreadable("it is a gzip file, but not SPZ. Unpack it, and give the splat file inside.")
    _, version, count, degree, bits, _, _ = _HEADER.unpack(header)
    if version not in versions:
        raise Unreadable(
            f"it claims SPZ version {version}, and b3seg reads 2 and 3 in gzip and 4 in zstd. "
            "Export it as one of those."
        )
    if degree > 4 or bits > 31:
        raise Unreadable(f"its SPZ header gives SH degree {degree} and {bits} fractional bits. {REDO}")
    check_count(count, stored_bytes)
    return [count * width for width in _widths(version, degree)]


def _gzip_arrays(data: FileBytes) -> tuple[bytes, list[Bytes]]:
    with igzip.IGzipFile(fileobj=io.BytesIO(data)) as file:
        header = file.read(_HEADER.size)
        edges = [0, *accumulate(_sizes(header, (2, 3), len(data)))]
        spare = _EXTENSION_BYTES if header[14] & _HAS_EXTENSIONS else 0
        body = unpack(file, edges[-1] + spare, "it")
    check_length(edges[-1], len(body))
    return header, [body[start:end] for start, end in pairwise(edges)]


def _zstd_arrays(data: FileBytes) -> tuple[bytes, list[Bytes]]:
    check_length(_V4_HEADER_BYTES, len(data))
    header = data[: _HEADER.size]
    sizes, streams, (table,) = _sizes(header, (4,), len(data)), header[-1], struct.unpack_from("<I", data, 16)
    check_length(table + 16 * streams, len(data))
    entries = [entry for entry in struct.iter_unpack("<QQ", data[table : table + 16 * streams]) if any(entry)]
    edges = list(accumulate((packed for packed, _ in entries), initial=table + 16 * streams))
    check_length(edges[-1], len(data))
    if [size for _, size in entries if size] != [size for size in sizes if size]:
        raise Unreadable(f"its SPZ streams are missing or do not match its splat count. {REDO}")

    def unpacked(index: int) -> Bytes:
        packed, size = memoryview(data)[edges[index] : edges[index + 1]], entries[index][1]
        array = unpack(zstandard.ZstdDecompressor().stream_reader(packed), size, "one of its streams")
        check_length(size, len(array))
        return array

    # From the last, since that is the longest.
    arrays = threads.run(unpacked, [index for index in range(len(entries)) if entries[index][1]][::-1])
    return header, [arrays.pop() if size else np.empty(0, np.uint8) for size in sizes]


def _quaternions(stored: Bytes) -> Floats:
    """xyzw [N, 4] from [N, 3] bytes, which leave out w, or from [N, 4], which leave out the largest."""
    if stored.shape[1] == 3:
        absent, others = np.full(len(stored), 3), list((stored.T / 127.5 - 1).astype(np.float32))
    else:
        words = stored.view("<u4")[:, 0]
        absent, others = words >> 30, [_COMPONENTS.take(words >> shift & 1023) for shift in (20, 10, 0)]
    xyzw = np.empty((len(stored), 4), np.float32)
    a, b, c = (part.astype(np.float64) for part in others)
    packing.from_smallest_three(absent, a, b, c, xyzw)
    return xyzw


def _rotation_words(wxyz: Floats) -> Ints:
    largest, others = packing.smallest_three(wxyz[:, [1, 2, 3, 0]])
    sizes = np.minimum(np.abs(others) * (511 * math.sqrt(2)) + 0.5, 511).astype(np.uint32)
    a, b, c = sizes | (others < 0) * np.uint32(512)
    return (largest.astype(np.uint32) << 30 | a << 20 | b << 10 | c).astype("<u4")


def _fractional_bits(splats: Splats, rows: Ints) -> int:
    """The usual 12; fewer if a coordinate would wrap, and more for a tiny scene. Negative if none will do."""
    reach = float(max(blocks.each(lambda span: _reach(splats, rows[span]), len(rows)), default=0)) or 1
    bits = min(max(_USUAL_BITS, math.ceil(math.log2(2048 / reach))), 30)
    return min(bits, math.floor(math.log2(_LARGEST / reach)))


def _reach(splats: Splats, rows: Ints) -> float:
    return np.abs(blocks.pick(splats.means, rows)).max()


def _encode(splats: Splats, rows: Ints, version: int) -> tuple[bytes, list[Bytes]]:
    if (bits := _fractional_bits(splats, rows)) < 0:
        raise Unwritable(
            f"SPZ cannot hold a splat more than {_LARGEST:,} units from the origin. Use PLY or GLB instead."
        )
    arrays = [np.empty((len(rows), width), np.uint8) for width in _widths(version, splats.sh_degree)]
    # Like Niantic's writer, keep 5 bits of the first band and 4 of the others: the rest do not compress.
    steps = np.where(np.arange(arrays[-1].shape[1]) < 9, 8, 16).astype(np.uint8)

    def fill(span: slice) -> None:
        part = blocks.part(splats, rows[span])
        for array, values in zip(arrays, _quantised(part, bits, steps), strict=True):
            array[span] = values.reshape(len(part), array.shape[1])

    blocks.each(fill, len(rows))
    flags = _ANTIALIASED if splats.antialiasing else 0
    header = _HEADER.pack(_MAGIC, version, len(rows), splats.sh_degree, bits, flags, 0)
    return header, [array.reshape(-1) for array in arrays]


def _quantised(part: Splats, bits: int, steps: Bytes) -> Iterator[Bytes]:
    whole = np.rint(part.means * 2.0**bits).astype("<i4", order="C").reshape(-1, 1).view(np.uint8)
    yield np.ascontiguousarray(whole[:, :3].view("V3")).view(np.uint8)
    yield units.nearest_bytes(255 * units.sigmoid(part.opacity_logits))
    yield units.nearest_bytes(part.sh_dc * (255 * _COLOUR_SCALE) + 127.5)
    yield units.nearest_bytes(part.log_scales * 16 + 160)
    yield _rotation_words(part.wxyz).view(np.uint8)
    scaled = part.sh_rest * np.float32(128)
    scaled += 128
    scaled[np.isnan(scaled)] = 128
    levels = scaled.clip(0, 255, out=scaled).astype(np.uint8)
    ordered = np.empty((len(part), levels.shape[2], 3), np.uint8)
    for channel in range(3):
        ordered[:, :, channel] = levels[:, channel]
    floors = ordered.reshape(len(part), -1)
    rounded = (floors + steps // 2) & -steps
    yield rounded | (floors > 255 - steps // 2) * np.uint8(255)


def _deflated(piece: Bytes) -> bytes:
    packer = isal_zlib.compressobj(isal_zlib.ISAL_BEST_COMPRESSION, wbits=-15)
    return packer.compress(piece.data) + packer.flush(isal_zlib.Z_FULL_FLUSH)
