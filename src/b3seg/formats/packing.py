"""What the quantised formats share: smallest-three quaternions, and Morton order."""

import numpy as np

from b3seg.arrays import Bytes, Floats, Ints
from b3seg.formats import blocks

FLAT_LOG_SCALE = -20.0  # stands for a flat axis, and for anything thinner
_LONGEST_UNSORTED_RUN = 128  # splats that may share a Morton cell before the cell is divided again
_SPREAD = np.array([int(f"{byte:b}", 8) for byte in range(256)], np.uint64)  # bit i moves to bit 3i


def smallest_three(quaternions: Floats) -> tuple[Bytes, Floats]:
    """Split [N, 4] quaternions, finite and not zero, of any length and component order.

    Returns:
        The index [N] of each largest component, and the other three [3, N] in order, of the unit
        quaternion whose largest is positive: within +-sqrt(1/2).
    """
    parts = np.array(quaternions.T, np.float64, order="C")
    squares, count = parts * parts, len(quaternions)
    late = np.maximum(squares[2], squares[3]) > np.maximum(squares[0], squares[1])
    largest = late * np.uint8(2) + (late & (squares[3] > squares[2]) | ~late & (squares[1] > squares[0]))
    columns = np.arange(count)
    scale = np.copysign(squares.sum(axis=0) ** -0.5, parts.take(largest * np.intp(count) + columns))
    places = np.arange(3)[:, None]
    return largest, parts.take((places + (places >= largest)) * count + columns) * scale


def from_smallest_three(largest: Ints, a: Floats, b: Floats, c: Floats, out: Floats) -> None:
    """The inverse of `smallest_three`, into contiguous [N, 4]. Correctly rounded, so machines agree."""
    flat, starts = out.reshape(-1), np.arange(0, out.size, 4)
    flat[starts + largest] = np.sqrt(np.maximum(0, 1 - (a * a + b * b + c * c))).astype(out.dtype)
    for place, values in enumerate((a, b, c)):
        flat[place:][starts + (largest <= place)] = values.astype(out.dtype)


def morton_order(means: Floats) -> Ints:
    """The order of finite [N, 3] points along a Z-curve. Far outliers do not coarsen it."""
    count = len(means)
    low, high = np.array([(axis.min(), axis.max()) if count else (0, 0) for axis in means.T], np.float64).T
    if not (side := (high - low).max()):  # One side for all axes: cubic cells keep runs compact.
        return np.arange(count)
    # Cell and row share one key, because sorting values is several times faster than `argsort`.
    row_bits = max(count.bit_length(), 16)
    scale, keys = ((1 << (64 - row_bits) // 3) - 1) / side, np.arange(count, dtype=np.uint64)

    def add_cells(rows: slice) -> None:
        for axis in range(3):
            steps = ((means[rows, axis] - low[axis]) * scale).astype(np.intp)
            keys[rows] |= (_SPREAD.take(steps & 255) | _SPREAD.take(steps >> 8) << 24) << row_bits + axis

    blocks.each(add_cells, count)
    keys.sort()
    order, cells = (keys & (1 << row_bits) - 1).astype(np.intp), keys >> row_bits
    later = cells[_LONGEST_UNSORTED_RUN:]
    for cell in np.unique(later[later == cells[: len(later)]]):
        run = order[np.searchsorted(cells, cell) : np.searchsorted(cells, cell, "right")]
        run[:] = run[morton_order(means[run])]
    return order
