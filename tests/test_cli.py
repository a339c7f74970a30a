import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import selections
from conftest import shorten_chunk
from PIL import Image
from selections import CAMERA, right_side, small_scene

import b3seg
from b3seg.cli import main
from b3seg.cli.options import read_mask, read_up
from b3seg.cli.output import Output


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_DISABLE_PROGRESS_BARS", "0")  # so that --quiet does not outlast a test
    small_scene().save("room.ply")
    pose = {"position": CAMERA.position.tolist(), "rotation": CAMERA.world_from_camera.tolist()}
    cameras = [{"img_name": name, "width": 80, "height": 60, "fx": 90, "fy": 90, **pose} for name in "ba"]
    Path("cameras.json").write_text(json.dumps(cameras))


@pytest.fixture(autouse=True)
def fake(monkeypatch):
    """Stands in for the Segmenter, and notes what it was given."""

    class Fake:
        setup = request = None

        def __init__(self, scene, **setup):
            self.scene, Fake.setup = scene, setup

        def steps(self, **request):
            Fake.request = request
            selection = right_side(self.scene, request["text"] or "object")
            yield selection
            Fake.midway()
            yield selection

        def segment(self, **request):
            return list(self.steps(**request))[-1]

        @staticmethod
        def midway():
            pass

    monkeypatch.setitem(vars(b3seg), "Segmenter", Fake)
    monkeypatch.setitem(vars(b3seg), "preload_models", lambda **_: None)
    return Fake


@pytest.fixture
def run(capsys):
    def run(line):
        status = main(shlex.split(line))
        out, err = capsys.readouterr()
        facts = json.loads(out, parse_constant=pytest.fail) if "--json" in line else None
        return SimpleNamespace(status=status, out=out, err=err, json=facts)

    return run


def raising(error):
    def fail(*_):
        raise error

    return fail


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, env=os.environ | environment, check=False)


def test_text_goes_to_a_folder_named_after_it(run, fake):
    ran = run("segment room.ply '[bold]Red[/] :bear:'")
    assert ran.status == 0 and Path("bold-red-bear/bold-red-bear.ply").is_file()
    assert "[bold]Red[/] :bear:" in ran.out and "preview.png" in ran.out
    assert "View 1: entropy before it 0.80 bits\nView 2: added no evidence\n" in ran.err
    assert fake.request["camera"] is None and fake.request["seed"] == 0


def test_json_and_quiet(run):
    ran = run("segment room.ply mug -o out --json --quiet")
    assert (ran.status, ran.err, ran.json["status"]) == (0, "", "done")
    (found,) = ran.json["objects"]
    assert found["splats"] == len(b3seg.load(found["file"]))
    assert all(Path(path).is_file() for path in ran.json["files"].values())
    assert run("segment room.ply mug -o out --overwrite --quiet").out == ""


