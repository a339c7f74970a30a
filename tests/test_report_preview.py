from dataclasses import replace

import numpy as np
import pytest
from conftest import random_splats
from selections import balls

from b3seg import Camera, Selection, View
from b3seg.report.pictures import colour_of
from b3seg.report.preview import preview

UP = np.array([0.0, 0.0, 1.0])


def tiles(eye, scale=1.0):
    """A ball, green above and blue below with one far stray, as the preview's two and four tiles."""
    splats = random_splats(3000)
    means = splats.means / np.linalg.norm(splats.means, axis=1, keepdims=True)
    colours = np.where(means[:, 2:] > 0, (-2, 2, -2), (-2, -2, 2)).astype(np.float32)
    means[0] = 500
    splats = replace(
        splats,
        means=means * np.float32(scale),
        log_scales=np.full_like(means, np.log(0.05 * scale)),
        opacity_logits=np.full(3000, 4, np.float32),
        sh_dc=colours,
    )
    view = View(Camera.look_at(np.multiply(eye, scale), (0, 0, 0), UP), True, np.nan, 0.5)
    selection = replace(Selection.from_mask(splats, range(3000)), up=UP, views=(view,))
    pixels = np.asarray(preview(splats, [selection])).astype(int)
    top = [pixels[12:532, x : x + 692] for x in (12, 716)]
    return top, [pixels[572:912, x : x + 340] for x in (12, 364, 716, 1068)]


@pytest.mark.parametrize(("eye", "scale"), [((6, 0, 1), 1), ((60, 0, 1), 1e-3), ((0, 0, 9), 1e3)])
def test_the_object_is_large_whole_and_upright(eye, scale):
    (in_place, without), sides = tiles(eye, scale)
    assert 0.05 < (in_place.max(axis=2) > 100).mean() < 0.5
    assert without.max() == 0
    for side in sides:
        coloured = np.ptp(side, axis=2) > 60
        assert coloured.mean() > 0.4
        assert coloured.sum() == coloured[5:-5, 5:-5].sum()
        assert side[90, 170].argmax() == 1 and side[285, 170].argmax() == 2


@pytest.mark.parametrize("count", [2, 30])
def test_several_objects_show_in_their_colours_under_a_ceiling(count):
    scene, labels = balls(count, each=100, floors=(0, 1.5))
    objects = [replace(Selection.from_mask(scene, labels == k), up=UP) for k in range(1, count + 1)]
    pixels = np.asarray(preview(scene, objects))
    in_place, without, alone = pixels[12:532, 12:704], pixels[12:532, 716:1408], pixels[572:]
    colours = {colour_of(index) for index in range(count)}
    assert len(colours) == count and pixels.shape[0] < 2000
    assert all((part == colour).all(axis=2).sum() > 20 for part in (in_place, alone) for colour in colours)
    assert (np.ptp(in_place, axis=2) > 50).mean() > 0.08 and np.ptp(without, axis=2).max() < 10
