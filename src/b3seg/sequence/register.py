"""Lay a sample of one frame over the next: iterated closest points in place and looks, coarse to fine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from b3seg import geometry
from b3seg.arrays import Floats
from b3seg.sequence.cloud import Cloud
from b3seg.sequence.motion import Rigid, Warp, best_fits
from b3seg.sequence.nearest import Grid

SAMPLES = 3000
FEW = 300  # of them are enough for a rigid motion
REACHES = (1 / 2, 1 / 4, 1 / 8, 1 / 16)  # within which a match is looked for, in radii
STIFFNESS = (0.5, 0.3, 0.18)  # how far round a node the matches count, in radii, at the finer reaches
NODES = 64
STEPS = 5  # at each reach
FINALISTS = 3
SNUG = 0.985  # the share matched at which bending would gain nothing


@dataclass(frozen=True, eq=False)
class Fit:
    rigid: Rigid
    share: float  # of the sample that found a match
    closeness: float  # from 0 to 1; it tells a good fit from a better one
    warp: Warp | None = None

    def __call__(self, points: Floats) -> Floats:
        return (self.warp or self.rigid)(points)


@dataclass(frozen=True, eq=False)
class Registration:
    sample: Cloud
    target: Cloud
    radius: float
    finest: float = 0.0  # the least reach that the spacing of the splats allows

    def rigid(self, starts: Sequence[Rigid]) -> Fit:
        """The best fit from any of the starts. Of equals, the earlier."""
        few, motions = self.sample.first(FEW), list(starts)
        for level, grid in enumerate(self._grids):
            if level == 2 and len(motions) > FINALISTS:
                ranks = np.argsort([-rated(few, grid, each).closeness for each in motions])
                motions = [motions[index] for index in sorted(ranks[:FINALISTS])]
            some = few.first(FEW // 3) if len(motions) > FINALISTS else few
            motions = [settled(some, grid, each) for each in motions]
        fits = [self.rated(each) for each in motions]
        return next(fit for fit in fits if fit.closeness >= max(each.closeness for each in fits) - 0.01)

    def bent(self, fit: Fit) -> Fit:
        """The fit with each part of the sample free to move on its own, if that is better."""
        if fit.share > SNUG:
            return fit
        sample, matrix = self.sample, np.column_stack([fit.rigid.turn, fit.rigid.shift])
        nodes = _spread(sample.points[:1000], NODES)
        warp = Warp(nodes, self.radius, np.repeat(matrix[None], len(nodes), axis=0))
        gaps = warp.gaps(sample.points).T
        for grid, stiffness in zip(self._grids[1:], STIFFNESS, strict=True):
            sway = np.exp(-(gaps / (2 * stiffness**2)).clip(0, 40))
            for _ in range(STEPS - 1):
                ends, weights = _matches(sample.moved(warp), grid)
                warp = replace(warp, matrices=best_fits(sample.points, ends, sway * weights))
        loose = self.rated(fit.rigid, warp)
        return loose if loose.closeness > fit.closeness else fit

    def rated(self, motion: Rigid, warp: Warp | None = None) -> Fit:
        return rated(self.sample, self._grids[-1], motion, warp)

    @cached_property
    def _grids(self) -> list[Grid]:
        return [Grid(self.target, max(reach * self.radius, self.finest), 64) for reach in REACHES]


def settled(sample: Cloud, grid: Grid, motion: Rigid) -> Rigid:
    """A few steps from that motion towards the nearest fit."""
    for _ in range(STEPS):
        moved = sample.moved(motion)
        motion = Rigid.fitted(sample.points, *_matches(moved, grid))
        if np.abs(motion(sample.points) - moved.points).max() < 0.01 * grid.cell:
            break
    return motion


def _matches(moved: Cloud, grid: Grid) -> tuple[Floats, Floats]:
    """Where each point should go, and how much it counts. One without a match would slightly rather stay."""
    found, costs = grid.nearest(moved)
    ends = moved.points.copy()
    ends[found >= 0] = grid.cloud.points[found[found >= 0]]
    return ends, (1 - costs) ** 2 + 0.003


def rated(sample: Cloud, grid: Grid, motion: Rigid, warp: Warp | None = None) -> Fit:
    found, costs = grid.nearest(sample.moved(warp or motion))
    return Fit(motion, float(np.mean(found >= 0)), float(1 - costs.mean()), warp)


def _spread(points: Floats, count: int) -> Floats:
    """Some of the points, each the farthest from those before it."""
    picks, gaps = [0], np.full(len(points), np.inf)
    for _ in range(min(count, len(points)) - 1):
        gaps = np.minimum(gaps, geometry.distances(points, points[picks[-1]]))
        picks.append(int(gaps.argmax()))
    return points[picks]
