import json
import shutil
import struct
import tracemalloc
import zipfile
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from conftest import random_splats
from PIL import Image
from ply_files import ARRAYS, assert_same_splats
from quantised import assert_close, saved

from b3seg.errors import InputError
from b3seg.scene import load

TOLERANCES = {"means": 1e-4, "log_scales": 0.1, "wxyz": 0.01, "sh_dc": 0.1, "sh_rest": 0.02}


def unpacked(splats, folder):
    saved(splats, folder.with_suffix(".sog"))
    shutil.unpack_archive(folder.with_suffix(".sog"), folder, "zip")
    return folder


def zipped(folder, method=zipfile.ZIP_DEFLATED, prefix=""):
    with zipfile.ZipFile(path := folder.with_name("again.SOG"), "w", method) as archive:
        for file in folder.rglob("*"):
            archive.write(file, prefix + file.relative_to(folder).as_posix())
    return path


def edit(path, **changes):
    meta = json.loads(path.read_text())
    for key, value in changes.items():
        meta[key] = meta[key] | value if isinstance(value, dict) and key in meta else value
    path.write_text(json.dumps(meta))


def webp(pixels):
    Image.fromarray(np.uint8(pixels)).save(file := BytesIO(), "WEBP", lossless=True, exact=True, method=0)
    return file.getvalue()


def pixels_of(path, count=100):
    return np.asarray(Image.open(path).convert("RGBA")).reshape(-1, 4)[:count]


def assert_refused(path, message, **options):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            load(path, **options)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.fixture
def folder(tmp_path):
    return unpacked(random_splats(100, sh_degree=1), tmp_path / "赤い scene")


@pytest.fixture
def streamed(tmp_path):
    """Level 0 is absent. Level 1 is all of one chunk and two runs of another; level 2 is the rest of that."""
    root = tmp_path / "streamed"
    for name, count, degree in (("a", 30, 0), ("b", 50, 2), ("env", 5, 1)):
        unpacked(random_splats(count, count, degree), root / name)

    def leaf(**levels):
        keys = ("file", "offset", "count")
        return {"lods": {key[1:]: dict(zip(keys, span, strict=True)) for key, span in levels.items()}}

    inner = [leaf(_1=(2, 40, 10), _2=(2, 10, 30)), leaf(_1=(1, 0, 20), _0=(0, 0, 99))]
    tree = {"children": [leaf(_1=(1, 20, 10)), {"children": inner}, leaf(_1=(2, 0, 10))]}
    names = ["gone/meta.json", "a/meta.json", "b/meta.json"]
    meta = {"lodLevels": 3, "filenames": names, "environment": "env/meta.json", "tree": tree}
    (root / "lod-meta.json").write_text(json.dumps(meta))
    return root


@pytest.mark.parametrize(
    ("name", "level", "decoded", "format"),
    [
        ("scene_v2.sog", None, "sog_v2", "SOG v2"),
        ("scene_v3.sog", None, "sog_v3", "SOG v3"),
        ("sog_v3_folder", None, "sog_v3_folder", "SOG v3"),
        ("lod", None, "lod_0", "streamed SOG"),
        ("lod/lod-meta.json", 1, "lod_1", "streamed SOG"),
    ],
)
def test_matches_splat_transform(data, name, level, decoded, format):
    ours, theirs = load(data / "formats" / name, level=level), load(data / f"formats/decoded/{decoded}.ply")
    assert ours.format == format
    for array in ARRAYS:
        array = "opacities" if array == "opacity_logits" else array
        np.testing.assert_allclose(getattr(ours, array), getattr(theirs, array), 1e-6, 1e-6, err_msg=array)


@pytest.mark.parametrize(
    ("name", "count"), [("bonsai.sog", 271123), ("pencil-box", 174724), ("fire-pit", 561997)]
)
def test_captures_open(data, name, count):
    scene = load(data / "captures" / name)
    assert (len(scene), scene.drawable.all()) == (count, True)


@pytest.mark.parametrize(("count", "degree"), [(0, 1), (1, 3), (2, 0), (65, 2), (3000, 3), (70_000, 0)])
def test_round_trip(tmp_path, count, degree):
    splats = replace(random_splats(count, count, degree), antialiasing=0.1 * (count % 2))
    splats.opacity_logits[:2] = [np.inf, -np.inf][:count]
    scene = saved(splats, tmp_path / "out.sog")
    assert (scene.format, scene.antialiasing) == ("SOG v2", splats.antialiasing)
    assert_close(scene, splats, **TOLERANCES)


def test_a_second_trip_keeps_scales_and_colours_exactly(tmp_path):
    part = saved(random_splats(3000, sh_degree=2), tmp_path / "first.sog")[::2]
    part.save(tmp_path / "second.sog", warn=False)
    assert_close(
        load(tmp_path / "second.sog"), part, means=1e-4, log_scales=0, sh_dc=0, sh_rest=0, opacities=0
    )


