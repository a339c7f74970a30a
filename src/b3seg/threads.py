"""Spread kernels that release the GIL over the cores.

A plain pool rather than Numba's `prange`: it compiles faster, may be entered from several threads at
once, and does not spin against torch's own workers.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from threading import local
from typing import TypeVar

from numba import config, njit

Job = TypeVar("Job")
Result = TypeVar("Result")

WORKERS: int = config.NUMBA_NUM_THREADS  # the cores this process may use, or the variable of that name

# Compiled once and cached on disk. NaN and infinity keep their meaning, as files may hold both.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "arcp", "nsz"})


_THREAD = local()


@cache
def _pool(process: int, workers: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(workers, "b3seg-worker", keep_in_place)


def keep_in_place() -> None:
    """From now on, this thread runs its jobs itself."""
    _THREAD.busy = True


def run(function: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """`map`, in parallel. The caller works too, so it never waits for a thread to wake.

    Jobs started by a job run in place.
    """
    jobs = list(jobs)
    if len(jobs) < 2 or WORKERS == 1 or getattr(_THREAD, "busy", False):
        return [function(job) for job in jobs]
    waiting, results = deque(enumerate(jobs)), dict[int, Result]()

    def work() -> None:
        try:
            while (job := _take(waiting)) is not None:
                results[job[0]] = function(job[1])
        finally:
            waiting.clear()  # after a fault, or Ctrl-C, the others stop too

    helpers = [_pool(os.getpid(), WORKERS).submit(work) for _ in range(min(WORKERS, len(jobs)) - 1)]
    _THREAD.busy = True
    try:
        work()
    finally:
        _THREAD.busy = False
        wait(started := [helper for helper in helpers if not helper.cancel()])
    for helper in started:
        helper.result()
    return [results[index] for index in range(len(jobs))]


def _take(waiting: deque[Job]) -> Job | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def slices(count: int, least: int = 8192) -> list[slice]:
    """`range(count)` in a few pieces per core, none much shorter than `least`; always at least one."""
    pieces = max(1, min(2 * WORKERS, count // least))
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]
