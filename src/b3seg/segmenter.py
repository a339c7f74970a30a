"""The public face of the search and the loop."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from b3seg.camera import Camera
from b3seg.models import Models
from b3seg.queries import several, users
from b3seg.queries.single import Engine
from b3seg.request import Request, checked_cameras, checked_masks, checked_texts
from b3seg.search.bearings import Bearings
from b3seg.search.correction import Correction
from b3seg.selection import Selection
from b3seg.settings import UNNAMED, Preset, Settings
from b3seg.splats import Splats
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
        self.settings = checked_cameras(Settings.of(preset, **choices))
        bearings = Bearings(scene, up, self.settings.device)
        self._engine = Engine(self.settings, bearings, Models.shared(self.settings))

    def for_scene(self, scene: Splats, *, up: ArrayLike | None = None) -> Segmenter:
        """A segmenter for another scene, with these settings and models."""
        other = copy.copy(self)
        other.scene = scene
        other._engine = replace(self._engine, bearings=Bearings(scene, up, self.settings.device))
        return other

    def load_models(self, *, text: bool = True) -> None:
        """Load now what would load on first use; without `text`, only what clicks and boxes need."""
        self._engine.models.load(text)

    def prepare(self, *, text: bool = True) -> None:
        """`load_models`, and meanwhile the work on the scene that every query needs."""
        self._engine.prepare(text)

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
        return self._engine.segment(Request.checked(text, clicks, not_clicks, box, mask, camera, seed))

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
        return self._engine.steps(request, Correction(within.mask, adding=False) if within else None, until)

    def segment_many(
        self, texts: Sequence[str], *, camera: Camera | None = None, seed: int = 0
    ) -> list[Selection]:
        """An object for each prompt, in order, with no splat in two. One within another keeps its splats.

        Raises:
            NotFound: Some prompt matches nothing. Its `results` has each prompt's selection or error.
        """
        return several.many(self._engine, checked_texts(texts, camera, seed))

    def segment_all(self, text: str, *, camera: Camera | None = None, seed: int = 0) -> list[Selection]:
        """Each instance of what the words name, the best match first, as "chair 1", "chair 2" and so on."""
        return several.instances(self._engine, *checked_texts([text], camera, seed))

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
        replace(self.settings, max_views=views)  # refuses a bad number before any work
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
            selection = users.added(self._engine, selection, piece)
        for piece in subtractions:
            selection = users.subtracted(self._engine, selection, piece)
        return users.looked_again(self._engine, selection, views, seed) if views else selection

    def lift(self, masks: Iterable[tuple[Camera, ArrayLike]], name: str = UNNAMED) -> Selection:
        """The object that your own masks show, each with its camera. No model runs.

        An empty mask says that the object is not in that picture. They are read one at a time.
        """
        return users.lifted(self._engine, checked_masks(masks), name)