def test_outliers_flat_axes_and_broken_values_spoil_no_others(tmp_path):
    splats = random_splats(600, sh_degree=1)
    splats.means[0], splats.means[1], splats.sh_dc[2, 0] = np.nan, (1e6, -1e6, 0), 1e30
    splats.log_scales[5:100, 2], splats.sh_rest[4, 0] = -np.inf, (np.nan, np.inf, 0)
    scene = saved(splats, tmp_path / "out.sog")
    np.testing.assert_allclose(scene.means[scene.means[:, 0].argmax()], (1e6, -1e6, 0), rtol=1e-6, atol=1e-4)
    splats.log_scales[5:100, 2], splats.sh_rest[4, 0], splats.sh_dc[2, 0] = -20, (0, 1e4, 0), 1e4
    expected = replace(splats, **{name: getattr(splats, name)[2:] for name in ARRAYS})
    assert_close(scene[scene.means[:, 0] < 100], expected, **TOLERANCES | {"means": 5e-4})


def test_discs_stay_discs(tmp_path):
    splats = random_splats(50)
    splats.log_scales[:, 2] = -np.inf
    assert np.isneginf(saved(splats, tmp_path / "out.sog").log_scales[:, 2]).all()


def test_every_container_gives_the_same_scene(folder):
    expected = load(folder.with_suffix(".sog"))
    (folder / "meta.json").write_bytes(b"\xef\xbb\xbf\n" + (folder / "meta.json").read_bytes())
    for path in (folder, folder / "meta.json", zipped(folder, prefix="inner/")):
        assert_same_splats(load(path), expected)
    assert load(folder).was_read_from(folder / "sh0.webp")


def test_version_1_interpolates_bounds(folder):
    meta = json.loads((folder / "meta.json").read_text())
    del meta["version"], meta["count"]
    meta["means"]["shape"] = [100, 3]
    meta["scales"] = {"mins": [-3, -4, -5], "maxs": [0, 0, 0], "files": ["scales.webp"]}
    meta["sh0"] = {"mins": [0, 0, 0, -9], "maxs": [1, 2, 3, 9], "files": ["sh0.webp"]}
    meta["shN"] = {"mins": -1, "maxs": 1, "files": meta["shN"]["files"]}
    (folder / "meta.json").write_text(json.dumps(meta))
    scene, (scales, sh0) = (
        load(folder),
        (pixels_of(folder / name) / 255 for name in ("scales.webp", "sh0.webp")),
    )
    palette = pixels_of(folder / "shN_centroids.webp", 300).reshape(100, 3, 4)[:, :, :3] / 127.5 - 1
    np.testing.assert_allclose(scene.log_scales, (scales[:, :3] - 1) * [3, 4, 5], atol=1e-6)
    np.testing.assert_allclose(np.c_[scene.sh_dc, scene.opacity_logits + 9], sh0 * [1, 2, 3, 18], atol=1e-5)
    np.testing.assert_allclose(
        scene.sh_rest, palette[pixels_of(folder / "shN_labels.webp")[:, 0]].mT, atol=1e-6
    )


def test_an_old_codebook_may_start_with_null(folder):
    edit(folder / "meta.json", scales={"codebook": [None, *range(-254, 1)]})
    assert load(folder).log_scales.min() == pytest.approx(-255, abs=0.01)


@pytest.mark.parametrize("name", ["out.ply", "out.compressed.ply"])
def test_no_ply_is_written_with_a_header_too_long_to_read(folder, tmp_path, name):
    edit(folder / "meta.json", comments=["a" * (1 << 20)])
    with pytest.raises(InputError, match="comments do not fit"):
        load(folder).save(tmp_path / name)


def test_blind_fields_are_carried_into_a_ply(folder, tmp_path):
    labels = np.arange(100) * 600
    (folder / "b.webp").write_bytes(webp(np.c_[labels & 255, labels >> 8, range(100), [0] * 100][None]))
    fields = [{"name": "label", "type": "u16"}, {"name": "heat", "type": "unorm8", "range": [1, 511]}]
    edit(folder / "meta.json", version=3, blind=[{"files": ["b.webp"], "fields": fields}], comments=["a\nb"])
    load(folder)[::2].save(tmp_path / "out.ply")
    scene = load(tmp_path / "out.ply")
    assert (scene.extra_columns, scene.comments) == (("label", "heat"), ("a", "b"))
    stored = np.frombuffer((tmp_path / "out.ply").read_bytes().split(b"end_header\n")[1], "(26,)<f4,<i4,<f4")
    np.testing.assert_allclose([stored["f1"], stored["f2"]], [labels[::2], 1 + 2 * np.arange(0, 100, 2)])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 4}, "version 4"),
        ({"version": [2]}, r"version \[2\]"),
        ({"count": 145}, "holds only 144"),
        ({"count": 150_000_000}, "holds only 144"),
        ({"count": 10**12}, "may hold"),
        ({"count": -1}, "'count'.*not valid"),
        ({"quats": None}, "'quats'.*missing"),
        ({"means": {"mins": [0, 0, "0"]}}, "'means.mins'"),
        ({"means": {"mins": [0, 0, 10**400]}}, "'means.mins'"),
        ({"sh0": {"codebook": []}}, "'sh0.codebook'"),
        ({"sh0": {"files": ["gone.webp"]}}, "'gone.webp' is missing"),
        ({"sh0": {"files": ["a\0b"]}}, "is missing"),
        ({"sh0": {"files": ["meta.json"]}}, "not WebP"),
        ({"shN": {"bands": 2}}, "wrong size"),
        ({"shN": {"count": 129}}, "wrong size"),
        *(
            ({"sh0": {"files": [name]}}, "outside its folder")
            for name in ("../sh0.webp", "a/../../sh0.webp", "..\\sh0.webp", "/sh0.webp", "C:sh0.webp")
        ),
    ],
)
def test_bad_meta_is_refused(folder, changes, message):
    edit(folder / "meta.json", **changes)
    assert_refused(folder, message)
    assert_refused(zipped(folder), message)


