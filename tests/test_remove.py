from dataclasses import replace

import numpy as np
import pytest
from conftest import moved, random_splats, rows_of
from floors import ABOVE, ball, floor, psnr, splats, together

import b3seg
from b3seg.splats import ARRAYS
from b3seg.transform import transformed


def same(first, second):
    return all(np.array_equal(getattr(first, n), getattr(second, n), equal_nan=True) for n in ARRAYS)


def blue(scene):
    return scene[scene.sh_dc[:, 2] > 1]


@pytest.fixture(scope="module")
def capture():
    return together(ball(), floor(hole=0.7, shadow=0.6))


@pytest.mark.parametrize("bend", [0, 0.03])
def test_the_hole_and_the_shadow_give_way_to_the_floor_and_its_pattern(bend):
    scene, selection = together(ball(), floor(hole=0.7, shadow=0.6, bend=bend))
    result, truth = b3seg.remove(scene, selection), floor(bend=bend)
    assert psnr(scene[~selection.mask], truth) < 16
    assert psnr(result, truth) > 29
    low = b3seg.Camera.look_at((5, 1, 2.5), (0, 0, 0), (0, 0, 1), fov_degrees=15, width=64, height=32)
    assert b3seg.Rasteriser.of(result).frame(low).picture().alpha.min() > 0.95
    assert np.allclose(result.sh_rest, 0.01)


def test_without_patching_the_floor_stays_as_it_is(capture):
    scene, selection = capture
    assert same(b3seg.remove(scene, selection, patch=False), scene[~selection.mask])


@pytest.mark.parametrize("scale", [0.001, 1000])
def test_any_frame(capture, scale):
    splats_there, camera, _ = moved(capture[0], ABOVE, scale)
    result = b3seg.remove(splats_there, b3seg.Selection.from_mask(splats_there, capture[1].mask))
    assert psnr(result, moved(floor(), ABOVE, scale)[0], camera) > 29


def test_far_rows_keep_their_bytes_and_order(capture, tmp_path):
    capture[0].with_column("tag", np.arange(len(capture[0]))).save(tmp_path / "in.ply")
    scene = b3seg.load(tmp_path / "in.ply")
    result = b3seg.remove(scene, b3seg.Selection.from_mask(scene, capture[1].mask))
    for name, part in {"before": scene, "after": result}.items():
        part[np.hypot(*part.means[:, :2].T) > 2.2].save(tmp_path / f"{name}.ply")
    assert (tmp_path / "before.ply").read_bytes() == (tmp_path / "after.ply").read_bytes()


def test_a_whole_floor_is_left_alone():
    assert same(b3seg.remove(*together(ball(), floor())), floor())


def test_a_shadow_on_a_whole_floor_is_lifted():
    assert psnr(b3seg.remove(*together(ball(), floor(shadow=0.4))), floor()) > 29


@pytest.mark.parametrize("height", [1.5, 2.5, 20])
def test_a_hanging_object_leaves_nothing(height):
    assert same(b3seg.remove(*together(ball((0, 0, height)), floor())), floor())


def test_removing_the_floor_keeps_what_stands_on_it():
    result = b3seg.remove(*together(floor(), ball()))
    assert 0.96 * len(ball()) < len(result) <= len(ball())
    assert (result.sh_dc == ball().sh_dc[0]).all()


@pytest.mark.parametrize("patch", [False, True])
def test_filling_fringe_and_sole_go_too(patch):
    colour = 0.9, 0.1, 0.1
    filling = ball(radius=0.5, colour=(0, 0, 1), count=2000)
    fringe = ball((0, 0, 1.08), 1.02, (0, 0, 1), 150)
    fringe = replace(fringe, opacity_logits=np.full(150, -2, np.float32))
    sole = splats(
        np.random.default_rng(0).uniform(-0.15, 0.15, (40, 3)) * (1, 1, 0), colour, np.full(3, 0.02)
    )
    result = b3seg.remove(*together(ball(), filling, fringe, sole, floor()), patch=patch)
    assert not len(blue(result))
    assert not (result.sh_dc[:, 1] < -1).any()


def test_removing_a_room_keeps_what_is_in_it():
    thing = ball(radius=0.5, colour=(0, 0, 1), count=2000)
    assert same(b3seg.remove(*together(ball(radius=5, count=20_000), thing)), thing)


def test_what_the_user_subtracted_stays():
    scene, selection = together(ball(), ball(radius=0.3, colour=(0, 0, 1), count=100), floor(hole=0.7))
    assert len(blue(b3seg.remove(scene, selection.corrected(subtract=scene.sh_dc[:, 2] > 1)))) == 100


def test_a_neighbour_is_neither_copied_nor_changed():
    neighbour = ball((1.35, 0, 0.4), 0.4, (0, 0, 1), 1500)
    result = blue(b3seg.remove(*together(ball(), neighbour, floor(hole=0.7, shadow=0.6))))
    assert len(result) > 0.98 * len(neighbour)
    assert (np.linalg.norm(result.means - (1.35, 0, 0.4), axis=1) < 0.41).all()
    assert (result.sh_dc == neighbour.sh_dc[0]).all(axis=1).mean() > 0.98


