from dataclasses import replace

import numpy as np
import pytest
from conftest import random_splats
from scipy.spatial.transform import Rotation
from selections import small_scene

import b3seg
from b3seg.ground import guess_up


@pytest.mark.parametrize("seed", range(4))
def test_the_guess_of_up_turns_with_the_scene(table, seed):
    turn = Rotation.random(rng=seed)
    means = (50 * turn.apply(table.splats.means) + 1000).astype(np.float32)
    assert guess_up(replace(table.splats, means=means)) @ turn.apply((0, 0, 1)) > 0.99


def test_no_guess_without_a_flat_surface():
    assert guess_up(small_scene()) is None
    assert guess_up(small_scene().with_values(slice(None), means=0)) is None


def test_a_table_top_is_not_taken_for_a_ceiling():
    """Most splats are below it, but they are coarse, and the fine ones are on it."""
    rng, cloud = np.random.default_rng(0), random_splats(30_000)
    top = rng.uniform(-1, 1, (12_000, 3)) * (1, 1, 0.002)
    below = rng.uniform((-1, -1, -1), (1, 1, -0.1), (18_000, 3))
    sizes = np.repeat([-4.5, -3.5], [len(top), len(below)])[:, None] + np.zeros(3)
    scene = replace(cloud, means=np.float32([*top, *below]), log_scales=np.float32(sizes))
    assert guess_up(scene)[2] > 0.99


@pytest.mark.parametrize(
    ("name", "up"),
    [
        ("scenes/teatime/scene.ply", (0.04, -0.8, -0.6)),
        ("captures/academic_tarot_cards.splat", (0, -1, 0)),
        ("captures/pencil-box", (0, -1, 0)),
        ("captures/grimlock-dino.compressed.ply", (0, 1, 0)),
        ("captures/biker.spz", None),  # no ground
    ],
)
def test_captures_in_any_pose(data, name, up):
    scene = b3seg.load(data / name)
    for turn in Rotation.random(3, rng=0):
        guess = guess_up(scene.with_values(slice(None), means=turn.apply(scene.means)))
        assert guess is None if up is None else guess @ turn.apply(up) > 0.98
