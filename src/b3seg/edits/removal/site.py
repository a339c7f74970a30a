"""An object and its surroundings, in a frame where the object fills the unit ball."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from b3seg.arrays import Bools, Floats, Ints
from b3seg.geometry import Ball, clumps, enclosing, enclosing_most, weighted_sample
from b3seg.raster import Rasteriser
from b3seg.splats import SH_C0, Splats

SPAN = 3.0  # how far the surroundings reach
_FEWEST = 12  # splats; fewer have no shape to speak of
_SAMPLES = 8000


@dataclass(frozen=True, eq=False)
class Site:
    ball: Ball  # round the object, in the scene's frame
    rows: Ints  # the scene's row for each of `around`
    around: Rasteriser  # the unselected splats
    body: Rasteriser  # the selected ones

    @cached_property
    def colours(self) -> Floats:
        return colours_of(self.around.splats)

    @cached_property
    def sizes(self) -> Floats:
        """The longest standard deviation of each of `around`."""
        return _sizes(self.around.splats)

    @cached_property
    def fineness(self) -> float:
        """The size of the object's splats, which tells how finely things are captured here."""
        return max(float(np.median(_sizes(self.body.splats))), 0.015)

    @cached_property
    def outline(self) -> Floats:
        """[M, 3]: a sample of the object's centres."""
        return self.body.means[weighted_sample(self.body.opacities, 1000)]


def _sizes(splats: Splats) -> Floats:
    a, b, c = splats.log_scales.T
    return np.exp(np.maximum(np.maximum(a, b), c))


def colours_of(splats: Splats) -> Floats:
    """[N, 3], averaged over all directions."""
    return (0.5 + SH_C0 * splats.sh_dc).clip(0)


def matte(*columns: Floats) -> Splats:
    """Splats without the higher bands: a surface is judged from straight above, where few cameras were."""
    means, log_scales, wxyz, opacity_logits, sh_dc = (np.asarray(column, np.float32) for column in columns)
    return Splats(means, log_scales, wxyz, opacity_logits, sh_dc, np.empty((len(means), 3, 0), np.float32))


def sites(scene: Splats, rows: Ints, selected: Bools) -> Iterator[Site]:
    """One for each separate thing among the selected `rows`."""
    rows = rows[scene.opacity_logits[rows] > -4]
    for ball in _balls(scene.means[rows[:: len(rows) // _SAMPLES + 1]]):
        near = np.flatnonzero(ball.holds(scene.means, SPAN) & scene.drawable & ~selected)
        own = rows[ball.holds(scene.means[rows], 1.3)]
        if len(near):
            yield Site(ball, near, _local(scene, near, ball), _local(scene, own, ball))


def _balls(points: Floats) -> list[Ball]:
    if len(points) < _FEWEST:
        return []
    whole = enclosing(points)
    if not whole.radius > 0:
        return []
    labels = clumps(points, Ball(whole.centre, 1.01 * whole.radius), 24)
    counts = np.bincount(labels)
    large = np.flatnonzero(counts >= max(_FEWEST, 0.01 * len(points)))
    # Splats that are few and far apart fall into no clumps, and are still one thing.
    groups = [points[labels == n] for n in large] if counts[large].sum() > 0.8 * len(points) else [points]
    balls = [enclosing_most(group, 0.97, slack=1.3) for group in groups]
    while pair := next((pair for pair in combinations(balls, 2) if _close(*pair)), None):
        balls = [ball for ball in balls if ball not in pair] + [pair[0].joined(pair[1])]
    return [ball for ball in balls if ball.radius > 0]


def _close(first: Ball, second: Ball) -> bool:
    return first.reaches(second, 1 + 1.5 * second.radius / max(first.radius, 1e-30))


def _local(scene: Splats, rows: Ints, ball: Ball) -> Rasteriser:
    columns = scene.means, scene.log_scales, scene.wxyz, scene.opacity_logits, scene.sh_dc
    means, log_scales, *others = (column.take(rows, axis=0) for column in columns)
    means = (means - ball.centre.astype(np.float32)) / np.float32(ball.radius)
    return Rasteriser(matte(means, (log_scales - np.float32(np.log(ball.radius))).clip(-12, 4), *others))
