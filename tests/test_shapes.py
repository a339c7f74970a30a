import numpy as np
import pytest
from scipy import ndimage

from b3seg.masks import shapes


@pytest.mark.parametrize(
    ("shape", "reach"), [((40, 31), 0), ((40, 31), 1), ((40, 31), 6), ((9, 4), 20), ((9, 8, 7), 2)]
)
def test_grown_is_a_running_maximum(shape, reach):
    mask = np.random.default_rng(reach).random(shape) < 0.02
    mask.flat[5] = True
    assert np.array_equal(shapes.grown(mask, reach), ndimage.maximum_filter(mask, 2 * reach + 1))


def test_holes_are_what_filling_adds():
    mask = np.random.default_rng(0).random((30, 40)) < 0.6
    assert np.array_equal(shapes.holes(mask), ndimage.binary_fill_holes(mask) & ~mask)


def test_overlaps_are_plain_ious():
    a, b = (np.random.default_rng(count).random((count, 7, 9)) < 0.5 for count in (3, 4))
    assert np.allclose(shapes.overlaps(a, b), [[(x & y).sum() / (x | y).sum() for y in b] for x in a])
    assert shapes.overlaps(a, b[:0]).shape == (3, 0)
