"""Where a lost object is worth searching for by its words, and whether what they find is that object."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from b3seg import geometry
from b3seg.arrays import Bools, Floats, Ints
from b3seg.geometry import Ball
from b3seg.sequence.cloud import Cloud
from b3seg.sequence.identity import Course
from b3seg.sequence.memory import Memory
from b3seg.sequence.motion import Rigid
from b3seg.sequence.nearest import Grid, Vicinity, pooled
from b3seg.sequence.networks import STAGE
from b3seg.sequence.palette import Palette, Votes, peaks
from b3seg.splats import Splats

MOST_LEADS = 3
LEAST_MASS = 0.15  # of the object's
LEAST_OVERLAP = 0.3  # of its colours, unless it is where it was expected: the light may have changed
GROWTH = 2.0  # the most by which its radius may have changed


@dataclass(frozen=True, eq=False)
class Recovery:
    """`course` and `twins` are in the coordinates of the last frame, which `world` takes to this one's."""

    last: Memory
    scene: Splats
    world: Rigid
    course: Course
    twins: Sequence[Course]  # as of this frame

    def leads(self) -> list[Ball]:
        """Places that hold something new and plausible, the one that best continues the course first."""
        last, radius = self.last, self.last.ball.radius
        glance, share = last.glance(self.scene)
        lone = ~self._stood_there(glance)
        new = glance[lone & (pooled(glance.points, radius / 4, 2.0 * lone - 1) > 0) & ~self._of_twins(glance)]
        if not new.mass > 0:
            return []
        centres = peaks(new.points[geometry.weighted_sample(new.masses, 2000)], radius)
        balls = [Ball(centre, radius) for centre in centres]
        if not any(
            ball.reaches(expected := Ball(self.world(self.course.expected), radius)) for ball in balls
        ):
            balls.append(expected)
        things = {ball: new[ball.holds(new.points, 1.1)] for ball in balls}
        leads = [
            ball
            for ball, thing in things.items()
            if thing.mass > LEAST_MASS * share * last.body.mass and self._plausible(thing)
        ]
        return sorted(leads, key=lambda ball: self.course.cost(self.world.inverse(ball.centre), radius))[
            :MOST_LEADS
        ]

    def accepts(self, thing: Cloud) -> bool:
        """Not if it is a twin, stood there before, or is more like another thing of the last frame."""
        last = self.last
        if not thing.mass > 0 or not 1 / GROWTH < thing.ball.radius / last.ball.radius < GROWTH:
            return False
        if any(thing.ball.holds(centre[None], 0.5).all() for centre in self.twin_centres):
            return False
        if not self._plausible(thing) or self._stood_there(thing.sample(1000)).mean() > 0.5:
            return False
        others = Votes(Palette(thing), *last.glance(last.scene)).places(
            thing.ball.radius, last.selection.mask
        )
        return all(other.likeness < last.palette.overlap(thing) + 0.15 for other in others)

    def _plausible(self, thing: Cloud) -> bool:
        expected = Ball(self.world(self.course.expected), self.last.ball.radius)
        on_time = not self.course.away and expected.reaches(thing.ball)
        return on_time or self.last.palette.overlap(thing) > LEAST_OVERLAP

    def _stood_there(self, cloud: Cloud) -> Bools:
        rest = self.last.rest_in(Vicinity(cloud.points, self.last.cell), self.world)
        return Grid(rest, self.last.cell).nearest(cloud)[0] >= 0

    def _of_twins(self, cloud: Cloud) -> Bools:
        balls = (Ball(centre, self.last.ball.radius) for centre in self.twin_centres)
        return np.any(
            [np.zeros(len(cloud), bool), *(ball.holds(cloud.points, 1.1) for ball in balls)], axis=0
        )

    @property
    def twin_centres(self) -> list[Floats]:
        """With those that went missing when the object did, as a change of light would make them."""
        return [
            self.world(twin.centre + twin.away * twin.velocity)
            for twin in self.twins
            if twin.away in (0, self.course.away + 1)
        ]


def stage(scene: Splats, lead: Ball, twins: Sequence[Floats]) -> Ints:
    """The rows to search: those round a lead, less any twin's, which the words would name as well."""
    near = Cloud.of(scene, np.flatnonzero(lead.holds(scene.means, STAGE)))
    gaps, kept = geometry.distances(near.points, lead.centre), np.ones(len(near), bool)
    for centre in twins:
        kept &= geometry.distances(near.points, centre) > np.minimum(gaps, 1.2 * lead.radius)
    return near.rows[kept]
