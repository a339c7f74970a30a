import numpy as np
import pytest

from b3seg import Camera
from b3seg.belief import Shot
from b3seg.masks.objectness import Relief

UP = np.array([0.0, 0.0, 1.0])


@pytest.mark.parametrize(("rest", "is_wall"), [(2.0, True), (6.0, False)])
def test_a_plain_upright_face_is_a_wall_only_if_nothing_shows_behind_it(rest, is_wall):
    camera = Camera.look_at((0, -3, 0), (0, 0, 0), UP, width=256, height=256)
    face = np.indices((64, 64))[1] < 40
    depth = np.where(face, 3.0, rest + np.random.default_rng(0).uniform(-0.5, 0.5, face.shape))
    relief = Relief(Shot(None, camera), np.full((256, 256, 3), 200, np.uint8), depth, np.ones((64, 64)))
    assert np.array_equal(relief.wall(UP), face & is_wall)
