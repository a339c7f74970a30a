import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image
from shells import UP, discs, sphere_points

import b3seg
from b3seg.cli import main

BALL = sphere_points(600)
SCENE = discs(np.vstack([BALL + np.array([x, 0, 1]) for x in (-3, 0, 3)]), np.tile(BALL, (3, 1)), 0.1)
LABELS = np.repeat([1, 2, 0], len(BALL))
SAVED = "room.ply --selection saved.npz --up z"
CAMERA = b3seg.Camera.look_at((0, -12, 1), (0, 0, 1), UP, width=80, height=60)


@pytest.fixture(autouse=True)
def asked(tmp_path, monkeypatch):
    """Lays out the files, and notes what a stand-in for the Segmenter is asked."""
    monkeypatch.chdir(tmp_path)
    SCENE.save("room.ply")
    balls = [b3seg.Selection.from_mask(SCENE, k == LABELS, name) for k, name in ((1, "Left"), (2, "middle"))]
    b3seg.save_selections("saved.npz", balls)
    pose = {"position": CAMERA.position.tolist(), "rotation": CAMERA.world_from_camera.tolist()}
    lens = {"width": 80, "height": 60, "fx": CAMERA.fx, "fy": CAMERA.fy}
    Path("cameras.json").write_text(json.dumps([{"img_name": n, **lens, **pose} for n in ("a.jpg", "../b")]))
    calls = []

    class Fake:
        def __init__(self, scene, **setup):
            calls.append(setup)

        def segment(self, text, **request):
            calls.append(request)
            if text == "unicorn":
                raise b3seg.NotFound("No unicorn.", [(np.zeros((9, 9, 3), np.uint8), 0.1)])
            return replace(balls[0], count_others=lambda: 1)

        def steps(self, text, **request):
            yield self.segment(text, **request)

        def segment_all(self, text, **request):
            return balls

    monkeypatch.setitem(vars(b3seg), "Segmenter", Fake)
    monkeypatch.setitem(vars(b3seg), "preload_models", lambda **choices: calls.append(choices))
    return calls


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        assert main([*shlex.split(line), "--json"]) == status
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize(
    ("which", "labels"),
    [
        ("ball", [1]),
        ("ball --all", [1, 2]),
        ("--cameras cameras.json --click 18,30", [1]),
        ("--selection saved.npz", [1, 2]),
        ("--selection saved.npz --object left --object 1", [1]),
        ("--selection saved.npz --object 2", [2]),
    ],
)
def test_each_way_of_choosing_objects(run, which, labels):
    facts = run(f"recolor room.ply {which} --up z --color red -o out.ply")
    assert np.array_equal((b3seg.load("out.ply").sh_dc != SCENE.sh_dc).any(axis=1), np.isin(LABELS, labels))
    for label, found in zip(labels, facts["objects"], strict=True):
        assert found["centre"] + found["box"]["size"] == pytest.approx(
            [3 * label - 6, 0, 1, 2, 2, 2], abs=0.05
        )


def test_options_reach_the_segmenter(run, asked):
    pointing = "--cameras cameras.json --click 18,30"
    run(f"remove room.ply {pointing} --seed 4 --max-views 2 --up z --no-patch -o out.spz")
    early, setup, request = asked
    assert (early["text"], early["max_views"]) == (False, 2)
    assert (setup["max_views"], setup["up"], request["seed"], request["clicks"]) == (2, UP, 4, [(18, 30)])
    assert len(b3seg.load("out.spz")) == 2 * len(BALL)


def test_a_missing_object_is_status_3_and_only_pictured(run):
    facts = run("remove room.ply unicorn -o out/tidy.ply", 3)
    assert facts["status"] == "not-found" and list(Path("out").iterdir()) == [Path(facts["picture"])]


