"""Several prompts, --all, --masks and refine."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import iou
from PIL import Image
from selections import balls, ring, silhouette

import b3seg
from b3seg.cli import main
from b3seg.cli.masks import MaskFolder

SCENE, LABELS = balls()
CAMERAS = ring(4)
NAMES = ["IMG_0.JPG", "IMG_1.JPG", "left/a", "right/a"]
BALLS = {"red": [1], "green": [2], "blue": [3], "ball": [1, 2, 3], "warm": [1]}
REFINE = "refine room.ply -o out --mask-model selections:by_colour --max-views 2 --candidates 4 --selection"


def ball(label, name):
    return replace(b3seg.Selection.from_mask(SCENE, label == LABELS, name), up=np.array([0.0, 0, 1]))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    SCENE.save("room.ply")
    poses = [{"position": c.position.tolist(), "rotation": c.world_from_camera.tolist()} for c in CAMERAS]
    lens = {"width": 160, "height": 120, "fx": CAMERAS[0].fx, "fy": CAMERAS[0].fy}
    listed = [{"img_name": name, **lens, **pose} for name, pose in zip(NAMES, poses, strict=True)]
    Path("cameras.json").write_text(json.dumps(listed))
    objects = [ball(label, name) for label, name in enumerate(["red", "green", "blue"], 1)]
    for each in objects:
        each.save(f"{each.name}.npz")
    b3seg.save_selections("all.npz", objects)
    monkeypatch.setattr("b3seg.models._Slot.fetch", lambda slot: slot.network or pytest.fail("a model loads"))
    monkeypatch.setattr("b3seg.vision.hub.fetch", lambda _: pytest.fail("a model loads"))
    monkeypatch.setattr("b3seg.report.result.preview", lambda *_: Image.new("RGB", (8, 8)))

    def run(line):
        status = main(shlex.split(line))
        out, err = capsys.readouterr()
        return (json.loads(out) if "--json" in line else {}) | {"exit": status, "out": out, "err": err}

    return run


@pytest.fixture
def words(monkeypatch):
    """A segmenter that knows the balls by name."""

    class Fake:
        def __init__(self, *_, **__):
            pass

        def segment_all(self, text, **_):
            if text not in BALLS:
                raise b3seg.NotFound(f"No {text}.", [(np.zeros((9, 9, 3), np.uint8), 0.1)])
            return [ball(label, f"{text} {number}") for number, label in enumerate(BALLS[text], 1)]

        def steps(self, text, **_):
            first, *others = self.segment_all(text)
            yield replace(first, name=text, count_others=lambda: len(others))

        def segment_many(self, texts, **_):
            results = [next(self.steps(t)) if t in BALLS else b3seg.NotFound(f"No {t}.") for t in texts]
            if not set(texts) <= set(BALLS):
                raise b3seg.NotFound("Some are missing.", results=results)
            return results

    monkeypatch.setitem(vars(b3seg), "Segmenter", Fake)
    monkeypatch.setitem(vars(b3seg), "preload_models", lambda **_: None)


def labels():
    return np.load("out/labels.npy")


def names(facts):
    return [found["name"] for found in facts["objects"]]


def test_several_prompts(run, words):
    facts = run("segment room.ply blue red --json")
    assert facts["exit"] == 0 and 'use quotes: "blue red"' in facts["err"]
    assert np.array_equal(np.load("blue-red/labels.npy"), np.array([0, 2, 0, 1])[LABELS])
    blue, red = facts["objects"]
    assert (blue["label"], red["label"], red["file"]) == (1, 2, str(Path("blue-red/red.ply")))
    assert blue["centre"] == blue["box"]["centre"] == pytest.approx([2, 0, 0.32], abs=0.02)
    assert blue["box"]["size"] == pytest.approx([0.6] * 3, abs=0.03) and blue["box"]["axes"][2] == [0, 0, 1]


def test_the_found_ones_are_written_when_one_is_missing(run, words):
    facts = run("segment room.ply cat green -o out --json --quiet")
    assert (facts["exit"], facts["status"], facts["missing"]) == (3, "not-found", ["cat"])
    assert names(facts) == ["green"] and np.array_equal(labels(), LABELS == 2)
    assert 'use quotes: "cat green"' in facts["message"]
    said = run("segment room.ply 'black cat' green -o out --overwrite")
    assert "green.ply" in said["out"] and "No black cat." in said["err"] and "quotes" not in said["err"]
    assert run("segment room.ply cat dog -o none")["exit"] == 3 and not Path("none").exists()


def test_others_are_counted(run, words):
    assert 'About 2 other matches were seen for "ball"' in run("segment room.ply ball")["out"]
    assert "--all" not in run("segment room.ply red")["out"]
    assert [found["others"] for found in run("segment room.ply ball green --json")["objects"]] == [2, 0]


def test_all(run, words):
    facts = run("segment room.ply ball --all -o out --json")
    assert [Path(found["file"]).name for found in facts["objects"]] == [f"ball-{k}.ply" for k in (1, 2, 3)]
    assert np.array_equal(labels(), LABELS)
    facts = run("segment room.ply red ball cat warm --all -o out --overwrite --json")
    assert names(facts) == ["red 1", "ball 1", "ball 2"] and np.array_equal(labels(), LABELS)
    assert (facts["exit"], facts["missing"]) == (3, ["cat", "warm"]) and Path(facts["picture"]).is_file()
    assert not Path("out/ball-3.ply").exists()


def save_masks(*files):
    for file, camera in zip(files, CAMERAS, strict=False):
        (path := Path("masks", file)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(silhouette(SCENE, LABELS == 2, camera.fitted(120))).save(path, "PNG")


def test_a_folder_of_masks(run):
    save_masks("img_0.PNG", "IMG_1.JPG.png", "left/A.png", "right/a.jpg.png")
    Image.new("L", (9, 9)).save("masks/notes.png")
    Path("masks/._IMG_0.png").write_bytes(b"from macOS")
    facts = run("segment room.ply --cameras cameras.json --masks masks -o out --json")
    assert facts["objects"][0]["views"] == 4 and iou(labels() == 1, LABELS == 2) > 0.9
    assert "left out: 1, such as" in facts["err"]


def test_masks_are_read_one_at_a_time_and_huge_ones_shrunk(run):
    save_masks("IMG_0.png", "IMG_1.png")
    Image.new("1", (4000, 3000)).save("masks/IMG_0.png")
    Image.new("1", (50, 50)).save("masks/IMG_1.png")
    pairs = iter(MaskFolder.open(Path("masks"), b3seg.load_cameras("cameras.json")))
    camera, mask = next(pairs)
    assert mask.shape == (camera.height, camera.width) == (1200, 1600)
    with pytest.raises(b3seg.InputError, match=r"IMG_1\.png: The mask is 50 x 50"):
        next(pairs)


@pytest.mark.parametrize(("files", "words"), [(["a.png"], "fits"), (["IMG_0.png", "img_0.jpg.png"], "both")])
def test_masks_that_are_ambiguous(run, files, words):
    save_masks(*files)
    facts = run("segment room.ply --cameras cameras.json --masks masks")
    assert facts["exit"] == 2 and words in facts["err"]


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ("red.npz --union green.npz --union blue.npz", [1, 2, 3]),
        ("red.npz --intersect green.npz --union all.npz", [2]),
        ("red.npz --subtract green.npz --add all.npz", [1, 3]),
        ("red.npz --invert --add blue.npz --looseness 0", [0, 2]),
    ],
)
def test_refine_combines_in_its_own_order(run, options, wanted):
    assert names(run(f"{REFINE} {options} --json")) == ["red"]
    assert np.array_equal(labels(), np.isin(LABELS, wanted))


def test_refine_takes_another_up(run):
    assert run(f"{REFINE} red.npz --up x --json")["objects"][0]["box"]["axes"][2] == [1, 0, 0]


def test_refine_grows_and_shrinks(run):
    run(f"{REFINE} red.npz --grow 3")
    assert set(LABELS[labels() == 1]) == {0, 1} and labels()[LABELS == 1].all()
    run(f"{REFINE} red.npz --shrink 3 --overwrite")
    assert set(LABELS[labels() == 1]) == {1} and 400 < labels().sum() < 500


def test_refine_by_a_click_and_more_views(run):
    x, y = CAMERAS[0].project(np.array([1, 0, 0.32]))[0]
    assert run(f"{REFINE} red.npz --cameras cameras.json --click {x},{y} --views 1")["exit"] == 0
    assert iou(labels() == 1, np.isin(LABELS, (1, 2))) > 0.9
    facts = run(f"{REFINE} red.npz --cameras cameras.json --not-click {x},{y} --overwrite --json")
    assert (facts["exit"], facts["status"]) == (3, "not-found")


def test_refine_carries_the_other_objects_through(run):
    assert names(run(f"{REFINE} all.npz --json")) == ["red", "green", "blue"]
    run(f"{REFINE} all.npz --object GREEN --shrink 3 --overwrite")
    assert set(LABELS[labels() != LABELS]) == {2}
    facts = run(f"{REFINE} all.npz --object 3 --add red.npz --overwrite --json")
    assert names(facts) == ["green", "blue"] and np.array_equal(labels(), np.array([0, 2, 1, 2])[LABELS])
    assert "red gains 0 splats and loses 500, and is left out" in facts["err"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("all.npz --add hat", '1 "red", 2 "green"'),
        ("all.npz --object cat", "--object"),
        ("red.npz --add hat --subtract none.npz", "none.npz"),
        ("red.npz --add hat --subtract ' '", "prompt is empty"),
        ("red.npz --add hat --intersect blue.npz", "shares no splat"),
        ("red.npz --add hat --cameras cameras.json --not-click 900,1", "outside the view"),
        ("red.npz --add hat --split-edges", "no masks"),
        ("red.npz --subtract all.npz", "Nothing is left"),
        ("red.npz --add hat -o room.ply", "not a folder"),
    ],
)
def test_refine_refuses_before_any_model_loads(run, options, words):
    facts = run(f"{REFINE} {options}")
    assert facts["exit"] == 2 and words in facts["err"] and not Path("out").exists()
