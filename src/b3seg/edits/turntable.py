"""Cameras that circle an object or a scene."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from b3seg import geometry
from b3seg.arrays import Floats
from b3seg.camera import Camera, perpendicular, unit
from b3seg.edits.box import body, oriented_box
from b3seg.edits.target import selected_rows
from b3seg.errors import InputError
from b3seg.raster import Rasteriser
from b3seg.selection import Selection
from b3seg.splats import Splats
from b3seg.upward import up_of

_FOV = 40.0
_ELEVATION = math.radians(22)
_SIDE = 768


def close_up(
    scene: Splats, selection: Selection, *, margin: float = 1.05, up: ArrayLike | None = None
) -> Camera:
    """A square camera a little above the object, on the side where it was first seen.

    Args:
        margin: The picture's width, in diameters of the ball round the object.
    """
    box = oriented_box(scene, selection, up=up)
    rows, upward = body(scene, selected_rows(scene, selection)), box.axes[2]
    sizes = np.exp(np.median(scene.log_scales[rows], axis=1))
    radius = max(geometry.distances(scene.means[rows], box.centre).max() + 2 * np.median(sizes), 1e-9)
    seen = next((view.camera.position - box.centre for view in selection.views if view.used), -box.axes[1])
    level = seen - (seen @ upward) * upward
    front = unit(level) if level.any() else perpendicular(upward)
    distance = margin * radius / math.sin(math.radians(_FOV / 2))
    eye = box.centre + distance * (math.cos(_ELEVATION) * front + math.sin(_ELEVATION) * upward)
    camera = Camera.look_at(eye, box.centre, upward, fov_degrees=_FOV, width=_SIDE, height=_SIDE)
    return replace(camera, near=0.45 * distance, name="close-up")  # sees through a wall that it stands behind


def turntable(
    scene: Splats,
    start: Camera,
    selection: Selection | None = None,
    *,
    frames: int = 36,
    up: ArrayLike | None = None,
) -> list[Camera]:
    """One turn about the vertical, through the object or else through what `start` looks at."""
    if not (isinstance(frames, int | np.integer) and frames >= 1):
        raise InputError(f"`frames` is {frames!r}. Use a whole number from 1 up, such as 36.")
    upward = up_of(scene, selection, up)
    pivot = (
        _looked_at(scene, start) if selection is None else oriented_box(scene, selection, up=upward).centre
    )
    turns = Rotation.from_rotvec(np.outer(np.arange(frames) / frames * 2 * np.pi, upward)).as_matrix()
    return [
        replace(
            start,
            position=pivot + turn @ (start.position - pivot),
            world_from_camera=turn @ start.world_from_camera,
        )
        for turn in turns
    ]


def _looked_at(scene: Splats, camera: Camera) -> Floats:
    """On the camera's axis, at the usual depth of the picture's middle, or failing that of the whole."""
    small = camera.resized(96, 96)
    depth = Rasteriser.of(scene).frame(small).picture().depth
    for window in (depth[32:64, 32:64], depth):
        if (solid := np.isfinite(window)).any():
            return small.unproject((48, 48), np.median(window[solid]))
    raise InputError("The camera sees nothing to turn about. Aim it at the scene, or leave it out.")
