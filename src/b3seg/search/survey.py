"""The pictures in which a search starts. They do not depend on the words, so each is made once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from b3seg import lanes
from b3seg.arrays import Floats
from b3seg.belief import Shot
from b3seg.camera import Camera
from b3seg.geometry import Ball
from b3seg.masks import shapes
from b3seg.masks.objectness import Relief
from b3seg.raster.project import lens_of, pose_of
from b3seg.search.glance import Glance
from b3seg.search.layout import Layout
from b3seg.views.vantage import Place, ring, turned_to

if TYPE_CHECKING:
    from b3seg.vision.siglip import Siglip

SIZE = 224
ROUND = 24  # glances
SPLATS_PER_ROUND = 400_000
MOST_ROUNDS = 5
CLOSE_UPS = 8
CAMERAS_KEPT = 4


class Survey:
    def __init__(self, layout: Layout, up: Floats, rounds: int | None = None) -> None:
        self.layout, self.up = layout, up
        self._count = rounds or int(np.clip(np.ceil(layout.count / SPLATS_PER_ROUND), 2, MOST_ROUNDS))
        self._rounds: list[list[Snapshot]] = []
        self._views: dict[bytes, list[Snapshot]] = {}
        self._shots: Iterator[Shot] | None = None  # those of the rounds to come
        self._lock = Lock()  # several prompts are searched for side by side

    def shots(self) -> Iterator[Shot]:
        """Each of the layout's places from its best side, or from a new one if it has been seen before."""
        layout, up = self.layout, self.up
        directions = ring(up, layout.side(up))
        indoors, done = False, list[tuple[Ball, Floats]]()
        for ball in layout.places:
            place = Place(layout.raster, ball)
            seen_from = [direction for other, direction in done if other.resembles(ball, 0.7)]
            best = directions[place.gains(directions, up, seen_from).argmax()]
            indoors = indoors or (ball is layout.core and place.roofed(best, up, 0.75))
            if not (indoors and ball.radius > 0.12 * layout.core.radius and place.roofed(best, up, 0.53)):
                done.append((ball, best))
                yield place.shot(best, up, SIZE)
        if not done:  # all roof, and nothing under it
            yield place.shot(best, up, SIZE)

    @cached_property
    def overview(self) -> Camera:
        """The first wide view of the survey."""
        wide = (shot for shot in self.shots() if shot.camera.near > 0.15 * self.layout.core.radius)
        return (next(wide, None) or next(self.shots())).camera

    def rounds(self, camera: Camera | None, siglip: Siglip) -> Iterator[list[Snapshot]]:
        """Glances in batches: at the given view if there is one, then at more and more of the scene."""
        if camera is not None:
            key = np.concatenate([lens_of(camera), pose_of(camera).ravel()]).tobytes()
            with self._lock:
                view = self._views.pop(key, None) or _snapshots(self._view_shots(camera), siglip)
                self._views = dict([*self._views.items(), (key, view)][-CAMERAS_KEPT:])
            yield view
        for number in range(self._count):
            with self._lock:
                if number == len(self._rounds):
                    # If this is interrupted, the next search must start the round again.
                    shots, self._shots = self._shots or islice(self.shots(), number * ROUND, None), None
                    self._rounds.append(_snapshots(islice(shots, ROUND), siglip))
                    self._shots = shots
            yield self._rounds[number]

    def _view_shots(self, camera: Camera) -> Iterator[Shot]:
        """A view whole, then in overlapping squares, then close-ups of the small things in it."""
        longest = max(camera.width, camera.height)
        x, y = (camera.width - longest) / 2, (camera.height - longest) / 2
        raster = self.layout.raster.within(camera.cropped((x, y, x + longest, y + longest), SIZE, SIZE))
        for side in (longest, 0.42 * longest):
            for x in _corners(camera.width, side):
                for y in _corners(camera.height, side):
                    yield Shot(raster, camera.cropped((x, y, x + side, y + side), SIZE, SIZE))
        small = camera.fitted(160)
        depth = raster.frame(small).picture().depth
        shown: list[Ball] = []
        for ball, points in self.layout.things:
            pixels, z = small.project(points)
            within = (z > small.near) & ((pixels >= 0) & (pixels < (small.width, small.height))).all(axis=1)
            x, y = pixels[within].astype(int).T
            in_sight = np.count_nonzero(z[within] < depth[y, x] + ball.radius) > 0.4 * len(points)
            fresh = in_sight and not any(ball.resembles(other, 0.9) for other in shown)
            if fresh and 2 < ball.radius * small.fx / z.mean() < 20:
                shown.append(ball)
                yield Shot(raster, turned_to(Ball(ball.centre, 1.3 * ball.radius), camera, self.up, SIZE))
                if len(shown) == CLOSE_UPS:
                    return


@dataclass(frozen=True, eq=False)
class Snapshot:
    relief: Relief
    glance: Glance

    @classmethod
    def of(cls, shot: Shot, siglip: Siglip) -> Snapshot:
        """It keeps the camera but lets go of the splats, which would add up over a survey."""
        relief = replace(Relief.of(shot), shot=Shot(shot.raster.subset(np.arange(0)), shot.camera))
        return cls(relief, Glance(relief.image, relief.alpha, siglip))

    def hot_spot(self, words: Floats) -> Ball | None:
        heat = self.glance.heat(words)
        least = ndimage.maximum_filter(heat == heat.max(), len(heat) // 5)
        return self.relief.ball_of(shapes.hottest(heat, 0.5) | least)


def _snapshots(shots: Iterator[Shot], siglip: Siglip) -> list[Snapshot]:
    """Each lane plans its next shot while the other encodes, and only a few stages are held at a time."""
    numbered, turn = enumerate(shots), Lock()

    def take(_: int) -> list[tuple[int, Snapshot]]:
        taken: list[tuple[int, Snapshot]] = []
        while True:
            with turn:
                if (pair := next(numbered, None)) is None:
                    return taken
            taken.append((pair[0], Snapshot.of(pair[1], siglip)))

    made = dict(chain.from_iterable(lanes.run(take, range(lanes.LANES))))
    return [made[number] for number in range(len(made))]


def _corners(length: float, side: float) -> Floats:
    count = 1 + max(0, int(np.ceil((length - side) / (0.8 * side))))
    return np.linspace(0, length - side, count) if count > 1 else np.array([(length - side) / 2])
