"""SigLIP in the places of Grounding DINO and CLIP, so that the paper's loop runs with the default models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from b3seg.arrays import Bytes, Floats
from b3seg.masks import shapes
from b3seg.search.glance import WORTH_A_LOOK, Glance
from b3seg.search.words import Words

if TYPE_CHECKING:
    from b3seg.vision.siglip import Siglip

GRID = 112


class SiglipDetector:
    def __init__(self, text: str, siglip: Siglip) -> None:
        self._siglip, self._words = siglip, Words(text, siglip).phrase

    def boxes(self, image: Bytes, text: str) -> Floats:
        """Boxes round the hottest patch of the heat map, tight and loose; the best match first."""
        glance = Glance(image, np.ones((GRID, GRID), np.float32), self._siglip)
        if glance.score(self._words) < WORTH_A_LOOK:
            return np.zeros((0, 4))
        heat = glance.heat(self._words)
        boxes = sorted({shapes.box_of(shapes.hottest(heat, level)) for level in (0.25, 0.4, 0.55, 0.7)})
        regions = np.zeros((len(boxes), GRID, GRID), bool)
        for region, (x0, y0, x1, y1) in zip(regions, np.array(boxes, int), strict=True):
            region[y0:y1, x0:x1] = True
        order = np.argsort(-glance.logits(regions, self._words), kind="stable")
        return np.array(boxes)[order] * np.tile(image.shape[1::-1], 2) / GRID

    def scores(self, crops: Sequence[Bytes], text: str) -> Floats:
        return self._siglip.logits(self._siglip.embed(crops), self._words)
