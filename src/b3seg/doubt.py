"""Second thoughts about the first masks, from where splats lie and what they look like.

Later masks are asked to agree with the first, so its errors would stay: a wing or a rotor that it dropped,
and the table that it took in through a glass. The evidence on such parts is struck out, and the views to come
decide afresh.
"""

import numpy as np
from scipy import ndimage

from b3seg import geometry
from b3seg.arrays import Bools, Floats, Ints
from b3seg.belief import Belief
from b3seg.masks import shapes
from b3seg.raster import Rasteriser
from b3seg.splats import SH_C0
from b3seg.views.extent import Extent, extent_of

REGION = 2.4  # radii of the object
CELLS = 20  # to a radius
SIDE = int(2 * REGION * CELLS) + 1
ALIKE, UNLIKE = 0.65, 0.45
LEAST_PART, MOST_PART = 0.015, 0.6  # of the object's cells; a larger piece is its twin
_BINS = np.array([9, 17, 17, 7])  # lightness, two hues, size
_ALL_ROUND = np.ones((3, 3, 3), bool)


def reopen_parts(belief: Belief, surface: bool = False) -> None:
    """Parts that touch the object and look like it. For a `surface`, those of the things that lie on it."""
    if (extent := extent_of(belief, outside=surface)) is None:
        return
    near = _Surroundings(belief, extent, surface)
    body = near.cells_of(near.lean) > 0
    pieces, _ = ndimage.label(shapes.grown(body, 1))
    sizes = np.bincount(pieces[body], minlength=1)
    body &= (sizes > 0.1 * sizes.max())[pieces] if body.any() else False  # a stray touches nothing
    alike, touch = near.cells_of((near.likeness - ALIKE) * ~near.own) > 0, shapes.grown(body, 1)
    pieces, count = ndimage.label(alike & ~touch, _ALL_ROUND)
    shares = np.bincount(pieces.ravel(), minlength=count + 1) / max(body.sum(), 1)
    kept = (shares > LEAST_PART) & (shares < MOST_PART)
    kept &= np.bincount(pieces[shapes.grown(touch & alike, 1)], minlength=count + 1) > 0
    kept[pieces.ravel()[near.cells[~near.ball.holds(near.part.means, 0.95 * REGION)]]] = False  # it runs on
    kept[0] = False
    if kept.any():
        rows = np.flatnonzero(shapes.grown(kept[pieces], 1).ravel()[near.cells] & ~near.own)
        belief.reopen(near.part.subset(rows), near.likeness[rows] > 0.5, surface)


def reopen_ground(belief: Belief, up: Floats) -> None:
    """What leans towards the object, but lies at its foot and looks like the surroundings."""
    if (extent := extent_of(belief)) is None:
        return
    near = _Surroundings(belief, extent, False)
    low, high = np.quantile(extent.points @ up, [0.03, 0.97])
    unlike = (near.cells_of((UNLIKE - near.likeness) * near.own) > 0).ravel()[near.cells]
    rows = np.flatnonzero(near.own & unlike & (near.part.means @ up < low + 0.2 * (high - low)))
    if 0 < near.weights[rows].sum() < 0.4 * near.weights[near.own].sum():
        belief.reopen(near.part.subset(rows), np.ones(len(rows), bool), outside=True)


class _Surroundings:
    """The splats round the object, on a grid."""

    def __init__(self, belief: Belief, extent: Extent, surface: bool) -> None:
        centre = geometry.middle(extent.points)  # the table behind a glass must not stretch the scale
        radius = 2.2 * float(np.median(geometry.distances(extent.points, centre)))
        tighter = 0 < radius < extent.ball.radius and not surface
        self.ball = ball = geometry.Ball(centre, radius) if tighter else extent.ball
        self.part = part = belief.raster.around(ball.centre, REGION * ball.radius)
        inside, outside = belief.verdicts(part).T[:: -1 if surface else 1]
        self.own, self.lean = inside > outside, inside - outside - 0.1
        grid = (part.means - ball.centre.astype(np.float32)) * np.float32(CELLS / ball.radius) + SIDE / 2
        self.cells = grid.astype(np.int32).clip(0, SIDE - 1) @ np.array([SIDE * SIDE, SIDE, 1], np.int32)
        self.weights = part.opacities * np.sqrt(np.minimum(part.areas / ball.radius**2, 1e-3) + 1e-6)
        self.likeness = _likeness(part, self.own, self.weights, ball)

    def cells_of(self, values: Floats) -> Floats:
        """Their weighted sum in each cell."""
        return np.asarray(np.bincount(self.cells, values * self.weights, SIDE**3), float).reshape((SIDE,) * 3)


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
