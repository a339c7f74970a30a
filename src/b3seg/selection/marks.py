"""The plain data of a selection."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from b3seg.arrays import Bools, Bytes, Floats, Ints
from b3seg.camera import Camera


@dataclass(frozen=True, eq=False, repr=False)
class View:
    """One pass of the loop. The pictures have the camera's size; `selection.npz` keeps only the mask."""

    camera: Camera
    used: bool  # False if nothing was detected or the mask was rejected: the view added no evidence
    eig: float  # expected information gain in nats; NaN for a view that was not chosen by it
    entropy: float  # bits, beforehand, of what it showed round the object; NaN if it was not used
    image: Bytes | None = None  # [H, W, 3]
    mask: Bools | None = None  # [H, W]; None if nothing was detected
    posterior: Bytes | None = None  # [H, W], the rendered posterior mean after this view, 0..255


@dataclass(frozen=True, eq=False, repr=False)
class Marks:
    """What is known of the R rows near an object. The rest of the scene takes no memory."""

    size: int  # N, of the scene
    rows: Ints  # [R], ascending
    chosen: Bools  # [R]
    probability: Floats  # [R]
    counts: Floats  # [R, 2]
    pins: Ints  # int8 [R]: 1 where the user put a row in, -1 where they took it out
    prior: float = 1.0  # both counts of every other row
    elsewhere: float = 0.0  # and its probability

    @classmethod
    def of(cls, mask: Bools, probability: Floats, counts: Floats, pins: Ints) -> Marks:
        """From arrays for the whole scene."""
        a, b = counts.T
        prior = float(a.min()) if len(a) else 1.0
        unseen = (a == prior) & (b == prior)
        elsewhere = 0.5 if 2 * np.count_nonzero(probability[unseen] == 0.5) > unseen.sum() else 0.0
        rows = np.flatnonzero(mask | ~unseen | (probability != elsewhere) | (pins != 0)).astype(np.int32)
        values = probability[rows].astype(np.float32), counts[rows].astype(np.float32)
        return cls(len(mask), rows, mask[rows], *values, pins[rows].astype(np.int8), prior, elsewhere)

    @classmethod
    def certain(cls, size: int, rows: Ints) -> Marks:
        """Of these ascending rows, with no evidence behind them."""
        ones = np.ones((len(rows), 2), np.float32)
        return cls(
            size, rows.astype(np.int32), ones[:, 0] > 0, ones[:, 0], ones, np.zeros(len(rows), np.int8)
        )

    def listing(self, rows: Ints) -> Marks:
        """The same marks, with these rows among those that it lists."""
        joined = np.union1d(self.rows, rows).astype(np.int32)
        places = replace(self, size=len(joined), rows=np.searchsorted(joined, self.rows))
        fills = {"chosen": 0, "probability": self.elsewhere, "counts": self.prior, "pins": 0}
        arrays: dict[str, Any] = {name: places.whole(getattr(self, name), fills[name]) for name in fills}
        return replace(self, rows=joined, **arrays)

    def pinned(self, pins: Ints) -> Marks:
        """With these corrections [R]. A corrected row is certain, so no looseness moves it."""
        chosen, probability = (np.where(pins, pins > 0, own) for own in (self.chosen, self.probability))
        return replace(self, chosen=chosen, probability=probability, pins=pins)

    def whole(self, values: NDArray, fill: float = 0) -> NDArray:
        """Values [R, ...] as an array for the whole scene."""
        result = np.full((self.size, *values.shape[1:]), fill, values.dtype)
        result[self.rows] = values
        return result
