from dataclasses import replace

import numpy as np
import pytest
from conftest import random_splats
from ply_files import columns_of, ply_bytes
from scipy.spatial.transform import Rotation

import b3seg
from b3seg.transform import transformed

CAMERA = b3seg.Camera.look_at(np.array([2.0, 1, 3]), np.zeros(3), np.array([0, 1.0, 0]), width=48, height=48)
TURN = Rotation.random(rng=0).as_matrix()


def affine(linear, shift=(3, -2, 1)):
    return np.vstack([np.column_stack([linear, shift]), (0, 0, 0, 1)])


def covariances(splats):
    axes = Rotation.from_quat(splats.wxyz, scalar_first=True).as_matrix() * np.exp(splats.log_scales[:, None])
    return axes @ axes.mT


@pytest.mark.parametrize("mirror", [1, -1])
def test_moving_splats_and_camera_together_gives_the_same_picture(mirror):
    splats, turn = replace(random_splats(300, sh_degree=4), antialiasing=0.1), mirror * TURN
    moved = transformed(splats, affine(2.5 * turn))
    axes = turn @ CAMERA.world_from_camera * (mirror, 1, 1)  # a camera cannot be mirrored, so its picture is
    camera = replace(CAMERA, position=2.5 * turn @ CAMERA.position + (3, -2, 1), world_from_camera=axes)
    expected = b3seg.render(splats, CAMERA)[:, ::mirror]
    assert np.abs(b3seg.render(moved, camera) - expected).mean() < 1e-4
    assert np.abs(b3seg.render(replace(moved, sh_rest=splats.sh_rest), camera) - expected).mean() > 1e-2


@pytest.mark.parametrize("linear", [TURN, TURN * (1, 2, -3), [[1, 1, 0], [0, 1, 0], [0, 0, 1]]])
def test_shapes_follow_any_linear_map_and_broken_rows_stay_broken(linear):
    splats = random_splats(20)
    splats.wxyz[0], splats.log_scales[1, 2] = 0, -np.inf
    moved = b3seg.Scene.from_splats(transformed(splats, affine(linear)))
    expected = linear @ covariances(b3seg.Scene.from_splats(splats)[1:]) @ np.transpose(linear)
    np.testing.assert_allclose(covariances(moved[1:]), expected, atol=1e-6)
    assert moved.drawable.tolist() == [False] + [True] * 19


@pytest.mark.parametrize("matrix", [np.eye(3), np.zeros((4, 4)), np.full((4, 4), np.nan)])
def test_bad_matrices(matrix):
    with pytest.raises(b3seg.InputError, match="4 x 4"):
        transformed(random_splats(1), matrix)


def test_a_stretch_that_overflows_ends_and_breaks_the_rows():
    splats = random_splats(5)
    splats.log_scales[:] = 10
    assert not transformed(splats, affine(TURN * (1e307, 1, 1))).drawable.any()


@pytest.mark.parametrize("linear", [3 * TURN, TURN * (1, 2, -3)])
@pytest.mark.parametrize(("thickness", "notes"), [(-20, []), (-1, ["comment SplatRenderMode: 2dgs"])])
def test_discs_stay_discs(tmp_path, linear, thickness, notes):
    splats = random_splats(20)
    splats.log_scales[:, 2] = thickness
    (tmp_path / "a.ply").write_bytes(ply_bytes({"vertex": columns_of(splats)}, notes=notes))
    scene = b3seg.load(tmp_path / "a.ply")
    moved = transformed(scene, affine(linear))
    splats.log_scales[:, 2] = -np.inf
    assert moved.are_discs
    np.testing.assert_allclose(covariances(moved), linear @ covariances(splats) @ linear.T, atol=1e-5)
    assert b3seg.move(scene, b3seg.Selection.from_mask(scene, [2, 3]), scale=3, up=(0, 0, 1)).are_discs
