"""Round trips through formats that round values and reorder rows."""

import numpy as np
from scipy.spatial import KDTree

from b3seg.scene import Scene, load


def saved(splats, path):
    Scene.from_splats(splats).save(path, warn=False)
    return load(path)


def assert_close(actual, expected, **tolerances):
    """Every splat is there once, in any order."""
    assert len(actual) == len(expected)
    if not len(actual):
        return
    rows = KDTree(np.c_[actual.means, actual.log_scales / 10]).query(
        np.c_[expected.means, expected.log_scales / 10]
    )[1]
    assert len(set(rows)) == len(expected)
    for name, tolerance in {"opacities": 0.5 / 255 + 1e-6, **tolerances}.items():
        ours, theirs = getattr(actual, name)[rows], getattr(expected, name)
        if name == "wxyz":
            theirs = theirs / np.linalg.norm(theirs, axis=1, keepdims=True)
            theirs *= np.sign((ours * theirs).sum(axis=1, keepdims=True))
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg=name)
