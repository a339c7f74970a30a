"""The kernel that lists the tiles of each footprint."""

import triton
import triton.language as tl

from b3seg.raster.cuda import layout as at


@triton.jit(do_not_specialize=["placed", "halvings", "count", "across", "down", "nowhere"])
def spread(
    order: tl.tensor,
    ends: tl.tensor,
    boxes: tl.tensor,
    footprints: tl.tensor,
    keys: tl.tensor,
    entries: tl.tensor,
    placed: tl.tensor,
    halvings: tl.tensor,
    count: tl.tensor,
    across: tl.tensor,
    down: tl.tensor,
    nowhere: tl.tensor,
    DISCS: tl.constexpr,
    TILE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Fill `keys` with the tile and `entries` with the footprint of each of `count` entries.

    Footprint `order[i]`, of `placed`, has the entries up to `ends[i]`. Each entry looks for its own, so a
    giant holds nothing up. A tile of the box that the ellipse misses gets the key `nowhere`.
    """
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    entry = tl.minimum(index, count - 1)
    low = tl.full([BLOCK], 0, tl.int32)
    high = low + placed - 1
    for _ in range(halvings):
        middle = (low + high) >> 1
        later = tl.load(ends + middle) <= entry
        low, high = tl.where(later, middle + 1, low), tl.where(later, high, middle)
    slot = tl.load(order + low)
    box = boxes + slot * at.BOX
    nth, wide = entry - tl.load(ends + low) + tl.load(box + at.AREA), tl.load(box + at.WIDE)
    tile = tl.load(box + at.FIRST) + nth // wide * across + nth % wide

    if not DISCS:
        footprint = footprints + slot * at.FOOTPRINT
        ux, uy, vy = tl.load(footprint + at.UX), tl.load(footprint + at.UY), tl.load(footprint + at.VY)
        left = tile % across * TILE + 0.5 - tl.load(footprint + at.X)
        top = tile // across % down * TILE + 0.5 - tl.load(footprint + at.Y)
        right, bottom = left + (TILE - 1), top + (TILE - 1)
        # The tile is brightest on its column or on its row that is nearest the centre.
        x, y = tl.minimum(tl.maximum(left, 0.0), right), tl.minimum(tl.maximum(top, 0.0), bottom)
        on_column = tl.minimum(tl.maximum(top, -ux * uy * x / (uy * uy + vy * vy)), bottom)
        on_row = tl.minimum(tl.maximum(left, -uy * y / ux), right)
        u0, v0, u1, v1 = ux * x + uy * on_column, vy * on_column, ux * on_row + uy * y, vy * y
        room = tl.load(footprint + at.LOG_OPACITY) - at.CUT_OFF + 0.01
        tile = tl.where((u0 * u0 + v0 * v0 > room) & (u1 * u1 + v1 * v1 > room), nowhere, tile)

    tl.store(keys + index, tile.to(keys.dtype.element_ty), index < count)
    tl.store(entries + index, slot.to(tl.int32), index < count)
