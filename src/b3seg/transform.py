"""Move, turn, scale or mirror splats, with their shapes and their view-dependent colour."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y

from b3seg.arrays import Floats
from b3seg.errors import InputError
from b3seg.splats import FLAT, Splats

_DIRECTIONS = np.random.default_rng(0).normal(size=(64, 3))  # any will do: a band has 9 unknowns at most


def transformed(splats: Splats, matrix: ArrayLike) -> Splats:
    """The splats under a 4 x 4 affine transform, which acts on column vectors.

    A camera that is moved with them sees the same picture. Under a stretch or a shear the shapes are still
    exact, and the colours follow the nearest rotation.
    """
    affine = np.asarray(matrix, np.float64)
    if affine.shape != (4, 4) or not np.isfinite(affine).all() or not affine[:3, :3].any():
        raise InputError("The transform must be a 4 x 4 matrix of finite numbers, with a scale above zero.")
    linear = affine[:3, :3]
    left, stretches, right = np.linalg.svd(linear)
    turn = left @ right
    with np.errstate(all="ignore"):
        if stretches[2] > (1 - 1e-6) * stretches[0]:
            log_scales, wxyz = splats.log_scales + np.log(stretches[1]), _turned(splats.wxyz, turn)
        else:
            log_scales, wxyz = _stretched(splats, linear)
        if splats.are_discs:  # they stay so when enlarged, and without the comment that may have said it
            log_scales[:, 2] = np.minimum(splats.log_scales[:, 2], FLAT)
        means = splats.means @ linear.T + affine[:3, 3]
        centres, sizes, turns = (array.astype(np.float32) for array in (means, log_scales, wxyz))
        sh_rest = rotated_sh(splats.sh_rest, turn)
    return Splats(centres, sizes, turns, splats.opacity_logits, splats.sh_dc, sh_rest, splats.antialiasing)


def rotated_sh(sh_rest: Floats, turn: Floats) -> Floats:
    """Coefficients [N, 3, K] that show towards `turn @ d` what these show towards d. `turn` may mirror."""
    rotated = np.empty(sh_rest.shape, np.float32)
    for band in range(1, round((sh_rest.shape[2] + 1) ** 0.5)):
        own = np.s_[:, :, band**2 - 1 : (band + 1) ** 2 - 1]
        mixing = _fit(band) @ _basis(band, _DIRECTIONS @ turn)
        flat = sh_rest[own].reshape(-1, len(mixing)) @ mixing.T.astype(np.float32)
        rotated[own] = flat.reshape(-1, 3, len(mixing))
    return rotated


def _basis(band: int, directions: Floats) -> Floats:
    """[D, 2 band + 1]: the real harmonics, with 3DGS's signs."""
    x, y, z = directions.T[:, :, None]
    orders = np.arange(-band, band + 1)
    values = sph_harm_y(band, abs(orders), np.arctan2(np.hypot(x, y), z), np.arctan2(y, x))
    return np.where(orders < 0, values.imag, values.real) * np.where(orders, np.sqrt(2), 1)


@cache
def _fit(band: int) -> Floats:
    return np.linalg.pinv(_basis(band, _DIRECTIONS))


def _quaternions(orthogonal: Floats) -> Floats:
    """A Gaussian is its own image through its centre, so a mirror does to it what some rotation does."""
    proper = orthogonal * np.sign(np.linalg.det(orthogonal))[..., None, None]
    return Rotation.from_matrix(proper).as_quat(scalar_first=True)


def _turned(wxyz: Floats, turn: Floats) -> Floats:
    """A plain product, which keeps each quaternion's length and lets broken ones stay broken."""
    w, x, y, z = _quaternions(turn)
    return wxyz @ np.array([[w, x, y, z], [-x, w, z, -y], [-y, -z, w, x], [-z, y, -x, w]])


def _stretched(splats: Splats, linear: Floats) -> tuple[Floats, Floats]:
    log_scales, wxyz, sound = splats.log_scales.copy(), splats.wxyz.copy(), splats.drawable
    if splats.are_discs:
        log_scales[:, 2] = -np.inf
    if sound.any():
        axes = Rotation.from_quat(wxyz[sound], scalar_first=True).as_matrix()
        scale = np.abs(linear).max()  # kept apart, since LAPACK never returns from an infinity
        directions, sizes, _ = np.linalg.svd(
            linear / scale @ axes * np.exp(log_scales[sound, None], dtype=float)
        )
        log_scales[sound], wxyz[sound] = np.log(sizes) + np.log(scale), _quaternions(directions)
    return log_scales, wxyz
