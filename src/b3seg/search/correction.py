"""A search for something to add to a selection, or to take from it."""

from dataclasses import dataclass

from b3seg.arrays import Bools, Floats
from b3seg.belief import Shot
from b3seg.masks import shapes
from b3seg.vision.cue import STRIDE, Masks


@dataclass(frozen=True, eq=False)
class Correction:
    selected: Bools  # [N]
    adding: bool

    def objections(self, shot: Shot, masks: Masks) -> Floats:
        """[M] log-odds against the masks that are most of the selection, or would change nothing."""
        small = masks.logits > 0
        body = shapes.shrunk(shot.frame.blend(self.selected[shot.raster.rows]), STRIDE) > 0.5
        shared = (small & body).sum(axis=(1, 2))
        inside = shared / small.sum(axis=(1, 2))
        return 50.0 * (shared > 0.5 * body.sum()) + 10 * (inside > 0.6 if self.adding else inside < 0.05)
