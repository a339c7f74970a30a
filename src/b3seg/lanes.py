"""Work on two pictures at once, each with half of the cores.

Between its networks and kernels, a picture's work runs on one thread, and the networks themselves gain little
from a second. So two pictures side by side take much less time than one after the other.
"""

import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from threading import Barrier, current_thread

from b3seg import threads
from b3seg.threads import Job, Result

LANES = 2  # fixed, so that results do not depend on the machine
_NAME = "b3seg-lane"


def run(function: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """`map`. Jobs started by a job run in place."""
    jobs = list(jobs)
    if len(jobs) < 2 or threads.WORKERS < LANES or _NAME in current_thread().name:
        return [function(job) for job in jobs]
    torch = sys.modules.get("torch")
    pool = _pool(os.getpid(), torch.get_num_threads() if torch else 0)
    futures = [pool.submit(function, job) for job in jobs]
    try:
        return [future.result() for future in futures]
    finally:  # after a fault, no lane goes on with what the caller will use next
        wait([future for future in futures if not future.cancel()])


@cache
def _pool(process: int, torch_threads: int) -> ThreadPoolExecutor:
    pool = ThreadPoolExecutor(LANES, _NAME, threads.keep_in_place if threads.WORKERS < 2 * LANES else None)
    if torch_threads:
        import torch

        everyone = Barrier(LANES)

        def narrow(_: int) -> None:
            torch.get_num_threads()  # or a thread's first operator would set it anew
            torch.set_num_threads(max(1, torch_threads // LANES))
            everyone.wait()

        list(pool.map(narrow, range(LANES)))
        torch.set_num_threads(torch_threads)  # the lanes keep theirs; threads yet to start take this
    return pool
