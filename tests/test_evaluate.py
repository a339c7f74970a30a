import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import shorten_chunk
from PIL import Image
from scipy import ndimage

import b3seg
from b3seg.evaluate import Benchmark, evaluate, metrics, run, score, sheet, unit
from b3seg.evaluate.benchmark import bounding_box, deepest_point

# Two discs before a wall. The last splat of "left" hides behind the rest of it.
NAMES = ["background", "left", "right thing"]
MEANS = [(0, 0, 9), (-1, 0, 4), (-1, 0, 4.1), (-1.05, 0, 4.2), (1, 0, 4), (1, 0, 4.1)]
SIZES = [20, 0.4, 0.4, 0.2, 0.3, 0.3]
OPACITIES = np.array([0.9, 0.9, 0.9, 0.2, 0.9, 0.9])
LABELS = np.array([0, 1, 1, 1, 2, 2])
EYES = {"start": (0, 0, -1), "b": (0.3, 0, 0), "a": (0, 0, 0)}


def write_scene(path, rows=slice(None)):
    ones = np.ones(len(MEANS))
    columns = {
        **dict(zip("xyz", np.transpose(MEANS), strict=True)),
        **{f"f_dc_{i}": ones for i in range(3)},
        "opacity": np.log(OPACITIES / (1 - OPACITIES)),
        **{f"scale_{i}": np.log(SIZES) for i in range(3)},
        **{f"rot_{i}": ones for i in range(4)},
    }
    table = np.stack(list(columns.values()), axis=1).astype("<f4")[rows]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(table)}"]
    header += [f"property float {name}" for name in columns]
    path.write_bytes("\n".join([*header, "end_header\n"]).encode() + table.tobytes())


def write_cameras(folder, names=tuple(EYES)):
    lens = {"width": 96, "height": 64, "fx": 80, "fy": 80, "rotation": np.eye(3).tolist()}
    cameras = [{"id": i, "img_name": name, "position": EYES[name], **lens} for i, name in enumerate(names)]
    (folder / "cameras.json").write_text(json.dumps(cameras))


@pytest.fixture
def folder(tmp_path):
    write_scene(tmp_path / "scene.ply")
    write_cameras(tmp_path)
    np.savez(tmp_path / "labels.npz", labels=LABELS, names=NAMES)
    raster = b3seg.Rasteriser(b3seg.load(tmp_path / "scene.ply"))
    cameras = b3seg.load_cameras(tmp_path / "cameras.json")
    for view, label in (("b", 1), ("a", 1), ("b", 2)):
        mask = raster.frame(cameras[view]).blend(np.float32(np.equal(LABELS, label))) > 0.5
        (tmp_path / "masks" / view).mkdir(parents=True, exist_ok=True)
        Image.fromarray(mask).save(tmp_path / "masks" / view / f"{NAMES[label]}.png")
    return tmp_path


def rows(*indices):
    return np.isin(np.arange(len(LABELS)), indices)


# Reading a folder


def test_prompts_and_views_are_sorted_and_hidden_files_ignored(folder):
    (folder / "masks/a/._left.png").write_bytes(b"Finder metadata")
    benchmark = Benchmark.open(folder)
    assert benchmark.prompts == ("left", "right thing")
    assert list(benchmark.masks("left")) == ["a", "b"]
    assert benchmark.truth("right thing").tolist() == rows(4, 5).tolist()


def test_each_setting_gives_only_what_it_allows(folder):
    benchmark = Benchmark.open(folder)
    assert benchmark.request("left", "alone") == {"text": "left"}
    assert benchmark.request("left", "start") == {"text": "left", "camera": benchmark.cameras["start"]}
    box, click = benchmark.request("left", "box"), benchmark.request("left", "click")
    assert box.pop("camera").name == click.pop("camera").name == "a"
    mask = benchmark.masks("left")["a"]
    assert box == {"box": bounding_box(mask)}
    assert click == {"clicks": [deepest_point(mask)]}


def test_box_excludes_far_edges_and_click_keeps_off_the_image_border():
    mask = np.zeros((20, 30), bool)
    mask[:7, 4:11] = True
    mask[15, 25] = True
    assert bounding_box(mask) == (4, 0, 26, 16)
    assert deepest_point(mask) == (7, 3)


def test_a_mask_may_be_larger_than_its_camera(folder):
    path = folder / "masks/b/right thing.png"
    with Image.open(path) as image:
        image.convert("RGB").resize((192, 128)).save(path)
    benchmark = Benchmark.open(folder)
    assert benchmark.request("right thing", "box")["camera"].width == 192
    assert score(benchmark, "right thing", rows(4, 5)).figures["miou"] > 85


def test_camera_names_may_keep_their_image_extension(folder):
    path = folder / "cameras.json"
    path.write_text(path.read_text().replace('"a"', '"a.JPG"'))
    assert Benchmark.open(folder).request("left", "box")["camera"].name == "a.JPG"


