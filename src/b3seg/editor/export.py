"""Write the object, the rest, the scene, a mesh or the list, each under a name that is still free."""

import os
from itertools import chain, count
from pathlib import Path

import b3seg
from b3seg.editor.commands import Export
from b3seg.editor.document import Document
from b3seg.editor.stage import Stage
from b3seg.errors import InputError
from b3seg.formats import TARGETS, meshes
from b3seg.report import file_stems
from b3seg.selection import Selection

_SPLATS = {name: target.ending for name, target in TARGETS.items()}
ENDINGS = {
    **dict.fromkeys(("object", "rest", "scene"), _SPLATS),
    "mesh": {name: f".{name}" for name in meshes.UP},
    "list": {"npz": ".npz"},
}


def export(document: Document, request: Export) -> tuple[Path, str | None]:
    """The file, and a sentence on what its format lost."""
    what, scene = request.what, document.stage.scene
    if (ending := ENDINGS[what].get(request.format)) is None:
        raise InputError(
            f"There is no format {request.format!r} here. Choose from {', '.join(ENDINGS[what])}."
        )
    if what in ("object", "mesh"):
        (stem,) = file_stems([document.entry.name + " mesh" * (what == "mesh")])
    else:
        stem = "selection" if what == "list" else what
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    paths = (document.storage.folder / f"{name}{ending}" for name in names)
    path = next(path for path in paths if not os.path.lexists(path))
    if what == "list":
        b3seg.save_selections(path, _on_the_input(document))
        note = "It belongs to the input file, without your edits and copies."
        return path, note if document.step.changes else None
    if what == "mesh":
        b3seg.mesh(scene, document.target()).save(path)
        return path, None
    if what != "scene":
        scene = scene[document.target().mask == (what == "object")]
    if not len(scene):
        raise InputError(f"The {what} has no splats, so there is nothing to export.")
    scene.save(path, format=request.format, warn=False)
    return path, scene.losses(request.format)


def _on_the_input(document: Document) -> list[Selection]:
    original = Stage(document.stage.original, document.stage.up)
    listed = (original.by_row(document.selection(entry)) for entry in document.step.objects)
    if not (selections := [each for each in listed if len(each.rows)]):
        raise InputError("No listed object has splats of the input file. Select one first.")
    return selections
