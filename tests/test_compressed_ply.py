import math
from dataclasses import replace

import numpy as np
import pytest
from conftest import random_splats
from ply_files import ARRAYS, assert_same_splats, ply_bytes, rows_of, written
from quantised import assert_close, saved

from b3seg.errors import InputError
from b3seg.scene import Scene, load
from b3seg.splats import SH_C0


def elements(count, rest=9, colour_bounds=True):
    """Every bit pattern is valid, so a fixed integer sequence serves as a scene on any NumPy."""
    state = np.arange(1, count + 1, dtype=np.uint32)

    def draw():
        state[:] = (state ^ state >> 13) * np.uint32(2654435761) + np.uint32(12345)
        return state.copy()

    chunks, chunk = math.ceil(count / 256), {}
    for names in (["x", "y", "z"], ["scale_x", "scale_y", "scale_z"], ["r", "g", "b"] * colour_bounds):
        for end, sign in (("min", -1), ("max", 1)):
            chunk |= {f"{end}_{name}": np.float32(sign * (draw()[:chunks] / 2**30)) for name in names}
    vertex = {f"packed_{name}": draw() for name in ("position", "rotation", "scale", "color")}
    sh = {f"f_rest_{index}": (draw() >> 24).astype(np.uint8) for index in range(rest)}
    return {"chunk": chunk, "vertex": vertex} | ({"sh": sh} if rest else {})


