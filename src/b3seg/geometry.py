"""Small geometric tools for sets of points."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from b3seg.arrays import Bools, Floats, Ints
from b3seg.camera import unit


@dataclass(frozen=True, eq=False)
class Ball:
    centre: Floats
    radius: float

    def holds(self, points: Floats, scale: float = 1.0) -> Bools:
        return distances(points, self.centre) <= scale * self.radius

    def reaches(self, other: "Ball", scale: float = 1.0) -> bool:
        """Whether it holds the other's centre."""
        return math.dist(self.centre, other.centre) <= scale * self.radius

    def joined(self, other: "Ball") -> "Ball":
        """The smallest ball round both."""
        gap = math.dist(self.centre, other.centre)
        if gap <= abs(self.radius - other.radius):
            return max(self, other, key=lambda ball: ball.radius)
        radius = (gap + self.radius + other.radius) / 2
        return Ball(self.centre + (other.centre - self.centre) * (radius - self.radius) / gap, radius)

    def resembles(self, other: "Ball", tolerance: float) -> bool:
        """Whether centre and radius together differ by less than that share of the larger radius."""
        gap = math.dist(self.centre, other.centre) + abs(self.radius - other.radius)
        return gap < tolerance * max(self.radius, other.radius)


def distances(points: Floats, centre: Floats) -> Floats:
    offsets = points - centre.astype(points.dtype)
    return np.sqrt(np.einsum("ij,ij->i", offsets, offsets))


def quantile(values: Floats, share: float, weights: Floats) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def weighted_sample(weights: Floats, count: int) -> Ints:
    """`count` indices, evenly spaced along the running total of the weights. The heavy ones repeat."""
    running = np.cumsum(weights, dtype=np.float64)
    return np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])


def middle(points: Floats) -> Floats:
    """The geometric median: outliers do not move it, and it turns with the points."""
    centre = np.median(points, axis=0).astype(np.float64)
    for _ in range(12):
        lengths = distances(points, centre)
        pull = 1 / np.maximum(lengths, 0.05 * np.median(lengths) + 1e-30).astype(np.float64)
        centre = pull @ points / pull.sum()
    return centre


def enclosing(points: Floats) -> Ball:
    """Nearly the smallest ball round some points."""
    centre = points.mean(axis=0, dtype=np.float64)
    for step in range(3, 24):
        centre += (points[distances(points, centre).argmax()] - centre) / step
    return Ball(centre, float(distances(points, centre).max()))


def bulk(points: Floats, share: float) -> Ball:
    """The ball about their `middle` that holds that share of some points."""
    centre = middle(points)
    return Ball(centre, float(np.quantile(distances(points, centre), share)))


def enclosing_most(points: Floats, share: float, slack: float = 1.0) -> Ball:
    """`enclosing`, without the strays beyond `slack` radii of the `bulk`."""
    return enclosing(points[bulk(points, share).holds(points, slack)])


def clumps(points: Floats, ball: Ball, cells: int) -> Ints:
    """A number from 1 for each connected clump, on a grid with `cells` to the radius; 0 outside the ball."""
    inside = ball.holds(points)
    index = tuple((((points[inside] - ball.centre) / ball.radius + 1) * cells).clip(0).astype(np.intp).T)
    grid = np.zeros((2 * cells + 1,) * 3, bool)
    grid[index] = True
    labels = np.zeros(len(points), np.intp)
    labels[inside] = ndimage.label(grid, np.ones((3, 3, 3)))[0][index]
    return labels


def random_directions(rng: np.random.Generator, count: int) -> Floats:
    """[count, 3], uniform on the sphere."""
    return unit(rng.normal(size=(count, 3)))
