import numpy as np
import pytest
from conftest import random_splats
from selections import graded, small_scene

from b3seg import InputError, Selection

SCENE = small_scene()


def random_selection(seed):
    """In sixteenths, so that 0, 0.5 and 1 all occur and 1 - p is exact."""
    return graded(SCENE, np.random.default_rng(seed).integers(-8, 17, len(SCENE)).clip(0) / 16, f"n{seed}")


A, B, C = map(random_selection, range(3))


def test_the_operators_are_those_of_the_masks():
    a, b = A.mask, B.mask
    for got, wanted in ((A | B, a | b), (A & B, a & b), (A - B, a & ~b), (~A, ~a)):
        assert np.array_equal(got.mask, wanted) and np.array_equal(got.probability > 0.5, wanted)
        assert np.array_equal(got.rows, np.flatnonzero(wanted)) and got.name == A.name


def test_the_laws_hold_for_masks_and_probabilities():
    laws = [
        (A | B, B | A),
        (A & B, B & A),
        (A | A, A),
        ((A | B) | C, A | (B | C)),
        (A & (B | C), (A & B) | (A & C)),
        (A | (A & B), A),
        (~(A | B), ~A & ~B),
        (~~A, A),
    ]
    for left, right in laws:
        np.testing.assert_allclose(left.probability, right.probability, atol=1e-6)
        assert np.array_equal(left.mask, right.mask)


def test_sparse_selections_combine():
    a, b = Selection.from_mask(SCENE, [1, 5, 9]), Selection.from_mask(SCENE, [5, 200])
    assert [each.rows.tolist() for each in (a | b, a & b, a - b)] == [[1, 5, 9, 200], [5], [1, 9]]
    assert len((a | b).marks.rows) == 4 and len((~a).rows) == 297


@pytest.mark.parametrize(
    "then",
    [lambda s: s, lambda s: s | (B - B), lambda s: s & (B | ~B), lambda s: ~~s, lambda s: s.renamed("x")],
)
def test_corrections_outrank_the_looseness_and_survive_saving(then, tmp_path):
    corrected = A.corrected(add=range(100), subtract=np.arange(300) // 50 == 1)
    assert np.array_equal(corrected.mask[100:], A.mask[100:])
    changed = then(corrected)
    changed.save(tmp_path / "s.npz")
    for each in (changed, Selection.load(tmp_path / "s.npz", SCENE)):
        for looseness in (0, 0.5, 1):
            mask = each.with_looseness(looseness).mask
            assert mask[:50][changed.mask[:50]].all() and not mask[50:100][~changed.mask[50:100]].any()
        held = changed.mask[:100] == corrected.mask[:100]
        assert held.mean() > 0.7 and np.array_equal(
            each.corrections[:100], corrected.corrections[:100] * held
        )


def test_the_later_correction_wins_and_the_original_stays():
    first = A.corrected(subtract=[3, 4])
    assert first.corrected(add=[4]).corrections[3:6].tolist() == [-1, 1, 0]
    assert first.corrections[3:6].tolist() == [-1, -1, 0] and not A.corrections.any()


def test_masks_are_dropped_once_the_selection_outgrows_them():
    assert [each.views[0].mask is None for each in (A | B, ~A, A & B, A - B)] == [True, True, False, False]


def test_only_selections_of_one_scene_combine():
    for combine in (A.__or__, A.__and__, A.__sub__):
        with pytest.raises(InputError, match="another scene"):
            combine(Selection.from_mask(random_splats(300, seed=1), [1]))
    with pytest.raises(TypeError, match="from_mask"):
        _ = A | B.mask
