from pathlib import Path

import pytest

from b3seg import InputError
from b3seg.sequence.frames import frame_names, frame_paths


def made(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return [root / name for name in names]


def test_files_patterns_and_folders_come_in_natural_order(tmp_path):
    frames = made(tmp_path / "take [1]", "Frame_1.ply", "frame_2.PLY", "frame_010.spz", "frame_11.sog")
    made(tmp_path / "take [1]", "._frame_2.ply", "cameras.json", "meta.json", "notes.txt")
    assert frame_paths(*frames[::-1], frames[0]) == frame_paths(tmp_path / "take [1]") == frames
    assert frame_paths(tmp_path / "*" / "?rame_*") == frames


def test_each_frame_may_be_a_trainers_folder(tmp_path):
    files = made(tmp_path, *(f"t{n}/point_cloud/iteration_7/point_cloud.ply" for n in (2, 10)))
    assert (
        frame_paths(tmp_path)
        == frame_paths(tmp_path / "t10", tmp_path / "t2")
        == [f.parents[2] for f in files]
    )


@pytest.mark.parametrize(("name", "words"), [("", "holds no splat files"), ("*.ply", "No file matches")])
def test_no_frames(tmp_path, name, words):
    with pytest.raises(InputError, match=words):
        frame_paths(tmp_path / name)


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["a/f.1.compressed.ply", "a/f.2.ply"], ["f.1", "f.2"]),
        (["1/splat.ply", "2/splat.ply"], ["1-splat", "2-splat"]),
        (["a/F.ply", "b/f.ply"], ["a-F", "b-f"]),
    ],
)
def test_names_are_distinct_on_any_file_system(paths, names):
    assert frame_names([Path(path) for path in paths]) == names


def test_one_frame_in_two_formats_is_refused():
    with pytest.raises(InputError, match="same frame"):
        frame_names([Path("f1.ply"), Path("f1.spz")])
