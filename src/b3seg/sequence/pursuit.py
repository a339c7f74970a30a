"""Look for the object in one frame by its shape and looks. No network runs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from b3seg.arrays import Floats, Ints
from b3seg.geometry import Ball
from b3seg.scene import Scene
from b3seg.sequence.carry import Carried, carried
from b3seg.sequence.cloud import Cloud, thinned
from b3seg.sequence.identity import Course, assigned
from b3seg.sequence.memory import Memory
from b3seg.sequence.motion import Rigid
from b3seg.sequence.nearest import Vicinity
from b3seg.sequence.palette import Place, Votes
from b3seg.sequence.register import SAMPLES, Fit, Registration

# Shares of the object's sample that find a match.
GOOD = 0.9  # of the usual share: no other pose need be tried
LEAST = 0.5
HOPEFUL = 0.25  # for a rigid fit to be worth bending
RESHAPED = 0.75  # the likeness of a place that may be the object though its shape no longer fits
OLD = 0.5  # the share of a thing that may have stood there before
LEAST_MASS = 0.25  # of what it had
ATTEMPTS = 5
_TURNS = Rotation.create_group("O").as_matrix()


@dataclass(frozen=True, eq=False)
class Sighting:
    fit: Fit
    carried: Carried
    genuine: bool  # False for what stood there before

    @cached_property
    def body(self) -> Cloud:
        return self.carried.near[self.carried.chosen]


@dataclass(frozen=True, eq=False)
class Pursuit:
    """Courses are in the coordinates of the last frame, which `world` takes to those of this one."""

    last: Memory
    scene: Scene
    votes: Votes
    world: Rigid
    course: Course
    twins: Sequence[Course]
    spin: Floats  # the object's last turn
    usual: float  # the share that its last fit matched

    def sighting(self) -> Sighting | None:
        """Where it was heading, unless a twin has the better claim there; else wherever its looks are."""
        last, course, back = self.last, self.course, self.world.inverse
        centre = last.ball.centre
        starts = [self.world @ Rigid.taking(centre, course.expected, self.spin), self.world]
        first = self._fitted(self._registration(last.sample, starts), starts)
        good = first.share >= GOOD * self.usual
        seen, tried = [self._sighted(first)] if good else [], list[Ball]()
        for _ in range(ATTEMPTS):
            if len(seen) == 1 and seen[0].genuine and not self.twins:
                return seen[0]
            loose = self.places([each.body.rows for each in seen if each.genuine])
            places = [Place(back(each.fit.rigid(centre)), 1.0) for each in seen if each.genuine]
            barred = [False] * len(places) + [
                any(b.holds(p.centre[None]).all() for b in tried) for p in loose
            ]
            pick, _ = assigned(course, self.twins, [*places, *loose], barred, last.ball.radius)
            if pick is not None and pick < len(places):
                return [each for each in seen if each.genuine][pick]
            if pick is not None:
                tried.append(Ball((place := loose[pick - len(places)]).centre, 0.3 * last.ball.radius))
                seen += self._sought(place, first)
            elif not good and first.share >= LEAST and not any(each.fit is first for each in seen):
                seen.append(self._sighted(first))
            else:
                break
        return None

    def places(self, taken: Sequence[Ints]) -> list[Place]:
        """Where things like the object are, those rows aside."""
        mask = np.zeros(len(self.scene), bool)
        for rows in taken:
            mask[rows] = True
        back = self.world.inverse
        return [Place(back(p.centre), p.likeness) for p in self.votes.places(self.last.ball.radius, mask)]

    def _sought(self, place: Place, first: Fit) -> list[Sighting]:
        """The object in any pose at a place."""
        last, turn = self.last, self.world.turn
        start, ball = last.ball.centre, Ball(self.world(place.centre), last.ball.radius)
        starts = [Rigid.taking(start, ball.centre, turn @ each) for each in (np.eye(3), self.spin)]
        registration = self._registration(last.sample, starts[:1])
        there = registration.target[ball.holds(registration.target.points, 1.1)]
        starts.append(last.palette.pose_in(there, self.votes.of(there)))
        fit = self._fitted(registration, starts)
        if fit.share < GOOD * self.usual:
            turned = self._fitted(registration, [Rigid.taking(start, ball.centre, turn @ t) for t in _TURNS])
            rivals = [fit, turned, *[first] * ball.reaches(Ball(first.rigid(start), 0), 0.5)]
            fit = max(rivals, key=lambda each: each.closeness)
        return [self._sighted(fit)] if fit.share >= LEAST or place.likeness > RESHAPED else []

    def _registration(self, sample: Cloud, starts: Sequence[Rigid]) -> Registration:
        """Against the splats round where the starts take the sample."""
        last, radius = self.last, self.last.ball.radius
        ends = np.array([start(sample.ball.centre) for start in starts], np.float32)
        corners = (ends[:, None] + 0.6 * radius * (np.indices((3, 3, 3)).reshape(3, -1).T - 1)).reshape(-1, 3)
        rows = Vicinity(corners.astype(np.float32), 0.6 * radius).rows(self.scene.means)
        return Registration(sample, Cloud.of(self.scene, thinned(rows, last.share)), radius, last.cell)

    def _fitted(self, registration: Registration, starts: Sequence[Rigid]) -> Fit:
        fit = registration.rigid(starts)
        return registration.bent(fit) if fit.share > HOPEFUL else fit

    def _sighted(self, fit: Fit) -> Sighting:
        result = carried(self.last, self.scene, fit, self.world, self._moving_twins(fit))
        mass = result.near.masses[result.chosen].sum()
        return Sighting(fit, result, result.old < OLD and mass > LEAST_MASS * self.last.body.mass)

    def _moving_twins(self, fit: Fit) -> list[Cloud]:
        """The nearest twins' splats of the last frame, moved to where they are in this one."""
        last, radius, moved = self.last, self.last.ball.radius, []
        here = fit.rigid(last.ball.centre)
        gaps = {twin: math.dist(self.world(twin.expected), here) for twin in self.twins if not twin.away}
        close = sorted((twin for twin in gaps if gaps[twin] < 3.5 * radius), key=lambda twin: gaps[twin])
        for twin in [] if self.course.away else close[:2]:
            splats = last.rest_in(Vicinity(twin.centre[None].astype(np.float32), 1.4 * radius))
            if not len(splats := splats[Ball(twin.centre, radius).holds(splats.points, 1.4)]):
                continue
            sample = splats.sample(SAMPLES, self.votes.of(splats) ** 2)
            starts = [self.world @ Rigid(shift=twin.velocity), self.world]
            registration = self._registration(sample, starts)
            if registration.rated(self.world).share > GOOD * self.usual:
                continue
            own = self._fitted(registration, starts)
            if own.share > LEAST and math.dist(own.rigid(twin.centre), here) > 0.25 * radius:
                moved.append(splats.moved(own))
        return moved
