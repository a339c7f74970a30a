"""Lying files, full disks and kills, in processes whose resources are capped."""

import json
import os
import struct
import subprocess
import sys

import pytest
import zstandard
from conftest import random_splats
from ply_files import columns_of, ply_bytes
from selections import right_side, small_scene
from splat_files import glb_bytes, glb_parts, ksplat_bytes, spz_bytes

import b3seg
from b3seg.report import write_result

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

OPEN_ALL = """
import json, pathlib, resource, signal, sys
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
import b3seg
said = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    signal.setitimer(signal.ITIMER_PROF, 5)
    try:
        said[path.name] = repr(b3seg.load(path))
    except b3seg.InputError as error:
        said[path.name] = str(error)
print(json.dumps(said))
"""
# Python ignores SIGXFSZ, so that the write fails as on a full disk. By default it kills the process.
WRITE_CAPPED = """
import resource, signal, sys
from b3seg.cli import main
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[1]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
sys.exit(main(sys.argv[2:]))
"""


def python(code, *arguments, cwd=None):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    command = [sys.executable, "-B", "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=environment, cwd=cwd)


def spz4(count, streams):
    table = b"".join(struct.pack("<QQ", len(packed), size) for packed, size in streams)
    header = struct.pack("<4sIIBBBBI12x", b"NGSP", 4, count, 0, 12, 0, len(streams), 32)
    return header + table + b"".join(packed for packed, _ in streams)


def test_lies_are_refused_within_one_gigabyte_and_five_seconds(tmp_path):
    b3seg.Scene.from_splats(random_splats(5000)).save(tmp_path / "whole.glb")
    glb = (tmp_path / "whole.glb").read_bytes()
    document, binary = glb_parts(glb)
    ksplat, columns = ksplat_bytes([random_splats(5)], 1), {"vertex": columns_of(random_splats(3))}
    zeros = bytes(1 << 24)
    gzip_bomb = spz_bytes(zeros, count=10) * 100
    zstd_bomb = zstandard.compress(zeros) * 100
    huge = [accessor | {"count": 200_000_000} for accessor in document["accessors"]]
    crowd = {"nodes": [{"mesh": 0}] * 4000, "scenes": [{"nodes": list(range(4000))}]}
    cases = {
        "a.ply": (ply_bytes(columns).replace(b"vertex 3", b"vertex 200000000"), "truncated"),
        "b.ply": (ply_bytes(columns, "ascii").replace(b"vertex 3", b"vertex 200000000"), "truncated"),
        "a.spz": (gzip_bomb, "unpacks to more"),
        "b.spz": (spz_bytes(zeros, count=200_000_000) * 100, "splats in only"),
        "c.spz": (spz_bytes(count=2**32 - 1), "limit is 268,435,456"),
        "d.spz": (spz_bytes(count=1000), "truncated"),
        "e.spz": (spz_bytes(version=1), "version 1"),
        "f.spz": (b"NGSP\5" + bytes(27), "version 5"),
        "g.spz": (spz4(1, [(zstd_bomb, size) for size in (9, 1, 3, 3, 4)]), "unpacks to more"),
        "h.spz": (spz4(1, [(zstd_bomb, 100 << 24)]), "streams are missing"),
        "i.spz": (spz_bytes(bytes(20), count=1)[:-9], "truncated"),
        "a.splat": (bytes(33), "1 left over"),
        "a.ksplat": (ksplat[:4] + b"\xff" * 4 + ksplat[8:], "truncated"),
        "b.ksplat": (ksplat[:4100] + b"\xff" * 4 + ksplat[4104:], "truncated"),
        "a.glb": (glb[:-1], "truncated"),
        "b.glb": (glb_bytes(document), "lacks the binary chunk"),
        "c.glb": (glb[:4] + b"\3" + glb[5:], "version 3"),
        "d.glb": (glb_bytes(document | {"accessors": huge}, binary), "truncated"),
        "e.glb": (glb_bytes(document | crowd, binary), "splats in only"),
        "f.glb": (glb_bytes(b"[" * 100_000), "damaged"),
    }
    for name, (content, _) in cases.items():
        (tmp_path / name).write_bytes(content)
    done = python(OPEN_ALL, tmp_path)
    assert done.returncode == 0, done.stderr
    said = json.loads(done.stdout)
    assert {name: said[name] for name, (_, words) in cases.items() if words not in said[name]} == {}
    assert "5,000 splats" in said["whole.glb"]


@pytest.mark.parametrize("handler", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "kill"])
@pytest.mark.parametrize(
    "line", ["convert room.ply out/rest.ply", "refine room.ply --selection s.npz --format spz -o out"]
)
def test_an_earlier_result_survives(tmp_path, handler, line):
    def visible():
        return {path.name: path.read_bytes() for path in (tmp_path / "out").glob("[!.]*")}

    scene = small_scene()
    scene.save(tmp_path / "room.ply")
    right_side(scene, "new").save(tmp_path / "s.npz")
    write_result(tmp_path / "out", scene, right_side(scene, "old"))
    before = visible()
    done = python(WRITE_CAPPED, handler, *line.split(), "--overwrite", cwd=tmp_path)
    assert visible() == before
    if handler == "SIG_IGN":
        assert done.returncode == 2 and "free space" in done.stderr and ".b3seg" not in done.stderr
        assert len(list((tmp_path / "out").iterdir())) == len(before)
    else:
        assert done.returncode < 0
