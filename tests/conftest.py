import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from b3seg.demo import tabletop
from b3seg.splats import Splats


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("B3SEG_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no test data at {folder}; set B3SEG_DATA")
    return folder


def random_splats(count, seed=0, sh_degree=0):
    """A cloud about two units across, round the origin."""
    rng = np.random.default_rng(seed)
    columns = (
        rng.normal(0, 0.5, (count, 3)),
        rng.normal(-3, 0.8, (count, 3)),
        rng.normal(0, 1, (count, 4)),
        rng.normal(0, 3, count),
        rng.normal(0, 1, (count, 3)),
        rng.normal(0, 0.2, (count, 3, (sh_degree + 1) ** 2 - 1)),
    )
    return Splats(*(column.astype(np.float32) for column in columns))


@pytest.fixture(scope="session")
def table():
    return tabletop()


def rows_of(table, name):
    return table.labels == table.names.index(name)


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def moved(splats, camera, scale, seed=0):
    """The scene and a camera, turned at random, scaled and shifted; and the rotation matrix."""
    rng = np.random.default_rng(seed)
    turn, shift = Rotation.random(rng=rng), scale * rng.normal(0, 10, 3)
    wxyz = (turn * Rotation.from_quat(splats.wxyz, scalar_first=True)).as_quat(scalar_first=True)
    columns = scale * turn.apply(splats.means.astype(float)) + shift, splats.log_scales + np.log(scale), wxyz
    scene = Splats(
        *(c.astype(np.float32) for c in columns), splats.opacity_logits, splats.sh_dc, splats.sh_rest
    )
    position, matrix = scale * turn.apply(camera.position) + shift, turn.as_matrix()
    pose = {"position": position, "world_from_camera": matrix @ camera.world_from_camera}
    return scene, replace(camera, near=scale * camera.near, **pose), matrix


def shorten_chunk(path, name):
    """Damage a PNG, so that Pillow raises something other than OSError."""
    data = path.read_bytes()
    path.write_bytes(data[: data.index(name) - 4] + (5).to_bytes(4) + data[data.index(name) :])
