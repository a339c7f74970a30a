"""Second thoughts about the first masks: parts that they left out, but that look like more of the object.

A mask model drops a wing or a rotor far more often than it adds one, and later masks are asked to agree with
the first. So the evidence against such a part is struck out, and the views to come decide afresh.
"""

import numpy as np
from scipy import ndimage

from b3seg import geometry
from b3seg.arrays import Bools, Floats, Ints
from b3seg.belief import Belief
from b3seg.masks import shapes
from b3seg.raster import Rasteriser
from b3seg.splats import SH_C0
from b3seg.views.extent import extent_of

REGION = 2.4  # radii of the object
CELLS = 20  # to a radius
SAMPLES = 60_000
ALIKE = 0.65
LEAST_PART, MOST_PART = 0.015, 0.6  # of the object's cells; a larger piece is its twin
_BINS = np.array([9, 17, 17, 7])  # lightness, two hues, size
_ALL_ROUND = np.ones((3, 3, 3), bool)


def reopen_parts(belief: Belief, surface: bool = False) -> None:
    """For a `surface` it is the other way round: the parts are those of the things that lie on it."""
    if (extent := extent_of(belief, outside=surface)) is None:
        return
    ball = extent.ball
    part = belief.raster.around(ball.centre, REGION * ball.radius)
    inside, outside = belief.evidence(part.rows).T[:: -1 if surface else 1]
    own, side = inside > outside, int(2 * REGION * CELLS) + 1
    grid = ((part.means - ball.centre.astype(np.float32)) * (CELLS / ball.radius) + side / 2).astype(np.int32)
    cells, shape = grid.clip(0, side - 1) @ np.array([side * side, side, 1], np.int32), (side,) * 3

    def total(weights: Floats | Bools) -> Floats:
        return np.asarray(np.bincount(cells, weights, side**3), float).reshape(shape)

    weights = part.opacities * np.sqrt(np.minimum(part.areas / ball.radius**2, 1e-3) + 1e-6)
    likeness = _likeness(part, own, weights, ball)
    body = total(np.sign(inside - outside) * weights) > 0
    alike = total((likeness - ALIKE) * weights * ~own) > 0
    touch = shapes.grown(body, 1)
    pieces, count = ndimage.label(alike & ~touch, _ALL_ROUND)
    sizes = np.bincount(pieces.ravel(), minlength=count + 1) / max(body.sum(), 1)
    kept = (sizes > LEAST_PART) & (sizes < MOST_PART)
    kept &= np.bincount(pieces[shapes.grown(touch, 1)], minlength=count + 1) > 0
    kept[pieces.ravel()[cells[~ball.holds(part.means, 0.95 * REGION)]]] = False  # it runs on out of sight
    kept[0] = False
    if kept.any():
        rows = np.flatnonzero(shapes.grown(kept[pieces], 1).ravel()[cells] & ~own)
        belief.reopen(part.subset(rows), likeness[rows] > 0.5, surface)


def _likeness(part: Rasteriser, own: Bools, weights: Floats, ball: geometry.Ball) -> Floats:
    """[N] from 0 to 1: whether each splat has the colour and size of the object or of its surroundings."""
    bins = _traits(part, ball.radius)
    # What is close by may be the missing part itself, so it says less about the surroundings.
    away = (geometry.distances(part.means, ball.centre) / ball.radius - 0.6).clip(0.1, 1) ** 2

    def shares(weights: Floats) -> Floats:
        counts = ndimage.gaussian_filter(np.bincount(bins, weights, _BINS.prod()).reshape(_BINS), 0.6)
        return counts.ravel() / (counts.sum() + 1e-30) + 1e-5

    of_object, of_rest = shares(weights * own), shares(weights * away * ~own)
    return (of_object / (of_object + of_rest))[bins]


def _traits(part: Rasteriser, radius: float) -> Ints:
    red, green, blue = (0.5 + SH_C0 * part.splats.sh_dc.take(part.rows, axis=0)).clip(0, 1).T
    light = (red + green + blue) / 3
    traits = (
        np.sqrt(light) * 8,
        (red - blue) / (light + 0.25) * 5.3 + 8,
        (green - light) / (light + 0.25) * 10 + 8,
        np.log(part.reach / (0.03 * radius) + 1e-9) / 0.8,
    )
    return np.asarray(np.ravel_multi_index(np.array(traits, np.int32), tuple(_BINS), mode="clip"))
