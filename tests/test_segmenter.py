"""Whole runs with the real models."""

import json
import pickle

import numpy as np
import pytest
from conftest import iou, moved, rows_of
from tiny_models import tiny_clip, tiny_grounding_dino

import b3seg
from b3seg.cli import main
from b3seg.evaluate import Benchmark, evaluate, score
from b3seg.evaluate.benchmark import bounding_box, deepest_point
from b3seg.settings import SIGLIP2

pytestmark = pytest.mark.models


@pytest.fixture(scope="module")
def segmenter(table):
    return b3seg.Segmenter(table.splats)


def outline(table, name):
    return b3seg.Rasteriser.of(table.splats).frame(table.camera).blend(rows_of(table, name)) > 0.5


@pytest.mark.parametrize(("name", "with_camera"), [("rubber duck", True), ("teapot", False)])
def test_text(table, segmenter, name, with_camera):
    found = segmenter.segment(name, camera=table.camera if with_camera else None)
    assert iou(found.mask, rows_of(table, name)) > 0.95
    assert found.confidence > 0.7
    assert found.probability.dtype == np.float32
    assert np.array_equal(found.mask, found.probability > 0.5)


def test_a_part_is_not_the_whole(table, segmenter):
    teapot, lid = rows_of(table, "teapot"), segmenter.segment("teapot lid").mask
    heights = table.splats.means[:, 2]
    assert (lid & teapot).sum() > 0.95 * lid.sum()
    assert 0.05 < lid.sum() / teapot.sum() < 0.4
    assert np.median(heights[lid]) > np.quantile(heights[teapot], 0.8)


def test_a_view_without_the_object_is_no_limit(table, segmenter):
    away = b3seg.Camera.look_at(table.camera.position, 2 * table.camera.position, (0, 0, 1))
    assert iou(segmenter.segment("doughnut", camera=away).mask, rows_of(table, "doughnut")) > 0.9


@pytest.mark.parametrize("way", ["clicks", "box", "mask"])
def test_pointing(table, segmenter, way):
    mask = outline(table, "teapot")
    pointer = {"clicks": [deepest_point(mask)], "box": bounding_box(mask), "mask": mask}[way]
    found = segmenter.segment(**{way: pointer}, camera=table.camera)
    assert iou(found.mask, rows_of(table, "teapot")) > 0.95


def test_a_click_offers_a_smaller_reading(table, segmenter):
    duck = segmenter.segment(clicks=[deepest_point(outline(table, "rubber duck"))], camera=table.camera)
    assert iou(duck.mask, rows_of(table, "rubber duck")) > 0.9
    assert np.array_equal(pickle.loads(pickle.dumps(duck)).mask, duck.mask)
    assert duck.alternatives[0].mask.sum() < 0.8 * duck.mask.sum()


def test_an_absent_thing_is_not_found(segmenter):
    with pytest.raises(b3seg.NotFound, match="bicycle") as caught:
        segmenter.segment("bicycle")
    assert caught.value.closest
    assert all(confidence <= 0.5 for _, confidence in caught.value.closest)


def test_pointing_at_empty_space_finds_nothing(table, segmenter):
    away = b3seg.Camera.look_at(table.camera.position, 2 * table.camera.position, (0, 0, 1))
    for pointer in ({"clicks": [(9, 9)]}, {"box": (9, 9, 99, 99)}, {"mask": np.ones((512, 512))}):
        with pytest.raises(b3seg.NotFound):
            segmenter.segment(**pointer, camera=away)


def test_steps_end_in_the_same_result_whatever_came_before(table, segmenter):
    segmenter.segment("open book")
    steps = list(segmenter.steps("coffee mug", camera=table.camera, seed=4))
    fresh = b3seg.Segmenter(table.splats).segment("coffee mug", camera=table.camera, seed=4)
    assert np.array_equal(steps[-1].probability, fresh.probability)
    assert [len(step.views) for step in steps[:-1]] == list(range(1, len(fresh.views) + 1))


def test_target_accuracy_stops_early(table):
    request = {"mask": outline(table, "teapot"), "camera": table.camera}
    hasty, full = (b3seg.Segmenter(table.splats, max_views=4, target_accuracy=a) for a in (0.5, 1))
    assert (len(hasty.segment(**request).views), len(full.segment(**request).views)) == (3, 5)


