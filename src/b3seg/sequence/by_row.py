"""Whether two frames hold the same splats in the same order, as the export of one deformed model does."""

import numpy as np
from scipy.spatial import KDTree

from b3seg.sequence.cloud import looks_of
from b3seg.sequence.memory import Memory
from b3seg.splats import Splats

STRAYS = 0.002  # the share of rows that may have changed beyond recognition


def rows_correspond(last: Memory, scene: Splats) -> bool:
    """Equal counts prove nothing, and in files sorted by place neither do similar rows.

    So each row must look much more like its former self than like its neighbour, and stay beside that one.
    """
    if len(scene) != len(last.scene) or len(last.sample) < 2:
        return False
    sample = last.sample
    changes = np.square(looks_of(scene, sample.rows) - sample.looks).sum(axis=1)
    if not np.mean(changes < 1) > 0.9:
        return False
    next_row = np.square(np.diff(last.body.looks, axis=0)).sum(axis=1)
    every = np.square(looks_of(scene, last.body.rows) - last.body.looks).sum(axis=1)
    if np.mean(every < 1) < 1 - STRAYS or np.quantile(every, 0.9) > np.quantile(next_row, 0.9) / 3:
        return False
    gaps, neighbours = (np.asarray(each)[:, 1] for each in KDTree(sample.points).query(sample.points, 2))
    points = scene.means[sample.rows]
    stretch = np.linalg.norm(points - points[neighbours], axis=1) - 2 * gaps
    return bool(np.mean(stretch < 2 * last.cell) > 0.98)
