"""The default planner: well-framed views of the object's surroundings alone, chosen by EIG."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from b3seg import geometry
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
MARGIN, SHARED_MARGIN = 1.6, 1.25
BOUNDS = 1.25
STEP = math.radians(65)  # further from every good view, too little is known to check a mask
LOWEST, HIGHEST = math.radians(3), math.radians(75)
# Every third view is this low: most splats show from above, but not where a thing meets the ground.
LOW = math.radians(22)


class Orbit:
    def __init__(
        self, settings: Settings, up: Floats, rng: np.random.Generator, surface: bool = False
    ) -> None:
        """With `surface`, most views go round what lies on the object, for that is where its edges are."""
        self.settings, self.up, self.rng, self.surface = settings, up, rng, surface
        self._staged: tuple[Ball, Rasteriser, Rasteriser] | None = None
        self._clutter: Extent | None = None
        self._shown: dict[Camera, Floats] = {}  # how much of each stand-in the earlier views showed

    def next_shots(self, beliefs: Sequence[Belief], most: int) -> list[Shot]:
        """Views of one object, or of several that stand together. Each allows for those before it."""
        first = beliefs[0]
        if self.surface and self._clutter is None:
            self._clutter = extent_of(first, outside=True)
        close = self._clutter if len(first.cameras) % 4 else None
        if not (extents := [close] if close else list(filter(None, map(extent_of, beliefs)))):
            return []
        extent = reduce(Extent.joined, extents)
        stage, proxy = self._stage(first.raster, extent.ball)
        margin = 1.05 if close else MARGIN if len(beliefs) == 1 else SHARED_MARGIN
        balls = (
            [each.ball for each in extents] if len(extents) == len(beliefs) else [extent.ball] * len(beliefs)
        )
        verdicts = [belief.verdicts(stage).T for belief in beliefs]
        if self.surface:
            setback, bounds = stage.reach * (verdicts[0][0] > 2 * verdicts[0][1]), []
            most = min(most, -len(first.cameras) % 4 or 1)
        else:
            behind = np.all([outside > 0.5 * inside for inside, outside in verdicts], axis=0)
            setback = np.maximum(stage.reach * behind, unveiling(stage, max(ball.radius for ball in balls)))
            bounds = [Ball(ball.centre, BOUNDS * ball.radius) for ball in balls]
        shots: list[Shot] = []
        for _ in range(most):
            earlier = [*first.cameras, *(shot.camera for shot in shots)]
            sides = self._sides(first, extent.ball, low=len(earlier) % 3 == 1 and not self.surface)
            cameras = [framing(extent, side, self.up, margin) for side in sides]
            by_gain = self.settings.policy == "eig"
            gains = self.gains(beliefs, balls, proxy, cameras, earlier) if by_gain else [np.nan]
            best = int(np.argmax(gains))
            shots.append(Shot(stage, cameras[best], gains[best], setback, bounds))
        return shots

    def _visibility(self, proxy: Rasteriser, camera: Camera, size: int) -> Floats:
        if camera not in self._shown:
            self._shown[camera] = proxy.frame(camera.fitted(size)).visibility() * (SIZE / size) ** 2
        return self._shown[camera]

    def _stage(self, raster: Rasteriser, ball: Ball) -> tuple[Rasteriser, Rasteriser]:
        """The splats round the object and their stand-ins, kept until it outgrows them."""
        if self._staged is None or not ball.resembles(self._staged[0], 0.25):
            stage = raster.around(ball.centre, STAGE * ball.radius)
            self._staged = ball, stage, stand_ins(stage, ball)
            self._shown = {}
        return self._staged[1:]

    def _sides(self, belief: Belief, ball: Ball, low: bool) -> Floats:
        """Random directions within a step of a good view, and above the ground if any is."""
        good = unit([camera.position - ball.centre for camera in belief.used_cameras])
        sides = geometry.random_directions(self.rng, 60 * self.settings.candidates)
        far = (sides @ good.T).max(axis=1) < math.cos(STEP)
        heights = sides @ self.up
        highest = LOW if low else HIGHEST
        awkward = (heights < min(math.sin(LOWEST), good[0] @ self.up - 0.1)) | (heights > math.sin(highest))
        return sides[np.argsort(2 * far + awkward, kind="stable")[: self.settings.candidates]]

    def gains(
        self,
        beliefs: Sequence[Belief],
        balls: Sequence[Ball],
        proxy: Rasteriser,
        cameras: Sequence[Camera],
        earlier: Sequence[Camera],
        size: int = PROXY_SIZE,
    ) -> list[float]:
        """Each camera's Dirichlet EIG, weighted towards the objects, since unseen background is no gain."""
        scale = (SIZE / size) ** 2
        shares = np.empty((len(proxy), len(beliefs)))
        for share, belief, ball in zip(shares.T, beliefs, balls, strict=True):
            inside, outside = belief.verdicts(proxy).T
            share[:] = inside + (1 - inside - outside) * 0.5 * ball.holds(proxy.means, 1.1)
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1)
        owned = shares.sum(axis=1)
        weights = 1.0 * balls[0].holds(proxy.means) if self.surface else np.where(owned > 0.2, owned, 0)
        # A stand-in's counts are what it showed as a stand-in. Failed views count too, or they would recur.
        shown = np.sum([self._visibility(proxy, camera, size) for camera in earlier], axis=0)
        counts = max(beliefs[0].prior, 1) + np.column_stack([shares, 1 - owned]).clip(0) * shown[:, None]
        return proxy.gains([camera.fitted(size) for camera in cameras], counts, weights, scale).tolist()


def framing(extent: Extent, side: Floats, up: Floats, margin: float) -> Camera:
    """A camera on that side of the object, whose picture the object nearly fills."""
    centre, radius = extent.ball.centre, extent.ball.radius
    camera = Camera.look_at(centre + side * DISTANCE * radius, centre, up)
    pixels, _ = camera.project(extent.points[::3])
    low, high = pixels.min(axis=0), pixels.max(axis=0)
    half = margin * max((high - low).max() / 2, 0.6 * camera.fx / DISTANCE)
    x, y = (low + high) / 2
    window = camera.cropped((x - half, y - half, x + half, y + half), SIZE, SIZE)
    return replace(window, near=(DISTANCE - CLEARANCE) * radius)
