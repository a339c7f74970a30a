"""A real cluster of two nodes on loopback, with a stand-in for the networks."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from batch_stand_in import LABELS, SCENE
from ray_cluster import two_nodes

from b3seg import InputError
from b3seg.batch import cluster
from b3seg.batch.actors import OnRay


@pytest.mark.skipif(sys.platform != "linux", reason="Ray has clusters only on Linux")
def test_two_nodes_outlast_a_killed_worker_and_a_scene_that_kills_every_one(tmp_path):
    for name in ("a", "b", "poison"):
        SCENE.save(tmp_path / f"{name}.ply")
    wanted = {"a.ply,red": 1, "a.ply,flaky": 2, "a.ply,blue": 3, "b.ply,green": 2, "b.ply,red": 1}
    (tmp_path / "jobs.csv").write_text("\n".join(["scene,prompt", *wanted, "b.ply,ghost", "poison.ply,red"]))
    with two_nodes(PYTHONPATH=str(Path(__file__).parent), BATCH_STAND_IN="1") as (address, environment):
        line = f"-m b3seg batch jobs.csv -o out --json --mask-model batch_stand_in:install --ray {address}"
        # The shell poses as `uv run`, for which Ray looks among its parents.
        (tmp_path / "run").write_text(f"{shlex.quote(sys.executable)} {line}\nexit $?")
        ran = subprocess.run(
            ["uv", "run"], executable="sh", cwd=tmp_path, env=environment, capture_output=True, timeout=300
        )
    assert ran.returncode == 2 and b"Traceback" not in ran.stderr, ran.stderr.decode()
    jobs = json.loads(ran.stdout)["jobs"]
    assert [job["status"] for job in jobs] == ["done"] * 5 + ["not_found", "error"]
    assert "poison.ply keeps crashing its worker" in jobs[-1]["message"]
    for job, label in zip(jobs, wanted.values(), strict=False):
        assert np.array_equal(np.load(tmp_path / "out" / job["output"] / "labels.npy"), label == LABELS)

    asked, nodes, threads = zip(
        *(e.split("\t") for e in (tmp_path / "log.txt").read_text().splitlines()), strict=True
    )
    assert [asked.count(row.replace(",", " ")) for row in [*wanted, "poison.ply,red"]] == [1, 2, 1, 1, 1, 2]
    assert len(set(nodes)) == 2 and set(threads) == {"1"}
    assert not list((tmp_path / "out/.b3seg-batch/drafts").iterdir())


def test_a_private_cluster_says_why_its_worker_cannot_start(tmp_path):
    SCENE.save(tmp_path / "a.ply")
    line = "-m b3seg batch a.ply red -o out --mask-model missing:masks --ray --quiet"
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as scratch:
        environment = os.environ | {"RAY_TMPDIR": scratch}
        ran = subprocess.run(
            [sys.executable, *line.split()], cwd=tmp_path, env=environment, capture_output=True, timeout=300
        )
        logs = {path.name for path in Path(scratch).rglob("logs/*")}
    assert (ran.returncode, ran.stdout) == (2, b"")
    assert ran.stderr.startswith(b"Cannot import the mask model missing:masks")
    assert "raylet.out" in logs and "dashboard.log" not in logs  # that server asks the clouds where it runs


@pytest.mark.parametrize(
    ("on_ray", "nodes", "gpus", "sizes"),
    [
        (OnRay(), [{"CPU": 2}, {}, {"CPU": 10}], False, [5, 5, 2]),
        (OnRay(), [{"CPU": 8, "GPU": 1}], False, [4, 4]),
        (OnRay(), [{"CPU": 64, "GPU": 2}, {"CPU": 8}, {"CPU": 2, "GPU": 2}], True, [7, 7, 1, 1]),
        (OnRay(cores=3), [{"CPU": 2}, {"CPU": 7}], False, [3, 3]),
        (OnRay(workers=1), [{"CPU": 2}, {"CPU": 8}], False, [4]),
        (OnRay(workers=3, cores=2), [{"memory": 1}], True, [2, 2, 2]),
    ],
)
def test_a_worker_for_each_gpu_or_group_of_cores(on_ray, nodes, gpus, sizes):
    assert on_ray.sizes(nodes, gpus) == sizes


def test_a_cluster_that_fits_no_worker_is_refused():
    with pytest.raises(InputError, match="No Ray node has a GPU and 2 cores"):
        OnRay(cores=2).sizes([{"CPU": 8}], True)


@pytest.mark.parametrize("module", [None, SimpleNamespace(Node=object)])
def test_a_ray_that_cannot_be_confined_is_refused(monkeypatch, module):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setitem(sys.modules, "ray._private.node", module)
    with pytest.raises(InputError, match="cannot keep this release of Ray off the network"):
        cluster.confine()
