from itertools import combinations

import numpy as np
import pytest

from b3seg.formats.sog.codebook import best_groups, quantise


@pytest.mark.parametrize("count", [1, 2, 5, 12])
def test_groups_are_the_best_of_all(count):
    rng = np.random.default_rng(count)
    values, weights = np.sort(rng.normal(size=12)), rng.uniform(0.1, 9, 12)

    def error(starts):
        runs = np.split(np.arange(12), starts[1:])
        return sum(weights[r] @ (values[r] - np.average(values[r], weights=weights[r])) ** 2 for r in runs)

    best = min(((0, *cuts) for cuts in combinations(range(1, 12), count - 1)), key=error)
    assert tuple(best_groups(values, weights, count)) == best


def test_values_get_the_nearest_entry_and_an_outlier_costs_little():
    values = np.random.default_rng(0).standard_normal((7000, 3), np.float32)
    values[0, 0] = 1e4
    codebook, indices = quantise(values)
    errors = np.abs(codebook[indices] - values)
    np.testing.assert_allclose(errors, np.abs(values[..., None] - codebook).min(axis=2), atol=1e-6)
    assert np.sqrt(np.mean(errors**2)) < 0.0075  # 256 levels can reach 0.0064 on a normal distribution
    assert errors.max() < 0.1
