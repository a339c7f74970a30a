"""Some rows of a file, in any order and perhaps with new values. Nothing is copied until it is needed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from b3seg.arrays import Floats, Ints
from b3seg.formats.contents import Contents
from b3seg.splats import ARRAYS, Splats


@dataclass(frozen=True, eq=False)
class Patch:
    slots: Ints  # [N], where each row's new value is; -1 if it has none
    values: Floats


@dataclass(frozen=True, eq=False)
class Rows:
    contents: Contents
    index: Ints | None = None  # [N], the file's row for each; None for all of them, in order
    patches: Mapping[str, Patch] = field(default_factory=dict)  # by the name of an array of `Splats`
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # [N] each, added to the file's own

    def __len__(self) -> int:
        return len(self.contents.splats if self.index is None else self.index)

    def __getitem__(self, picks: NDArray[Any] | slice) -> Rows:
        if self.index is None and isinstance(picks, slice):
            index: Ints = np.arange(*picks.indices(len(self)))
        else:
            index = self.in_file[picks]
        patches = {name: Patch(patch.slots[picks], patch.values) for name, patch in self.patches.items()}
        return Rows(self.contents, index, patches, {name: c[picks] for name, c in self.columns.items()})

    @property
    def in_file(self) -> Ints:
        return np.arange(len(self)) if self.index is None else self.index

    def changed(self, rows: Ints, values: Mapping[str, Floats]) -> Rows:
        patches = dict(self.patches)
        for name, new in values.items():
            old = patches.get(name) or Patch(np.full(len(self), -1, np.int32), new[:0])
            slots = old.slots.copy()
            slots[rows] = len(old.values) + np.arange(len(rows))
            patches[name] = Patch(slots, np.concatenate([old.values, new]))
        return replace(self, patches=patches)

    def array(self, name: str) -> Floats:
        array = getattr(self.contents.splats, name)
        if name not in self.patches:
            return array if self.index is None else array[self.index]
        array, patch = array[self.in_file], self.patches[name]
        rows = np.flatnonzero(patch.slots >= 0)
        array[rows] = patch.values[patch.slots[rows]]
        return array

    def column(self, name: str) -> NDArray[Any]:
        if name in self.columns or self.contents.stored is None:
            return self.columns[name].copy()
        values = self.contents.stored.tables["vertex"].values[name][self.in_file]
        return values.astype(values.dtype.newbyteorder("="), copy=False)

    def resolved(self) -> tuple[Splats, Ints]:
        """Splats, and which of their rows these are."""
        if not self.patches:
            return self.contents.splats, self.in_file
        arrays: dict[str, Any] = {name: self.array(name) for name in ARRAYS}
        return replace(self.contents.splats, **arrays), np.arange(len(self))
