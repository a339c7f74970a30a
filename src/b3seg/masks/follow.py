"""The default reader: SAM 2 is pointed at what the posterior shows, and checked against it.

The posterior is not given as SAM's mask input: SAM then echoes it, errors and all.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from b3seg.arrays import Bools, Floats
from b3seg.belief import Belief, Reading, Shot, weight_of
from b3seg.geometry import Ball
from b3seg.masks import shapes
from b3seg.masks.proposals import outline
from b3seg.vision.cue import STRIDE, Cue, Masks

if TYPE_CHECKING:
    from b3seg.vision.sam import Sam, SamImage

LEAST_AGREEMENT, SURE_AGREEMENT = 0.6, 0.85
MOST_PIECES = 8
LIGHT, DARK = (0.75, 0.75, 0.75), (0.15, 0.15, 0.15)


@dataclass(frozen=True, eq=False)
class Known:
    """How surely each cell of SAM's masks shows the object, and shows something else."""

    inside: Floats
    outside: Floats

    def agreement(self, logits: Floats) -> Floats:
        """[M]: each mask's IoU with the object, leaving out what no view has seen."""
        masks = (logits > 0).reshape(len(logits), -1).astype(np.float32)
        return masks @ self.inside.ravel() / (self.inside.sum() + masks @ self.outside.ravel() + 1e-6)


def follow(shot: Shot, beliefs: Sequence[Belief], sam: Sam) -> list[Reading]:
    """A reading of one picture for each object. Where their masks overlap, the smaller has the pixels."""
    leans = [_leans(shot, belief, bounds) for belief, bounds in zip_longest(beliefs, shot.bounds)]
    picture = shot.frame.picture(leans[0])
    maps = [picture.values, *(shot.frame.blend(values) for values in leans[1:])]
    maps = [shapes.shrunk(values - (1 - picture.alpha), STRIDE) for values in maps]
    if not (bodies := np.max(maps, axis=0) > 0.2).any():
        return [Reading(shot, picture.pixels(), None) for _ in beliefs]
    image = picture.pixels(LIGHT if picture.rgb[::STRIDE, ::STRIDE][bodies].mean() < 0.45 else DARK)
    seen, taken = sam.look(image), np.zeros(picture.alpha.shape, bool)
    readings = [Reading(shot, image, None)] * len(beliefs)
    for index in np.argsort([(lean > 0.2).sum() for lean in maps], kind="stable"):
        if found := _best_mask(seen, maps[index]):
            best, agreement = found
            weight = weight_of(float(best.finish[0]), agreement) if agreement >= LEAST_AGREEMENT else 0
            mask = shapes.in_front(best.full(0), picture.depth, shot.camera.fx) & ~taken
            readings[index] = Reading(shot, image, mask, weight, agreement)
            taken = taken | mask if agreement > SURE_AGREEMENT else taken
    return readings


def _leans(shot: Shot, belief: Belief, bounds: Ball | None) -> Floats:
    """[N] from -1 to 1."""
    inside, outside = belief.verdicts(shot.raster).T
    if bounds is None:
        return inside - outside
    # Or a mask could spread from view to view over all that is still unseen.
    return inside - outside - 0.5 * (1 - inside - outside) * ~bounds.holds(shot.raster.means)


def _best_mask(seen: SamImage, lean: Floats) -> tuple[Masks, float] | None:
    """One mask and its agreement with the rendered leans; None if those show nothing of the object."""
    known = Known((2 * lean).clip(0, 1), (-2 * lean - 0.3).clip(0, 1))
    if not (parts := shapes.pieces(known.inside > 0.4, 0.03)):
        return None
    body = np.any(parts, axis=0)
    tight = outline(body)
    wide = shapes.box_of(ndimage.binary_propagation(body, mask=ndimage.binary_opening(lean > -0.2)), STRIDE)
    pool = [
        seen.masks([tight, Cue(tight.on, box=wide)], single=True),
        seen.masks([Cue(box=wide)]),
        seen.masks([Cue(tight.on)]),
    ]
    if len(parts) > 1:
        pool.append(_piece_by_piece(seen, parts))
    if shapes.sprawls(body) and (things := shapes.pieces(known.outside > 0.4, 0.02)):
        lying = _piece_by_piece(seen, things)
        pool.append(Masks(-lying.logits, lying.quality))
    masks = Masks.join(pool)
    scores = known.agreement(masks.logits) + masks.finish
    best = masks.take([int(scores.argmax())])
    return best, float(known.agreement(best.logits)[0])


def _piece_by_piece(seen: SamImage, parts: list[Bools]) -> Masks:
    masks = seen.masks([outline(part) for part in parts[:MOST_PIECES]], single=True)
    areas = [part.sum() for part in parts[:MOST_PIECES]]
    return Masks(
        masks.logits.max(axis=0, keepdims=True), np.average(masks.quality, weights=areas, keepdims=True)
    )
