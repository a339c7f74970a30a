from dataclasses import replace

import numpy as np
import pytest
from conftest import random_splats

from b3seg import InputError, Selection, grow, shrink

PLACES = np.mgrid[:20, :20, :1].reshape(3, -1).T.astype(np.float32)
SCENE = replace(random_splats(400), means=PLACES)
OFFSETS = np.abs(PLACES[:, :2] - 10)
SQUARE = Selection.from_mask(SCENE, OFFSETS.max(axis=1) <= 4)


@pytest.mark.parametrize("scale", [1, 2**-12])
@pytest.mark.parametrize("steps", [1, 3])
def test_a_step_is_the_spacing_of_sparse_splats(steps, scale):
    scene = replace(SCENE, means=PLACES * np.float32(scale))
    square = Selection.from_mask(scene, SQUARE.mask)
    outside = np.linalg.norm((OFFSETS - 4).clip(0), axis=1)
    assert np.array_equal(grow(scene, square, steps).mask, outside <= steps)
    assert np.array_equal(shrink(scene, square, steps).mask, OFFSETS.max(axis=1) <= 4 - steps)


def test_they_are_corrections():
    grown, shrunk = grow(SCENE, SQUARE), shrink(SCENE, SQUARE)
    assert np.array_equal(grown.corrections, grown.mask.astype(int) - SQUARE.mask)
    assert np.array_equal(shrunk.corrections, shrunk.mask.astype(int) - SQUARE.mask)


@pytest.mark.parametrize("rows", [[7], range(400)])
def test_one_splat_or_all_stay_as_they_are(rows):
    selection = Selection.from_mask(SCENE, rows)
    assert grow(SCENE, selection).rows.tolist() == shrink(SCENE, selection).rows.tolist() == list(rows)


def test_broken_rows_are_never_gained():
    scene = replace(SCENE, wxyz=SCENE.wxyz * SQUARE.mask[:, None])
    assert np.array_equal(grow(scene, Selection.from_mask(scene, SQUARE.mask), 2).mask, SQUARE.mask)


@pytest.mark.parametrize(
    ("selection", "steps", "words"),
    [
        (SQUARE, 0, "whole number"),
        (SQUARE, 1.5, "whole number"),
        (SQUARE, 101, "whole number"),
        (SQUARE - SQUARE, 1, "empty"),
        (Selection.from_mask(random_splats(400), [1]), 1, "another scene"),
    ],
)
def test_refusals(selection, steps, words):
    with pytest.raises(InputError, match=words):
        grow(SCENE, selection, steps)
