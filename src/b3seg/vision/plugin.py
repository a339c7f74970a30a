"""A user's own mask model, behind the interface of `Sam`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Lock

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from scipy import ndimage

from b3seg.arrays import Bools, Bytes, Floats
from b3seg.errors import InputError
from b3seg.vision.cue import STRIDE, Cue, Masks

MaskFunction = Callable[[Bytes, Sequence[Cue]], Sequence[ArrayLike]]

SURE = 8.0  # the logit of a mask that comes as bools
_ONE_AT_A_TIME = Lock()  # a user's function need not be thread-safe
LEVELS = 4  # of each colour


@dataclass(frozen=True)
class Plugin:
    function: MaskFunction

    def look(self, image: Bytes) -> "PluginImage":
        return PluginImage(self.function, image)


@dataclass(frozen=True, eq=False)
class PluginImage:
    function: MaskFunction
    image: Bytes

    def masks(self, cues: Sequence[Cue], prior: Floats | None = None, *, single: bool = False) -> Masks:
        """As SAM: three readings of each cue, or one. A cue's last reading stands in for those it lacks."""
        height, width = self.image.shape[:2]
        with _ONE_AT_A_TIME:
            answers = self.function(self.image, cues)
        answers = [np.asarray(answer) for answer in answers] if isinstance(answers, Iterable) else []
        fitting = (a.shape[-2:] == (height, width) and a.size and a.dtype.kind in "biuf" for a in answers)
        if len(answers) != len(cues) or not all(fitting):
            raise InputError(
                f"The mask model must return, for each of its {len(cues)} cues, "
                f"an array [{height}, {width}] or [M, {height}, {width}] of bools or logits."
            )
        logits = []
        for answer in answers:
            readings = _cells(answer.reshape(-1, height, width)[: 1 if single else 3])
            logits.append(readings.take(range(1 if single else 3), axis=0, mode="clip"))
        joined = np.concatenate(logits).astype(np.float32)
        return Masks(joined, np.full(len(joined), 0.9, np.float32))

    def looks(self, masks: Bools) -> Floats:
        """With no network to ask, things are told apart by the histograms of their colours."""
        counts = masks.reshape(len(masks), -1).astype(np.float32) @ self._colours.reshape(-1, LEVELS**3)
        return np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))

    def echo(self, look: Floats) -> Floats:
        return np.sqrt(ndimage.uniform_filter(self._colours, 5, axes=(0, 1)).clip(0)) @ look

    @cached_property
    def _colours(self) -> Floats:
        bins = (self.image[::STRIDE, ::STRIDE] // (256 // LEVELS)) @ LEVELS ** np.arange(3)
        return np.eye(LEVELS**3, dtype=np.float32)[bins]


def _cells(masks: np.ndarray) -> Floats:
    """Masks [M, H, W] as logits on SAM's grid."""
    if masks.dtype.kind == "f":
        logits = np.nan_to_num(masks.clip(-4 * SURE, 4 * SURE).astype(np.float32), nan=-SURE)
    else:
        logits = np.where(masks > 0, np.float32(SURE), np.float32(-SURE))
    return np.array([Image.fromarray(each).reduce(STRIDE) for each in logits])
