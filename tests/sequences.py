"""Generated sequences with exact labels: an object of a labelled scene moves, beside a copy of itself."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from b3seg.camera import perpendicular, unit
from b3seg.scene import Scene
from b3seg.splats import SH_C0, Splats

OBJECT, TWIN = 1, 2


@dataclass(frozen=True)
class Pose:
    """Lengths are in radii of the object, along the ground and up from where it stood. Angles are degrees."""

    x: float = 0
    y: float = 0
    z: float = 0
    yaw: float = 0
    tilt: float = 0
    bend: float = 0  # of its upper part, smoothly
    swing: float = 0  # of the end that sticks out furthest, about a joint


@dataclass(frozen=True)
class Plot:
    """Each is a function of the frame's number. A pose of None is off stage."""

    own: Callable[[int], Pose | None]
    twin: Callable[[int], Pose | None] = lambda _: None
    rows: str = "resampled"  # or "kept", "shuffled", "retrained"
    world: Callable[[int], Pose] | None = None


class Stage:
    def __init__(self, splats, own, up, heading=0):
        """`own` marks the object's rows. `heading` turns the x axis about `up`."""
        self.splats, self.rest, self.own = splats, np.flatnonzero(~own), np.flatnonzero(own)
        up = unit(up)
        x = Rotation.from_rotvec(np.radians(heading) * up).apply(perpendicular(up))
        self.axes = np.array([x, np.cross(up, x), up])
        points = splats.means[own]
        self.centre = points.mean(axis=0, dtype=float)
        self.radius = np.quantile(np.linalg.norm(points - self.centre, axis=1), 0.95)

    def frame(self, plot, number, seed=0):
        """The splats, and a label for each: 0, OBJECT or TWIN."""
        splats, rng = self.splats, np.random.default_rng([seed, number])
        cast = [
            (label, pose) for label, pose in ((OBJECT, plot.own(number)), (TWIN, plot.twin(number))) if pose
        ]
        rows = np.concatenate([self.rest, *[self.own] * len(cast)])
        labels = np.repeat([0, *(label for label, _ in cast)], [len(self.rest), *[len(self.own)] * len(cast)])
        means, wxyz = splats.means.take(rows, axis=0), splats.wxyz.take(rows, axis=0)
        for label, pose in cast:
            means[labels == label], wxyz[labels == label] = self._posed(
                splats.means[self.own], splats.wxyz[self.own], pose
            )
        if plot.world:
            means, wxyz = self._posed(means, wxyz, plot.world(number))
        picks = np.arange(len(rows)) if plot.rows == "kept" else rng.permutation(len(rows))
        drop, jitter, colour, size, opacity = _NOISE.get(plot.rows, (0,) * 5)
        if drop:
            kept = int(len(picks) * (1 - drop * rng.uniform(0.7, 1.3)))
            picks = np.concatenate([picks[:kept], picks[: int(len(picks) * drop)]])
        means, wxyz, rows = (array.take(picks, axis=0) for array in (means, wxyz, rows))
        scales, logits, colours = (
            array.take(rows, axis=0) for array in (splats.log_scales, splats.opacity_logits, splats.sh_dc)
        )
        if drop:
            noise = (rng.random((10, len(picks)), np.float32).T - 0.5) * np.float32(12**0.5)
            means += (
                jitter * np.exp((scales @ np.full(3, 1 / 3, np.float32)).clip(-20))[:, None] * noise[:, :3]
            )
            colours += colour / SH_C0 * noise[:, 3:6]
            scales += size * noise[:, 6:9]
            logits += opacity * noise[:, 9]
        return Splats(means, scales, wxyz, logits, colours, np.zeros((len(rows), 3, 0), np.float32)), labels[
            picks
        ]

    def _posed(self, means, wxyz, pose):
        points = (means - self.centre) @ self.axes.T / self.radius
        if pose.bend:
            angles = np.radians(pose.bend) * (points[:, 2] / 0.7).clip(0, 1)
            points = Rotation.from_rotvec(np.outer(angles, [0, 1, 0])).apply(points)
        if pose.swing:
            tip = unit(points[np.linalg.norm(points, axis=1).argsort()[int(0.98 * len(points))]])
            limb, turn = points @ tip > 0.5, Rotation.from_rotvec(np.radians(pose.swing) * perpendicular(tip))
            points[limb] = turn.apply(points[limb] - 0.5 * tip) + 0.5 * tip
        turn = Rotation.from_euler("xz", [pose.tilt, pose.yaw], degrees=True)
        moved = (turn.apply(points) + np.array([pose.x, pose.y, pose.z])) @ self.axes * self.radius
        w, x, y, z = Rotation.from_rotvec(turn.as_rotvec() @ self.axes).as_quat(scalar_first=True)
        return (
            (moved + self.centre).astype(np.float32),
            wxyz @ np.array([[w, x, y, z], [-x, w, z, -y], [-y, -z, w, x], [-z, y, -x, w]], np.float32),
        )


# The share of splats dropped, and as many doubled; then the noise on place (in the splat's own size), colour,
# log size and opacity logit.
_NOISE = {"resampled": (0.15, 0.3, 0.01, 0.05, 0.1), "retrained": (0.4, 1.0, 0.04, 0.3, 0.8)}


def _walk(n):
    return Pose(x=0.3 * n, yaw=4 * n)


def _beside(_):
    return Pose(x=3, y=1.7, yaw=40)


PLOTS = {
    "rows kept": Plot(_walk, _beside, "kept"),
    "shuffled": Plot(_walk, _beside, "shuffled"),
    "resampled": Plot(_walk, _beside),
    "retrained": Plot(_walk, _beside, "retrained"),
    "brushing its twin": Plot(lambda n: Pose(x=0.3 * n), lambda _: Pose(x=3, y=0.9)),
    "twins crossing": Plot(lambda n: Pose(x=0.35 * n), lambda n: Pose(x=6 - 0.35 * n, y=1.1, yaw=5 * n)),
    "sudden leaps": Plot(
        lambda n: Pose(x=2 * abs((max(n - 3, 0) + 3) % 6 - 3), yaw=50 * max(n - 3, 0)),
        lambda _: Pose(x=1, y=1.5),
    ),
    "tumbling": Plot(lambda n: Pose(x=0.3 * n, z=abs(np.sin(n / 2)), yaw=35 * n, tilt=25 * n), _beside),
    "dancing": Plot(
        lambda n: Pose(x=0.25 * n, yaw=10 * n, bend=35 * np.sin(n * 0.7), swing=70 * np.sin(n)),
        lambda n: Pose(x=3, y=1.6, yaw=-8 * n, bend=30 * np.cos(n * 0.6)),
        "retrained",
    ),
    "leaving and returning": Plot(
        lambda n: None if 8 <= n < 12 else Pose(x=0.3 * n if n < 8 else 0.3 * (19 - n), yaw=120 * (n > 8)),
        lambda n: Pose(x=2.5 + 0.1 * n, y=1.7),
    ),
    "shifting coordinates": Plot(
        _walk, _beside, world=lambda n: Pose(x=3 * np.sin(2 * n), y=0.5 * n, z=n % 3, yaw=20 * np.sin(3 * n))
    ),
}


def small_stage(table, name="rubber duck", share=0.15):
    """A sparse copy of the demo, which is quick to follow things through."""
    rows = np.flatnonzero(np.random.default_rng(0).random(len(table.labels)) < share)
    return Stage(
        Scene.from_splats(table.splats)[rows], table.labels[rows] == table.names.index(name), (0, 0, 1)
    )
