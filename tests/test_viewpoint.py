import json
import shlex

import numpy as np
import pytest
from conftest import random_splats
from PIL import Image

import b3seg
from b3seg.cli import main

TYPED = "--eye -1,-3,1 --target 0,0,0"


@pytest.fixture(autouse=True)
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = b3seg.Scene.from_splats(random_splats(200))
    scene.save("room.ply")
    return scene


@pytest.fixture
def camera_for(monkeypatch):
    """The camera that `segment` starts from."""
    cameras = []

    class Segmenter:
        def __init__(self, *_, **__):
            pass

        def segment(self, camera, **_):
            cameras.append(camera)
            raise b3seg.NotFound("nothing")

    def camera_for(options):
        assert main(shlex.split(f"segment room.ply --click 1,2 {options}")) == 3
        return cameras.pop()

    monkeypatch.setitem(vars(b3seg), "Segmenter", Segmenter)
    monkeypatch.setitem(vars(b3seg), "preload_models", lambda **_: None)
    return camera_for


@pytest.mark.parametrize(
    ("size", "sides"), [("", (1024, 768)), ("--size 80", (80, 60)), ("--size 30x90", (30, 90))]
)
def test_a_typed_camera_faces_its_target_and_spans_its_fov(camera_for, size, sides):
    camera = camera_for(f"--eye 0,-2,0 --target 0,0,0 --up z --fov 90 {size}")
    pixels, _ = camera.project(np.array([[0, 0, 0], [2, 0, 0], [0, 0, 2]]))
    x, y = np.divide(sides, 2)
    assert (camera.width, camera.height) == sides
    assert pixels == pytest.approx(np.array([[x, y], [2 * x, y], [x, y - x]]))


def test_render_and_segment_agree_on_a_camera_that_the_scene_sets_upright(scene, camera_for, monkeypatch):
    monkeypatch.setitem(vars(b3seg), "estimate_up", lambda _: np.array([1.0, 0, 0]))
    camera = camera_for(f"{TYPED} --size 64")
    assert camera.up[0] > 0.9
    assert main(shlex.split(f"render room.ply {TYPED} --size 64")) == 0
    with Image.open("room.png") as image:
        assert np.array_equal(image, b3seg.Rasteriser(scene).frame(camera).picture().pixels())


def test_size_changes_the_pixels_of_a_named_camera(camera_for, tmp_path):
    frames = [{"file_path": "images/a.png", "transform_matrix": np.eye(4).tolist()}]
    (tmp_path / "transforms.json").write_text(json.dumps({"w": 400, "h": 200, "fl_x": 300, "frames": frames}))
    camera = camera_for("--cameras . --view a --size 100")
    assert (camera.width, camera.height, camera.fx) == (100, 50, 75)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--eye 1,2,3", "both --eye and --target"),
        ("--fov 40", "both --eye and --target"),
        ("--eye 1,2 --target 0,0,0", "3 numbers"),
        ("--eye 1,2,3 --target 1,2,3", "different points"),
        (f"{TYPED} --fov 180", "--fov is 180"),
        (f"{TYPED} --fov nan", "--fov is nan"),
        (f"{TYPED} --cameras .", "Use one of them"),
        ("--size 100", "camera's pixels"),
    ],
)
def test_bad_options_are_refused_before_the_scene_is_read(capsys, options, words):
    assert main(shlex.split(f"segment missing.ply mug {options}")) == 2
    assert words in capsys.readouterr().err
