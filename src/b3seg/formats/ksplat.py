"""GaussianSplats3D's .ksplat: sections of rows, with centres relative to buckets when compressed."""

import struct
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from b3seg.arrays import Floats, Ints
from b3seg.formats import blocks, units
from b3seg.formats.contents import REDO, Contents, FileBytes, Source, Unreadable
from b3seg.formats.limits import check_count, check_length
from b3seg.splats import Splats

_HEADER, _HEADER_BYTES = struct.Struct("<BB2xI12xH14xff"), 4096
_SECTION, _SECTION_BYTES = struct.Struct("<4xIIIfH2xI4xIIH"), 1024
# By compression level: the types of a centre, of sizes and rotations, and of higher SH.
_TYPES = (("<f4", "<f4", "<f4"), ("<u2", "<f2", "<f2"), ("<u2", "<f2", "u1"))


@dataclass(frozen=True)
class _Section:
    stored: NDArray[np.void]
    degree: int
    centres: Floats  # [buckets, 3]
    ends: Ints  # [buckets], the row after each bucket's last
    zero: int  # the stored coordinate of a bucket's centre
    step: float


def read(source: Source) -> Contents:
    data = source.data
    check_length(_HEADER_BYTES, len(data))
    major, minor, slots, level, low, high = _HEADER.unpack_from(data)
    if major != 0 or minor < 1 or level >= len(_TYPES):
        raise Unreadable(
            f"it claims .ksplat version {major}.{minor} at compression level {level}, and b3seg reads "
            "version 0.1 at levels 0 to 2. Export it again, or as PLY."
        )
    start, sections = _HEADER_BYTES + slots * _SECTION_BYTES, []
    check_length(start, len(data))
    for slot in range(slots):
        section, start = _section(data, slot, start, level)
        sections.append(section)
    count = sum(len(section.stored) for section in sections)
    check_count(count, len(data))
    degree = max((section.degree for section in sections if len(section.stored)), default=0)
    splats, first = blocks.blank(count, (degree + 1) ** 2 - 1), 0
    for section in sections:
        _decode(section, splats, first, (low or -1.5, high or 1.5))
        first += len(section.stored)
    return Contents(splats, format=".ksplat")


def _section(data: FileBytes, slot: int, start: int, level: int) -> tuple[_Section, int]:
    """The section whose data begins at `start`, and where that ends."""
    fields = _SECTION.unpack_from(data, _HEADER_BYTES + slot * _SECTION_BYTES)
    count, bucket_size, buckets, side, bucket_bytes, zero, full, partial, degree = fields
    damaged = Unreadable(f"the header of its section {slot} is damaged. {REDO}")
    if degree > 3 or (buckets and bucket_bytes < 12) or (level and full + partial > buckets):
        raise damaged
    mean, real, sh = _TYPES[level]
    higher = (sh, (3 * (degree + 1) ** 2 - 3,))
    row = np.dtype(
        [("mean", mean, 3), ("scale", real, 3), ("wxyz", real, 4), ("rgba", "u1", 4), ("sh", *higher)]
    )
    rows_start = start + 4 * partial + bucket_bytes * buckets
    end = rows_start + count * row.itemsize
    check_length(end, len(data))
    sizes = np.r_[np.full(full if level else 0, bucket_size), np.frombuffer(data, "<u4", partial, start)]
    if level and sizes.sum() < count:
        raise damaged
    centres = np.frombuffer(data, "<f4", 3 * buckets, start + 4 * partial).reshape(-1, 3)
    stored, zero = np.frombuffer(data, row, count, rows_start), zero or 32767
    return _Section(stored, degree, centres, sizes.cumsum(), zero, side / 2 / zero), end


def _decode(section: _Section, splats: Splats, first: int, sh_range: tuple[float, float]) -> None:
    def decode(span: slice) -> None:
        block, rows = section.stored[span], slice(first + span.start, first + span.stop)
        means, sh = block["mean"], block["sh"].astype(np.float32)
        if means.dtype.kind == "u":
            buckets = section.ends.searchsorted(np.arange(span.start, span.stop), "right")
            means = (means - float(section.zero)) * section.step + section.centres.take(buckets, axis=0)
        if block["sh"].dtype.kind == "u":
            sh *= (sh_range[1] - sh_range[0]) / 255
            sh += sh_range[0]
        blocks.copy(splats.means[rows], means)
        blocks.copy(splats.wxyz[rows], block["wxyz"])
        splats.log_scales[rows] = units.log(block["scale"])
        units.fill_from_rgba(splats, rows, block["rgba"])
        for band in range(1, section.degree + 1):  # stored by band, then by channel
            low, high = band**2 - 1, (band + 1) ** 2 - 1
            splats.sh_rest[rows, :, low:high] = sh[:, 3 * low : 3 * high].reshape(len(sh), 3, -1)
        splats.sh_rest[rows, :, sh.shape[1] // 3 :] = 0

    blocks.each(decode, len(section.stored))
