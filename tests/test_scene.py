import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import random_splats
from ply_files import assert_same_splats, columns_of, ply_bytes, rows_of, written

from b3seg.errors import InputError
from b3seg.scene import Scene, load

SPLATS = random_splats(10, sh_degree=1)


@pytest.fixture
def scene(tmp_path):
    return load(written(tmp_path, ply_bytes({"vertex": columns_of(SPLATS)})))


@pytest.mark.parametrize(
    "rows", [np.arange(10) % 3 == 0, np.zeros(10, bool), [4, -1, 4], np.uint8([2]), [], slice(8, 2, -2)]
)
def test_subsets_follow_numpy(scene, rows):
    expected = rows_of(SPLATS, rows)
    assert len(scene[rows]) == len(expected)
    assert_same_splats(scene[rows], expected)
    assert scene[rows].fingerprint == expected.fingerprint


def test_subset_of_a_subset_saves_the_right_rows(scene, tmp_path):
    scene[5:][[3, 0]].save(tmp_path / "part.PLY")
    assert_same_splats(load(tmp_path / "part.PLY"), rows_of(SPLATS, [8, 5]))


def test_subset_ignores_later_changes_to_its_index(scene):
    rows = np.array([1, 2])
    part = scene[rows]
    rows[:] = 0
    assert_same_splats(part, rows_of(SPLATS, [1, 2]))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.ones(9, bool), "9 values, but the scene has 10"),
        ([10], "no row 10"),
        ([-11], "no row -11"),
        (3, "list of row numbers"),
        (np.ones(10), "float64"),
        (np.ones((10, 1), bool), r"shape \(10, 1\)"),
        (np.arange(10) % 2, r"astype\(bool\)"),
    ],
)
def test_bad_indices(scene, rows, message):
    with pytest.raises(InputError, match=message):
        scene[rows]


@pytest.mark.parametrize("alias", [None, Path.symlink_to, Path.hardlink_to, lambda new, old: old.rename(new)])
def test_input_is_never_overwritten(scene, tmp_path, alias):
    before, target = scene.path.read_bytes(), tmp_path / "alias.ply" if alias else scene.path
    if alias:
        try:
            alias(target, scene.path)
        except OSError as error:
            pytest.skip(f"not possible on this system: {error}")
    with pytest.raises(InputError, match="input scene"):
        Scene.from_splats(scene[:5])[:2].save(target, overwrite=True)
    assert target.read_bytes() == before


def test_input_is_known_from_another_working_folder(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    relative = load("input.ply")
    monkeypatch.chdir(tmp_path.parent)
    assert relative.was_read_from(scene.path)


def test_a_copy_of_the_input_is_replaced_on_request(scene, tmp_path):
    copy = shutil.copy2(scene.path, tmp_path / "copy.ply")
    with pytest.raises(InputError, match="already exists"):
        scene[:2].save(copy)
    scene[:2].save(copy, overwrite=True)
    assert len(load(copy)) == 2


def test_from_splats_converts_to_float32_and_checks_shapes():
    scene = Scene.from_splats(replace(SPLATS, means=SPLATS.means.astype(np.float64)))
    assert_same_splats(scene, SPLATS)
    assert (scene.path, scene.format, scene.comments, scene.extra_columns) == (None, None, (), ())
    with pytest.raises(InputError, match=r"wxyz has shape \(9, 4\); expected \(10, 4\)"):
        Scene.from_splats(replace(SPLATS, wxyz=SPLATS.wxyz[1:]))


@pytest.mark.parametrize("encoding", ["binary_big_endian", "ascii"])
def test_extra_columns_follow_their_rows(tmp_path, encoding):
    columns = columns_of(SPLATS) | {"id": np.arange(10, dtype=np.uint8)}
    scene = load(written(tmp_path, ply_bytes({"vertex": columns}, encoding)))
    part = scene.with_column("half", np.arange(10) / 2)[[7, 2]].with_copies([0])
    assert part.column("id").tolist() == [7, 2, 7] and part.column("half").tolist() == [3.5, 1, 3.5]
    with pytest.raises(InputError, match="It has id, half"):
        part.column("x")
