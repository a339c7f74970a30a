import os
import subprocess
import sys
import weakref
from threading import Barrier, Event, get_ident

import pytest
import torch

from b3seg import lanes, threads


@pytest.fixture(params=[threads, lanes])
def pool(request, monkeypatch):
    monkeypatch.setattr(threads, "WORKERS", 2)
    return request.param


def test_results_keep_their_order_and_jobs_may_start_jobs(pool):
    assert pool.run(lambda n: sum(pool.run(abs, range(-n, 0))), range(9)) == [
        n * (n + 1) // 2 for n in range(9)
    ]


def test_two_jobs_run_at_once(pool):
    both = Barrier(2, timeout=30)
    assert len(set(pool.run(lambda _: (both.wait(), get_ident())[1], range(2)))) == 2


def test_a_fault_reaches_the_caller(pool):
    with pytest.raises(ZeroDivisionError):
        pool.run(lambda n: 1 / n, [3, 2, 0, 1])
    assert pool.run(abs, [-1, -2]) == [1, 2]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_stream_keeps_its_order_and_stays_near_its_consumer(monkeypatch, workers):
    monkeypatch.setattr(threads, "WORKERS", workers)
    begun = []
    results = threads.stream(lambda n: begun.append(n) or sum(threads.run(abs, [n, -n])), range(99), ahead=3)
    assert [next(results) for _ in range(5)] == [0, 2, 4, 6, 8]
    results.close()
    assert len(begun) <= 5 + 3
    with pytest.raises(ZeroDivisionError):
        list(threads.stream(lambda n: 1 / n, [3, 2, 0, 1], ahead=1))


def test_a_helper_that_never_started_holds_no_memory(monkeypatch):
    monkeypatch.setattr(threads, "WORKERS", 2)
    release, large = Event(), set()
    for _ in range(2):
        threads._pool(os.getpid(), 2).submit(release.wait, 30)
    held = [weakref.ref(large), *map(weakref.ref, threads.run(large.union, [[1], [2]]))]
    del large
    alive = [each() is not None for each in held]
    release.set()
    assert not any(alive)


def test_files_keep_to_the_granted_cores_and_load_no_numba(tmp_path):
    script = """
import sys, threading, numpy as np, b3seg
shapes = (3,), (3,), (4,), (), (3,), (3, 0)
splats = b3seg.Splats(*(np.ones((40_000, *shape)) for shape in shapes))
threading.Thread.start = None
b3seg.Scene.from_splats(splats).save(sys.argv[1])
assert b3seg.load(sys.argv[1]).drawable.all() and "numba" not in sys.modules
"""
    environment = os.environ | {"NUMBA_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.ply"], env=environment, check=True)


def test_lanes_halve_their_own_torch_threads_only(monkeypatch):
    monkeypatch.setattr(threads, "WORKERS", 2)
    before = torch.get_num_threads()
    assert lanes.run(lambda _: torch.get_num_threads(), range(2)) == [max(1, before // 2)] * 2
    assert torch.get_num_threads() == before
