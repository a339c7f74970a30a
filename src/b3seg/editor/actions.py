"""What each command does to the document, searches and exports aside."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

import b3seg
from b3seg.editor import commands as c
from b3seg.editor.brush import brushed
from b3seg.editor.document import Document
from b3seg.editor.edits import change_by
from b3seg.editor.history import Entry, Step
from b3seg.editor.stage import Change
from b3seg.editor.storage import Piece
from b3seg.errors import InputError
from b3seg.scene import Scene
from b3seg.selection import Selection


def act(document: Document, command: c.Command) -> None:
    step, stage = document.step, document.stage
    match command:
        case c.Plain(do="undo" | "redo"):
            document.go(document.history.moved(1 if command.do == "redo" else -1))
        case c.Plain(do="deselect"):
            document.commit("deselect", step.activated(None))
        case c.Plain(do="invert"):
            document.revise("invert", stage.by_id(~document.target()), looseness=1 - document.entry.looseness)
        case c.Plain(do="grow" | "shrink"):
            resize = b3seg.grow if command.do == "grow" else b3seg.shrink
            document.revise(command.do, stage.by_id(resize(stage.scene, document.target())))
        case c.Looseness(value=value):
            document.commit(
                "looseness", step.with_entry(replace(document.entry, looseness=value)), merge=True
            )
        case c.Listed(do="activate", number=number):
            document.commit("switch objects", step.activated(_listed(step, number).number), merge=True)
        case c.Listed(do="forget", number=number):
            document.commit("remove from the list", step.without(number))
        case c.Rename(number=number, name=name):
            entry = replace(_listed(step, number), name=step.without(number).free(name), draft=False)
            document.commit("rename", step.with_entry(entry))
        case c.Brush():
            _brush(document, command)
        case c.Delete(patch=patch):
            change = _edit(document, lambda scene, own: b3seg.remove(scene, own, patch=patch))
            _commit(document, "delete", step.without(document.entry.number), change)
        case c.Recolor(color=color):
            change = _edit(document, lambda scene, own: b3seg.recolor(scene, own, color))
            _commit(document, "recolour", _kept(document), change)
        case c.Move():
            _move(document, command)


def _listed(step: Step, number: int) -> Entry:
    if (entry := step.find(number)) is None:
        raise InputError("That object is no longer in the list.")
    return entry


def _brush(document: Document, stroke: c.Brush) -> None:
    shown = document.shown(stroke.view.shows)
    if not len(ids := shown.ids[brushed(shown.scene, stroke)]):
        return
    painted = document.stage.of_ids(ids)
    if stroke.subtract:
        document.revise("brush", document.selection(document.entry).corrected(subtract=painted.mask))
    elif entry := document.step.entry:
        document.revise("brush", document.selection(entry).corrected(add=painted.mask))
    else:
        document.commit("brush", document.step.with_new("object", document.storage.put_piece(Piece(painted))))


def _move(document: Document, how: c.Move) -> None:
    motion = how.translate, how.rotate, how.scale
    change = _edit(document, lambda scene, own: b3seg.move(scene, own, *motion, duplicate=how.duplicate))
    step = _kept(document)
    if how.duplicate:
        copy = document.stage.of_ids(np.sort(change.ids))
        step = step.with_new(f"{document.entry.name} copy", document.storage.put_piece(Piece(copy)))
    _commit(document, "duplicate" if how.duplicate else "move", step, change)


def _edit(document: Document, edit: Callable[[Scene, Selection], Scene]) -> Change:
    target = document.target()
    return change_by(lambda scene: edit(scene, target), document.stage)


def _kept(document: Document) -> Step:
    return document.step.with_entry(replace(document.entry, draft=False))


def _commit(document: Document, label: str, step: Step, change: Change) -> None:
    if len(change.ids) or len(change.removed):
        document.commit(label, replace(step, changes=(*step.changes, document.storage.put_change(change))))
