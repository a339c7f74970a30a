"""The front-to-back blending kernel, a block of 16 pixels at a time."""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from b3seg.arrays import Floats, Ints
from b3seg.raster.constants import (
    BLOCK,
    DISC_FLOOR,
    LANES,
    MAX_ALPHA,
    MIN_ALPHA,
    MIN_TRANSMITTANCE,
    TILE,
    TILE_BLOCKS,
)
from b3seg.raster.discs import MAX_W, WX, WY
from b3seg.raster.lanes import exp2, if_less, load, prefetch, store, total, where_less
from b3seg.raster.project import DEPTH, HALF_LOG2E, LOG_OPACITY, UX, UY, VY, X, Y
from b3seg.raster.tiles import INDEX_BITS
from b3seg.threads import kernel

_BLOCKS = TILE_BLOCKS * TILE_BLOCKS
_INDEX = (1 << INDEX_BITS) - 1
_CUT_OFF = math.log2(MIN_ALPHA)
_DOT = HALF_LOG2E / DISC_FLOOR
_EVERY_ROW = 0x0101010101010101
_AHEAD = 8

# Where each lane of each block lies within its tile.
_block, _lane = np.divmod(np.arange(_BLOCKS * LANES), LANES)
_PIXEL_X = _block % TILE_BLOCKS * BLOCK + _lane % BLOCK
_PIXEL_Y = _block // TILE_BLOCKS * BLOCK + _lane // BLOCK
_CENTRES = np.concatenate([_PIXEL_X, _PIXEL_Y]).astype(np.float32) + 0.5
_MIDDLES = _CENTRES.reshape(-1, LANES).mean(axis=1)  # of the blocks: every x, then every y


