"""Cut an object out of a 3D Gaussian Splatting scene with a few words or a click."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from b3seg import spinning

spinning.shorten()  # before NumPy or torch loads

if TYPE_CHECKING:
    from b3seg.api import download_models, estimate_up, evidence, overview, render, split_edges
    from b3seg.camera import Camera
    from b3seg.edges import grow, shrink
    from b3seg.edits.box import Box, oriented_box
    from b3seg.edits.mesh import Mesh, mesh
    from b3seg.edits.move import move
    from b3seg.edits.recolor import recolor
    from b3seg.edits.remove import remove
    from b3seg.edits.turntable import close_up, turntable
    from b3seg.errors import B3SegError, InputError, NotFound
    from b3seg.formats.cameras import load_cameras
    from b3seg.preload import preload_models
    from b3seg.raster import Rasteriser
    from b3seg.scene import Scene, load
    from b3seg.segmenter import Segmenter
    from b3seg.selection import Selection, View, load_selections, save_selections
    from b3seg.sequence.follow import follow
    from b3seg.sequence.tracker import Followed, Tracker
    from b3seg.settings import Settings
    from b3seg.splats import Splats

__all__ = [
    "B3SegError",
    "Box",
    "Camera",
    "Followed",
    "InputError",
    "Mesh",
    "NotFound",
    "Rasteriser",
    "Scene",
    "Segmenter",
    "Selection",
    "Settings",
    "Splats",
    "Tracker",
    "View",
    "close_up",
    "download_models",
    "estimate_up",
    "evidence",
    "follow",
    "grow",
    "load",
    "load_cameras",
    "load_selections",
    "mesh",
    "move",
    "oriented_box",
    "overview",
    "preload_models",
    "recolor",
    "remove",
    "render",
    "save_selections",
    "shrink",
    "split_edges",
    "turntable",
]

# Names are imported on first use, so that `b3seg --help` does not wait for NumPy, SciPy and Numba.
_HOMES = {
    "api": ("download_models", "estimate_up", "evidence", "overview", "render", "split_edges"),
    "camera": ("Camera",),
    "edges": ("grow", "shrink"),
    "edits.box": ("Box", "oriented_box"),
    "edits.mesh": ("Mesh", "mesh"),
    "edits.move": ("move",),
    "edits.recolor": ("recolor",),
    "edits.remove": ("remove",),
    "edits.turntable": ("close_up", "turntable"),
    "errors": ("B3SegError", "InputError", "NotFound"),
    "formats.cameras": ("load_cameras",),
    "preload": ("preload_models",),
    "raster": ("Rasteriser",),
    "scene": ("Scene", "load"),
    "segmenter": ("Segmenter",),
    "selection": ("Selection", "View", "load_selections", "save_selections"),
    "sequence.follow": ("follow",),
    "sequence.tracker": ("Followed", "Tracker"),
    "settings": ("Settings",),
    "splats": ("Splats",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"b3seg.{home}"), name)
        raise AttributeError(f"module 'b3seg' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
