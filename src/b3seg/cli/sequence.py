"""`b3seg sequence`."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit

import b3seg
from b3seg.cli import options as o
from b3seg.cli.arguments import split_arguments
from b3seg.cli.groups import CameraOptions, Common, ModelOptions, Pointing, grouped
from b3seg.cli.job import Job, give_up, read_prompt
from b3seg.cli.output import Output
from b3seg.cli.saved import index_of
from b3seg.errors import InputError

if TYPE_CHECKING:
    from b3seg.sequence.folder import Folder
    from b3seg.sequence.tracker import Followed, Tracker

_SAVED = "Instead of a prompt (saved earlier)"


@grouped
def sequence(
    arguments: Annotated[
        list[str],
        Argument(
            metavar="FRAMES... PROMPT", help="Files, a pattern or a folder; then a few words in quotes."
        ),
    ],
    *,
    output: Annotated[Path, o.option("--output", "-o", help="The folder for all frames.", metavar="DIR")],
    format: o.Format = "ply",
    no_rest: Annotated[
        bool, o.flag("--no-rest", help="Leave out the rest of each frame, to save space.")
    ] = False,
    common: Common,
    pointing: Pointing,
    selection: Annotated[
        Path | None, o.option(help="A selection.npz of the first frame.", metavar="FILE", panel=_SAVED)
    ] = None,
    name: Annotated[
        str | None, o.option("--object", help="A name or label in it.", metavar="NAME", panel=_SAVED)
    ] = None,
    camera: CameraOptions,
    models: ModelOptions,
) -> None:
    """Follow one object through a file for each frame.

    Name it, or point at it in the first frame. Frames are taken in the order of the numbers in their names.

    Writes a file for each frame in object/, rest/, labels/ and selection/, and sequence.json, preview.png
    and report.html. The exit status is 3 if the object is lost in any frame.

    \bExamples:
    b3seg sequence frames/*.ply "dancer" -o out/
    b3seg sequence frames/ --cameras cameras.json --click 412,230 -o out/
    b3seg sequence frames/ --selection dancer/selection.npz -o out/
    """
    from b3seg.sequence.first import central
    from b3seg.sequence.folder import Folder
    from b3seg.sequence.frames import frame_paths
    from b3seg.sequence.networks import Networks
    from b3seg.sequence.tracker import Followed, Tracker

    started, out, viewpoint = time.perf_counter(), common.out, camera.read()
    sources, texts = _split(arguments, pointing.given + (selection is not None))
    if name is not None and selection is None:
        raise InputError("--object names an object in a saved selection. Give that file with --selection.")
    job = Job(texts, {**pointing.read(viewpoint), "seed": models.seed}, models.read(), viewpoint)
    paths, inputs = frame_paths(*sources), [selection, camera.cameras, pointing.mask]
    folder = Folder(output, paths, format=format, rest=not no_rest, overwrite=common.overwrite, inputs=inputs)

    begun = time.perf_counter()
    if selection:
        stored = b3seg.load_selections(selection, scene := b3seg.load(paths[0], level=common.level))
        (first,) = viewpoint.stood([stored[index_of(stored, name, selection)]])
    else:
        _kept = b3seg.preload_models(text=bool(texts), **job.choices)  # until the tracker has them
        found, missing = job.run(scene := b3seg.load(paths[0], level=common.level), out)
        if missing:
            error = b3seg.NotFound(f"{paths[0]}: {missing[0][1]}", missing[0][1].closest)
            give_up(error, output, [*scene.files, *inputs], out)
        first = found.pop()
        if texts and (view := viewpoint.camera(scene)):
            first = central(scene, first, view, Networks(seed=models.seed, **job.choices))
    tracker = Tracker(scene, first, seed=models.seed, **job.choices)
    if texts and tracker.copies:
        out.progress(
            f"Other things that look like it: {tracker.copies}. To follow one, use --click or --box."
        )
    if losses := scene.losses(format):
        out.progress(losses)
    with folder.filled(title := first.name):
        _add(folder, 0, Followed(scene, first, "first", time.perf_counter() - begun), out)
        del scene, first
        _follow(tracker, paths, folder, common)
    _conclude(folder, {"name": title, "losses": losses, "seconds": time.perf_counter() - started}, out)


def _split(arguments: Sequence[str], other_ways: int) -> tuple[Sequence[str], list[str]]:
    """The frames, and the prompt if there is one."""
    sources, words = split_arguments(arguments)
    if bool(words) + other_ways != 1:
        raise InputError(
            'Say which object in one way: a prompt after the frames, such as "dancer"; --click, --box or '
            "--mask; or --selection."
        )
    return sources, [read_prompt(words[0], words[1:])] if words else []


def _follow(tracker: "Tracker", paths: Sequence[Path], folder: "Folder", common: Common) -> None:
    from b3seg.sequence.frames import read_ahead

    for index, read in enumerate(read_ahead(paths[1:], common.level), 1):
        try:
            scene = read()
        except InputError as error:
            common.out.progress(f"Frame {index + 1} of {len(paths)}: {error}")
            folder.fail(index, error)
            tracker.skip()
        else:
            _add(folder, index, tracker.step(scene), common.out)


def _add(folder: "Folder", index: int, frame: "Followed", out: Output) -> None:
    from b3seg.sequence.overview import WORDS

    size = f"{len(frame.selection.rows):,} splats, " if frame.selection else ""
    title = f"Frame {index + 1} of {len(folder.frames)}, {folder.frames[index]['name']}"
    folder.add(index, frame)  # first, so that even after Ctrl-C a frame that was announced is written
    out.progress(f"{title}: {size}{WORDS[frame.method]}")


def _conclude(folder: "Folder", facts: dict[str, Any], out: Output) -> None:
    frames = folder.frames
    counted = Counter(frame["status"] for frame in frames)
    counts = {status: counted[status] for status in ("done", "lost", "error")}
    facts |= {"folder": folder.path, "files": folder.files, "counts": counts, "frames": frames}
    lines = [
        f"{facts['name']}: in {counts['done']:,} of {len(frames):,} frames, in {facts['seconds']:.1f} s",
        *(f"  {kind:<10} {path}" for kind, path in folder.files.items()),
    ]
    if counts["done"] == len(frames):
        return out.done(facts, *lines)
    if not out.as_json:
        out.done({}, *lines)
    first = {frame["status"]: frame for frame in reversed(frames)}
    messages = []
    if lost := first.get("lost"):
        messages.append(
            f"Frames in which the object is lost: {counts['lost']:,}. The first is {lost['input']}."
        )
    if bad := first.get("error"):
        messages.append(f"Frames that were skipped: {counts['error']:,}. The first: {bad['message']}")
    out.failed("error" if bad else "not-found", "\n".join(messages), **facts)
    raise Exit(2 if bad else 3)
