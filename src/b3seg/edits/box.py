"""Where an object is: its body without strays, and the box round it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull

from b3seg import geometry
from b3seg.arrays import Floats, Ints
from b3seg.camera import perpendicular, unit
from b3seg.edits.target import selected_rows
from b3seg.search.bearings import direction
from b3seg.selection import Selection
from b3seg.splats import Splats
from b3seg.upward import up_of

_FAINT = 0.1  # of the highest opacity
_STRAY = 0.003  # of the whole opacity; a clump with less does not count towards the extent


@dataclass(frozen=True, eq=False)
class Box:
    """An upright box, turned about the vertical to fit."""

    centre: Floats  # [3]
    axes: Floats  # [3, 3]; its rows are along the longer level side, along the shorter, and up: right-handed
    size: Floats  # [3], along those

    @property
    def base(self) -> Floats:
        """The middle of its bottom face."""
        return self.centre - self.size[2] / 2 * self.axes[2]

    def standing(self, up: ArrayLike) -> Floats:
        """The 4 x 4 transform that puts its base on the origin and its top towards `up`."""
        matrix = np.eye(4)
        matrix[:3, :3] = level_axes(direction(up)).T @ self.axes
        matrix[:3, 3] = -matrix[:3, :3] @ self.base
        return matrix


def oriented_box(scene: Splats, selection: Selection, *, up: ArrayLike | None = None) -> Box:
    """The upright box with the smallest footprint round the selected splats' centres, strays left out."""
    points = scene.means[body(scene, selected_rows(scene, selection))].astype(np.float64)
    axes = level_axes(up_of(scene, selection, up))
    plan = (points - points[0]) @ axes[:2].T
    # A tiny triangle gives even one point, or a line of them, a hull.
    plan = np.vstack([plan, 1e-6 * (np.ptp(plan) or 1) * np.eye(2)])
    corners = plan[ConvexHull(plan).vertices]
    along = unit(np.roll(corners, 1, axis=0) - corners)  # the best rectangle shares a side with the hull
    across = along[:, ::-1] * (-1, 1)
    lengths, widths = (np.ptp(corners @ side.T, axis=0) for side in (along, across))
    best = (lengths * widths).argmin()
    longer = (along if lengths[best] >= widths[best] else across)[best]
    longer = np.copysign(1, longer[0]) * longer @ axes[:2]
    axes = np.stack([longer, np.cross(axes[2], longer), axes[2]])
    local = axes @ points.T
    low, high = local.min(axis=1), local.max(axis=1)
    return Box((low + high) / 2 @ axes, axes, high - low)


def level_axes(up: Floats) -> Floats:
    """Right-handed rows [3, 3] that end in `up`, and begin as near to +x as they can."""
    first = np.eye(3)[0] - up[0] * up
    first = unit(first) if np.linalg.norm(first) > 1e-3 else perpendicular(up)
    return np.stack([first, np.cross(up, first), up])


def body(scene: Splats, rows: Ints) -> Ints:
    """Those of some drawable rows that are neither faint nor far-off specks; at least one."""
    logits = scene.opacity_logits[rows].clip(-30, 30)
    weights = 1 / (1 + np.exp(-logits))
    firm = weights >= _FAINT * weights.max()
    rows, weights = rows[firm], weights[firm]
    points = scene.means[rows]
    sample = points[geometry.weighted_sample(weights, 2000)]
    centre = geometry.middle(sample)
    most, nearly_all = np.quantile(geometry.distances(sample, centre), [0.9, 0.99])
    radius = float(min(7 * most, 2.5 * nearly_all))
    if radius == 0:
        return rows
    clumps = geometry.clumps(points, geometry.Ball(centre, radius), 30)
    shares = np.bincount(clumps, weights) / weights.sum()
    shares[0] = 0
    return rows[shares[clumps] >= min(_STRAY, shares.max())]
