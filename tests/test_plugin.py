"""A user's own masks and mask model drive the real loop, with no network."""

import numpy as np
import pytest
from conftest import iou
from selections import balls, by_colour, ring, silhouette

from b3seg import InputError, NotFound, Segmenter, Selection
from b3seg.vision.cue import Cue
from b3seg.vision.plugin import Plugin

SCENE, LABELS = balls()
CAMERAS = ring(5)
IMAGE = np.zeros((8, 12, 3), np.uint8)
LEFT = np.tile(np.arange(12) < 4, (8, 1))


def pixel_of(ball):
    return tuple(CAMERAS[0].project(np.array([ball - 1, 0, 0.32]))[0])


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter(SCENE, up=(0, 0, 1), mask_model=by_colour, max_views=3, candidates=4)


@pytest.mark.parametrize(
    "answer",
    [LEFT, LEFT * np.uint8(255), np.float16(LEFT - 0.5), np.where(LEFT, np.inf, np.nan), LEFT[None].tolist()],
)
def test_masks_of_any_type(answer):
    seen = Plugin(lambda _, cues: [answer] * len(cues)).look(IMAGE)
    masks = seen.masks([Cue([(1, 1)])] * 2)
    assert masks.logits.shape == (6, 2, 3) and np.isfinite(masks.logits).all()
    assert ((masks.logits > 0) == [True, False, False]).all()


def test_several_readings_best_first():
    seen = Plugin(lambda *_: [[LEFT, ~LEFT]]).look(IMAGE)
    assert (seen.masks([Cue()]).logits[:, 0, 0] > 0).tolist() == [True, False, False]
    assert (seen.masks([Cue()], single=True).logits[:, 0, 0] > 0).tolist() == [True]


@pytest.mark.parametrize("answers", [None, [], [None], [LEFT.T], [LEFT, LEFT], [LEFT.astype(str)]])
def test_a_wrong_answer_is_explained(answers):
    with pytest.raises(InputError, match=r"\[8, 12\]"):
        Plugin(lambda *_: answers).look(IMAGE).masks([Cue()])


def test_things_of_one_colour_echo_each_other():
    image = np.zeros((32, 96, 3), np.uint8)
    image[:, :32] = image[:, 64:] = (200, 0, 0)
    seen = Plugin(by_colour).look(image)
    (look,) = seen.looks(np.tile(np.arange(24) < 8, (1, 8, 1)))
    assert seen.echo(look)[4, [4, 12, 20]] == pytest.approx([1, 0, 1], abs=1e-3)


def test_a_click_finds_the_object(segmenter):
    assert iou(segmenter.segment(clicks=[pixel_of(2)], camera=CAMERAS[0]).mask, LABELS == 2) > 0.9


def test_refine_adds_and_subtracts_what_is_clicked(segmenter):
    three = Selection.from_mask(SCENE, LABELS > 0)
    two = segmenter.refine(three, not_clicks=[pixel_of(3)], camera=CAMERAS[0])
    assert iou(two.mask, np.isin(LABELS, (1, 2))) > 0.95
    x, y = pixel_of(3)
    back = segmenter.refine(two, box=(x - 14, y - 14, x + 14, y + 14), camera=CAMERAS[0])
    assert iou(back.mask, three.mask) > 0.9
    with pytest.raises(NotFound, match="no part of the selection"):
        segmenter.refine(Selection.from_mask(SCENE, LABELS == 1), not_clicks=[(x, y)], camera=CAMERAS[0])


def test_corrections_outrank_later_views(segmenter):
    ball, floor = np.flatnonzero(LABELS == 2), np.arange(3)
    corrected = Selection.from_mask(SCENE, ball).corrected(add=floor, subtract=ball[:20])
    again = segmenter.refine(corrected, views=2)
    assert sum(view.used for view in again.views) > 1 and iou(again.mask, corrected.mask) > 0.85
    assert np.array_equal(again.corrections, corrected.corrections)
    assert again.mask[floor].all() and not again.with_looseness(1).mask[ball[:20]].any()


def test_lift_takes_scaled_and_empty_masks_and_runs_no_model():
    away = CAMERAS[0].cropped((0, 0, 20, 15), 20, 15)
    pairs = [(away, np.zeros((15, 20)))] + [
        (c.fitted(320), silhouette(SCENE, LABELS == 2, c)) for c in CAMERAS
    ]
    lifted = Segmenter(SCENE, mask_model="no/model", text_model="no/model").lift(iter(pairs), "ball")
    assert iou(lifted.mask, LABELS == 2) > 0.9 and (lifted.name, len(lifted.views)) == ("ball", 6)


def test_lift_refuses(segmenter):
    with pytest.raises(InputError, match="no mask"):
        segmenter.lift([])
    with pytest.raises(InputError, match="160 x 120"):
        segmenter.lift([(CAMERAS[0], np.ones((50, 50)))])
    with pytest.raises(NotFound):
        segmenter.lift([(CAMERAS[0], np.zeros((120, 160)))])
