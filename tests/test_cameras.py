"""One pair of cameras, spelt in every format."""

import json
import struct
from dataclasses import astuple, replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import b3seg
from b3seg import Camera, InputError, load_cameras

pytestmark = pytest.mark.filterwarnings("ignore:If nerfstudio trained")

FIRST = replace(
    Camera.look_at((1, -3, 2), (0, 0.5, 0), (0.2, 0, 1), width=64, height=48), near=0.01, name="a.jpg"
)
SECOND = replace(FIRST, fx=70, fy=80, cx=30, cy=20, position=np.array([4.0, 5, 6]), name="left/b 椅子.png")
TEXT_LENSES = (
    f"# Camera list\n7 OPENCV 64 48 70 80 30 20 0.1 0 0 0\n3 SIMPLE_RADIAL 64 48 {FIRST.fx} 32 24 0.1\n"
)


def assert_same(found, *wanted):
    assert list(found) == [camera.name for camera in wanted]
    for camera in wanted:
        for got, value in zip(astuple(found[camera.name])[:-1], astuple(camera)[:-1], strict=True):
            assert got == pytest.approx(value)


def world_to_camera(camera):
    turn = Rotation.from_matrix(camera.world_from_camera.T)
    return [*turn.as_quat(scalar_first=True), *-turn.apply(camera.position)]


def write_binary(folder):
    folder.mkdir(parents=True, exist_ok=True)
    lenses = struct.pack("<IiQQ8d", 7, 4, 64, 48, 70, 80, 30, 20, 0.1, 0, 0, 0)
    lenses += struct.pack("<IiQQ4d", 3, 2, 64, 48, FIRST.fx, 32, 24, 0.1)
    images = b"".join(
        struct.pack("<I7dI", 10 * lens, *world_to_camera(camera), lens)
        + camera.name.encode()
        + struct.pack(f"<xQ{24 * points}x", points)
        for camera, lens, points in [(SECOND, 7, 2), (FIRST, 3, 1)]
    )
    (folder / "cameras.bin").write_bytes(struct.pack("<Q", 2) + lenses)
    (folder / "images.bin").write_bytes(struct.pack("<Q", 2) + images)


def write_text(folder, keypoints="\n", **how):
    lines = [
        f"{10 * lens} {' '.join(map(str, world_to_camera(camera)))} {lens} {camera.name}\n{keypoints}"
        for camera, lens in [(SECOND, 7), (FIRST, 3)]
    ]
    how = {"encoding": "utf-8", **how}
    (folder / "cameras.txt").write_text(TEXT_LENSES, **how)
    (folder / "images.txt").write_text("# Image list\n" + "".join(lines), **how)


def opengl(camera):
    right, down, forward = camera.world_from_camera.T
    return np.vstack([np.column_stack([right, -down, -forward, camera.position]), [0, 0, 0, 1]])


def write_transforms(folder, to_file=None, **changes):
    poses = [(np.eye(4) if to_file is None else to_file) @ opengl(camera) for camera in (FIRST, SECOND)]
    own = {"fl_x": 70, "fl_y": 80, "cx": 30, "cy": 20}
    frames = [
        {"file_path": "./a.jpg", "transform_matrix": poses[0].tolist()},
        {"file_path": SECOND.name.replace("/", "\\"), "transform_matrix": poses[1][:3].tolist(), **own},
    ]
    content = {"w": 64.0, "h": 48, "fl_x": FIRST.fx, "frames": frames, **changes}
    (folder / "transforms.json").write_text(json.dumps(content))


def llff_row(camera):
    right, down, forward = camera.world_from_camera.T
    return [*np.column_stack([down, right, -forward, camera.position, [48, 64, camera.fx]]).flat, 1, 9]


@pytest.mark.parametrize(
    "given", [".", "sparse", "sparse/0", "sparse/0/cameras.bin", "sparse/0/points3D.bin"]
)
def test_colmap_binary(tmp_path, given):
    write_binary(tmp_path / "sparse/0")
    assert_same(load_cameras(tmp_path / given), FIRST, SECOND)


@pytest.mark.parametrize("keypoints", ["", "\n", "1.5 2.5 -1\n", "1 2 3 " * 5 + "\n\n"])
def test_colmap_text_with_or_without_keypoints(tmp_path, keypoints):
    write_text(tmp_path, keypoints, encoding="utf-8-sig", newline="\r\n")
    assert_same(load_cameras(tmp_path), FIRST, SECOND)


