import pickle
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from conftest import random_splats
from selections import CAMERA, right_side, silhouette, small_scene

from b3seg import InputError, Selection, Splats, View
from b3seg.selection import Marks

SCENE = small_scene()


def marks(probability, counts):
    return Marks.of(probability > 0.5, probability, counts, np.zeros(len(counts), np.int8))


@pytest.fixture
def graded():
    """A selection with every probability, and with a mask whose width is no multiple of eight."""
    rng = np.random.default_rng(0)
    probability = rng.uniform(-0.3, 1, len(SCENE)).clip(0).astype(np.float32)
    odd = View(CAMERA.resized(13, 7), True, 2.0, 0.25, mask=rng.random((7, 13)) > 0.5)
    plain = right_side(SCENE, "熊 <b>")
    counts = rng.uniform(1, 9, (len(SCENE), 2)).astype(np.float32)
    facts = {"confidence": 0.75, "up": np.array([0, 0.6, 0.8]), "views": (*plain.views, odd)}
    return replace(plain, marks=marks(probability, counts), **facts)


@pytest.fixture
def path(graded, tmp_path):
    graded.save(tmp_path / "selection.npz")
    return tmp_path / "selection.npz"


def test_a_round_trip(graded, path):
    loaded = Selection.load(path, SCENE)
    for name in ("name", "mask", "probability", "counts", "confidence", "fingerprint", "up"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(graded, name), name, strict=True)
    for got, wanted in zip(loaded.views, graded.views, strict=True):
        np.testing.assert_equal(vars(got.camera), vars(wanted.camera))
        dropped = {"camera": got.camera, "image": None, "posterior": None}
        np.testing.assert_equal(vars(got), vars(wanted) | dropped)


@pytest.mark.parametrize("count", [0, 5])
def test_a_round_trip_without_views_or_up(tmp_path, count):
    scene = random_splats(count)
    Selection.from_mask(scene, []).save(tmp_path / "any name")
    loaded = Selection.load(tmp_path / "any name", scene).with_looseness(1)
    assert (loaded.views, loaded.up, loaded.mask.tolist()) == ((), None, [False] * count)


