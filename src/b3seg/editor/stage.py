"""The scene as some edits have left it.

Rows are renumbered by every deletion, so the editor counts splats in two steadier ways. An id names a splat
for good: its row in the input, or a higher number if an edit added it. A slot is a row of the page's
table, which is the input followed by the rows that each edit wrote. That table only grows, so an edit sends
just its own rows, and an undo none.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from b3seg.arrays import Bools, Floats, Ints
from b3seg.scene import Scene
from b3seg.selection import Marks, Selection
from b3seg.splats import ARRAYS, Splats

_PER_ROW = ("chosen", "probability", "counts", "pins")
_UNLIKELY = 0.01  # no looseness reaches a splat below this probability


@dataclass(frozen=True, eq=False)
class Change:
    """The outcome of an edit and not its recipe, so that a later release restores the very same rows."""

    removed: Ints  # ids
    ids: Ints  # [M], of the splats that it altered or added
    sources: Ints  # [M], the input's rows from which they take their other columns
    values: Splats  # [M]


class Stage:
    def __init__(self, original: Scene, up: Floats, changes: Sequence[Change] = ()) -> None:
        self.original, self.up, self.changes = original, up, changes
        self.id_count = max([len(original), *(int(change.ids.max(initial=0)) + 1 for change in changes)])
        self.slot_of = np.arange(self.id_count, dtype=np.int32)  # by id; -1 once removed
        self.slot_count = len(original)
        for change in changes:
            self.slot_of[change.ids] = self.slot_count + np.arange(len(change.ids))
            self.slot_of[change.removed] = -1
            self.slot_count += len(change.ids)
        self.ids = np.flatnonzero(self.slot_of >= 0).astype(np.int32)  # by row

    @cached_property
    def scene(self) -> Scene:
        if not self.changes and len(self.ids) == len(self.original):
            return self.original
        scene, slots = self.original[self.sources], self.slot_of[self.ids] - len(self.original)
        if not len(written := np.flatnonzero(slots >= 0)):
            return scene
        tables = {name: [getattr(change.values, name) for change in self.changes] for name in ARRAYS}
        values = {name: np.concatenate(parts)[slots[written]] for name, parts in tables.items()}
        return scene.with_values(written, **values)

    @cached_property
    def sources(self) -> Ints:
        """The input's row for each of `scene`."""
        table = [np.arange(len(self.original), dtype=np.int32), *(change.sources for change in self.changes)]
        return np.concatenate(table)[self.slot_of[self.ids]]

    def part(self, mask: Bools) -> Stage:
        """With only the splats that a mask over the ids marks."""
        part = copy.copy(self)
        for cached in ("scene", "sources"):
            vars(part).pop(cached, None)
        part.slot_of = np.where(mask, self.slot_of, -1)
        part.ids = self.ids[mask[self.ids]]
        return part

    def present(self, ids: Ints) -> Ints:
        return ids[self.slot_of[ids] >= 0]

    def by_id(self, selection: Selection) -> Selection:
        """A selection on `scene` as one over the ids, which outlives edits."""
        marks = selection.marks
        kept = marks.chosen | (marks.probability > _UNLIKELY) | (marks.pins != 0)
        marks = replace(_taken(marks, kept, self.ids[marks.rows[kept]], self.id_count), elsewhere=0.0)
        return Selection(selection.name, marks, selection.confidence, "")

    def by_row(self, selection: Selection) -> Selection:
        """The reverse, less the splats that are gone."""
        marks = selection.marks
        rows = np.searchsorted(self.ids, marks.rows).clip(max=len(self.ids) - 1).astype(np.int32)
        kept = self.ids[rows] == marks.rows
        marks = _taken(marks, kept, rows[kept], len(self.ids))
        return Selection(selection.name, marks, selection.confidence, self.scene.fingerprint, self.up)

    def of_ids(self, ids: Ints) -> Selection:
        """A selection of these ascending ids."""
        return Selection("object", Marks.certain(self.id_count, ids), 1.0, "")


def _taken(marks: Marks, kept: Bools, rows: Ints, size: int) -> Marks:
    return replace(marks, size=size, rows=rows, **{name: getattr(marks, name)[kept] for name in _PER_ROW})
