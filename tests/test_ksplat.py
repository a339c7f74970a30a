import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from conftest import random_splats
from splat_files import assert_close, ksplat_bytes

import b3seg

SECTIONS = [random_splats(11, 0, sh_degree=2), random_splats(0), random_splats(6, 1, sh_degree=1)]


def opened(folder, content):
    (folder / "a.ksplat").write_bytes(content)
    return b3seg.load(folder / "a.ksplat")


@pytest.mark.parametrize(("level", "limit", "sh"), [(0, 1e-6, 0), (1, 1e-3, 1e-3), (2, 1e-3, 0.006)])
def test_every_level_with_sections_of_different_degrees(tmp_path, level, limit, sh):
    scene = opened(tmp_path, ksplat_bytes(SECTIONS, level))
    assert (len(scene), scene.sh_degree, scene.format) == (17, 2, ".ksplat")
    for part, splats in ((scene[:11], SECTIONS[0]), (scene[11:], SECTIONS[2])):
        padded = np.pad(splats.sh_rest, ((0, 0), (0, 0), (0, 8 - splats.sh_rest.shape[2])))
        expected = replace(splats, sh_dc=splats.sh_dc.clip(-1.7725, 1.7725), sh_rest=padded)
        assert_close(part, expected, limit, limit, degrees=0.1, opacity=0.002, dc=0.007, sh=sh)


@pytest.mark.parametrize(
    ("offset", "value", "message"),
    [(0, 1, "version 1.1"), (20, 3, "level 3"), (4096 + 8, 1, "section 0"), (4096 + 40, 9, "section 0")],
)
def test_damaged_headers(tmp_path, offset, value, message):
    content = bytearray(ksplat_bytes(SECTIONS, 1))
    content[offset] = value
    with pytest.raises(b3seg.InputError, match=message):
        opened(tmp_path, content)


@pytest.mark.skipif(not shutil.which("splat-transform"), reason="splat-transform is not on PATH")
@pytest.mark.parametrize("level", range(3))
def test_splat_transform_agrees(tmp_path, level):
    scene = opened(tmp_path, ksplat_bytes(SECTIONS[:1] * 2, level))
    subprocess.run(
        [shutil.which("splat-transform"), "-q", "-g", "cpu", scene.path, tmp_path / "b.ply"], check=True
    )
    assert_close(scene, b3seg.load(tmp_path / "b.ply"))
