"""One square picture as the text model sees it."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from b3seg.arrays import Bools, Bytes, Floats
from b3seg.lazy import lazy
from b3seg.masks import shapes

if TYPE_CHECKING:
    from b3seg.vision.siglip import Siglip


WORTH_A_LOOK = -7.5  # logit; pictures without the thing seldom score more


class Glance:
    def __init__(self, image: Bytes, alpha: Floats, siglip: Siglip) -> None:
        self._alpha, self._siglip = alpha, siglip
        self.image = shapes.resized(image, siglip.size, siglip.size)
        self.patches = siglip.look([self.image])[0]
        self._windows = self.patches.regions(_windows(self.patches.shape[0]))

    def score(self, words: Floats) -> float:
        """The logit that the thing is in the picture. Windows catch what is too small to sway the whole."""
        logits = self._siglip.logits(self._windows, words)
        return float(0.7 * logits.max() + 0.3 * logits[-1])

    def heat(self, words: Floats) -> Floats:
        """[h, w] like `alpha`: where the thing is, from about 0 for an ordinary patch to 1."""
        logits = self._siglip.logits(self.patches.each, words)
        heat = (self._smoothing @ (logits - np.quantile(logits, 0.3)).ravel()).reshape(logits.shape)
        heat = shapes.resized(heat.astype(np.float32), *self._alpha.shape)
        return heat / max(float(heat.max()), 1e-6)

    def logits(self, masks: Bools, words: Floats) -> Floats:
        """[M] for the regions under masks of any size."""
        side = self.patches.shape[0]
        cover = np.array([shapes.resized(mask.astype(np.float32), side, side) for mask in masks])
        return self._siglip.logits(self.patches.regions(cover), words)

    @lazy
    def _smoothing(self) -> Floats:
        """[P, P]. The model parks what it learns of an object in blank patches nearby. So each patch is
        averaged with the neighbours that look like it, and blank ones count for less."""
        side, patch = self.patches.shape[0], self._siglip.patch
        blocks = self.image[: side * patch, : side * patch].reshape(side, patch, side, patch, 3) / np.float32(
            255
        )
        spread = blocks.std(axis=(1, 3))
        cells = np.moveaxis(np.indices((side, side)), 0, -1)
        traits = np.concatenate([cells / 1.6, blocks.mean(axis=(1, 3)) / 0.16, spread / 0.16], axis=-1)
        traits = traits.reshape(side * side, -1).astype(np.float32)
        likeness = np.exp(-0.5 * ((traits[:, None] - traits) ** 2).sum(axis=-1))
        texture = spread.sum(axis=-1).ravel()
        solid = shapes.resized(self._alpha, side, side).ravel() > 0.1
        weight = solid * (0.25 + 0.75 * texture / (texture + 0.06))
        return likeness * weight / (likeness.sum(axis=1, keepdims=True) + 0.5)


@cache
def _windows(side: int) -> Floats:
    """[R, side, side]: overlapping squares of a quarter and a half of the width; last, the whole."""
    layers = []
    for width, count in ((max(1, round(side / 4)), 5), (max(1, side // 2), 3), (side, 1)):
        corners = np.linspace(0, side - width, count).round().astype(int)
        for x in corners:
            for y in corners:
                layers.append(np.zeros((side, side), np.float32))
                layers[-1][y : y + width, x : x + width] = 1
    return np.array(layers)
