"""Options that several commands share, and the reading of their values."""

import math
import re
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

import b3seg
from b3seg.errors import InputError
from b3seg.settings import Device, Policy, Preset, Settings

if TYPE_CHECKING:
    from b3seg.arrays import Bools

CAMERA, RUN, RESEARCH = "Camera", "Run", "For researchers (over either preset)"


def option(*names: str, help: str, metavar: str | None = None, panel: str | None = None) -> Any:
    return Option(*names, help=help, metavar=metavar, rich_help_panel=panel)


def flag(*names: str, help: str) -> Any:
    return option(*names, help=help, metavar="")


SceneFile = Annotated[Path, Argument(metavar="SCENE", help="A splat file, or a SOG or trainer's folder.")]
Level = Annotated[
    int | None, option(help="A streamed SOG's level of detail; by default the finest.", metavar="N")
]
FORMATS = "ply, compressed-ply, sog, spz, spz4, splat or glb"
Format = Annotated[str, option(help=f"Of the object and the rest: {FORMATS}.", metavar="NAME")]
LabelColumn = Annotated[
    bool, flag("--label-column", help="Also write the whole scene as one PLY with a label per splat.")
]
Overwrite = Annotated[bool, flag("--overwrite", help="Replace an earlier result.")]
AsJson = Annotated[bool, flag("--json", help="Print one JSON object on stdout, even on failure.")]
Quiet = Annotated[bool, flag("--quiet", "-q", help="Print no progress and no summary.")]
SplitEdges = Annotated[
    bool, flag("--split-edges", help="Trim the splats that straddle the edge, in the object's file only.")
]

CamerasFile = Annotated[
    Path | None,
    option(help="A camera file, or a COLMAP or other data set's folder.", metavar="PATH", panel=CAMERA),
]
ViewName = Annotated[
    str | None,
    option(help="A camera's name in that file; by default the first.", metavar="NAME", panel=CAMERA),
]
Eye = Annotated[str | None, option(help="Or type one in: where it stands.", metavar="X,Y,Z", panel=CAMERA)]
Target = Annotated[str | None, option(help="The point that it faces.", metavar="X,Y,Z", panel=CAMERA)]
Fov = Annotated[
    float | None, option(help="Its horizontal field of view; by default 50.", metavar="DEGREES", panel=CAMERA)
]
Size = Annotated[
    str | None, option(help="The picture's longer side, or WIDTHxHEIGHT.", metavar="PIXELS", panel=CAMERA)
]
Up = Annotated[
    str | None,
    option(
        help="Which way is up: y, -y, z, ... or X,Y,Z. Estimated if absent.", metavar="AXIS", panel=CAMERA
    ),
]

PresetName = Annotated[Preset, option(help="The tuned method, or the paper's as published.", panel=RUN)]
DeviceName = Annotated[Device, option(help="Where to compute.", panel=RUN)]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed repeats a run.", rich_help_panel=RUN)]

TextModel = Annotated[
    str | None,
    option(help="SigLIP or Grounding DINO: a hub id or a folder.", metavar="MODEL", panel=RESEARCH),
]
RankModel = Annotated[
    str | None, option(help="The CLIP that re-ranks Grounding DINO's masks.", metavar="MODEL", panel=RESEARCH)
]
MaskModel = Annotated[str | None, option(help="The SAM 2 that draws masks.", metavar="MODEL", panel=RESEARCH)]
PolicyName = Annotated[
    Policy | None,
    option(help="Choose views by information gain, or at random from a sphere or --cameras.", panel=RESEARCH),
]
Candidates = Annotated[int | None, option(help="Views scored per step.", metavar="N", panel=RESEARCH)]
MaxViews = Annotated[int | None, option(help="Views chosen after the first.", metavar="N", panel=RESEARCH)]
TargetAccuracy = Annotated[
    float | None, option(help="Stop once this sure; 1 uses every view.", metavar="SHARE", panel=RESEARCH)
]
Prior = Annotated[float | None, option(help="Each splat's first pseudo-counts.", metavar="A", panel=RESEARCH)]


def choices(context: Context) -> dict[str, Any]:
    """The command's options that are fields of `Settings`, checked."""
    chosen = {
        field.name: context.params[field.name] for field in fields(Settings) if field.name in context.params
    }
    if (path := chosen.pop("cameras", None)) and chosen.get("policy") == "cameras":
        chosen["cameras"] = tuple(b3seg.load_cameras(path).values())
    Settings.of(**chosen)
    return chosen


def numbers(text: str, name: str, example: str) -> tuple[float, ...]:
    """As many comma-separated numbers as the example has."""
    count = example.count(",") + 1
    with suppress(ValueError):
        values = tuple(map(float, text.split(",")))
        if len(values) == count and all(map(math.isfinite, values)):
            return values
    raise InputError(f'{name} is "{text}". Give {count} numbers with commas between, like {name} {example}.')


def read_up(text: str | None, name: str = "--up") -> tuple[float, ...] | None:
    if text is None:
        return None
    if axis := re.fullmatch(r"([+-]?)([xyz])", text.lower()):
        return tuple(float(f"{axis[1]}1") if name == axis[2] else 0.0 for name in "xyz")
    with suppress(InputError):
        if any(vector := numbers(text, name, "0,1,0")):
            return vector
    raise InputError(f'{name} is "{text}". Give an axis, like z or -y, or a direction, like 0,0.9,0.4.')


def read_mask(path: Path, *, may_be_empty: bool = False) -> "Bools":
    """The opaque part of a cut-out, or else the brighter part of a picture."""
    import numpy as np
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as opened:
            image = ImageOps.exif_transpose(opened)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or "it is not a whole picture"
        raise InputError(
            f"Cannot read the mask {path}: {reason}. Give a PNG, white on the object."
        ) from error
    levels = np.asarray(image.convert("RGBA"))[..., 3]
    if levels.min() > 127:
        levels = np.asarray(image.convert("F"))
    if not (may_be_empty or levels.max() > 0):
        raise InputError(f"The mask {path} is empty. Paint the object white.")
    return levels > levels.max() / 2
