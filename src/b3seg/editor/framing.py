"""Where the page's camera should stand and look."""

from typing import Any

import numpy as np

import b3seg
from b3seg.arrays import Floats
from b3seg.camera import Camera
from b3seg.raster import Rasteriser
from b3seg.splats import Splats

FOV = 50.0  # vertical, in degrees
_BLOCKED = 0.08  # of the picture


def home(scene: Splats, up: Floats, given: Camera | None) -> dict[str, Any]:
    """The opening view: a point to orbit, and a place to see it from."""
    camera = (given or b3seg.overview(scene, up)).fitted(64)
    raster = Rasteriser.of(scene)
    depths = _depths(raster, camera)
    middle = depths[camera.height // 4 : -camera.height // 4, camera.width // 4 : -camera.width // 4]
    seen = next((part[np.isfinite(part)] for part in (middle, depths) if np.isfinite(part).any()), None)
    reach = float(np.median(seen)) if seen is not None else _distance(raster, camera)
    eye, fov = camera.position, float(np.degrees(2 * np.arctan(camera.height / 2 / camera.fy)))
    target = eye + reach * camera.forward
    if given is None:
        # An overview stands far off and cuts walls away with its near plane. Walk in until none is left.
        start = reach * (1 - np.tan(np.radians(fov / 2)) / np.tan(np.radians(FOV / 2)))
        for walked in np.linspace(min(start, camera.near), camera.near, 6):
            eye = camera.position + walked * camera.forward
            there = Camera.look_at(eye, target, up, fov_degrees=65, width=64, height=48)
            if (_depths(raster, there) < 0.8 * (camera.near - walked)).mean() < _BLOCKED:
                break
        fov = FOV
    return {"eye": eye.tolist(), "target": target.tolist(), "up": up.tolist(), "fov": fov}


def surface_point(scene: Splats, camera: Camera, pixel: tuple[float, float]) -> list[float] | None:
    x, y = pixel
    depth = _depths(Rasteriser.of(scene), camera.cropped((x - 0.5, y - 0.5, x + 0.5, y + 0.5), 1, 1))[0, 0]
    return camera.unproject(pixel, depth).tolist() if np.isfinite(depth) else None


def _depths(raster: Rasteriser, camera: Camera) -> Floats:
    return raster.frame(camera).picture().depth


def _distance(raster: Rasteriser, camera: Camera) -> float:
    """To the bulk of a scene that shows no surface."""
    return float(np.median(np.linalg.norm(raster.means[raster.reach >= 0] - camera.position, axis=1))) or 1.0
