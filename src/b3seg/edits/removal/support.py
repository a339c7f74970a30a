"""The surfaces that an object stands on or leans against."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from b3seg.arrays import Floats, Ints
from b3seg.camera import perpendicular, unit
from b3seg.edits.removal.site import Site
from b3seg.edits.removal.surface import Grid, Surface
from b3seg.geometry import weighted_sample

_MOST = 3  # a corner
_CELL = 0.15
_TOLERANCE = 0.04
_FARTHEST = 0.8  # from the object; a surface further off was neither hidden nor shaded much
_FINE = 0.03


def supports(site: Site, up: Floats | None, inwards: Floats) -> list[Surface]:
    """The surfaces beside the object, the main one first.

    Args:
        up: The scene's up direction, if it is known. Level surfaces are favoured.
        inwards: Towards the middle of the scene. It tells a wall's front where the object is too flat to.
    """
    rows = _sample(site)
    points, shapes = site.around.means[rows].astype(float), site.around.shapes[rows, :6]
    gaps = KDTree(site.outline).query(points)[0]
    weights = np.exp(-gaps / 0.8) * (gaps > 0.05)
    rng = np.random.default_rng(0)
    found: list[Surface] = []
    free = weights > 0
    for _ in range(_MOST + 1):
        if len(found) == _MOST or np.count_nonzero(free) < 100:
            break
        plane = _likeliest_plane(points[free], shapes[free], weights[free], site.outline, found, up, rng)
        if plane is None:
            break
        trust = weights * _thinness(plane[0][None], shapes)[0]
        surface = _fitted(*plane, points[free], trust[free])
        low, centre, high = np.quantile(surface.heights(site.outline), (0.2, 0.5, 0.8))
        flat = low < surface.thickness / 4 and high > -surface.thickness / 4 and high - low < 0.5
        front = up if up is not None and abs(surface.normal @ up) > 0.7 else inwards
        if (surface.normal @ front if flat else centre) < 0:
            surface = surface.flipped()
        heights = surface.heights(points)
        on = free & (np.abs(heights) < surface.thickness)
        if _is_sheet(site, surface, found):
            found.append(surface)
            free &= heights > surface.thickness
        free &= ~on
    return found


def owners(surfaces: list[Surface], points: Floats) -> Ints:
    """For each point, the number of the surface that it lies in or behind; -1 in the open."""
    if not surfaces:
        return np.full(len(points), -1)
    levels = np.stack([surface.heights(points) / surface.thickness for surface in surfaces])
    within = levels < 1
    return np.where(within.any(axis=0), np.where(within, np.abs(levels), np.inf).argmin(axis=0), -1)


def _sample(site: Site, count: int = 3000) -> Ints:
    """Rows spread evenly over the fine splats. Large ones lie anywhere behind the surface that they paint."""
    around = site.around
    step = len(around) // 100_000 + 1
    cover = step * 2 * np.pi * around.opacities[::step] * around.areas[::step].clip(0, _FINE**2)
    cells = ((around.means[::step] + 4) / _CELL).astype(np.intp) @ 64 ** np.arange(3)
    cover /= np.maximum(np.bincount(cells, cover)[cells] / _CELL**2, 1)
    return step * weighted_sample(cover + 1e-12, count)


def _thinness(normals: Floats, shapes: Floats) -> Floats:
    """[P, N] in 0..1: how well each covariance (xx xy xz yy yz zz) fits in a sheet with each normal."""
    x, y, z = normals.T.astype(np.float32)
    variances = np.stack([x * x, 2 * x * y, 2 * x * z, y * y, 2 * y * z, z * z], axis=1) @ shapes.T
    return 1 / (1 + variances.clip(0) / _TOLERANCE**2)


def _likeliest_plane(
    points: Floats,
    shapes: Floats,
    weights: Floats,
    outline: Floats,
    found: list[Surface],
    up: Floats | None,
    rng: np.random.Generator,
) -> tuple[Floats, float] | None:
    """RANSAC, among planes that have the object close by on one side and are at an angle to those found."""
    a, b, c = points[rng.choice(len(points), (3, 3000), p=weights / weights.sum())]
    normals = unit(np.cross(b - a, c - a))
    favour = np.ones(len(normals))
    if up is not None:
        normals[:200] = up
        favour[np.abs(normals @ up) > 0.98] = 1.3
    normals *= np.where(np.einsum("ij,ij->i", normals, outline.mean(axis=0) - a) < 0, -1, 1)[:, None]
    offsets = np.einsum("ij,ij->i", normals, a)
    lowest = np.sort(normals @ outline[::10].T, axis=1)[:, 8] - offsets
    fit = (lowest > -5 * _TOLERANCE) & (lowest < _FARTHEST) & normals.any(axis=1)
    for surface in found:
        fit &= np.abs(normals @ surface.normal) < 0.7
    if not fit.any():
        return None
    normals, offsets = normals[fit], offsets[fit]
    misses = normals.astype(np.float32) @ points.T.astype(np.float32) - offsets[:, None].astype(np.float32)
    agreement = (1 - np.square(misses / (1.5 * _TOLERANCE))).clip(0) * _thinness(normals, shapes)
    agreement -= np.float32(0.2) * (
        np.abs(misses - 4 * _TOLERANCE) < 2 * _TOLERANCE
    )  # a surface has air before it
    votes = agreement @ weights.astype(np.float32)
    best = (votes * favour[fit] / (1 + lowest[fit].clip(0))).argmax()
    return normals[best], float(offsets[best])


def _fitted(normal: Floats, offset: float, points: Floats, weights: Floats) -> Surface:
    across = perpendicular(normal)
    axes = np.stack([across, np.cross(normal, across), normal])
    u, v, w = axes @ points.T
    terms = np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], axis=1)
    curve, spread = np.array([offset, 0, 0, 0, 0, 0]), _TOLERANCE / 2
    for _ in range(10):
        trust = weights * (1 - np.square((w - terms @ curve) / (4 * spread))).clip(0) ** 2 + 1e-12
        stiffness = trust.sum() * np.array([1e-9, 1e-6, 1e-6, 0.05, 0.05, 0.05])
        curve = np.linalg.solve((terms.T * trust) @ terms + np.diag(stiffness), (terms.T * trust) @ w)
        scatter = np.sqrt(np.average(np.square(w - terms @ curve), weights=trust))
        spread = float(np.clip(1.15 * scatter, 0.008, _TOLERANCE / 1.5))
    return Surface(axes, curve, 3 * spread)


def _is_sheet(site: Site, surface: Surface, found: list[Surface]) -> bool:
    """Whether it is a true surface that reaches behind the object, and not a cut through odds and ends."""
    grid = Grid(surface, 0.1, 48)
    rows = np.flatnonzero(
        np.abs(surface.heights(site.around.means) + surface.thickness / 2) < 1.5 * surface.thickness
    )
    painted = grid.alpha(site.around, rows[owners(found, site.around.means[rows]) < 0]) > 0.25
    outline = np.zeros_like(painted)
    outline.flat[grid.pixels(surface.place(site.outline)[0])] = True
    hull, beside = grid.hull(painted), ~ndimage.binary_fill_holes(ndimage.binary_dilation(outline))
    for other in found:
        beside &= other.heights(surface.points(grid.along, 0)) > 2 * other.thickness
    area = np.count_nonzero(painted & beside) * grid.pixel**2
    least_area, least_share = (3.0, 0.75) if found else (0.3, 0.6)
    reaches = hull[outline].mean() > 0.3
    return bool(area > least_area and reaches and painted[hull & beside].mean() > least_share)
