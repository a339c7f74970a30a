"""The paper's planner (section 3.5): random cameras on a sphere, and the one with the highest EIG."""

import math
from collections.abc import Sequence

import numpy as np

from b3seg import geometry
from b3seg.arrays import Floats
from b3seg.belief import Belief, Shot
from b3seg.camera import Camera
from b3seg.geometry import Ball
from b3seg.settings import Settings

SIZE = 512
FOV = 60.0
SPHERE = 1.5


def centre_and_radius(belief: Belief) -> Ball | None:
    """c_obj and r_obj: the mean position of the splats with a > b, and their mean distance from it."""
    rows = belief.leaning()
    if not len(rows):
        return None
    points, weights = belief.raster.means[rows].astype(np.float64), belief.mean(rows)
    centre = np.average(points, axis=0, weights=weights)
    radius = float(np.average(geometry.distances(points, centre), weights=weights))
    return Ball(centre, radius or float(belief.raster.reach[rows].max()))


class Sphere:
    def __init__(self, settings: Settings, up: Floats, rng: np.random.Generator) -> None:
        self.settings, self.up, self.rng = settings, up, rng

    def next_shots(self, beliefs: Sequence[Belief], most: int) -> list[Shot]:
        """One at a time, as in the paper."""
        return [shot] if (shot := self.next_shot(beliefs[0])) else []

    def next_shot(self, belief: Belief) -> Shot | None:
        if (ball := centre_and_radius(belief)) is None:
            return None
        distance = SPHERE * ball.radius / math.tan(math.radians(FOV / 2))
        eyes = ball.centre + distance * geometry.random_directions(self.rng, self.settings.candidates)
        cameras = [
            Camera.look_at(eye, ball.centre, self.up, fov_degrees=FOV, width=SIZE, height=SIZE)
            for eye in eyes
        ]
        if self.settings.policy == "sphere":
            return Shot(belief.raster, cameras[0])
        counts = belief.planning_counts(belief.raster.rows)
        gains = belief.raster.gains(cameras, counts, np.ones(len(counts))).tolist()
        return Shot(belief.raster, cameras[np.argmax(gains)], max(gains))
