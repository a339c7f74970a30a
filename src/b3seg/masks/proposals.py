"""Every reading of some cues, from a detail to the whole."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from b3seg.arrays import Bools, Floats
from b3seg.masks import shapes
from b3seg.vision.cue import STRIDE, Cue, Masks

if TYPE_CHECKING:
    from b3seg.vision.sam import SamImage

LEVELS = (0.0, -2.0, -4.0, -6.0)
LEAST_AREA = 12  # cells of a mask
MOST_BLOBS = 12
MOST_MASKS = 20
NO_CUE = Cue()
KINDRED = 0.8  # cosine between SAM's features of two things of a kind


def proposals(seen: SamImage, cues: Sequence[Cue], outlines: Sequence[Cue], keep: Cue = NO_CUE) -> Masks:
    """Distinct, well-drawn masks. `outlines` are cues with a tight box already; `keep` is a user's clicks.

    A small SAM doubts whole objects of several colours: they show in its logits, but below zero. So each
    steady level of a reading is outlined with a box and points and asked for again, which SAM does well.
    """
    rough = seen.masks(cues)
    blobs, steadiness = [], []
    for index, logits in enumerate(rough.logits):
        cue = cues[index * len(cues) // len(rough)]
        for level in LEVELS:
            blob = _blob(logits > level, cue)
            if LEAST_AREA <= blob.sum() < 0.97 * blob.size:
                blobs.append(blob)
                steadiness.append(
                    (blob & (logits > level + 0.7)).sum() / _blob(logits > level - 0.7, cue).sum()
                )
    steady = shapes.distinct(np.array(blobs), np.argsort(steadiness)[::-1], 0.7)[:MOST_BLOBS]
    again = [*outlines, *(outline(blobs[i]) for i in steady)]
    again = [replace(cue, on=[*keep.on, *cue.on], off=keep.off) for cue in again]
    masks = Masks.join([rough, seen.masks(again, single=True)]) if again else rough
    return _best_drawn(masks)


def with_wholes(seen: SamImage, masks: Masks, heat: Floats) -> Masks:
    """The masks, and what SAM makes of the warm ones taken together."""
    small = masks.logits > 0
    warmth = (small * heat).sum(axis=(1, 2)) / small.sum(axis=(1, 2))
    closed = np.array([shapes.edge_share(mask) < 0.1 for mask in small]) & (masks.finish > 0.6)
    unions = [small[closed & (warmth > level * warmth.max())].any(axis=0) for level in (0.25, 0.5, 0.75)]
    cues = [outline(shapes.pieces(ndimage.maximum_filter(u, 3), 1)[0] & u, 6) for u in unions if u.any()]
    return _best_drawn(Masks.join([masks, seen.masks(cues, single=True)])) if cues else masks


def _best_drawn(masks: Masks) -> Masks:
    small = masks.logits > 0
    usable = [i for i in np.argsort(-masks.finish) if small[i].sum() >= LEAST_AREA]
    return masks.take(shapes.distinct(small, usable, 0.8)[:MOST_MASKS])


def with_kin(seen: SamImage, seeds: Masks, alike: float = KINDRED) -> Masks:
    """Each seed that has others of its kind in the picture, joined with them."""
    groups = []
    for logits, quality in zip(seeds.logits, seeds.quality, strict=True):
        own = shapes.pieces(logits > 0, 1)[0]
        look = seen.looks(own[None])[0]
        echo = seen.echo(look)
        points = shapes.peaks(
            np.where(ndimage.maximum_filter(own, 7), -1, echo), alike * echo[own].mean(), 6, STRIDE
        )
        if not points:
            continue
        others = seen.masks([Cue([point]) for point in points])
        small = others.logits > 0
        areas = small.sum(axis=(1, 2)) / own.sum()
        kin = (others.finish > 0.8) & (areas > 0.15) & (areas < 4) & (seen.looks(small) @ look > alike)
        kin &= (small & own).sum(axis=(1, 2)) < 0.1 * own.sum()
        if kin.any():
            joined = np.maximum(logits, others.logits[kin].max(axis=0))
            groups.append(Masks(joined[None], np.array([(quality + others.quality[kin].mean()) / 2])))
    return Masks.join([seeds.take([]), *groups])


def outline(mask: Bools, points: int = 4) -> Cue:
    """A cue for a mask on the grid of SAM's logits."""
    return Cue(shapes.inner_points(mask, points, STRIDE), box=shapes.box_of(mask, STRIDE))


def _blob(mask: Bools, cue: Cue) -> Bools:
    """The piece under the cue's first point, or else the largest."""
    labels, _ = ndimage.label(mask)
    own = labels[int(cue.on[0][1] / STRIDE), int(cue.on[0][0] / STRIDE)] if cue.on else 0
    return labels == (own or 1 + np.bincount(labels.ravel(), minlength=2)[1:].argmax())
