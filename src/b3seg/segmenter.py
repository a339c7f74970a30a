"""The loop of the paper's Algorithm 1. Both presets run it, with different parts."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from b3seg.arrays import Floats
from b3seg.belief import Belief, Reading, Shot
from b3seg.camera import Camera
from b3seg.doubt import reopen_parts
from b3seg.errors import NotFound
from b3seg.finish.labels import finished
from b3seg.masks import shapes
from b3seg.masks.detect import TextReader
from b3seg.masks.follow import follow
from b3seg.models import Models
from b3seg.record import recorded
from b3seg.request import Request
from b3seg.search import opening
from b3seg.search.bearings import Bearings
from b3seg.search.opening import Opening
from b3seg.search.siglip_detector import SiglipDetector
from b3seg.selection import Selection, View
from b3seg.settings import Preset, Settings
from b3seg.splats import Splats
from b3seg.timing import Clock
from b3seg.views.orbit import Orbit
from b3seg.views.sphere import Sphere
from b3seg.vision.cue import Box, Point

Reader = Callable[[Shot, Belief], Reading]

SECOND_THOUGHTS = 3  # views, after which parts that the masks left out get another chance
SURE_VIEWS = 2  # in a row, before a run stops early


@dataclass(frozen=True)
class _Run:
    name: str
    up: Floats
    seed: int
    read: Reader
    exact: bool  # the user has ruled something out, so the finish adds no parts


class Segmenter:
    """Finds objects in one scene. It keeps its models, and what it has learnt that no prompt affects.

    Args:
        up: The scene's up direction; estimated if None.
        choices: Fields of `Settings`, laid over the preset.
    """

    def __init__(
        self, scene: Splats, preset: Preset = "default", *, up: ArrayLike | None = None, **choices: Any
    ) -> None:
        self.scene = scene
        self.settings = Settings.of(preset, **choices)
        self._bearings = Bearings(scene, up)
        self._models = Models(self.settings)

    def load_models(self, *, text: bool = True) -> None:
        """Load now what would load on first use; without `text`, only what clicks and boxes need."""
        self._models.load(text)

    def segment(
        self,
        text: str | None = None,
        *,
        clicks: Sequence[Point] = (),
        not_clicks: Sequence[Point] = (),
        box: Box | None = None,
        mask: ArrayLike | None = None,
        camera: Camera | None = None,
        seed: int = 0,
    ) -> Selection:
        """The object that some words name, or that clicks, a box or a mask point at in a camera's picture.

        With words, a camera is where the search starts and no limit on it.

        Raises:
            NotFound: Nothing matches.
            InputError: The request, or a model, cannot be used.
        """
        return deque(
            self._start(Request.checked(text, clicks, not_clicks, box, mask, camera, seed), False), 1
        )[0]

    def steps(
        self,
        text: str | None = None,
        *,
        clicks: Sequence[Point] = (),
        not_clicks: Sequence[Point] = (),
        box: Box | None = None,
        mask: ArrayLike | None = None,
        camera: Camera | None = None,
        seed: int = 0,
    ) -> Iterator[Selection]:
        """`segment`, giving the selection so far after each view. The last one is the finished result."""
        return self._start(Request.checked(text, clicks, not_clicks, box, mask, camera, seed), True)

    def _start(self, request: Request, stepwise: bool) -> Iterator[Selection]:
        clock, models, text = Clock(), self._models, request.text
        with clock.stage("load models"):
            models.load(text is not None)
        with clock.stage("find"):
            camera = request.camera and self._bearings.fitted(request.camera)
            judge = models.siglip if text is not None and not models.detects else None
            survey = self._bearings.survey(camera, judge)
            read: Reader = partial(follow, sam=models.sam)
            if text is None:
                assert camera is not None
                first = opening.from_pointing(request.cue, request.mask, camera, survey, models.sam)
            elif self.settings.preset == "paper" or models.detects:
                reader = self._text_reader(text)
                first = opening.from_detector(reader.read, text, camera, survey)
                read = reader.read if self.settings.preset == "paper" else read
            else:
                first = opening.from_words(text, camera, survey, models.sam, models.siglip)
        exact = request.mask is not None or bool(request.cue and request.cue.off)
        run = _Run(text or "object", survey.up, request.seed, read, exact)
        yield from self._loop(run, first, clock, stepwise)

    def _text_reader(self, text: str) -> TextReader:
        models = self._models
        if models.detects:
            return TextReader(text, models.detector, models.ranker, models.sam)
        both = SiglipDetector(text, models.siglip)
        return TextReader(text, both, both, models.sam)

    def _loop(self, run: _Run, first: Opening, clock: Clock, stepwise: bool) -> Iterator[Selection]:
        settings, paper = self.settings, self.settings.preset == "paper"
        belief, rng = Belief(self._bearings.raster, settings.prior), np.random.default_rng(run.seed)
        surface = first.readings[0].mask is not None and shapes.sprawls(first.readings[0].mask)
        planner = Sphere(settings, run.up, rng) if paper else Orbit(settings, run.up, rng, surface)
        waiting, views, trusts = list(first.readings), list[View](), list[float]()

        def selection(probability: Floats | None = None) -> Selection:
            counts = belief.counts()
            probability = belief.mean() if probability is None else probability
            confidence = first.confidence * float(np.mean(trusts[1:] or trusts))
            facts = confidence, self.scene.fingerprint, run.up, tuple(views), dict(clock.seconds)
            return Selection(run.name, probability > 0.5, probability, counts, *facts)

        while len(views) <= settings.max_views and not self._sure(views[len(first.readings) :]):
            if waiting:
                reading = waiting.pop(0)
            else:
                with clock.stage("choose views"):
                    if first.whole and len(views) == SECOND_THOUGHTS:
                        reopen_parts(belief, surface)
                    shot = planner.next_shot(belief)
                if shot is None:
                    break
                with clock.stage("masks"):
                    reading = run.read(shot, belief)
            with clock.stage("update"):
                if paper:  # Eq. 6 has no weights
                    reading = replace(reading, weight=float(reading.used))
                views.append(recorded(reading, belief))
            trusts.append(reading.trust if reading.used else 0.5)
            if stepwise:
                yield selection()

        with clock.stage("finish"):
            probability = None if paper else finished(belief, run.up, surface, run.exact)
        result = selection(probability)
        if not result.mask.any():
            raise NotFound("No splat lies inside the object's masks. Point at it from another view.")
        rivals = tuple(Opening(readings, first.confidence) for readings in first.rivals)
        yield replace(result, rivals=tuple(partial(self._grow, run, rival) for rival in rivals))

    def _grow(self, run: _Run, first: Opening) -> Selection:
        return deque(self._loop(replace(run, exact=True), first, Clock(), False), 1)[0]

    def _sure(self, views: Sequence[View]) -> bool:
        """Appendix I.2: the last views, though the most informative, showed little that was in doubt."""
        target, last = self.settings.target_accuracy, views[-SURE_VIEWS:]
        return target < 1 and len(last) == SURE_VIEWS and all(1 - view.entropy / 2 >= target for view in last)
