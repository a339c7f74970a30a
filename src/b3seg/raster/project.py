"""Per-splat kernels: covariance, frustum culling, projection to the picture, and colour."""

import math

import numpy as np

from b3seg.arrays import Floats, Ints
from b3seg.camera import Camera
from b3seg.raster.constants import BLOCK, DILATION, JACOBIAN_MARGIN, MIN_ALPHA
from b3seg.splats import SH_C0
from b3seg.threads import kernel

# Columns of a footprint. With (dx, dy) from the centre, log2(alpha) = LOG_OPACITY - (UX dx + UY dy)^2 -
# (VY dy)^2: a sum of squares stays exact in float32 for needles, where the usual conic cancels.
X, Y, UX, UY, VY, LOG_OPACITY, DEPTH = range(7)
FOOTPRINT = 8
HALF_LOG2E = 0.5 / math.log(2)

Lens = tuple[float, float, float, float, float, float, float]


def lens_of(camera: Camera) -> Lens:
    c = camera
    return float(c.width), float(c.height), float(c.fx), float(c.fy), float(c.cx), float(c.cy), float(c.near)


def pose_of(camera: Camera) -> Floats:
    """[4, 3]: the camera's right, down and forward axes, then its position."""
    return np.ascontiguousarray(np.vstack([camera.world_from_camera.T, camera.position]), np.float64)


@kernel
def shape(
    scales: Floats,
    wxyz: Floats,
    opacities: Floats,
    shapes: Floats,
    areas: Floats,
    reach: Floats,
    axes: Floats,
) -> None:
    """Fill `shapes` [N, 8] with covariance (xx xy xz yy yz zz), log2 opacity and the squared number of
    sigmas at which alpha is cut off; and the other arrays as `Rasteriser` describes them."""
    for i in range(len(scales)):
        reach[i] = -1
        shapes[i] = areas[i] = 0
        if not opacities[i] >= MIN_ALPHA:
            continue
        w, x = np.float64(wxyz[i, 0]), np.float64(wxyz[i, 1])
        y, z = np.float64(wxyz[i, 2]), np.float64(wxyz[i, 3])
        n = 2 / (w * w + x * x + y * y + z * z)
        s0, s1, s2 = scales[i, 0], scales[i, 1], scales[i, 2]
        a0, a1, a2 = (1 - n * (y * y + z * z)) * s0, n * (x * y - w * z) * s1, n * (x * z + w * y) * s2
        b0, b1, b2 = n * (x * y + w * z) * s0, (1 - n * (x * x + z * z)) * s1, n * (y * z - w * x) * s2
        c0, c1, c2 = n * (x * z - w * y) * s0, n * (y * z + w * x) * s1, (1 - n * (x * x + y * y)) * s2
        shapes[i, 0] = a0 * a0 + a1 * a1 + a2 * a2
        shapes[i, 1] = a0 * b0 + a1 * b1 + a2 * b2
        shapes[i, 2] = a0 * c0 + a1 * c1 + a2 * c2
        shapes[i, 3] = b0 * b0 + b1 * b1 + b2 * b2
        shapes[i, 4] = b0 * c0 + b1 * c1 + b2 * c2
        shapes[i, 5] = c0 * c0 + c1 * c1 + c2 * c2
        shapes[i, 6] = np.log2(opacities[i])
        shapes[i, 7] = max(0.0, 2 * math.log(2) * (shapes[i, 6] - math.log2(MIN_ALPHA)))
        if axes.shape[1]:
            axes[i, 0], axes[i, 1] = (a0, b0, c0), (a1, b1, c1)
        areas[i] = max(s0 * s1, s1 * s2, s0 * s2)
        reach[i] = math.sqrt(shapes[i, 7]) * max(s0, s1, s2)


