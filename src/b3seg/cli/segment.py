"""`b3seg segment` and `b3seg demo`."""

import itertools
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Context, Exit

import b3seg
from b3seg.cli import options as o
from b3seg.cli.export import Export
from b3seg.cli.output import Output
from b3seg.cli.viewpoint import Viewpoint
from b3seg.errors import InputError, NotFound

if TYPE_CHECKING:
    from b3seg.selection import Selection

_UNNAMED = "object"
_DEMO = "b3seg-demo"
_POINTING = "Instead of a prompt (in the camera's pixels, x right, y down)"


def segment(
    context: Context,
    scene: o.SceneFile,
    prompt: Annotated[
        str | None, Argument(metavar="PROMPT", help="A few words that name the object, in quotes.")
    ] = None,
    output: Annotated[
        Path | None, o.option("--output", "-o", help="By default, named after the object.", metavar="DIR")
    ] = None,
    split_edges: o.SplitEdges = False,
    format: o.Format = "ply",
    label_column: o.LabelColumn = False,
    level: o.Level = None,
    overwrite: o.Overwrite = False,
    as_json: o.AsJson = False,
    quiet: o.Quiet = False,
    click: Annotated[
        list[str] | None, o.option(help="A point on the object. Repeatable.", metavar="X,Y", panel=_POINTING)
    ] = None,
    not_click: Annotated[
        list[str] | None, o.option(help="A point off it. Repeatable.", metavar="X,Y", panel=_POINTING)
    ] = None,
    box: Annotated[
        str | None, o.option(help="A box round it.", metavar="X0,Y0,X1,Y1", panel=_POINTING)
    ] = None,
    mask: Annotated[
        Path | None, o.option(help="A picture, white or opaque on it.", metavar="FILE", panel=_POINTING)
    ] = None,
    take: Annotated[
        Literal["smaller", "larger"] | None, o.option(help="Take the next smaller or larger reading.")
    ] = None,
    cameras: o.CamerasFile = None,
    view: o.ViewName = None,
    eye: o.Eye = None,
    target: o.Target = None,
    fov: o.Fov = None,
    size: o.Size = None,
    up: o.Up = None,
    preset: o.PresetName = "default",
    device: o.DeviceName = "auto",
    seed: o.Seed = 0,
    text_model: o.TextModel = None,
    rank_model: o.RankModel = None,
    mask_model: o.MaskModel = None,
    policy: o.PolicyName = None,
    candidates: o.Candidates = None,
    max_views: o.MaxViews = None,
    target_accuracy: o.TargetAccuracy = None,
    prior: o.Prior = None,
) -> None:
    """Cut one object out of a scene.

    Writes the object, rest.ply, labels.npy, selection.npz, preview.png and report.html.

    \bExamples:
    b3seg segment room.ply "stuffed bear" -o bear/
    b3seg segment room.ply "mug" --cameras cameras.json --view start
    b3seg segment room.ply --cameras cameras.json --click 412,230
    b3seg segment room.ply --cameras cameras.json --box 300,120,520,400
    """
    out = Output(as_json, quiet)
    text = _one_prompt(prompt, context.args)
    pointing = bool(click or box or mask)
    if text is None and not pointing:
        raise InputError('Say what to cut out: a prompt such as "red mug", or --click, --box or --mask.')
    viewpoint = Viewpoint.read(context)
    if (pointing or size) and not viewpoint.given:
        raise InputError(
            "--click, --box, --mask and --size are in a camera's pixels. Name it with --cameras and --view, "
            "or type it in with --eye and --target."
        )
    setup = {"up": viewpoint.up, **o.choices(context)}
    request = {
        "text": text,
        "clicks": [o.numbers(point, "--click", "412,230") for point in click or ()],
        "not_clicks": [o.numbers(point, "--not-click", "90,40") for point in not_click or ()],
        "box": None if box is None else o.numbers(box, "--box", "300,120,520,400"),
        "mask": None if mask is None else o.read_mask(mask),
        "seed": seed,
    }
    from b3seg.report import file_stems

    folder = output or Path(file_stems([text or _UNNAMED])[0])
    _cut_out(
        out,
        scene,
        setup,
        request,
        Export(folder, overwrite, [scene, cameras, mask], split_edges, format, label_column),
        take,
        viewpoint,
        level,
    )


