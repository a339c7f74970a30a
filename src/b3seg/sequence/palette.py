"""Histograms of looks, which tell where a thing may be and how it is turned without any first guess."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from b3seg import geometry
from b3seg.arrays import Bools, Floats, Ints
from b3seg.geometry import Ball
from b3seg.sequence.cloud import COLOUR, LOG_SIZE, Cloud
from b3seg.sequence.motion import Rigid, squared_gaps

ALIKE = 0.4  # the likeness from which a place is worth keeping an eye on
TWIN = 0.7  # and from which it may be a copy
MOST_PLACES = 12
_SHAPE = (8, 11, 11, 7)  # lightness, two hues, size


@dataclass(frozen=True, eq=False)
class Place:
    centre: Floats
    likeness: float  # the share of the thing's looks that is found there


class Palette:
    """The looks of one thing."""

    def __init__(self, thing: Cloud, share: float = 1.0) -> None:
        """`thing` is that share of its splats."""
        self.thing, self._size = thing, float(np.median(thing.looks[:, 3]))
        self._bins = self.bins(thing)
        self.counts = _histogram(self._bins, thing.masses / share)

    def bins(self, cloud: Cloud) -> Ints:
        red, green, blue = cloud.looks[:, :3].T * np.float32(COLOUR)
        light, size = (red + green + blue) / 3, (cloud.looks[:, 3] - self._size) * LOG_SIZE
        traits = 8 * light, 10 * (red - blue) + 5.5, 20 * (green - light) + 5.5, size / 0.7 + 3.5
        return np.asarray(np.ravel_multi_index(np.array(traits, np.int32), _SHAPE, mode="clip"))

    def overlap(self, other: Cloud) -> float:
        """From 0 to 1: how alike their colours roughly are, whatever the number and size of their splats."""
        both = np.reshape([self.counts, _histogram(self.bins(other), other.masses)], (2, *_SHAPE)).sum(axis=4)
        both = ndimage.gaussian_filter(both, 0.7, axes=(1, 2, 3)).reshape(2, -1)
        return float((both / (both.sum(axis=1, keepdims=True) + 1e-30)).min(axis=0).sum())

    def pose_in(self, other: Cloud, weights: Floats) -> Rigid:
        """The motion that takes the middle of each look to where it is in the other cloud."""
        starts, own = _middles(self.thing.points, self._bins, self.thing.masses)
        ends, theirs = _middles(other.points, self.bins(other), other.masses * weights)
        trust = np.minimum(own / (own.sum() + 1e-30), theirs / (theirs.sum() + 1e-30)) + 1e-30
        motion = Rigid.fitted(starts, ends, trust)
        for _ in range(4):  # a look that something else shares has its middle elsewhere
            errors = np.linalg.norm(motion(starts) - ends, axis=1) / self.thing.ball.radius
            motion = Rigid.fitted(starts, ends, trust / (1 + (errors / 0.05) ** 2))
        return motion


class Votes:
    """How much each splat of a frame's sample speaks for a thing: the thing's share of the splats like it."""

    def __init__(self, palette: Palette, sample: Cloud, share: float) -> None:
        """`sample` is that share of the frame's splats."""
        self.palette, self.sample = palette, sample
        self._bins, self._masses = palette.bins(sample), sample.masses / share
        self._worth = np.minimum(palette.counts / (_histogram(self._bins, self._masses) + 1e-9), 1)

    def of(self, cloud: Cloud) -> Floats:
        return self._worth[self.palette.bins(cloud)]

    def places(self, radius: float, taken: Bools) -> list[Place]:
        """Where the thing or its like may be, the likeliest first. Rows that are `taken` [N] have no vote."""
        points, masses = self.sample.points, self._masses * ~taken[self.sample.rows]
        if not (votes := masses * self._worth[self._bins]).any():
            return []
        voters, places = points[geometry.weighted_sample(votes, 2000)], []
        centres = np.array(peaks(voters, radius))
        owners = squared_gaps(voters - centres[0], centres - centres[0]).argmin(axis=1)
        for number, centre in enumerate(centres):
            near = np.flatnonzero(Ball(centre, radius).holds(points, 2.1))
            own = voters[(owners == number) & Ball(centre, radius).holds(voters, 2)]
            found = []
            # Two that stand close together make one peak between them.
            if len(own) / len(voters) * votes.sum() > 1.5 * self.palette.counts @ self._worth:
                found = self._rated(_halves(own), near, masses, radius)
            if not (found and min(place.likeness for place, _ in found) > TWIN):
                found = self._rated(centre[None], near, masses, radius)
            for place, inside in found:
                if place.likeness > ALIKE:
                    places.append(place)
                    masses[inside] = 0
        return sorted(places, key=lambda place: -place.likeness)

    def _rated(self, centres: Floats, near: Ints, masses: Floats, radius: float) -> list[tuple[Place, Ints]]:
        """Each centre as a place, with its share of the splats `near`."""
        gaps = np.array([geometry.distances(self.sample.points[near], centre) for centre in centres])
        wanted, rated = self.palette.counts, []
        for centre, own in zip(centres, gaps, strict=True):
            inside = near[own <= np.minimum(gaps.min(axis=0), 1.1 * radius)]
            found = np.minimum(_histogram(self._bins[inside], masses[inside]), wanted)
            rated.append((Place(centre, float(found @ self._worth / (wanted @ self._worth))), inside))
        return rated


def _halves(points: Floats) -> Floats:
    """[2, 3]: the middles of the two halves of some points, cut across their longest extent."""
    middle = points.mean(axis=0, dtype=np.float64)
    along = (points - middle) @ np.linalg.eigh(np.cov(points.T, ddof=0))[1][:, -1]
    ordered = points[np.argsort(along)].astype(np.float64)
    return np.array(
        [ordered[: (len(points) + 1) // 2].mean(axis=0), ordered[len(points) // 2 :].mean(axis=0)]
    )


def peaks(points: Floats, radius: float) -> list[Floats]:
    """Centres of the balls that hold most of the points, by mean shift, and at least a radius apart."""
    origin = np.median(points, axis=0).astype(np.float64)
    points = (points - origin) / radius
    centres = points[np.random.default_rng(0).integers(len(points), size=80)]
    for _ in range(6):
        inside = (squared_gaps(centres, points) < 1.2).astype(np.float64)
        counts = inside.sum(axis=1)
        centres = inside @ points / np.maximum(counts, 1)[:, None]
    kept: list[Floats] = []
    for centre in centres[np.argsort(-counts)]:
        if len(kept) < MOST_PLACES and all(np.linalg.norm(centre - other) > 1 for other in kept):
            kept.append(centre)
    return [origin + radius * peak for peak in kept]


def _histogram(bins: Ints, masses: Floats) -> Floats:
    counts = np.bincount(bins, masses, np.prod(_SHAPE)).astype(np.float64)
    return ndimage.gaussian_filter(counts.reshape(_SHAPE), 0.5).ravel()


def _middles(points: Floats, bins: Ints, masses: Floats) -> tuple[Floats, Floats]:
    totals = _histogram(bins, masses)
    sums = np.column_stack([_histogram(bins, masses * axis.astype(np.float64)) for axis in points.T])
    return sums / (totals[:, None] + 1e-30), totals
