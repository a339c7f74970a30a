"""Several objects and corrections, with the real models."""

import numpy as np
import pytest
from conftest import iou, rows_of
from selections import silhouette

import b3seg
from b3seg.evaluate.benchmark import deepest_point

pytestmark = pytest.mark.models


@pytest.fixture(scope="module")
def segmenter(table):
    return b3seg.Segmenter(table.splats)


@pytest.fixture(scope="module")
def duck(table, segmenter):
    return segmenter.segment("rubber duck", camera=table.camera)


def test_one_prompt_is_the_beta_model(table, segmenter, duck):
    (same,) = segmenter.segment_many(["rubber duck"], camera=table.camera)
    for name in ("mask", "probability", "counts", "confidence"):
        np.testing.assert_array_equal(getattr(same, name), getattr(duck, name), name, strict=True)


def test_two_prompts_are_found_beside_a_missing_one(table, segmenter):
    with pytest.raises(b3seg.NotFound, match="bicycle") as caught:
        segmenter.segment_many(["teapot", "bicycle", "doughnut"], camera=table.camera)
    teapot, bicycle, doughnut = caught.value.results
    assert isinstance(bicycle, b3seg.NotFound) and not (teapot.mask & doughnut.mask).any()
    assert all(iou(each.mask, rows_of(table, each.name)) > 0.9 for each in (teapot, doughnut))


def test_refine_adds_by_text_and_subtracts_by_a_click(table, segmenter, duck):
    ring = rows_of(table, "doughnut")
    both = segmenter.refine(duck, add="doughnut")
    assert both.name == duck.name and iou(both.mask, duck.mask | ring) > 0.9
    point = deepest_point(silhouette(table.splats, ring, table.camera))
    alone = segmenter.refine(both, not_clicks=[point], camera=table.camera)
    assert alone.mask[duck.rows].all() and alone.with_looseness(1).mask[ring].mean() < 0.1


def test_every_instance_gets_its_own_selection(table):
    scene, duck = b3seg.Scene.from_splats(table.splats), rows_of(table, "rubber duck")
    book = rows_of(table, "open book")
    shift = (scene.means[book].mean(axis=0) - scene.means[duck].mean(axis=0)) * np.float32([1, 1, 0])
    two = scene[~book].with_copies(duck[~book], means=scene.means[duck] + shift)
    copy = np.arange(len(two)) >= (~book).sum()
    ducks = b3seg.Segmenter(two, max_views=3).segment_all("rubber duck")
    assert [each.name for each in ducks] == ["rubber duck 1", "rubber duck 2"]
    original, copied = sorted(ducks, key=lambda each: each.rows.mean())
    assert iou(copied.mask, copy) > 0.9 and iou(original.mask, np.pad(duck[~book], (0, duck.sum()))) > 0.9
