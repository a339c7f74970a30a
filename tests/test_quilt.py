import numpy as np
from scipy import ndimage

from b3seg.edits.removal.fields import membrane
from b3seg.edits.removal.quilt import _Matcher, quilt


def test_mismatch_equals_the_plain_sum():
    rng = np.random.default_rng(0)
    image, tile, known = rng.normal(size=(20, 20, 3)), rng.normal(size=(5, 5, 3)), rng.random((5, 5)) > 0.4
    windows = np.moveaxis(np.lib.stride_tricks.sliding_window_view(image, (5, 5), (0, 1)), 2, -1)
    plain = np.square(windows - tile).sum(axis=-1)[..., known].mean(axis=-1)
    assert np.allclose(_Matcher(image).mismatch(tile, known)[2:-2, 2:-2], plain, atol=1e-4)


def test_a_pattern_is_continued_from_the_source_alone():
    pattern = np.tile(np.random.default_rng(0).normal(size=(8, 8, 3)), (12, 12, 1))
    hole = np.pad(np.ones((30, 30), bool), 33)
    source = ~ndimage.binary_dilation(hole, iterations=2)
    source[:, :10] = False
    origin = quilt(pattern * ~hole[..., None], ~hole, source, hole)
    assert source.flat[origin[hole]].all()
    assert np.array_equal(pattern.reshape(-1, 3)[origin[hole]], pattern[hole])


def test_a_membrane_continues_a_slope():
    slope = np.add.outer(np.arange(90), 2 * np.arange(90))[..., None] / 270
    known = ~np.pad(np.ones((40, 40), bool), 25)
    assert np.abs(membrane(slope * known[..., None], known) - slope).max() < 0.02
