import json

import numpy as np
import pytest

from b3seg.errors import InputError
from b3seg.formats.cameras import load_cameras

# At (1, 2, 3), looking along +x with +z up.
ENTRY = {
    "img_name": "start",
    "width": 640,
    "height": 480,
    "fx": 500,
    "fy": 400,
    "position": [1, 2, 3],
    "rotation": [[0, 0, 1], [-1, 0, 0], [0, -1, 0]],
}


@pytest.fixture
def read(tmp_path):
    def read(*changes, encoding="utf-8"):
        path = tmp_path / "cameras.json"
        path.write_text(json.dumps([ENTRY | change for change in changes], ensure_ascii=False), encoding)
        return load_cameras(path)

    return read


def named(*names):
    return [{"img_name": name} for name in names]


def test_pose_is_camera_to_world(read):
    pixel, depth = read({})["start"].project(np.array([11, 1, 4]))
    assert (*pixel, depth) == (320 + 50, 240 - 40, 10)


def test_principal_point_is_used_if_given(read):
    camera = read({"cx": 300.5, "cy": 200})["start"]
    assert (camera.cx, camera.cy) == (300.5, 200)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_mapping_is_read_only_and_in_file_order(read, encoding):
    cameras = read(*named(" b ", "椅子", 7), encoding=encoding)
    assert list(cameras) == [camera.name for camera in cameras.values()] == ["b", "椅子", "7"]
    with pytest.raises(TypeError):
        cameras["c"] = cameras["b"]


def test_image_extension_is_optional(read):
    cameras = read(*named("a.JPG", "b", "c.1", "d.png", "d.jpg"))
    found = [cameras[name].name for name in ("a", "b.png", "c.1.jpg", "d.jpg")]
    assert found == ["a.JPG", "b", "c.1", "d.jpg"]
    assert not any(name in cameras for name in ("c", "d", 0))


def test_unknown_view_lists_the_closest_names_first(read):
    cameras = read(*named(*(f"{index:03}" for index in range(20)), "start"))
    with pytest.raises(InputError) as caught:
        cameras["strat"]
    assert isinstance(caught.value, KeyError)
    assert str(caught.value).startswith("There is no view 'strat' in")
    assert str(caught.value).endswith("start, 000, 001, 002, 003, 004, 005, 006 and 13 more.")


def test_rounded_rotations_and_whole_floats_are_accepted(read):
    camera = read({"width": 640.0, "rotation": [[0.707, -0.707, 0], [0.707, 0.707, 0], [0, 0, 1]]})["start"]
    assert repr(camera.width) == "640"


def test_a_name_may_repeat_only_for_the_same_camera(read):
    assert len(read({"id": 0}, {"id": 1})) == 1
    with pytest.raises(InputError, match="different cameras are named 'start'"):
        read({}, {"position": [0, 0, 0]})


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("width", value) for value in (0, 1.5, 10**6, 10**400, True, "wide", None)),
        *(("fy", value) for value in (0, -500, float("nan"), float("inf"), [500], {})),
        *(("position", value) for value in ([1, 2], [1, 2, None], [1, 2, [3]], [1, 2, 1e300])),
        *(
            ("rotation", np.diag(value).tolist())
            for value in ([1, 1, -1], [2, 2, 2], [0, 0, 0], [1, 1, 1, 1])
        ),
        ("img_name", ""),
    ],
)
def test_bad_values_are_named(read, key, value):
    with pytest.raises(InputError, match=f"camera ('start' has|1 lacks) {key}"):
        read({key: value})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'[\n{"img_name": ', "not valid JSON .*line 2"),
        (b"[\xff]", "not JSON in UTF-8"),
        (b"[" * 100_000, "not .*JSON"),
        (b"[]", "no list of cameras"),
        (b'{"frames": []}', "no list of cameras"),
        (b"[1]", "camera 1 lacks img_name"),
    ],
    ids=["cut", "binary", "nested", "empty list", "object", "number"],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "cameras.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_cameras(tmp_path / "cameras.json")


def test_a_trainer_s_file(data):
    cameras = load_cameras(data / "cameras/sofa/cameras.json")
    assert (len(cameras), cameras["00.jpg"].width) == (28, 4096)
