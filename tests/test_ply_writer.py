"""Edits and added columns change what they must, and no other byte."""

import numpy as np
import pytest
from conftest import random_splats
from ply_files import ARRAYS, assert_same_splats, columns_of, ply_bytes, rows_of, written
from splat_files import assert_close

import b3seg
from b3seg.formats import blocks

SPLATS, NEW = random_splats(12, sh_degree=1), random_splats(3, 1, sh_degree=1)
ROWS = [9, 2, 3]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "ROWS", 4)


def reopened(scene, folder):
    scene.save(folder / "out.ply")
    return b3seg.load(folder / "out.ply")


@pytest.mark.parametrize("encoding", ["binary_little_endian", "binary_big_endian", "ascii"])
@pytest.mark.parametrize("names", [ARRAYS, ["sh_dc"], ["sh_rest", "means"]])
def test_new_values_copies_and_a_column(tmp_path, encoding, names):
    def file(columns):
        elements = {"before": {"a": np.uint8([1])}, "vertex": columns, "after": {"b": np.uint8([2])}}
        return ply_bytes(elements, encoding, "\r\n", ["comment mine"])

    extras = {"id": np.arange(12, dtype=np.uint8), "weight": np.arange(12) / 7}
    scene = b3seg.load(written(tmp_path, file(columns_of(SPLATS) | extras)))
    edited = scene.with_values(ROWS, **{name: getattr(NEW, name) for name in names})
    edited = edited.with_copies([2, 0], opacity_logits=5).with_column("label", np.arange(14))[1:]

    parents = np.r_[1:12, 2, 0]
    expected = rows_of(SPLATS, np.arange(12))
    for name in names:
        getattr(expected, name)[ROWS] = getattr(NEW, name)
    expected = rows_of(expected, parents)
    expected.opacity_logits[-2:] = 5
    assert_same_splats(edited, expected)
    assert_same_splats(scene, SPLATS)
    kept = {name: values[parents] for name, values in extras.items()}
    label = {"label": np.arange(1, 14, dtype=np.int32)}
    assert reopened(edited, tmp_path).path.read_bytes() == file(columns_of(expected) | kept | label)


@pytest.mark.parametrize("name", ARRAYS)
def test_variants_read_back_as_edited(tmp_path, name):
    columns = {key: c for key, c in columns_of(SPLATS).items() if not key.startswith(("f_dc", "opacity"))}
    columns |= {key: np.full(12, 9, np.uint8) for key in ("red", "green", "blue")}
    columns |= {"opacity_linear": np.full(12, 0.7, np.float32), "filter_3D": np.full(12, 0.03, np.float32)}
    scene = b3seg.load(written(tmp_path, ply_bytes({"vertex": columns})))
    edited = scene.with_values(ROWS, **{name: getattr(NEW, name).clip(-1.7, 1.7)})
    assert_close(reopened(edited, tmp_path), edited, dc=0.007)


def test_edits_of_other_scenes_reach_every_format(tmp_path):
    edited = b3seg.Scene.from_splats(SPLATS).with_copies(ROWS, means=NEW.means).with_values([0], sh_rest=0)
    back = reopened(edited.with_column("score", np.ones(15)), tmp_path)
    assert_same_splats(back, edited)
    assert back.extra_columns == ("score",)
    edited.save(tmp_path / "a.glb")
    assert_close(b3seg.load(tmp_path / "a.glb"), edited)


def test_an_integer_column_never_wraps(tmp_path):
    scene = b3seg.load(
        written(tmp_path, ply_bytes({"vertex": columns_of(SPLATS) | {"x": np.zeros(12, "u1")}}))
    )
    with pytest.raises(b3seg.InputError, match="stores x as uint8"):
        scene.with_values([0], means=300).save(tmp_path / "out.ply")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda scene: scene.with_values([0], colour=1), "have no colour"),
        (lambda scene: scene.with_values([0], means=np.ones((2, 3))), r"shape \(1, 3\)"),
        (lambda scene: scene.with_copies([12]), "no row 12"),
        (lambda scene: scene.with_column("a b", np.ones(12)), "cannot be called"),
        (lambda scene: scene.with_column("opacity", np.ones(12)), "cannot be called"),
        (lambda scene: scene.with_column("a", np.ones(11)), "each of 12"),
        (lambda scene: scene.with_column("a", np.full(12, 2**40)), "32 bits"),
    ],
)
def test_bad_edits(edit, message):
    with pytest.raises(b3seg.InputError, match=message):
        edit(b3seg.Scene.from_splats(SPLATS))
