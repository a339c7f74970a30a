"""The belief, the planners and the finish, driven by true masks in place of a model."""

from types import SimpleNamespace

import numpy as np
import pytest
from conftest import iou, rows_of
from scipy import sparse
from scipy.special import betaln, digamma

import b3seg
from b3seg.belief import Belief, Reading, Shot
from b3seg.camera import unit
from b3seg.doubt import reopen_ground, reopen_parts
from b3seg.finish.labels import finished
from b3seg.finish.limbs import widest_gaps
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


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_cameras_policy_takes_each_given_camera_once_before_any_twice(table, preset):
    eyes = [(6, 0, 4), (0, 6, 4), (-6, 0, 4)]
    cameras = {str(eye): b3seg.Camera.look_at(eye, (0, 0, 0), UP, width=1000, height=700) for eye in eyes}
    segmenter = b3seg.Segmenter(
        table.splats,
        preset,
        policy="cameras",
        cameras=cameras,
        max_views=4,
        target_accuracy=1,
        mask_model=lambda image, cues: [image[..., 0] > 2.0 * image[..., 2] for _ in cues],
    )
    mask = b3seg.Rasteriser.of(table.splats).frame(table.camera).blend(rows_of(table, "rubber duck")) > 0.5
    chosen = [view.camera for view in segmenter.segment(mask=mask, camera=table.camera).views[1:]]
    assert sorted(tuple(camera.position) for camera in chosen[:3]) == sorted(eyes)
    assert [(camera.width, camera.height) for camera in chosen] == [(512, 352)] * 4


@pytest.mark.parametrize("cameras", [(), "cameras.json", 3])
def test_the_cameras_policy_needs_cameras(table, cameras):
    with pytest.raises(b3seg.InputError, match="cameras"):
        b3seg.Segmenter(table.splats, policy="cameras", cameras=cameras)


@pytest.mark.parametrize("planner", [Sphere, Orbit])
def test_a_prior_under_one_does_not_make_looking_a_loss(table, planner):
    belief = Belief(b3seg.Rasteriser.of(table.splats), 0.01)
    belief.update(read(Shot(belief.raster, table.camera), rows_of(table, "teapot")))
    (shot,) = planner(Settings(candidates=2), UP, np.random.default_rng(0)).next_shots([belief], 1)
    assert shot.eig > 0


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
    body, handle = without_handle(table)
    belief, _ = orbited(table, body)
    assert (belief.mean(belief.raster.rows) > 0.5)[handle].mean() < 0.5
    assert (finished_mask(belief))[handle].mean() > 0.9


def without_handle(table):
    mug, points = rows_of(table, "coffee mug"), table.splats.means[:, :2]
    gaps = np.linalg.norm(points - np.median(points[mug], axis=0), axis=1)
    handle = mug & (gaps > 1.25 * np.median(gaps[mug]))
    return mug & ~handle, handle


def leaning(belief):
    return np.isin(belief.raster.rows, belief.leaning())


def test_a_dropped_part_that_looks_like_the_object_is_reopened_and_no_neighbour_is(table):
    body, handle = without_handle(table)
    belief, _ = orbited(table, body, 3)
    before = leaning(belief)
    reopen_parts(belief)
    gained = leaning(belief) & ~before
    assert before[handle].mean() < 0.3 < 0.6 < leaning(belief)[handle].mean()
    assert (gained & ~body & ~handle).sum() < 0.1 * gained.sum()


def test_ground_that_a_first_mask_took_in_is_reopened(table):
    duck, points = rows_of(table, "rubber duck"), table.splats.means
    centre, reach = points[duck].mean(axis=0), np.ptp(points[duck, :2], axis=0).max()
    low = points[:, 2] < points[duck, 2].min() + 0.02 * reach
    patch = ~duck & low & (np.linalg.norm(points[:, :2] - centre[:2], axis=1) < 0.6 * reach)
    belief = started(table, duck | patch)
    before = leaning(belief)
    reopen_ground(belief, UP)
    assert (leaning(belief) & patch).sum() < 0.3 * (before & patch).sum()
    assert (leaning(belief) & duck).sum() > 0.95 * (before & duck).sum()


def test_two_views_chosen_together_are_far_apart(table):
    belief = started(table, rows_of(table, "teapot"))
    first, second = Orbit(Settings(), UP, np.random.default_rng(0)).next_shots([belief], 2)
    assert first.camera.forward @ second.camera.forward < 0.8


def test_a_single_object_loses_its_twin(table):
    mug = rows_of(table, "coffee mug")
    shift = (1.3 * np.ptp(table.splats.means[mug, 0]), 0, 0)
    scene = b3seg.Scene.from_splats(table.splats)[mug]
    scene = scene.with_copies(slice(None), means=scene.means + shift)
    belief, _ = orbited(SimpleNamespace(splats=scene, camera=table.camera), np.ones(len(scene), bool), 3)
    both, one = (finished(belief, UP, single=single)[1] > 0.5 for single in (False, True))
    assert both.mean() > 0.95
    assert sorted(half.mean().round(1) for half in np.array_split(one, 2)) == [0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_widest_gaps_match_a_plain_relaxation(seed):
    rng = np.random.default_rng(seed)
    gaps = np.triu(rng.random((30, 30)) * (rng.random((30, 30)) < 0.12), 1)
    gaps, seeds, walls = gaps + gaps.T, np.arange(30) < 3, np.arange(30) > 25
    expected = np.where(seeds, 0, np.inf)
    for _ in range(30):
        through = np.where(gaps > 0, np.maximum(gaps, expected), np.inf).min(axis=1)
        expected = np.where(walls, np.inf, np.minimum(expected, through))
    graph = sparse.csr_array(gaps)
    widest, roots = widest_gaps(graph.indptr, graph.indices, graph.data, seeds, walls)
    assert np.array_equal(widest, expected) and seeds[roots[np.isfinite(widest)]].all()
