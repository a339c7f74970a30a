"""A close look for the object under a user's clicks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from b3seg.arrays import Floats
from b3seg.belief import Shot
from b3seg.camera import Camera
from b3seg.masks import shapes
from b3seg.masks.objectness import Relief, objectness, scattered
from b3seg.masks.proposals import outline, proposals
from b3seg.search.correction import Correction
from b3seg.search.look import Look
from b3seg.search.survey import Survey
from b3seg.vision.cue import SIZE, STRIDE, Cue

if TYPE_CHECKING:
    from b3seg.vision.sam import Sam


@dataclass(frozen=True, eq=False)
class ClickLooker:
    cue: Cue
    camera: Camera
    survey: Survey
    sam: Sam
    correction: Correction | None = None

    def look(self, shot: Shot, earlier: Look | None) -> Look | None:
        relief = Relief.of(shot)
        known = earlier.carried_to(relief, 4) if earlier else []
        clicks = self._clicks_in(relief)
        cue = clicks if clicks.on or not known else Cue(shapes.inner_points(known[0], 1, STRIDE))
        if not cue.on:
            return None
        x, y = cue.on[0]
        cell = int(y / STRIDE), int(x / STRIDE)
        if relief.alpha[cell] < 0.1:
            return None
        silhouettes = relief.silhouettes(self.survey.layout.things)
        under = silhouettes[:, *cell].nonzero()[0]
        known += list(silhouettes[shapes.distinct(silhouettes, under, 0.6)[:4]])
        boxes = [Cue(cue.on, cue.off, (x - r, y - r, x + r, y + r)) for r in (SIZE / 6, SIZE / 3, SIZE / 2)]
        masks = proposals(
            self.sam.look(relief.image), [cue, *boxes], [outline(mask) for mask in known], clicks
        )
        right = masks.obeying(clicks)
        masks = masks.take(np.flatnonzero(right == right.max(initial=0)))
        if not len(masks):
            return None
        # With no words to say otherwise, a click means the whole.
        sizes = np.log((masks.logits > 0).mean(axis=(1, 2)))
        scores = objectness(masks, relief, silhouettes, self.survey.up) - scattered(masks) + 0.35 * sizes
        if self.correction:
            scores -= self.correction.objections(shot, masks)
        return Look.ranked(relief, masks, scores)

    def _clicks_in(self, relief: Relief) -> Cue:
        """From the user's spot, all of them; from elsewhere, the first if it can be seen."""
        camera = relief.shot.camera
        if np.allclose(camera.position, self.camera.position, rtol=0, atol=self.camera.near):
            return self.cue.moved(self.camera, camera)
        if self._clicked_point is None:
            return Cue()
        (x, y), depth = camera.project(self._clicked_point)
        if not (depth > camera.near and 0 <= x < camera.width and 0 <= y < camera.height):
            return Cue()
        gap = abs(relief.depth[int(y / STRIDE), int(x / STRIDE)] - depth)
        return Cue([(x, y)]) if gap < 0.03 * SIZE * depth / camera.fx else Cue()

    @cached_property
    def _clicked_point(self) -> Floats | None:
        x, y = self.cue.on[0]
        pixel = self.camera.cropped((x - 0.5, y - 0.5, x + 0.5, y + 0.5), 1, 1)
        depth = self.survey.layout.raster.frame(pixel).picture().depth[0, 0]
        return self.camera.unproject((x, y), depth) if np.isfinite(depth) else None
