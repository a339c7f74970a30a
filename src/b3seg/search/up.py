"""Which way is up. No file format says."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from b3seg import geometry, ground
from b3seg.arrays import Floats
from b3seg.camera import Camera
from b3seg.masks.objectness import BACKDROP
from b3seg.search.layout import Layout
from b3seg.threads import WORKERS
from b3seg.views.vantage import Place, ring

if TYPE_CHECKING:
    from b3seg.vision.siglip import Siglip

SURE = 0.05  # log of the gain from above over that from below; less means that there is no ground to go by


def flat_axes(layout: Layout) -> Floats:
    """[3, 3]: the commonest normals of the scene's flat surfaces, commonest first, each with either sign."""
    raster, core = layout.raster, layout.core
    rows = np.flatnonzero(raster.reach >= 0)[:: max(1, len(raster) // 200_000)]
    rows = rows[core.holds(raster.means[rows], 2)]
    if len(rows) < 32:
        return np.eye(3)
    widths = np.sqrt(raster.areas[rows])
    weights = raster.opacities[rows] * np.minimum(widths, np.quantile(widths, 0.98)) + 1e-30
    rows = rows[np.unique(geometry.weighted_sample(weights, 20_000))]
    points = (raster.means[rows] - core.centre) / core.radius
    _, near = KDTree(points).query(points[::4], range(1, min(32, len(points)) + 1), workers=WORKERS)
    offsets = points[near] - points[near].mean(axis=1, keepdims=True)
    own = raster.shapes[rows][:, [0, 1, 2, 1, 3, 4, 2, 4, 5]].astype(np.float64) / core.radius**2
    normals, flatness = ground.planes(
        offsets.mT @ offsets / near.shape[1] + own[near].mean(axis=1).reshape(-1, 3, 3)
    )
    axes = ground.commonest_axes(normals, flatness.clip(1e-3), 10, rounds=5)
    return np.array([axis for axis, _ in islice(axes, 3)])


def beside(camera: Camera, axes: Floats) -> Floats:
    """The first flat axis that fits a camera held roughly level, or else the camera's own up."""
    # A camera is more often level than facing the floor, and a wall may well be the largest flat thing.
    for axis in sorted(axes, key=lambda axis: abs(axis @ camera.up) < 0.9):
        right, down, forward = axis @ camera.world_from_camera
        if abs(right) < 0.4 and (abs(down) > 0.25 or abs(forward) > 0.9):
            return axis * np.sign(-down - 0.3 * forward)  # more cameras look down than up
    return camera.up


def lean(layout: Layout, axis: Floats) -> float:
    """Positive if the scene shows more detail from that side of an axis: captures are made from above."""
    above = ring(axis, layout.side(axis))[::2]
    ratios = []
    for ball in layout.places[1:14]:
        place = Place(layout.raster, ball)
        ratios.append((place.gains(above, axis).max() + 1) / (place.gains(-above, axis).max() + 1))
    return float(np.log(ratios).mean())


def by_eye(layout: Layout, axes: Floats, siglip: Siglip) -> Floats:
    """For a figure cut loose from its ground: the direction in which the text model finds it most upright."""
    options = np.array([*axes[:2], layout.axes()[-1]])
    options = np.concatenate([options, -options])
    place = Place(layout.raster, layout.core)
    images = []
    for up in options:
        sides = ring(up, layout.side(up))[::2]
        first = sides[place.gains(sides, up).argmax()]
        for side in (first, sides[place.gains(sides, up, [first]).argmax()]):
            images.append(place.shot(side, up, siglip.size).frame.picture().pixels(BACKDROP))
    words = siglip.words(["an upright photo", "an upside down photo", "a photo rotated sideways"])
    upright, flipped, sideways = siglip.logits(siglip.embed(images), words).T
    return options[(2 * upright - flipped - sideways).reshape(-1, 2).sum(axis=1).argmax()]
