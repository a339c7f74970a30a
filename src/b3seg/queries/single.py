"""From one request to its first masks, and from those through the loop to a selection."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from b3seg.arrays import Floats
from b3seg.belief import Belief, Reading, Shot
from b3seg.camera import Camera
from b3seg.errors import NotFound
from b3seg.geometry import Ball
from b3seg.loop import Loop
from b3seg.masks.detect import TextReader
from b3seg.masks.follow import follow
from b3seg.models import Models
from b3seg.request import Request
from b3seg.search import opening
from b3seg.search.bearings import Bearings
from b3seg.search.correction import Correction
from b3seg.search.layout import Layout
from b3seg.search.opening import Opening
from b3seg.search.siglip_detector import SiglipDetector
from b3seg.search.survey import Survey
from b3seg.selection import Selection
from b3seg.settings import Settings
from b3seg.timing import Clock


@dataclass(frozen=True, eq=False)
class Engine:
    settings: Settings
    bearings: Bearings
    models: Models

    @property
    def surveys(self) -> bool:
        """Whether words are searched for in a survey, and not by a detector."""
        return self.settings.preset != "paper" and not self.models.detects

    def prepare(self, text: bool) -> None:
        self.models.start(text)
        self.bearings.prepare()
        self.models.load(text)

    def segment(
        self, request: Request, correction: Correction | None = None, region: Ball | None = None
    ) -> Selection:
        """With a `region`, only that is searched, though the object may reach out of it."""
        loop, survey, camera = self.begin(request)
        with loop.clock.stage("find"):
            if region:
                survey = Survey(Layout(loop.raster, region), survey.up, rounds=1)
            first = deque(self.openings(request, survey, camera, correction), 1)[0]
        return self.with_reader(loop, request).run(request.name, first)

    def steps(
        self, request: Request, correction: Correction | None, until: Callable[[], bool]
    ) -> Iterator[Selection]:
        loop, survey, camera = self.begin(request)
        loop, shown = replace(self.with_reader(loop, request), until=until), 0
        openings = self.openings(request, survey, camera, correction)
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

    def begin(self, request: Request) -> tuple[Loop, Survey, Camera | None]:
        clock, models, text = Clock(), self.models, request.text is not None
        with clock.stage("load models"):
            self.prepare(text)
        with clock.stage("find"):
            camera = request.camera and self.bearings.fitted(request.camera)
            survey = self.bearings.survey(camera, models.siglip if text and not models.detects else None)
        return replace(self.loop(survey.up, request.seed), clock=clock), survey, camera

    def loop(self, up: Floats, seed: int) -> Loop:
        settings = replace(self.settings, cameras=[*map(self.bearings.fitted, self.settings.cameras)])
        return Loop(self.bearings.raster, settings, up, seed, partial(_follow, self.models))

    def openings(
        self, request: Request, survey: Survey, camera: Camera | None, correction: Correction | None = None
    ) -> Iterator[Opening]:
        """The first masks; perhaps a rough guess before them."""
        models = self.models
        if (text := request.text) is None:
            assert camera is not None
            yield from opening.from_pointing(
                request.cue, request.mask, camera, survey, models.sam, correction
            )
        elif not self.surveys:
            yield opening.from_detector(self._text_reader(text).read, text, camera, survey)
        else:
            try:
                first = opening.from_words(text, camera, survey, models.sam, models.siglip, correction)
            except NotFound:
                if correction or survey.layout is self.bearings.layout:
                    raise
                wide = self.bearings.survey(camera, wide=True)
                first = opening.from_words(text, None, wide, models.sam, models.siglip)
            yield first

    def with_reader(self, loop: Loop, request: Request) -> Loop:
        """The paper reads its masks from the words in every view."""
        if request.text is None or self.settings.preset != "paper":
            return loop
        return replace(loop, read=partial(_each, self._text_reader(request.text)))

    def _text_reader(self, text: str) -> TextReader:
        models = self.models
        if models.detects:
            return TextReader(text, models.detector, models.ranker, models.sam)
        both = SiglipDetector(text, models.siglip)
        return TextReader(text, both, both, models.sam)


def _follow(models: Models, shot: Shot, beliefs: Sequence[Belief]) -> list[Reading]:
    return follow(shot, beliefs, models.sam)


def _each(reader: TextReader, shot: Shot, beliefs: Sequence[Belief]) -> list[Reading]:
    return [reader.read(shot, belief) for belief in beliefs]
