"""The final label of every splat round the object, seen or not.

The paper's rule a > b leaves behind what no view saw and what a mask's edge just missed. Here the evidence
spreads over a graph that joins splats alike in place, size and colour.
"""

import numpy as np
from scipy.spatial import KDTree

from b3seg import geometry
from b3seg.arrays import Bools, Floats, Ints
from b3seg.belief import Belief
from b3seg.finish.graph import REGION, Nodes, spread, verdict
from b3seg.finish.limbs import limbs
from b3seg.geometry import Ball
from b3seg.raster import Rasteriser
from b3seg.threads import WORKERS
from b3seg.views.extent import extent_of

OUTSIDE = 0.45  # the weight of evidence against: soft edges reach past a mask more often than into it
LIMB = 0.55  # the lean given to a limb: enough to outweigh its splats' own evidence
LEAST_PIECE, TWIN = 0.02, 0.2  # of the largest piece's evidence


def finished(
    belief: Belief, up: Floats, surface: bool = False, exact: bool = False, single: bool = False
) -> tuple[Ints, Floats]:
    """The rows round the object, ascending, and the probability that each is a part of it.

    A `surface` is far wider than its detail, which has the scale of the things that lie on it; and it is
    those things that get the benefit of the doubt. With `exact`, no part that the masks leave out is added.
    With `single`, only one of two things that stand apart is kept.
    """
    if (extent := extent_of(belief)) is None:
        return np.empty(0, np.int32), np.empty(0, np.float32)
    scale = region = extent.ball
    part = belief.raster.around(region.centre, REGION * region.radius)
    inside, outside, rim, holes = belief.tally.at(part.rows).T
    if not surface:
        # For a small splat, a miss by a pixel or two says nothing.
        small = 1 - np.clip(np.sqrt(part.areas) / (0.02 * region.radius) - 0.5, 0, 1)
        against = OUTSIDE * (outside - small * rim).clip(0)
    else:
        against = 1.7 * outside
        if clutter := extent_of(belief, outside=True):
            radius = np.clip(0.4 * clutter.ball.radius, region.radius / 8, region.radius)
            scale = Ball(clutter.ball.centre, radius)
    seen = np.column_stack([inside, against]) / belief.in_full_view(part, scale.centre)[:, None]

    nodes = Nodes.of(part, scale)
    pooled = nodes.mean(seen)
    leans = spread(nodes, pooled, up)
    if not (surface or exact):
        enclosed = nodes.mean(holes / (outside + 1e-9))
        leans[limbs(nodes, leans > 0, verdict(pooled)[1], enclosed, up)] = LIMB
    lean = np.clip((leans[nodes.of_splat] + 0.5 * verdict(seen)[0]) / 1.5, -1, 1)
    if single and not surface:
        lean[_twins(part, lean > 0, inside, region, up)] = -1
    return _with_invisible(belief.raster, part, region, (0.5 + 0.5 * lean).astype(np.float32))


def _twins(part: Rasteriser, chosen: Bools, evidence: Floats, ball: Ball, up: Floats) -> Ints:
    """The chosen splats in pieces that are clear of the largest, or large and about as tall as it."""
    if not len(rows := np.flatnonzero(chosen)):
        return rows
    wide = Ball(ball.centre, 1.5 * REGION * ball.radius)
    cells = int(np.clip(wide.radius / np.median(part.reach[rows]), 4, 40))  # a gap must be wider than a splat
    pieces, heights = geometry.clumps(part.means[rows], wide, cells), part.means[rows] @ up
    shares, plan = np.bincount(pieces, evidence[rows]), part.means[rows] - np.outer(heights, up)
    main = pieces == pieces[shares[pieces].argmax()]
    (low, high), footprint = np.quantile(heights[main], [0.02, 0.98]), geometry.enclosing(plan[main][::10])
    twins = np.zeros(len(shares), bool)
    for piece in np.flatnonzero((shares > LEAST_PIECE * shares.max()) & (shares < shares.max())):
        bottom, top = np.quantile(heights[pieces == piece], [0.02, 0.98])
        as_tall = min(top, high) - max(bottom, low) > 0.7 * (max(top, high) - min(bottom, low))
        twins[piece] = (as_tall and shares[piece] > TWIN * shares.max()) or footprint.holds(
            plan[pieces == piece], 1.2
        ).mean() < 0.05
    return rows[twins[pieces]]


def _with_invisible(raster: Rasteriser, part: Rasteriser, ball: Ball, values: Floats) -> tuple[Ints, Floats]:
    """Splats too faint to draw go with their nearest neighbour. Broken rows stay in the scene."""
    faint = np.flatnonzero(raster.reach < 0)
    faint = faint[raster.splats.drawable[faint]]
    faint = faint[ball.holds(raster.means[faint], REGION)]
    if not len(faint):
        return part.rows, values
    step = max(1, len(part) // 50_000)
    _, nearest = KDTree(part.means[::step]).query(raster.means[faint], workers=WORKERS)
    places = np.searchsorted(part.rows, faint)
    return np.insert(part.rows, places, faint), np.insert(values, places, values[::step][nearest])
