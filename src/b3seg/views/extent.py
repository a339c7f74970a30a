"""Where the object lies, going by the evidence so far."""

from dataclasses import dataclass

import numpy as np

from b3seg import geometry
from b3seg.arrays import Floats, Ints
from b3seg.belief import Belief
from b3seg.geometry import Ball
from b3seg.raster import Rasteriser

SAMPLES = 3000
LEAST_CLUMP = 0.06  # of the evidence; less is taken for background caught at a mask's edge


@dataclass(frozen=True, eq=False)
class Extent:
    points: Floats  # [P, 3], spread over the surface seen so far
    ball: Ball

    def joined(self, other: "Extent") -> "Extent":
        return Extent(np.concatenate([self.points, other.points]), self.ball.joined(other.ball))


def extent_of(belief: Belief, outside: bool = False) -> Extent | None:
    """That of the object, or with `outside` of the rest as far as seen. None if there is none."""
    rows = belief.leaning(outside)
    if not len(rows):
        return None
    evidence = belief.evidence(rows).astype(np.float64)
    weights = (evidence[:, 0] - evidence[:, 1]) ** 2 / evidence.sum(axis=1)
    # By count and by area: a lamp's foot has few splats beside its shade, but fills its share of a mask.
    rows = rows[
        np.concatenate([geometry.weighted_sample(weights**power, SAMPLES // 2) for power in (0.6, 1)])
    ]
    points, size = belief.raster.means[rows], float(np.median(belief.raster.reach[rows]))
    centre, confirmed = geometry.middle(points), len(belief.used_cameras) > 1
    half, most = np.quantile(geometry.distances(points, centre), [0.5, 0.95 if confirmed else 0.8])
    spread = max(float(half), size, 1e-30)
    clumps = geometry.clumps(points, Ball(centre, max(6 * spread, 1.5 * float(most))), 24)
    shares = np.max([np.bincount(some, minlength=clumps.max() + 2) for some in np.split(clumps, 2)], axis=0)
    shares = shares / (SAMPLES // 2)
    shares[0] = 0
    points = points[shares[clumps] >= min(LEAST_CLUMP, shares.max())]
    ball = geometry.enclosing(points)
    return Extent(points, Ball(ball.centre, max(ball.radius, spread)))


def surroundings(raster: Rasteriser, rows: Ints) -> Ball | None:
    """A ball round some rows, with room to spare. None if they do not show."""
    if not len(rows := rows[raster.reach[rows] >= 0]):
        return None
    ball = geometry.bulk(raster.means[rows[:: max(1, len(rows) // SAMPLES)]], 0.97)
    return Ball(ball.centre, 1.5 * (ball.radius + float(np.median(raster.reach[rows]))))
