import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from conftest import random_splats
from selections import graded, small_scene

import b3seg
from b3seg import InputError, NotFound, Selection, load_selections, save_selections
from b3seg.report import exportable
from b3seg.selection import distinct, exclusive

SCENE = small_scene()
ROWS = np.arange(300)


def span(start, stop, probability=0.9):
    return graded(SCENE, probability * ((start <= ROWS) & (stop > ROWS)), f"from {start}")


def sizes(selections):
    return [len(each.rows) for each in selections]


def test_an_object_within_another_keeps_its_rows_in_any_order():
    nested = [span(0, 200, 1), span(10, 110, 0.9), span(20, 100, 0.6)]
    assert sizes(exclusive(nested)) == [100, 20, 80] == sizes(exclusive(nested[::-1]))[::-1]


def test_between_neighbours_the_surer_wins_and_a_correction_wins_over_all():
    assert sizes(exclusive([span(0, 100), span(90, 140, 0.6)])) == [100, 40]
    assert sizes(exclusive([span(0, 100).corrected(add=[15]), span(10, 20)])) == [91, 9]


@pytest.mark.parametrize("seed", range(3))
def test_every_row_keeps_exactly_one_owner_at_any_looseness_of_the_loser(seed):
    rng = np.random.default_rng(seed)
    crowd = [graded(SCENE, rng.uniform(0, top, 300)) for top in rng.uniform(0.55, 1, 8)]
    settled = exclusive(crowd)
    assert np.array_equal(sum(each.mask for each in settled), np.any([each.mask for each in crowd], axis=0))
    for before, after in zip(crowd, settled, strict=True):
        assert not after.with_looseness(1).mask[before.mask & ~after.mask].any()


def test_of_two_selections_of_one_thing_the_surer_stays():
    twin, kept, apart = distinct([replace(span(0, 100), confidence=0.6), span(5, 100), span(200, 210)])
    assert isinstance(twin, NotFound) and "same object" in str(twin) and sizes([kept, apart]) == [95, 10]


@pytest.fixture
def objects():
    return [span(0, 100).corrected(add=[250], subtract=[3]), span(10, 20, 0.4).with_looseness(1), span(0, 0)]


@pytest.fixture
def path(objects, tmp_path):
    save_selections(tmp_path / "several.npz", objects)
    return tmp_path / "several.npz"


def test_a_round_trip(objects, path):
    loaded = load_selections(path, SCENE)
    assert sizes(loaded) == [90, 10, 0]
    for got, wanted in zip(loaded, exclusive(objects), strict=True):
        for name in ("name", "mask", "probability", "counts", "corrections", "confidence"):
            np.testing.assert_array_equal(getattr(got, name), getattr(wanted, name), name, strict=True)
        assert np.array_equal(got.views[0].mask, wanted.views[0].mask)
    with np.load(path) as stored:
        assert stored["version"] == 2 and np.bincount(stored["labels"]).tolist() == [200, 90, 10]


def test_load_needs_a_name(path):
    assert sizes([Selection.load(path, SCENE, "from 10")]) == [10]
    for name in (None, "mug", "from 0"):
        with pytest.raises(InputError, match="'from 10'"):
            Selection.load(path, SCENE, name)


def test_more_objects_than_a_byte_counts(tmp_path):
    save_selections(tmp_path / "s.npz", [Selection.from_mask(SCENE, [row]) for row in range(260)])
    assert load_selections(tmp_path / "s.npz", SCENE)[-1].rows.tolist() == [259]


def test_nothing_and_mixed_scenes_are_refused(tmp_path):
    with pytest.raises(InputError, match="at least one"):
        save_selections(tmp_path / "s.npz", [])
    with pytest.raises(InputError, match="another scene"):
        save_selections(tmp_path / "s.npz", [span(0, 9), Selection.from_mask(random_splats(5), [1])])


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("names", lambda names: names[None]),
        ("confidences", lambda values: values[1:]),
        ("labels", lambda labels: labels + 2),
        ("object_2_rows", lambda rows: rows[::-1]),
        ("object_2_rows", lambda rows: rows + 1),
        ("object_2_rows", lambda rows: rows[:5]),
        ("object_1_counts", lambda counts: counts[1:]),
        ("object_1_corrections", lambda pins: 2 * pins),
        ("object_1_prior", lambda _: 0.0),
        ("object_3_view_used", lambda _: None),
    ],
)
def test_a_wrong_array_is_named(path, name, damage):
    with np.load(path) as stored:
        arrays = {**stored, name: damage(stored[name])}
    np.savez(path, **{key: array for key, array in arrays.items() if array is not None})
    with pytest.raises(InputError, match=rf"not a selection \(.*{name}"):
        load_selections(path, SCENE)


def test_memory_does_not_grow_with_splats_times_objects(tmp_path):
    scene, count = b3seg.Scene.from_splats(random_splats(200_000)), 30
    _ = scene.fingerprint, scene.drawable
    tracemalloc.start()
    try:
        made = [Selection.from_mask(scene, range(50 * k, 50 * k + 60)) for k in range(count)]
        made = distinct([each.corrected(add=[k]).with_looseness(0.6) for k, each in enumerate(made)])
        save_selections(tmp_path / "s.npz", exportable(scene, made))
        loaded = load_selections(tmp_path / "s.npz", scene)
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    a_mask_each = len(scene) * count
    assert len(loaded) == count and held < a_mask_each / 5 and peak < a_mask_each
