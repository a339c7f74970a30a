"""Where the page's camera should stand and look."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import b3seg
from b3seg.arrays import Floats
from b3seg.camera import Camera
from b3seg.raster import Rasteriser
from b3seg.selection import Selection
from b3seg.splats import Splats

_SLOPE = float(np.tan(np.radians(25)))  # half the vertical field of view
_BLOCKED = 0.08  # of the picture


def first_up(scene: Splats, selections: Sequence[Selection], camera: Camera | None) -> Floats:
    """As a selection recorded it; or estimated, unless the camera disagrees."""
    if selections and selections[0].up is not None:
        return selections[0].up
    up = b3seg.estimate_up(scene)
    if camera is None:
        return up
    lean = float(up @ camera.up)
    return np.sign(lean) * up if abs(lean) > 0.3 else camera.up


def home(scene: Splats, up: Floats, given: Camera | None) -> dict[str, Any]:
    """The opening view: a point to orbit, and a place to see it from."""
    raster = Rasteriser.of(scene)
    camera = (given or _on_the_bulk(raster, b3seg.overview(scene, up), up)).fitted(64)
    depths = _depths(raster, camera)
    middle = depths[camera.height // 4 : -camera.height // 4, camera.width // 4 : -camera.width // 4]
    seen = next((part[np.isfinite(part)] for part in (middle, depths) if np.isfinite(part).any()), None)
    reach = float(np.median(seen)) if seen is not None else _distance(raster, camera)
    eye, target = camera.position, camera.position + reach * camera.forward
    slope = camera.height / 2 / camera.fy
    if given is None:
        # An overview stands far off and cuts walls away with its near plane. Walk in until none is left.
        start = reach * (1 - slope / _SLOPE)
        for walked in np.linspace(start, max(start, camera.near), 6):
            eye = camera.position + walked * camera.forward
            there = Camera.look_at(eye, target, up, fov_degrees=65, width=64, height=48)
            if (_depths(raster, there) < 0.8 * (camera.near - walked)).mean() < _BLOCKED:
                break
    fov = np.degrees(2 * np.arctan(_SLOPE if given is None else slope))
    return {"eye": eye.tolist(), "target": target.tolist(), "up": up.tolist(), "fov": float(fov)}


def _on_the_bulk(raster: Rasteriser, camera: Camera, up: Floats) -> Camera:
    """Turned and zoomed to where the splats crowd, which in a capture is its subject."""
    if len(rows := raster.in_view(camera)) < 100:
        return camera
    pixels, depths = camera.project(raster.means[rows[:: len(rows) // 20_000 + 1]])
    low, high = np.quantile(pixels, (0.15, 0.85), axis=0)
    size = camera.width, camera.height
    zoom = float(np.clip((1.9 * (high - low) / size).max(), 0.2, 1))
    target = camera.unproject((low + high) / 2, np.median(depths))
    fov = np.degrees(2 * np.arctan(zoom * camera.width / 2 / camera.fx))
    turned = Camera.look_at(camera.position, target, up, fov_degrees=fov, width=size[0], height=size[1])
    return replace(turned, near=camera.near)


def surface_point(scene: Splats, camera: Camera, pixel: tuple[float, float]) -> list[float] | None:
    x, y = pixel
    depth = _depths(Rasteriser.of(scene), camera.cropped((x - 0.5, y - 0.5, x + 0.5, y + 0.5), 1, 1))[0, 0]
    return camera.unproject(pixel, depth).tolist() if np.isfinite(depth) else None


def _depths(raster: Rasteriser, camera: Camera) -> Floats:
    return raster.frame(camera).picture().depth


def _distance(raster: Rasteriser, camera: Camera) -> float:
    """To the bulk of a scene that shows no surface."""
    return float(np.median(np.linalg.norm(raster.means[raster.reach >= 0] - camera.position, axis=1))) or 1.0
