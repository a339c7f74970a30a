"""Which way is up, for what follows from a selection."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from b3seg.arrays import Floats
from b3seg.search.bearings import Bearings, direction
from b3seg.selection import Selection
from b3seg.splats import ARRAYS, Splats

_ENOUGH = 200_000  # splats, to tell which way is up
_ESTIMATES: WeakKeyDictionary[Splats, Floats] = WeakKeyDictionary()


def up_of(scene: Splats, selection: Selection | None, up: ArrayLike | None) -> Floats:
    """As given, or as the selection recorded it, or else estimated."""
    if up is None and selection is not None:
        up = selection.up
    if up is not None:
        return direction(up)
    if scene not in _ESTIMATES:
        _ESTIMATES[scene] = Bearings(_thinned(scene)).up()
    return _ESTIMATES[scene]


def _thinned(scene: Splats) -> Splats:
    """A sample of a large scene, its splats enlarged to cover as much."""
    if len(rows := np.flatnonzero(scene.drawable)) <= _ENOUGH:
        return scene
    growth = np.float32(np.log(len(rows) / _ENOUGH) / 2)
    rows = np.sort(np.random.default_rng(0).choice(rows, _ENOUGH, replace=False))
    sample = Splats(*(getattr(scene, name)[rows] for name in ARRAYS))
    return replace(sample, log_scales=sample.log_scales + growth)