def test_options_reach_the_segmenter(run, fake):
    ran = run(
        "segment room.ply --cameras cameras.json --click 1,2 --click 3.5,4 --not-click '5, 6' --box 1,2,30,40"
        " --up -y --seed 3 --preset paper --max-views 0 --policy sphere --prior 0.5 --text-model some/model"
        " --target-accuracy 0.9"
    )
    assert ran.status == 0 and Path("object/object.ply").is_file()
    assert fake.request.pop("camera").name == "b"
    pointing = {"clicks": [(1, 2), (3.5, 4)], "not_clicks": [(5, 6)], "box": (1, 2, 30, 40), "mask": None}
    assert fake.request == {"text": None, "seed": 3, **pointing}
    assert fake.setup.pop("up") == (0, -1, 0)
    wanted = b3seg.Settings(
        "paper", max_views=0, policy="sphere", prior=0.5, text_model="some/model", target_accuracy=0.9
    )
    assert b3seg.Settings.of(**fake.setup) == wanted


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("segment", "Missing argument"),
        ("sgment room.ply", "No such command"),
        ("segment room.ply", "Say what to cut out"),
        ("segment room.ply ' '", "prompt is empty"),
        ("demo red mug", '"red mug"'),
        ("segment room.ply mug --cameras cameras.json --click 1,2", "exactly one"),
        ("segment room.ply --cameras cameras.json --click 1,2 --all", "Give a prompt"),
        ("segment room.ply mug apple --take smaller", "one object"),
        ("segment room.ply mug --size 80", "--cameras"),
        ("segment room.ply --masks .", "--cameras"),
        ("segment room.ply --masks . --cameras cameras.json", "like b.png"),
        ("segment room.ply --masks room.ply --cameras cameras.json", "not a folder"),
        ("refine room.ply --selection a.npz -o out --not-click 1,2", "--cameras"),
        ("refine room.ply --selection a.npz -o out --cameras cameras.json --not-box 1,2", "4 numbers"),
        ("refine room.ply --selection a.npz -o out --add hat --grow -1", "from 1 to 100"),
        ("refine room.ply --selection a.npz -o out --views -1", "--views"),
        ("refine room.ply --selection a.npz -o out --invert --split-edges", "--split-edges"),
        ("segment room.ply mug --sed 1", "b3seg segment --help"),
        ("segment room.ply mug --seed -1", "--seed"),
        ("segment room.ply mug --preset best", "paper"),
        ("segment room.ply mug --prior nan", "prior is nan"),
        ("segment room.ply mug --up 0,0,0", "--up"),
        ("segment room.ply mug --view a", "--cameras"),
        ("segment room.ply mug --cameras cameras.json --view c", "b, a"),
        ("segment room.ply mug -o cameras.json", "not a folder"),
        (f"segment room.ply mug -o {'x' * 300}", "Cannot write"),
        ("segment room.ply room -o . --overwrite", "is an input"),
        ("segment room.ply --click 1,2", "--cameras"),
        ("segment room.ply --cameras cameras.json --click 1", "412,230"),
        ("segment room.ply --cameras cameras.json --box 1,2,3,inf", "4 numbers"),
        ("segment room.ply --cameras cameras.json --mask none.png", "none.png"),
        ("segment room.ply --cameras cameras.json --mask room.ply", "not a whole picture"),
        ("refine room.ply -o out", "--selection"),
        ("refine room.ply --selection a.npz", "--output"),
        ("refine room.ply --selection a.npz -o out --looseness 70", "from 0 to 1"),
        ("refine room.ply --selection a.npz -o out --looseness nan", "from 0 to 1"),
        ("render room.ply -o a.jpg", ".png"),
        ("render room.ply --size 0x9", "--size"),
        ("render room.ply --size big", "--size"),
        ("eval . -o room.ply", "not a folder"),
        ("demo -o room.ply", "not a folder"),
    ],
)
def test_bad_input_is_one_line_before_anything_loads(run, monkeypatch, line, words):
    monkeypatch.setitem(vars(b3seg), "load", raising(AssertionError("loaded the scene")))
    ran = run(f"{line} --json")
    assert ran.status == 2 and words in ran.err and ran.err.count("\n") == 1
    assert ran.json == {"status": "error", "message": ran.err.strip()}
    assert sorted(path.name for path in Path().iterdir()) == ["cameras.json", "room.ply"]


@pytest.mark.parametrize("line", ["segment none.ply mug", "render none.ply", "info none.ply"])
def test_a_missing_scene(run, line):
    ran = run(line)
    assert (ran.status, ran.out) == (2, "") and "none.ply" in ran.err and "write" not in ran.err


def test_an_earlier_result_stops_the_run_early(run, fake):
    run("segment room.ply mug")
    fake.setup = None
    ran = run("segment room.ply mug")
    assert ran.status == 2 and "--overwrite" in ran.err and fake.setup is None


def test_the_mask_is_an_input(run):
    Image.new("L", (80, 60), 255).save("preview.png")
    ran = run("segment room.ply --cameras cameras.json --mask preview.png -o . --overwrite")
    assert ran.status == 2 and "is an input" in ran.err


@pytest.mark.parametrize(("error", "words"), [(MemoryError(), "memory"), (OSError(5, "I/O error"), "I/O")])
def test_system_errors_are_explained(run, fake, error, words):
    fake.midway = raising(error)
    ran = run("segment room.ply mug --quiet")
    assert ran.status == 2 and words in ran.err


def test_a_bug_keeps_its_traceback(run, fake):
    fake.midway = raising(ZeroDivisionError())
    with pytest.raises(ZeroDivisionError):
        run("segment room.ply mug")