def test_a_file_of_the_first_release_opens_whole():
    """Commit 3d3e9d8 saved `right_side` of this scene, with the figures below and a looseness of 0.75."""
    means, rows = np.float32([(x, y, 0) for x in range(-3, 3) for y in range(-2, 2)]) / 4, np.arange(24)
    zeros = 0 * np.abs(means)
    wxyz, no_rest = np.float32([[1, 0, 0, 0]] * 24), np.zeros((24, 3, 0), np.float32)
    scene = Splats(means, zeros - 3, wxyz, zeros[:, 0] + 2, zeros, no_rest)
    old = Selection.load(Path(__file__).parent / "fixtures" / "selection-version-1.npz", scene)
    assert (old.name, old.confidence, old.up.tolist()) == ("Mug 熊", 0.75, [0, -1, 0])
    assert np.array_equal(old.mask, rows > 10) and np.array_equal(old.probability, rows / 32)
    assert np.array_equal(old.counts.T, [1 + rows // 4, 1 + rows % 2]) and not old.corrections.any()
    assert np.array_equal(old.with_looseness(0.5).mask, rows > 16)
    used, unused = old.views
    np.testing.assert_equal(vars(used.camera), vars(CAMERA))
    assert np.array_equal(used.mask, silhouette(scene, means[:, 0] > 0.2, CAMERA))
    assert (used.used, used.entropy, unused.used, unused.eig, unused.mask) == (
        True,
        0.8,
        False,
        12345.6,
        None,
    )


def test_one_object_is_saved_as_the_first_release_reads_it(graded, path):
    with np.load(path) as stored:
        assert stored["version"] == 1 and stored["labels"].dtype == np.uint8
        for name in ("probability", "counts"):
            np.testing.assert_array_equal(stored[name], getattr(graded, name), strict=True)


def test_alternatives_are_not_stored(graded, path):
    rich = replace(graded, rivals=(lambda: graded,))
    rich.save(path, overwrite=True)
    assert pickle.loads(pickle.dumps(rich)).alternatives == Selection.load(path, SCENE).alternatives == ()
    assert rich.alternatives == (graded,)


def test_saving_does_not_overwrite(graded, path):
    with pytest.raises(InputError, match="exists"):
        graded.save(path)


def test_looser_takes_more_but_nothing_of_probability_zero(graded):
    masks = [graded.with_looseness(x).mask for x in np.linspace(0, 1, 5)]
    assert masks[0].any() and np.array_equal(masks[2], graded.mask)
    for tight, loose in pairwise(masks):
        assert (tight <= loose).all() and tight.sum() < loose.sum()
    assert not masks[-1][graded.probability == 0].any()


def test_looseness_does_not_depend_on_what_came_before(graded, path):
    loose = graded.with_looseness(0.9)
    loose.save(path, overwrite=True)
    loaded = Selection.load(path, SCENE)
    assert np.array_equal(loaded.mask, loose.mask)
    for x in (0.2, 0.5, 0.9):
        assert np.array_equal(loaded.with_looseness(0).with_looseness(x).mask, graded.with_looseness(x).mask)


def test_loosening_a_bare_posterior_takes_only_what_a_mask_touched():
    counts = np.float32([[1, 1], [1, 1.1], [3, 4], [5, 1]])
    plain = Selection.from_mask(random_splats(4), [3])
    bare = replace(plain, marks=marks(counts[:, 0] / counts.sum(axis=1), counts))
    assert bare.with_looseness(1).mask.tolist() == [False, False, True, True]


@pytest.mark.parametrize("looseness", [-0.1, 1.1, np.nan])
def test_looseness_out_of_range(graded, looseness):
    with pytest.raises(InputError, match="from 0 to 1"):
        graded.with_looseness(looseness)


@pytest.mark.parametrize(
    "rows", [[3, 1, 1], [1, -2], [False, True, False, True, False], np.int32([0, 1, 0, 1, 0])]
)
def test_from_mask(rows):
    selection = Selection.from_mask(random_splats(5), rows)
    for each in (selection, selection.with_looseness(0), selection.with_looseness(1)):
        assert np.flatnonzero(each.mask).tolist() == [1, 3]


@pytest.mark.parametrize("rows", [[5], [True, False], True, [0.5], "mug", np.ones((5, 2), bool)])
def test_from_mask_refuses_rows_that_do_not_fit(rows):
    with pytest.raises(InputError, match="5 splats"):
        Selection.from_mask(random_splats(5), rows)


@pytest.mark.parametrize("other", [SCENE[1:], SCENE[::-1], random_splats(300, seed=1)])
def test_another_scene(path, other):
    with pytest.raises(InputError, match="another scene, of 300 splats"):
        Selection.load(path, other)


def test_a_newer_version_is_named_whatever_else_it_holds(path):
    np.savez(path, version=3)
    with pytest.raises(InputError, match=r"version 3.*Upgrade"):
        Selection.load(path, SCENE)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("version", "one"),
        ("version", 0),
        ("counts", None),
        ("counts", np.ones((2, 300))),
        ("counts", np.zeros((300, 2))),
        ("labels", np.ones(299, int)),
        ("labels", np.full(300, 0.5)),
        ("labels", np.full(300, 2)),
        ("probability", np.full(300, "a")),
        ("probability", np.full(300, np.nan)),
        ("names", ["a", "b"]),
        ("confidences", [7.0]),
        ("up", np.zeros(3)),
        ("view_used", True),
        ("view_eig", [1.0]),
        ("view_lenses", np.zeros((3, 7))),
        ("view_poses", np.full((3, 3, 4), np.inf)),
        ("view_mask_0", np.zeros((60, 80), np.uint8)),
    ],
)
def test_a_wrong_array_is_named(path, name, value):
    with np.load(path) as stored:
        arrays = {**stored, name: value}
    np.savez(path, **{key: array for key, array in arrays.items() if array is not None})
    with pytest.raises(InputError, match=rf"not a selection \(.*{name}"):
        Selection.load(path, SCENE)


def test_files_of_other_kinds(path, tmp_path):
    np.save(tmp_path / "labels.npy", np.zeros(300, int))
    np.savez(tmp_path / "objects.npz", version=np.array(1, object))
    (tmp_path / "text").write_text("mug")
    (tmp_path / "empty").touch()
    path.write_bytes(path.read_bytes()[:-30])
    for file in tmp_path.iterdir():
        with pytest.raises(InputError, match="not a selection"):
            Selection.load(file, SCENE)
    with pytest.raises(InputError, match="Cannot read"):
        Selection.load(tmp_path / "missing.npz", SCENE)
