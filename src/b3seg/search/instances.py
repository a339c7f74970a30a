"""More things that the same words name: how many the search saw, and their first masks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from b3seg import geometry
from b3seg.arrays import Floats, Ints
from b3seg.belief import Shot
from b3seg.camera import Camera
from b3seg.geometry import Ball
from b3seg.masks import shapes
from b3seg.search.finder import FOUND, Match, verified
from b3seg.search.glance import WORTH_A_LOOK
from b3seg.search.look import Look
from b3seg.search.naming import WordLooker
from b3seg.search.survey import Snapshot
from b3seg.search.weigh import shot_of
from b3seg.search.words import Words

WEAKER = 2.5  # logits by which another instance may trail the best
ON_IT = 0.25  # this and the next two are in radii of an instance
APART = 1.5
HALO = 3.0
MISSES = 4  # leads in a row that come to nothing, before the search ends


@dataclass(frozen=True, eq=False)
class Lead:
    score: float  # the text model's logit for the window round it
    point: Floats
    source: Camera


def leads_in(snapshots: Iterable[Snapshot], words: Words) -> list[Lead]:
    """Every warm spot of the pictures, best first."""
    leads = []
    for snapshot in snapshots:
        glance, relief = snapshot.glance, snapshot.relief
        if glance.score(words.phrase) < WORTH_A_LOOK:
            continue
        heat = glance.heat(words.phrase) * np.isfinite(relief.depth)
        spots = np.zeros((len(peaks := shapes.peaks(heat, 0.4, 8)), *heat.shape), bool)
        for spot, (x, y) in zip(spots, peaks, strict=True):
            spot[int(y), int(x)] = True
        if len(spots):
            windows = np.array([shapes.grown(spot, len(heat) // 6) for spot in spots])
            for spot, score in zip(spots, glance.logits(windows, words.phrase), strict=True):
                ball = relief.ball_of(shapes.grown(spot, 1))
                leads += [Lead(float(score), ball.centre, relief.shot.camera)] if ball else []
    return sorted(leads, key=lambda lead: -lead.score)


def count_others(snapshots: Sequence[Snapshot], words: Words, means: Floats, rows: Ints) -> int:
    """An estimate from the pictures that the search made anyway. `rows` are those of the one it found."""
    found, leads = _Found(means[rows]), leads_in(snapshots, words)
    best = max((lead.score for lead in leads if found.holds(lead.point)), default=0)
    others: list[Ball] = []
    for lead in leads:
        place = Ball(lead.point, found.ball.radius)
        fresh = not found.holds(lead.point) and not any(other.reaches(place, APART) for other in others)
        if fresh and lead.score > max(FOUND, best - WEAKER) and not found.may_explain(lead):
            others.append(place)
    return len(others)


class Instances:
    """Follows the leads of a whole survey, blind to what has been taken."""

    def __init__(self, looker: WordLooker, snapshots: Iterable[Snapshot], best: float) -> None:
        self.words = looker.words
        self._looker, self._least = looker, max(FOUND, best - WEAKER)
        self._leads = [lead for lead in leads_in(snapshots, looker.words) if lead.score > WORTH_A_LOOK]
        self._found: list[_Found] = []
        self._taken = np.zeros(len(looker.survey.layout.raster), bool)
        self._tried: list[Ball] = []

    def take(self, rows: Ints) -> None:
        self._taken[rows] = True
        self._found.append(_Found(self._looker.survey.layout.raster.means[rows]))

    def next(self) -> Match | None:
        survey, misses = self._looker.survey, 0
        radius = float(np.median([found.ball.radius for found in self._found]))
        while self._leads and misses < MISSES:
            lead = self._leads.pop(0)
            place = Ball(lead.point, 1.6 * radius)
            if any(f.holds(lead.point) for f in self._found) or any(b.reaches(place) for b in self._tried):
                continue
            self._tried.append(Ball(lead.point, 0.5 * radius))
            look = self._look(shot_of(survey.layout, place, lead.source, survey.up), None)
            if look and look.presence > self._least - 1:
                match = verified(look, lead.source, self._look, survey, not self.words.part)
                if match.presence > self._least:
                    return match
            misses += 1
        return None

    def _look(self, shot: Shot, earlier: Look | None) -> Look | None:
        free = np.flatnonzero(~self._taken[shot.raster.rows])
        setback = None if shot.setback is None else shot.setback[free]
        return self._looker.look(replace(shot, raster=shot.raster.subset(free), setback=setback), earlier)


class _Found:
    def __init__(self, means: Floats) -> None:
        points = means[:: max(1, len(means) // 3000)]
        self.ball, self._tree = geometry.enclosing_most(points, 0.98), KDTree(points)

    def may_explain(self, lead: Lead) -> bool:
        """The text model parks what it knows of a thing in the patches round it, so those are warm too."""
        camera = lead.source
        pixels, depths = camera.project(self._tree.data)
        shown = (depths > camera.near) & ((pixels >= 0) & (pixels < (camera.width, camera.height))).all(
            axis=1
        )
        return bool(shown.mean() > 0.1 and self._tree.query(lead.point)[0] < HALO * self.ball.radius)

    def holds(self, point: Floats) -> bool:
        return bool(self._tree.query(point)[0] <= ON_IT * self.ball.radius)