@kernel
def blend_row(
    row: int,
    first: int,
    starts: Ints,
    entries: Ints,
    footprints: Floats,
    boxes: Ints,
    tilts: Floats | None,
    values: Floats,
    maps: Floats,
    image: Floats,
    sums: Floats,
) -> None:
    """Blend a row of tiles; tile `first` + x holds `entries[starts[x]:starts[x + 1]]`.

    Fills `image` [C + 1, H, W] with the blended `values` [M, C] and then the median depth. Adds to
    `sums` [entries, S] each entry's weights multiplied by `maps` [S, H, W]. C or S may be zero.
    Only discs have `tilts`; without them, Numba compiles a version that lacks their branch.
    """
    channels, (layers, height, width) = values.shape[1], maps.shape
    # Planes of the tile, block by block: pixel x and y, transmittance, depth, channels, maps.
    plane_y, plane_t, plane_depth, plane_values = _BLOCKS, 2 * _BLOCKS, 3 * _BLOCKS, 4 * _BLOCKS
    plane_maps = plane_values + channels * _BLOCKS
    partial = plane_maps + layers * _BLOCKS
    spare = np.zeros((partial + layers + 1) * LANES, np.float32)
    tile = spare[-(spare.ctypes.data // 4) % LANES :]  # vectors must not straddle cache lines
    tile[: len(_CENTRES)] = _CENTRES
    middles = _MIDDLES.copy()

    for column in range(first, first + len(starts) - 1):
        left, top = column * TILE, row * TILE
        tile[plane_t * LANES :] = 0
        live = 0  # a bit for each block that still lets light through
        for p in range(_BLOCKS * LANES):
            x, y = left + _PIXEL_X[p], top + _PIXEL_Y[p]
            if x < width and y < height:
                live |= 1 << p // LANES
                tile[plane_t * LANES + p] = 1
                tile[plane_depth * LANES + p] = np.inf
                for s in range(layers):
                    tile[(plane_maps + s * _BLOCKS) * LANES + p] = maps[s, y, x]

        end = starts[column - first + 1]
        for e in range(starts[column - first], end):
            coming = entries[min(e + _AHEAD, end - 1)] & _INDEX
            prefetch(boxes, coming)
            prefetch(footprints, coming)
            prefetch(values, coming)
            k = entries[e] & _INDEX
            todo = live & _blocks_of(boxes, k, column, row)
            if todo == 0:
                continue
            cx, cy = footprints[k, X] - np.float32(left), footprints[k, Y] - np.float32(top)
            ux, uy, vy = footprints[k, UX], footprints[k, UY], footprints[k, VY]
            log_opacity, depth = footprints[k, LOG_OPACITY], footprints[k, DEPTH]
            if tilts is None:
                todo &= _blocks_reached(middles, cx, cy, ux, uy, vy, log_opacity - np.float32(_CUT_OFF))
            while todo:
                b = trailing_zeros(todo)
                todo &= todo - 1
                dx, dy = load(tile, b) - cx, load(tile, plane_y + b) - cy
                u, v = dx * ux + dy * uy, dy * vy
                power = log_opacity - u * u - v * v
                if tilts is not None:
                    w = dx * tilts[k, WX] + dy * tilts[k, WY] + 1
                    hit, dot = (u * u + v * v) / (w * w), (dx * dx + dy * dy) * _DOT
                    hit = if_less(0, w, if_less(w, tilts[k, MAX_W], hit, dot), dot)
                    power = log_opacity - if_less(hit, dot, hit, dot)
                alpha = if_less(_CUT_OFF, power, exp2(power), 0)
                before = load(tile, plane_t + b)
                weight = before * if_less(alpha, MAX_ALPHA, alpha, MAX_ALPHA)
                after = before - weight
                weight = if_less(after, MIN_TRANSMITTANCE, 0, weight)
                after = if_less(after, MIN_TRANSMITTANCE, 0, after)
                store(tile, plane_t + b, after)
                live ^= np.int64(where_less(0, after) == 0) << b
                if channels:
                    known = load(tile, plane_depth + b)
                    nearest = if_less(depth, known, depth, known)
                    store(tile, plane_depth + b, if_less(after, 0.5, nearest, known))
                for c in range(channels):
                    at = plane_values + c * _BLOCKS + b
                    store(tile, at, load(tile, at) + weight * values[k, c])
                for s in range(layers):
                    weighted = weight * load(tile, plane_maps + s * _BLOCKS + b)
                    store(tile, partial + s, load(tile, partial + s) + weighted)
            for s in range(layers):
                gathered = load(tile, partial + s)
                sums[e, s] = total(gathered)
                store(tile, partial + s, gathered * 0)
            if live == 0:
                break

        for p in range(_BLOCKS * LANES):
            x, y = left + _PIXEL_X[p], top + _PIXEL_Y[p]
            if x < width and y < height:
                image[channels, y, x] = tile[plane_depth * LANES + p]
                for c in range(channels):
                    image[c, y, x] = tile[(plane_values + c * _BLOCKS) * LANES + p]


@kernel
def _blocks_reached(
    middles: Floats, cx: float, cy: float, ux: float, uy: float, vy: float, most: float
) -> int:
    """The set of a tile's blocks in which u^2 + v^2 may be under `most`. A needle misses most of its box."""
    half = np.float32(BLOCK / 2 - 0.49)
    slack_u, slack_v, reached = half * (abs(ux) + abs(uy)), half * abs(vy), 0
    for run in range(_BLOCKS // LANES):
        dx, dy = load(middles, run) - cx, load(middles, _BLOCKS // LANES + run) - cy
        u, v = dx * ux + dy * uy, dy * vy
        u, v = if_less(u, 0, 0 - u, u) - slack_u, if_less(v, 0, 0 - v, v) - slack_v
        u, v = if_less(u, 0, 0, u), if_less(v, 0, 0, v)
        reached |= where_less(u * u + v * v, most) << run * LANES
    return reached


@kernel
def _blocks_of(boxes: Ints, k: int, column: int, row: int) -> int:
    """The set of a tile's blocks that box `k` covers."""
    last = TILE_BLOCKS - 1
    x0, x1 = max(boxes[k, 0] - column * TILE_BLOCKS, 0), min(boxes[k, 2] - column * TILE_BLOCKS, last)
    y0, y1 = max(boxes[k, 1] - row * TILE_BLOCKS, 0), min(boxes[k, 3] - row * TILE_BLOCKS, last)
    rows = _EVERY_ROW >> TILE_BLOCKS * (last - (y1 - y0)) << TILE_BLOCKS * y0
    return rows * ((2 << x1) - (1 << x0))


@kernel
def gather(entries: Ints, sums: Floats, rows: Ints, out: Floats) -> None:
    """Add each entry's sums to its splat. One thread and one order, so the result never varies."""
    for e in range(len(entries)):
        for s in range(sums.shape[1]):
            if sums[e, s] != 0:
                out[rows[entries[e] & _INDEX], s] += sums[e, s]