def test_not_found(run, fake):
    fake.midway = raising(b3seg.NotFound("No mug."))
    ran = run("segment room.ply mug --json")
    assert ran.status == 3 and not Path("mug").exists()
    assert ran.json == {"status": "not-found", "message": "No mug.", "picture": None}
    fake.midway = raising(b3seg.NotFound("No mug.", [(np.zeros((9, 9, 3), np.uint8), 0.1)]))
    ran = run("segment room.ply mug --json")
    assert ran.status == 3 and ran.json["picture"] in ran.err
    assert list(Path("mug").iterdir()) == [Path(ran.json["picture"])]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_while_writing_leaves_nothing(run, monkeypatch, number, status):
    monkeypatch.setattr("b3seg.report.result.page", lambda *_: signal.raise_signal(number))
    before = signal.getsignal(number)
    ran = run("segment room.ply mug --json")
    assert (ran.status, ran.json["status"]) == (status, "interrupted")
    assert not Path("mug").exists() and signal.getsignal(number) == before


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def graded():
    """Saves a selection whose probability rises from left to right, and returns that probability."""
    scene = b3seg.load("room.ply")
    probability = (0.3 + scene.means[:, 0]).clip(0, 0.8)
    selections.graded(scene, probability).save("selection.npz")
    return probability


def test_refine_writes_a_whole_result_without_torch(graded):
    line = "refine room.ply --selection selection.npz --looseness 1 --split-edges -o out --json"
    ran = python("-X", "importtime", "-m", "b3seg", *line.split())
    assert ran.returncode == 0 and b"torch" not in ran.stderr and len(files_in("out")) == 6
    assert np.array_equal(np.load("out/labels.npy"), graded > 0.15)
    assert json.loads(ran.stdout)["objects"][0]["splats"] == (graded > 0.15).sum()


def test_refine_keeps_the_looseness_unless_it_is_given(run, graded):
    run("refine room.ply --selection selection.npz --looseness 0.8 -o loose")
    run("refine room.ply --selection loose/selection.npz -o same")
    run("refine room.ply --selection loose/selection.npz --looseness 0.5 -o back")
    assert files_in("same")["mug.ply"] == files_in("loose")["mug.ply"] != files_in("back")["mug.ply"]
    assert np.array_equal(np.load("back/labels.npy"), graded > 0.5)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("room.ply --selection selection.npz -o . --overwrite", "is an input"),
        ("room.ply --selection selection.npz -o out --looseness 0", "higher value"),
        ("room.ply --selection cameras.json -o out", "not a selection"),
        ("room.ply --selection . -o out", "selection.npz"),
        ("part.ply --selection selection.npz -o out", "another scene"),
        ("room.ply --selection plain.npz -o out --split-edges", "no masks"),
    ],
)
def test_refine_refuses(run, graded, line, words):
    small_scene()[1:].save("part.ply")
    b3seg.Selection.from_mask(small_scene(), [1, 2]).save("plain.npz")
    before = files_in(".")
    ran = run(f"refine {line}")
    assert ran.status == 2 and words in ran.err and ran.err.count("\n") == 1
    assert files_in(".") == before


def test_split_edges_changes_only_the_object_and_its_pictures(run):
    run("segment room.ply mug -o plain")
    (found,) = run("segment room.ply mug -o split --split-edges --json").json["objects"]
    run("refine room.ply --selection plain/selection.npz --split-edges -o later")
    plain, split = files_in("plain"), files_in("split")
    changed = {name for name in plain if plain[name] != split[name]} - {"selection.npz"}  # a zip is dated
    assert changed == {"mug.ply", "preview.png", "report.html"}
    assert found["exported_splats"] == len(b3seg.load("split/mug.ply")) != found["splats"]
    assert files_in("later")["mug.ply"] == split["mug.ply"]


def test_demo_twice(run, monkeypatch):
    table = SimpleNamespace(splats=small_scene(), camera=CAMERA)
    monkeypatch.setattr("b3seg.demo.tabletop", lambda: table)
    assert run("demo").status == 0
    before = {path: path.read_bytes() for path in Path("b3seg-demo").iterdir()}
    ran = run("demo teapot")
    assert ran.status == 0 and str(Path("b3seg-demo-2/preview.png")) in ran.out
    assert {"scene.ply", "scene.png", "teapot.ply"} < {path.name for path in Path("b3seg-demo-2").iterdir()}
    assert {path: path.read_bytes() for path in Path("b3seg-demo").iterdir()} == before
    assert run("demo teapot --overwrite --json").json["folder"] == "b3seg-demo"


