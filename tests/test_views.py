"""The belief, the planners and the finish, driven by true masks in place of a model."""

import numpy as np
import pytest
from conftest import iou, rows_of
from scipy.special import betaln, digamma

import b3seg
from b3seg.belief import Belief, Reading, Shot
from b3seg.camera import unit
from b3seg.finish.labels import finished
from b3seg.settings import Settings
from b3seg.views.orbit import Orbit
from b3seg.views.sphere import Sphere, centre_and_radius

UP = np.array([0.0, 0.0, 1.0])


def read(shot, truth):
    return Reading(shot, None, shot.frame.blend(truth[shot.raster.rows]) > 0.5)


def entropy(a, b):
    return betaln(a, b) - (a - 1) * digamma(a) - (b - 1) * digamma(b) + (a + b - 2) * digamma(a + b)


def started(table, truth):
    belief = Belief(b3seg.Rasteriser.of(table.splats), 1.0)
    belief.update(read(Shot(belief.raster, table.camera), truth))
    return belief


def orbited(table, truth, views=7):
    belief, planner = started(table, truth), Orbit(Settings(), UP, np.random.default_rng(0))
    return belief, [belief.update(read(planner.next_shots([belief], 1)[0], truth)) for _ in range(views)]


def finished_mask(belief):
    rows, probability = finished(belief, UP)
    return np.isin(belief.raster.rows, rows[probability > 0.5])


def test_update_adds_the_papers_evidence(table):
    duck = rows_of(table, "rubber duck")
    mask = b3seg.Rasteriser.of(table.splats).frame(table.camera).blend(duck) > 0.5
    expected = 1 + np.column_stack(b3seg.evidence(table.splats, table.camera, mask))
    assert np.allclose(started(table, duck).counts(np.arange(len(duck))), expected)


@pytest.mark.parametrize("mask", [None, np.ones((768, 1024), bool)])
def test_a_view_without_a_believed_mask_adds_no_evidence(table, mask):
    belief = started(table, rows_of(table, "teapot"))
    before = belief.counts(belief.raster.rows)
    belief.update(Reading(Shot(belief.raster, table.camera), None, mask, weight=0))
    assert np.array_equal(belief.counts(belief.raster.rows), before)


def test_sphere_follows_section_3_5(table):
    belief = started(table, rows_of(table, "teapot"))
    a, b = belief.counts(belief.raster.rows).astype(float).T
    m, points = (a / (a + b))[belief.leaning()], table.splats.means[belief.leaning()]
    centre = m @ points / m.sum()
    radius = m @ np.linalg.norm(points - centre, axis=1) / m.sum()
    assert centre_and_radius(belief).radius == pytest.approx(radius, rel=1e-4)

    def shot(**choices):
        return Sphere(Settings.of("paper", **choices), UP, np.random.default_rng(3)).next_shot(belief)

    best = shot(candidates=6)
    tan_half_fov = best.camera.width / 2 / best.camera.fx
    assert np.linalg.norm(best.camera.position - centre) == pytest.approx(
        1.5 * radius / tan_half_fov, rel=1e-3
    )
    grown = 1 + best.frame.visibility() / (a + b)
    assert best.eig == pytest.approx((entropy(a, b) - entropy(a * grown, b * grown)).sum())
    assert best.eig > shot(candidates=1).eig


def test_orbit_goes_round_above_the_ground_and_doubt_falls(table):
    duck = rows_of(table, "rubber duck")
    belief, entropies = orbited(table, duck)
    sides = unit([camera.position - table.splats.means[duck].mean(axis=0) for camera in belief.cameras])
    level = unit(sides * (1, 1, 0))
    assert (level @ level.T).min() < -0.7
    assert sides[:, 2].min() > -0.1
    assert entropies[-1] < 0.7 * entropies[0]


@pytest.mark.parametrize("name", ["rubber duck", "coffee mug", "teapot"])
def test_finish_takes_hidden_splats_and_leaves_the_table(table, name):
    truth = rows_of(table, name)
    belief, _ = orbited(table, truth)
    chosen = finished_mask(belief)
    assert iou(chosen, truth) > max(0.96, iou(belief.mean(belief.raster.rows) > 0.5, truth))
    assert (chosen & ~truth).sum() < 0.01 * truth.sum()


def test_finish_takes_back_a_hanging_part_that_every_mask_dropped(table):
    mug = rows_of(table, "coffee mug")
    points = table.splats.means[:, :2]
    gaps = np.linalg.norm(points - np.median(points[mug], axis=0), axis=1)
    handle = mug & (gaps > 1.25 * np.median(gaps[mug]))
    belief, _ = orbited(table, mug & ~handle)
    assert (belief.mean(belief.raster.rows) > 0.5)[handle].mean() < 0.5
    assert (finished_mask(belief))[handle].mean() > 0.9
