"""A close look at one place: the masks on offer there, best first."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from b3seg.arrays import Bools, Floats, Ints
from b3seg.belief import Reading, weight_of
from b3seg.geometry import Ball
from b3seg.lazy import lazy
from b3seg.masks import shapes
from b3seg.masks.objectness import Relief
from b3seg.vision.cue import STRIDE, Masks

KEPT = 8


@dataclass(frozen=True, eq=False)
class Look:
    relief: Relief
    masks: Masks
    scores: Floats  # [M] log-odds of being the mask that is meant, falling
    presence: float  # the text model's logit for the first mask
    overflows: bool  # whether a well-drawn mask round the first runs out of the picture

    @classmethod
    def ranked(cls, relief: Relief, masks: Masks, scores: Floats, presence: float = 0.0) -> Look:
        order = np.argsort(-scores)[:KEPT]
        small = masks.logits > 0
        edges = np.array([shapes.edge_share(mask) for mask in small])
        overflows = (
            shapes.nested(small)[order[0]] & (masks.finish > 0.75) & (edges > 0.01) & (edges < 0.4)
        ).any()
        return cls(relief, masks.take(order), scores[order] - scores.max(), presence, bool(overflows))

    @property
    def likely(self) -> Bools:
        """The first mask, and those round it that have a fair chance."""
        small = self.masks.logits > 0
        holding = (small & small[0]).sum(axis=(1, 2)) > 0.5 * small[0].sum()
        return small[holding & (self.scores > -2.5)].any(axis=0)

    def on_ground(self, up: Floats) -> bool:
        """Whether the first mask is mostly the level surface that fills the picture."""
        return bool(self.relief.ground(up, self.masks.logits[:1] > 0)[0] > 0.5)

    def likely_ball(self) -> Ball | None:
        return self.relief.ball_of(self.likely)

    def reading(self, index: int) -> Reading:
        finish = float(self.masks.finish[index])
        return Reading(self.relief.shot, self.relief.image, self.masks.full(index), weight_of(finish), finish)

    @lazy
    def lifted(self) -> tuple[Ints, Floats, Floats]:
        """The scene's rows that show, their weight in the picture, and the share [rows, M] in each mask."""
        shot = self.relief.shot
        maps = (self.masks.logits > 0).repeat(STRIDE, axis=1).repeat(STRIDE, axis=2)
        sums = shot.frame.sums(np.concatenate([maps, np.ones_like(maps[:1])]))
        shown = np.flatnonzero(sums[:, -1] > 0.01)
        return shot.raster.rows[shown], sums[shown, -1], sums[shown, :-1] / sums[shown, -1:]

    def carried_to(self, relief: Relief, count: int) -> list[Bools]:
        """Where the first few masks fall in another picture."""
        rows, _, shares = self.lifted
        stage = relief.shot.raster
        _, there, here = np.intersect1d(stage.rows, rows, True, return_indices=True)
        values = np.zeros((len(stage), min(count, shares.shape[1])), np.float32)
        values[there] = 2 * shares[here, :count] - 1
        leans = shapes.shrunk(np.moveaxis(relief.shot.frame.blend(values), -1, 0), STRIDE)
        return [np.any(parts, axis=0) for lean in leans if (parts := shapes.pieces(lean > 0.2, 0.05))]
