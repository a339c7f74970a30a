"""What the quantised formats share: smallest-three quaternions, and Morton order."""

import math

import numpy as np
from numba import njit

from b3seg import threads
from b3seg.arrays import Bytes, Floats, Ints

# Decoded values are hashed, so no processor may fuse or reorder the arithmetic that makes them.
exact_kernel = njit(cache=True, nogil=True, error_model="numpy")

_LONGEST_UNSORTED_RUN = 64  # splats that may share a Morton cell before the cell is divided again


def smallest_three(quaternions: Floats) -> tuple[Bytes, Floats]:
    """Split [N, 4] quaternions, of any length and component order.

    Returns:
        The index [N] of each largest component, and the other three [N, 3] in order, of the unit
        quaternion whose largest is positive: within +-sqrt(1/2). No rotation at all gives zeros.
    """
    quaternions = np.ascontiguousarray(quaternions, np.float32)
    largest, others = np.empty(len(quaternions), np.uint8), np.empty((len(quaternions), 3), np.float32)
    threads.run(
        lambda rows: _split(quaternions[rows], largest[rows], others[rows]), threads.slices(len(largest))
    )
    return largest, others


def from_smallest_three(largest: Ints, others: Floats) -> Floats:
    """The inverse of `smallest_three`: float32 [N, 4]. Only the low two bits of `largest` count."""
    indices, out = largest.astype(np.uint8), np.empty((len(largest), 4), np.float32)
    threads.run(lambda rows: _join(indices[rows], others[rows], out[rows]), threads.slices(len(out)))
    return out


def morton_order(means: Floats) -> Ints:
    """The order of finite [N, 3] points along a Z-curve. Far outliers do not coarsen it."""
    means = np.ascontiguousarray(means, np.float32)
    # Cell and row share one key, because sorting values is several times faster than `argsort`.
    row_bits = max(len(means).bit_length(), 16)
    keys = _morton_keys(means, row_bits)
    keys.sort()
    order, cells = (keys & np.uint64((1 << row_bits) - 1)).astype(np.intp), keys >> np.uint64(row_bits)
    later = cells[_LONGEST_UNSORTED_RUN:]
    for cell in np.unique(later[later == cells[: len(later)]]):
        run = order[np.searchsorted(cells, cell) : np.searchsorted(cells, cell, "right")]
        if len(run) < len(order):  # Otherwise the points coincide.
            run[:] = run[morton_order(means[run])]
    return order


@exact_kernel
def restore_quaternion(out: Floats, row: int, largest: int, a: float, b: float, c: float) -> None:
    """For other kernels: set `out[row]` from a smallest-three, whose `largest` is 0 to 3."""
    out[row, largest] = math.sqrt(max(0.0, 1 - (a * a + b * b + c * c)))
    out[row, int(largest < 1)] = a
    out[row, 1 + int(largest < 2)] = b
    out[row, 2 + int(largest < 3)] = c


@exact_kernel
def _join(largest: Bytes, others: Floats, out: Floats) -> None:
    for row in range(len(out)):
        a, b, c = np.float64(others[row, 0]), np.float64(others[row, 1]), np.float64(others[row, 2])
        restore_quaternion(out, row, largest[row] & 3, a, b, c)


@exact_kernel
def _split(quaternions: Floats, largest: Bytes, others: Floats) -> None:
    for row in range(len(quaternions)):
        top, peak, squares = 0, -1.0, 0.0
        for index in range(4):
            square = np.float64(quaternions[row, index]) ** 2
            top = index if square > peak else top
            peak, squares = max(peak, square), squares + square
        scale = math.copysign(1 / math.sqrt(squares), quaternions[row, top])
        largest[row] = top
        for index in range(3):
            value = quaternions[row, index + int(index >= top)] * scale
            others[row, index] = value if 0 < squares < math.inf else 0


@exact_kernel
def _morton_keys(means: Floats, row_bits: int) -> Ints:
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    for row in range(len(means)):
        for axis in range(3):
            low[axis], high[axis] = min(low[axis], means[row, axis]), max(high[axis], means[row, axis])
    side = max(high[0] - low[0], high[1] - low[1], high[2] - low[2])  # Cubic cells keep runs compact.
    scale = ((1 << (64 - row_bits) // 3) - 1) / side if side > 0 else 0.0
    keys = np.empty(len(means), np.uint64)
    for row in range(len(means)):
        code = 0
        for axis in range(3):
            bits = int((means[row, axis] - low[axis]) * scale)  # at most 16, spread to every third place
            bits = (bits | bits << 16) & 0x0000FF0000FF
            bits = (bits | bits << 8) & 0x00F00F00F00F
            bits = (bits | bits << 4) & 0x0C30C30C30C3
            code |= ((bits | bits << 2) & 0x249249249249) << axis
        keys[row] = code << row_bits | row
    return keys
