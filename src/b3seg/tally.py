"""Running sums for some rows of a scene. The other rows are zero and take no memory."""

import numpy as np

from b3seg.arrays import Floats, Ints
from b3seg.threads import kernel


class Tally:
    """Every array of rows, going in or out, is ascending."""

    def __init__(self, columns: int) -> None:
        self.rows: Ints = np.empty(0, np.int32)
        self.sums: Floats = np.empty((0, columns), np.float32)

    def at(self, rows: Ints) -> Floats:
        return _look_up(self.rows, self.sums, rows.astype(np.int32, copy=False))

    def add(self, rows: Ints, values: Floats, *, afresh: bool = False) -> None:
        """With `afresh`, what those rows held is dropped first."""
        more = rows.astype(np.int32, copy=False), np.ascontiguousarray(values, np.float32)
        self.rows, self.sums = _merge(self.rows, self.sums, *more, afresh)


@kernel
def _look_up(rows: Ints, sums: Floats, wanted: Ints) -> Floats:
    found, i = np.zeros((len(wanted), sums.shape[1]), np.float32), 0
    for j in range(len(wanted)):
        while i < len(rows) and rows[i] < wanted[j]:
            i += 1
        if i < len(rows) and rows[i] == wanted[j]:
            for column in range(sums.shape[1]):
                found[j, column] = sums[i, column]
    return found


@kernel
def _merge(rows: Ints, sums: Floats, others: Ints, values: Floats, afresh: bool) -> tuple[Ints, Floats]:
    joined = np.empty(len(rows) + len(others), np.int32)
    totals = np.empty((len(joined), sums.shape[1]), np.float32)
    i = j = count = 0
    while i < len(rows) or j < len(others):
        old = j == len(others) or (i < len(rows) and rows[i] <= others[j])
        new = i == len(rows) or (j < len(others) and others[j] <= rows[i])
        joined[count] = rows[i] if old else others[j]
        for column in range(sums.shape[1]):
            kept = sums[i, column] if old and not (new and afresh) else 0
            totals[count, column] = kept + (values[j, column] if new else 0)
        i, j, count = i + old, j + new, count + 1
    return joined[:count], totals[:count]