def decode_reference(file, row):
    def fractions(word, widths):
        bits = f"{file['vertex'][f'packed_{word}'][row]:032b}"
        ends = np.cumsum(widths)
        return [
            int(bits[end - width : end], 2) / (2**width - 1) for end, width in zip(ends, widths, strict=True)
        ]

    def between(names, ts):
        for name, t in zip(names, ts, strict=True):
            low, high = (file["chunk"].get(f"{end}_{name}") for end in ("min", "max"))
            yield t if low is None else float(low[row // 256]) * (1 - t) + float(high[row // 256]) * t

    largest, *stored = fractions("rotation", [2, 10, 10, 10])
    wxyz = [(t - 0.5) * math.sqrt(2) for t in stored]
    wxyz.insert(round(largest * 3), math.sqrt(max(0, 1 - sum(part**2 for part in wxyz))))
    *rgb, opacity = fractions("color", [8, 8, 8, 8])
    rest = [int(column[row]) for column in file.get("sh", {}).values()]
    return {
        "means": list(between("xyz", fractions("position", [11, 10, 11]))),
        "log_scales": list(between(["scale_x", "scale_y", "scale_z"], fractions("scale", [11, 10, 11]))),
        "wxyz": wxyz,
        "opacities": opacity,
        "sh_dc": [(colour - 0.5) / SH_C0 for colour in between("rgb", rgb)],
        "sh_rest": [{0: -4, 255: 4}.get(byte, (byte + 0.5) / 32 - 4) for byte in rest],
    }


@pytest.mark.parametrize(
    ("count", "rest", "colour_bounds"), [(1, 0, True), (256, 45, False), (257, 72, True), (66000, 9, True)]
)
def test_matches_reference(tmp_path, count, rest, colour_bounds):
    file = elements(count, rest, colour_bounds)
    scene = load(written(tmp_path, ply_bytes(file)))
    assert (len(scene), scene.format) == (count, "compressed PLY")
    for row in range(count - 1, -1, -37 - count // 300):
        for name, expected in decode_reference(file, row).items():
            np.testing.assert_allclose(np.ravel(getattr(scene, name)[row]), expected, rtol=1e-6, atol=1e-7)


def test_every_machine_decodes_the_same_bits(tmp_path):
    scene = load(written(tmp_path, ply_bytes(elements(9000))))
    assert len(np.unique(scene.opacity_logits)) == 256
    assert scene.fingerprint == "b4846a9f105e198d17366bbbf9ca24cb4d0fbf57c77b2cdb190640118a16da79"


@pytest.mark.parametrize("count", [0, 300])
def test_saves_exactly_the_decoded_values(tmp_path, count):
    scene = load(written(tmp_path, ply_bytes(elements(count), notes=["comment Vertical axis: z"])))
    scene[::2].save(tmp_path / "part.ply")
    part = load(tmp_path / "part.ply")
    assert_same_splats(part, scene[::2])
    assert (part.format, part.comments) == ("PLY", ("Vertical axis: z",))


def test_sh_element_may_have_no_columns(tmp_path):
    content = ply_bytes(elements(5, rest=0)).replace(b"end_header", b"element sh 5\nend_header")
    assert load(written(tmp_path, content)).sh_rest.shape == (5, 3, 0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"chunk 2", b"chunk 1", "'chunk' element has 1 rows where 2"),
        (b"element chunk", b"element other", "lacks min_x"),
        (b"max_g", b"other", "lacks max_g"),
        (b"uint packed_scale", b"float packed_scale", "lacks packed_scale of type uint32"),
        (b"sh 300", b"sh 299", "'sh' element has 299 rows"),
        (b" 300", b" 500", "truncated"),
    ],
)
def test_inconsistent_files_are_refused(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load(written(tmp_path, ply_bytes(elements(300)).replace(old, new)))


@pytest.mark.parametrize("name", ARRAYS)
def test_matches_splat_transform(data, name):
    ours, theirs = (
        load(data / "formats" / f) for f in ("scene.compressed.ply", "decoded/compressed_ply.ply")
    )
    name = "opacities" if name == "opacity_logits" else name  # Its logits pass through a float32 sigmoid.
    np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=0, atol=1e-6)


TOLERANCES = {"means": 2e-3, "log_scales": 4e-3, "wxyz": 3e-3, "sh_dc": 0.02, "sh_rest": 1 / 64 + 1e-6}


@pytest.mark.parametrize(("count", "degree"), [(0, 1), (1, 0), (255, 3), (256, 2), (257, 1), (17000, 1)])
def test_round_trip(tmp_path, count, degree):
    splats = replace(random_splats(count, count, degree), antialiasing=0.3 * (count % 2))
    splats.opacity_logits[:2] = [np.inf, -np.inf][:count]
    splats.wxyz[::3] *= 1e10
    scene = saved(splats, tmp_path / "out.compressed.ply")
    assert (scene.format, scene.antialiasing) == ("compressed PLY", splats.antialiasing)
    assert_close(scene, splats, **TOLERANCES)


def test_flat_axes_and_broken_rows_spoil_no_others(tmp_path):
    splats = random_splats(600, sh_degree=1)
    splats.log_scales[5:100, 2] = -np.inf
    splats.means[0], splats.means[1], splats.wxyz[2], splats.sh_dc[3] = np.nan, np.inf, 0, np.nan
    splats.sh_rest[4, 0] = np.nan, np.inf, -9
    scene = saved(splats, tmp_path / "out.compressed.ply")
    splats.log_scales[5:100, 2], splats.sh_rest[4, 0] = -20, (0, 4, -4)
    assert_close(scene, rows_of(splats, slice(4, None)), **TOLERANCES | {"log_scales": 0.012})


@pytest.mark.parametrize("distance", [1e3, 1e12, 3e38])
def test_outliers_stay_far_and_cost_only_the_faintest_their_precision(tmp_path, distance):
    splats = random_splats(3000)
    splats.log_scales[:], splats.opacity_logits[:] = -3, np.where(np.arange(3000) % 10, 5, -3)
    splats.means[1:3] = [[distance, 0, 0], [-distance, distance, distance]]
    scene = saved(splats, tmp_path / "out.compressed.ply")
    assert len(scene) == 3000
    assert "outliers (2) and the faintest splats (182)" in Scene.from_splats(splats).losses("compressed-ply")
    np.testing.assert_allclose(scene.means[-2:], splats.means[[2, 1]], atol=distance / 1000)
    solid = np.flatnonzero(splats.opacities > 0.5)[2:]
    assert_close(scene[np.flatnonzero(scene.opacities > 0.5)[:-2]], rows_of(splats, solid), **TOLERANCES)
