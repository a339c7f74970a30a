"""The experiments reach into the library, so a change there could silently spoil them."""

from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import rows_of

import b3seg
from b3seg.belief import Belief, Reading, Shot
from b3seg.masks import detect, shapes
from b3seg.views import sphere


@pytest.fixture
def experiments(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "experiments")
    names = ("cases", "paper_loop", "plan", "run", "store", "switches", "tables")
    return SimpleNamespace(**{name: import_module(name) for name in names})


def test_every_switch_changes_its_function_and_puts_it_back(experiments):
    for switch in experiments.switches.SWITCHES.values():
        before = switch.target.__code__
        with switch.off():
            assert switch.target.__code__ is not before
        assert switch.target.__code__ is before


def test_a_switch_takes_effect_and_a_stale_one_is_refused(experiments):
    mask, depth = np.ones((30, 30), bool), np.where(np.arange(30) < 28, 1.0, 9.0) * np.ones((30, 1))
    switch = experiments.switches.Switch("masks", "masks.shapes.in_front", "not len(own)", "True")
    with switch.off():
        assert shapes.in_front(mask, depth, 100).all()
    assert not shapes.in_front(mask, depth, 100).all()
    with pytest.raises(LookupError), experiments.switches.Switch("masks", switch.function, "gone", "").off():
        pass


def test_only_the_first_centre_is_shifted(experiments, table):
    belief = Belief(b3seg.Rasteriser.of(table.splats), 1.0)
    shot = Shot(belief.raster, table.camera)
    belief.update(Reading(shot, None, shot.frame.blend(rows_of(table, "teapot")) > 0.5))
    true = sphere.centre_and_radius(belief)
    with experiments.paper_loop.swapped(experiments.paper_loop.Variant(shift=0.7)):
        offsets = [np.linalg.norm(sphere.centre_and_radius(belief).centre - true.centre) for _ in range(2)]
    assert offsets == pytest.approx([0.7 * true.radius, 0])


def test_a_stored_run_is_not_mistaken_for_another(experiments, tmp_path):
    case, run, variant = (
        experiments.cases.Case("a", "b"),
        experiments.plan.Run,
        experiments.paper_loop.Variant,
    )
    runs = [run(case, variant()), run(case, variant(shift=0.2)), run(case, variant(), 1), run(case, "limbs")]
    runs.append(run(experiments.cases.Case("a", "b", "box"), "limbs"))
    for number, each in enumerate(runs):
        assert each not in experiments.store.Store(tmp_path)
        experiments.store.Store(tmp_path)[each] = {"number": number}
    assert [experiments.store.Store(tmp_path)[each]["number"] for each in runs] == [0, 1, 2, 3, 4]


@pytest.mark.models
def test_a_trace_records_each_view(experiments, data):
    variant = experiments.paper_loop.Variant(views=2, candidates=2)
    result = experiments.paper_loop.trace(experiments.cases.Case("sofa", "Pikachu"), variant, 0)
    first, *chosen = result["steps"]
    assert first["eig"] is None and first["entropy"] < 0
    assert len(chosen) == 2 and all(step["eig"] > 0 for step in chosen)
    assert set(chosen[-1]["seconds"]) == {"all", "masks", "views", "update", "reporting"}
    assert list(result["scores"]) == [0, 2] and result["scores"][0]["miou"] > 20


def test_the_scored_cameras_can_be_held_out(experiments, data):
    case = experiments.cases.Case("sofa", "Pikachu")
    assert [len(experiments.cases.reconstruction_cameras(case, held)) for held in (False, True)] == [28, 23]


def test_a_difference_is_paired_and_has_its_standard_error(experiments):
    assert experiments.tables._change(np.array([11.0, 53, 95]), np.array([10.0, 50, 90])) == "+3.0 ± 1.2"


@pytest.mark.parametrize("given", [False, True])
def test_the_mask_input_is_withheld_only_when_asked(experiments, monkeypatch, given):
    monkeypatch.setattr(detect.TextReader, "read", lambda self, shot, belief=None: belief)
    with experiments.paper_loop.swapped(experiments.paper_loop.Variant(mask_input=given)):
        assert detect.TextReader.read(None, "shot", "belief") == ("belief" if given else None)


def test_true_masks_replace_the_networks(experiments, table):
    shot, teapot = Shot(b3seg.Rasteriser.of(table.splats), table.camera), rows_of(table, "teapot")
    with experiments.paper_loop.swapped(experiments.paper_loop.Variant(true_masks=True), teapot):
        mask = detect.TextReader.read(None, shot).mask
    x, y = table.camera.project(np.median(table.splats.means[teapot], axis=0)[None])[0][0].astype(int)
    assert mask[y, x] and mask.mean() < 0.2
