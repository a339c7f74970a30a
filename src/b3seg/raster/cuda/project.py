"""The kernel that projects splats for a batch of cameras, and keeps those that touch a pixel."""

import triton
import triton.language as tl

from b3seg.raster.cuda import layout as at


@triton.jit(do_not_specialize=["total", "count", "views", "across", "down", "write"])
def place(
    table: tl.tensor,
    rows: tl.tensor,
    setback: tl.tensor,
    cameras: tl.tensor,
    tallies: tl.tensor,
    footprints: tl.tensor,
    boxes: tl.tensor,
    owners: tl.tensor,
    total: tl.tensor,
    count: tl.tensor,
    views: tl.tensor,
    across: tl.tensor,
    down: tl.tensor,
    write: tl.tensor,
    ANTIALIASING: tl.constexpr,
    DISCS: tl.constexpr,
    TILE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One program per cell: a block of the `count` rows, in one view. It is launched twice.

    First it fills `tallies` [2, cells] with each cell's footprints and entries. Given their running sums and
    `write`, it packs `footprints`, `boxes` and `owners` (view x count + splat) in the order of the rows. So
    nothing has the size views x splats. `write` is no constant, as two compilations might round differently.
    """
    cell = tl.program_id(0)
    first = tl.load(tallies + cell - 1, (write != 0) & (cell > 0), 0)
    if tl.load(tallies + cell, write != 0, -1) == first:
        return
    view, index = cell % views, cell // views * BLOCK + tl.arange(0, BLOCK)
    splat, camera = table + tl.load(rows + index, index < count, 0), cameras + view * at.CAMERA
    stride = total.to(tl.int64)
    width, height = tl.load(camera + at.LENS), tl.load(camera + at.LENS + 1)
    fx, fy = tl.load(camera + at.LENS + 2), tl.load(camera + at.LENS + 3)
    cx, cy = tl.load(camera + at.LENS + 4), tl.load(camera + at.LENS + 5)
    near = tl.load(camera + at.LENS + 6)

    x, y = _offset(splat, stride, camera, 0), _offset(splat, stride, camera, 1)
    x, y, z = _turned(camera, x, y, _offset(splat, stride, camera, 2))
    log_opacity, inverse = tl.load(splat + stride * at.OPACITY), 1 / z
    px, py = fx * x * inverse + cx, fy * y * inverse + cy
    tx, ty = px - cx, py - cy
    if not DISCS:
        tx = tl.minimum(tl.maximum(px, width * -at.MARGIN), width * (1 + at.MARGIN)) - cx
        ty = tl.minimum(tl.maximum(py, height * -at.MARGIN), height * (1 + at.MARGIN)) - cy
    ax, ay, az = _axis(splat + stride * at.AXES, stride, camera, inverse, fx, fy, tx, ty)
    bx, by, bz = _axis(splat + stride * (at.AXES + 3), stride, camera, inverse, fx, fy, tx, ty)
    area, skew, tall = ax * by - bx * ay, ax * ay + bx * by, ay * ay + by * by

    if DISCS:
        ux = tl.sqrt(tall * at.HALF_LOG2E) / area  # not finite edge-on, so that every ray misses
        left, right = _span(ax, bx, az, bz, log_opacity - at.CUT_OFF)
        top, bottom = _span(ay, by, az, bz, log_opacity - at.CUT_OFF)
    else:
        gx, gy, _ = _axis(splat + stride * (at.AXES + 6), stride, camera, inverse, fx, fy, tx, ty)
        wide, skew, tall = ax * ax + bx * bx + gx * gx, skew + gx * gy, tall + gy * gy
        # The determinant as a sum of squares, which does not cancel for needles.
        second, third = ax * gy - gx * ay, bx * gy - gx * by
        determinant = area * area + second * second + third * third
        widening: tl.constexpr = ANTIALIASING if ANTIALIASING > 0 else at.DILATION
        growth = (wide + tall + widening) * widening
        if ANTIALIASING > 0:
            log_opacity -= 0.5 * tl.log2(1 + growth / determinant)
        wide, tall = wide + widening, tall + widening
        ux = tl.sqrt(tall * at.HALF_LOG2E / (determinant + growth))
        sigmas_squared = (log_opacity - at.CUT_OFF) / at.HALF_LOG2E
        right, bottom = tl.sqrt(sigmas_squared * wide), tl.sqrt(sigmas_squared * tall)
        left, top = -right, -bottom

    x0, x1 = tl.maximum(tl.ceil(px + left - 0.5), 0.0), tl.minimum(tl.floor(px + right - 0.5), width - 1)
    y0, y1 = tl.maximum(tl.ceil(py + top - 0.5), 0.0), tl.minimum(tl.floor(py + bottom - 0.5), height - 1)
    shown = (index < count) & (z > near) & (log_opacity > at.CUT_OFF) & (x0 <= x1) & (y0 <= y1)
    column, row = tl.where(shown, x0, 0).to(tl.int32) // TILE, tl.where(shown, y0, 0).to(tl.int32) // TILE
    columns = tl.where(shown, x1, 0).to(tl.int32) // TILE - column + 1
    tiles = columns * (tl.where(shown, y1, 0).to(tl.int32) // TILE - row + 1)
    ones = shown.to(tl.int32)

    if write == 0:
        tl.store(tallies + cell, tl.sum(ones).to(tl.int64))
        tl.store(tallies + tl.num_programs(0) + cell, tl.sum((ones * tiles).to(tl.int64)))
    else:
        slot = first + tl.cumsum(ones, 0) - 1
        tl.store(owners + slot, view * count + index, shown)
        box = boxes + slot * at.BOX
        tl.store(box + at.FIRST, (view * down + row) * across + column, shown)
        tl.store(box + at.WIDE, columns, shown)
        tl.store(box + at.AREA, tiles, shown)
        depth = z if setback is None else z + tl.load(setback + index, shown, 0)
        footprint = footprints + slot * (at.DISC_FOOTPRINT if DISCS else at.FOOTPRINT)
        tl.store(footprint + at.X, px, shown)
        tl.store(footprint + at.Y, py, shown)
        tl.store(footprint + at.UX, ux, shown)
        tl.store(footprint + at.UY, -ux * (skew / tall), shown)
        tl.store(footprint + at.VY, tl.rsqrt(tall / at.HALF_LOG2E), shown)
        tl.store(footprint + at.LOG_OPACITY, log_opacity, shown)
        tl.store(footprint + at.DEPTH, depth, shown)
        if DISCS:
            tl.store(footprint + at.WX, (bz * ay - az * by) / area, shown)
            tl.store(footprint + at.WY, (az * bx - bz * ax) / area, shown)
            tl.store(footprint + at.MAX_W, z / near, shown)


@triton.jit
def _offset(splat: tl.tensor, stride: tl.tensor, camera: tl.tensor, AXIS: tl.constexpr) -> tl.tensor:
    """From the camera to the centre. In two steps, it stays exact far from the origin."""
    position = camera + at.POSITION + AXIS
    return tl.load(splat + stride * (at.MEAN + AXIS)) - tl.load(position) - tl.load(position + 3)


@triton.jit
def _turned(camera: tl.tensor, x: tl.tensor, y: tl.tensor, z: tl.tensor) -> tuple[tl.tensor, ...]:
    return (
        tl.load(camera) * x + tl.load(camera + 1) * y + tl.load(camera + 2) * z,
        tl.load(camera + 3) * x + tl.load(camera + 4) * y + tl.load(camera + 5) * z,
        tl.load(camera + 6) * x + tl.load(camera + 7) * y + tl.load(camera + 8) * z,
    )


@triton.jit
def _axis(
    axis: tl.tensor,
    stride: tl.tensor,
    camera: tl.tensor,
    inverse: tl.tensor,
    fx: tl.tensor,
    fy: tl.tensor,
    tx: tl.tensor,
    ty: tl.tensor,
) -> tuple[tl.tensor, ...]:
    """An axis in pixels, linearised (tx, ty) from the principal point; and its depth over the centre's."""
    x, y, z = _turned(camera, tl.load(axis), tl.load(axis + stride), tl.load(axis + 2 * stride))
    return (fx * x - tx * z) * inverse, (fy * y - ty * z) * inverse, z * inverse


@triton.jit
def _span(a: tl.tensor, b: tl.tensor, az: tl.tensor, bz: tl.tensor, room: tl.tensor) -> tuple[tl.tensor, ...]:
    """As in `raster.discs`, for a disc whose log2 opacity is `room` above the cut-off."""
    sigmas_squared, dot = room / at.HALF_LOG2E, tl.sqrt(room / at.DOT)
    clearance = 1 - sigmas_squared * (az * az + bz * bz)
    middle = -sigmas_squared * (a * az + b * bz) / clearance
    half = tl.sqrt(middle * middle + sigmas_squared * (a * a + b * b) / clearance)
    low, high = tl.minimum(middle - half, -dot), tl.maximum(middle + half, dot)
    return tl.where(clearance > 0, low, -at.INFINITY), tl.where(clearance > 0, high, at.INFINITY)
