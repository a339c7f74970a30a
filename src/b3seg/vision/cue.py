"""What goes into a mask model and what comes out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from b3seg.arrays import Bools, Floats, Ints
from b3seg.camera import Camera
from b3seg.lazy import lazy

SIZE = 448  # fills SAM 2's attention windows exactly, so none of its work is padding
STRIDE = 4  # pixels to a cell of its logits

Point = tuple[float, float]
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Cue:
    """Where an object is in one picture. A pixel's centre is at +0.5."""

    on: Sequence[Point] = ()
    off: Sequence[Point] = ()
    box: Box | None = None

    def moved(self, source: Camera, target: Camera) -> Cue:
        """The cue in the picture of another camera at the same spot. Points outside it are dropped."""

        def move(points: Sequence[Point]) -> list[Point]:
            pixels, _ = target.project(source.unproject(np.reshape(points, (-1, 2)), 4 * target.near))
            return [(x, y) for x, y in pixels.tolist()]

        def shown(points: Sequence[Point]) -> list[Point]:
            return [(x, y) for x, y in move(points) if 0 <= x < target.width and 0 <= y < target.height]

        corners = move([self.box[:2], self.box[2:]]) if self.box else None
        return Cue(shown(self.on), shown(self.off), (*corners[0], *corners[1]) if corners else None)


@dataclass(frozen=True, eq=False)
class Masks:
    logits: Floats  # [M, H / STRIDE, W / STRIDE], cue by cue
    quality: Floats  # [M], the model's own guess at each mask's IoU

    def __len__(self) -> int:
        return len(self.quality)

    @classmethod
    def join(cls, sets: Sequence[Masks]) -> Masks:
        return cls(np.concatenate([s.logits for s in sets]), np.concatenate([s.quality for s in sets]))

    def take(self, index: Sequence[int] | Ints) -> Masks:
        return Masks(self.logits[np.asarray(index, int)], self.quality[np.asarray(index, int)])

    def full(self, index: int) -> Bools:
        """One mask at the picture's size."""
        small = Image.fromarray(self.logits[index])
        size = STRIDE * small.width, STRIDE * small.height
        return np.asarray(small.resize(size, Image.Resampling.BILINEAR)) > 0

    def obeying(self, cue: Cue) -> Floats:
        """[M]: how many of a cue's points each mask gets right."""
        right = np.zeros(len(self))
        for points, wanted in ((cue.on, True), (cue.off, False)):
            for x, y in points:
                right += (self.logits[:, int(y / STRIDE), int(x / STRIDE)] > 0) == wanted
        return right

    @lazy
    def stability(self) -> Floats:
        """[M]: the share of each mask that does not hang on the threshold."""
        return (self.logits > 1).sum(axis=(1, 2)) / np.maximum((self.logits > -1).sum(axis=(1, 2)), 1)

    @property
    def finish(self) -> Floats:
        """[M]: how well drawn each mask is, from 0 to 1."""
        return (self.quality + self.stability) / 2
