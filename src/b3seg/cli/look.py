"""`b3seg render`: looking at a scene, with no model."""

from pathlib import Path
from typing import Annotated

from typer import Context

import b3seg
from b3seg.cli import options as o
from b3seg.cli.output import Output
from b3seg.cli.viewpoint import Viewpoint
from b3seg.errors import InputError


def render(
    context: Context,
    scene: o.SceneFile,
    output: Annotated[
        Path | None,
        o.option("--output", "-o", help="A PNG; by default named after the scene.", metavar="FILE"),
    ] = None,
    overwrite: o.Overwrite = False,
    as_json: o.AsJson = False,
    quiet: o.Quiet = False,
    cameras: o.CamerasFile = None,
    view: o.ViewName = None,
    eye: o.Eye = None,
    target: o.Target = None,
    fov: o.Fov = None,
    size: o.Size = None,
    up: o.Up = None,
) -> None:
    """Draw a scene from a named or typed camera, or else an overview of it.

    With the same camera options, its pixels are those of --click and --box.

    \bExamples:
    b3seg render bear/rest.ply -o rest.png --size 1920x1080
    b3seg render room.ply --cameras cameras.json --view start -o start.png
    b3seg render room.ply --eye 0,-3,1.5 --target 0,0,1 --fov 60
    """
    from PIL import Image

    from b3seg.report.staging import Destination

    viewpoint = Viewpoint.read(context)
    path = output or Path(f"{scene.stem}.png")
    if path.suffix.lower() != ".png":
        raise InputError(f"The picture is a PNG, but -o is {path}. Give a file name that ends in .png.")
    destination = Destination(path.parent, [path.name], overwrite, [scene, cameras])
    destination.check()
    splats = b3seg.load(scene)
    camera = viewpoint.camera(splats) or viewpoint.sized(b3seg.overview(splats, viewpoint.up))
    pixels = b3seg.Rasteriser(splats).frame(camera).picture().pixels()
    with destination.staged() as draft:
        Image.fromarray(pixels).save(draft / path.name)
    facts = {"file": path, "width": camera.width, "height": camera.height}
    Output(as_json, quiet).done(facts, f"Wrote {path} ({camera.width} x {camera.height})")
