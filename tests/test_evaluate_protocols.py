"""`b3seg eval` on generated folders of each layout. Its masks are scored again by plain references."""

import json
import shutil
import unicodedata
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import b3seg
from b3seg.cli import main
from b3seg.evaluate import Benchmark, evaluate, run, score_classes
from b3seg.evaluate.classes import pixel_classes

# Two discs before a wall that leaves the picture's corners empty.
MEANS = [(0, 0, 9), (-1, 0, 4), (-1, 0.3, 4.1), (1, 0, 4), (1.3, 0, 4.1)]
SIZES = [1.5, 0.4, 0.4, 0.3, 0.3]
TRUE = {"wall": [0], "Red ball": [1, 2], "thé no. 5": [3, 4]}
FOUND = {"wall": [0], "Red ball": [1], "thé no. 5": [3, 4]}
SCENE = "trained/point_cloud/iteration_30000/point_cloud.ply"


def camera(x, width=96, height=64):
    return b3seg.Camera(96, 64, 80, 80, 48, 32, np.array([x, 0.0, 0.0]), np.eye(3)).resized(width, height)


def weights(x, *size):
    """[H, W, 3]: how much each true object shows."""
    frame = b3seg.Rasteriser(b3seg.load(SCENE)).frame(camera(x, *size))
    return frame.blend(np.stack([np.isin(range(5), rows) for rows in TRUE.values()], axis=1))


