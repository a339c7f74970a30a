import gzip

import numpy as np
import pytest
from conftest import random_splats
from ply_files import columns_of, ply_bytes

from b3seg import Camera, render
from b3seg.errors import InputError
from b3seg.formats import TARGETS
from b3seg.scene import Scene, load


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ply", None, "no such file"),
        ("a" * 300, None, "Check the path"),
        ("a.ply", b"", "file is empty"),
        ("a.ply", b"<html>", "not a splat file"),
        ("a.ply.gz", gzip.compress(b"ply"), "gzip file, but not SPZ"),
        ("a.spz", b"NGSP", "truncated"),
        ("a.glb", b"glTF", "truncated"),
    ],
)
def test_unusable_files(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load(tmp_path / name)


def test_folders(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        load(tmp_path)


@pytest.mark.parametrize("layout", ["point_cloud/iteration_{}/point_cloud.ply", "ply/point_cloud_{}.ply"])
def test_a_trainers_folder_stands_for_its_last_snapshot(tmp_path, layout):
    for count, iteration in enumerate((30000, 7000), 1):
        Scene.from_splats(random_splats(count)).save(tmp_path / "[run 9]" / layout.format(iteration))
    (tmp_path / "[run 9]" / "meta.json").write_text("{}")
    scene = load(tmp_path / "[run 9]")
    assert len(scene) == 1 and scene.was_read_from(tmp_path / "[run 9]" / layout.format(30000))


@pytest.mark.parametrize(
    ("notes", "filtered", "variance"),
    [
        ([], False, 0),
        ([], True, 0.1),
        (["SplatRenderMode: default"], True, 0),
        (["splatrendermode: MIP"], False, 0.1),
        (["SplatRenderMode: 2dgs", "postshot.anti_aliasing=1", "mine"], False, 0.1),
        (["SplatRenderMode: mip", "postshot.anti_aliasing=0"], False, 0),
        (["SplatRenderMode: mip", "SplatRenderMode: other"], False, 0.1),
        (["Antialiasing variance: 0.3"], False, 0.3),
    ],
)
def test_the_last_render_mode_wins(tmp_path, notes, filtered, variance):
    columns = columns_of(random_splats(3)) | ({"filter_3D": np.zeros(3)} if filtered else {})
    (tmp_path / "a.ply").write_bytes(ply_bytes({"vertex": columns}, notes=[f"comment {n}" for n in notes]))
    assert load(tmp_path / "a.ply")[1:].antialiasing == variance


@pytest.mark.parametrize("name", ["赤い 椅子.PLY", "download", "a.compressed.ply", "a.splat"])
def test_content_decides_the_format(tmp_path, name):
    (tmp_path / name).write_bytes(ply_bytes({"vertex": columns_of(random_splats(3))}))
    assert load(str(tmp_path / name)).format == "PLY"


@pytest.mark.parametrize(
    ("name", "format", "message"),
    [("a", None, "End its name"), ("a.ksplat", None, "End its name"), ("a.ply", "spz", "ends in .spz")],
)
def test_the_name_must_fit_a_format(tmp_path, name, format, message):
    with pytest.raises(InputError, match=message):
        Scene.from_splats(random_splats(3)).save(tmp_path / name, format=format)
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore:Ignoring")
@pytest.mark.parametrize("encoding", ["binary_little_endian", "ascii"])
def test_random_damage_is_refused_or_survives_a_save(tmp_path, encoding):
    intact = np.frombuffer(ply_bytes({"vertex": columns_of(random_splats(3))}, encoding), np.uint8)
    rng = np.random.default_rng(0)
    refused = 0
    for trial in range(100):
        damaged, path = intact.copy(), tmp_path / f"{trial}.ply"
        damaged[rng.integers(len(intact))] = rng.choice(list(b"\0\n\r 09-e\xff"))
        path.write_bytes(damaged.data)
        try:
            scene = load(path)
        except InputError:
            refused += 1
            continue
        scene.save(path.with_suffix(".copy.ply"))
        assert load(path.with_suffix(".copy.ply")).fingerprint == scene.fingerprint
    assert 0 < refused < 100


@pytest.mark.parametrize("by_comment", [False, True])
@pytest.mark.parametrize("format", TARGETS)
def test_2dgs_is_kept_or_its_loss_is_told(tmp_path, format, by_comment):
    columns, notes = columns_of(random_splats(5)), ["comment SplatRenderMode: 2dgs"] * by_comment
    if not by_comment:
        del columns["scale_2"]
    (tmp_path / "in").write_bytes(ply_bytes({"vertex": columns}, notes=notes))
    part = load(tmp_path / "in")[1:]
    part.save(path := tmp_path / f"out{TARGETS[format].ending}", format=format, warn=False)
    back = load(path)
    assert part.are_discs and back.are_discs != ("2DGS" in (part.losses(format) or ""))
    assert format != "compressed-ply" or back.comments == ("SplatRenderMode: 2dgs",)


def test_a_2dgs_comment_makes_the_third_scale_idle(tmp_path):
    columns, camera = columns_of(random_splats(50)), Camera.look_at((0, -3, 1), (0, 0, 0), (0, 0, 1))
    (tmp_path / "a").write_bytes(ply_bytes({"vertex": columns}, notes=["comment SplatRenderMode: 2dgs"]))
    del columns["scale_2"]
    (tmp_path / "b").write_bytes(ply_bytes({"vertex": columns}))
    told, flat = (render(load(tmp_path / name), camera.fitted(96)) for name in "ab")
    assert flat.max() > 0.5 and np.abs(told - flat).max() < 0.01
