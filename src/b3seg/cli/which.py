"""Which object a command is about: named by a prompt, pointed at, or saved earlier."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context

import b3seg
from b3seg.cli import options as o
from b3seg.cli.export import others_seen
from b3seg.cli.groups import CameraOptions, ModelOptions, Pointing
from b3seg.cli.job import Job, give_up, read_prompt
from b3seg.cli.output import Output
from b3seg.cli.saved import index_of
from b3seg.cli.viewpoint import Viewpoint
from b3seg.errors import InputError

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

    @cached_property
    def _job(self) -> Job | None:
        """None if there is nothing to search for."""
        texts = [] if self.prompt is None else [read_prompt(self.prompt, self.context.args)]
        request = {**self.pointing.read(self.viewpoint), "seed": self.models.seed}
        job = Job(texts, request, self.models.read(), self.viewpoint, self.every)
        return job if texts or self.pointing.given else None

    def check(self, *, required: bool = True) -> None:
        """Refuse what is wrong without the scene, and before any model loads."""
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
        _ = self._job

    def open(self, path: Path, level: int | None) -> "Scene":
        return self._job.open(path, level) if self._job else b3seg.load(path, level=level)

    def select(self, scene: "Scene", out: Output, pictures: Path) -> list["Selection"]:
        """One or more objects, none empty. If there is no such thing, it gives up as `give_up` does."""
        found: list[Selection] = []
        if self._job:
            found, missing = self._job.run(scene, out)
            if missing:
                give_up(missing[0][1], pictures, [*scene.files, *self.inputs], out)
            if others := found[0].others:
                out.progress(others_seen(found[0].name, others, "take"))
        elif self.selection:
            stored = b3seg.load_selections(self.selection, scene)
            named = dict.fromkeys(index_of(stored, name, self.selection) for name in self.names or ())
            found = [stored[index] for index in named] or stored
        if not (found := [each for each in found if scene.drawable[each.rows].any()]):
            raise InputError("The selection is empty. Select some splats first.")
        return self.viewpoint.stood(found)
