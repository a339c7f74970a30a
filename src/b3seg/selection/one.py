"""Which splats belong to one object."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from b3seg.arrays import Bools, Floats, Ints
from b3seg.errors import InputError, NotFound
from b3seg.selection import file
from b3seg.selection.marks import Marks, View
from b3seg.splats import Splats

LOOSENESS_SWING = 0.7  # the range of thresholds round 0.5; beyond it lies the bulk of the sure splats
_OVER_HALF = np.nextafter(np.float32(0.5), np.float32(1))


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """Which splats of one scene belong to an object. Arrays are in the scene's row order."""

    name: str
    marks: Marks
    confidence: float  # 0..1
    fingerprint: str  # of the scene
    up: Floats | None = None  # [3], the scene's up direction as given or estimated
    views: tuple[View, ...] = ()
    seconds: Mapping[str, float] = field(default_factory=dict)  # time per stage, in order of first use
    rivals: tuple[Callable[[], Selection], ...] = ()  # each works out one of `alternatives`
    count_others: Callable[[], int] | None = None  # works out `others`

    @cached_property
    def rows(self) -> Ints:
        """The numbers of the selected rows, ascending."""
        return self.marks.rows[self.marks.chosen]

    @cached_property
    def mask(self) -> Bools:
        """[N]. It is `probability > 0.5` until the looseness is changed."""
        return self.marks.whole(self.marks.chosen)

    @cached_property
    def probability(self) -> Floats:
        """float32 [N]."""
        return self.marks.whole(self.marks.probability, self.marks.elsewhere)

    @cached_property
    def counts(self) -> Floats:
        """float32 [N, 2]: the Beta pseudo-counts a (object) and b (rest), prior included."""
        return self.marks.whole(self.marks.counts, self.marks.prior)

    @cached_property
    def corrections(self) -> Ints:
        """int8 [N]: 1 where the user added a row, -1 where they subtracted it."""
        return self.marks.whole(self.marks.pins)

    @cached_property
    def alternatives(self) -> tuple[Selection, ...]:
        """Smaller and larger readings of a prompt or click, smallest first. Worked out on first use."""
        grown = []
        for rival in self.rivals:
            with suppress(NotFound):
                grown.append(rival())
        return tuple(sorted(grown, key=lambda selection: len(selection.rows)))

    @cached_property
    def others(self) -> int:
        """About how many other matches for its words the search saw. Worked out on first use."""
        return self.count_others() if self.count_others else 0

    def __getstate__(self) -> dict[str, object]:
        """A pickled selection leaves its segmenter behind."""
        return {**vars(self), "rivals": (), "count_others": None}

    def __repr__(self) -> str:
        size = f"{len(self.rows):,} of {self.marks.size:,} splats"
        return f"<Selection {self.name!r}: {size}, confidence {self.confidence:.2f}>"

    def check_scene(self, scene: Splats | Selection) -> None:
        if self.fingerprint != scene.fingerprint:
            raise InputError("The selection was made on another scene. Pass the scene that it belongs to.")

    def renamed(self, name: str) -> Selection:
        return replace(self, name=name)

    def with_looseness(self, looseness: float) -> Selection:
        """The same probabilities cut at another threshold: 0 is tight, 0.5 the default and 1 loose."""
        check_looseness(looseness)
        marks = self.marks
        chosen = marks.probability > 0.5 - LOOSENESS_SWING * (looseness - 0.5)
        # The bare posterior of the paper preset stays near 0.5 for everything barely seen, however far away.
        a, b = marks.counts.T
        untouched = (a == marks.prior) & np.isclose(marks.probability, a / (a + b))
        return replace(self, marks=replace(marks, chosen=chosen & ~(untouched & (marks.probability <= 0.5))))

    def without(self, rows: Ints) -> Selection:
        """The selection less some rows that are no correction of the user's, such as another object's."""
        marks, kept = self.marks, ~np.isin(self.marks.rows, rows)
        chosen, pins = marks.chosen & kept, np.minimum(marks.pins, kept, dtype=np.int8)
        probability = np.where(kept, marks.probability, np.float32(0))
        return replace(self, marks=replace(marks, chosen=chosen, probability=probability, pins=pins))

    def corrected(self, *, add: ArrayLike = (), subtract: ArrayLike = ()) -> Selection:
        """With rows put in, and then rows taken out, whatever the looseness or later views say."""
        added, subtracted = (_rows_of(rows, self.marks.size) for rows in (add, subtract))
        marks = self.marks.listing(np.concatenate([added, subtracted]))
        pins = marks.pins.copy()
        pins[np.searchsorted(marks.rows, added)] = 1
        pins[np.searchsorted(marks.rows, subtracted)] = -1
        return self._changed(marks.pinned(pins), self.views)

    def __or__(self, other: Selection) -> Selection:
        return self._changed(self._merged(other, union=True), self._bare_views())

    def __and__(self, other: Selection) -> Selection:
        return self._changed(self._merged(other, union=False), self.views)

    def __sub__(self, other: Selection) -> Selection:
        return self & ~other if isinstance(other, Selection) else NotImplemented

    def __invert__(self) -> Selection:
        marks = self.marks.listing(np.arange(self.marks.size))
        # What was undecided was left out, so now it must lie above the threshold.
        probability = np.maximum(1 - marks.probability, _OVER_HALF * (marks.probability <= 0.5))
        inverse = Marks.of(~marks.chosen, probability, marks.counts[:, ::-1], -marks.pins)
        return self._changed(inverse, self._bare_views())

    def _merged(self, other: Selection, *, union: bool) -> Marks:
        """Each row takes its figures from the side that decides it, and keeps a correction that holds."""
        if not isinstance(other, Selection):
            raise TypeError("A selection combines only with another. Make one with Selection.from_mask.")
        self.check_scene(other)
        a, b = self.marks.listing(other.marks.rows), other.marks.listing(self.marks.rows)
        pick = max if union else min
        chosen = a.chosen | b.chosen if union else a.chosen & b.chosen
        theirs = b.probability > a.probability if union else b.probability < a.probability
        side = np.where(chosen, np.int8(1), np.int8(-1))
        return replace(
            a,
            chosen=chosen,
            probability=np.where(theirs, b.probability, a.probability),
            counts=np.where(theirs[:, None], b.counts, a.counts),
            elsewhere=pick(a.elsewhere, b.elsewhere),
        ).pinned(side * ((a.pins == side) | (b.pins == side)))

    def _changed(self, marks: Marks, views: tuple[View, ...]) -> Selection:
        return replace(self, marks=marks, views=views, rivals=(), count_others=None)

    def _bare_views(self) -> tuple[View, ...]:
        """Without their masks, for a selection that has outgrown them."""
        return tuple(replace(view, mask=None, posterior=None) for view in self.views)

    @classmethod
    def from_mask(cls, scene: Splats, rows: ArrayLike, name: str = "object") -> Selection:
        """A selection of the given rows: a bool or 0/1 mask [N], such as labels.npy, or row numbers."""
        return cls(name, Marks.certain(len(scene), _rows_of(rows, len(scene))), 1.0, scene.fingerprint)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the layout of docs/selection.md."""
        file.write(path, [self], self.mask, overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str], scene: Splats, name: str | None = None) -> Selection:
        """Read a selection that was made on this very scene. `name` picks one of a file with several."""
        stored = [cls(**fields) for fields in file.read(path, scene)]
        named = [selection for selection in stored if name in (None, selection.name)]
        if len(named) != 1:
            names = ", ".join(repr(selection.name) for selection in stored)
            raise InputError(f"{path} holds {names}. Name one of them, or use b3seg.load_selections.")
        return named[0]


def check_looseness(looseness: float) -> None:
    if not 0 <= looseness <= 1:
        raise InputError(f"The looseness is {looseness}. Use a value from 0 to 1; the default result is 0.5.")


def _rows_of(rows: ArrayLike, count: int) -> Ints:
    index, mask = np.asarray(rows), np.zeros(count, bool)
    if index.shape == mask.shape and index.dtype != bool and count > 2 and np.isin(index, (0, 1)).all():
        index = index == 1
    try:
        if index.size or index.dtype == bool:
            mask[np.atleast_1d(index)] = True
    except IndexError:
        raise InputError(
            f"The rows do not fit a scene of {count:,} splats. "
            "Give one bool per splat, or row numbers below that count."
        ) from None
    return np.flatnonzero(mask).astype(np.int32)
