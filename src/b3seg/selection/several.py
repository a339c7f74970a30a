"""Several objects of one scene."""

import os
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from b3seg.arrays import Ints
from b3seg.errors import InputError
from b3seg.selection import file
from b3seg.selection.one import Selection
from b3seg.splats import Splats


def exclusive(selections: Sequence[Selection]) -> list[Selection]:
    """The selections with no row in two of them.

    A user's correction wins; then an object that lies within another; then the higher probability.
    """
    lost: list[list[Ints]] = [[] for _ in selections]
    for small, large in combinations(np.argsort([len(each.rows) for each in selections], kind="stable"), 2):
        a, b = selections[small], selections[large]
        a.check_scene(b)
        shared = np.intersect1d(a.rows, b.rows, assume_unique=True)
        claims = []
        for marks, head_start in ((a.marks, 2 * len(shared) > len(a.rows)), (b.marks, 0)):
            at = np.searchsorted(marks.rows, shared)
            claims.append(3 * marks.pins[at] + marks.probability[at] + head_start)
        lost[small].append(shared[claims[0] < claims[1]])
        lost[large].append(shared[claims[0] >= claims[1]])
    return [
        each.without(np.concatenate(rows)) if any(map(len, rows)) else each
        for each, rows in zip(selections, lost, strict=True)
    ]


def labels_of(selections: Sequence[Selection]) -> Ints:
    """int32 [N]: 0 for the rest, k for the k-th object."""
    labels = np.zeros(selections[0].marks.size, np.int32)
    for number, selection in enumerate(exclusive(selections), 1):
        labels[selection.rows] = number
    return labels


def save_selections(
    path: str | os.PathLike[str], selections: Sequence[Selection], *, overwrite: bool = False
) -> None:
    """Write one or more objects of a scene to one file."""
    if not selections:
        raise InputError("There is no selection to save. Give at least one.")
    file.write(path, selections, labels_of(selections), overwrite)


def load_selections(path: str | os.PathLike[str], scene: Splats) -> list[Selection]:
    """Every object of a file that was made on this very scene, in order."""
    return [Selection(**fields) for fields in file.read(path, scene)]
