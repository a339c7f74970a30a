"""A smooth surface, and pictures taken straight onto it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull

from b3seg.arrays import Bools, Floats, Ints
from b3seg.camera import Camera
from b3seg.raster import Frame, Rasteriser

_DISTANCE = 200.0  # so far off that a view is as good as parallel


@dataclass(frozen=True, eq=False)
class Surface:
    """A gently curved sheet: a quadratic over a plane."""

    axes: Floats  # [3, 3], rows: two along the plane, then its normal, which faces the object
    curve: Floats  # [6], the weights of 1, u, v, uu, uv and vv
    thickness: float  # its splats lie within this much of it

    @property
    def normal(self) -> Floats:
        return self.axes[2]

    def place(self, points: Floats) -> tuple[Floats, Floats]:
        """Where points lie along the surface [..., 2], and their height above it [...]."""
        local = points @ self.axes.T.astype(points.dtype)
        return local[..., :2], local[..., 2] - self.level(local[..., :2])

    def heights(self, points: Floats) -> Floats:
        return self.place(points)[1]

    def level(self, along: Floats) -> Floats:
        u, v = along[..., 0], along[..., 1]
        one, by_u, by_v, by_uu, by_uv, by_vv = self.curve.tolist()
        return one + u * (by_u + by_uu * u + by_uv * v) + v * (by_v + by_vv * v)

    def points(self, along: Floats, heights: Floats | float) -> Floats:
        return along @ self.axes[:2] + (self.level(along) + heights)[..., None] * self.normal

    def flipped(self) -> "Surface":
        return replace(self, axes=self.axes * [[1], [-1], [-1]], curve=self.curve * [-1, -1, 1, -1, 1, -1])


@dataclass(frozen=True, eq=False)
class Grid:
    """Pixels on a surface, round the object. Columns follow its first axis and rows its second."""

    surface: Surface
    pixel: float
    side: int

    @cached_property
    def along(self) -> Floats:
        """[H, W, 2]: where each pixel lies."""
        steps = (np.arange(self.side) + 0.5 - self.side / 2) * self.pixel
        return np.stack(np.meshgrid(steps, steps), axis=-1)

    def pixels(self, along: Floats) -> Ints:
        """The flat pixel numbers of places [..., 2]."""
        index = (along / self.pixel + self.side / 2).clip(0, self.side - 1).astype(np.intp)
        return index[..., 1] * self.side + index[..., 0]

    def frame(self, raster: Rasteriser) -> Frame:
        focal, axes = _DISTANCE / self.pixel, self.surface.axes
        pose = _DISTANCE * axes[2], axes.T * (1, 1, -1)
        return raster.frame(Camera(self.side, self.side, focal, focal, self.side / 2, self.side / 2, *pose))

    def relief(self, depth: Floats) -> Floats:
        """A picture's depths as heights above the surface."""
        return _DISTANCE - depth - self.surface.level(self.along)

    def hull(self, mask: Bools) -> Bools:
        """The convex hull of some pixels."""
        rows = np.flatnonzero(mask.any(axis=1))
        if len(rows) < 2:
            return mask
        firsts, lasts = mask[rows].argmax(axis=1), self.side - 1 - mask[rows, ::-1].argmax(axis=1)
        corners = np.concatenate(
            [np.column_stack([firsts - 0.5, rows]), np.column_stack([lasts + 0.5, rows])]
        )
        hull, steps = np.ones_like(mask), np.arange(self.side)
        for by_x, by_y, offset in ConvexHull(corners).equations:
            hull &= by_x * steps < (1e-6 - offset - by_y * steps)[:, None]
        return hull

    def alpha(self, raster: Rasteriser, rows: Ints) -> Floats:
        return self.frame(raster.subset(rows)).blend(np.ones(len(rows), np.float32))
