"""The state that goes from frame to frame, and the order in which ways of finding the object are tried."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from b3seg.arrays import Floats
from b3seg.errors import InputError
from b3seg.geometry import Ball
from b3seg.scene import Scene
from b3seg.selection import Marks, Selection
from b3seg.sequence.by_row import rows_correspond
from b3seg.sequence.carry import Carried
from b3seg.sequence.cloud import Cloud
from b3seg.sequence.identity import SLACK, Course, advanced
from b3seg.sequence.memory import Memory
from b3seg.sequence.motion import Rigid
from b3seg.sequence.networks import Networks, view_of
from b3seg.sequence.palette import TWIN, Place, Votes
from b3seg.sequence.pursuit import Pursuit
from b3seg.sequence.recovery import Recovery, stage
from b3seg.sequence.world import world_motion
from b3seg.settings import UNNAMED, Preset
from b3seg.splats import Splats

Method = Literal["first", "rows", "motion", "views", "text", "lost"]

DOUBT = 0.03  # of the object: with more in doubt, views are taken


@dataclass(frozen=True, eq=False)
class Followed:
    """What became of the object in one frame."""

    scene: Scene
    selection: Selection | None  # None if it is lost
    method: Method
    seconds: float  # to find it, the reading of the frame aside
    searched: bool = False  # for its words, again


class Tracker:
    """Follows one object from a frame in which it is selected. It keeps one earlier frame and no more.

    If the object is lost, the selection's name is searched for, unless that is "object".

    Args:
        choices: As for `Segmenter`.
    """

    def __init__(
        self,
        scene: Splats,
        selection: Selection,
        preset: Preset = "default",
        *,
        seed: int = 0,
        **choices: Any,
    ) -> None:
        selection.check_scene(scene := _checked(scene))
        self._networks = Networks(preset, seed=seed, **choices)
        self._last = last = Memory(scene, replace(selection, views=(), rivals=(), count_others=None))
        if not last.body.mass > 0:
            raise InputError(
                "The selection is empty, so there is nothing to follow. Select some splats first."
            )
        self._confidence = selection.confidence
        self._world, self._spin, self._usual = Rigid(), np.eye(3), 1.0
        self._course = Course(last.ball.centre)
        self._strangers = self._waited = 0
        self._glance = last.glance(scene)[0]
        self._twins = [Course(place.centre, place.likeness) for place in last.lookalikes]

    @property
    def copies(self) -> int:
        """How many other things in the latest frame look much like the object."""
        return sum(twin.likeness > TWIN and not twin.away for twin in self._twins)

    def step(self, scene: Splats) -> Followed:
        """The next frame. If the object is lost in it, go on: it may come back."""
        started, scene, last = time.perf_counter(), _checked(scene), self._last
        glance, share = last.glance(scene)
        self._world = world = world_motion(self._scenery(), glance, scene, self._world)
        votes = Votes(last.palette, glance, share)
        pursuit = Pursuit(last, scene, votes, world, self._course, self._twins, self._spin, self._usual)
        result, searched = self._by_row(scene) or self._by_motion(pursuit), False
        if result is None:
            twins, _ = advanced(self._twins, pursuit.places([]), last.ball.radius)
            leads = self._leads(recovery := Recovery(last, scene, world, self._course, twins))
            result, searched = self._by_text(scene, recovery, leads), bool(leads)
            if result is None:
                self._course, self._twins = self._course.to(None), twins
                return Followed(scene, None, "lost", time.perf_counter() - started, searched)
        method, found = result
        known, fresh = advanced(self._twins, pursuit.places([found.selection.rows]), last.ball.radius)
        self._twins = [twin.moved(world) for twin in (*known, *fresh)]
        self._course = self._course.to(Place(world.inverse(found.ball.centre), 1.0)).moved(world)
        self._last, self._glance, self._world = found, glance, Rigid()
        self._strangers = self._waited = 0
        # A copy, which does not keep the arrays that the next step makes for the whole scene.
        return Followed(scene, replace(found.selection), method, time.perf_counter() - started, searched)

    def skip(self) -> None:
        """Let a frame go by unseen, so that things are expected further on in the next."""
        self._course, self._twins = self._course.to(None), [twin.to(None) for twin in self._twins]

    def _scenery(self) -> Cloud:
        """A sample of the last frame without the object and its copies. Scraps of those are no scenery."""
        glance, radius = self._glance, self._last.ball.radius
        kept = ~(own := self._last.selection.mask[glance.rows])
        for twin in self._twins:
            if twin.likeness > TWIN:
                kept &= ~Ball(twin.centre, radius).holds(glance.points, 1.3)
        return glance[kept & (kept.sum() > 0.1 * own.sum())]

    def _by_row(self, scene: Splats) -> tuple[Method, Memory] | None:
        last = self._last
        if not rows_correspond(last, scene):
            return None
        found = Memory(scene, self._selection(scene, last.selection.marks, 1), last.collar.rows)
        centre, radius = self._world.inverse(found.ball.centre), last.ball.radius
        if math.dist(centre, self._course.expected) > radius and any(
            math.dist(centre, twin.expected) < SLACK * radius for twin in self._twins
        ):
            return None  # a copy's rows have changed places with the object's
        self._spin = np.eye(3)
        return "rows", found

    def _by_motion(self, pursuit: Pursuit) -> tuple[Method, Memory] | None:
        if (sighting := pursuit.sighting()) is None:
            return None
        scene, carried, fit = pursuit.scene, sighting.carried, sighting.fit
        selection = self._selection(scene, _inherited(self._last.selection, carried, len(scene)), fit.share)
        self._usual = max(fit.share, 0.75)
        self._spin = np.eye(3) if self._course.away else fit.rigid.turn @ self._world.turn.T
        attached = carried.near.rows[carried.attached]
        if carried.doubt < DOUBT or not self._networks.may_look:
            return "motion", Memory(scene, selection, attached)
        new = carried.near.rows[carried.new]
        selection, attached = self._networks.judged(scene, selection, new), np.union1d(attached, new)
        return "views", Memory(scene, selection, attached[~selection.mask[attached]])

    def _leads(self, recovery: Recovery) -> list[Ball]:
        """None in most frames: only the 1st, 2nd, 4th, 8th... since there were last more of them."""
        if self._last.selection.name == UNNAMED:
            return []
        leads = recovery.leads()
        self._waited = 1 if len(leads) > self._strangers else self._waited + 1
        self._strangers = len(leads)
        return leads if self._waited.bit_count() == 1 else []

    def _by_text(
        self, scene: Scene, recovery: Recovery, leads: Sequence[Ball]
    ) -> tuple[Method, Memory] | None:
        for lead in leads:
            rows, camera = stage(scene, lead, recovery.twin_centres), view_of(lead, self._up)
            own = self._networks.named(scene, rows, self._last.selection.name, camera, self._up)
            if own and recovery.accepts((found := Memory(scene, own)).body):
                self._spin, self._usual, self._confidence = np.eye(3), 1.0, own.confidence
                return "text", found
        return None

    @property
    def _up(self) -> Floats | None:
        """In the frame at hand."""
        up = self._last.selection.up
        return None if up is None else self._world.turn @ up

    def _selection(self, scene: Splats, marks: Marks, share: float) -> Selection:
        name = self._last.selection.name
        return Selection(name, marks, self._confidence * share, scene.fingerprint, self._up)


def _checked(scene: Splats) -> Scene:
    if not isinstance(scene, Splats):
        raise InputError("A frame must be a Scene. Open a file with b3seg.load(path).")
    return Scene.from_splats(scene)


def _inherited(last: Selection, carried: Carried, size: int) -> Marks:
    """Each splat has the figures of its forerunner."""
    heirs = np.flatnonzero(carried.forerunners >= 0)
    rows, sources = carried.near.rows[heirs].astype(np.int32), carried.forerunners[heirs]
    figures = last.probability[sources], last.counts.take(sources, axis=0), last.corrections[sources]
    return Marks(size, rows, carried.chosen[heirs], *figures, last.marks.prior, last.marks.elsewhere)
