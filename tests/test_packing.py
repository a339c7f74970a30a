import numpy as np
import pytest

from b3seg.formats.packing import from_smallest_three, morton_order, smallest_three


@pytest.mark.parametrize("count", [0, 1, 20_000])
def test_smallest_three_matches_reference_and_inverts(count):
    rng = np.random.default_rng(count)
    quaternions = np.float32(rng.normal(size=(count, 4)) * 10 ** rng.uniform(-30, 30, (count, 1)))
    unit = quaternions / np.linalg.norm(quaternions.astype(float), axis=1, keepdims=True)
    top = np.abs(unit).argmax(axis=1)
    unit *= np.sign(unit[np.arange(count), top])[:, None]
    largest, others = smallest_three(quaternions)
    np.testing.assert_array_equal(largest, top)
    np.testing.assert_allclose(others.T.ravel(), unit[np.arange(4) != top[:, None]], atol=1e-7)
    from_smallest_three(largest, *others, out=quaternions)
    np.testing.assert_allclose(quaternions, unit, atol=1e-6)


@pytest.mark.parametrize("outliers", [[], [[1e30, 1e30, 1e30], [1e12, 1e12, 1e12]]])
def test_morton_order_interleaves_bits_whatever_lies_far_away(outliers):
    codes = np.random.default_rng(0).permutation(16**3)
    grid = [sum((codes >> 3 * bit + axis & 1) << bit for bit in range(4)) for axis in range(3)]
    order = morton_order(np.float32([*np.transpose(grid), *outliers]))
    np.testing.assert_array_equal(codes[order[: len(codes)]], np.arange(len(codes)))


@pytest.mark.parametrize("count", [0, 1, 1000])
def test_coincident_points_keep_their_order(count):
    np.testing.assert_array_equal(morton_order(np.ones((count, 3))), np.arange(count))
