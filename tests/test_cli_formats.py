"""convert, info, --format and --label-column."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from selections import right_side, small_scene

import b3seg
from b3seg import formats
from b3seg.cli import main, options

REFINE = "refine room.ply --selection mug.npz -o out"
OTHERS = {"labels.npy", "selection.npz", "preview.png", "report.html"}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    small_scene().save("room.ply")
    right_side(small_scene(), "mug").save("mug.npz")

    def run(line):
        main([*line.split(), "--json"])
        out, err = capsys.readouterr()
        return json.loads(out) | {"stderr": err}

    return run


def names():
    return {path.name for path in Path("out").iterdir()}


def test_the_help_lists_every_format():
    assert set(options.FORMATS.replace(" or", ",").split(", ")) == formats.TARGETS.keys()


def test_convert(run):
    assert run("convert room.ply a.ply")["losses"] is None
    assert Path("a.ply").read_bytes() == Path("room.ply").read_bytes()
    facts = run("convert room.ply a.spz")
    assert facts["stderr"] == facts["losses"] + "\n" and run("info a.spz")["format"] == "SPZ v3"
    assert "already exists" in run("convert room.ply a.spz --format spz4")["message"]
    run("convert room.ply a.spz --format spz4 --overwrite")
    assert run("info a.spz")["format"] == "SPZ v4"
    assert "never overwritten" in run("convert room.ply room.ply --overwrite")["message"]
    assert "only a streamed SOG" in run("convert room.ply b.ply --level 1")["message"]


def test_a_format_is_said_once_and_replaces_only_the_earlier_result(run):
    assert "no format 'obj'" in run(f"{REFINE} --format obj")["message"]
    assert run(f"{REFINE} --format spz --label-column")["stderr"].count("rounds") == 1
    assert names() == {"mug.spz", "rest.spz", "labelled_scene.ply", *OTHERS}
    run("convert out/mug.spz out/mug.splat")
    run(f"{REFINE} --format glb --overwrite")
    assert names() == {"mug.glb", "rest.glb", "mug.splat", *OTHERS}
    assert b3seg.Selection.load("out/selection.npz", b3seg.load("room.ply")).name == "mug"


def test_label_column_keeps_the_rows_and_earlier_labels(run):
    labelled = run(f"{REFINE} --label-column")["files"]["labelled"]
    rows = np.frombuffer(Path(labelled).read_bytes().partition(b"end_header\n")[2], "<i4").reshape(300, -1)
    assert Path("room.ply").read_bytes().endswith(rows[:, :-1].tobytes())
    assert rows[:, -1].tolist() == np.load("out/labels.npy").tolist()
    again = run(f"refine {labelled} --selection mug.npz -o again --label-column")["files"]["labelled"]
    assert run(f"info {again}")["extra_columns"] == ["label", "label_2"]


def test_rows_that_cannot_be_drawn_go_to_the_rest(run):
    scene = small_scene().with_values([0], means=np.nan).with_values([1], wxyz=0)
    scene.with_values([2], opacity_logits=np.inf).save("room.ply", overwrite=True)
    b3seg.Selection.from_mask(b3seg.load("room.ply"), range(100), "mug").save("mug.npz", overwrite=True)
    assert run(REFINE)["objects"][0]["splats"] == 98
    whole, mug, rest = (
        Path(p).read_bytes().partition(b"end_header\n")[2]
        for p in ("room.ply", "out/mug.ply", "out/rest.ply")
    )
    two = 2 * len(whole) // 300
    assert rest[:two] + mug + rest[two:] == whole


def test_info_imports_nothing_slow(run):
    code = "import sys, b3seg.cli; b3seg.cli.main(['info', 'room.ply']); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "estimated up" in printed and not {"numba", "scipy", "torch", "PIL"} & set(printed.split())
