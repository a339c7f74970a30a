import numpy as np
import pytest
from scipy.cluster.vq import kmeans2

from b3seg import threads
from b3seg.formats.sog.palette import fit


@pytest.mark.filterwarnings("ignore:One of the clusters")
@pytest.mark.parametrize("tails", [0, 1])
def test_beats_lloyd_and_entries_are_the_means_of_their_members(tails):
    rng = np.random.default_rng(tails)
    vectors = np.float32(rng.normal(size=(6000, 9)) * rng.lognormal(0, tails, (6000, 1)))
    entries, labels = fit(vectors, 600)
    assert len(entries) == 600
    np.testing.assert_allclose(entries, [vectors[labels == k].mean(axis=0) for k in range(600)], atol=1e-4)
    centres, theirs = kmeans2(vectors, vectors[:600], iter=10)
    assert np.sum((entries[labels] - vectors) ** 2) < np.sum((centres[theirs] - vectors) ** 2)


@pytest.mark.parametrize("distinct", [1, 64])
def test_few_distinct_vectors_are_kept_exactly(distinct):
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((distinct, 9), np.float32)[rng.integers(distinct, size=2000)]
    entries, labels = fit(vectors, 64)
    assert len(entries) == distinct
    np.testing.assert_array_equal(entries[labels], vectors)


@pytest.mark.parametrize("scale", [0, 1e-30, 1])
def test_mostly_zero_vectors(scale):
    vectors = np.zeros((3000, 9), np.float32)
    vectors[::30] = scale * np.random.default_rng(0).normal(size=(100, 9))  # With scale 0, signs differ.
    entries, labels = fit(vectors, 64)
    assert np.sum((entries[labels] - vectors) ** 2) <= 0.2 * np.sum(vectors**2)


def test_threads_change_nothing(monkeypatch):
    vectors = np.random.default_rng(0).standard_normal((20_000, 9), np.float32)
    expected = fit(vectors, 600)
    monkeypatch.setattr(threads, "WORKERS", 1)
    np.testing.assert_equal(fit(vectors, 600), expected)
