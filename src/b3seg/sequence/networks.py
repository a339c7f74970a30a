"""The two questions that a sequence puts to the networks, when shape and looks do not answer them."""

from __future__ import annotations

import gc
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from b3seg.arrays import Floats, Ints
from b3seg.errors import NotFound
from b3seg.geometry import Ball
from b3seg.models import Models
from b3seg.scene import Scene
from b3seg.segmenter import Segmenter
from b3seg.selection import Selection
from b3seg.sequence.carry import stood_there
from b3seg.sequence.cloud import Cloud
from b3seg.sequence.identity import Course
from b3seg.sequence.memory import Memory
from b3seg.sequence.motion import Rigid
from b3seg.sequence.palette import Palette, Votes
from b3seg.settings import Preset, Settings
from b3seg.splats import Splats

VIEWS = 2
STAGE = 2.2  # radii round the object that the views are shown
LEAST_OVERLAP = 0.25  # of the looks of what the words find with the object's
GROWTH = 2.0  # the most by which its radius may have changed


class Networks:
    def __init__(self, preset: Preset, seed: int, choices: Mapping[str, Any]) -> None:
        self._settings, self._seed = Settings.of(preset, **choices), seed
        self._models = Models.shared(self._settings)  # holds on to any that are loaded

    @property
    def may_look(self) -> bool:
        return self._settings.max_views > 0

    def judged(self, scene: Splats, selection: Selection, rows: Ints) -> Selection:
        """The selection, with those rows decided by a few views of it."""
        near = np.flatnonzero(Cloud.of(scene, selection.rows).ball.holds(scene.means, STAGE))
        stage, unsure = Scene.from_splats(scene)[near], np.isin(near, rows)
        start = replace(Selection.from_mask(stage, selection.mask[near]), up=selection.up)
        try:
            views = min(VIEWS, self._settings.max_views)
            seen = self._segmenter(stage).refine(start, views=views, seed=self._seed)
        except NotFound:
            return selection
        finally:
            gc.collect()  # a scene and its rasteriser refer to each other
        marks = selection.marks.listing(near[unsure])
        places = np.searchsorted(marks.rows, near[unsure])
        marks.chosen[places], marks.pins[places] = seen.mask[unsure], 0
        marks.probability[places], marks.counts[places] = seen.probability[unsure], seen.counts[unsure]
        return replace(selection, marks=marks, views=seen.views)

    def found_again(
        self, last: Memory, scene: Splats, world: Rigid, course: Course, twins: Sequence[Course]
    ) -> Selection | None:
        """Of the things that the words name, the one that best continues the course and is nothing else."""
        costs: dict[Selection, float] = {}
        name, up = last.selection.name, last.selection.up
        for each in self._instances(scene, name, None if up is None else world.turn @ up):
            if not (thing := Cloud.of(scene, each.rows)).mass > 0:
                continue
            ball = Ball(world.inverse(thing.ball.centre), thing.ball.radius)
            overlap = last.palette.overlap(thing)
            if (
                overlap > LEAST_OVERLAP
                and 1 / GROWTH < ball.radius / last.ball.radius < GROWTH
                and not any(ball.reaches(Ball(twin.centre, 0), 0.6) for twin in twins if not twin.away)
                and stood_there(last, thing, world) < 0.5
                and _likeness_of_another(last, thing) < overlap + 0.15
            ):
                costs[each] = course.cost(ball.centre, last.ball.radius) - 10 * overlap
        best = min(costs, key=lambda each: costs[each], default=None)
        return best and replace(best, name=name, rivals=(), count_others=None)

    def _instances(self, scene: Splats, text: str, up: Floats | None) -> list[Selection]:
        if not scene.opacities.max(initial=0) > 0.01:
            return []
        gc.collect()  # the frames of earlier searches, each tied to its rasteriser
        segmenter = self._segmenter(scene, up)
        try:
            if self._settings.preset == "paper" or self._models.detects:
                return [segmenter.segment(text, seed=self._seed)]
            return segmenter.segment_all(text, seed=self._seed)
        except NotFound:
            return []

    def _segmenter(self, scene: Splats, up: Floats | None = None) -> Segmenter:
        return Segmenter(scene, up=up, **vars(self._settings))


def _likeness_of_another(last: Memory, thing: Cloud) -> float:
    """How like the thing anything was that the last frame held beside the object."""
    places = Votes(Palette(thing), *last.glance(last.scene)).places(thing.ball.radius, last.selection.mask)
    return max((place.likeness for place in places), default=0.0)
