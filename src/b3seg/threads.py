"""Spread kernels that release the GIL over the cores.

A plain pool rather than Numba's `prange`: it compiles faster, may be entered from several threads at
once, and does not spin against torch's own workers. Importing this loads no Numba, which takes longer
than reading most files does.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache, partial
from threading import local
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

_THREAD = local()


def _cores() -> int:
    if (given := os.environ.get("NUMBA_NUM_THREADS", "").strip()).isdecimal():
        return max(1, int(given))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


WORKERS = _cores()


def kernel(function: Callable[..., Any]) -> Any:
    """Compiled once and cached on disk. NaN and infinity keep their meaning, as files may hold both."""
    from numba import njit

    return njit(function, cache=True, nogil=True, error_model="numpy", fastmath={"contract", "arcp", "nsz"})


@cache
def _pool(process: int, workers: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(workers, "b3seg-worker", keep_in_place)


def keep_in_place() -> None:
    """From now on, this thread runs its jobs itself."""
    _THREAD.busy = True


def run(function: Callable[[Job], Result], jobs: Iterable[Job], most: int | None = None) -> list[Result]:
    """`map`, on all cores or at `most` so many. The caller works too, so it never waits for a thread to wake.

    Jobs started by a job run in place.
    """
    jobs = list(jobs)
    if _in_place(len(jobs)):
        return [function(job) for job in jobs]
    # Both end up empty: a cancelled helper stays in the pool's queue a while, with all that `work` refers to.
    waiting, results = deque(enumerate(partial(function, job) for job in jobs)), dict[int, Result]()

    def work() -> None:
        try:
            while (job := _take(waiting)) is not None:
                results[job[0]] = job[1]()
        finally:
            waiting.clear()  # after a fault, or Ctrl-C, the others stop too

    workers = min(WORKERS, most or WORKERS, len(jobs))
    helpers = [_pool(os.getpid(), WORKERS).submit(work) for _ in range(workers - 1)]
    _THREAD.busy = True
    try:
        work()
    finally:
        _THREAD.busy = False
        wait(started := [helper for helper in helpers if not helper.cancel()])
    for helper in started:
        helper.result()
    return [results.pop(index) for index in range(len(jobs))]


def stream(function: Callable[[Job], Result], jobs: Iterable[Job], ahead: int) -> Iterator[Result]:
    """`map`, in parallel with its consumer and only so many jobs `ahead` of it."""
    jobs = list(jobs)
    if _in_place(len(jobs)):
        yield from map(function, jobs)
        return
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(_pool(os.getpid(), WORKERS).submit(function, job))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


def _in_place(jobs: int) -> bool:
    return jobs < 2 or WORKERS == 1 or getattr(_THREAD, "busy", False)


def _take(waiting: deque[Job]) -> Job | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def slices(count: int, least: int = 8192) -> list[slice]:
    """`range(count)` in a few pieces per core, none much shorter than `least`; always at least one."""
    pieces = max(1, min(2 * WORKERS, count // least))
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]
