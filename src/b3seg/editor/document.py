"""The work in hand: its history, and the scene and selections of the current step.

Nothing changes in memory until it is on disk.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from b3seg.camera import unit
from b3seg.editor.history import NEUTRAL, Entry, History, Step
from b3seg.editor.stage import Stage
from b3seg.editor.storage import Piece, Storage, Work
from b3seg.errors import InputError
from b3seg.scene import Scene
from b3seg.selection import Selection


class Document:
    def __init__(self, original: Scene, storage: Storage, up: ArrayLike, history: History) -> None:
        self.storage, self.history = storage, history
        self.piece = lru_cache(32)(storage.piece)
        self.size = lru_cache(4096)(self._size)
        self.stage = Stage(original, unit(up), [storage.change(key) for key in self.step.changes])
        for entry in self.step.objects:  # damage is better found now than in mid-work
            self.size(entry)

    @property
    def step(self) -> Step:
        return self.history.step

    @property
    def entry(self) -> Entry:
        if (entry := self.step.entry) is None:
            raise InputError("Nothing is selected. Type a name, or click on an object.")
        return entry

    def selection(self, entry: Entry) -> Selection:
        """Over the ids of the current stage."""
        own = self.piece(entry.piece).selection
        own = replace(own, name=entry.name, marks=replace(own.marks, size=self.stage.id_count))
        return own if entry.looseness == NEUTRAL else own.with_looseness(entry.looseness)

    def target(self) -> Selection:
        """The active object, on the current scene."""
        return self.stage.by_row(self.selection(self.entry))

    def shown(self, shows: str) -> Stage:
        if shows == "all" or (entry := self.step.entry) is None:
            return self.stage
        part = self.stage.part(self.selection(entry).mask == (shows == "selection"))
        if not len(part.ids):
            raise InputError("No splat is showing. Show the selection tinted, and try again.")
        return part

    def commit(self, label: str, step: Step, *, merge: bool = False) -> None:
        if step != self.step:
            self.go(self.history.then(label, step, merge=merge))

    def store(self, piece: Piece, looseness: float) -> str:
        """Its key. A piece that was cut at some looseness is kept as the slider's middle should show it."""
        if looseness != NEUTRAL:
            piece = replace(piece, selection=piece.selection.with_looseness(NEUTRAL))
        return self.storage.put_piece(piece)

    def revise(self, label: str, selection: Selection, looseness: float | None = None) -> None:
        """Give the active object other splats."""
        looseness = self.entry.looseness if looseness is None else looseness
        key = self.store(Piece(selection, self.piece(self.entry.piece).strip), looseness)
        self.commit(
            label, self.step.with_entry(replace(self.entry, piece=key, looseness=looseness, draft=False))
        )

    def adopt(self, selections: Sequence[Selection]) -> None:
        """List selections that were made on the input, unless an earlier start has done so."""
        step, original = self.step, Stage(self.stage.original, self.stage.up)
        for selection in selections:
            key = self.storage.put_piece(Piece(original.by_id(selection)))
            if key not in self.history.keys:
                step = step.with_new(selection.name.encode(errors="replace").decode(), key)
        self.commit("open the selection", step)

    def flip(self) -> None:
        self.go(self.history, -self.stage.up)

    def go(self, history: History, up: np.ndarray | None = None) -> None:
        stage = self.stage
        if up is not None or history.step.changes != self.step.changes:
            known = dict(zip(self.step.changes, stage.changes, strict=True))
            changes = [known.get(key) or self.storage.change(key) for key in history.step.changes]
            stage = Stage(stage.original, stage.up if up is None else up, changes)
        for key in {e.piece for e in history.step.objects} - {e.piece for e in self.step.objects}:
            self.piece(key)  # a damaged file keeps us from its step
        x, y, z = stage.up.tolist()
        self.storage.write(Work((x, y, z), history))
        if stage is not self.stage:
            self.size.cache_clear()
        self.history, self.stage = history, stage

    def _size(self, entry: Entry) -> int:
        return len(self.stage.present(self.selection(entry).rows))
