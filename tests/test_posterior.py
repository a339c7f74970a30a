"""Plain values. The laws that these functions obey are in test_theory.py."""

import numpy as np
import pytest
from scipy import stats

from b3seg import posterior


def test_gain_is_the_entropy_lost_at_a_fixed_mean():
    gain = posterior.expected_gain(np.array([[3.0, 1.0], [1.0, 1.0]]), np.array([8.0, 0.0]))
    assert gain == pytest.approx([stats.beta.entropy(3, 1) - stats.beta.entropy(9, 3), 0])


def test_predictive_entropy_is_in_bits():
    assert posterior.predictive_entropy(np.array([[4.0, 4.0], [3.0, 0.0]])) == pytest.approx([1, 0])