def test_render_keeps_the_camera_and_never_stretches(run):
    def rendered(options):
        assert run(f"render room.ply --cameras cameras.json --overwrite {options}").status == 0
        with Image.open("room.png") as image:
            return np.asarray(image).astype(int)

    own = rendered("")
    assert own.shape == (60, 80, 3) and own.any()
    assert rendered("--size 40").shape == (30, 40, 3)
    assert np.abs(rendered("--size 120x60")[:, 20:100] - own).mean() < 1
    assert run("render room.ply --cameras cameras.json").status == 2


def test_render_without_a_camera(run, monkeypatch):
    ups = []
    monkeypatch.setitem(vars(b3seg), "overview", lambda scene, up: ups.append(up) or CAMERA)
    assert run("render room.ply --up z -o new/a.png --json").json["width"] == 80
    assert ups == [(0, 0, 1)] and Path("new/a.png").is_file()


def test_info_leaves_broken_rows_out_of_the_bounds(run):
    scene = small_scene()
    scene.means[0] = np.nan
    scene.save("broken.ply")
    facts = run("info broken.ply --json").json
    assert (facts["splats"], facts["undrawable"], facts["sh_degree"], facts["format"]) == (300, 1, 0, "PLY")
    assert facts["bounds"]["max"] == scene.means[1:].max(axis=0).tolist()
    assert "cannot be drawn  1" in run("info broken.ply").out


def test_a_table_keeps_its_text_and_json_has_no_nan(capsys):
    Output().table([["[red]" + "long " * 30, "91.5"]], ["Prompt", "mIoU"])
    assert capsys.readouterr().out.splitlines()[1].split() == ["[red]long", *["long"] * 29, "91.5"]
    Output(as_json=True).done({"spill": float("nan")})
    assert json.loads(capsys.readouterr().out) == {"status": "done", "spill": None}


def test_download_models(run, monkeypatch):
    monkeypatch.setitem(vars(b3seg), "download_models", lambda preset, **_: [Path(preset)])
    assert run("download-models --preset paper --json").json["folders"] == ["paper"]


SHAPE = np.pad(np.ones((16, 16), bool), ((8, 16), (16, 32)))


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("bits.png", Image.fromarray(SHAPE)),
        ("ones.png", Image.fromarray(SHAPE.astype(np.uint8))),
        ("deep.png", Image.fromarray(SHAPE * np.uint16(60000) + np.uint16(300))),
        ("float.tiff", Image.fromarray(SHAPE * np.float32(0.9))),
        ("lossy.jpg", Image.fromarray(SHAPE).convert("RGB")),
        ("opaque.png", Image.fromarray(SHAPE).convert("RGBA")),
        ("palette.png", Image.fromarray(SHAPE[..., None] * np.uint8([128, 0, 0])).quantize()),
        (
            "cut-out.png",
            Image.fromarray(np.where(SHAPE[..., None], (0, 0, 0, 255), (255, 255, 255, 0)).astype("u1")),
        ),
    ],
)
def test_masks_as_people_save_them(name, image):
    image.save(name)
    assert np.array_equal(read_mask(Path(name)), SHAPE)


def test_an_empty_mask():
    Image.new("L", (4, 4)).save("black.png")
    with pytest.raises(b3seg.InputError, match="empty"):
        read_mask(Path("black.png"))


@pytest.mark.parametrize("chunk", [b"IHDR", b"IDAT"])
def test_a_damaged_mask(chunk):
    Image.fromarray(SHAPE).save(path := Path("damaged.png"))
    shorten_chunk(path, chunk)
    with pytest.raises(b3seg.InputError, match="not a whole picture"):
        read_mask(path)


def test_up():
    assert [read_up(text) for text in ("X", "+z", "-1,0.5,0")] == [(1, 0, 0), (0, 0, 1), (-1, 0.5, 0)]


@pytest.mark.parametrize("line", ["", "--version", "segment --help", "refine --help"])
def test_help_imports_nothing_heavy(line):
    ran = python("-X", "importtime", "-m", "b3seg", *line.split(), PYTHONIOENCODING="cp1252")
    assert ran.returncode == 0 and b"b3seg" in ran.stdout
    assert not any(name in ran.stderr for name in (b"torch", b"numba", b"scipy"))


def test_a_legacy_code_page_does_not_crash():
    Path("room.ply").rename("熊.ply")
    ran = python("-m", "b3seg", "render", "熊.ply", "--cameras", "cameras.json", PYTHONIOENCODING="cp1252")
    assert ran.returncode == 0 and b"\\u718a.png" in ran.stdout
