"""Repeat the paper's experiments. Stop it at any time: it goes on where it left off."""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple
from functools import partial
from itertools import groupby
from multiprocessing import get_context
from pathlib import Path

import default_loop
import figures
import paper_loop
from cases import DATA
from plan import PARTS, Run
from store import Store
from tables import TABLES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("-o", "--output", type=Path, default=Path("experiment-results"))
    parser.add_argument("--workers", type=int, default=2, help="one-core processes for the untimed runs")
    parser.add_argument("--untimed", action="store_true", help="leave the timed runs for a quiet hour")
    options = parser.parse_args()
    if not (DATA / "scenes").is_dir():
        parser.error(f"{DATA} has no scenes. Set B3SEG_DATA to the benchmark's folder.")
    store = Store(options.output)
    wanted = dict.fromkeys(run for part in options.parts for run in PARTS[part]())
    missing = sorted((run for run in wanted if run not in store), key=lambda run: run.case)
    _side_by_side([run for run in missing if not run.timed], store, options.workers)
    if not options.untimed:
        _carry_out(store, [run for run in missing if run.timed])
    ready = [part for part in options.parts if all(run in store for run in PARTS[part]())]
    text = "".join(TABLES[part](store) for part in ready)
    if "policies" in ready:
        text += figures.candidates(store.folder) + figures.gains(store) + figures.entropies(store)
    (store.folder / "tables.md").write_text(text, encoding="utf-8")
    print(text)


def _side_by_side(runs: list[Run], store: Store, workers: int) -> None:
    """Results do not depend on the thread count, and a process for each core wastes the least."""
    before = dict(os.environ)
    os.environ.update(NUMBA_NUM_THREADS="1", OMP_NUM_THREADS="1")
    by_case = [list(group) for _, group in groupby(runs, lambda run: run.case)]
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        list(pool.map(partial(_carry_out, store), by_case))
    os.environ.clear()
    os.environ.update(before)


def _carry_out(store: Store, runs: list[Run]) -> None:
    for run in runs:
        work = default_loop.measure if isinstance(run.variant, str) else paper_loop.trace
        store[run] = result = work(run.case, run.variant, run.seed)
        scores = " ".join(f"{figures['miou']:.1f}" for figures in result["scores"].values())
        print(*astuple(run.case), run.label, f"seed {run.seed}: mIoU {scores}", sep=", ", flush=True)


if __name__ == "__main__":
    main()
