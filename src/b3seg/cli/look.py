"""`b3seg render`: a still, a picture for every camera, or a turntable."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import b3seg
from b3seg.cli import options as o
from b3seg.cli.groups import Common, grouped
from b3seg.cli.guarded import open_for
from b3seg.cli.saved import together
from b3seg.cli.which import Which
from b3seg.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

    from b3seg.camera import Camera
    from b3seg.scene import Scene
    from b3seg.selection import Selection

Show = Literal["scene", "object", "rest", "mask"]
_MOST_PIXELS = 500_000_000  # of an animation, whose frames are all held until it is written
_TURN_MILLISECONDS = 4000
_IN_PLACE = 1.6  # the picture's width in diameters of the object, when its surroundings show too
_ANIMATIONS: dict[str, dict[str, Any]] = {
    ".webp": {"quality": 90, "method": 2},
    ".gif": {"disposal": 2},
    ".png": {},
}


@grouped
def render(
    scene: o.SceneFile,
    which: Which,
    common: Common,
    output: Annotated[
        Path | None,
        o.option(
            "--output",
            "-o",
            help="A PNG, an animation or a folder; by default named after the scene.",
            metavar="PATH",
        ),
    ] = None,
    show: Annotated[
        Show | None, o.option(help="What to draw; by default the object, if there is one.")
    ] = None,
    every_view: Annotated[
        bool, o.flag("--every-view", help="A PNG for each of --cameras, in a folder.")
    ] = False,
    turntable: Annotated[
        bool, o.flag("--turntable", help="One turn, as a WebP, GIF or PNG animation.")
    ] = False,
    frames: Annotated[
        int | None, Option(min=2, max=200, metavar="N", help="Of the turntable; by default 48.")
    ] = None,
    background: Annotated[str, o.option(help="A colour, or transparent.", metavar="COLOR")] = "black",
) -> None:
    """Draw a scene, an object, the rest or a mask: as a still, for every camera, or as a turntable.

    With the same camera options, its pixels are those of --click and --box.

    \bExamples:
    b3seg render bear/rest.ply -o rest.png --size 1920x1080
    b3seg render room.ply --cameras cameras.json --view start -o start.png
    b3seg render room.ply --eye 0,-3,1.5 --target 0,0,1 --fov 60
    b3seg render room.ply "stuffed bear" --turntable -o bear.webp
    b3seg render room.ply "mug" --cameras cameras.json --every-view --show mask -o masks/
    """
    from b3seg.colors import read_color

    which.check(required=show not in (None, "scene"))
    show, out, viewpoint = show or ("object" if which.given else "scene"), common.out, which.viewpoint
    backdrop = None if background.lower() == "transparent" else read_color(background)
    if frames and not turntable:
        raise InputError("--frames counts the pictures of a turntable. Add --turntable.")
    if every_view and (turntable or which.camera.cameras is None):
        raise InputError("--every-view draws each camera of a file. Give --cameras, and no --turntable.")
    path = _output(output, scene.stem, every_view, turntable)
    views = _named_files(which.camera.cameras) if every_view and which.camera.cameras else {}
    folder, names = (path, list(views)) if views else (path.parent, [path.name])
    splats, destination = open_for(folder, names, scene, which, common)
    chosen = together(which.select(splats, out, folder)) if which.given else None

    cameras = [viewpoint.sized(camera) for camera in views.values()] or [_first(splats, which, chosen, show)]
    if turntable:
        cameras = b3seg.turntable(splats, cameras[0], chosen, frames=frames or 48, up=viewpoint.up)
        if len(cameras) * cameras[0].width * cameras[0].height > _MOST_PIXELS:
            raise InputError(f"An animation holds {_MOST_PIXELS:,} pixels at most. Lower --size or --frames.")
    if len(cameras) > 1:
        out.progress(f"Drawing {len(cameras):,} pictures")
    images = _drawn(splats, chosen, show, cameras, backdrop)
    with destination.staged() as draft:
        if turntable:
            _save_turn(draft / path.name, *images)
        else:
            for name, image in zip(names, images, strict=True):
                image.save(draft / name)
    if views:
        files = {camera.name: folder / name for name, camera in views.items()}
        out.done({"folder": folder, "files": files}, f"Wrote {len(files):,} pictures in {folder}")
    else:
        facts = {"file": path, "width": cameras[0].width, "height": cameras[0].height, "frames": len(cameras)}
        out.done(facts, f"Wrote {path} ({cameras[0].width} x {cameras[0].height})")


def _output(given: Path | None, stem: str, every_view: bool, turntable: bool) -> Path:
    if every_view:
        return given or Path(f"{stem}-views")
    endings = list(_ANIMATIONS) if turntable else [".png"]
    path = given or Path(f"{stem}{endings[0]}")
    if path.suffix.lower() not in endings:
        kind = "animation is a WebP, GIF or PNG" if turntable else "picture is a PNG"
        raise InputError(
            f"The {kind}, but -o is {path}. Give a file name that ends in {' or '.join(endings)}."
        )
    return path


def _save_turn(path: Path, first: "Image", *others: "Image") -> None:
    duration, options = _TURN_MILLISECONDS // (1 + len(others)), _ANIMATIONS[path.suffix.lower()]
    first.save(path, save_all=True, append_images=others, duration=duration, loop=0, **options)


def _named_files(cameras: Path) -> dict[str, "Camera"]:
    """Each camera under its own name, as far as a file can have it."""
    from b3seg.formats.cameras.named import IMAGE_EXTENSION

    files: dict[str, Camera] = {}
    taken = set()
    for name, camera in b3seg.load_cameras(cameras).items():
        stem = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", IMAGE_EXTENSION.sub("", name)).lstrip(".") or "view"
        while stem.casefold() in taken:
            stem += "_"
        taken.add(stem.casefold())
        files[f"{stem}.png"] = camera
    return files


def _first(scene: "Scene", which: Which, chosen: "Selection | None", show: Show) -> "Camera":
    """The user's camera, or else one that frames the object or the scene."""
    if camera := which.viewpoint.camera(scene):
        return camera
    if chosen is None:
        return which.viewpoint.sized(b3seg.overview(scene, which.viewpoint.up))
    return which.viewpoint.sized(
        b3seg.close_up(scene, chosen, margin=1.05 if show == "object" else _IN_PLACE)
    )


def _drawn(
    scene: "Scene",
    chosen: "Selection | None",
    show: Show,
    cameras: Sequence["Camera"],
    backdrop: tuple[float, float, float] | None,
) -> Iterator["Image"]:
    import numpy as np
    from PIL.Image import fromarray

    if chosen and show in ("object", "rest"):
        scene = scene[chosen.mask if show == "object" else ~chosen.mask]
    for frame in map(b3seg.Rasteriser.of(scene).frame, cameras):
        if chosen and show == "mask":
            yield fromarray(np.uint8(255) * (frame.blend(chosen.mask) > 0.5))
        elif backdrop:
            yield fromarray(frame.picture().pixels(backdrop))
        else:
            picture = frame.picture()
            straight = picture.rgb / np.maximum(picture.alpha, 1e-6)[..., None]
            yield fromarray(np.rint(255 * np.dstack([straight, picture.alpha]).clip(0, 1)).astype(np.uint8))
