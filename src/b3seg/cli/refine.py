"""`b3seg refine`: another result from a saved selection."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import b3seg
from b3seg.cli import options as o
from b3seg.cli.export import Export, ResultOptions
from b3seg.cli.groups import CameraOptions, ModelOptions, grouped
from b3seg.cli.job import give_up
from b3seg.cli.output import Output
from b3seg.cli.saved import index_of, together
from b3seg.errors import InputError, NotFound

if TYPE_CHECKING:
    from b3seg.scene import Scene
    from b3seg.selection import Selection

_CHANGES = "Changes, in the order that they are made"


def _change(*names: str, help: str, metavar: str) -> Any:
    return o.option(*names, help=help, metavar=metavar, panel=_CHANGES)


@dataclass(frozen=True)
class Changes:
    union: Annotated[list[Path] | None, _change(help="Join another selection.", metavar="FILE")] = None
    intersect: Annotated[list[Path] | None, _change(help="Keep what it shares.", metavar="FILE")] = None
    add: Annotated[list[str] | None, _change(help="A prompt, or a selection.npz.", metavar="WHAT")] = None
    click: Annotated[list[str] | None, _change(help="Add the thing at a pixel.", metavar="X,Y")] = None
    box: Annotated[str | None, _change(help="Add the thing in a box.", metavar="X0,Y0,X1,Y1")] = None
    subtract: Annotated[list[str] | None, _change(help="A prompt, or a selection.npz.", metavar="WHAT")] = (
        None
    )
    not_click: Annotated[list[str] | None, _change(help="Subtract the part at a pixel.", metavar="X,Y")] = (
        None
    )
    not_box: Annotated[str | None, _change(help="Subtract what a box is round.", metavar="X0,Y0,X1,Y1")] = (
        None
    )
    views: Annotated[int, _change(help="Look again, from up to N more sides.", metavar="N")] = 0
    looseness: Annotated[
        float | None, _change(help="From 0 to 1: segment gives 0.5, and higher takes more.", metavar="X")
    ] = None
    grow: Annotated[int, _change(help="Move the edge out by N steps.", metavar="N")] = 0
    shrink: Annotated[int, _change(help="Move it in.", metavar="N")] = 0
    invert: Annotated[bool, _change("--invert", help="Take everything else.", metavar="")] = False

    def check(self) -> None:
        from b3seg.edges import check_steps
        from b3seg.selection import check_looseness

        if self.looseness is not None:
            check_looseness(self.looseness)
        for steps in filter(None, (self.grow, self.shrink)):
            check_steps(steps)
        if not 0 <= self.views <= 100:
            raise InputError(f"--views is {self.views}. Use a number from 0 to 100.")

    def pointing(self) -> dict[str, Any]:
        """Those arguments of `Segmenter.refine` that are in a camera's pixels, if given."""
        given = {
            "clicks": [o.numbers(point, "--click", "412,230") for point in self.click or ()],
            "not_clicks": [o.numbers(point, "--not-click", "90,40") for point in self.not_click or ()],
            "box": self.box is not None and o.numbers(self.box, "--box", "300,120,520,400"),
            "not_box": self.not_box is not None and o.numbers(self.not_box, "--not-box", "300,120,520,400"),
        }
        return {name: value for name, value in given.items() if value}

    @property
    def files(self) -> list[Path]:
        pieces = map(_piece, [*(self.add or ()), *(self.subtract or ())])
        return [*(self.union or ()), *(self.intersect or ()), *(p for p in pieces if isinstance(p, Path))]


