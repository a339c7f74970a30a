"""Run one of b3seg's edits, and note what it changed."""

from collections.abc import Callable

import numpy as np

from b3seg.arrays import Bools, Ints
from b3seg.editor.stage import Change, Stage
from b3seg.errors import InputError
from b3seg.scene import Scene
from b3seg.splats import ARRAYS, Splats

_TRACE = "b3seg_editor_row"  # a column that follows each row, and each copy of it, through the edit
_CHUNK = 1 << 16


def change_by(edit: Callable[[Scene], Scene], stage: Stage) -> Change:
    """An edit keeps some rows in their order, perhaps altered, and appends copies of others."""
    before = stage.scene
    after = edit(before.with_column(_TRACE, np.arange(len(before))))
    if not len(after):
        raise InputError("That would delete the whole scene. Select less of it.")
    parents: Ints = after.column(_TRACE)
    kept = 1 + int(np.append(np.diff(parents) <= 0, True).argmax())
    parts = [slice(start, min(start + _CHUNK, kept)) for start in range(0, kept, _CHUNK)]
    altered = np.flatnonzero(np.concatenate([_differ(before[parents[part]], after[part]) for part in parts]))
    added = np.arange(kept, len(after))
    written = np.concatenate([altered, added])
    return Change(
        removed=np.delete(stage.ids, parents[:kept]),
        ids=np.concatenate([stage.ids[parents[altered]], stage.id_count + added - kept]).astype(np.int32),
        sources=stage.sources[parents[written]],
        values=after[written],
    )


def _differ(first: Splats, second: Splats) -> Bools:
    """By their bits, since a NaN equals nothing."""
    pairs = ((getattr(each, name).view(np.uint32) for each in (first, second)) for name in ARRAYS)
    return np.any([(a != b).any(axis=tuple(range(1, a.ndim))) for a, b in pairs], axis=0)
