"""Move a selection's edge out or in, by distance alone."""

from numbers import Integral

import numpy as np
from scipy.spatial import KDTree

from b3seg import geometry
from b3seg.arrays import Floats, Ints
from b3seg.edits.target import selected_rows
from b3seg.errors import InputError
from b3seg.selection import Selection
from b3seg.splats import Splats
from b3seg.threads import WORKERS

STEP = 0.02  # of the object's radius, or the spacing of its splats if that is more
MOST_STEPS = 100


def grow(scene: Splats, selection: Selection, steps: int = 1) -> Selection:
    """With the splats that lie within so many steps of it, as a correction."""
    own, others, reach = _surroundings(scene, selection, steps)
    return selection.corrected(add=others[_near(scene.means[others], scene.means[own], reach)])


def shrink(scene: Splats, selection: Selection, steps: int = 1) -> Selection:
    """Without its splats that lie within so many steps of the rest, as a correction."""
    own, others, reach = _surroundings(scene, selection, steps)
    return selection.corrected(subtract=own[_near(scene.means[own], scene.means[others], reach)])


def check_steps(steps: int) -> None:
    if not (isinstance(steps, Integral) and 1 <= steps <= MOST_STEPS):
        raise InputError(
            f"Cannot grow or shrink by {steps!r} steps. Use a whole number from 1 to {MOST_STEPS}."
        )


def _surroundings(scene: Splats, selection: Selection, steps: int) -> tuple[Ints, Ints, float]:
    """The selected rows, the others close by, and the length of the steps."""
    own = selected_rows(scene, selection)
    check_steps(steps)
    points = scene.means[own]
    some = points[:: max(1, len(points) // 2000)]
    radius = geometry.bulk(some, 0.95).radius
    gaps = np.asarray(KDTree(points, balanced_tree=False).query(some, 2)[0])[:, 1]
    reach = steps * max(STEP * radius, float(np.median(gaps)) if len(points) > 1 else 0)
    reach *= 1.001  # splats on a grid lie exactly a step apart
    low, high = points.min(axis=0) - reach, points.max(axis=0) + reach
    close = ((scene.means >= low) & (scene.means <= high)).all(axis=1) & scene.drawable
    close[own] = False
    return own, np.flatnonzero(close), reach


def _near(points: Floats, others: Floats, reach: float) -> Ints:
    gaps, _ = KDTree(others, balanced_tree=False).query(points, distance_upper_bound=reach, workers=WORKERS)
    return np.flatnonzero(np.isfinite(gaps))
