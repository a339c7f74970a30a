"""What a command was asked to find: the calls that find it, and what it says if they fail."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from typer import Exit

import b3seg
from b3seg.cli.masks import MaskFolder
from b3seg.cli.output import Output
from b3seg.cli.viewpoint import Viewpoint
from b3seg.errors import InputError, NotFound
from b3seg.instances import instances_of
from b3seg.settings import UNNAMED

if TYPE_CHECKING:
    from b3seg.scene import Scene
    from b3seg.segmenter import Segmenter
    from b3seg.selection import Selection


@dataclass(frozen=True)
class Job:
    texts: Sequence[str]
    request: Mapping[str, Any]  # the other arguments of `Segmenter.steps`
    choices: Mapping[str, Any]  # arguments of `Segmenter`
    viewpoint: Viewpoint | None = None
    every: bool = False
    take: str | None = None
    masks: MaskFolder | None = None
    _loading: list[object] = field(default_factory=list, init=False)  # the models, until a segmenter has them

    @property
    def names(self) -> list[str]:
        """Of the objects, as far as they are known beforehand."""
        return [f"{text} 1" if self.every else text for text in self.texts] or [UNNAMED]

    @property
    def quoting_hint(self) -> list[str]:
        """Several bare words may be one prompt that lacks its quotes."""
        if len(self.texts) < 2 or any(len(text.split()) > 1 for text in self.texts):
            return []
        return [f'Each word is a prompt of its own. For one object, use quotes: "{" ".join(self.texts)}".']

    def open(self, path: Path, level: int | None) -> Scene:
        """Read the scene, while the models load."""
        if path.exists() and not self.masks:
            self._loading.append(b3seg.preload_models(text=bool(self.texts), **self.choices))
        return b3seg.load(path, level=level)

    def run(self, scene: Scene, out: Output) -> tuple[list[Selection], list[tuple[str, NotFound]]]:
        """The objects, and the prompts that found none."""
        viewpoint = self.viewpoint
        request = {**self.request, **({"camera": viewpoint.camera(scene)} if viewpoint else {})}
        segmenter = b3seg.Segmenter(scene, up=viewpoint.up if viewpoint else None, **self.choices)
        self._loading.clear()
        out.progress(f"Searching {len(scene):,} splats")
        if len(self.texts) > 1:
            listed = ", ".join(f'"{text}"' for text in self.texts)
            out.progress(" ".join([f"Looking for {len(self.texts)} prompts: {listed}.", *self.quoting_hint]))
        start: dict[str, Any] = {name: request.get(name) for name in ("camera", "seed")}
        if self.every:
            return instances_of(segmenter, self.texts, start, out.progress)
        try:
            if len(self.texts) > 1:
                return segmenter.segment_many(self.texts, **start), []
            return [self._one(segmenter, request, out)], []
        except NotFound as error:
            results = list(zip(self.names, error.results or [error] * len(self.names), strict=True))
            missing = [(name, each) for name, each in results if isinstance(each, NotFound)]
            return [each for _, each in results if not isinstance(each, NotFound)], missing

    def _one(self, segmenter: Segmenter, request: dict[str, Any], out: Output) -> Selection:
        if self.masks:
            if strangers := self.masks.strangers:
                out.progress(
                    f"PNGs that name no view are left out: {len(strangers):,}, such as {strangers[0]}"
                )
            out.progress(f"Masks to lift: {len(self.masks.cameras):,}")
            return segmenter.lift(self.masks)
        request = {"text": self.texts[0] if self.texts else None, **request}
        # For a click, `steps` works out a rough selection first, which is of no use here.
        live = not (out.quiet or request.get("clicks"))
        selection = _follow(out, segmenter.steps(**request) if live else [segmenter.segment(**request)])
        return _other_reading(selection, self.take) if self.take else selection


def read_prompt(prompt: str, more: Sequence[str] = ()) -> str:
    """`more` are any stray arguments, for a command that takes one prompt."""
    if more:
        raise InputError(f'Give one prompt, with its words in quotes: "{" ".join([prompt, *more])}".')
    if not prompt.strip():
        raise InputError('The prompt is empty. Name the object in a few words, such as "red mug".')
    return prompt.strip()


def give_up(
    error: NotFound, pictures: Path, inputs: Sequence[Path | None], out: Output, /, **facts: Any
) -> NoReturn:
    """End with status 3, and picture any candidates that were turned down in the folder `pictures`."""
    from b3seg.report import write_not_found

    message, picture = str(error), None
    if error.closest:
        try:
            picture = write_not_found(pictures, error.closest, inputs=inputs)
            message += f"\nThe closest candidates are pictured in {picture}"
        except InputError as problem:
            message += f"\nThe closest candidates could not be pictured. {problem}"
    out.failed("not-found", message, picture=picture, **facts)
    raise Exit(3) from error


def _other_reading(selection: Selection, take: str) -> Selection:
    size = len(selection.rows)
    smaller = [other for other in selection.alternatives if len(other.rows) < 0.9 * size]
    larger = [other for other in selection.alternatives if len(other.rows) > 1.1 * size]
    if others := smaller[::-1] if take == "smaller" else larger:
        return others[0]
    raise InputError(f"There is no {take} reading of this object. Draw a --box round what you want.")


def _follow(out: Output, steps: Iterable[Selection]) -> Selection:
    """Say what each view brought, and return the finished selection."""
    shown = 0
    for selection in steps:
        for view in selection.views[shown:]:
            shown += 1
            note = f"entropy before it {view.entropy:.2f} bits" if view.used else "added no evidence"
            out.progress(f"View {shown}: {note}")
    return selection
