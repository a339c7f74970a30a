"""What the shape of a scene says about where to look. Nothing here depends on its axes, scale or origin."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from b3seg import geometry
from b3seg.arrays import Floats
from b3seg.camera import perpendicular, unit
from b3seg.geometry import Ball
from b3seg.raster import Rasteriser
from b3seg.search.clusters import Cluster, clusters

SAMPLES = 100_000
PLACES = 160
LEAST_WIDTH = 8  # in splat sizes: a smaller ball is a blur


class Layout:
    def __init__(self, raster: Rasteriser, region: Ball | None = None) -> None:
        """Of the whole scene, or of the splats in a region of it."""
        self.raster = raster
        part = raster if region is None else raster.around(region.centre, region.radius)
        self.count = len(part)
        rows = part.rows[np.unique(geometry.weighted_sample(part.opacities * (part.reach >= 0), SAMPLES))]
        self.points = raster.means[rows]
        # Splats are small where the photographs were taken from close by, which is where the subject is.
        self._sizes = np.maximum(raster.reach[rows] / 3, 1e-30)
        self._detail = np.clip(np.median(self._sizes) / self._sizes, 0.01, 2)
        few = self.points[geometry.weighted_sample(self._detail, 4000)]
        lengths = geometry.distances(few, geometry.middle(few))
        ball = geometry.enclosing(few[lengths <= min(np.quantile(lengths, 0.97), 3 * np.median(lengths))])
        # The part of the scene that matters, without sky shells and floaters.
        self.core = Ball(ball.centre, max(ball.radius, 3 * float(np.median(self._sizes)), 1e-9))

    @cached_property
    def things(self) -> list[tuple[Ball, Floats]]:
        """Clumps that may be objects, each with some of its points; the most distinct first."""

        def worth(cluster: Cluster) -> float:
            detail = self._detail[cluster.members]
            return cluster.lifetime * detail.sum() ** 0.25 * detail.mean() ** 0.5

        found: list[tuple[Ball, Floats]] = []
        for cluster in sorted(clusters(self.points), key=worth, reverse=True)[:250]:
            members = cluster.members[:: max(1, len(cluster.members) // 300)]
            points = self.points[members]
            lengths = geometry.distances(points, points.mean(axis=0))
            most, nearly_all = np.quantile(lengths, [0.7, 0.99])
            points = points[lengths <= min(2 * most, nearly_all)]
            ball = geometry.enclosing(points)
            fair = LEAST_WIDTH * np.median(self._sizes[members]) < ball.radius < 0.6 * self.core.radius
            if (
                fair
                and self.core.reaches(ball, 1.5)
                and not any(self._repeats(ball, other) for other, _ in found)
            ):
                found.append((ball, points))
        return found

    def _repeats(self, ball: Ball, other: Ball) -> bool:
        """Whether a ball is much the same as another, or a detail of one that is small itself."""
        detail = ball.radius < other.radius < 0.04 * self.core.radius and other.reaches(ball)
        return detail or ball.resembles(other, 0.3)

    def thing_round(self, spot: Ball) -> Ball | None:
        """The most distinct thing, if any, of which a spot may be a part."""
        balls = (ball for ball, _ in self.things[:32])
        return next(
            (ball for ball in balls if 1.5 < ball.radius / spot.radius < 5 and ball.reaches(spot)), None
        )

    def axes(self, up: Floats | None = None) -> Floats:
        """The principal directions as rows, longest last; with `up`, those of the plan."""
        offsets = self.points[::20] - self.core.centre
        offsets = offsets[np.linalg.norm(offsets, axis=1) <= self.core.radius] / self.core.radius
        if up is not None:
            offsets -= np.outer(offsets @ up, up)
        return np.linalg.eigh(offsets.T @ offsets)[1].T

    def side(self, up: Floats) -> Floats:
        """A level direction that turns with the scene."""
        longest = self.axes(up)[-1]
        return unit(np.cross(up, longest)) if abs(longest @ up) < 0.9 else perpendicular(up)

    @cached_property
    def places(self) -> list[Ball]:
        """Where a survey looks, in order: the whole from two sides, then things and tiles by turns."""
        places = [self.core] * 2
        things = (Ball(ball.centre, 1.15 * ball.radius) for ball, _ in self.things)
        tiles = iter(self._tiles())
        for turn in range(3 * PLACES):
            source = things if turn % (2 if turn < 24 else 3) == 0 else tiles
            fresh = (ball for ball in source if not any(ball.resembles(other, 0.5) for other in places))
            if len(places) < PLACES and (ball := next(fresh, None)):
                places.append(ball)
        return places

    def _tiles(self) -> list[Ball]:
        """Balls that cover the scene again and again, each time narrower; those with most in them first."""
        picks = geometry.weighted_sample(self._detail, 12_000)
        picks = picks[self.core.holds(self.points[picks], 1.5)]
        points, sizes = self.points[picks], self._sizes[picks]
        tree, ranked = KDTree(points), []
        for level in range(1, 7):
            radius = self.core.radius * 0.55**level
            uncovered = (radius > LEAST_WIDTH * sizes).astype(float)
            if not uncovered.any():
                break
            seeds = points[:: max(1, len(points) // min(100 * level**2, 1500))]
            covers = KDTree(seeds).sparse_distance_matrix(tree, radius, output_type="coo_matrix").tocsr()
            covers.data[:] = 1
            for _ in range(PLACES):
                gains = covers @ uncovered
                if gains.max() < 12:
                    break
                held = covers[[gains.argmax()]].indices
                centre = np.average(points[held], axis=0, weights=uncovered[held] + 0.1)
                ranked.append((gains.max() * radius**0.6, Ball(centre, radius)))
                uncovered[held] = 0
        return [ball for _, ball in sorted(ranked, key=lambda pair: -pair[0])]