def test_another_scene_file_may_stand_in(folder):
    moved = (folder / "scene.ply").rename(folder / "other.ply")
    assert len(Benchmark.open(folder, moved).scene) == len(LABELS)


def delete_masks(folder):
    (folder / "masks").rename(folder / "elsewhere")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (delete_masks, "has no masks"),
        (lambda f: (f / "cameras.json").unlink(), "has no cameras.json"),
        (lambda f: (f / "scene.ply").unlink(), "has no scene.ply"),
        (lambda f: write_cameras(f, ["start", "a"]), "no camera for the masks of b"),
        (lambda f: write_cameras(f, ["a", "b"]), "no camera named 'start'"),
        (lambda f: write_scene(f / "scene.ply", slice(4)), "the scene has 4 splats"),
        (lambda f: (f / "labels.npz").write_bytes(b""), "cannot be read"),
        (lambda f: (f / "labels.npz").write_bytes(b"PK\x03\x04 cut short"), "cannot be read"),
        (lambda f: np.savez(f / "labels.npz", labels=LABELS), "cannot be read"),
        (lambda f: np.savez(f / "labels.npz", labels=LABELS, names=NAMES[:2]), "no splat as 'right thing'"),
        (lambda f: (f / "masks/a/left.png").write_text("text"), "cannot be read as a picture"),
        (lambda f: shorten_chunk(f / "masks/a/left.png", b"IHDR"), "cannot be read as a picture"),
        (lambda f: shorten_chunk(f / "masks/a/left.png", b"IDAT"), "cannot be read as a picture"),
        (lambda f: Image.new("L", (96, 64), 128).save(f / "masks/a/left.png"), "no pixel brighter"),
    ],
)
def test_a_faulty_benchmark_is_refused_before_any_work(folder, fake, damage, message):
    damage(folder)
    with pytest.raises(b3seg.InputError, match=message):
        evaluate(folder)
    assert fake == []


def test_unknown_names_are_refused(folder):
    with pytest.raises(b3seg.InputError, match="not a folder"):
        evaluate(folder / "scene.ply")
    with pytest.raises(b3seg.InputError, match="Use one of: 'left', 'right thing'"):
        evaluate(folder, prompts=["middle"])
    with pytest.raises(b3seg.InputError, match="start, alone, box, click"):
        evaluate(folder, setting="lasso")


# Metrics


def test_iou_counts_elements_or_their_weights():
    first, second = np.array([1, 1, 0, 0], bool), np.array([0, 1, 1, 0], bool)
    assert metrics.iou(first, second) == pytest.approx(100 / 3)
    assert metrics.iou(first, second, np.array([1.0, 6.0, 3.0, 50.0])) == pytest.approx(60)


@pytest.mark.parametrize("shape", [(9, 12), (90, 120), (200, 130)])
def test_the_band_is_what_repeated_erosion_removes(shape):
    mask = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), shape[0] / 8) > 0
    reach = max(1, round(0.02 * math.hypot(*shape)))
    core = ndimage.binary_erosion(mask, np.ones((3, 3)), iterations=reach, border_value=0)
    assert core.any()
    assert np.array_equal(metrics.inner_band(mask), mask & ~core)


def test_boundary_iou_of_nested_squares():
    outer, inner = np.zeros((2, 90, 120), bool)  # the band is 3 pixels wide
    outer[10:50, 10:50] = inner[11:49, 11:49] = True
    assert metrics.boundary_iou(outer, inner) == pytest.approx(100 * (38**2 - 34**2) / (40**2 - 32**2))


def test_the_truth_is_perfect_and_nothing_scores_nothing(folder):
    benchmark = Benchmark.open(folder)
    perfect = {"miou": 100, "mbiou": 100, "iou3d": 100, "residue": 0, "spill": 0}
    empty = {"miou": 0, "mbiou": 0, "iou3d": 0, "residue": 100, "spill": 0}
    assert score(benchmark, "left", rows(1, 2, 3)).figures == pytest.approx(perfect)
    assert score(benchmark, "left", rows()).figures == pytest.approx(empty)


def test_residue_and_spill_come_from_separate_renders(folder):
    benchmark = Benchmark.open(folder)
    selected, truth = rows(1, 2, 4), rows(1, 2, 3)

    def weights(part, view):
        frame = b3seg.Rasteriser(benchmark.scene[part]).frame(benchmark.cameras[view])
        total = np.zeros(len(part))
        total[part] = frame.evidence(np.ones((64, 96), bool))[:, 0]
        return total

    residues, spills = [], []
    for view in "ab":
        whole, rest, alone = (weights(part, view) for part in (rows(*range(6)), ~selected, selected))
        residues.append(100 * rest[truth].sum() / whole[truth].sum())
        spills.append(100 * alone[~truth].sum() / alone.sum())
    figures = score(benchmark, "left", selected).figures
    assert figures["iou3d"] == pytest.approx(100 * 1.8 / 2.9)
    assert figures["residue"] == pytest.approx(np.mean(residues), rel=1e-3)
    assert figures["spill"] == pytest.approx(np.mean(spills), rel=1e-3)


