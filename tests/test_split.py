from dataclasses import replace

import numpy as np
import pytest
from conftest import random_splats
from ply_files import ARRAYS, assert_same_splats, columns_of, ply_bytes, rows_of, written

import b3seg
from b3seg import Camera, Rasteriser, Selection, Splats, View
from b3seg.finish.split import Pieces, _axes, _thirds

BALL = 1500
CAMERAS = [
    Camera.look_at((6 * np.sin(turn), -1, -6 * np.cos(turn)), (0, 0, 0), (0, -1, 0), width=128, height=128)
    for turn in (0, 0.6, 2.6, 3.4, -0.6)
]


def ball_with(means, scales, opacity=0.7):
    """A unit ball of small splats, then some large ones whose axes are the world's."""
    splats = random_splats(BALL + len(means), sh_degree=1)
    splats.means[:] /= np.linalg.norm(splats.means, axis=1, keepdims=True)
    splats.log_scales[:], splats.opacity_logits[:] = np.log(0.06), 4
    splats.means[BALL:], splats.log_scales[BALL:], splats.wxyz[BALL:] = means, np.log(scales), (1, 0, 0, 0)
    splats.opacity_logits[BALL:] = np.log(opacity / (1 - opacity))
    return splats


def spiky():
    """A spike that leaves the ball, and a large splat well inside it."""
    return ball_with([(0.7, 0, 0), (0, 0, 0)], [(0.7, 0.05, 0.05), (0.2, 0.2, 0.2)])


def alpha(splats, camera=CAMERAS[0]):
    return Rasteriser(splats).frame(camera).picture().alpha


def all_of(scene, outlined=slice(BALL), cameras=CAMERAS):
    views = (View(c, True, np.nan, 1, mask=alpha(rows_of(scene, outlined), c) > 0.5) for c in cameras)
    return replace(Selection.from_mask(scene, np.ones(len(scene), bool)), views=tuple(views))


def test_a_spike_is_cut_back_and_the_rest_stays():
    splats = spiky()
    cut = b3seg.split_edges(splats, all_of(splats))
    assert_same_splats(cut[: BALL + 1], rows_of(splats, np.delete(np.arange(BALL + 2), BALL)))
    beyond = np.s_[:, 96:]
    assert alpha(splats)[beyond].max() > 0.3 and alpha(cut)[beyond].max() < 0.03
    within, spike = np.s_[:, :82], rows_of(splats, [BALL])
    assert np.abs(alpha(cut[BALL + 1 :]) - alpha(spike))[within].max() < 0.15


@pytest.mark.parametrize("opacity", [0.1, 0.6, 0.95])
@pytest.mark.parametrize("scales", [(0.8, 0.1, 0.1), (0.6, 0.5, 0.01)])
def test_three_pieces_look_like_their_parent(scales, opacity):
    parent = b3seg.Scene.from_splats(rows_of(ball_with([(0, 0, 0)], [scales], opacity), [BALL]))
    whole = Pieces(np.array([0]), parent.means, np.exp(parent.log_scales), parent.opacities)
    thirds = parent.with_pieces(np.arange(0), **vars(_thirds(whole, _axes(parent, whole))))
    assert len(thirds) == 3 and np.abs(alpha(thirds) - alpha(parent)).max() < 0.2 * opacity
    assert alpha(thirds).sum() == pytest.approx(alpha(parent).sum(), rel=0.1)


def test_one_bad_mask_cuts_nothing():
    splats = spiky()
    views = all_of(splats, cameras=CAMERAS[:1]).views
    roomy = tuple(View(camera, True, np.nan, 1, mask=np.ones((128, 128), bool)) for camera in CAMERAS)
    unused = (replace(views[0], used=False),) * 3
    assert_same_splats(
        b3seg.split_edges(splats, replace(all_of(splats), views=views + roomy + unused)), splats
    )


