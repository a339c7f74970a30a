"""The default planner: well-framed views of the object's surroundings alone, chosen by EIG."""

import math
from dataclasses import replace

import numpy as np

from b3seg import geometry, posterior
from b3seg.arrays import Floats
from b3seg.belief import Belief, Shot
from b3seg.camera import Camera, unit
from b3seg.geometry import Ball
from b3seg.raster import Rasteriser
from b3seg.settings import Settings
from b3seg.views.extent import Extent, extent_of
from b3seg.views.proxy import PROXY_SIZE, stand_ins
from b3seg.views.vantage import unveiling
from b3seg.vision.cue import SIZE

DISTANCE = 3.5  # this and the next two are in radii of the object
STAGE = 2.2
CLEARANCE = 1.25  # anything nearer the camera is cut away
MARGIN = 1.6
STEP = math.radians(65)  # further from every good view, too little is known to check a mask
LOWEST, HIGHEST = math.radians(3), math.radians(75)
LOW = math.radians(22)  # every third view; most splats show from above, but not where a thing meets the ground


class Orbit:
    def __init__(
        self, settings: Settings, up: Floats, rng: np.random.Generator, surface: bool = False
    ) -> None:
        """With `surface`, most views go round what lies on the object, for that is where its edges are."""
        self.settings, self.up, self.rng, self.surface = settings, up, rng, surface
        self._staged: tuple[Ball, Rasteriser, Rasteriser] | None = None
        self._clutter: Extent | None = None

    def next_shot(self, belief: Belief) -> Shot | None:
        if self.surface and self._clutter is None:
            self._clutter = extent_of(belief, outside=True)
        close = self._clutter if len(belief.cameras) % 4 else None
        if (extent := close or extent_of(belief)) is None:
            return None
        stage, proxy = self._stage(belief.raster, extent.ball)
        cameras = [
            framing(extent, side, self.up, 1.05 if close else MARGIN)
            for side in self._sides(belief, extent.ball)
        ]
        gains = (
            self._gains(belief, extent.ball, proxy, cameras) if self.settings.policy == "eig" else [np.nan]
        )
        inside, outside = belief.verdicts(stage).T
        setback = stage.reach * ((inside > 2 * outside) if self.surface else (outside > 0.5 * inside))
        if not self.surface:
            setback = np.maximum(setback, unveiling(stage, extent.ball.radius))
        bounds = None if self.surface else Ball(extent.ball.centre, 1.25 * extent.ball.radius)
        return Shot(stage, cameras[np.argmax(gains)], max(gains), setback, bounds)

    def _stage(self, raster: Rasteriser, ball: Ball) -> tuple[Rasteriser, Rasteriser]:
        """The splats round the object and their stand-ins, kept until it outgrows them."""
        if self._staged is None or not ball.resembles(self._staged[0], 0.25):
            stage = raster.around(ball.centre, STAGE * ball.radius)
            self._staged = ball, stage, stand_ins(stage, ball)
        return self._staged[1:]

    def _sides(self, belief: Belief, ball: Ball) -> Floats:
        """Random directions within a step of a good view, and above the ground if any is."""
        good = unit([camera.position - ball.centre for camera in belief.used_cameras])
        sides = geometry.random_directions(self.rng, 60 * self.settings.candidates)
        far = (sides @ good.T).max(axis=1) < math.cos(STEP)
        heights = sides @ self.up
        highest = LOW if len(belief.cameras) % 3 == 1 and not self.surface else HIGHEST
        awkward = (heights < min(math.sin(LOWEST), good[0] @ self.up - 0.1)) | (heights > math.sin(highest))
        return sides[np.argsort(2 * far + awkward, kind="stable")[: self.settings.candidates]]

    def _gains(self, belief: Belief, ball: Ball, proxy: Rasteriser, cameras: list[Camera]) -> list[float]:
        """Each camera's EIG, weighted towards the object, since unseen background is no gain."""

        def visibility(camera: Camera) -> Floats:
            return proxy.frame(camera.fitted(PROXY_SIZE)).visibility() * (SIZE / PROXY_SIZE) ** 2

        inside, outside = belief.verdicts(proxy).T
        share = inside + (1 - inside - outside) * 0.5 * ball.holds(proxy.means, 1.1)
        # A stand-in's counts are what it showed as a stand-in. Failed views count too, or they would recur.
        shown = np.sum([visibility(camera) for camera in belief.cameras], axis=0)
        counts = belief.prior + np.column_stack([share * shown, (1 - share) * shown])
        weights = 1.0 * ball.holds(proxy.means) if self.surface else np.where(share > 0.2, share, 0)
        return [
            float(weights @ posterior.expected_gain(counts, visibility(c) * (weights > 0))) for c in cameras
        ]


def framing(extent: Extent, side: Floats, up: Floats, margin: float) -> Camera:
    """A camera on that side of the object, whose picture the object nearly fills."""
    centre, radius = extent.ball.centre, extent.ball.radius
    camera = Camera.look_at(centre + side * DISTANCE * radius, centre, up)
    pixels, _ = camera.project(extent.points)
    low, high = pixels.min(axis=0), pixels.max(axis=0)
    half = margin * max((high - low).max() / 2, 0.6 * camera.fx / DISTANCE)
    x, y = (low + high) / 2
    window = camera.cropped((x - half, y - half, x + half, y + half), SIZE, SIZE)
    return replace(window, near=(DISTANCE - CLEARANCE) * radius)
