import numpy as np
import pytest

from b3seg.tally import Tally


@pytest.mark.parametrize("seed", range(5))
def test_it_matches_a_whole_array(seed):
    rng, tally, whole = np.random.default_rng(seed), Tally(3), np.zeros((50, 3), np.float32)
    for step in range(8):
        rows = np.flatnonzero(rng.random(50) < rng.choice([0, 0.1, 0.6]))
        values, afresh = rng.random((len(rows), 3), np.float32), step % 3 == 2
        tally.add(rows, values, afresh=afresh)
        whole[rows] = values + (0 if afresh else whole[rows])
        asked = np.sort(rng.integers(0, 50, 30))
        assert np.array_equal(tally.at(asked), whole[asked])
    assert np.array_equal(tally.rows, np.flatnonzero(whole.any(axis=1)))
