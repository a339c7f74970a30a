import numpy as np
import pytest
from selections import balls

from b3seg import Rasteriser, geometry
from b3seg.search.opening import from_rows


def test_strays_do_not_stretch_a_ball():
    points = np.concatenate([geometry.random_directions(np.random.default_rng(0), 1000), [[50, 0, 0]] * 5])
    for ball in (geometry.bulk(points, 0.97), geometry.enclosing_most(points, 0.97, slack=2)):
        assert ball.radius == pytest.approx(1, abs=0.1) and np.linalg.norm(ball.centre) < 0.1


def test_a_selection_with_a_stray_is_still_pictured_from_close_by():
    scene, labels = balls()
    raster, areas = Rasteriser(scene), []
    for mask in (labels == 3, (labels == 3) | (np.arange(len(scene)) == 0)):
        (reading,) = from_rows(mask, [], raster, np.array([0.0, 0, 1])).readings
        areas.append(reading.mask.mean())
    assert areas[1] == pytest.approx(areas[0], rel=0.1) and areas[0] > 0.1
