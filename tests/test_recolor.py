from dataclasses import replace

import numpy as np
import pytest
from conftest import random_splats
from selections import CAMERA, right_side
from shells import UP, discs, everything, sphere_points

import b3seg
from b3seg.colors import read_color
from b3seg.splats import ARRAYS, SH_C0

POINTS = sphere_points()


def colours(scene):
    return 0.5 + SH_C0 * scene.sh_dc


@pytest.mark.parametrize("old", [(0.95, 0.95, 0.95), (0.08, 0.08, 0.08), (0, 0, 0.9), (0.9, 0.8, 0)])
@pytest.mark.parametrize("new", ["red", "yellow", "white", "black", "#2a60d0"])
def test_any_object_takes_any_colour_and_keeps_its_shading(old, new):
    light = 0.75 + 0.25 * POINTS @ UP
    ball = discs(POINTS, POINTS, 0.05, np.outer(light, old))
    painted = colours(b3seg.recolor(ball, everything(ball), new)).clip(0, 1)
    assert painted.mean(axis=0) == pytest.approx(read_color(new), abs=0.23)
    assert np.corrcoef(painted.sum(axis=1), light)[0, 1] > 0.98
    assert np.ptp(painted, axis=0).max() > 0.02


def test_a_mid_colour_is_met_exactly():
    ball = discs(POINTS, POINTS, 0.05, np.outer(0.75 + 0.25 * POINTS @ UP, (1, 1, 1)))
    painted = colours(b3seg.recolor(ball, everything(ball), (0.2, 0.4, 0.6)))
    assert painted.mean(axis=0) == pytest.approx((0.2, 0.4, 0.6), abs=0.01)


def test_stripes_of_equal_brightness_survive():
    stripe = np.sin(8 * POINTS[:, 2]) > 0
    ball = discs(POINTS, POINTS, 0.05, np.where(stripe[:, None], (0.8, 0.3, 0.3), (0.3, 0.56, 0.3)))
    blue = colours(b3seg.recolor(ball, everything(ball), "blue"))[:, 2]
    assert abs(blue[stripe].mean() - blue[~stripe].mean()) > 0.2


def test_one_affine_map_explains_the_picture_from_every_side():
    cloud = random_splats(300, sh_degree=3)
    scene = b3seg.Scene.from_splats(replace(cloud, sh_dc=0.2 * cloud.sh_dc, sh_rest=0.2 * cloud.sh_rest))
    painted = b3seg.recolor(scene, everything(scene), "teal")
    before, after = [], []
    for camera in b3seg.turntable(scene, CAMERA, frames=3, up=UP):
        picture = b3seg.Rasteriser(scene).frame(camera).picture()
        before.append(np.dstack([picture.rgb, picture.alpha]).reshape(-1, 4))
        after.append(b3seg.render(painted, camera).reshape(-1, 3))
    before, after = np.concatenate(before), np.concatenate(after)
    assert before @ np.linalg.lstsq(before, after)[0] == pytest.approx(after, abs=1e-4)


def test_only_the_objects_colours_change():
    scene = b3seg.Scene.from_splats(random_splats(300, sh_degree=1))
    mug = right_side(scene)
    painted = b3seg.recolor(scene, mug, "red")
    for name in ARRAYS:
        changed = (getattr(painted, name) != getattr(scene, name)).reshape(300, -1).any(axis=1)
        assert np.array_equal(changed, mug.mask & name.startswith("sh"))


@pytest.mark.parametrize("color", ["#f80", "#FF8800", "rgb(255, 136, 0)", (1, 136 / 255, 0)])
def test_colours_as_people_write_them(color):
    assert read_color(color) == pytest.approx((1, 136 / 255, 0))


@pytest.mark.parametrize("color", ["", "reddish", "#12", (255, 0, 0), (1, 0), (np.nan, 0, 0), None])
def test_a_bad_colour_is_refused(color):
    with pytest.raises(b3seg.InputError, match="not a colour"):
        read_color(color)
