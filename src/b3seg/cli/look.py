"""`b3seg render`: looking at a scene, with no model."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import b3seg
from b3seg.cli import options as o
from b3seg.cli.output import Output
from b3seg.errors import InputError

if TYPE_CHECKING:
    from b3seg.camera import Camera

_LARGEST = 8192


def render(
    scene: o.SceneFile,
    output: Annotated[
        Path | None,
        o.option("--output", "-o", help="A PNG; by default named after the scene.", metavar="FILE"),
    ] = None,
    size: Annotated[
        str | None, o.option(help="The longer side in pixels, or WIDTHxHEIGHT.", metavar="PIXELS")
    ] = None,
    overwrite: o.Overwrite = False,
    as_json: o.AsJson = False,
    quiet: o.Quiet = False,
    cameras: o.CamerasFile = None,
    view: o.ViewName = None,
    up: o.Up = None,
) -> None:
    """Draw a scene from a named camera, or else an overview of it.

    At the camera's own size, its pixels are those of --click and --box.

    \bExamples:
    b3seg render bear/rest.ply -o rest.png --size 1920x1080
    b3seg render room.ply --cameras cameras.json --view start -o start.png
    """
    from PIL import Image

    from b3seg.report.staging import Destination

    sides, direction, camera = _read_size(size), o.read_up(up), o.read_camera(cameras, view)
    path = output or Path(f"{scene.stem}.png")
    if path.suffix.lower() != ".png":
        raise InputError(f"The picture is a PNG, but -o is {path}. Give a file name that ends in .png.")
    destination = Destination(path.parent, [path.name], overwrite, [scene, cameras])
    destination.check()
    splats = b3seg.load(scene)
    camera = _sized(camera or b3seg.overview(splats, direction), sides)
    pixels = b3seg.Rasteriser(splats).frame(camera).picture().pixels()
    with destination.staged() as draft:
        Image.fromarray(pixels).save(draft / path.name)
    facts = {"file": path, "width": camera.width, "height": camera.height}
    Output(as_json, quiet).done(facts, f"Wrote {path} ({camera.width} x {camera.height})")


def _read_size(text: str | None) -> list[int]:
    if text is None:
        return []
    sides = list(map(int, re.findall(r"\d+", text))) if re.fullmatch(r"\d+([xX,]\d+)?", text) else [0]
    if not all(1 <= side <= _LARGEST for side in sides):
        raise InputError(f'--size is "{text}". Give 1 to {_LARGEST} pixels, like 1024 or 1920x1080.')
    return sides


def _sized(camera: "Camera", sides: list[int]) -> "Camera":
    """Another shape shows more of the scene: nothing is stretched or cut off."""
    if len(sides) < 2:
        return camera.fitted(sides[0]) if sides else camera
    width, height = sides
    scale = max(camera.width / width, camera.height / height)
    x, y = (camera.width - scale * width) / 2, (camera.height - scale * height) / 2
    return camera.cropped((x, y, camera.width - x, camera.height - y), width, height)
