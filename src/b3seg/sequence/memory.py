"""What is kept of the last frame in which the object was seen."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from b3seg.arrays import Ints
from b3seg.geometry import Ball
from b3seg.selection import Selection
from b3seg.sequence.cloud import Cloud, thinned
from b3seg.sequence.motion import Rigid
from b3seg.sequence.nearest import Vicinity
from b3seg.sequence.palette import Palette, Place, Votes
from b3seg.sequence.register import SAMPLES
from b3seg.splats import Splats

ENOUGH = 20_000  # of the object's splats, for its looks and its pose
GLANCE = 60_000  # of a frame's splats, for a search of all of it; more if the object would get few of them


@dataclass(frozen=True, eq=False)
class Memory:
    scene: Splats
    selection: Selection
    attached: Ints | None = None  # rows beside the object that may move with it; by default all beside it

    @cached_property
    def body(self) -> Cloud:
        return Cloud.of(self.scene, self.selection.rows)

    @cached_property
    def sample(self) -> Cloud:
        return self.body.sample(SAMPLES)

    @property
    def ball(self) -> Ball:
        return self.body.ball

    @property
    def cell(self) -> float:
        """The reach within which a splat of the next frame should find its like: a few splats' spacing."""
        return self.ball.radius * float(np.clip(8 / np.sqrt(len(self.body)), 1 / 32, 1 / 2))

    @property
    def share(self) -> float:
        """Of the splats round the object, that its pose is worked out from."""
        return min(1, ENOUGH / len(self.body))

    @cached_property
    def palette(self) -> Palette:
        return Palette(Cloud.of(self.scene, thinned(self.body.rows, self.share)), self.share)

    @cached_property
    def lookalikes(self) -> list[Place]:
        """Where else in this frame something has its looks."""
        return Votes(self.palette, *self.glance(self.scene)).places(self.ball.radius, self.selection.mask)

    @cached_property
    def collar(self) -> Cloud:
        """Such as the head under a hat that is followed."""
        if self.attached is None:
            return self.rest_in(Vicinity(self.body.points, 2 * self.cell))
        return Cloud.of(self.scene, self.attached)

    def rest_in(self, region: Vicinity, motion: Rigid | None = None) -> Cloud:
        """The splats that are not the object's and that the motion takes into the region, so moved."""
        rows = region.rows(self.scene.means, motion)
        rest = Cloud.of(self.scene, rows[~self.selection.mask[rows]])
        return rest.moved(motion) if motion else rest

    def glance(self, scene: Splats) -> tuple[Cloud, float]:
        """A sample of a whole frame, and the share of its splats that this is."""
        share = min(1, max(GLANCE / max(len(scene), 1), 1000 / len(self.body)))
        return Cloud.of(scene, thinned(np.arange(len(scene), dtype=np.int32), share)), share
