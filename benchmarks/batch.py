"""One process against a Ray cluster of two nodes. Run it on an otherwise idle Linux machine.

python benchmarks/batch.py [--scenes 4] [--prompts 5] [--keep DIR]

Each time is that of the whole `b3seg batch` command into an empty folder: Python's start, connecting,
starting the workers, loading the models, every job and the summary. The cluster is already up, as a real
one would be, and its nodes share the cores that the one process had. It fails if any labels differ.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

import b3seg
from b3seg.demo import tabletop
from b3seg.threads import WORKERS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from ray_cluster import two_nodes

PROMPTS = ("rubber duck", "teapot", "coffee mug", "red apple", "doughnut", "potted cactus", "open book")


def write_jobs(folder, scenes, prompts):
    """Variants of the demo, each with its rows shuffled and a few dropped."""
    whole = b3seg.Scene.from_splats(tabletop().splats)
    rows = [("scene", "prompt")]
    for number in range(scenes):
        kept = np.random.default_rng(number).permutation(len(whole))[: len(whole) * 49 // 50]
        whole[kept].save(folder / f"table-{number}.ply")
        rows += [(f"table-{number}.ply", prompt) for prompt in PROMPTS[:prompts]]
    for name, part in (("jobs.csv", rows), ("warm-up.csv", rows[:2])):
        with (folder / name).open("w", newline="") as file:
            csv.writer(file).writerows(part)
    return len(rows) - 1


def batch(folder, output, *options, table="jobs.csv", environment=None, kill_after=None):
    """The seconds, and each job's labels: None if its object was not found."""
    command = [sys.executable, "-m", "b3seg", "batch", table, "-o", output, "--json", *options]
    with tempfile.TemporaryFile() as stdout:
        started, said = time.perf_counter(), ""
        pipes = {"stdout": stdout, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as process:
            for line in process.stderr:
                said += line
                if line.startswith(f"[{kill_after}/"):
                    kill_a_worker()
        seconds = time.perf_counter() - started
        if process.returncode not in (0, 3) or said.count("A worker died") != bool(kill_after):
            sys.exit(f"The run into {output} went wrong:\n{said}")
        stdout.seek(0)
        jobs = json.load(stdout)["jobs"]
    paths = [folder / output / job["output"] / "labels.npy" for job in jobs]
    return seconds, [path.read_bytes() if path.exists() else None for path in paths]


def kill_a_worker():
    """One that is in the middle of a job, and descends from this process."""
    for _ in range(100):
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if "ray::Worker.run" in process.cmdline():
                    return process.kill()
        time.sleep(0.05)


def measure(folder, scenes, prompts):
    count, cores = write_jobs(folder, scenes, prompts), max(1, WORKERS // 2)
    batch(folder, "warm-up", table="warm-up.csv")  # compiles the kernels, and reads the models from disk
    alone, expected = batch(folder, "alone")
    print(f"{count} jobs, {sum(map(bool, expected))} found; {WORKERS} cores, {cores} to a node\n")
    print("| Run | Time | Overhead | Jobs with the same labels |\n|---|--:|--:|--:|")
    print(f"| One process | {alone:.1f} s | | |", flush=True)
    differing, started = 0, time.perf_counter()
    with two_nodes(cores) as (address, environment):
        start_up = time.perf_counter() - started
        for title, output, kill_after in (
            ("Two nodes", "ray", None),
            ("Two nodes, a worker killed midway", "killed", count // 2),
        ):
            seconds, labels = batch(
                folder, output, "--ray", address, environment=environment, kill_after=kill_after
            )
            same = sum(ours == theirs for ours, theirs in zip(labels, expected, strict=True))
            differing += count - same
            print(
                f"| {title} | {seconds:.1f} s | {seconds / alone - 1:+.1%} | {same} of {count} |", flush=True
            )
    print(f"| Again, with nothing to do | {batch(folder, 'alone')[0]:.1f} s | | |")
    print(f"\nStarting the cluster took {start_up:.1f} s.")
    return differing


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scenes", type=int, default=4)
    parser.add_argument("--prompts", type=int, default=5, choices=range(1, len(PROMPTS) + 1))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder to leave the results in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.keep:
            options.keep.mkdir(parents=True)
        if measure(options.keep or Path(scratch), options.scenes, options.prompts):
            sys.exit("Some labels differ.")


if __name__ == "__main__":
    main()
