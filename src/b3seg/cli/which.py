"""Which object a command is about: named by a prompt, pointed at, or saved earlier."""

import operator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit

import b3seg
from b3seg.cli import options as o
from b3seg.cli.groups import CameraOptions, ModelOptions, Pointing
from b3seg.cli.output import Output
from b3seg.cli.viewpoint import Viewpoint
from b3seg.errors import InputError, NotFound

if TYPE_CHECKING:
    from b3seg.scene import Scene
    from b3seg.selection import Selection

_PANEL = "Which object"


@dataclass(frozen=True, kw_only=True)
class Which:
    context: Context
    prompt: Annotated[
        str | None, Argument(metavar="PROMPT", help="A few words that name the object, in quotes.")
    ] = None
    every: Annotated[
        bool, o.option("--all", help="Every instance of the prompt.", metavar="", panel=_PANEL)
    ] = False
    selection: Annotated[
        Path | None,
        o.option(help="A selection.npz of SCENE, instead of a prompt.", metavar="FILE", panel=_PANEL),
    ] = None
    names: Annotated[
        list[str] | None,
        o.option(
            "--object",
            help="A name or label in it; by default all. Repeatable.",
            metavar="NAME",
            panel=_PANEL,
        ),
    ] = None
    pointing: Pointing
    camera: CameraOptions
    models: ModelOptions

    @property
    def given(self) -> bool:
        return self.prompt is not None or self.pointing.given or self.selection is not None

    @property
    def inputs(self) -> list[Path | None]:
        return [self.selection, self.camera.cameras, self.pointing.mask]

    @cached_property
    def viewpoint(self) -> Viewpoint:
        return self.camera.read()

    def check(self, *, required: bool = True) -> None:
        """Refuse what is wrong without the scene, and before any model loads."""
        if self.context.args:
            words = " ".join([self.prompt or "", *self.context.args])
            raise InputError(f'Give one prompt, with its words in quotes: "{words}".')
        ways = (self.prompt is not None) + self.pointing.given + (self.selection is not None)
        if ways > 1 or (required and not ways):
            raise InputError(
                'Say which object in one way: a prompt such as "red mug"; --click, --box or --mask; '
                "or --selection."
            )
        if self.names and self.selection is None:
            raise InputError(
                "--object names an object in a saved selection. Give that file with --selection."
            )
        if self.every and self.prompt is None:
            raise InputError('--all takes every instance of a prompt. Give one, such as "red chair".')
        self.pointing.read(self.viewpoint)
        self.models.read()

    def select(self, scene: "Scene", out: Output) -> list["Selection"]:
        """One or more objects, none empty. Exits with status 3 if there is no such thing."""
        from b3seg.camera import unit

        try:
            found = self._search(scene, out) if self.selection is None else self._saved(self.selection, scene)
        except NotFound as error:
            out.failed("not-found", str(error), picture=None)
            raise Exit(3) from error
        if not (found := [each for each in found if scene.drawable[each.rows].any()]):
            raise InputError("The selection is empty. Select some splats first.")
        up = self.viewpoint.up
        return found if up is None else [replace(each, up=unit(up)) for each in found]

    def _search(self, scene: "Scene", out: Output) -> list["Selection"]:
        out.progress(f"Searching {len(scene):,} splats")
        segmenter = b3seg.Segmenter(scene, up=self.viewpoint.up, **self.models.read())
        start: dict[str, Any] = {"camera": self.viewpoint.camera(scene), "seed": self.models.seed}
        if self.every and self.prompt is not None:
            return segmenter.segment_all(self.prompt, **start)
        return [segmenter.segment(self.prompt, **self.pointing.read(self.viewpoint), **start)]

    def _saved(self, path: Path, scene: "Scene") -> list["Selection"]:
        stored = b3seg.load_selections(path, scene)
        chosen: list[Selection] = []
        for name in self.names or ():
            named = [each for each in stored if each.name.casefold() == name.casefold()]
            if not (named := named or [each for label, each in enumerate(stored, 1) if str(label) == name]):
                known = ", ".join(f'{label} "{each.name}"' for label, each in enumerate(stored, 1))
                raise InputError(f'{path} has no object "{name}". Give a label or a name: {known}.')
            chosen += named
        return list(dict.fromkeys(chosen)) or stored


def together(selections: list["Selection"]) -> "Selection":
    return reduce(operator.or_, selections)
