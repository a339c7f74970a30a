"""The rendering rules written plainly in float64. Far too slow to use: it checks the fast kernels."""

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit, sph_harm_y

from b3seg.arrays import Floats
from b3seg.camera import Camera
from b3seg.raster.constants import (
    DILATION,
    DISC_FLOOR,
    JACOBIAN_MARGIN,
    MAX_ALPHA,
    MIN_ALPHA,
    MIN_TRANSMITTANCE,
)
from b3seg.splats import Splats


def weights(splats: Splats, camera: Camera) -> Floats:
    """[N, H, W]: alpha x T of every splat in every pixel."""
    pixels = np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), axis=-1) + 0.5
    _, depths = camera.project(splats.means.astype(np.float64))
    result = np.zeros((len(splats), camera.height, camera.width))
    transmittance = np.ones((camera.height, camera.width))
    for i in np.argsort(depths, kind="stable"):
        if not splats.drawable[i] or depths[i] <= camera.near:
            continue
        axes = Rotation.from_quat(splats.wxyz[i], scalar_first=True).as_matrix() * np.exp(
            splats.log_scales[i]
        )
        if splats.are_discs:
            falloff = _disc(splats.means[i], axes, camera, pixels)
        else:
            falloff = _gaussian(splats.means[i], axes, camera, pixels, splats.antialiasing)
        alpha = np.minimum(MAX_ALPHA, expit(splats.opacity_logits[i]) * falloff)
        alpha[alpha < MIN_ALPHA] = 0
        transmittance[transmittance * (1 - alpha) < MIN_TRANSMITTANCE] = 0
        result[i] = alpha * transmittance
        transmittance *= 1 - alpha
    return result


def _gaussian(mean: Floats, axes: Floats, camera: Camera, pixels: Floats, antialiasing: float) -> Floats:
    size, focal = np.array([camera.width, camera.height]), np.array([camera.fx, camera.fy])
    centre, depth = camera.project(mean)
    held = centre.clip(-JACOBIAN_MARGIN * size, (1 + JACOBIAN_MARGIN) * size)
    jacobian = np.column_stack([np.diag(focal), (camera.cx, camera.cy) - held]) / depth
    flat = jacobian @ camera.world_from_camera.T @ axes
    widened = flat @ flat.T + (antialiasing or DILATION) * np.eye(2)
    peak = np.sqrt(max(0, np.linalg.det(flat @ flat.T)) / np.linalg.det(widened)) if antialiasing else 1
    offsets = pixels - centre
    return peak * np.exp(-0.5 * np.einsum("hwi,ij,hwj->hw", offsets, np.linalg.inv(widened), offsets))


def _disc(mean: Floats, axes: Floats, camera: Camera, pixels: Floats) -> Floats:
    rays, normal = camera.unproject(pixels, 1) - camera.position, np.cross(axes[:, 0], axes[:, 1])
    with np.errstate(all="ignore"):
        depths = (mean - camera.position) @ normal / (rays @ normal)
        on_disc = (camera.position + depths[..., None] * rays - mean) @ np.linalg.pinv(axes[:, :2]).T
        hit = np.where(depths > camera.near, (on_disc**2).sum(axis=-1), np.inf)
    dot = ((pixels - camera.project(mean)[0]) ** 2).sum(axis=-1) / DISC_FLOOR
    return np.exp(-0.5 * np.fmin(hit, dot))


def colours(splats: Splats, camera: Camera) -> Floats:
    """[N, 3]: each splat's colour as the camera sees it."""
    x, y, z = (splats.means - camera.position).T
    polar, azimuth = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
    basis = []
    for degree in range(splats.sh_degree + 1):
        for order in range(-degree, degree + 1):
            harmonic = sph_harm_y(degree, abs(order), polar, azimuth) * (np.sqrt(2) if order else 1)
            basis.append(harmonic.imag if order < 0 else harmonic.real)
    coefficients = np.concatenate([splats.sh_dc[:, :, None], splats.sh_rest], axis=2)
    return np.maximum(0, 0.5 + np.einsum("nck,kn->nc", coefficients, np.array(basis)))