def test_selected_splats_are_hidden_by_the_others(folder):
    assert score(Benchmark.open(folder), "left", rows(2, 3)).figures["miou"] == 0


def test_true_labels_score_full_marks_on_patio(data):
    benchmark = Benchmark.open(data / "scenes" / "patio")
    figures = score(benchmark, "drone", benchmark.truth("drone")).figures
    assert figures == pytest.approx(
        {"miou": 100, "mbiou": 100, "iou3d": 100, "residue": 0, "spill": 0}, abs=0.5
    )


# Whole runs


@pytest.fixture
def fake(monkeypatch):
    """A segmenter that finds "left" exactly and nothing else, on a scripted clock. Gives its calls."""
    calls, clock = [], SimpleNamespace(now=0.0)

    class Segmenter:
        def __init__(self, scene, **options):
            calls.append(options)
            self.scene = scene

        def load_models(self, text=True):
            calls.append({"load text": text})
            clock.now += 100

        def segment(self, text=None, **request):
            calls.append({"text": text, "seed": request["seed"]})
            clock.now += 3 if text == "left" else 1
            if text != "left":
                raise b3seg.NotFound("Nothing matches.")
            return SimpleNamespace(
                mask=rows(1, 2, 3), confidence=np.float32(0.5), views=(1, 2), seconds={"find": 3.0}
            )

    monkeypatch.setitem(vars(b3seg), "Segmenter", Segmenter)  # setattr would import the real one
    monkeypatch.setattr(run, "measure_unit", lambda: 4.0)
    monkeypatch.setattr("b3seg.evaluate.trial.perf_counter", lambda: clock.now)
    return calls


def test_a_run_averages_over_prompts_and_counts_the_unfound(folder, fake):
    lines = []
    result = evaluate(folder, seed=7, progress=lines.append, max_views=3)
    assert fake == [
        {"max_views": 3},
        {"load text": True},
        {"text": "left", "seed": 7},
        {"text": "right thing", "seed": 7},
    ]
    assert lines[-1] == "2/2 right thing (not found): mIoU 0.0 in 1.0 s"
    report = json.loads(json.dumps(result.as_dict(), allow_nan=False))
    left, right = report.pop("prompts").values()
    assert report.pop("cameras") == {"start": "start", "a": "a", "b": "b"}
    assert report == pytest.approx(
        {"miou": 50, "mbiou": 50, "iou3d": 50, "residue": 50, "spill": 0}
        | {"setting": "start", "seed": 7, "unit_seconds": 4, "seconds": 2, "units": 0.5}
        | {"protocol": "b3seg", "pairs": 3}
    )
    assert (left["found"], left["confidence"], left["views"], left["units"]) == (True, 0.5, 2, 0.75)
    assert (left["labelled_views"], left["stage_seconds"]) == (2, {"find": 3})
    assert (right["found"], right["confidence"], right["miou"]) == (False, None, 0)


def test_without_labels_only_the_masks_are_scored(folder, fake):
    (folder / "labels.npz").unlink()
    assert evaluate(folder, prompts=["left"]).table() == (
        ["Prompt (b3seg protocol)", "mIoU", "mBIoU", "Seconds", "U", "Pairs"],
        [[name, "100.0", "100.0", "3.0", "0.8", "2"] for name in ("left", "Mean (median time)")],
    )


def test_a_box_needs_no_text_model(folder, fake):
    evaluate(folder, setting="box")
    assert {"load text": False} in fake


def test_the_sheet_marks_only_the_errors_that_were_made(folder, fake):
    def missed_pixels(prompt):
        image = np.asarray(evaluate(folder, prompts=[prompt]).contact_sheet(), int)[-sheet.CELL[1] :]
        return np.count_nonzero(np.abs(image - sheet.MISS).max(axis=2) < 70)

    assert missed_pixels("left") == 0
    assert missed_pixels("right thing") > 1000


def test_the_unit_is_the_median_pass_after_a_warm_up(monkeypatch):
    passes, clock = iter([50, 1, 9, 2]), SimpleNamespace(now=0)

    def encoder(image):
        assert (image.shape, image.dtype) == ((1, 3, 1024, 1024), torch.float32)
        assert torch.is_inference_mode_enabled()
        clock.now += next(passes)

    monkeypatch.setattr(unit.hub, "load_model", lambda *_: SimpleNamespace(vision_encoder=encoder))
    monkeypatch.setattr(unit, "perf_counter", lambda: clock.now)
    assert unit.measure_unit() == 2
