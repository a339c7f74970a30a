"""A close look for the object that some words name."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from b3seg.arrays import Bools, Floats, Ints
from b3seg.belief import Shot
from b3seg.masks import shapes
from b3seg.masks.objectness import Relief, laden, objectness, scattered
from b3seg.masks.proposals import KINDRED, outline, proposals, with_kin, with_wholes
from b3seg.search.correction import Correction
from b3seg.search.glance import Glance
from b3seg.search.look import Look
from b3seg.search.survey import Survey
from b3seg.search.words import Words
from b3seg.vision.cue import STRIDE, Cue, Masks

if TYPE_CHECKING:
    from b3seg.vision.sam import Sam, SamImage
    from b3seg.vision.siglip import Siglip

PLURAL = 4.0  # log-odds for each doubling of a mask's pieces, when the noun is plural
LADEN = 3.0  # log-odds against a holder with its load
DISH = -7.5  # the logit from which a cut-out may be of a dish
FOREIGN = 0.62  # the cosine of SAM's features, below which it is not of a piece with the food
SERVED = 8.0  # log-odds against that dish, if the words name what is on it
SETTING = 0.7  # log-odds for each logit by which a mask looks more like a surface than the thing
WALL = 8.0  # log-odds against a mask that is all bare wall
ASSURED = 2.5  # logits: a user who corrects a selection has seen the thing there
AKIN = 0.65  # the cosine of SAM's features for things of a kind, when they are counted
CUT_OUTS = 3  # masks that are shown to the text model alone


@dataclass(frozen=True, eq=False)
class WordLooker:
    words: Words
    survey: Survey
    sam: Sam
    siglip: Siglip
    correction: Correction | None = None

    def look(self, shot: Shot, earlier: Look | None) -> Look | None:
        relief, phrase = Relief.of(shot), self.words.phrase
        glance, silhouettes = (
            Glance(relief.image, relief.alpha, self.siglip),
            relief.silhouettes(self.survey.layout.things),
        )
        heat = glance.heat(phrase)
        if self.words.part:
            heat = np.minimum(glance.heat(self.words.focus), 1.5 * heat)  # the part, on its owner
        # The place that led here is in the middle, and a second instance may be at the side.
        offsets = np.indices(relief.depth.shape) / len(relief.depth) - 0.5
        heat = (heat * np.exp(-2.5 * (offsets**2).sum(axis=0))).clip(0) + 1e-6
        heat /= heat.max()
        hot = np.flatnonzero((silhouettes * heat).max(axis=(1, 2), initial=0) > 0.5)
        known = earlier.carried_to(relief, 3) if earlier else []
        known += list(silhouettes[shapes.distinct(silhouettes, hot, 0.6)[:3]])
        seen = self.sam.look(relief.image)
        masks = proposals(seen, _heat_cues(heat), [outline(mask) for mask in known])
        if not len(masks):
            return None
        masks = with_wholes(seen, masks, heat)

        wall = relief.wall(self.survey.up) & (not self.words.names_surface)

        def rate(masks: Masks) -> Floats:
            pooled = glance.logits(masks.logits > 0, self.words.focus)
            shape = objectness(masks, relief, silhouettes, self.survey.up, whole=not self.words.part)
            shape -= WALL * ((masks.logits > 0) & wall).sum(axis=(1, 2)) / (masks.logits > 0).sum(axis=(1, 2))
            if self.words.holder:
                shape -= LADEN * laden(masks, relief, self.survey.up)
            return (
                shape
                + _heat_fit(masks, heat, self.words.names_person)
                + (0.3 if self.words.part else 0.1) * pooled
            )

        scores = rate(masks) - scattered(masks)
        if self.words.plural:
            seeds = masks.take(np.argsort(-scores)[:5])
            # A count says when enough are gathered, so less alike things may be tried too.
            kin = [with_kin(seen, seeds, alike) for alike in (KINDRED, AKIN)[: 1 + bool(self.words.count)]]
            masks = Masks.join([*kin, masks])
            masks = masks.take(shapes.distinct(masks.logits > 0, range(len(masks)), 0.92))
            counts = np.array([len(shapes.pieces(logits > 1, 0.1)) for logits in masks.logits]).clip(1)
            wanted = self.words.count
            scores = rate(masks) + PLURAL * (
                -1.5 * np.abs(np.log2(counts / wanted)) if wanted else np.log2(counts.clip(1, 6))
            )

        if self.correction:
            fit = np.flatnonzero(self.correction.objections(shot, masks) == 0)
            if not len(fit):
                return None
            masks, scores = masks.take(fit), scores[fit]
        return self._ranked(seen, relief, masks, scores, glance.score(phrase))

    def _ranked(self, seen: SamImage, relief: Relief, masks: Masks, scores: Floats, glanced: float) -> Look:
        """Show the text model the best few masks alone; and the next best, if it objects to those."""
        words, logits, alone = self.words, self.siglip.logits, dict[int, tuple[float, float]]()
        for _ in range(2):
            top = np.argsort(-scores)[:CUT_OUTS]
            if top[0] in alone:
                break
            if not words.holder:
                top = top[scores[top] > scores.max() - 2.5]  # the text model seldom overturns a wider gap
            top = top[[index not in alone for index in top]]
            vectors = self.siglip.embed(
                [shapes.cut_out(relief.image, masks.full(i), self.siglip.size) for i in top]
            )
            named, fit = logits(vectors, np.stack([words.phrase, words.focus])).T
            alone.update(zip(top.tolist(), zip(named, fit, strict=True), strict=True))
            if not words.names_surface:  # the wall that a painting hangs on, or the sofa under a cushion
                scores[top] -= SETTING * (logits(vectors, words.surfaces).max(axis=1) - fit + 2).clip(0, 6)
            if words.served:
                scores -= SERVED * self._dishes(seen, masks, top, vectors)
        shown, (named, fit) = list(alone), np.transpose(list(alone.values()))
        scores[shown] += 0.4 * (fit - fit.mean())
        # A table is easier to tell with things on it than with holes in their place.
        own = named.max() if words.holder else named[scores[shown].argmax()]
        return Look.ranked(
            relief, masks, scores, (float(own) + glanced) / 2 + ASSURED * bool(self.correction)
        )

    def _dishes(self, seen: SamImage, masks: Masks, top: Ints, vectors: Floats) -> Bools:
        """[M]: the masks that hold most of a dish, if one of the best shows one with something on it."""
        small, found = masks.logits > 0, np.zeros(len(masks), bool)
        on_it = shapes.nested(small, 2) & (masks.finish > 0.8)[:, None]
        for dish in top[self.siglip.logits(vectors, self.words.dishes).max(axis=1) > DISH]:
            food = small[on_it[:, dish]].any(axis=0)
            bare = small[dish] & ~food
            if food.any() and bare.sum() > 0.3 * small[dish].sum():
                kinds = seen.looks(np.array([food, bare]))
                found |= (kinds[0] @ kinds[1] < FOREIGN) & (
                    (small & bare).sum(axis=(1, 2)) > 0.5 * bare.sum()
                )
        return found


def _heat_fit(masks: Masks, heat: Floats, person: bool) -> Floats:
    """[M] log-odds: a mask should hold the heat, and not be a warm object joined to a cold one."""
    small = masks.logits > 0
    flat = small.reshape(len(masks), -1).astype(np.float32)
    areas, held = flat.sum(axis=1), flat @ heat.ravel()
    caught = flat @ heat.ravel() ** 2 / (heat**2).sum()
    warmth = held / areas
    if person:  # only the face is warm, and a picture round it crops the body
        return (
            np.log(caught + 0.02) + np.log(areas) + 9 * np.sqrt([shapes.edge_share(mask) for mask in small])
        )
    # [i, j]: what mask j has beyond its part i.
    extra = np.maximum(areas - shapes.shared(small, small), 1)
    extra_warmth = (held - np.einsum("ip,jp->ij", flat * heat.ravel(), flat)) / extra
    cold = 1 - (extra_warmth / (warmth[:, None] + 0.05)).clip(0, 1)
    part = ((masks.finish - 0.65) / 0.25).clip(0, 1) * warmth / warmth.max()
    padding = (shapes.nested(small) * part[:, None] * cold * np.minimum(3 * extra / areas, 1)).max(axis=0)
    excess = np.maximum(np.log(areas / (2 * (heat > 0.5).sum())), 0)
    return np.log(caught + 0.02) + 0.5 * warmth + 0.6 * np.log(warmth + 0.02) - 2.8 * padding - 0.4 * excess


def _heat_cues(heat: Floats) -> list[Cue]:
    points = shapes.peaks(heat, 0.3, 4, STRIDE)
    middle = len(heat) * STRIDE / 2
    cues = [Cue([point]) for point in [*points, (middle, middle)]]
    cues += [Cue(points[:1], box=shapes.box_of(shapes.hottest(heat, level), STRIDE)) for level in (0.3, 0.6)]
    return [*cues, Cue(points[:3])] if len(points) > 1 else cues
