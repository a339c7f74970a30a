"""A guess at which way is up, from a sample and with NumPy alone, for when there is no time to render."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from b3seg.arrays import Floats
from b3seg.camera import unit
from b3seg.splats import Splats

SAMPLES = 80_000
_CELLS = 12  # to the radius of the scene's bulk, for flat patches
_COLUMNS = 16  # likewise, for looking along an axis
_PARALLEL = 0.985  # cosine within which two normals count as one
_SURE = 0.45  # the least lean that tells up from down
_CLEAR = 0.8  # of the best axis's merit: a runner-up above this leaves the matter open


def guess_up(splats: Splats) -> Floats | None:
    """The normal of the ground, on the side where things stand; None unless that is plain."""
    if (sample := _sample(splats)) is None:
        return None
    points, widths, opacities = sample
    # By width, or else a plain floor's few wide splats would count for less than a wall of fine print.
    weights = (opacities * np.minimum(widths, np.quantile(widths, 0.98))).cumsum()
    spread = np.unique(weights.searchsorted(np.linspace(0, weights[-1], SAMPLES // 2, endpoint=False)))
    centres, normals, votes = _patches(points[spread])
    fineness = opacities * (np.median(widths) / widths).clip(0.01, 2) ** 2
    found = []
    for axis, level in islice(commonest_axes(normals, votes, len(normals) // 500 + 1, rounds=3, least=8), 2):
        areas, edges = np.histogram(centres @ axis, 4 * _CELLS, (-2, 2), weights=level)
        heights = points @ axis - edges[np.convolve(areas, np.ones(2)).argmax()]
        # Most splats are above a floor, but not above a table: that tells less, the less is level.
        sides = np.sign(heights[np.abs(heights) > 1 / _CELLS])
        share = level.sum() / votes.sum()
        standing = min(2 * share, 0.8) * sides.sum() / max(len(sides), 1)
        lean = _finer_side(points, opacities, fineness, axis) + standing
        found.append((share * abs(lean), lean, axis))
    if not found:
        return None
    (merit, lean, axis), *others = sorted(found, key=lambda each: -each[0])
    if abs(lean) < _SURE or any(other[0] > _CLEAR * merit for other in others):
        return None
    return axis * np.sign(lean)


def _sample(splats: Splats) -> tuple[Floats, Floats, Floats] | None:
    """Centres, in radii of the scene's bulk and within two of its middle; with their widths and opacities."""
    rows = np.sort(np.random.default_rng(0).choice(len(splats), min(len(splats), SAMPLES), replace=False))
    rows = rows[splats.drawable[rows] & (splats.opacity_logits[rows] > -3)]
    if len(rows) < 100:
        return None
    points = splats.means[rows].astype(np.float64)
    points -= np.median(points[:: len(rows) // 5000 + 1], axis=0)
    lengths = np.linalg.norm(points, axis=1)
    radius = np.quantile(lengths, 0.9)
    if not (near := lengths < 2 * radius).any():
        return None
    rows = rows[near]
    x, y, z = splats.log_scales[rows].T.astype(np.float64).clip(-50)
    widths = np.exp((x + y + z - np.minimum(np.minimum(x, y), z)) / 2)
    return points[near] / radius, widths, 1 / (1 + np.exp(-splats.opacity_logits[rows].astype(np.float64)))


def _patches(points: Floats) -> tuple[Floats, Floats, Floats]:
    """The centre, normal and flatness (0..1) of the points in each grid cell that has enough of them."""
    keys = ((points + 2) * _CELLS).astype(int) @ (4 * _CELLS + 1) ** np.arange(3)
    order = keys.argsort()
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    points, full = points[order], counts >= 5
    centres = (np.add.reduceat(points, starts) / counts[:, None])[full]
    moments = (np.add.reduceat(points[:, :, None] * points[:, None], starts) / counts[:, None, None])[full]
    return centres, *planes(moments - centres[:, :, None] * centres[:, None] + 1e-12 * np.eye(3))


def planes(covariances: Floats) -> tuple[Floats, Floats]:
    """The normal [P, 3] and the flatness [P], in 0..1, of patches with these covariances [P, 3, 3]."""
    spreads, bases = np.linalg.eigh(covariances)
    return bases[..., 0], (1 - 1.5 * np.sqrt(spreads[:, 0].clip(0) / spreads[:, 1].clip(1e-30))).clip(0)


def commonest_axes(
    normals: Floats, votes: Floats, step: int, *, rounds: int, least: float = 0
) -> Iterator[tuple[Floats, Floats]]:
    """Axes of either sign, commonest first, each with the votes of the normals that agree.

    Every `step`-th normal is tried, and the best is refined `rounds` times. It ends below `least` votes.
    """
    tried = normals[::step]
    agreeing = np.abs(tried @ normals.T) > _PARALLEL
    while (support := agreeing @ votes).max(initial=0) >= least:
        axis = tried[support.argmax()]
        for _ in range(rounds):
            cosines = normals @ axis
            level = votes * (np.abs(cosines) > _PARALLEL)
            axis = unit((level * np.sign(cosines)) @ normals + 1e-9 * axis)
        yield axis, level
        votes = votes * (np.abs(normals @ axis) < 0.85)


def _finer_side(points: Floats, opacities: Floats, fineness: Floats, axis: Floats) -> float:
    """The log of the detail seen from the tip of an axis over that from its tail.

    Captures are made from above, and training leaves fine splats facing the photographs.
    """
    plan = points @ np.linalg.svd(axis[None])[2][1:].T
    columns = ((plan + 2) * _COLUMNS).astype(int) @ (1, 4 * _COLUMNS + 1)
    order = (4 * columns + points @ axis).argsort()
    starts = np.flatnonzero(np.diff(columns[order], prepend=-1))
    counts, own = np.diff(starts, append=len(order)), opacities[order]
    before = own.cumsum() - own
    below = before - before[starts].repeat(counts)
    above = np.add.reduceat(own, starts).repeat(counts) - below - own
    tip, tail = ((fineness[order] * np.exp(-cover / 2)).sum() for cover in (above, below))
    return float(np.log(tip / tail))