@pytest.mark.parametrize("name", ["cameras.bin", "images.bin"])
def test_colmap_binary_cut_anywhere_is_refused(tmp_path, name):
    write_binary(tmp_path)
    whole = (tmp_path / name).read_bytes()
    for content in [*(whole[:length] for length in range(1, len(whole))), b"\xff" * 8 + whole[8:]]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=f"{name}: it is cut short"):
            load_cameras(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cameras.txt", "3 PINHOLE 64 48 70 80 30", "line 1 .* 4 parameters"),
        ("cameras.txt", "3 PINHOLE 64 48 70,5 80 30 20", "line 1 .* CAMERA_ID MODEL"),
        ("cameras.txt", "3 PINHOLE 64 48 nan 80 30 20", "camera 3 has fx nan"),
        ("cameras.txt", "3 PINHOLE 1e12 48 70 80 30 20", "camera 3 has width"),
        ("cameras.txt", "3 WOBBLY 64 48 70", "unknown lens model 'WOBBLY'"),
        ("cameras.txt", "3 EQUIRECTANGULAR 64 32 64 32", "360-degree"),
        ("images.txt", "1 1 0 0 0 0 0 0 4 a.jpg", "uses camera 4"),
        ("images.txt", "1 0 0 0 0 0 0 0 3 a.jpg", "quaternion"),
        ("images.txt", "1 1 0 0 0 0 0 inf 3 a.jpg", "translation"),
        ("images.txt", "1 1 0 0 0 0 0 0 3 a.jpg\n\n2 1 0 0 0 0 0 0 3", "line 3"),
        ("images.txt", "# nothing", "no list of cameras"),
    ],
)
def test_bad_colmap_text_is_named(tmp_path, name, content, message):
    write_text(tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        load_cameras(tmp_path)


def test_transforms_with_shared_and_own_lenses(tmp_path):
    write_transforms(tmp_path)
    assert_same(load_cameras(tmp_path), FIRST, SECOND)


@pytest.mark.parametrize("applied", ["none", "recorded", "implied"])
def test_poses_follow_training_into_the_exported_frame(tmp_path, applied):
    swap = (
        np.eye(4)
        if applied == "none"
        else np.array([[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1.0]])
    )
    if applied == "recorded":
        swap = np.array([[1, 0, 0, 1], [0, 0, 1, 2], [0, -1, 0, 3], [0, 0, 0, 1.0]])
    if applied == "implied":
        write_binary(tmp_path / "colmap/sparse/0")
    write_transforms(
        tmp_path, swap, **({"applied_transform": swap[:3].tolist()} if applied == "recorded" else {})
    )
    turn, shift, point = Rotation.from_rotvec([0.3, -1, 2]), [0.5, -2, 1], np.array([0.3, 0.2, -0.1])
    record = {"transform": np.column_stack([turn.as_matrix(), shift]).tolist(), "scale": 0.25}
    (tmp_path / "dataparser_transforms.json").write_text(json.dumps(record))
    pixel, depth = load_cameras(tmp_path)["a"].project(0.25 * (turn.apply(point) + shift))
    assert pixel == pytest.approx(FIRST.project(point)[0])
    assert depth == pytest.approx(0.25 * FIRST.project(point)[1])


@pytest.mark.parametrize("keys", [{"applied_transform": np.eye(3, 4).tolist()}, {"camera_model": "OPENCV"}])
def test_a_missing_record_of_training_is_pointed_out(tmp_path, keys):
    write_transforms(tmp_path, **keys)
    with pytest.warns(UserWarning, match="dataparser_transforms.json"):
        assert_same(load_cameras(tmp_path), FIRST, SECOND)


def write_run(root, time, scale=2, config="data: &id003 {}\n- data\n- '2024'\n"):
    (run := root / "outputs/2024/splatfacto" / time).mkdir(parents=True)
    record = {"transform": np.eye(3, 4).tolist(), "scale": scale}
    (run / "dataparser_transforms.json").write_text(json.dumps(record))
    tag = "!!python/object:nerfstudio.engine.trainer.TrainerConfig\n"
    (run / "config.yml").write_text(tag + config.format("!!python/object/apply:pathlib.PosixPath"))
    (root / "data/2024").mkdir(parents=True, exist_ok=True)
    return run


def test_the_record_is_found_where_nerfstudio_puts_it(tmp_path):
    write_run(tmp_path, "monday"), write_run(tmp_path, "tuesday")
    write_transforms(tmp_path / "data/2024")
    with pytest.warns(UserWarning, match="as nerfstudio did in .*tuesday"):
        assert load_cameras(tmp_path / "data/2024")["a"].position == pytest.approx(2 * FIRST.position)
    run = write_run(tmp_path, "wednesday", scale=3)
    with pytest.raises(InputError, match="different ways"):
        load_cameras(tmp_path / "data/2024")
    for path in (run, *run.iterdir()):
        assert load_cameras(path)["a"].position == pytest.approx(3 * FIRST.position)


def test_a_run_on_a_colmap_model(tmp_path):
    nested = "data: null\npipeline:\n datamanager:\n  dataparser:\n   data: {}\n   - data\n   - 2024\n"
    run = write_run(tmp_path, "monday", config=nested)
    write_binary(tmp_path / "data/2024/colmap/sparse/0")
    assert load_cameras(run)["a"].position == pytest.approx(2 * FIRST.position)


@pytest.mark.parametrize(
    "config",
    ["data: {}\n- gone\n", "data: [", "data: [[a]]", "a: b", r'a: "\U00110000"', r'a: "\UFFFFFFFF"', None],
)
def test_a_run_without_its_data_set(tmp_path, config):
    run = write_run(tmp_path, "monday", config=config or "")
    if config is None:
        (run / "config.yml").unlink()
    with pytest.raises(InputError, match="beside the data set"):
        load_cameras(run)


def test_blender_takes_its_size_from_the_images(tmp_path):
    frames = [{"file_path": "./train/r_0", "transform_matrix": opengl(FIRST).tolist()}]
    content = {"camera_angle_x": np.radians(50), "frames": frames}
    (tmp_path / "transforms_train.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="no size for 'train/r_0'"):
        load_cameras(tmp_path)
    (tmp_path / "train").mkdir()
    Image.new("L", (64, 48)).save(tmp_path / "train/r_0.png")
    assert_same(load_cameras(tmp_path), replace(FIRST, name="train/r_0"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fl_x": None}, "lacks fl_x"),
        ({"fl_x": None, "camera_angle_x": 50}, "radians"),
        ({"w": 10**9}, "has w"),
        ({"camera_model": "EQUIRECTANGULAR"}, "360-degree"),
        ({"frames": 3}, "no list of cameras"),
        ({"frames": [3]}, "frame 1 lacks file_path"),
        ({"frames": [0] * 200_001}, "more than 200,000"),
        ({"frames": [{"file_path": "a", "transform_matrix": opengl(FIRST).T.tolist()}]}, "transform_matrix"),
        ({"frames": [{"file_path": "a", "transform_matrix": np.eye(2, 4).tolist()}]}, "transform_matrix"),
    ],
)
def test_bad_transforms_are_named(tmp_path, changes, message):
    write_transforms(tmp_path, **changes)
    with pytest.raises(InputError, match=message):
        load_cameras(tmp_path)


def test_llff_rows_are_named_after_the_images_or_numbered(tmp_path):
    other = replace(FIRST, position=SECOND.position)
    np.save(tmp_path / "poses_bounds.npy", [llff_row(FIRST), llff_row(other)])
    assert_same(load_cameras(tmp_path), replace(FIRST, name="00"), replace(other, name="01"))
    (tmp_path / "images_4").mkdir()
    for name in ("b.JPG", "a.jpg", "._a.jpg", "Thumbs.db"):
        (tmp_path / "images_4" / name).touch()
    assert_same(load_cameras(tmp_path), FIRST, replace(other, name="b.JPG"))


def test_other_arrays_are_refused(tmp_path):
    path = tmp_path / "poses_bounds.npy"
    for array in (np.zeros((2, 15)), np.zeros((2, 17)), np.zeros((0, 17)), np.zeros((2, 17), object), 1.0):
        np.save(path, array)
        with pytest.raises(InputError, match="Cannot read"):
            load_cameras(path)
    np.save(path, [llff_row(FIRST)])
    whole = path.read_bytes()
    for content in (
        whole[:7],
        whole[:40],
        whole[:-1],
        whole.replace(b"(1, 17), }" + b" " * 12, b"(1000000000000, 17), }"),
    ):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a whole array"):
            load_cameras(path)


def test_folders_in_a_name_are_optional_while_it_stays_unique(tmp_path):
    names = ["left/1.jpg", "right/1.jpg", "left/2.jpg", "left/12.jpg"]
    write_transforms(
        tmp_path, frames=[{"file_path": n, "transform_matrix": np.eye(4).tolist()} for n in names]
    )
    cameras = load_cameras(tmp_path)
    assert [cameras[name].name for name in ("left/1", ".\\right\\1.png", "2", "12.jpg")] == names
    assert "right/2" not in cameras
    with pytest.raises(InputError, match=r"more than one view '1' .*left/1.jpg, right/1.jpg"):
        cameras["1"]


def test_a_folder_without_cameras(tmp_path):
    with pytest.raises(InputError, match="no cameras in"):
        load_cameras(tmp_path)


def test_three_spellings_of_a_real_capture_give_the_same_picture(data):
    scene = b3seg.load(data / "scenes/sofa/scene.ply")
    spellings = [
        load_cameras(data / "cameras/sofa" / n) for n in ("cameras.json", "sparse/0", "poses_bounds.npy")
    ]
    assert [len(cameras) for cameras in spellings] == [28] * 3
    for view in ("02", "22"):
        first, *others = (b3seg.render(scene, cameras[view].fitted(200)) for cameras in spellings)
        assert first.std() > 0.1
        assert all(np.abs(other - first).mean() < 1e-4 for other in others)
