"""The folder that a segmentation leaves behind."""

from __future__ import annotations

import itertools
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from b3seg import formats
from b3seg.arrays import Bytes
from b3seg.errors import InputError
from b3seg.report.names import REST, file_stems
from b3seg.report.page import page
from b3seg.report.pictures import grid
from b3seg.report.preview import preview
from b3seg.report.staging import Destination
from b3seg.scene import Scene
from b3seg.selection import DAMAGE, Selection, exclusive, labels_of, save_selections

SELECTION, PREVIEW, REPORT = "selection.npz", "preview.png", "report.html"
LABELLED = "labelled_scene.ply"  # no object's file has an underscore
NOT_FOUND = "not-found.png"
_NO_REST = "no-rest"


@dataclass(frozen=True)
class Result:
    """The paths of a result's files."""

    objects: tuple[Path, ...]  # the k-th has the label k, counted from 1
    rest: Path | None
    labels: Path
    selection: Path
    preview: Path
    report: Path
    labelled: Path | None = None  # the whole scene with a label column

    @classmethod
    def at(
        cls,
        folder: Path,
        names: Sequence[str],
        format: str = "ply",
        label_column: bool = False,
        rest: bool = True,
    ) -> Result:
        ending = formats.named(format).ending
        others = ("labels.npy", SELECTION, PREVIEW, REPORT, *[LABELLED] * label_column)
        objects = tuple(folder / f"{stem}{ending}" for stem in file_stems(names))
        return cls(objects, folder / f"{REST}{ending}" if rest else None, *(folder / name for name in others))

    @property
    def paths(self) -> tuple[Path, ...]:
        paths = (
            *self.objects,
            self.rest,
            self.labels,
            self.selection,
            self.preview,
            self.report,
            self.labelled,
        )
        return tuple(filter(None, paths))


def check_result(
    folder: Path,
    names: Sequence[str],
    *,
    format: str = "ply",
    label_column: bool = False,
    overwrite: bool = False,
    inputs: Sequence[Path | None] = (),
) -> None:
    """Raise now the InputError that `write_result` would raise for objects with these names."""
    _destination(Result.at(folder, names, format, label_column), overwrite, inputs).check()


def exportable(scene: Scene, selections: Sequence[Selection]) -> list[Selection]:
    """The objects as their files hold them: no row in two, and none that cannot be drawn."""
    for each in selections:
        each.check_scene(scene)
    selections = exclusive([each.without(each.rows[~scene.drawable[each.rows]]) for each in selections])
    empty = [each.name for each in selections if not len(each.rows)]
    if len(empty) == len(selections):
        raise InputError("The selection is empty, so there is nothing to write. Select some splats first.")
    if empty:
        raise InputError(f'"{empty[0]}" is empty, or all of it belongs to other objects. Leave it out.')
    return selections


def write_result(
    folder: str | os.PathLike[str],
    scene: Scene,
    selection: Selection | Sequence[Selection],
    *,
    cut_out: Scene | Sequence[Scene] | None = None,
    format: str = "ply",
    label_column: bool = False,
    rest: bool = True,
    overwrite: bool = False,
    inputs: Sequence[Path | None] = (),
) -> Result:
    """Write the objects, the rest, the labels, the selection, a preview and a report: all, or nothing.

    Args:
        cut_out: What to export and picture as each object, if not its rows: the result of `split_edges`.
        format: Of the objects and the rest, as for `Scene.save`. `Scene.losses` says what it drops.
        label_column: Also write the whole scene as a PLY with one more column, `label`.
        rest: Write the scene without the objects, which takes nearly as much space as the scene.
        overwrite: Replace an earlier result, and remove its objects' files.
        inputs: Files that must survive, besides the scene's own.
    """
    selections = exportable(scene, [selection] if isinstance(selection, Selection) else selection)
    cut_outs = [cut_out] if isinstance(cut_out, Scene) else cut_out
    if cut_outs is not None and (len(cut_outs) != len(selections) or not all(map(len, cut_outs))):
        raise InputError("A cut-out is missing or empty. Give one for each object, or do not split edges.")
    names, labels = [each.name for each in selections], labels_of(selections)
    result = Result.at(Path(folder), names, format, label_column, rest)
    with _destination(result, overwrite, [*scene.files, *inputs]).staged() as draft, _writers() as write:
        files = Result.at(draft, names, format, label_column, rest)
        if files.rest:
            write(scene[labels == 0].save, files.rest, format=format, warn=False)
        if files.labelled:
            write(scene.with_column(_label_name(scene), labels).save, files.labelled)
        note = " ".join([format, *[LABELLED] * label_column, *[_NO_REST] * (not rest)])
        write(_save_selections, files.selection, selections, note)
        for part, path in zip(cut_outs or [scene[s.rows] for s in selections], files.objects, strict=True):
            write(part.save, path, format=format, warn=False)
        np.save(files.labels, labels)
        picture = preview(scene, selections, cut_outs)
        write(picture.copy().save, files.preview, compress_level=1)
        html = page(selections, picture, scene.path.name if scene.path else "")
        files.report.write_text(html, encoding="utf-8", errors="replace")
    return result


def write_not_found(
    folder: Path, closest: Sequence[tuple[Bytes, float]], *, inputs: Sequence[Path | None] = ()
) -> Path:
    """Picture the candidates that were turned down. It is no part of a result, and replaces only itself."""
    tiles = [(image, f"Turned down: confidence {confidence:.0%}") for image, confidence in closest]
    with Destination(folder, [NOT_FOUND], overwrite=True, inputs=inputs).staged() as draft:
        grid(tiles, columns=4, cell=(300, 300)).save(draft / NOT_FOUND)
    return folder / NOT_FOUND


@contextmanager
def _writers() -> Iterator[Callable[..., None]]:
    """Yields a function that makes a call in the background. None of them outlasts the block."""
    pool, calls = ThreadPoolExecutor(2, "b3seg-writer"), []
    try:
        yield lambda function, *values, **named: calls.append(pool.submit(function, *values, **named))
        for call in calls:
            call.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _save_selections(path: Path, selections: Sequence[Selection], note: str) -> None:
    save_selections(path, selections)
    with zipfile.ZipFile(path, "a") as archive:  # so that a later run knows what to replace
        archive.comment = note.encode()


def _label_name(scene: Scene) -> str:
    """The labels of an earlier run are kept."""
    names = itertools.chain(["label"], (f"label_{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in scene.extra_columns)


def _destination(result: Result, overwrite: bool, inputs: Sequence[Path | None]) -> Destination:
    earlier = [path.name for path in _earlier_files(result.selection) if path.is_file()]
    return Destination(
        result.selection.parent, [path.name for path in result.paths], overwrite, inputs, earlier
    )


def _earlier_files(selection: Path) -> tuple[Path, ...]:
    """Those of an earlier result. A missing, damaged or foreign selection vouches for none."""
    try:
        with selection.open("rb") as file, np.lib.npyio.NpzFile(file) as saved:
            names = [str(name) for name in saved["names"]]
            format, *extras = (saved.zip and saved.zip.comment.decode().split()) or ["ply"]
        return Result.at(selection.parent, names, format, LABELLED in extras, _NO_REST not in extras).paths
    except (OSError, *DAMAGE):
        return ()
