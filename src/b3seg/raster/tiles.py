"""Kernels that list the splats of each tile, nearest first."""

import numpy as np

from b3seg.arrays import Floats, Ints
from b3seg.raster.constants import TILE_BLOCKS
from b3seg.raster.project import DEPTH
from b3seg.threads import kernel

# An entry is a depth's float32 bits above a footprint's index, so entries sort as plain integers, ties
# falling in row order. NumPy sorts those with vector instructions, and without the GIL.
INDEX_BITS = 32


@kernel
def count(boxes: Ints, across: int, down: int) -> Ints:
    """[down, across]: how many boxes touch each tile."""
    counts = np.zeros((down, across), np.int64)
    for k in range(len(boxes)):
        for y in range(boxes[k, 1] // TILE_BLOCKS, boxes[k, 3] // TILE_BLOCKS + 1):
            for x in range(boxes[k, 0] // TILE_BLOCKS, boxes[k, 2] // TILE_BLOCKS + 1):
                counts[y, x] += 1
    return counts


@kernel
def fill(
    boxes: Ints, footprints: Floats, first: int, top: int, left: int, cursors: Ints, entries: Ints
) -> None:
    """Append boxes, numbered from `first`, at `cursors` [rows, across] of the tiles from `top`, `left`."""
    depth_bits = footprints.view(np.int32)
    for k in range(len(boxes)):
        entry = np.int64(depth_bits[k, DEPTH]) << INDEX_BITS | (first + k)
        y0, y1 = boxes[k, 1] // TILE_BLOCKS - top, boxes[k, 3] // TILE_BLOCKS - top
        x0, x1 = boxes[k, 0] // TILE_BLOCKS - left, boxes[k, 2] // TILE_BLOCKS - left
        for y in range(max(y0, 0), min(y1 + 1, len(cursors))):
            for x in range(max(x0, 0), min(x1 + 1, cursors.shape[1])):
                entries[cursors[y, x]] = entry
                cursors[y, x] += 1
