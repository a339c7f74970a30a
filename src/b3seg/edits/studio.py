"""Pictures of an object alone, from far enough away that their rays are parallel."""

from dataclasses import dataclass, replace

import numpy as np

from b3seg.arrays import Floats, Ints
from b3seg.camera import Camera
from b3seg.edits.box import body, level_axes
from b3seg.raster import Picture, Rasteriser
from b3seg.scene import Scene
from b3seg.splats import Splats

_DISTANCE = 500  # diagonals of the object


@dataclass(frozen=True, eq=False)
class Shot:
    picture: Picture
    camera: Camera
    mapping: Floats  # [3, 4]: from a world point to its column, row (0 at the first pixel's centre) and depth


class Studio:
    def __init__(self, scene: Splats, rows: Ints, up: Floats) -> None:
        self.raster = Rasteriser(Scene.from_splats(scene)[rows])
        self.axes = level_axes(up)
        firm = body(self.raster.splats, np.arange(len(rows)))
        centres = self.axes @ self.raster.means[firm].T
        # Two standard deviations along each axis, the giants held back.
        xx, xy, xz, yy, yz, zz = self.raster.shapes[firm, :6].T
        variances = [
            x * (x * xx + 2 * y * xy + 2 * z * xz) + y * (y * yy + 2 * z * yz) + z * z * zz
            for x, y, z in self.axes.astype(np.float32)
        ]
        spread = 2 * np.sqrt(np.maximum(variances, 0))
        spread = spread.clip(max=max(0.1 * np.ptp(centres, axis=1).max(), np.median(spread.max(axis=0))))
        low, high = (centres - spread).min(axis=1), (centres + spread).max(axis=1)
        self.centre: Floats = (low + high) / 2 @ self.axes
        self.size: Floats = np.maximum(high - low, 1e-12)  # along `axes`

    def shot(self, elevation: float, azimuth: float, pixel: float) -> Shot:
        """From that many degrees, with pixels of that size."""
        tilt, turn = np.radians([elevation, azimuth])
        towards = (np.cos(tilt) * np.cos(turn), np.cos(tilt) * np.sin(turn), np.sin(tilt)) @ self.axes
        distance = _DISTANCE * float(np.linalg.norm(self.size))
        pose = Camera.look_at(self.centre + distance * towards, self.centre, self.axes[2])
        rotation = pose.world_from_camera.T
        width, height = (int(side / pixel) + 6 for side in np.abs(rotation[:2] @ self.axes.T) @ self.size)
        focal = distance / pixel
        camera = replace(pose, width=width, height=height, fx=focal, fy=focal, cx=width / 2, cy=height / 2)
        linear = rotation / np.array([[pixel], [pixel], [1]])
        offset = ((width - 1) / 2, (height - 1) / 2, distance) - linear @ self.centre
        return Shot(self.raster.frame(camera).picture(), camera, np.column_stack([linear, offset]))
