"""antimatter15's .splat: no header, and 32 bytes a splat."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from b3seg.arrays import Bytes, Ints
from b3seg.formats import blocks, units
from b3seg.formats.contents import REDO, Contents, Source, Unreadable
from b3seg.formats.limits import check_count
from b3seg.splats import SH_C0, Splats

_ROW = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("wxyz", "u1", 4)])


def read(source: Source) -> Contents:
    count, spare = divmod(len(source.data), _ROW.itemsize)
    if spare:
        raise Unreadable(f"a .splat file has 32 bytes a splat, and this one has {spare} left over. {REDO}")
    check_count(count, len(source.data))
    stored, splats = np.frombuffer(source.data, _ROW), blocks.blank(count, 0)

    def decode(rows: slice) -> None:
        block, scales, wxyz = stored[rows], splats.log_scales[rows], splats.wxyz[rows]
        blocks.copy(splats.means[rows], block["mean"])
        blocks.copy(scales, block["scale"])
        scales[:] = units.log(scales)
        units.fill_from_rgba(splats, rows, block["rgba"])
        wxyz[:] = np.ascontiguousarray(block["wxyz"].view("u4")).view("u1")
        wxyz -= 128
        wxyz /= 128

    blocks.each(decode, count)
    return Contents(splats, format=".splat")


def write(file: BinaryIO, splats: Splats, rows: Ints, comments: Sequence[str]) -> None:
    def encode(span: slice) -> Bytes:
        part = blocks.part(splats, rows[span])
        block, wxyz = np.empty(len(part), _ROW), blocks.unit_quaternions(part.wxyz)
        blocks.copy(block["mean"], part.means)
        blocks.copy(block["scale"], np.exp(part.log_scales))
        blocks.copy(block["rgba"], units.rgba(part))
        blocks.copy(block["wxyz"], units.nearest_bytes(128 * wxyz + 128))
        return block.view(np.uint8)

    file.writelines(block.data for block in blocks.stream(encode, blocks.slices(len(rows))))


def losses(splats: Splats, rows: Ints) -> list[str]:
    bright = np.abs(blocks.pick(splats.sh_dc, rows)).max(initial=0) > 0.502 / SH_C0
    return ["clips colours to 0..1"] if bright else []
