"""The two questions that a sequence puts to the networks, when shape and looks do not answer them.

Each is asked of a ball cut out of the frame, so its cost does not grow with the scene.
"""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from b3seg.arrays import Floats, Ints
from b3seg.camera import Camera, perpendicular, unit
from b3seg.errors import NotFound
from b3seg.geometry import Ball
from b3seg.models import Models
from b3seg.scene import Scene
from b3seg.segmenter import Segmenter
from b3seg.selection import Selection
from b3seg.sequence.cloud import Cloud
from b3seg.settings import Preset, Settings
from b3seg.views.vantage import facing
from b3seg.vision.cue import SIZE

VIEWS = 2
STAGE = 2.2  # radii round the object that the networks are shown


def oblique(up: Floats) -> Floats:
    """A side from which to look, a little from above, when none is known to be better."""
    return unit(perpendicular(up) + 0.6 * up)


def view_of(lead: Ball, up: Floats | None) -> Camera | None:
    return None if up is None else facing(Ball(lead.centre, 1.7 * lead.radius), oblique(up), up, SIZE)


class Networks:
    def __init__(self, preset: Preset = "default", *, seed: int, **choices: Any) -> None:
        self._settings, self._seed = Settings.of(preset, **choices), seed
        self._models = Models.shared(self._settings)  # holds on to any that are loaded

    @property
    def may_look(self) -> bool:
        return self._settings.max_views > 0

    def judged(self, scene: Scene, selection: Selection, rows: Ints) -> Selection:
        """The selection, with those rows decided by a few views of it."""
        near = np.flatnonzero(Cloud.of(scene, selection.rows).ball.holds(scene.means, STAGE))
        with self._segmenter(scene[near], selection.up) as segmenter:
            start = replace(Selection.from_mask(segmenter.scene, selection.mask[near]), up=selection.up)
            seen = segmenter.refine(start, views=min(VIEWS, self._settings.max_views), seed=self._seed)
            unsure = np.isin(near, rows)
            marks = selection.marks.listing(near[unsure])
            places = np.searchsorted(marks.rows, near[unsure])
            marks.chosen[places], marks.pins[places] = seen.mask[unsure], 0
            marks.probability[places], marks.counts[places] = seen.probability[unsure], seen.counts[unsure]
            return replace(selection, marks=marks, views=seen.views) if marks.chosen.any() else selection
        return selection

    def named(
        self, scene: Scene, rows: Ints, text: str, camera: Camera | None, up: Floats | None
    ) -> Selection | None:
        """What the words name among those rows."""
        with self._segmenter(scene[rows], up) as segmenter:
            found = segmenter.segment(text, camera=camera, seed=self._seed)
            marks = replace(found.marks, size=len(scene), rows=rows[found.marks.rows].astype(np.int32))
            return Selection(text, marks, found.confidence, scene.fingerprint, found.up, found.views)
        return None

    @contextmanager
    def _segmenter(self, stage: Scene, up: Floats | None) -> Iterator[Segmenter]:
        """Its block ends quietly if nothing is found."""
        gc.collect()  # earlier stages, each of which is tied to its rasteriser
        with suppress(NotFound):
            yield Segmenter(stage, up=up, **vars(self._settings))