def test_other_matches_are_mentioned(capsys):
    assert main(shlex.split("remove room.ply ball --up z --no-patch -o out.ply")) == 0
    assert "Add --all" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("recolor room.ply ball --color reddish -o out.ply", "not a colour"),
        ("remove room.ply ball -o out.txt", "Cannot tell the format"),
        ("remove room.ply ball -o room.ply --overwrite", "is an input"),
        ("remove room.ply ball -o saved.npz --format ply", "already exists"),
        ("remove room.ply ball -o room.ply/out.ply", "not a folder"),
        ("remove room.ply -o out.ply", "Say which object"),
        ("remove room.ply ' ' -o out.ply", "prompt is empty"),
        ("remove room.ply red ball -o out.ply", '"red ball"'),
        ("remove room.ply ball --selection saved.npz -o out.ply", "in one way"),
        ("remove room.ply ball --object 1 -o out.ply", "--selection"),
        ("remove room.ply --click 1,2 -o out.ply", "camera's pixels"),
        (f"remove {SAVED} --object cat -o out.ply", '1 "Left", 2 "middle"'),
        ("move room.ply ball -o out.ply", "Say how"),
        ("move room.ply ball --scale 0 -o out.ply", "above 0"),
        ("move room.ply ball --rotate left -o out.ply", "--rotate"),
        ("move room.ply ball --upright --upright-axis w -o out.ply", "--upright-axis is"),
        ("mesh room.ply ball -o out.sog", "A mesh is written as"),
        ("mesh room.ply ball --faces 0 -o out.glb", "face budget"),
        ("render room.ply --show rest", "Say which object"),
        ("render room.ply ball --turntable -o out.mp4", ".webp"),
        ("render room.ply ball --every-view", "--cameras"),
    ],
)
def test_bad_input_is_refused_before_any_model(run, asked, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(line, 2)["message"]
    assert not asked and {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("choice", "centre"),
    [
        ("out.ply", (0, -1, 0)),
        ("out.spz", (0, 1, 0)),
        ("out.ply --upright-axis z", UP),
        ("out.glb", (0, 1, 0)),
    ],
)
def test_upright_writes_the_object_alone_along_the_formats_up(run, choice, centre):
    facts = run(f"move {SAVED} --object left --upright -o {choice}")
    stored = b3seg.load(facts["file"]).means * ((-1, -1, 1) if facts["format"] == "glb" else 1)
    assert len(stored) == len(BALL) and stored.mean(axis=0) == pytest.approx(centre, abs=0.03)


def test_a_duplicate(run):
    run(f"move {SAVED} --object left --duplicate --translate 0,5,0 --rotate 90 --scale 2 -o out.ply")
    assert b3seg.load("out.ply").means[len(SCENE) :].mean(axis=0) == pytest.approx((-3, 5, 2), abs=0.05)


def test_several_objects_make_one_mesh_file(run):
    assert run(f"mesh {SAVED} --faces 200 -o out.obj")["faces"] == 400
    opened = trimesh.load_mesh("out.obj")
    assert opened.is_volume and opened.body_count == 2


def test_a_mask_for_every_camera_stays_in_its_folder(run):
    run(f"render {SAVED} --object left --cameras cameras.json --every-view --show mask -o masks")
    assert sorted(path.name for path in Path("masks").iterdir()) == ["_b.png", "a.png"]
    assert np.asarray(Image.open("masks/a.png"))[30, [18, 40, 62]].tolist() == [255, 0, 0]


@pytest.mark.parametrize(("show", "seen"), [("object", [1, 0]), ("rest", [0, 1]), ("scene", [1, 1])])
def test_a_still_of_each_part(run, show, seen):
    run(f"render {SAVED} --object left --cameras cameras.json --show {show} --background transparent")
    assert (np.asarray(Image.open("room.png"))[30, [18, 40], 3] > 127).tolist() == seen


@pytest.mark.parametrize("ending", ["webp", "gif", "png"])
@pytest.mark.parametrize("which", [SAVED, "room.ply --cameras cameras.json --up z"])
def test_a_turntable(run, which, ending):
    run(f"render {which} --turntable --frames 3 --size 48x32 -o turn.{ending}")
    with Image.open(f"turn.{ending}") as animation:
        assert (animation.n_frames, animation.size) == (3, (48, 32))
