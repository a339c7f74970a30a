"""Each example runs as it stands, and cuts out what it says."""

import csv
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import iou, rows_of

import b3seg
from b3seg.cli import main

EXAMPLES = Path(__file__).parents[1] / "examples"
pytestmark = pytest.mark.models


@pytest.fixture(scope="module")
def models():
    """Kept, so that the examples share them."""
    return b3seg.preload_models()


@pytest.fixture
def run(models, table, tmp_path, monkeypatch):
    """Runs an example in an empty folder, and returns its variables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr("start.tabletop", lambda: table)

    def run(number, *arguments):
        (path,) = EXAMPLES.glob(f"{number:02}_*.py")
        monkeypatch.setattr(sys, "argv", [str(path), *arguments])
        return runpy.run_path(str(path))

    return run


def test_text_to_files(run, table):
    assert iou(run(1)["thing"].mask, rows_of(table, "rubber duck")) > 0.9
    assert sum(len(b3seg.load(f"example-01/{name}.ply")) for name in ("object", "rest")) == len(table.splats)
    with pytest.raises(SystemExit, match="2"):
        run(1)


def test_click_and_refine(run, table):
    made, duck = run(2), rows_of(table, "rubber duck")
    assert iou(made["clicked"].mask, duck) > 0.9
    assert iou(made["both"].mask, duck | rows_of(table, "red apple")) > 0.85


def test_edit_and_mesh_on_a_given_scene(run, table):
    b3seg.Scene.from_splats(table.splats).save("room.ply")
    made = run(3, "room.ply", "red apple", "-o", "apple")
    assert iou(made["thing"].mask, rows_of(table, "red apple")) > 0.9
    assert len(b3seg.load("apple/copied.ply")) == len(table.splats) + len(b3seg.load("apple/splats.glb"))
    assert Path("apple/mesh.glb").is_file()


def test_several_and_batch(run, table, monkeypatch, capsys):
    def in_this_process(command, **_):  # which has the models loaded
        assert command[:3] == [sys.executable, "-m", "b3seg"]
        capsys.readouterr()
        status = main(list(map(str, command[3:])))
        return subprocess.CompletedProcess(command, status, capsys.readouterr().out)

    monkeypatch.setattr(subprocess, "run", in_this_process)
    prompts = run(4)["prompts"]
    with Path("example-04/batch/results.csv").open(encoding="utf-8") as file:
        folders = [Path("example-04/batch", job["output"]) for job in csv.DictReader(file)]
    together = np.load("example-04/together/labels.npy")
    for label, (prompt, folder) in enumerate(zip(prompts, folders, strict=True), 1):
        assert iou(together == label, rows_of(table, prompt)) > 0.9
        assert iou(np.load(folder / "labels.npy") == 1, rows_of(table, prompt)) > 0.9


def test_sequence(run):
    count = len(run(5)["thing"].rows)
    followed = [len(b3seg.load(path)) for path in Path("example-05/object").iterdir()]
    assert followed == pytest.approx([count] * 4, rel=0.05)
