"""Groups of options, declared once as dataclasses and taken by a command as one argument each."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Context

from b3seg.cli import options as o
from b3seg.cli.output import Output
from b3seg.cli.viewpoint import Viewpoint
from b3seg.errors import InputError

POINTING = "Instead of a prompt (in the camera's pixels, x right, y down)"


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter in its place. Groups may nest, and share a field."""

    @wraps(command)
    def flat(**values: Any) -> None:
        _call(command, values)

    parameters = {parameter.name: parameter for parameter in _leaves(command)}
    vars(flat)["__signature__"] = Signature(list(parameters.values()))
    flat.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return flat


def _leaves(function: Callable[..., Any]) -> Iterator[Parameter]:
    for parameter in signature(function).parameters.values():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            yield from _leaves(group)
        else:
            yield parameter.replace(kind=Parameter.KEYWORD_ONLY)


def _call(function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    kinds: dict[str, Any] = {
        name: parameter.annotation for name, parameter in signature(function).parameters.items()
    }
    return function(
        **{n: _call(kinds[n], values) if is_dataclass(kind) else values[n] for n, kind in kinds.items()}
    )


@dataclass(frozen=True)
class Common:
    """For every command that reads a scene and writes something."""

    level: o.Level = None
    overwrite: o.Overwrite = False
    as_json: o.AsJson = False
    quiet: o.Quiet = False

    @property
    def out(self) -> Output:
        return Output(self.as_json, self.quiet)


@dataclass(frozen=True)
class CameraOptions:
    context: Context
    cameras: o.CamerasFile = None
    view: o.ViewName = None
    eye: o.Eye = None
    target: o.Target = None
    fov: o.Fov = None
    size: o.Size = None
    up: o.Up = None

    def read(self) -> Viewpoint:
        return Viewpoint.read(self.context)


@dataclass(frozen=True)
class Pointing:
    click: Annotated[
        list[str] | None, o.option(help="A point on the object. Repeatable.", metavar="X,Y", panel=POINTING)
    ] = None
    not_click: Annotated[
        list[str] | None, o.option(help="A point off it. Repeatable.", metavar="X,Y", panel=POINTING)
    ] = None
    box: Annotated[str | None, o.option(help="A box round it.", metavar="X0,Y0,X1,Y1", panel=POINTING)] = None
    mask: Annotated[
        Path | None, o.option(help="A picture, white or opaque on it.", metavar="FILE", panel=POINTING)
    ] = None

    @property
    def given(self) -> bool:
        return bool(self.click or self.not_click or self.box or self.mask)

    def read(self, viewpoint: Viewpoint) -> dict[str, Any]:
        """Arguments of `Segmenter.steps`."""
        if self.given and not viewpoint.given:
            raise InputError(
                "--click, --box and --mask are in a camera's pixels. Name it with --cameras and --view, "
                "or type it in with --eye and --target."
            )
        return {
            "clicks": [o.numbers(point, "--click", "412,230") for point in self.click or ()],
            "not_clicks": [o.numbers(point, "--not-click", "90,40") for point in self.not_click or ()],
            "box": None if self.box is None else o.numbers(self.box, "--box", "300,120,520,400"),
            "mask": None if self.mask is None else o.read_mask(self.mask),
        }


@dataclass(frozen=True)
class ModelOptions:
    context: Context
    preset: o.PresetName = "default"
    device: o.DeviceName = "auto"
    seed: o.Seed = 0
    text_model: o.TextModel = None
    rank_model: o.RankModel = None
    mask_model: o.MaskModel = None
    policy: o.PolicyName = None
    candidates: o.Candidates = None
    max_views: o.MaxViews = None
    target_accuracy: o.TargetAccuracy = None
    prior: o.Prior = None

    def read(self) -> dict[str, Any]:
        """Arguments of `Segmenter`. The seed belongs to a request."""
        return o.choices(self.context)
