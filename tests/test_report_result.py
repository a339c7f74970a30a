import numpy as np
import pytest
from conftest import random_splats
from selections import right_side, small_scene

import b3seg
from b3seg.report import write_not_found, write_result

FIXED = {"rest.ply", "labels.npy", "selection.npz", "preview.png", "report.html"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def scene():
    return small_scene()


def test_the_files_split_the_scene(scene, tmp_path):
    selection = right_side(scene, "Red mug")
    result = write_result(tmp_path / "out", scene, selection)
    assert set(contents(tmp_path / "out")) == FIXED | {"red-mug.ply"}
    assert np.array_equal(b3seg.load(result.objects[0]).means, scene.means[selection.mask])
    assert np.array_equal(b3seg.load(result.rest).means, scene.means[~selection.mask])
    labels = np.load(result.labels)
    assert labels.dtype == np.int32 and np.array_equal(labels, selection.mask)
    assert b3seg.Selection.load(result.selection, scene).name == "Red mug"


@pytest.mark.parametrize("rows", [[7], range(300)])
def test_one_splat_or_all_and_no_views(scene, tmp_path, rows):
    result = write_result(tmp_path, scene, b3seg.Selection.from_mask(scene, rows))
    assert np.load(result.labels).sum() == len(rows)


def test_overwriting_removes_the_earlier_object_and_nothing_else(scene, tmp_path):
    write_result(tmp_path, scene, right_side(scene, "mug"))
    (tmp_path / "mine.ply").write_bytes(b"mine")
    before = contents(tmp_path)
    with pytest.raises(b3seg.InputError, match="--overwrite"):
        write_result(tmp_path, scene, right_side(scene, "apple"))
    assert contents(tmp_path) == before
    write_result(tmp_path, scene, right_side(scene, "apple"), overwrite=True)
    assert set(contents(tmp_path)) == FIXED | {"apple.ply", "mine.ply"}


@pytest.mark.parametrize("kept", [0, 100])
def test_a_damaged_selection_vouches_for_nothing(scene, tmp_path, kept):
    saved = write_result(tmp_path, scene, right_side(scene, "mug")).selection
    saved.write_bytes(saved.read_bytes()[:kept])
    write_result(tmp_path, scene, right_side(scene, "apple"), overwrite=True)
    assert set(contents(tmp_path)) == FIXED | {"apple.ply", "mug.ply"}


@pytest.mark.parametrize("name", ["rest.ply", "mug.ply"])
def test_the_input_survives_overwriting(scene, tmp_path, name):
    write_result(tmp_path, scene, right_side(scene, "mug"))
    before, part = contents(tmp_path), b3seg.load(tmp_path / name)
    with pytest.raises(b3seg.InputError, match="is an input"):
        write_result(tmp_path, part, b3seg.Selection.from_mask(part, [0], "handle"), overwrite=True)
    assert contents(tmp_path) == before


def test_a_failure_on_the_last_file_keeps_the_earlier_result(scene, tmp_path, monkeypatch):
    write_result(tmp_path, scene, right_side(scene, "mug"))
    before = contents(tmp_path)
    monkeypatch.setattr("b3seg.report.result.page", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_result(tmp_path, scene, right_side(scene, "apple"), overwrite=True)
    assert contents(tmp_path) == before


def test_empty_and_foreign_selections_are_refused(scene, tmp_path):
    with pytest.raises(b3seg.InputError, match="empty"):
        write_result(tmp_path, scene, b3seg.Selection.from_mask(scene, []))
    with pytest.raises(b3seg.InputError, match="another scene"):
        write_result(tmp_path, scene, right_side(random_splats(300, seed=1)))


def test_not_found_neither_blocks_nor_harms_a_result(scene, tmp_path):
    closest = [(np.zeros((20, 30, 3), np.uint8), 0.2)]
    write_not_found(tmp_path, closest)
    write_result(tmp_path, scene, right_side(scene))
    before = contents(tmp_path)
    write_not_found(tmp_path, closest)
    assert contents(tmp_path) == before


def test_several_objects_and_the_rest_split_the_scene(scene, tmp_path):
    parts = {"mug": range(10, 100), "Mug": range(20, 30), "rest": range(200, 250)}
    objects = [b3seg.Selection.from_mask(scene, rows, name) for name, rows in parts.items()]
    result = write_result(tmp_path, scene, objects)
    assert set(contents(tmp_path)) == FIXED | {"mug.ply", "mug-2.ply", "rest-object.ply"}
    labels = np.load(result.labels)
    assert np.bincount(labels).tolist() == [160, 80, 10, 50]
    for label, path in enumerate([result.rest, *result.objects]):
        assert np.array_equal(b3seg.load(path).means, scene.means[labels == label])
    write_result(tmp_path, scene, right_side(scene, "apple"), overwrite=True)
    assert set(contents(tmp_path)) == FIXED | {"apple.ply"}


def test_an_object_with_no_splat_of_its_own_is_refused(scene, tmp_path):
    with pytest.raises(b3seg.InputError, match='"twin" is empty'):
        write_result(tmp_path, scene, [right_side(scene), right_side(scene, "twin")])


def test_a_failure_in_the_background_leaves_nothing(scene, tmp_path, monkeypatch):
    monkeypatch.setattr("b3seg.report.result.save_selections", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_result(tmp_path, scene, right_side(scene))
    assert contents(tmp_path) == {}
