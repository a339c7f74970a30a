import numpy as np
import pytest
from conftest import random_splats
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from b3seg.sequence.cloud import Cloud, thinned
from b3seg.sequence.motion import Rigid, Warp
from b3seg.sequence.nearest import Grid, Vicinity, pooled

MOTION = Rigid(Rotation.from_rotvec([0.3, -1, 2]).as_matrix(), np.array([0.2, 0.1, -0.3]))


def cloud(count, seed):
    return Cloud.of(random_splats(count, seed), np.arange(count))


def costs_between(wanted, known, cell, tolerance=1):
    both = (np.hstack([each.points / cell, each.looks / tolerance]) for each in (wanted, known))
    return cdist(*both, "sqeuclidean")


@pytest.mark.parametrize(("cell", "tolerance"), [(0.2, 4), (0.6, 1)])
def test_the_grid_finds_what_trying_every_pair_does(cell, tolerance):
    known, wanted = cloud(1500, 0), cloud(2500, 1)
    found, costs = Grid(known, cell, most=10**6).nearest(wanted, tolerance)
    every = costs_between(wanted, known, cell, tolerance)
    assert 100 < (found >= 0).sum() < 2400
    np.testing.assert_allclose(costs, every.min(axis=1).clip(0, 1), atol=1e-5)
    np.testing.assert_array_equal(found, np.where(every.min(axis=1) < 1, every.argmin(axis=1), -1))


def test_support_sums_over_every_match():
    known, wanted = cloud(1500, 0), cloud(300, 1)
    every = costs_between(wanted, known, 0.6)
    expected = ((1 - every).clip(0) / (every + 0.005) ** 3).sum(axis=1)
    np.testing.assert_allclose(Grid(known, 0.6, most=10**6).support(wanted), expected, rtol=1e-3, atol=1e-4)


def test_empty_clouds_match_nothing():
    assert (Grid(cloud(0, 0), 1).nearest(cloud(5, 1))[0] == -1).all()
    assert not len(Vicinity(cloud(0, 0).points, 1).rows(cloud(5, 1).points))


def test_a_vicinity_holds_all_within_reach_and_nothing_far():
    seeds, points = cloud(20, 0).points, cloud(5000, 1).points
    points[7] = np.nan
    inside = np.isin(np.arange(5000), Vicinity(seeds, 0.05).rows(points, MOTION))
    gaps = cdist(MOTION(points), seeds).min(axis=1)
    assert inside[gaps < 0.05].all() and (gaps < 0.05).any() and not inside[7]
    assert inside[gaps > 0.05 * 12**0.5].mean() < 0.15


def test_pooling_sums_by_cell():
    points = np.float32([[0.1, 0.1, 0.1], [-0.1, 0.1, 0.1], [0.9, 0.5, 0.2]])
    assert pooled(points, 1, np.array([1.0, 10, 100])).tolist() == [101, 10, 101]


def test_a_motion_is_recovered_and_a_warp_of_it_is_the_same():
    points = cloud(3000, 0).points + np.float32(500)
    fitted = Rigid.fitted(points, MOTION(points), np.ones(3000))
    np.testing.assert_allclose((fitted.inverse @ MOTION)(points), points, atol=1e-3)
    matrices = np.repeat(np.column_stack([MOTION.turn, MOTION.shift])[None], 9, axis=0)
    np.testing.assert_allclose(Warp(points[:9], 1, matrices)(points), MOTION(points), atol=1e-3)


@pytest.mark.parametrize("period", [2, 5, 10])
def test_thinning_follows_no_period_in_the_rows(period):
    counts = np.bincount(thinned(np.arange(100_000), 0.1) % period)
    np.testing.assert_allclose(counts, 10_000 / period, rtol=0.05)
