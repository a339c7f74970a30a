from threading import Barrier, get_ident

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


def test_lanes_halve_their_own_torch_threads_only(monkeypatch):
    monkeypatch.setattr(threads, "WORKERS", 2)
    before = torch.get_num_threads()
    assert lanes.run(lambda _: torch.get_num_threads(), range(2)) == [max(1, before // 2)] * 2
    assert torch.get_num_threads() == before