@grouped
def refine(
    scene: o.SceneFile,
    *,
    selection: Annotated[Path, o.option(help="The selection.npz of a result on SCENE.", metavar="FILE")],
    output: Annotated[Path, o.option("--output", "-o", help="The new result's folder.", metavar="DIR")],
    which: Annotated[
        str | None,
        o.option("--object", help="Of several, the one to change: a name or label.", metavar="NAME"),
    ] = None,
    changes: Changes,
    result: ResultOptions,
    camera: CameraOptions,
    models: ModelOptions,
) -> None:
    """Correct, combine or re-export an earlier result. Only prompts, pointing and --views run a model.

    \bExamples:
    b3seg refine room.ply --selection bear/selection.npz --add "hat" --subtract "chair" -o bear2/
    b3seg refine room.ply --selection bear/selection.npz --cameras cameras.json --not-click 90,40 -o bear2/
    b3seg refine room.ply --selection bear/selection.npz --looseness 0.7 --split-edges -o bear2/
    b3seg refine room.ply --selection out/selection.npz --object mug --grow 2 -o out2/
    """
    out, viewpoint, choices, pointing = result.common.out, camera.read(), models.read(), changes.pointing()
    changes.check()
    if pointing and not viewpoint.given:
        raise InputError("Clicks and boxes are in a camera's pixels. Name it with --cameras and --view.")
    if result.split_edges and (changes.invert or (changes.union and not changes.views)):
        raise InputError(
            "--split-edges cuts along the views' masks, which fit no union or inverse. "
            "Use --add in place of --union, or leave --split-edges out."
        )
    export = Export(output, result, [scene, selection, camera.cameras, *changes.files])
    splats = b3seg.load(scene, level=result.common.level)
    objects = viewpoint.stood(b3seg.load_selections(selection, splats))
    export.check([each.name for each in objects])
    bare = [each.name for each in objects if not any(v.used and v.mask is not None for v in each.views)]
    if result.split_edges and bare and not changes.views:
        raise InputError(f'"{bare[0]}" has no masks to split edges along. Add some with --views 4.')
    if which is not None or changes != Changes():
        index = index_of(objects, which, selection)
        saved = _combined(splats, objects[index], changes)
        request = {**_pieces(splats, changes), **pointing}
        if request or changes.views:
            request |= {"camera": viewpoint.camera(splats), "views": changes.views, "seed": models.seed}
            out.progress(f'Refining "{saved.name}"')
            try:
                saved = b3seg.Segmenter(splats, up=saved.up, **choices).refine(saved, **request)
            except NotFound as error:
                give_up(error, output, export.inputs, out)
        objects = _put_back(objects, index, _reshaped(splats, saved, changes), out)
    written = export.write(splats, objects)
    out.done(written.facts, *written.lines)


def _piece(text: str) -> Path | str:
    return Path(text) if text.lower().endswith(".npz") else text


def _pieces(scene: "Scene", changes: Changes) -> dict[str, Any]:
    """`add` and `subtract` of `Segmenter.refine`, if given."""
    given = {"add": changes.add, "subtract": changes.subtract}
    return {
        name: [_whole(piece, scene) if isinstance(piece, Path) else piece for piece in map(_piece, texts)]
        for name, texts in given.items()
        if texts
    }


def _whole(path: Path, scene: "Scene") -> "Selection":
    """All the objects of a file as one."""
    return together(b3seg.load_selections(path, scene))


def _combined(scene: "Scene", selection: "Selection", changes: Changes) -> "Selection":
    for path in changes.union or ():
        selection |= _whole(path, scene)
    for path in changes.intersect or ():
        selection &= _whole(path, scene)
        if not len(selection.rows):
            raise InputError(f"The selection shares no splat with {path}. Intersect it with another.")
    return selection


def _reshaped(scene: "Scene", selection: "Selection", changes: Changes) -> "Selection":
    if (looseness := changes.looseness) is not None:
        selection = selection.with_looseness(looseness)
        if not len(selection.rows):
            raise InputError(f"No splat is sure enough for --looseness {looseness:g}. Use a higher value.")
    if changes.grow:
        selection = b3seg.grow(scene, selection, changes.grow)
    if changes.shrink:
        selection = b3seg.shrink(scene, selection, changes.shrink)
    return ~selection if changes.invert else selection


def _put_back(
    objects: Sequence["Selection"], index: int, refined: "Selection", out: Output
) -> list["Selection"]:
    """With the refined one in its place. Says what changed, and leaves out an object that lost everything."""
    import numpy as np

    from b3seg.selection import exclusive

    settled = exclusive([*objects[:index], refined, *objects[index + 1 :]])
    if not len(settled[index].rows):
        raise InputError(
            f'Nothing is left of "{refined.name}", so there is nothing to write. Take less away.'
        )
    for before, after in zip(objects, settled, strict=True):
        kept = len(np.intersect1d(before.rows, after.rows, assume_unique=True))
        added, removed = len(after.rows) - kept, len(before.rows) - kept
        if added or removed or after is settled[index]:
            gone = "" if len(after.rows) else ", and is left out"
            out.progress(f"{after.name} gains {added:,} splats and loses {removed:,}{gone}")
    return [each for each in settled if len(each.rows)]
