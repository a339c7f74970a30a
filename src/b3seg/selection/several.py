"""Several objects of one scene."""

import os
from collections.abc import Sequence

import numpy as np

from b3seg.arrays import Ints
from b3seg.errors import InputError, NotFound
from b3seg.selection import file
from b3seg.selection.one import Selection
from b3seg.splats import Splats

SAME_OBJECT = 0.7  # IoU at which two selections are one thing


def exclusive(selections: Sequence[Selection]) -> list[Selection]:
    """The selections with no row in two of them.

    A user's correction wins; then an object that lies within another; then the higher probability.
    """
    if len(selections) < 2:
        return list(selections)
    owners = labels_of(selections)
    lost = (each.rows[owners[each.rows] != label] for label, each in enumerate(selections, 1))
    return [each.without(rows) if len(rows) else each for each, rows in zip(selections, lost, strict=True)]


def distinct(selections: Sequence[Selection]) -> list[Selection | NotFound]:
    """`exclusive`, with an error in the place of one that is left empty or repeats a surer one."""
    results: dict[int, Selection | NotFound] = {}
    kept: dict[int, Selection] = {}
    for index, own in sorted(enumerate(selections), key=lambda pair: -pair[1].confidence):
        mask = own.marks.whole(own.marks.chosen)
        for other in kept.values():
            shared = np.count_nonzero(mask[other.rows])
            if shared > SAME_OBJECT * (len(own.rows) + len(other.rows) - shared):
                results[index] = NotFound(f'"{own.name}" led to the same object as "{other.name}".')
                break
        else:
            kept[index] = own
    for index, own in zip(kept, exclusive(list(kept.values())), strict=True):
        lost = NotFound(f'All of "{own.name}" belongs to the smaller objects within it.')
        results[index] = own if len(own.rows) else lost
    return [results[index] for index in range(len(selections))]


def labels_of(selections: Sequence[Selection]) -> Ints:
    """int32 [N]: 0 for the rest, k for the k-th object. A row in several goes as `exclusive` says."""
    size = selections[0].marks.size
    labels, claims = np.zeros(size, np.int32), np.full(size, -np.inf, np.float32)
    held = np.zeros(len(selections) + 1, int)
    for label, each in sorted(enumerate(selections, 1), key=lambda pair: len(pair[1].rows)):
        each.check_scene(selections[0])
        marks, rows = each.marks, each.rows
        holders, claim = labels[rows], (3 * marks.pins + marks.probability)[marks.chosen]
        within = 2 * np.bincount(holders, minlength=len(held)) > held
        wins = claim > claims[rows] + within[holders]
        labels[rows[wins]], claims[rows[wins]] = label, claim[wins]
        held -= np.bincount(holders[wins], minlength=len(held))
        held[label] = np.count_nonzero(wins)
    return labels


def save_selections(
    path: str | os.PathLike[str], selections: Sequence[Selection], *, overwrite: bool = False
) -> None:
    """Write one or more objects of a scene to one file, made `exclusive`."""
    if not selections:
        raise InputError("There is no selection to save. Give at least one.")
    selections = exclusive(selections)
    file.write(path, selections, labels_of(selections), overwrite)


def load_selections(path: str | os.PathLike[str], scene: Splats) -> list[Selection]:
    """Every object of a file that was made on this very scene, in order."""
    return [Selection(**fields) for fields in file.read(path, scene)]
