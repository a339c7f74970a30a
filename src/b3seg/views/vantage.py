"""From which side a place is worth a picture."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from b3seg.arrays import Floats
from b3seg.belief import Shot
from b3seg.camera import Camera, unit
from b3seg.geometry import Ball
from b3seg.raster import Rasteriser
from b3seg.views.proxy import PROXY_SIZE, stand_ins

DISTANCE = 2.4  # this and the next two are in radii of the place
CLEARANCE = 1.1  # anything nearer the camera is cut away
STAGE = 2.5
WIDE = 0.7


def facing(ball: Ball, direction: Floats, up: Floats, size: int, distance: float = DISTANCE) -> Camera:
    """A camera that frames a ball from so many radii away, and sees through whatever stands between."""
    eye, fov = ball.centre + distance * ball.radius * direction, 2 * math.degrees(math.atan(1.1 / distance))
    camera = Camera.look_at(eye, ball.centre, up, fov_degrees=fov, width=size, height=size)
    return replace(camera, near=(distance - CLEARANCE) * ball.radius)


def turned_to(ball: Ball, source: Camera, up: Floats, size: int) -> Camera:
    """A camera that frames a ball from where another stands, stepping back only if it has to."""
    offset = source.position - ball.centre
    distance = float(np.linalg.norm(offset)) / ball.radius
    camera = facing(ball, unit(offset), up, size, max(distance, 1.6))
    near = source.near + max(0, 1.6 - distance) * ball.radius
    return replace(camera, near=min(camera.near, near))


def unveiling(stage: Rasteriser, radius: float) -> Floats:
    """A setback for splats too wide to belong to a thing of that radius.

    Splats are sorted by their centres, so a wide one of a table can veil what stands on it.
    """
    return np.where(stage.reach > WIDE * radius, stage.reach, np.float32(0))


def ring(up: Floats, side: Floats) -> Floats:
    """Directions all round, at the heights from which people photograph things."""
    turns = np.arange(16)[:, None] * np.pi / 8
    heights = np.where(np.arange(16) % 2, 0.9, 0.4)[:, None]
    return unit(np.cos(turns) * side + np.sin(turns) * np.cross(up, side) + heights * up)


class Place:
    """A ball of the scene, ready to be tried from many sides."""

    def __init__(self, raster: Rasteriser, ball: Ball) -> None:
        self.ball = ball
        self.stage = raster.around(ball.centre, STAGE * ball.radius)
        self._proxy = stand_ins(self.stage, ball)
        pixel = 2.2 * ball.radius / PROXY_SIZE
        self._fineness = ball.holds(self._proxy.means) / (1 + 4 * self._proxy.areas / pixel**2)

    def gains(self, directions: Floats, up: Floats, seen_from: Sequence[Floats] = ()) -> Floats:
        """How much each side would tell: the EIG of sure splats, log(1 + tau / kappa), over the fine ones.

        Training leaves fine splats facing the photographs and coarse ones behind them, so the side that
        shows the most of them is also the side from which the capture looks sound.
        """
        shown = self._shown([*seen_from, *directions], up)
        return np.log1p(shown[len(seen_from) :] / (1 + shown[: len(seen_from)].sum(axis=0))) @ self._fineness

    def roofed(self, direction: Floats, up: Floats, share: float) -> bool:
        """Whether the view from that side is mostly of the back of a ceiling."""
        inside = np.flatnonzero(self._fineness)
        shown = self._shown([direction], up)[0, inside]
        ranks = (self._proxy.means[inside] @ up).argsort().argsort()
        return bool(ranks @ shown > share * len(inside) * shown.sum())

    def shot(self, direction: Floats, up: Floats, size: int) -> Shot:
        return Shot(self.stage, facing(self.ball, direction, up, size))

    def _shown(self, directions: Sequence[Floats], up: Floats) -> Floats:
        return 20 * self._proxy.visibilities([facing(self.ball, each, up, PROXY_SIZE) for each in directions])
