"""A close look for the object that some words name."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from b3seg.arrays import Floats
from b3seg.belief import Shot
from b3seg.masks import shapes
from b3seg.masks.objectness import Relief, laden, objectness, scattered
from b3seg.masks.proposals import outline, proposals, with_wholes
from b3seg.search.correction import Correction
from b3seg.search.glance import Glance
from b3seg.search.heat import centred_heat, heat_cues, heat_fit
from b3seg.search.look import Look
from b3seg.search.nouns import number_fit, with_dish, with_groups
from b3seg.search.survey import Survey
from b3seg.search.words import Words
from b3seg.vision.cue import Masks

if TYPE_CHECKING:
    from b3seg.vision.sam import Sam, SamImage
    from b3seg.vision.siglip import Siglip

LADEN = 3.0  # log-odds against a holder with its load
DISH = -7.5  # the logit from which a cut-out may be of a dish
SERVED = 8.0  # log-odds against that dish, if the words name what is on it
WALL = 8.0  # log-odds against a mask that is all bare wall
ASSURED = 2.5  # logits: a user who corrects a selection has seen the thing there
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
        heat = centred_heat(glance, self.words)
        hot = np.flatnonzero((silhouettes * heat).max(axis=(1, 2), initial=0) > 0.5)
        known = earlier.carried_to(relief, 3) if earlier else []
        known += list(silhouettes[shapes.distinct(silhouettes, hot, 0.6)[:3]])
        seen = self.sam.look(relief.image)
        masks = proposals(seen, heat_cues(heat), [outline(mask) for mask in known])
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
                + heat_fit(masks, heat, self.words.names_person)
                + (0.3 if self.words.part else 0.1) * pooled
            )

        scores = rate(masks) - scattered(masks)
        if self.words.plural:
            masks = with_groups(seen, masks, scores, bool(self.words.count))
            scores = rate(masks) + number_fit(masks, self.words.count)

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
            if words.served:
                dishes = top[logits(vectors, words.dishes).max(axis=1) > DISH]
                scores -= SERVED * with_dish(seen, masks, dishes)
        shown, (named, fit) = list(alone), np.transpose(list(alone.values()))
        scores[shown] += 0.4 * (fit - fit.mean())
        # A table is easier to tell with things on it than with holes in their place.
        own = named.max() if words.holder else named[scores[shown].argmax()]
        return Look.ranked(
            relief, masks, scores, (float(own) + glanced) / 2 + ASSURED * bool(self.correction)
        )
