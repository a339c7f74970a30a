from dataclasses import replace

import numpy as np
import pytest
from conftest import random_splats
from scipy.spatial.transform import Rotation
from selections import CAMERA, right_side, small_scene
from shells import UP, discs, everything

import b3seg
from b3seg.splats import ARRAYS

TILT = Rotation.from_euler("xyz", (20, -40, 70), degrees=True).as_matrix()
EDITS = [lambda *given: b3seg.recolor(*given, "red"), b3seg.move, b3seg.mesh, b3seg.oriented_box]


def brick():
    """4 x 2 x 1 along the columns of TILT, round (5, 6, 7), and one stray."""
    grid = np.stack(np.meshgrid(*(np.linspace(-h, h, 20) for h in (2, 1, 0.5))), axis=-1).reshape(-1, 3)
    scene = discs(np.vstack([grid, (0, 0, -4)]) @ TILT.T + (5, 6, 7), UP, 0.05)
    return scene, replace(everything(scene), up=TILT[:, 2])


def test_the_box_fits_a_tilted_brick_and_leaves_a_stray_out():
    box = b3seg.oriented_box(*brick())
    assert box.centre == pytest.approx((5, 6, 7), abs=1e-4)
    assert box.size == pytest.approx((4, 2, 1), abs=1e-4)
    assert abs(box.axes @ TILT) == pytest.approx(np.eye(3), abs=1e-4)
    assert np.linalg.det(box.axes) == pytest.approx(1)


def test_moving_the_camera_with_the_object_gives_the_same_picture():
    scene = b3seg.Scene.from_splats(random_splats(200, sh_degree=3))
    cloud = everything(scene)
    moved = b3seg.move(scene, cloud, (1, 2, 3), (20, -40, 70), 2.5)
    box = b3seg.oriented_box(scene, cloud)
    centre = box.base + 2.5 * (box.centre - box.base) + (1, 2, 3)
    position = centre + 2.5 * TILT @ (CAMERA.position - box.centre)
    camera = replace(CAMERA, position=position, world_from_camera=TILT @ CAMERA.world_from_camera)
    assert b3seg.render(moved, camera) == pytest.approx(b3seg.render(scene, CAMERA), abs=5e-3)


def test_a_turn_is_anticlockwise_and_a_scaled_object_stays_on_the_ground():
    scene, chosen = brick()
    local = (scene.means - (5, 6, 7)) @ TILT
    moved = (b3seg.move(scene, chosen, rotate=90, scale=2).means - (5, 6, 7)) @ TILT
    assert moved == pytest.approx(local[:, [1, 0, 2]] * (-2, 2, 2) + (0, 0, 0.5), abs=1e-3)


@pytest.mark.parametrize(
    ("upright", "low", "high"), [(True, (-2, -1, -1), (2, 0, 1)), (UP, (-2, -1, 0), (2, 1, 1))]
)
def test_upright_stands_it_on_the_origin(upright, low, high):
    means = b3seg.move(*brick(), upright=upright).means[:-1]
    assert [*means.min(axis=0), *means.max(axis=0)] == pytest.approx([*low, *high], abs=1e-3)


def test_a_duplicate_is_appended_and_a_translation_changes_only_centres():
    scene = small_scene()
    mug = right_side(scene)
    doubled = b3seg.move(scene, mug, (1, 0, 0), duplicate=True)
    for name in ARRAYS:
        copy = getattr(scene, name)[mug.rows] + (np.float32([1, 0, 0]) if name == "means" else 0)
        assert np.array_equal(getattr(doubled, name), np.concatenate([getattr(scene, name), copy]))


@pytest.mark.parametrize(
    "bad",
    [
        {"scale": 0},
        {"scale": -1},
        {"scale": np.nan},
        {"translate": (1, 2)},
        {"rotate": "90"},
        {"rotate": (1, np.inf, 0)},
    ],
)
def test_a_bad_motion_is_refused(bad):
    with pytest.raises(b3seg.InputError, match="Give"):
        b3seg.move(*brick(), **bad)


@pytest.mark.parametrize("edit", EDITS)
def test_every_edit_refuses_an_empty_or_foreign_selection(edit):
    scene = small_scene()
    with pytest.raises(b3seg.InputError, match="empty"):
        edit(scene, b3seg.Selection.from_mask(scene, []))
    with pytest.raises(b3seg.InputError, match="another scene"):
        edit(scene[1:], right_side(scene))


def test_a_single_splat_can_be_edited():
    scene = discs(np.array([[1.0, 2, 3]]), UP, 0.1)
    assert b3seg.move(scene, everything(scene), upright=True).means == pytest.approx(0, abs=1e-6)
    assert b3seg.recolor(scene, everything(scene), "gray").sh_dc == pytest.approx(0, abs=0.02)


def test_a_turntable_keeps_the_object_in_view_all_the_way_round():
    scene, chosen = brick()
    cameras = b3seg.turntable(scene, b3seg.close_up(scene, chosen), chosen, frames=8)
    pixels = np.array([camera.project(scene.means[:-1])[0] for camera in cameras]) / cameras[0].width
    assert 0 < pixels.min() < 0.15 and 0.85 < pixels.max() < 1
    first, opposite = ((cameras[k].position - (5, 6, 7)) @ TILT for k in (0, 4))
    assert opposite == pytest.approx(first * (-1, -1, 1), abs=1e-3)


def test_a_far_cloud_of_floaters_does_not_stretch_the_box():
    scene, _ = brick()
    hazy = scene.with_copies(np.arange(400), means=(60, 0, 0))
    assert b3seg.oriented_box(hazy, everything(hazy), up=TILT[:, 2]).size == pytest.approx(
        (4, 2, 1), abs=1e-4
    )


def test_up_is_estimated_from_a_sample_of_a_large_scene(monkeypatch, table):
    monkeypatch.setattr("b3seg.upward._ENOUGH", len(table.splats) // 4)
    scene = b3seg.Scene.from_splats(table.splats).with_values([0], means=np.nan)
    box = b3seg.oriented_box(scene, b3seg.Selection.from_mask(scene, table.labels == 1))
    assert box.axes[2, 2] > 0.999
