import struct

import numpy as np
import pytest
from conftest import random_splats
from scipy.spatial.transform import Rotation
from splat_files import KHR, assert_close, glb_bytes, glb_parts

import b3seg
from b3seg.transform import transformed

SPLATS = random_splats(9, sh_degree=3)
HALF_TURN = np.diag([-1.0, -1, 1, 1])


@pytest.fixture
def parts(tmp_path):
    b3seg.Scene.from_splats(SPLATS).save(tmp_path / "own.glb")
    return glb_parts((tmp_path / "own.glb").read_bytes())


@pytest.fixture
def opened(tmp_path):
    def opened(document, binary):
        (tmp_path / "a.glb").write_bytes(glb_bytes(document, binary))
        return b3seg.load(tmp_path / "a.glb")

    return opened


def test_the_axes_are_a_half_turn_about_z(parts, opened):
    document, binary = parts
    stored = np.frombuffer(binary, "<f4", 27).reshape(9, 3)
    np.testing.assert_array_equal(stored, SPLATS.means * (-1, -1, 1))
    assert document["accessors"][0]["min"] == stored.min(axis=0).tolist()
    document["nodes"][0]["rotation"] = [0, 0, 1, 0]
    assert_close(opened(document, binary), transformed(SPLATS, HALF_TURN))


def test_nested_nodes_and_instances(parts, opened):
    document, binary = parts
    turn, outer, inner = Rotation.random(rng=0), np.eye(4), np.eye(4)
    outer[:3] = np.column_stack([2 * turn.as_matrix(), (1, 2, 3)])
    inner[:3] = np.column_stack([Rotation.random(rng=1).as_matrix(), (0, -1, 0)])
    document["nodes"] = [
        {"children": [1, 2], "rotation": turn.as_quat().tolist(), "scale": [2] * 3, "translation": [1, 2, 3]},
        {"mesh": 0, "matrix": inner.T.ravel().tolist()},
        {"mesh": 0},
        {"mesh": 0, "name": "in no scene"},
    ]
    scene = opened(document, binary)
    for part, matrix in ((scene[:9], outer @ inner), (scene[9:], outer)):
        expected = transformed(SPLATS, HALF_TURN @ matrix @ HALF_TURN)
        assert_close(part, expected)


def test_a_draft_with_interleaved_integers_and_indices(opened):
    rows = [
        (1, 2, 3, 0.5, 1, 2, 0, 0, -32768, 0, 255, 0, 0, 51),
        (4, 5, 6, 1, 1, 1, 0, 0, 0, 32767, 0, 0, 0, 255),
    ]
    binary = b"".join(struct.pack("<6f4h4B", *row) for row in rows) + bytes([1, 0, 0, 0])
    layout = [(0, 5126, "VEC3"), (12, 5126, "VEC3"), (24, 5122, "VEC4"), (32, 5121, "VEC4")]
    accessors = [
        {
            "bufferView": 0,
            "byteOffset": at,
            "componentType": kind,
            "type": shape,
            "count": 2,
            "normalized": True,
        }
        for at, kind, shape in layout
    ]
    attributes = {"POSITION": 0, "_SCALE": 1, "_ROTATION": 2, "COLOR_0": 3}
    document = {
        "extensionsUsed": [KHR],
        "meshes": [{"primitives": [{"attributes": attributes, "indices": 4, "extensions": {KHR: {}}}]}],
        "buffers": [{"byteLength": 76}],
        "bufferViews": [
            {"buffer": 0, "byteLength": 72, "byteStride": 36},
            {"buffer": 0, "byteOffset": 72, "byteLength": 2},
        ],
        "accessors": [*accessors, {"bufferView": 1, "componentType": 5121, "type": "SCALAR", "count": 2}],
    }
    scene = opened(document, binary)
    assert scene.means.tolist() == [[-4, -5, 6], [-1, -2, 3]]
    assert scene.wxyz.tolist() == [[0, 0, 0, -1], [-1, 0, 0, 0]]
    np.testing.assert_allclose(np.exp(scene.log_scales[1]), (0.5, 1, 2), 1e-6)
    np.testing.assert_allclose(scene.opacities, (1, 0.2), 1e-6)
    np.testing.assert_allclose(0.5 + 0.2820948 * scene.sh_dc[1], (1, 0, 0), atol=1e-6)


def test_spz_inside(parts, opened, tmp_path):
    b3seg.Scene.from_splats(SPLATS).save(tmp_path / "a.spz", warn=False)
    (document, _), binary = parts, (tmp_path / "a.spz").read_bytes()
    packing = {"extensions": {f"{KHR}_compression_spz_2": {"bufferView": 0}}}
    document["meshes"][0]["primitives"][0]["extensions"][KHR] = packing
    document["bufferViews"] = [{"buffer": 0, "byteLength": len(binary)}]
    assert_close(opened(document, binary), transformed(b3seg.load(tmp_path / "a.spz"), HALF_TURN))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.pop("extensionsUsed"), "not a mesh"),
        (lambda d: d.update(extensionsRequired=["EXT_meshopt_compression"]), "without compression"),
        (lambda d: d["buffers"][0].update(uri="../secret.bin"), "self-contained"),
        (lambda d: d["nodes"][0].update(children=[0]), "in the tree twice"),
        (lambda d: d["nodes"][0].update(scale=[0, 0, 0]), "damaged"),
        (lambda d: d["accessors"][0].update(count=8), "wrong length"),
        (lambda d: d["accessors"][0].update(sparse={}), "sparse"),
        (lambda d: d["bufferViews"][0].update(byteStride=0), "stride"),
        (lambda d: d["meshes"][0]["primitives"][0]["attributes"].pop(f"{KHR}:SCALE"), "lack SCALE"),
        (lambda d: d.update(meshes=7), "damaged"),
    ],
)
def test_refusals(parts, opened, change, message):
    change(parts[0])
    with pytest.raises(b3seg.InputError, match=f"Cannot read .*{message}"):
        opened(*parts)