def save(path, mask, mode="L"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(mask).convert(mode).save(path)


def write_model(folder, xs, width, height):
    (model := folder / "sparse/0").mkdir(parents=True, exist_ok=True)
    focal = 80 * width / 96
    (model / "cameras.txt").write_text(f"1 SIMPLE_PINHOLE {width} {height} {focal} {width / 2} {height / 2}")
    lines = (f"{number} 1 0 0 0 {-x} 0 0 1 {name}\n\n" for number, (name, x) in enumerate(xs.items()))
    (model / "images.txt").write_text("".join(lines))


@pytest.fixture(autouse=True)
def trained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ones = np.ones((5, 4), np.float32)
    scales = np.log(np.float32(SIZES))[:, None] * ones[:, :3]
    splats = b3seg.Splats(np.float32(MEANS), scales, ones, 3 * ones[:, 0], ones[:, :3], np.zeros((5, 3, 0)))
    Path(SCENE).parent.mkdir(parents=True)
    b3seg.Scene.from_splats(splats).save(SCENE)


@pytest.fixture(autouse=True)
def fake(monkeypatch):
    """Finds `found`, by its words or by the splat pointed at, and notes its options and requests."""
    notes = SimpleNamespace(found=dict(FOUND), options=None, requests=[])

    class Segmenter:
        def __init__(self, scene, **options):
            self.scene, notes.options = scene, options

        def load_models(self, text):
            pass

        def segment(self, text=None, **request):
            notes.requests.append({"text": text, **request})
            if text is None:
                point = np.reshape(request.get("box") or request["clicks"], (-1, 2)).mean(axis=0)
                row = np.linalg.norm(request["camera"].project(self.scene.means)[0] - point, axis=1).argmin()
                text = next(name for name, rows in TRUE.items() if row in rows)
            if text not in notes.found:
                raise b3seg.NotFound("Nothing matches.")
            return b3seg.Selection.from_mask(self.scene, notes.found[text], text)

    monkeypatch.setitem(vars(b3seg), "Segmenter", Segmenter)
    monkeypatch.setattr(run, "measure_unit", lambda: 1.0)
    return notes


@pytest.fixture
def lerf():
    """As in the real teatime, test view 1 has no masks. One prompt lacks a view, and the masks are large."""
    folder = Path("lerf")
    xs = {"test_2.jpg": 0.6, "frame_2.jpg": 0.1, "test_0.jpg": -0.4, "frame_1.jpg": 0.2, "test_1.jpg": 0}
    write_model(folder, xs, 96, 64)
    (folder / "images_train").mkdir()
    for name in ("frame_1.png", "frame_2.JPG", ".DS_Store"):
        (folder / "images_train" / name).touch()
    for view, index in ((0, 1), (2, 1), (2, 2)):
        grey = np.uint8(255 * weights(xs[f"test_{view}.jpg"], 192, 128)[..., index])
        save(folder / f"test_mask/{view}/{list(TRUE)[index]}.png", grey, "RGB" if view else "L")
    return folder


@pytest.fixture
def ovs():
    """The masks are RGBA with soft edges, at a size that is no multiple of 8."""
    folder, xs, (width, height) = Path("ovs"), [0.2, -0.4, 0, 0.6], (390, 260)
    folder.mkdir()
    rows = [[0, 1, 0, x, height, 1, 0, 0, 0, width, 0, 0, -1, 0, 325, 1, 10] for x in xs]
    np.save(folder / "poses_bounds.npy", np.array(rows, float))
    for view in (1, 3):
        classes = (weights(xs[view], width, height) + np.array([0.01, 0, 0])).argmax(axis=2)
        for index, name in enumerate(TRUE):
            grey = ndimage.uniform_filter(np.uint8(255 * (classes == index)), 2)
            save(folder / f"segmentations/{view:02}/{name}.png", grey, "RGBA")
    (folder / "segmentations/classes.txt").write_text("\n".join(TRUE), encoding="utf-8")
    return folder


@pytest.fixture
def own():
    (folder := Path("own")).mkdir()
    shutil.copy(SCENE, folder / "scene.ply")
    lens = {"width": 96, "height": 64, "fx": 80, "fy": 80, "rotation": np.eye(3).tolist()}
    cameras = [{"img_name": name, "position": [x, 0, 0], **lens} for name, x in (("start", 0), ("a", 0.3))]
    (folder / "cameras.json").write_text(json.dumps(cameras))
    for index, name in enumerate(TRUE):
        save(folder / f"masks/a/{name}.png", weights(0.3)[..., index] > 0.5)
    return folder


@pytest.fixture
def command(capsys):
    def command(folder, *options, status=0):
        assert main(["eval", str(folder), "--scene", "trained", "--json", *options]) == status
        return json.loads(capsys.readouterr().out)

    return command


def grey(path, size=None):
    with Image.open(path) as image:
        return np.array(image.convert("L").resize(size or image.size, Image.Resampling.NEAREST))


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*.png"))


def lerf_mask_reference(truths, predictions):
    def band(mask):
        steps = max(1, round(0.02 * np.hypot(*mask.shape)))
        return mask ^ ndimage.binary_erosion(mask, np.ones((3, 3)), steps)

    scores = {}
    for path in truths.glob("*/*.png"):
        a, b = grey(path) > 128, grey(predictions / path.relative_to(truths)) > 128
        pairs = (a, b), (band(a), band(b))
        scores.setdefault(path.stem, []).append([(x & y).sum() / (x | y).sum() for x, y in pairs])
    return 100 * np.mean([np.mean(views, axis=0) for views in scores.values()], axis=0)


def ovs_reference(folder, predictions):
    height, width = (int(side / 8) for side in np.load(folder / "poses_bounds.npy")[0, [4, 9]])
    ious, accuracies = [], []
    for view in (folder / "segmentations").glob("[0-9]*"):
        a = np.array([grey(view / f"{name}.png", (width, height)) // 255 for name in TRUE])
        b = np.array([grey(predictions / view.name / f"{name}.png") / 255 for name in TRUE])
        assert (b.sum(axis=0) == 1).all()
        ious += [(x * y).sum() / max(1, np.maximum(x, y).sum()) for x, y in zip(a, b, strict=True)]
        accuracies.append((a == b).all(axis=0).mean())
    return 100 * np.mean(ious), 100 * np.mean(accuracies)


# LERF-Mask


def test_lerf_mask_views_count_the_cameras_outside_training(lerf, fake, command):
    result = command(lerf, "--policy", "cameras", "--seed", "4", "--max-views", "2")
    assert result["cameras"] == {"start": "frame_1.jpg", "0": "test_0.jpg", "2": "test_2.jpg"}
    assert result["prompts"]["thé no. 5"]["miou"] > 98
    assert {(each["camera"].name, each["seed"]) for each in fake.requests} == {("frame_1.jpg", 4)}
    assert [each.name for each in fake.options["cameras"]] == ["frame_1.jpg", "frame_2.jpg"]
    assert fake.options["max_views"] == 2


@pytest.mark.parametrize("lost", [None, "thé no. 5"])
def test_lerf_mask_scores_are_those_of_the_written_masks(lerf, fake, command, lost):
    fake.found.pop(lost, None)
    result = command(lerf, "-o", "out")
    assert (result["protocol"], result["pairs"]) == ("LERF-Mask", 3)
    assert files("out/masks") == files(lerf / "test_mask")
    reference = lerf_mask_reference(lerf / "test_mask", Path("out/masks"))
    assert (result["miou"], result["mbiou"]) == pytest.approx(reference)
    assert np.unique(grey("out/masks/2/thé no. 5.png")).tolist() == ([0] if lost else [0, 255])
    assert {"status": "done", **json.loads(Path("out/results.json").read_text())} == result


def test_an_empty_true_mask_scores_0_and_is_not_pointed_at(lerf, fake, command):
    for path in ("0/Red ball.png", "0/thé no. 5.png"):
        save(lerf / "test_mask" / path, np.zeros((128, 192), bool))
    del fake.found["thé no. 5"]
    assert command(lerf, "-o", "out")["prompts"]["thé no. 5"]["miou"] == 0
    assert Benchmark.open(lerf, SCENE).request("Red ball", "click")["camera"].name == "test_2.jpg"


# 3D-OVS


@pytest.mark.parametrize("lost", [None, "Red ball", "wall"])
def test_ovs_scores_are_those_of_the_written_masks(ovs, fake, command, lost):
    fake.found.pop(lost, None)
    result = command(ovs, "-o", "out")
    assert (result["protocol"], result["pairs"], "mbiou" in result) == ("3D-OVS", 6, False)
    assert result["cameras"] == {"start": "00", "01": "01", "03": "03"}
    assert (result["miou"], result["accuracy"]) == pytest.approx(ovs_reference(ovs, Path("out/masks")))
    assert [name for name, each in result["prompts"].items() if each["miou"] == 0] == [lost] * bool(lost)


def test_true_selections_score_high_although_corners_are_empty(ovs, fake):
    assert weights(0.6, 48, 32).sum(axis=2).min() == 0
    fake.found = TRUE
    assert evaluate(ovs, scene=SCENE).figures["accuracy"] > 95


def test_a_backdrop_that_swallows_an_object_loses_it(ovs, fake):
    expected = evaluate(ovs, scene=SCENE).figures
    fake.found["wall"] = [0, 3, 4]
    assert evaluate(ovs, scene=SCENE).figures == expected


def test_nothing_found_scores_0(ovs, fake):
    fake.found = {}
    assert evaluate(ovs, scene=SCENE).figures["miou"] == 0


def test_one_prompt_still_has_its_rivals(ovs):
    whole, one = (evaluate(ovs, scene=SCENE, prompts=prompts) for prompts in ((), ["wall"]))
    miou, accuracy = whole.trials[-1].score.figures["miou"], whole.accuracy
    header, rows = one.table()
    assert header == ["Prompt (3D-OVS protocol)", "mIoU", "Accuracy", "Seconds", "U", "Pairs"]
    assert [(*row[:3], row[-1]) for row in rows] == [
        ("wall", f"{miou:.1f}", "", "2"),
        ("Mean (median time)", f"{miou:.1f}", f"{accuracy:.1f}", "2"),
    ]


def test_a_pixel_goes_to_the_heaviest_class_or_follows_the_nearest():
    row = np.array([[[0, 0], [0.1, 0.2], [0.5, 0.5], [0, 0], [1e-3, 0]]])
    assert pixel_classes(row).tolist() == [[1, 1, 1, 0, 0]]
    assert pixel_classes(np.zeros((1, 2, 3))).tolist() == [[0, 0]]


def test_probabilities_decide_where_no_class_selects_a_splat(ovs):
    benchmark = Benchmark.open(ovs, SCENE)
    found = {name: b3seg.Selection.from_mask(benchmark.scene, rows) for name, rows in TRUE.items()}
    unsure = {
        name: replace(each, marks=replace(marks, chosen=~marks.chosen, probability=marks.probability / 4))
        for name, each in found.items()
        for marks in [each.marks]
    }
    assert score_classes(benchmark, unsure)[1] == score_classes(benchmark, found)[1]


def test_score_classes_refuses_other_layouts_and_prompts(ovs, lerf):
    with pytest.raises(b3seg.InputError, match="not a 3D-OVS folder"):
        score_classes(Benchmark.open(lerf, SCENE), {})
    benchmark = Benchmark.open(ovs, SCENE)
    with pytest.raises(b3seg.InputError, match="no masks for 'sky'"):
        score_classes(benchmark, {"sky": b3seg.Selection.from_mask(benchmark.scene, [0])})


def test_classes_may_be_saved_by_any_editor(ovs):
    text = unicodedata.normalize("NFD", "\ufeffWALL \r\n\r\n Red ball\r\nthé\u00a0no. 5\r\nRed ball\r\n\r\n")
    (ovs / "segmentations/classes.txt").write_bytes(text.encode())
    listed = Benchmark.open(ovs, SCENE).mask_files
    assert list(listed)[:2] == ["Red ball", "WALL"]
    assert [views["03"].stem for views in listed.values()] == ["Red ball", "wall", "thé no. 5"]


def test_a_colmap_model_gives_the_poses_but_not_the_size(ovs):
    write_model(ovs, {f"IMG_{x}.jpg": x for x in (8, 7, 6, 5)}, 96, 64)
    found = Benchmark.open(ovs, SCENE).cameras["01"]
    assert (found.name, found.position[0], found.width, found.height) == ("IMG_6.jpg", 6, 48, 32)


def test_the_real_sofa_is_read(data):
    benchmark = Benchmark.open(data / "cameras/sofa", data / "scenes/sofa/scene.ply")
    assert (len(benchmark.prompts), len(benchmark.reconstruction_cameras)) == (6, 28)
    assert list(benchmark.cameras) == ["start", "02", "04", "10", "15", "22"]
    assert benchmark.masks("Gundam")["02"].shape == (384, 512)
    assert benchmark.masks("Gundam")["02"].sum() == pytest.approx(472479 / 64, rel=0.01)


# Every layout


@pytest.mark.parametrize("layout", ["own", "lerf", "ovs"])
@pytest.mark.parametrize("setting", ["alone", "box", "click"])
def test_each_setting_works(request, command, layout, setting):
    folder = request.getfixturevalue(layout)
    result = command(folder, "--setting", setting, "--prompt", "thé no. 5")
    assert result["miou"] > 75 and "start" not in result["cameras"]


def resave(paths, change):
    for path in paths:
        save(path, change(grey(path)))


@pytest.mark.parametrize(
    ("layout", "damage", "message"),
    [
        ("lerf", lambda f: resave(f.rglob("Red ball.png"), lambda mask: mask // 255), "has a white pixel"),
        ("ovs", lambda f: resave(f.rglob("wall.png"), lambda mask: mask // 255), "has a white pixel"),
        ("lerf", lambda f: resave([f / "test_mask/0/Red ball.png"], np.transpose), "Turn the mask"),
        ("ovs", lambda f: resave([f / "segmentations/03/wall.png"], np.transpose), "Turn the mask"),
        ("lerf", lambda f: shutil.rmtree(f / "images_train"), "holds no image of the COLMAP model"),
        ("lerf", lambda f: shutil.rmtree(f / "sparse"), "no such file"),
        ("lerf", lambda f: (f / "test_mask/2").rename(f / "test_mask/3"), "among the 3 cameras"),
        ("ovs", lambda f: (f / "segmentations/01").rename(f / "segmentations/one"), "one names no camera"),
        ("ovs", lambda f: (f / "segmentations/03/wall.png").unlink(), "03 has no masks named 'wall.png'"),
        ("ovs", lambda f: (f / "segmentations/03/wall.png").write_text("x"), "cannot be read as a picture"),
        ("ovs", lambda f: (f / "segmentations/classes.txt").write_text("../01/wall"), "no masks named"),
        ("ovs", lambda f: (f / "segmentations/classes.txt").write_text("\n"), "names no class"),
        ("ovs", lambda f: (f / "segmentations/classes.txt").write_text("wall", "utf-16"), "as UTF-8"),
        ("ovs", lambda f: (f / "segmentations/classes.txt").unlink(), "classes.txt"),
        ("ovs", lambda f: write_model(f, {"0.jpg": 0}, 96, 64), "has 1 cameras and poses_bounds.npy has 4"),
    ],
)
def test_a_faulty_folder_is_refused_before_any_work(request, fake, command, layout, damage, message):
    damage(folder := request.getfixturevalue(layout))
    assert message in command(folder, "-o", "out", status=2)["message"]
    assert fake.options is None and not Path("out").exists()


def test_a_foreign_folder_needs_a_scene(lerf):
    with pytest.raises(b3seg.InputError, match=r"is a LERF-Mask folder.* --scene"):
        evaluate(lerf)


def test_the_table_names_the_protocol(own, capsys):
    assert main(["eval", str(own)]) == 0
    out, err = capsys.readouterr()
    assert "b3seg protocol" in out and out.split()[-1] == "3" and "-o DIR" in err


def test_a_result_is_replaced_whole_and_only_when_asked(own, fake, command):
    result = command(own, "-o", "out")
    assert (result["miou"], result["mbiou"]) == pytest.approx(
        lerf_mask_reference(own / "masks", Path("out/masks"))
    )
    for name in ("results.json", "contact-sheet.png"):
        Path("out", name).unlink()
    fake.options = None
    assert "--overwrite" in command(own, "-o", "out", status=2)["message"] and fake.options is None
    command(own, "-o", "out", "--overwrite", "--prompt", "wall")
    assert files("out") == ["contact-sheet.png", "masks/a/wall.png"]


def test_a_failed_write_leaves_nothing(lerf, command, monkeypatch):
    def save_unless_last(image, path):
        if path.name.startswith("th"):
            raise OSError("No space left")
        path.touch()

    monkeypatch.setattr(Image.Image, "save", save_unless_last)
    assert "No space left" in command(lerf, "-o", "out", status=2)["message"]
    assert not Path("out").exists()


@pytest.mark.parametrize(("layout", "truths"), [("own", "masks"), ("lerf", "test_mask")])
def test_results_may_go_into_the_benchmark_and_never_replace_its_masks(request, command, layout, truths):
    folder = request.getfixturevalue(layout)
    before = {path: path.read_bytes() for path in (folder / truths).rglob("*.png")}
    first, second = (command(folder, "-o", str(folder), "--overwrite") for _ in range(2))
    assert first["miou"] == second["miou"] < 99 and (folder / "results.json").is_file()
    assert all(path.read_bytes() == content for path, content in before.items())


@pytest.mark.parametrize("scene", ["scene.ply", "kept-elsewhere.ply"])
def test_another_benchmarks_masks_are_never_replaced(own, lerf, command, scene):
    (own / "scene.ply").rename(own / scene)
    save(theirs := own / "masks/0/Red ball.png", np.ones((8, 8), bool))
    for _ in range(2):
        command(lerf, "-o", str(own), "--overwrite")
    assert grey(theirs).shape == (8, 8) and not (own / "masks/2").exists()


def test_masks_written_beside_a_trainers_cameras_are_renewed(own, lerf, fake, command):
    shutil.copy(own / "cameras.json", "trained")
    command(lerf, "-o", "trained")
    assert grey(mine := Path("trained/masks/0/Red ball.png")).any()
    del fake.found["Red ball"]
    command(lerf, "-o", "trained", "--overwrite")
    assert not grey(mine).any()


@pytest.mark.parametrize("extras", [["scene.ply"], ["scene.ply", "cameras.json"]])
def test_results_beside_a_scene_are_never_taken_for_the_truth(own, lerf, command, extras):
    for name in extras:
        shutil.copy(own / name, lerf)
    assert [command(lerf, "-o", str(lerf), "--overwrite")["protocol"] for _ in range(2)] == ["LERF-Mask"] * 2
