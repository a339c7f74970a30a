"""What is written comes back within each format's precision: through b3seg, and through splat-transform."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from conftest import random_splats
from ply_files import assert_same_splats, columns_of, ply_bytes, rows_of, written
from splat_files import assert_close

import b3seg
from b3seg import formats
from b3seg.formats import blocks

BYTE = 0.501 / 255
SPZ = {"means": 2**-13, "log_scales": 0.0313, "degrees": 0.3, "opacity": BYTE, "dc": BYTE / 0.15, "sh": 0.063}
PRECISION = {
    "ply": {},
    "glb": {},
    "spz": SPZ,
    "spz4": SPZ,
    "splat": {"degrees": 1, "opacity": BYTE, "dc": BYTE / 0.282},
}
LOSSY = [name for name in formats.TARGETS if name != "ply"]


def tame(count, seed=0, degree=0):
    """Within the range that every format has."""
    splats = random_splats(count, seed, degree)
    return replace(splats, sh_dc=splats.sh_dc.clip(-1.7, 1.7), sh_rest=splats.sh_rest.clip(-0.99, 0.99))


def saved(scene, folder, format):
    path = folder / f"赤い 椅子{formats.named(format).ending.upper()}"
    b3seg.Scene.from_splats(scene).save(path, format=format, overwrite=True, warn=False)
    return path


def kept_by(format, splats):
    return replace(splats, sh_rest=splats.sh_rest[:, :, : (formats.named(format).sh_degree + 1) ** 2 - 1])


@pytest.mark.parametrize("format", PRECISION)
@pytest.mark.parametrize("seed", range(10))
def test_any_subset_comes_back(tmp_path, monkeypatch, format, seed):
    monkeypatch.setattr(blocks, "ROWS", 64)
    rng = np.random.default_rng(seed)
    splats = tame(int(rng.integers(3, 500)), seed, degree=seed % 5)
    rows = rng.integers(len(splats), size=rng.integers(1, 500)) if seed % 2 else np.arange(len(splats))
    back = b3seg.load(saved(b3seg.Scene.from_splats(splats)[rows], tmp_path, format))
    assert_close(back, kept_by(format, rows_of(splats, rows)), **PRECISION[format])


@pytest.mark.parametrize("format", ["spz", "spz4"])
def test_spz_loses_nothing_the_second_time(tmp_path, format):
    first = b3seg.load(saved(random_splats(30_000, sh_degree=3), tmp_path, format))
    (tmp_path / "again").mkdir()
    assert_close(b3seg.load(saved(first, tmp_path / "again", format)), first, degrees=0.3)


@pytest.mark.parametrize("format", formats.TARGETS)
@pytest.mark.parametrize("reach", [1e-3, 2047.9999, 2049, 8e6])
def test_positions_never_wrap_or_clip(tmp_path, format, reach):
    splats = tame(2)
    splats.means[:] = [(reach, -reach, reach / 3), (-reach, reach, 0)]
    back = b3seg.load(saved(splats, tmp_path, format))
    np.testing.assert_allclose(back.means[back.means[:, 0].argsort()], splats.means[::-1], 0, 2e-3 * reach)


def test_spz_says_when_positions_get_coarse_and_refuses_what_cannot_fit(tmp_path):
    scene = b3seg.Scene.from_splats(tame(5))
    assert "positions" not in scene.losses("spz")
    assert "positions to steps of 0.12" in scene.with_values([0], means=(1e6, 0, 0)).losses("spz")
    with pytest.raises(b3seg.InputError, match=r"Cannot write.*8,388,607 units"):
        scene.with_values([0], means=(1e7, 0, 0)).save(tmp_path / "a.spz")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", LOSSY)
def test_broken_rows_are_dropped_and_extreme_ones_kept(tmp_path, format):
    splats = tame(8, degree=1)
    splats.means[0], splats.wxyz[1], splats.opacity_logits[2] = np.nan, 0, np.nan
    splats.opacity_logits[3:5], splats.log_scales[5, 2], splats.sh_rest[6] = (
        (np.inf, -np.inf),
        -np.inf,
        np.nan,
    )
    back = b3seg.load(saved(splats, tmp_path, format))
    assert len(back) == 5 and back.drawable.all() and np.isfinite(back.sh_rest).all()
    assert "the rows that cannot be drawn (3)" in b3seg.Scene.from_splats(splats).losses(format)


@pytest.mark.parametrize("format", sorted(formats.TARGETS.keys() - {"splat"}))
def test_an_empty_scene_comes_back(tmp_path, format):
    assert len(b3seg.load(saved(tame(0, degree=1), tmp_path, format))) == 0


@pytest.mark.parametrize("format", formats.TARGETS)
@pytest.mark.parametrize("variance", [0, 0.1, 0.3])
def test_antialiasing_is_kept_or_its_loss_is_named(tmp_path, format, variance):
    scene = b3seg.Scene.from_splats(replace(tame(3), antialiasing=variance))
    kept = b3seg.load(saved(scene, tmp_path, format)).antialiasing == variance
    assert kept != ("antialiasing" in (scene.losses(format) or ""))


def test_a_lossy_format_says_once_what_it_drops(tmp_path):
    columns = columns_of(random_splats(50, sh_degree=1)) | {"id": np.zeros(50, np.int32)}
    scene = b3seg.load(written(tmp_path, ply_bytes({"vertex": columns}, notes=["comment mine"])))
    with pytest.warns(UserWarning, match=r"SH above degree 0.*columns \(id\).*comments.*colours") as said:
        scene.save(tmp_path / "a.splat")
        scene.save(tmp_path / "a.ply")
    assert len(said) == 1


@pytest.mark.parametrize(
    ("name", "decoded", "limits"),
    [
        ("scene_v3.spz", "spz", {}),
        ("scene_v4.spz", "spz", {}),
        ("scene.glb", "glb", {}),
        ("scene.splat", "splat", {"degrees": 1}),  # splat-transform centres the bytes on 127.5
    ],
)
def test_files_of_splat_transform_match_its_own_decoding(data, name, decoded, limits):
    expected = b3seg.load(data / "formats" / "decoded" / f"{decoded}.ply")
    assert_close(b3seg.load(data / "formats" / name), expected, **limits)


@pytest.mark.parametrize("name", ["academic_tarot_cards.splat", "biker.spz", "gyro.spz"])
def test_captures_become_a_ply_without_loss(data, tmp_path, name):
    scene = b3seg.load(data / "captures" / name)[::20]
    assert scene.drawable.all()
    assert_same_splats(b3seg.load(saved(scene, tmp_path, "ply")), scene)


@pytest.mark.skipif(not shutil.which("splat-transform"), reason="splat-transform is not on PATH")
@pytest.mark.parametrize("format", PRECISION)
def test_splat_transform_reads_what_is_written(tmp_path, format):
    splats = tame(30_000 if format == "spz" else 300, degree=3)  # enough for several deflated pieces
    command = [
        shutil.which("splat-transform"),
        "-q",
        "-g",
        "cpu",
        saved(splats, tmp_path, format),
        "back.ply",
    ]
    subprocess.run(command, check=True, cwd=tmp_path)
    limits = PRECISION[format] | ({"degrees": 2} if format == "splat" else {})
    assert_close(b3seg.load(tmp_path / "back.ply"), kept_by(format, splats), **limits)
