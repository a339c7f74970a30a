"""Which of the like things in a frame is the object, going by how each of them was moving."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from b3seg.arrays import Floats
from b3seg.sequence.motion import Rigid
from b3seg.sequence.palette import MOST_PLACES, TWIN, Place

SLACK = 0.15  # radii by which a thing may miss its expected place at little cost
SWERVE = 0.1  # and by so much more of the way that it was to go
GONE = 8.0  # the cost of a thing's absence; any motion costs less
UNLIKE = 6.0  # for a twin's likeness to change by 1


@dataclass(frozen=True, eq=False)
class Course:
    centre: Floats
    likeness: float = 1.0
    velocity: Floats = field(default_factory=lambda: np.zeros(3))  # a frame
    away: int = 0  # frames since it was at `centre`

    @property
    def expected(self) -> Floats:
        return self.centre + (self.away + 1) * self.velocity

    def moved(self, motion: Rigid) -> Course:
        """In other coordinates."""
        return replace(self, centre=motion(self.centre), velocity=motion.turn @ self.velocity)

    def to(self, place: Place | None) -> Course:
        """A frame later."""
        if place is None:
            return replace(self, away=self.away + 1)
        return Course(place.centre, place.likeness, (place.centre - self.centre) / (self.away + 1))

    def cost(self, centre: Floats, radius: float) -> float:
        """It grows ever more slowly, so that one thing that leaps is likelier than two that swap places."""
        slack, stride = SLACK * radius, math.dist(self.centre, self.expected)
        going = math.log1p((math.dist(centre, self.expected) / (slack + SWERVE * stride)) ** 2)
        halted = math.log1p((math.dist(centre, self.centre) / slack) ** 2) + math.log1p(stride / slack)
        return GONE * math.tanh(min(going, halted) / GONE)


def assigned(
    own: Course | None,
    twins: Sequence[Course],
    places: Sequence[Place],
    barred: Sequence[bool],
    radius: float,
) -> tuple[int | None, list[int | None]]:
    """The place of the object and of each twin, or None. The object is at no place that is `barred`."""
    costs = np.full((len(twins) + 1, len(places) + len(twins) + 1), GONE)
    for column, (place, bar) in enumerate(zip(places, barred, strict=True)):
        costs[0, column] = np.inf if bar or own is None else own.cost(place.centre, radius)
        for row, twin in enumerate(twins, 1):
            costs[row, column] = twin.cost(place.centre, radius) + UNLIKE * abs(
                twin.likeness - place.likeness
            )
    first, *others = (
        int(index) if index < len(places) else None for index in linear_sum_assignment(costs)[1]
    )
    return first, others


def advanced(
    twins: Sequence[Course], places: Sequence[Place], radius: float
) -> tuple[list[Course], list[Course]]:
    """The twins a frame later, given the places that are not the object's; and the newcomers among those.

    A copy is remembered while it is away.
    """
    _, picks = assigned(None, twins, places, [True] * len(places), radius)
    later = [twin.to(None if pick is None else places[pick]) for twin, pick in zip(twins, picks, strict=True)]
    kept = sorted(
        (twin for twin in later if not twin.away or twin.likeness > TWIN), key=lambda twin: twin.away
    )
    fresh = [Course(place.centre, place.likeness) for index, place in enumerate(places) if index not in picks]
    return kept[:MOST_PLACES], fresh