def test_a_link_out_of_the_folder_is_refused(folder, tmp_path):
    outside = (folder / "sh0.webp").rename(tmp_path / "sh0.webp")
    try:
        (folder / "sh0.webp").symlink_to(outside)
    except OSError:
        pytest.skip("links are not allowed here")
    assert_refused(folder, "outside its folder")


@pytest.mark.parametrize("side", [5000, 16384])
def test_an_image_bomb_is_refused(folder, side):
    content = bytearray(webp(np.zeros((4, 4, 3))))
    content[21:25] = struct.pack("<I", (side - 1) | (side - 1) << 14)
    (folder / "sh0.webp").write_bytes(content)
    assert_refused(folder, "far larger")


def test_blank_images_cannot_stand_for_millions_of_splats(folder):
    blank = webp(np.zeros((1200, 1200, 3)))
    for path in folder.glob("*.webp"):
        path.write_bytes(blank)
    edit(folder / "meta.json", count=1200**2, shN=None)
    assert_refused(folder, "splats in only")


@pytest.mark.parametrize("name", ["sh0.webp", "meta.json"])
def test_a_zip_bomb_is_refused(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes() + b" " * 25_000_000)
    assert_refused(zipped(folder), "unpacks to more")


def test_other_archives_are_refused(folder):
    assert_refused(zipped(folder, zipfile.ZIP_BZIP2), "unusual way")
    (folder / "meta.json").unlink()
    assert_refused(zipped(folder), "no meta.json")


def test_damage_is_refused_or_harmless(folder):
    rng, refused = np.random.default_rng(0), 0
    for path, opened in ((zipped(folder), None), (folder / "quats.webp", folder)):
        whole = path.read_bytes()
        for _ in range(40):
            content = bytearray(whole[: rng.choice([len(whole), rng.integers(1, len(whole))])])
            content[rng.integers(len(content))] ^= 255
            path.write_bytes(content)
            try:
                assert len(load(opened or path)) == 100
            except InputError:
                refused += 1
    assert refused > 40


def test_streamed_reads_the_finest_level_present_and_the_environment(streamed):
    a, b, env = (load(streamed / name) for name in ("a", "b", "env"))
    for path, level, parts in (
        (streamed, None, [a, b[:10], b[40:], env]),
        (zipped(streamed), 2, [b[10:40], env]),
    ):
        scene = load(path, level=level)
        np.testing.assert_array_equal(scene.means, np.vstack([part.means for part in parts]))
        rest = [np.pad(p.sh_rest, ((0, 0), (0, 0), (0, 8 - p.sh_rest.shape[2]))) for p in parts]
        np.testing.assert_array_equal(scene.sh_rest, np.vstack(rest))


def test_streamed_refuses_a_missing_level_or_chunk(streamed):
    assert_refused(streamed, "no level 0.*here: 1, 2", level=0)
    shutil.rmtree(streamed / "a")
    assert_refused(streamed, "'a/meta.json' of its level 1 is missing.*here: 2")
    shutil.rmtree(streamed / "b")
    assert_refused(streamed, "none of its chunks")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"lodLevels"', '"version": 2, "lodLevels"', "version 2"),
        ('"offset": 40', '"offset": 41', "needs 51 splats"),
        ('"offset": 20', '"offset": 19', "twice"),
        ('"file": 0', '"file": 3', "file.*not valid"),
        ('"a/meta.json"', '"../a/meta.json"', "outside its folder"),
        ('"env/meta.json"', '"/env/meta.json"', "outside its folder"),
        ('"tree": ', '"tree": ' + "[" * 100_000, "not valid JSON"),
        ('"children": [', '"children": [' + "{}," * 2**20, "lists and objects"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_streamed_meta_is_refused(streamed, old, new, message):
    index = streamed / "lod-meta.json"
    index.write_text(index.read_text().replace(old, new))
    assert_refused(streamed, message)