def demo(
    context: Context,
    prompt: Annotated[
        str | None, Argument(metavar="PROMPT", help="Another object on the table to cut out.")
    ] = None,
    output: Annotated[
        Path | None,
        o.option("--output", "-o", help="By default b3seg-demo, or the next free name.", metavar="DIR"),
    ] = None,
    overwrite: o.Overwrite = False,
    as_json: o.AsJson = False,
    quiet: o.Quiet = False,
    preset: o.PresetName = "default",
    device: o.DeviceName = "auto",
    seed: o.Seed = 0,
) -> None:
    """Make a small table-top scene and cut an object out of it.

    The models download on first use; nothing else does.

    \bExamples:
    b3seg demo
    b3seg demo "mug" -o mug/
    """
    from PIL import Image

    from b3seg.demo import PROMPT, tabletop
    from b3seg.report import check_result
    from b3seg.report.staging import Destination

    out = Output(as_json, quiet)
    text = _one_prompt(prompt, context.args) or PROMPT
    folder = output or (Path(_DEMO) if overwrite else _free_name(_DEMO))
    scene, picture = folder / "scene.ply", folder / "scene.png"
    check_result(folder, [text], overwrite=overwrite)
    with Destination(folder, [scene.name, picture.name], overwrite).staged() as draft:
        out.progress("Making the scene")
        table = tabletop()
        b3seg.Scene.from_splats(table.splats).save(draft / scene.name)
        pixels = b3seg.Rasteriser(table.splats).frame(table.camera).picture().pixels()
        Image.fromarray(pixels).save(draft / picture.name)
    out.progress(f"The scene is {scene}, pictured in {picture}")
    request = {"text": text, "camera": table.camera, "seed": seed}
    _cut_out(out, scene, o.choices(context), request, Export(folder, overwrite, [scene]))


def _one_prompt(prompt: str | None, surplus: list[str]) -> str | None:
    if prompt is None:
        return None
    if surplus:
        raise InputError(
            f'Give one prompt at a time, with its words in quotes: "{" ".join([prompt, *surplus])}".'
        )
    if not prompt.strip():
        raise InputError('The prompt is empty. Name the object in a few words, such as "red mug".')
    return prompt.strip()


def _free_name(name: str) -> Path:
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return Path(next(name for name in names if not os.path.lexists(name)))


def _cut_out(
    out: Output,
    path: Path,
    setup: Mapping[str, Any],
    request: Mapping[str, Any],
    export: Export,
    take: str | None = None,
    viewpoint: Viewpoint | None = None,
    level: int | None = None,
) -> None:
    export.check(request["text"] or _UNNAMED)
    started = time.perf_counter()
    scene = b3seg.load(path, level=level)
    if viewpoint:
        request = {**request, "camera": viewpoint.camera(scene)}
    out.progress(f"Searching {len(scene):,} splats")
    try:
        selection = _follow(out, b3seg.Segmenter(scene, **setup).steps(**request))
    except NotFound as error:
        _report_not_found(out, error, export.folder, export.inputs)
        raise Exit(3) from error
    export.write(out, scene, _other_reading(selection, take) if take else selection, started)


def _other_reading(selection: "Selection", take: str) -> "Selection":
    size = selection.mask.sum()
    smaller = [other for other in selection.alternatives if other.mask.sum() < 0.9 * size]
    larger = [other for other in selection.alternatives if other.mask.sum() > 1.1 * size]
    if others := smaller[::-1] if take == "smaller" else larger:
        return others[0]
    raise InputError(f"There is no {take} reading of this object. Draw a --box round what you want.")


def _follow(out: Output, steps: Iterable["Selection"]) -> "Selection":
    """Say what each view brought, and return the finished selection."""
    shown = 0
    for selection in steps:
        for view in selection.views[shown:]:
            shown += 1
            note = f"entropy before it {view.entropy:.2f} bits" if view.used else "added no evidence"
            out.progress(f"View {shown}: {note}")
    return selection


def _report_not_found(out: Output, error: NotFound, folder: Path, inputs: Sequence[Path | None]) -> None:
    from b3seg.report import write_not_found

    message, picture = str(error), None
    if error.closest:
        try:
            picture = write_not_found(folder, error.closest, inputs=inputs)
            message += f"\nThe closest candidates are pictured in {picture}"
        except InputError as problem:
            message += f"\nThe closest candidates could not be pictured. {problem}"
    out.failed("not-found", message, picture=picture)
