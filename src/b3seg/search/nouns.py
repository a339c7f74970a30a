"""What plurals and food ask of the masks in a close look."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from b3seg.arrays import Bools, Floats, Ints
from b3seg.masks import shapes
from b3seg.masks.proposals import KINDRED, with_kin
from b3seg.vision.cue import Masks

if TYPE_CHECKING:
    from b3seg.vision.sam import SamImage

PLURAL = 4.0  # log-odds for each doubling of a mask's pieces
AKIN = 0.65  # the cosine of SAM's features for things of a kind, when they are counted
FOREIGN = 0.62  # that cosine, below which a dish is not of a piece with its food


def with_groups(seen: SamImage, masks: Masks, scores: Floats, counted: bool) -> Masks:
    """The masks, and the best few joined with the others of their kind."""
    seeds = masks.take(np.argsort(-scores)[:5])
    # A count says when enough are gathered, so less alike things may be tried too.
    masks = Masks.join([*(with_kin(seen, seeds, alike) for alike in (KINDRED, AKIN)[: 1 + counted]), masks])
    return masks.take(shapes.distinct(masks.logits > 0, range(len(masks)), 0.92))


def number_fit(masks: Masks, wanted: int | None) -> Floats:
    """[M] log-odds for having so many pieces, or else several."""
    counts = np.array([len(shapes.pieces(logits > 1, 0.1)) for logits in masks.logits]).clip(1)
    return PLURAL * (-1.5 * np.abs(np.log2(counts / wanted)) if wanted else np.log2(counts.clip(1, 6)))


def with_dish(seen: SamImage, masks: Masks, dishes: Ints) -> Bools:
    """[M]: the masks that hold most of a dish, if one of the `dishes` among them has something on it."""
    small, found = masks.logits > 0, np.zeros(len(masks), bool)
    on_it = shapes.nested(small, 2) & (masks.finish > 0.8)[:, None]
    for dish in dishes:
        food = small[on_it[:, dish]].any(axis=0)
        bare = small[dish] & ~food
        if food.any() and bare.sum() > 0.3 * small[dish].sum():
            kinds = seen.looks(np.array([food, bare]))
            found |= (kinds[0] @ kinds[1] < FOREIGN) & ((small & bare).sum(axis=(1, 2)) > 0.5 * bare.sum())
    return found
