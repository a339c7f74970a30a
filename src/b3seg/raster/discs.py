"""Projection of 2DGS discs, which are drawn where each pixel's ray meets them."""

import math

from b3seg.arrays import Floats, Ints
from b3seg.raster.constants import DISC_FLOOR
from b3seg.raster.project import (
    DEPTH,
    HALF_LOG2E,
    LOG_OPACITY,
    UX,
    UY,
    VY,
    Lens,
    X,
    Y,
    blocks,
    to_camera,
    turned,
)
from b3seg.threads import kernel

# Columns of a tilt. The ray (dx, dy) pixels from the centre meets the disc's plane at the centre's depth over
# w = 1 + WX dx + WY dy, and the footprint's squares are divided by w^2. It misses unless 0 < w < MAX_W.
WX, WY, MAX_W = range(3)
TILT = 3


@kernel
def project(
    rows: Ints,
    means: Floats,
    shapes: Floats,
    axes: Floats,
    pose: Floats,
    lens: Lens,
    footprints: Floats,
    boxes: Ints,
    tilts: Floats,
) -> None:
    """Fill `footprints` and `boxes` as for Gaussians, and `tilts` [M, 3]."""
    width, height, fx, fy, cx, cy, near = lens
    for k in range(len(rows)):
        i = rows[k]
        x, y, z = to_camera(pose, means[i, 0], means[i, 1], means[i, 2])
        ax, ay, az = turned(pose, axes[i, 0, 0] / z, axes[i, 0, 1] / z, axes[i, 0, 2] / z)
        bx, by, bz = turned(pose, axes[i, 1, 0] / z, axes[i, 1, 1] / z, axes[i, 1, 2] / z)
        # The point (s, t) of the disc shows at (ax s + bx t, ay s + by t) / (1 + az s + bz t) from (px, py).
        px, py = fx * x / z + cx, fy * y / z + cy
        ax, bx = fx * ax - (px - cx) * az, fx * bx - (px - cx) * bz
        ay, by = fy * ay - (py - cy) * az, fy * by - (py - cy) * bz

        left, right = _span(ax, bx, az, bz, shapes[i, 7])
        top, bottom = _span(ay, by, az, bz, shapes[i, 7])
        box = blocks(px + left, py + top, px + right, py + bottom, width, height)
        boxes[k, 0], boxes[k, 1], boxes[k, 2], boxes[k, 3] = box

        # Exactly edge-on these are NaN or infinite, so that every ray misses.
        area, tall = ax * by - bx * ay, ay * ay + by * by
        across = math.sqrt(HALF_LOG2E * tall) / area
        footprints[k, X], footprints[k, Y], footprints[k, DEPTH] = px, py, z
        footprints[k, UX], footprints[k, UY] = across, -across * (ax * ay + bx * by) / tall
        footprints[k, VY] = math.sqrt(HALF_LOG2E / tall)
        footprints[k, LOG_OPACITY] = shapes[i, 6]
        tilts[k, WX], tilts[k, WY] = (bz * ay - az * by) / area, (az * bx - bz * ax) / area
        tilts[k, MAX_W] = z / near


@kernel
def _span(a: float, b: float, az: float, bz: float, sigmas_squared: float) -> tuple[float, float]:
    """The least and greatest (a s + b t) / (1 + az s + bz t) on the visible disc, or on its dot."""
    clearance = 1 - sigmas_squared * (az * az + bz * bz)
    if clearance <= 0:  # it reaches behind the camera
        return -math.inf, math.inf
    middle = -sigmas_squared * (a * az + b * bz) / clearance
    half = math.sqrt(middle * middle + sigmas_squared * (a * a + b * b) / clearance)
    dot = math.sqrt(sigmas_squared * DISC_FLOOR)
    return min(middle - half, -dot), max(middle + half, dot)
