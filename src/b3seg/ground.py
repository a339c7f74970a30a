"""A guess at which way is up, from a sample and with NumPy alone, for when there is no time to render."""

import numpy as np

from b3seg.arrays import Floats
from b3seg.splats import Splats

SAMPLES = 40_000
_CELLS = 12  # to the radius of the scene's bulk
_PARALLEL = 0.985


def guess_up(splats: Splats) -> Floats | None:
    """The normal of the largest flat surface, on the side where things stand; None if little is flat."""
    rows = np.random.default_rng(0).choice(len(splats), min(len(splats), SAMPLES), replace=False)
    rows = rows[splats.drawable[rows] & (splats.opacity_logits[rows] > -3)]
    if len(rows) < 100:
        return None
    points = splats.means[rows] - np.median(splats.means[rows].astype(np.float64), axis=0)
    lengths = np.linalg.norm(points, axis=1)
    radius = np.quantile(lengths, 0.9)
    if not (near := lengths < 2 * radius).any():
        return None
    points, rows = points[near] / radius, rows[near]
    centres, normals, votes = _patches(points)
    if not votes.any():
        return None
    tried = normals[:: len(normals) // 500 + 1]
    axis = tried[((np.abs(tried @ normals.T) > _PARALLEL) @ votes).argmax()]
    for _ in range(3):
        cosines = normals @ axis
        level = votes * (np.abs(cosines) > _PARALLEL)
        axis = (level * np.sign(cosines)) @ normals
        axis /= np.linalg.norm(axis)
    if level.sum() < 10:
        return None
    areas, edges = np.histogram(centres @ axis, 4 * _CELLS, (-2, 2), weights=level)
    heights = points @ axis - edges[np.convolve(areas, np.ones(2)).argmax()]
    return axis if np.sign(heights[np.abs(heights) > 1 / _CELLS]).sum() >= 0 else -axis


def _patches(points: Floats) -> tuple[Floats, Floats, Floats]:
    """The centre, normal and flatness (0..1) of the points in each grid cell that has enough of them."""
    keys = ((points + 2) * _CELLS).astype(int) @ (4 * _CELLS + 1) ** np.arange(3)
    order = keys.argsort()
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    points, full = points[order], counts >= 5
    centres = (np.add.reduceat(points, starts) / counts[:, None])[full]
    moments = (np.add.reduceat(points[:, :, None] * points[:, None], starts) / counts[:, None, None])[full]
    spreads, bases = np.linalg.eigh(moments - centres[:, :, None] * centres[:, None])
    flatness = 1 - 1.5 * np.sqrt(spreads[:, 0].clip(1e-12) / spreads[:, 1].clip(1e-12))
    return centres, bases[..., 0], flatness.clip(0)
