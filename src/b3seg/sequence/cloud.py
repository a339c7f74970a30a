"""Splats as points with looks, which do not change when they move or turn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from b3seg import geometry
from b3seg.arrays import Bools, Floats, Ints
from b3seg.geometry import Ball
from b3seg.splats import SH_C0, Splats

# Two splats that differ by this much are not the same one.
COLOUR, LOG_SIZE, OPACITY = 0.3, 1.5, 0.9


@dataclass(frozen=True, eq=False)
class Cloud:
    rows: Ints  # [M], of the frame that it came from
    points: Floats  # float32 [M, 3]
    looks: Floats  # float32 [M, 5]: colour, log size and opacity, each over its tolerance

    @classmethod
    def of(cls, splats: Splats, rows: Ints) -> Cloud:
        """Without the broken rows."""
        looks, points = looks_of(splats, rows), splats.means.take(rows, axis=0)
        with np.errstate(over="ignore", invalid="ignore"):
            sound = np.isfinite(looks @ np.ones(5, np.float32) + np.einsum("ij,ij->i", points, points))
        cloud = cls(rows, points, looks)
        return cloud if sound.all() else cloud[sound]

    @classmethod
    def join(cls, clouds: Sequence[Cloud]) -> Cloud:
        return cls(
            *(np.concatenate([getattr(c, name) for c in clouds]) for name in ("rows", "points", "looks"))
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, picks: Ints | Bools) -> Cloud:
        index = np.flatnonzero(picks) if picks.dtype == bool else picks
        return Cloud(self.rows[index], self.points.take(index, axis=0), self.looks.take(index, axis=0))

    def moved(self, motion: Callable[[Floats], Floats]) -> Cloud:
        return replace(self, points=motion(self.points))

    def sample(self, count: int, weights: Floats | float = 1.0) -> Cloud:
        """Up to that many, the opaque ones first, in no order: any leading part is a sample too."""
        if not len(self):
            return self
        picks = np.unique(geometry.weighted_sample(self.masses * weights + 1e-9, count))
        return self[np.random.default_rng(0).permutation(picks)]

    def first(self, count: int) -> Cloud:
        return self[np.arange(min(count, len(self)))]

    @cached_property
    def masses(self) -> Floats:
        """[M]: the opacities."""
        return self.looks[:, 4] * np.float32(OPACITY)

    @cached_property
    def mass(self) -> float:
        return float(self.masses.sum(dtype=np.float64))

    @cached_property
    def ball(self) -> Ball:
        """Round the centre of mass, strays aside."""
        some = self.sample(4000)
        lengths = geometry.distances(some.points, np.median(some.points, axis=0))
        centre = some.points[lengths <= 2 * np.quantile(lengths, 0.9)].mean(axis=0, dtype=np.float64)
        spread = np.quantile(geometry.distances(some.points, centre), 0.95)
        return Ball(centre, float(max(spread, np.exp(LOG_SIZE * np.median(some.looks[:, 3])))))


def looks_of(splats: Splats, rows: Ints) -> Floats:
    looks, sizes = np.empty((len(rows), 5), np.float32), splats.log_scales.take(rows, axis=0)
    looks[:, :3] = (0.5 + SH_C0 * splats.sh_dc.take(rows, axis=0)).clip(-0.2, 1.2) / COLOUR
    looks[:, 3] = np.maximum(np.maximum(sizes[:, 0], sizes[:, 1]), sizes[:, 2]) / LOG_SIZE
    looks[:, 4] = expit(splats.opacity_logits.take(rows)) / OPACITY
    return looks


def thinned(rows: Ints, share: float) -> Ints:
    """That share of the rows, evenly, by a rule that no pattern in a file's order follows."""
    return rows if share >= 1 else rows[rows.astype(np.uint32) * np.uint32(2654435769) < share * 2**32]
