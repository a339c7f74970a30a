import numpy as np
import pytest
from conftest import moved, random_splats, rows_of
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

import b3seg
from b3seg.search import bearings
from b3seg.search.clusters import clusters
from b3seg.search.layout import Layout
from b3seg.search.up import beside
from b3seg.splats import ARRAYS, Splats


def test_clusters_are_the_pieces_of_plain_single_linkage():
    rng = np.random.default_rng(0)
    blobs = [rng.uniform(-1, 1, (count, 3)) + 9 * i for i, count in enumerate((200, 120, 80))]
    points = rng.permutation(np.concatenate(blobs))
    count, expected = connected_components(cdist(points, points) < 3)
    found = {frozenset(cluster.members) for cluster in clusters(points)[:count]}
    assert found == {frozenset(np.flatnonzero(expected == i)) for i in range(3)}


def test_around_matches_a_plain_distance_test():
    raster = b3seg.Rasteriser(random_splats(20_000))
    gaps = np.linalg.norm(raster.means - (0.2, 0, 0), axis=1) - np.minimum(raster.reach / 3, 0.25)
    expected = np.flatnonzero((gaps <= 0.5) & (raster.reach >= 0))
    assert np.array_equal(raster.around((0.2, 0, 0), 0.5).rows, expected)


def test_every_object_is_among_the_first_places(table):
    places = Layout(b3seg.Rasteriser.of(table.splats)).places[:48]
    for name in table.names[1:]:
        points = table.splats.means[rows_of(table, name)]
        size = np.linalg.norm(np.ptp(points, axis=0))
        assert any(ball.radius < 1.5 * size and ball.holds(points).mean() > 0.8 for ball in places), name


@pytest.mark.parametrize(("scale", "seed"), [(0.01, 1), (1, 2), (100, 3)])
def test_up_turns_with_the_scene(table, scale, seed):
    scene, _, turn = moved(table.splats, table.camera, scale, seed)
    assert b3seg.estimate_up(scene) @ turn[:, 2] > 0.995


def test_a_sky_shell_does_not_move_the_core(table):
    sky = random_splats(15_000)
    sky.means[:] *= 300 / np.linalg.norm(sky.means, axis=1, keepdims=True)
    sky.log_scales[:] += 5
    both = Splats(*(np.concatenate([getattr(table.splats, name), getattr(sky, name)]) for name in ARRAYS))
    core = Layout(b3seg.Rasteriser(both)).core
    assert core.resembles(Layout(b3seg.Rasteriser.of(table.splats)).core, 0.2)
    assert b3seg.estimate_up(both)[2] > 0.995


@pytest.mark.parametrize("count", [1, 5, 40])
def test_a_scene_of_a_few_splats_has_an_overview(count):
    splats = random_splats(count)
    splats.opacity_logits[:] = 3
    assert b3seg.render(splats, b3seg.overview(splats)).max() > 0


def test_a_wall_that_a_level_camera_faces_is_not_taken_for_the_floor():
    camera = b3seg.Camera.look_at((0, -3, 0.5), (0, 0, 0), (0, 0, 1))
    assert beside(camera, np.array([[0, 1, 0], [0, 0, -1], [1, 0, 0]])) == pytest.approx([0, 0, 1])


def test_a_vast_scene_is_surveyed_round_the_camera_first(table, monkeypatch):
    scene = b3seg.Scene.from_splats(table.splats)
    far = 4 * np.ptp(scene.means[:, 0])
    twice = scene.with_copies(slice(None), means=scene.means + np.float32([far, 0, 0]))
    monkeypatch.setattr(bearings, "NEIGHBOURHOOD", len(scene) * 9 // 10)
    known = bearings.Bearings(twice)
    near, wide = known.survey(table.camera), known.survey(table.camera, wide=True)
    assert near.layout.points[:, 0].max() < far / 2 < wide.layout.points[:, 0].max()
    assert known.survey(table.camera) is near and known.survey().layout is wide.layout