def mat(radius, height, colour, hole=0.0, spacing=0.04):
    steps = np.arange(-radius, radius, spacing)
    x, y = (grid.ravel() for grid in np.meshgrid(steps, steps))
    means = np.stack([x, y, np.full_like(x, height)], axis=1)
    return splats(
        means[(np.hypot(x, y) >= hole) & (np.hypot(x, y) < radius)], colour, (spacing, spacing, 0.003)
    )


@pytest.mark.parametrize("radius", [1.3, 1.6])
def test_a_plate_under_it_is_not_painted_over_with_the_table(radius):
    plate = mat(radius, 0.01, (0.1, 0.2, 0.9), hole=0.5)
    result = b3seg.remove(*together(ball(), plate, floor(hole=radius - 0.05)))
    red, _, blue = np.moveaxis(b3seg.render(result, ABOVE)[32:64, 32:64], 2, 0)
    assert red.max() < 0.15 and np.median(blue) > 0.8
    assert radius < 1.5 or blue.min() > 0.8  # enough of it shows to mend it from


def test_what_lay_on_a_flat_object_stays():
    biscuit = mat(0.3, 0.018, (0, 0, 1), spacing=0.015)
    result = b3seg.remove(*together(mat(1, 0.008, (1, 1, 1)), biscuit, floor(hole=0.95)))
    assert len(blue(result)) > 0.98 * len(biscuit)
    assert b3seg.Rasteriser.of(result).frame(ABOVE).picture().alpha.min() > 0.9


def test_a_floor_and_a_wall_are_both_patched():
    def room(**damage):
        ground = b3seg.Scene.from_splats(floor(**damage))
        upright = [[1, 0, 0, 0], [0, 0, -1, 1], [0, 1, 0, 1], [0, 0, 0, 1]]
        wall = b3seg.Scene.from_splats(transformed(ground, upright))
        return ground[ground.means[:, 1] < 1], wall[wall.means[:, 2] > 0]

    camera = b3seg.Camera.look_at((1, -6, 7), (0, 0.5, 0.5), (0, 0, 1), fov_degrees=22, width=96, height=96)
    result = b3seg.remove(*together(ball(), *room(hole=0.6, shadow=0.4)))
    assert psnr(result, together(*room())[0], camera) > 24


def test_a_patch_stops_at_the_edge_of_a_table():
    top = b3seg.Scene.from_splats(floor(hole=0.7))
    result = b3seg.remove(*together(ball(), top[top.means[:, 0] < 0.4]))
    assert (np.hypot(*result.means[:, :2].T) < 0.1).any()
    assert result.means[:, 0].max() < 0.55


def test_separate_objects_are_each_patched():
    whole = b3seg.Scene.from_splats(floor())
    pair = together(ball((-2, 0, 0.5), 0.5), ball((2, 0, 0.5), 0.5))[0]
    holed = whole[np.hypot(np.abs(whole.means[:, 0]) - 2, whole.means[:, 1]) > 0.35]
    camera = b3seg.Camera.look_at((0, 0, 9), (0, 0, 0), (0, 1, 0), fov_degrees=33, width=128, height=32)
    assert psnr(b3seg.remove(*together(pair, holed)), whole, camera) > 29


def test_discs_stay_discs(capture):
    scene = capture[0].with_values(slice(None), log_scales=(-3.2, -3.2, -np.inf))
    result = b3seg.remove(scene, b3seg.Selection.from_mask(scene, capture[1].mask))
    assert result.are_discs
    assert (np.hypot(*result.means[:, :2].T) < 0.1).any()


def test_the_demo_keeps_its_other_things(table):
    result = b3seg.remove(table.splats, b3seg.Selection.from_mask(table.splats, rows_of(table, "red apple")))
    others = table.splats.means[(table.labels > 0) & ~rows_of(table, "red apple")]
    assert np.isin(others.view("V12"), result.means.view("V12")).mean() > 0.999


@pytest.mark.parametrize("count", [1, 20, 300, 500])
def test_a_shapeless_cloud_with_broken_rows(count):
    cloud = random_splats(500)
    cloud.means[400], cloud.wxyz[401], cloud.log_scales[402] = np.nan, 0, np.inf
    result = b3seg.remove(cloud, b3seg.Selection.from_mask(cloud, np.arange(500) < count))
    assert not np.isin(result.means[:, 0], cloud.means[:count, 0]).any()
    assert (~result.drawable).sum() == 3 * (count < 400)


def test_an_empty_or_foreign_selection_is_refused(capture):
    scene, selection = capture
    with pytest.raises(b3seg.InputError, match="empty"):
        b3seg.remove(scene, b3seg.Selection.from_mask(scene, []))
    with pytest.raises(b3seg.InputError, match="another scene"):
        b3seg.remove(scene[1:], selection)