@kernel
def cull(means: Floats, reach: Floats, pose: Floats, lens: Lens, widening: float, first: int) -> Ints:
    """The rows, counted from `first`, that may touch the picture. It never drops one that does."""
    width, height, fx, fy, cx, cy, near = lens
    blur = 3.33 * math.sqrt(widening)
    half_x, half_y = (width / 2 + blur) / fx, (height / 2 + blur) / fy
    mid_x, mid_y = (width / 2 - cx) / fx, (height / 2 - cy) / fy
    stretch_x = math.hypot(1.0, abs(mid_x) + (0.5 + JACOBIAN_MARGIN) * width / fx)
    stretch_y = math.hypot(1.0, abs(mid_y) + (0.5 + JACOBIAN_MARGIN) * height / fy)
    rows = np.empty(len(means), np.int32)
    count = 0
    for i in range(len(means)):
        x, y, z = to_camera(pose, means[i, 0], means[i, 1], means[i, 2])
        rows[count] = first + i
        count += (
            (z > near)
            & (reach[i] >= 0)
            & (abs(x - mid_x * z) <= half_x * z + stretch_x * reach[i])
            & (abs(y - mid_y * z) <= half_y * z + stretch_y * reach[i])
        )
    return rows[:count]


@kernel
def to_camera(pose: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    return turned(pose, x - pose[3, 0], y - pose[3, 1], z - pose[3, 2])


@kernel
def turned(pose: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@kernel
def project(
    rows: Ints,
    means: Floats,
    shapes: Floats,
    pose: Floats,
    lens: Lens,
    antialiasing: float,
    footprints: Floats,
    boxes: Ints,
) -> None:
    """Fill `footprints` [M, 8], and `boxes` [M, 4] with the blocks x0, y0, x1, y1 (far edges included)
    outside which alpha is under the cut-off. A splat that touches no pixel gets x1, y1 = -1."""
    width, height, fx, fy, cx, cy, _ = lens
    widening = antialiasing if antialiasing else DILATION
    for k in range(len(rows)):
        i = rows[k]
        x, y, z = to_camera(pose, means[i, 0], means[i, 1], means[i, 2])
        inverse = 1 / z
        px, py = fx * x * inverse + cx, fy * y * inverse + cy
        tx = min(max(px, -JACOBIAN_MARGIN * width), (1 + JACOBIAN_MARGIN) * width) - cx
        ty = min(max(py, -JACOBIAN_MARGIN * height), (1 + JACOBIAN_MARGIN) * height) - cy
        u0, v0 = fx * pose[0, 0] - tx * pose[2, 0], fy * pose[1, 0] - ty * pose[2, 0]
        u1, v1 = fx * pose[0, 1] - tx * pose[2, 1], fy * pose[1, 1] - ty * pose[2, 1]
        u2, v2 = fx * pose[0, 2] - tx * pose[2, 2], fy * pose[1, 2] - ty * pose[2, 2]
        xx, xy, xz = shapes[i, 0], shapes[i, 1], shapes[i, 2]
        yy, yz, zz = shapes[i, 3], shapes[i, 4], shapes[i, 5]
        s0, s1, s2 = xx * u0 + xy * u1 + xz * u2, xy * u0 + yy * u1 + yz * u2, xz * u0 + yz * u1 + zz * u2
        t0, t1, t2 = xx * v0 + xy * v1 + xz * v2, xy * v0 + yy * v1 + yz * v2, xz * v0 + yz * v1 + zz * v2
        a = max(0.0, (s0 * u0 + s1 * u1 + s2 * u2) * inverse * inverse)
        b = (s0 * v0 + s1 * v1 + s2 * v2) * inverse * inverse
        c = max(0.0, (t0 * v0 + t1 * v1 + t2 * v2) * inverse * inverse)
        fading = 0.0  # log of the squared ratio of the areas before and after widening
        if antialiasing:
            before = max(a * c - b * b, 1e-30)
            fading = math.log(before / (before + widening * (a + c + widening)))
        a, c, sigmas_squared = a + widening, c + widening, max(0.0, shapes[i, 7] + fading)

        reach_x, reach_y = math.sqrt(sigmas_squared * a), math.sqrt(sigmas_squared * c)
        box = blocks(px - reach_x, py - reach_y, px + reach_x, py + reach_y, width, height)
        boxes[k, 0], boxes[k, 1], boxes[k, 2], boxes[k, 3] = box
        footprints[k, DEPTH] = z
        if box[2] < 0:
            continue

        slope = b / c
        across = math.sqrt(HALF_LOG2E / max(a - b * slope, widening))
        footprints[k, X], footprints[k, Y] = px, py
        footprints[k, UX], footprints[k, UY] = across, -across * slope
        footprints[k, VY] = math.sqrt(HALF_LOG2E / c)
        footprints[k, LOG_OPACITY] = shapes[i, 6] + HALF_LOG2E * fading


@kernel
def blocks(
    left: float, top: float, right: float, bottom: float, width: float, height: float
) -> tuple[int, int, int, int]:
    """The box of blocks that holds the pixel centres within a rectangle."""
    x0, x1 = max(0.0, np.ceil(left - 0.5)), min(width - 1, np.floor(right - 0.5))
    y0, y1 = max(0.0, np.ceil(top - 0.5)), min(height - 1, np.floor(bottom - 0.5))
    if not (x0 <= x1 and y0 <= y1):
        return 0, 0, -1, -1
    return int(x0) // BLOCK, int(y0) // BLOCK, int(x1) // BLOCK, int(y1) // BLOCK


@kernel
def shade(rows: Ints, means: Floats, sh_dc: Floats, sh_rest: Floats, pose: Floats, colours: Floats) -> None:
    """Fill the first three columns of `colours` with each row's colour as the camera sees it."""
    bands = sh_rest.shape[2]
    basis = np.empty(24)
    for k in range(len(rows)):
        i = rows[k]
        if bands:
            x, y, z = means[i, 0] - pose[3, 0], means[i, 1] - pose[3, 1], means[i, 2] - pose[3, 2]
            scale = 1 / math.sqrt(x * x + y * y + z * z)
            sh_basis(x * scale, y * scale, z * scale, bands, basis)
        for channel in range(3):
            colour = 0.5 + SH_C0 * sh_dc[i, channel]
            for band in range(bands):
                colour += basis[band] * sh_rest[i, channel, band]
            colours[k, channel] = colour if 0 < colour < 1e30 else 0  # a NaN band must not spread


@kernel
def sh_basis(x: float, y: float, z: float, bands: int, out: Floats) -> None:
    """The real spherical harmonics above degree 0, with 3DGS's signs."""
    xx, yy, zz = x * x, y * y, z * z
    out[0], out[1], out[2] = -0.4886025 * y, 0.4886025 * z, -0.4886025 * x
    out[3], out[4], out[5] = 1.0925484 * x * y, -1.0925484 * y * z, 0.3153916 * (3 * zz - 1)
    out[6], out[7] = -1.0925484 * x * z, 0.5462742 * (xx - yy)
    out[8], out[9] = -0.5900436 * y * (3 * xx - yy), 2.8906114 * x * y * z
    out[10], out[11] = -0.4570458 * y * (5 * zz - 1), 0.3731763 * z * (5 * zz - 3)
    out[12], out[13] = -0.4570458 * x * (5 * zz - 1), 1.4453057 * z * (xx - yy)
    out[14] = -0.5900436 * x * (xx - 3 * yy)
    if bands > 15:
        out[15], out[16] = 2.5033429 * x * y * (xx - yy), -1.7701308 * y * z * (3 * xx - yy)
        out[17], out[18] = 0.9461747 * x * y * (7 * zz - 1), -0.6690465 * y * z * (7 * zz - 3)
        out[19], out[20] = 0.1057855 * (35 * zz * zz - 30 * zz + 3), -0.6690465 * x * z * (7 * zz - 3)
        out[21], out[22] = 0.4730873 * (xx - yy) * (7 * zz - 1), -1.7701308 * x * z * (xx - 3 * yy)
        out[23] = 0.6258357 * (xx * xx - 6 * xx * yy + yy * yy)


@kernel
def near(means: Floats, reach: Floats, centre: Floats, radius: float, first: int) -> Ints:
    """The rows, counted from `first`, within one sigma of a ball. Giants count as smaller than they are."""
    rows = np.empty(len(means), np.int32)
    count = 0
    for i in range(len(means)):
        x, y, z = means[i, 0] - centre[0], means[i, 1] - centre[1], means[i, 2] - centre[2]
        rows[count] = first + i
        count += (reach[i] >= 0) & (x * x + y * y + z * z <= (radius + min(reach[i] / 3, radius / 2)) ** 2)
    return rows[:count]
