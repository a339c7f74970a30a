"""The paper's Algorithm 1, for one object or several. Both presets run it, with different parts."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain, islice

import numpy as np

from b3seg import lanes
from b3seg.arrays import Floats
from b3seg.belief import Belief, Reading, Shot
from b3seg.errors import NotFound
from b3seg.geometry import Ball
from b3seg.raster import Rasteriser
from b3seg.search.opening import Opening
from b3seg.selection import Marks, Selection
from b3seg.settings import Settings
from b3seg.timing import Clock
from b3seg.track import Measured, Track
from b3seg.views.extent import extent_of
from b3seg.views.given import Given
from b3seg.views.orbit import Orbit
from b3seg.views.sphere import Sphere

Reader = Callable[[Shot, Sequence[Belief]], list[Reading]]

SHARED_VIEWS = 4  # at most, of objects that stand together; any views left are their own
TOGETHER = 2.3  # the radius of a shared view over that of its smallest object


@dataclass(frozen=True, eq=False)
class Loop:
    raster: Rasteriser
    settings: Settings
    up: Floats
    seed: int
    read: Reader
    clock: Clock = field(default_factory=Clock)
    until: Callable[[], bool] = lambda: False

    def steps(self, name: str, first: Opening) -> Iterator[Callable[[], Selection]]:
        """After each view, and then once finished: a function that makes the selection so far."""
        track = self._track(first)
        for _ in chain(self._open(track, first), self._orbit([track])):
            yield lambda: self._selection(name, first, track, track.so_far())
        yield partial(self._finish, name, first, track)

    def run(self, name: str, first: Opening) -> Selection:
        return deque(self.steps(name, first), 1)[0]()

    def run_many(self, names: Sequence[str], firsts: Sequence[Opening]) -> list[Selection | NotFound]:
        """Objects that stand together share some views. The results may overlap."""
        tracks = [self._track(first) for first in firsts]
        for track, first in zip(tracks, firsts, strict=True):
            deque(self._open(track, first), 0)
        for group in _groups(tracks):
            deque(self._orbit([tracks[index] for index in group], SHARED_VIEWS), 0)

        def alone(index: int) -> Selection | NotFound:
            own = replace(self, clock=Clock())  # the lanes' stages overlap
            deque(own._orbit([tracks[index]]), 0)
            try:
                return own._finish(names[index], firsts[index], tracks[index])
            except NotFound as error:
                return error

        with self.clock.stage("own views and finish"):
            return lanes.run(alone, range(len(tracks)))

    def glimpse(self, name: str, first: Opening) -> Selection:
        """The first mask alone, lifted to 3D."""
        return next(self.steps(name, first))()

    def _track(self, first: Opening) -> Track:
        belief = Belief(self.raster, self.settings.prior)
        return Track(belief, self.settings, first.exact, first.whole, first.single)

    def _open(self, track: Track, first: Opening) -> Iterator[None]:
        readings = iter(first.readings)
        while batch := list(islice(readings, lanes.LANES)):
            with self.clock.stage("update"):
                measured = lanes.run(track.measure, batch)
            for each in measured:
                with self.clock.stage("update"):
                    track.record(each)
                yield

    def _orbit(self, tracks: Sequence[Track], most: int = 10**9) -> Iterator[None]:
        """Choose views by their EIG, read them, update: until one of the objects has had enough."""
        clock, planner, beliefs = self.clock, self._planner(tracks[0]), [track.belief for track in tracks]

        def read(shot: Shot) -> list[Measured]:
            return [track.measure(each) for track, each in zip(tracks, self.read(shot, beliefs), strict=True)]

        while (left := min(most, *(track.views_left for track in tracks))) > 0 and not self.until():
            with clock.stage("choose views"):
                for track in tracks:
                    track.reconsider(self.up)
                if not (shots := planner.next_shots(beliefs, min(left, lanes.LANES))):
                    return
            with clock.stage("masks"):
                views = lanes.run(read, shots)
            for measured in views:
                with clock.stage("update"):
                    for track, each in zip(tracks, measured, strict=True):
                        track.record(each, chosen=True)
                yield
            most -= len(shots)

    def _planner(self, track: Track) -> Given | Sphere | Orbit:
        rng = np.random.default_rng(self.seed)
        if self.settings.policy == "cameras":
            return Given(self.settings.cameras, rng)
        if self.settings.preset == "paper":
            return Sphere(self.settings, self.up, rng)
        return Orbit(self.settings, self.up, rng, track.surface)

    def _finish(self, name: str, first: Opening, track: Track) -> Selection:
        with self.clock.stage("finish"):
            marks = track.finished(self.up)
        if not marks.chosen.any():
            raise NotFound("No splat lies inside the object's masks. Point at it from another view.")
        later = replace(self, until=lambda: False)
        rivals = (  # with new shots, so that a result does not hold on to their frames
            Opening(
                [replace(each, shot=replace(each.shot)) for each in readings], first.confidence, exact=True
            )
            for readings in first.rivals
        )
        result = self._selection(name, first, track, marks)
        return replace(
            result,
            rivals=tuple(partial(later._afresh, name, rival) for rival in rivals),
            count_others=first.count_others and partial(first.count_others, result.rows),
        )

    def _afresh(self, name: str, first: Opening) -> Selection:
        return replace(self, clock=Clock()).run(name, first)

    def _selection(self, name: str, first: Opening, track: Track, marks: Marks) -> Selection:
        facts = self.raster.splats.fingerprint, self.up, tuple(track.views), dict(self.clock.seconds)
        return Selection(name, marks, first.confidence * track.trust, *facts)


def _groups(tracks: Sequence[Track]) -> list[list[int]]:
    """Sets of objects that fit in one picture without any of them getting small."""
    groups: list[dict[int, Ball]] = []
    for index, track in enumerate(tracks):
        if track.surface or (extent := extent_of(track.belief)) is None:
            continue
        for group in groups:
            balls = [*group.values(), extent.ball]
            if reduce(Ball.joined, balls).radius < TOGETHER * min(ball.radius for ball in balls):
                group[index] = extent.ball
                break
        else:
            groups.append({index: extent.ball})
    return [list(group) for group in groups if len(group) > 1]