def test_a_solid_part_that_every_mask_lacks_is_not_cut_away():
    splats = ball_with([(1.7, 0, 0)] * 30, [(0.15, 0.15, 0.15)] * 30)
    solid = (alpha(splats) > 0.99) & (alpha(rows_of(splats, slice(BALL))) == 0)
    assert solid.sum() > 50 and alpha(b3seg.split_edges(splats, all_of(splats)))[solid].min() > 0.9


def test_a_translucent_patch_is_not_bored_through():
    splats = ball_with([(0, 0, 0)], [(0.3, 0.3, 0.05)], opacity=0.4)
    splats.opacity_logits[:BALL][np.abs(splats.means[:BALL, 2]) > 0.7] = -np.inf
    assert_same_splats(
        b3seg.split_edges(splats, all_of(splats, cameras=CAMERAS[:1] * 2))[BALL:], rows_of(splats, [BALL])
    )


def test_views_say_nothing_of_what_is_cropped_or_cut_away():
    splats = spiky()
    cropped = [CAMERAS[0].cropped((30, 20, 70, 108), 40, 88)] * 2
    cut_away = [replace(CAMERAS[0], near=9)] * 2
    assert_same_splats(b3seg.split_edges(splats, all_of(splats, cameras=cropped + cut_away)), splats)


def test_broken_rows_and_empty_selections_pass_through():
    splats = spiky()
    splats.means[0], splats.wxyz[1], splats.opacity_logits[2] = np.nan, 0, -np.inf
    assert_same_splats(b3seg.split_edges(splats, all_of(splats))[:3], rows_of(splats, slice(3)))
    assert not len(b3seg.split_edges(splats, all_of(splats).without(np.arange(len(splats)))))


@pytest.mark.parametrize("encoding", ["binary_little_endian", "binary_big_endian", "ascii"])
def test_rows_keep_their_bytes_and_pieces_their_parents_columns(tmp_path, encoding):
    splats = spiky()
    columns = columns_of(splats) | {
        "id": np.arange(BALL + 2, dtype=np.int32),
        "heat": np.linspace(0, 1, BALL + 2),
    }
    scene = b3seg.load(written(tmp_path, ply_bytes({"vertex": columns}, encoding, notes=["comment mine"])))
    cut = b3seg.split_edges(scene, all_of(scene))
    cut.save(tmp_path / "cut.ply")
    saved = b3seg.load(tmp_path / "cut.ply")
    assert_same_splats(saved, b3seg.split_edges(splats, all_of(splats)))

    parents = np.r_[:BALL, BALL + 1, [BALL] * (len(cut) - BALL - 1)]
    wanted = {name: values[parents] for name, values in columns.items()}
    for name, values in columns_of(saved).items():
        if name.startswith(("x", "y", "z", "scale", "opacity")):
            wanted[name][BALL + 1 :] = values[BALL + 1 :]
    assert (tmp_path / "cut.ply").read_bytes() == ply_bytes(
        {"vertex": wanted}, encoding, notes=["comment mine"]
    )
    with pytest.raises(b3seg.InputError, match="input scene"):
        cut.save(scene.path, overwrite=True)


@pytest.mark.parametrize(
    ("dropped", "added"), [("scale_2", {}), ("opacity", {"opacity_linear": 0.7}), ("", {"filter_3D": 0.05})]
)
def test_other_kinds_of_ply_hold_the_same_pieces(tmp_path, dropped, added):
    columns = {name: values for name, values in columns_of(spiky()).items() if name != dropped}
    columns |= {name: np.full(BALL + 2, value, np.float32) for name, value in added.items()}
    scene = b3seg.load(written(tmp_path, ply_bytes({"vertex": columns})))
    in_memory = Splats(*(getattr(scene, name) for name in ARRAYS))
    cut, wanted = (b3seg.split_edges(each, all_of(scene)) for each in (scene, in_memory))
    assert len(cut) > len(scene)
    for name in ARRAYS:
        np.testing.assert_allclose(getattr(cut, name), getattr(wanted, name), atol=1e-5)


def test_a_selection_of_another_scene():
    with pytest.raises(b3seg.InputError, match="another scene"):
        b3seg.split_edges(random_splats(BALL + 2), all_of(spiky()))
