"""The public functions that need no `Segmenter`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from b3seg import devices
from b3seg.arrays import Floats
from b3seg.camera import Camera
from b3seg.errors import InputError
from b3seg.finish.split import split
from b3seg.models import Models
from b3seg.raster import Rasteriser
from b3seg.scene import Scene
from b3seg.search.bearings import Bearings
from b3seg.selection import Selection
from b3seg.settings import Device, Preset, Settings
from b3seg.splats import Splats


def render(scene: Splats, camera: Camera) -> Floats:
    """The scene on black: float32 [H, W, 3], not clipped above."""
    return np.ascontiguousarray(Rasteriser.of(scene).frame(camera).picture().rgb)


def evidence(
    scene: Splats, camera: Camera, mask: ArrayLike, *, device: Device = "auto"
) -> tuple[Floats, Floats]:
    """The paper's e1 and e0, float32 [N]: each splat's blending weight inside and outside a mask [H, W]."""
    Settings.of(device=device)
    inside, outside = devices.rasteriser(scene, device).frame(camera).evidence(np.asarray(mask, bool)).T
    return inside.copy(), outside.copy()


def estimate_up(scene: Splats) -> Floats:
    """The unit vector [3] that points away from the ground, going by the scene's shape."""
    return Bearings(scene).up()


def overview(scene: Splats, up: ArrayLike | None = None) -> Camera:
    """A camera of 1024 x 768 pixels with a good view of the scene, or of a room in it."""
    camera = Bearings(scene, up).survey().overview
    side = camera.width
    return replace(camera.cropped((-side / 6, 0, 7 * side / 6, side), 1024, 768), name="overview")


def split_edges(scene: Splats, selection: Selection) -> Scene:
    """The object alone, with the large splats that straddle its edge cut back to the masks of its views.

    The uncut rows come first, unchanged and in order, and then the pieces.
    """
    selection.check_scene(scene)
    masks = [(view.camera, view.mask) for view in selection.views if view.used and view.mask is not None]
    if not masks:
        raise InputError("The selection has no masks to split edges along. Use one that `segment` made.")
    if len(added := np.flatnonzero(selection.corrections > 0)):  # the masks know nothing of those
        extra = Rasteriser.of(scene).subset(added)
        masks = [(camera, mask | (extra.frame(camera).picture().alpha > 0.5)) for camera, mask in masks]
    whole, pieces = split(scene, selection.mask, masks)
    return Scene.from_splats(scene).with_pieces(whole, **vars(pieces))


def download_models(preset: Preset = "default", **choices: Any) -> list[Path]:
    """Fetch a preset's models into the cache, and return their folders."""
    return Models(Settings.of(preset, **choices)).folders
