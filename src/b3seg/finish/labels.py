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

OUTSIDE = 0.6  # the weight of evidence against: soft edges reach past a mask more often than into it
LIMB = 0.55  # the lean given to a limb: enough to outweigh its splats' own evidence
LEAST_PIECE = 0.02  # of the largest piece's evidence


def finished(belief: Belief, up: Floats, surface: bool = False, exact: bool = False) -> Floats:
    """float32 [N] for the whole scene: the probability of being the object.

    A `surface` is far wider than its detail, which has the scale of the things that lie on it; and it is
    those things that get the benefit of the doubt. With `exact`, no part that the masks leave out is added.
    """
    result = np.zeros(len(belief.raster), np.float32)
    if (extent := extent_of(belief)) is None:
        return result
    scale = region = extent.ball
    part = belief.raster.around(region.centre, REGION * region.radius)
    inside, outside = belief.evidence[part.rows].T
    if not surface:
        # For a small splat, a miss by a pixel or two says nothing.
        small = 1 - np.clip(np.sqrt(part.areas) / (0.02 * region.radius) - 0.5, 0, 1)
        against = OUTSIDE * (outside - small * belief.rim[part.rows]).clip(0)
    else:
        against = outside / OUTSIDE
        if clutter := extent_of(belief, outside=True):
            radius = np.clip(0.4 * clutter.ball.radius, region.radius / 8, region.radius)
            scale = Ball(clutter.ball.centre, radius)
    seen = np.column_stack([inside, against]) / belief.in_full_view(part, scale.centre)[:, None]

    nodes = Nodes.of(part, scale)
    pooled = nodes.mean(seen)
    leans = spread(nodes, pooled, up)
    if not (surface or exact):
        enclosed = nodes.mean(belief.holes[part.rows] / (outside + 1e-9))
        leans[limbs(nodes, leans > 0, verdict(pooled)[1], enclosed, up)] = LIMB
    lean = np.clip((leans[nodes.of_splat] + 0.5 * verdict(seen)[0]) / 1.5, -1, 1)
    lean[_strays(part, lean > 0, inside, region)] *= -1
    result[part.rows] = 0.5 + 0.5 * lean
    _label_invisible(belief.raster, part, region, result)
    return result


def _strays(part: Rasteriser, chosen: Bools, evidence: Floats, ball: Ball) -> Ints:
    """The chosen splats in small pieces that touch no large piece."""
    rows = np.flatnonzero(chosen)
    pieces = geometry.clumps(part.means[rows], Ball(ball.centre, 1.5 * REGION * ball.radius), 40)
    shares = np.bincount(pieces, evidence[rows], minlength=1)
    small = shares[pieces] < LEAST_PIECE * shares.max()
    loose, body = rows[small], rows[~small]
    if not len(loose):
        return loose
    tree = KDTree(part.means[body[:: max(1, len(body) // 20_000)]])
    return loose[tree.query(part.means[loose], workers=WORKERS)[0] > part.reach[loose]]


def _label_invisible(raster: Rasteriser, part: Rasteriser, ball: Ball, result: Floats) -> None:
    """Splats too faint to draw go with their nearest neighbour. Broken rows stay in the scene."""
    rows = np.flatnonzero((raster.reach < 0) & raster.splats.drawable)
    rows = rows[ball.holds(raster.means[rows], REGION)]
    if len(rows):
        step = max(1, len(part) // 50_000)
        _, nearest = KDTree(part.means[::step]).query(raster.means[rows], workers=WORKERS)
        result[rows] = result[part.rows[::step][nearest]]