def test_any_frame_gives_the_same_object(table):
    scene, _, _ = moved(table.splats, table.camera, 0.01)
    assert iou(b3seg.Segmenter(scene).segment("rubber duck").mask, rows_of(table, "rubber duck")) > 0.95


def test_the_papers_loop_runs_with_siglip(table):
    paper = b3seg.Segmenter(table.splats, "paper", text_model=SIGLIP2, max_views=3, candidates=4)
    found, duck = paper.segment("rubber duck", camera=table.camera), rows_of(table, "rubber duck")
    assert len(found.views) == 4
    a, b = found.counts.T
    assert np.array_equal(found.mask[np.abs(a - b) > 1e-5], (a > b)[np.abs(a - b) > 1e-5])
    assert (found.mask & duck).sum() > 0.8 * found.mask.sum()


def test_the_papers_loop_runs_with_grounding_dino_and_clip(table, tmp_path):
    models = {
        "text_model": tiny_grounding_dino(tmp_path / "dino"),
        "rank_model": tiny_clip(tmp_path / "clip"),
    }
    paper = b3seg.Segmenter(table.splats, "paper", max_views=1, candidates=2, **models)
    first, *_, last = paper.steps("a duck", camera=table.camera)
    inside, _ = b3seg.evidence(table.splats, first.views[0].camera, first.views[0].mask)
    assert np.allclose(first.counts[:, 0], 1 + inside)
    assert last.views[1].eig > 0


def test_the_command_on_a_real_scene(data, tmp_path, capsys):
    folder = data / "scenes" / "sofa"
    view = ["--cameras", str(folder / "cameras.json"), "--view", "start"]
    assert main(["segment", str(folder / "scene.ply"), "Pikachu", *view, "-o", str(tmp_path), "--json"]) == 0
    count, benchmark = json.loads(capsys.readouterr().out)["objects"][0]["splats"], Benchmark.open(folder)
    assert len(b3seg.load(tmp_path / "pikachu.ply")) == count
    assert len(b3seg.load(tmp_path / "rest.ply")) == len(benchmark.scene) - count
    assert score(benchmark, "Pikachu", np.load(tmp_path / "labels.npy") == 1).figures["miou"] > 90


def test_a_not_click_keeps_a_part_out(table, segmenter):
    teapot, raster = rows_of(table, "teapot"), b3seg.Rasteriser.of(table.splats)
    lid = (
        teapot
        & (table.splats.sh_dc[:, 0] < -0.8)
        & (table.splats.means[:, 2] > np.quantile(table.splats.means[teapot, 2], 0.8))
    )
    on, off = (deepest_point(raster.frame(table.camera).blend(rows) > 0.5) for rows in (teapot & ~lid, lid))
    found = segmenter.segment(clicks=[on], not_clicks=[off], camera=table.camera)
    shown = raster.frame(table.camera).blend(found.mask)
    assert shown[on[::-1]] > 0.5 > shown[off[::-1]]


def test_take_writes_a_smaller_reading(table, tmp_path):
    b3seg.Scene.from_splats(table.splats).save(tmp_path / "scene.ply")
    command = ["segment", str(tmp_path / "scene.ply"), "rubber duck", "--max-views", "3"]
    assert main([*command, "--take", "smaller", "-o", str(tmp_path / "out")]) == 0
    part, duck = np.load(tmp_path / "out" / "labels.npy") == 1, rows_of(table, "rubber duck")
    assert 0.9 * part.sum() < (part & duck).sum() < 0.9 * duck.sum()


def test_the_default_reaches_the_papers_figure_on_sofa(data):
    assert evaluate(data / "cameras/sofa", scene=data / "scenes/sofa/scene.ply").figures["miou"] >= 94.1


@pytest.mark.parametrize("text", ["plate of noodles", "dish of pad thai"])
def test_a_filled_holder_is_taken_with_its_load_and_without_its_table(data, text):
    patio = Benchmark.open(data / "scenes/patio")
    found = b3seg.Segmenter(patio.scene).segment(text, camera=patio.cameras["start"])
    assert score(patio, "plate of noodles", found.mask).figures["miou"] > 90
