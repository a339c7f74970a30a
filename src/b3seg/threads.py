"""Spread kernels that release the GIL over the cores.

A plain pool rather than Numba's `prange`: it compiles faster, may be entered from several threads at
once, and does not spin against torch's own workers.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import current_thread
from typing import TypeVar

from numba import config, njit

Job = TypeVar("Job")
Result = TypeVar("Result")

WORKERS: int = config.NUMBA_NUM_THREADS  # the cores this process may use, or the variable of that name
NAME = "b3seg-worker"

# Compiled once and cached on disk. NaN and infinity keep their meaning, as files may hold both.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "arcp", "nsz"})


@cache
def _pool(process: int, workers: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(workers, NAME)


def run(function: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """`map`, in parallel. Jobs started by a job run in place."""
    jobs = list(jobs)
    if len(jobs) < 2 or WORKERS == 1 or current_thread().name.startswith(NAME):
        return [function(job) for job in jobs]
    return list(_pool(os.getpid(), WORKERS).map(function, jobs))


def slices(count: int, least: int = 8192) -> list[slice]:
    """`range(count)` in a few pieces per core, none much shorter than `least`; always at least one."""
    pieces = max(1, min(2 * WORKERS, count // least))
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]
