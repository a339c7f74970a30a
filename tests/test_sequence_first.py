"""Choosing among copies by the start view. A stand-in for the networks answers with exact labels."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from sequences import OBJECT, TWIN, Plot, Pose, small_stage

from b3seg import Camera, Scene, Selection, Tracker
from b3seg.sequence.first import central


@pytest.fixture(scope="module")
def pair(table):
    scene, labels = small_stage(table).frame(Plot(lambda _: Pose(), lambda _: Pose(x=3, z=2)), 0)
    return Scene.from_splats(scene), labels


def selected(pair, label, confidence=0.9):
    return replace(Selection.from_mask(pair[0], pair[1] == label, "duck"), confidence=confidence)


def chosen(pair, target, answer):
    """The label that is followed if the words gave the twin, and the labels shown to a second search."""
    (scene, labels), shown = pair, set()

    def named(_, rows, *__):
        shown.update(labels[rows].tolist())
        return answer

    camera = Camera.look_at(target + np.array([-6, -1, 2]), target, (0, 0, 1), fov_degrees=70)
    result = central(scene, selected(pair, TWIN), camera, SimpleNamespace(named=named))
    return labels[result.rows[0]], shown


def centre(pair, label):
    return pair[0].means[pair[1] == label].mean(axis=0)


def test_the_copy_in_the_middle_is_searched_for_without_the_other(pair):
    assert chosen(pair, centre(pair, OBJECT), selected(pair, OBJECT)) == (OBJECT, {0, OBJECT})


def test_nothing_is_searched_for_unless_the_view_favours_another(pair):
    for target in centre(pair, TWIN), np.array([0, 50, 0]):
        assert chosen(pair, target, selected(pair, OBJECT)) == (TWIN, set())


def test_a_doubtful_or_other_thing_does_not_replace_it(pair):
    for answer in None, selected(pair, OBJECT, 0.6), selected(pair, 0):
        assert chosen(pair, centre(pair, OBJECT), answer)[0] == TWIN


def test_copies_are_counted_while_they_are_there(pair):
    tracker = Tracker(pair[0], selected(pair, OBJECT), max_views=0)
    assert tracker.copies == 1
    tracker.step(pair[0][pair[1] != TWIN])
    assert tracker.copies == 0
