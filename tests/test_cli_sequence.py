"""`b3seg sequence`, from a stored selection unless a test says otherwise."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import iou, rows_of
from sequences import OBJECT, PLOTS, Plot, Pose, Stage, small_stage

import b3seg
from b3seg.cli.app import main

NUMBERS = (8, 9, 10, 11)


@pytest.fixture(scope="module")
def frames(table):
    stage = small_stage(table)
    return [stage.frame(PLOTS["resampled"], number) for number in NUMBERS]


@pytest.fixture
def run(frames, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for number, (scene, _) in zip(NUMBERS, frames, strict=True):
        b3seg.Scene.from_splats(scene).with_column("id", np.arange(len(scene))).save(f"frames/f{number}.ply")
    b3seg.Selection.from_mask(frames[0][0], frames[0][1] == OBJECT, "<duck>").save("first.npz")

    def run(*arguments, start=("--selection", "first.npz")):
        capsys.readouterr()
        status = main(
            ["sequence", *(arguments or ["frames"]), *start, "-o", "out", "--json", "--max-views", "0"]
        )
        return status, json.loads(capsys.readouterr().out)

    return run


def rows_in(path):
    return np.frombuffer(Path(path).read_bytes().partition(b"end_header\n")[2], "V72")


def listing():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_every_frame_is_split_byte_for_byte(run, frames):
    status, facts = run(*sorted(map(str, Path("frames").iterdir())))
    assert (status, facts["counts"]) == (0, {"done": 4, "lost": 0, "error": 0})
    assert facts["frames"] == json.loads(Path("out/sequence.json").read_text())["frames"]
    for number, (scene, truth), own in zip(NUMBERS, frames, facts["frames"], strict=True):
        mask, rows = np.load(f"out/labels/f{number}.npy") == 1, rows_in(f"frames/f{number}.ply")
        assert iou(mask, truth == OBJECT) > 0.97 and (own["name"], own["splats"]) == (
            f"f{number}",
            mask.sum(),
        )
        np.testing.assert_array_equal(rows_in(f"out/object/f{number}.ply"), rows[mask])
        np.testing.assert_array_equal(rows_in(f"out/rest/f{number}.ply"), rows[~mask])
        np.testing.assert_array_equal(b3seg.Selection.load(f"out/selection/f{number}.npz", scene).mask, mask)
    page = Path("out/report.html").read_text()
    assert "&lt;duck&gt;" in page and "<duck>" not in page and Path("out/preview.png").is_file()
    assert main(["refine", "frames/f11.ply", "--selection", "out/selection/f11.npz", "-o", "last", "-q"]) == 0


def test_a_frame_without_the_object_is_lost(run, frames):
    scene, labels = frames[1]
    b3seg.Scene.from_splats(scene)[labels != OBJECT].save("frames/f9.ply", overwrite=True)
    status, facts = run("frames/*.ply")
    assert (status, [frame["status"] for frame in facts["frames"]]) == (3, ["done", "lost", "done", "done"])
    assert "f9.ply" in facts["message"] and not np.load("out/labels/f9.npy").any()
    assert not Path("out/object/f9.ply").exists()
    assert Path("out/rest/f9.ply").read_bytes() == Path("frames/f9.ply").read_bytes()


def test_a_performer_alone_leaves_no_rest(run, frames):
    for number, (scene, labels) in zip(NUMBERS, frames, strict=True):
        kept = labels == OBJECT if number != 9 else scene.means[:, 1] > 8
        b3seg.Scene.from_splats(scene)[kept].save(f"frames/f{number}.ply", overwrite=True)
    first = b3seg.load("frames/f8.ply")
    b3seg.Selection.from_mask(first, np.ones(len(first), bool)).save("first.npz", overwrite=True)
    assert run()[1]["counts"] == {"done": 3, "lost": 1, "error": 0}
    assert not Path("out/rest/f8.ply").exists() and Path("out/preview.png").is_file()


def test_a_bad_frame_costs_no_other(run, frames):
    Path("frames/f10.ply").write_bytes(Path("frames/f10.ply").read_bytes()[:9000])
    status, facts = run()
    assert (status, [frame["status"] for frame in facts["frames"]]) == (2, ["done", "done", "error", "done"])
    assert "f10.ply: it is truncated" in facts["message"]
    assert iou(np.load("out/labels/f11.npy") == 1, frames[3][1] == OBJECT) > 0.97


def test_a_run_that_breaks_off_keeps_the_finished_frames(run, monkeypatch):
    def stop(*_):
        raise MemoryError

    monkeypatch.setattr(b3seg.Tracker, "step", stop)
    assert run()[0] == 2 and Path("out/object/f8.ply").is_file()
    stored = json.loads(Path("out/sequence.json").read_text())["frames"]
    assert [frame["status"] for frame in stored] == ["done", "pending", "pending", "pending"]


def test_overwrite_replaces_a_whole_result_and_nothing_else(run):
    assert run()[0] == 0
    Path("out/rest/mine.ply").write_text("mine")
    before = listing()
    for arguments, words in (
        (["frames"], "--overwrite"),
        (["out/object", "--overwrite"], "is an input"),
        (["frames/f9.ply", "--overwrite"], "another scene"),
    ):
        status, facts = run(*arguments)
        assert status == 2 and words in facts["message"] and listing() == before
    assert run("frames/f8.ply", "--overwrite", "--no-rest", "--format", "spz")[0] == 0
    left = {path.relative_to("out").as_posix() for path in Path("out").glob("*/*")}
    assert left == {"object/f8.spz", "labels/f8.npy", "selection/f8.npz", "rest/mine.ply"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["frames"], "in one way"),
        (["frames/f8.ply", "frames/f9.ply"], "in one way"),
        (["frames", "duck", "--selection", "first.npz"], "in one way"),
        (["frames", "rubber", "duck"], '"rubber duck"'),
        (["frames", "duck", "--object", "1"], "--selection"),
        (["frames", "duck", "--format", "obj"], "no format"),
        (["frames/g*.ply", "duck"], "No file matches"),
    ],
)
def test_usage(run, arguments, words):
    status, facts = run(*arguments, start=())
    assert status == 2 and words in facts["message"] and not Path("out").exists()


@pytest.mark.models
def test_words_and_a_view_choose_one_of_two_copies(table, tmp_path, capsys):
    stage = Stage(table.splats, rows_of(table, "rubber duck"), (0, 0, 1))
    for number in range(2):
        scene, labels = stage.frame(Plot(lambda n: Pose(x=0.4 * n), lambda _: Pose(y=2, z=1.5)), number)
        b3seg.Scene.from_splats(scene).save(tmp_path / f"{number}.ply")
    view = ["--eye", "0,-4,3", "--target", "0,0,0.5", "--up", "z", "--max-views", "2"]
    assert main(["sequence", str(tmp_path), "rubber duck", "-o", str(tmp_path / "out"), *view]) == 0
    assert "Other things that look like it: 1." in capsys.readouterr().err
    assert iou(np.load(tmp_path / "out/labels/1.npy") == 1, labels == OBJECT) > 0.9
