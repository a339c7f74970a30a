"""From a request to its first masks, and from those through the loop to a selection."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from b3seg import lanes
from b3seg.arrays import Bools
from b3seg.belief import Belief, Reading, Shot
from b3seg.camera import Camera
from b3seg.errors import InputError, NotFound
from b3seg.geometry import Ball
from b3seg.loop import Loop
from b3seg.masks.detect import TextReader
from b3seg.masks.follow import follow
from b3seg.models import Models
from b3seg.request import UNNAMED, Request, checked_masks, checked_texts
from b3seg.search import opening
from b3seg.search.bearings import Bearings
from b3seg.search.correction import Correction
from b3seg.search.layout import Layout
from b3seg.search.opening import Opening
from b3seg.search.siglip_detector import SiglipDetector
from b3seg.search.survey import Survey
from b3seg.selection import Selection, distinct
from b3seg.settings import Preset, Settings
from b3seg.splats import Splats
from b3seg.timing import Clock
from b3seg.views.extent import surroundings
from b3seg.vision.cue import Box, Point

Piece = str | Selection


class Segmenter:
    """Finds objects in one scene, for one thread at a time.

    It keeps its models, and what it has learnt that no prompt affects.

    Args:
        up: The scene's up direction; estimated if None.
        choices: Fields of `Settings`, laid over the preset.
    """

    def __init__(
        self, scene: Splats, preset: Preset = "default", *, up: ArrayLike | None = None, **choices: Any
    ) -> None:
        self.scene = scene
        self.settings = Settings.of(preset, **choices)
        self._bearings = Bearings(scene, up, self.settings.device)
        self._models = Models.shared(self.settings)

    def for_scene(self, scene: Splats, *, up: ArrayLike | None = None) -> Segmenter:
        """A segmenter for another scene, with these settings and models."""
        other = copy.copy(self)
        other.scene, other._bearings = scene, Bearings(scene, up, self.settings.device)
        return other

    def load_models(self, *, text: bool = True) -> None:
        """Load now what would load on first use; without `text`, only what clicks and boxes need."""
        self._models.load(text)

    def prepare(self, *, text: bool = True) -> None:
        """`load_models`, and meanwhile the work on the scene that every query needs."""
        self._models.start(text)
        self._bearings.prepare()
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
        return self._segment(Request.checked(text, clicks, not_clicks, box, mask, camera, seed))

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
        within: Selection | None = None,
        until: Callable[[], bool] = lambda: False,
    ) -> Iterator[Selection]:
        """`segment`, giving the selection so far after each view. The last one is the finished result.

        Args:
            within: Makes a click mean a part of this selection, and not all of it.
            until: Once it returns True no more views are chosen, and the finished result follows.
        """
        request = Request.checked(text, clicks, not_clicks, box, mask, camera, seed)
        if within is not None:
            within.check_scene(self.scene)
        return self._steps(request, within, until)

    def segment_many(
        self, texts: Sequence[str], *, camera: Camera | None = None, seed: int = 0
    ) -> list[Selection]:
        """An object for each prompt, in order, with no splat in two. One within another keeps its splats.

        Raises:
            NotFound: Some prompt matches nothing. Its `results` has each prompt's selection or error.
        """
        requests = checked_texts(texts, camera, seed)
        loop, survey, camera = self._begin(requests[0])

        def first_of(request: Request) -> Opening | Selection | NotFound:
            try:
                first = deque(self._openings(request, survey, camera), 1)[0]
                # The paper reads its masks from the words in every view, so its views cannot be shared.
                paper = self.settings.preset == "paper"
                own = self._with_reader(replace(loop, clock=Clock()), request)
                return own.run(request.name, first) if paper else first
            except NotFound as error:
                return error

        with loop.clock.stage("find"):
            if self.settings.preset != "paper" and not self._models.detects:
                next(survey.rounds(camera, self._models.siglip))  # every search starts with it
            begun = dict(enumerate(lanes.run(first_of, requests)))
        firsts = {index: each for index, each in begun.items() if isinstance(each, Opening)}
        results = {index: each for index, each in begun.items() if not isinstance(each, Opening)}
        names = [requests[index].name for index in firsts]
        results |= zip(firsts, loop.run_many(names, list(firsts.values())), strict=True)
        return _settled([results[index] for index in range(len(requests))], dict(loop.clock.seconds))

    def segment_all(self, text: str, *, camera: Camera | None = None, seed: int = 0) -> list[Selection]:
        """Each instance of what the words name, the best match first, as "chair 1", "chair 2" and so on."""
        (request,) = checked_texts([text], camera, seed)
        if self.settings.preset == "paper" or self._models.detects:
            raise InputError("Only the default preset with a SigLIP text model finds every instance.")
        loop, _, camera = self._begin(request)
        found: list[Selection] = []
        with loop.clock.stage("find"):
            first, instances = opening.of_instances(
                request.name,
                camera,
                self._bearings.survey(camera, self._models.siglip, wide=True),
                *self._networks(),
            )
        while True:
            try:
                whole = loop.run(f"{request.name} {len(found) + 1}", first)
            except NotFound:
                if not found:
                    raise
            else:
                own = whole.without(np.concatenate([whole.rows[:0], *(each.rows for each in found)]))
                found += [own] * (2 * len(own.rows) > len(whole.rows))
                instances.take(whole.rows)
            with loop.clock.stage("find"):
                if (match := instances.next()) is None:
                    return [replace(each, seconds=dict(loop.clock.seconds)) for each in found]
                first = opening.from_match(match, instances.words)

    def refine(
        self,
        selection: Selection,
        *,
        add: Piece | Sequence[Piece] = (),
        subtract: Piece | Sequence[Piece] = (),
        clicks: Sequence[Point] = (),
        not_clicks: Sequence[Point] = (),
        box: Box | None = None,
        not_box: Box | None = None,
        camera: Camera | None = None,
        views: int = 0,
        seed: int = 0,
    ) -> Selection:
        """A selection with things added and then subtracted. These corrections outrank the models.

        Args:
            add, subtract: Prompts or selections. A prompt is looked for beside the selection first.
            clicks, box: Each adds the thing that it points at in the camera's picture.
            not_clicks, not_box: Each subtracts the part that it points at.
            views: Afterwards, look at the object from up to so many more sides.
        """
        selection.check_scene(self.scene)
        more = replace(self.settings, max_views=views, target_accuracy=1)
        beside = camera or next((view.camera for view in selection.views if view.used), None)

        def wanted(given: Piece | Sequence[Piece], points: Sequence[Point], box: Box | None) -> list[Any]:
            pieces = [given] if isinstance(given, Piece) else given
            return [
                *(p if isinstance(p, Selection) else checked_texts([p], beside, seed)[0] for p in pieces),
                *(Request.checked(None, [point], (), None, None, camera, seed) for point in points),
                *([] if box is None else [Request.checked(None, (), (), box, None, camera, seed)]),
            ]

        additions, subtractions = wanted(add, clicks, box), wanted(subtract, not_clicks, not_box)
        for piece in additions:
            selection = selection.corrected(add=self._rows_of(piece, selection, adding=True))
        for piece in subtractions:
            selection = selection.corrected(subtract=self._rows_of(piece, selection, adding=False))
        return self._looked_again(selection, more, seed) if views else selection

    def lift(self, masks: Iterable[tuple[Camera, ArrayLike]], name: str = UNNAMED) -> Selection:
        """The object that your own masks show, each with its camera. No model runs.

        An empty mask says that the object is not in that picture. They are read one at a time.
        """
        pairs = checked_masks(masks)
        if (head := next(pairs, None)) is None:
            raise InputError("There is no mask. Give at least one pair of a camera and a mask.")
        raster = self._bearings.raster

        def readings() -> Iterator[Reading]:
            for given in ([head], pairs):
                for camera, mask in given:
                    fitted = self._bearings.fitted(camera)
                    yield Reading(Shot(raster.within(fitted), fitted), None, mask)

        loop = Loop(raster, self.settings, self._bearings.up(head[0]), 0, self._follow, until=lambda: True)
        return loop.run(name, Opening(readings(), 1.0, exact=True))

    def _rows_of(self, piece: Selection | Request, selection: Selection, adding: bool) -> Bools:
        """[N]: what a correction means. Words are tried round the selection, where the hat is its hat."""
        if isinstance(piece, Selection):
            piece.check_scene(self.scene)
            return piece.mask
        if piece.text is None:
            found = self._segment(piece, None if adding else Correction(selection.mask, False)).mask
            if adding or found[selection.rows].any():
                return found
            raise NotFound("What lies there is no part of the selection. Click on the part to subtract.")
        found = None
        if near := surroundings(self._bearings.raster, selection.rows):
            with suppress(NotFound):
                part = self._segment(piece, Correction(selection.mask, adding), near)
                found = part.with_looseness(0.5 if adding else 0.8).mask  # or its fringe would stay behind
        if adding:
            return (
                found if found is not None and (found & ~selection.mask).any() else self._segment(piece).mask
            )
        if found is None or not found[selection.rows].any():
            raise NotFound(
                f'No part of the selection looks like "{piece.text}". Click on the part to subtract.'
            )
        return found

    def _looked_again(self, selection: Selection, settings: Settings, seed: int) -> Selection:
        up = self._bearings.up() if selection.up is None else selection.up
        cameras = [view.camera for view in selection.views if view.used]
        first = opening.from_rows(selection.mask, cameras, self._bearings.raster, up)
        settings = replace(
            settings, preset="default", max_views=settings.max_views + len(list(first.readings)) - 1
        )
        again = Loop(self._bearings.raster, settings, up, seed, self._follow).run(selection.name, first)
        views = again.views
        # What the views have nothing against stays: they cannot judge what they do not see.
        inside, outside = again.counts.T
        again |= selection.without(np.flatnonzero((outside > inside) & ~again.mask))
        pins = selection.corrections
        return replace(again, confidence=selection.confidence, views=views).corrected(
            add=pins > 0, subtract=pins < 0
        )

    def _segment(
        self, request: Request, correction: Correction | None = None, region: Ball | None = None
    ) -> Selection:
        """With a `region`, only that is searched, though the object may reach out of it."""
        loop, survey, camera = self._begin(request)
        with loop.clock.stage("find"):
            if region:
                survey = Survey(Layout(loop.raster, region), survey.up, rounds=1)
            first = deque(self._openings(request, survey, camera, correction), 1)[0]
        return self._with_reader(loop, request).run(request.name, first)

    def _steps(
        self, request: Request, within: Selection | None, until: Callable[[], bool]
    ) -> Iterator[Selection]:
        loop, survey, camera = self._begin(request)
        loop, shown = replace(self._with_reader(loop, request), until=until), 0
        openings = self._openings(request, survey, camera, within and Correction(within.mask, False))
        while True:
            with loop.clock.stage("find"):
                first = next(openings)
            if not first.rough:
                break
            shown = 1
            yield loop.glimpse(request.name, first)
        for number, so_far in enumerate(loop.steps(request.name, first)):
            if number >= shown:
                yield so_far()

    def _begin(self, request: Request) -> tuple[Loop, Survey, Camera | None]:
        clock, models, text = Clock(), self._models, request.text is not None
        with clock.stage("load models"):
            self.prepare(text=text)
        with clock.stage("find"):
            camera = request.camera and self._bearings.fitted(request.camera)
            survey = self._bearings.survey(camera, models.siglip if text and not models.detects else None)
        return (
            Loop(self._bearings.raster, self.settings, survey.up, request.seed, self._follow, clock),
            survey,
            camera,
        )

    def _openings(
        self, request: Request, survey: Survey, camera: Camera | None, correction: Correction | None = None
    ) -> Iterator[Opening]:
        """The first masks; perhaps a rough guess before them."""
        if (text := request.text) is None:
            assert camera is not None
            yield from opening.from_pointing(
                request.cue, request.mask, camera, survey, self._models.sam, correction
            )
        elif self.settings.preset == "paper" or self._models.detects:
            yield opening.from_detector(self._text_reader(text).read, text, camera, survey)
        else:
            try:
                first = opening.from_words(text, camera, survey, *self._networks(), correction)
            except NotFound:
                if correction or survey.layout is self._bearings.layout:
                    raise
                first = opening.from_words(
                    text, None, self._bearings.survey(camera, wide=True), *self._networks()
                )
            yield first

    def _networks(self) -> tuple[Any, Any]:
        return self._models.sam, self._models.siglip

    def _follow(self, shot: Shot, beliefs: Sequence[Belief]) -> list[Reading]:
        return follow(shot, beliefs, self._models.sam)

    def _with_reader(self, loop: Loop, request: Request) -> Loop:
        if request.text is None or self.settings.preset != "paper":
            return loop
        return replace(loop, read=partial(_each, self._text_reader(request.text)))

    def _text_reader(self, text: str) -> TextReader:
        models = self._models
        if models.detects:
            return TextReader(text, models.detector, models.ranker, models.sam)
        both = SiglipDetector(text, models.siglip)
        return TextReader(text, both, both, models.sam)


def _each(reader: TextReader, shot: Shot, beliefs: Sequence[Belief]) -> list[Reading]:
    return [reader.read(shot, belief) for belief in beliefs]


def _settled(results: list[Selection | NotFound], seconds: dict[str, float]) -> list[Selection]:
    """Give each splat one owner. Of two prompts that found one thing, the surer keeps it."""
    found = {index: each for index, each in enumerate(results) if isinstance(each, Selection)}
    for index, own in zip(found, distinct(list(found.values())), strict=True):
        results[index] = own if isinstance(own, NotFound) else replace(own, seconds=seconds)
    if missing := [each for each in results if isinstance(each, NotFound)]:
        closest = [picture for error in missing for picture in error.closest]
        raise NotFound("\n".join(map(str, missing)), closest, results)
    return [each for each in results if isinstance(each, Selection)]
