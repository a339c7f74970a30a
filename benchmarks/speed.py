"""The time and memory tables of docs/benchmarks.md. Run it on an otherwise idle Linux machine.

python benchmarks/speed.py [PART ...]

Each part runs in a process of its own, and U is measured first.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, median

import numpy as np

import b3seg
from b3seg import loop
from b3seg.evaluate import Benchmark, measure_unit, score
from b3seg.settings import SIGLIP2, Settings
from b3seg.splats import ARRAYS
from b3seg.views.orbit import Orbit
from b3seg.vision.cue import SIZE

SCENES = Path(os.environ.get("B3SEG_DATA", "../shared/data")) / "scenes"
NAMES = ("sofa", "teatime", "patio", "flat")
COMMAND = [sys.executable, "-m", "b3seg"]
RIGHT = 50  # the mIoU under which a query is no result, and counts as endless


def report(job, seconds, note=""):
    print(f"| {job} | {seconds:.3g} s | {seconds / float(os.environ['U']):.3g} U | {note} |", flush=True)


def peak_gb():
    """This process's own, which `getrusage` mixes with its parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def timed(function, *arguments, **options):
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def ready(scene, *arguments, **choices):
    segmenter = b3seg.Segmenter(scene, *arguments, **choices)
    segmenter.load_models()
    return segmenter


def query(benchmark, segmenter, prompt, setting):
    """Seconds to the first 3D result and to the finished one, and the seconds of each stage."""
    request, started = benchmark.request(prompt, setting), time.perf_counter()
    try:
        steps = segmenter.steps(**request)
        _, first = next(steps), time.perf_counter() - started
        *_, found = steps
    except b3seg.NotFound:
        return np.inf, np.inf, {}
    seconds = time.perf_counter() - started
    right = score(benchmark, prompt, found.mask[: len(benchmark.scene)]).figures["miou"] >= RIGHT
    return (first, seconds, found.seconds) if right else (np.inf, np.inf, {})


def shares(runs):
    total = sum((Counter(stages) for *_, stages in runs), Counter())
    return ", ".join(f"{stage} {took / total.total():.0%}" for stage, took in total.most_common(5))


def queries():
    pointed = {"box": [], "click": []}
    for name in NAMES:
        benchmark = Benchmark.open(SCENES / name)
        segmenter = ready(benchmark.scene)
        runs = [query(benchmark, segmenter, prompt, "start") for prompt in benchmark.prompts]
        report(f"Text, start view, {name}", median(run[1] for run in runs), shares(runs))
        for setting, found in pointed.items():
            found += [query(benchmark, segmenter, prompt, setting) for prompt in benchmark.prompts]
    for setting, runs in pointed.items():
        report(f"A {setting}, finished", median(run[1] for run in runs), shares(runs))
        report(f"A {setting}, first 3D result", median(run[0] for run in runs))


def alone():
    benchmark = Benchmark.open(SCENES / "flat")
    segmenter = ready(benchmark.scene)
    first, *later = (query(benchmark, segmenter, prompt, "alone")[1] for prompt in benchmark.prompts)
    report("Text alone on flat, first prompt", first)
    report("Text alone on flat, later prompts", median(later), f"slowest {max(later):.1f} s")


def many():
    benchmark = Benchmark.open(SCENES / "patio")
    start, prompts, kept = benchmark.cameras["start"], list(benchmark.prompts), ready(benchmark.scene)
    kept.segment(prompts[0], camera=start)
    runs = {
        "in six runs": lambda: [ready(benchmark.scene).segment(p, camera=start) for p in prompts],
        "together": lambda: ready(benchmark.scene).segment_many(prompts, camera=start),
        "one by one, on one Segmenter": lambda: [
            each.segment(p, camera=start) for each in [ready(benchmark.scene)] for p in prompts
        ],
    }
    for way, run in runs.items():
        found, seconds = timed(run)
        figures = [score(benchmark, each.name, each.mask).figures for each in found]
        means = ", ".join(f"{name} {fmean(row[name] for row in figures):.1f}" for name in figures[0])
        report(f"All of patio's prompts {way}", seconds, means)


@contextmanager
def written(scene):
    with tempfile.TemporaryDirectory() as folder:
        scene.save(Path(folder) / "scene.ply")
        del scene
        yield Path(folder) / "scene.ply"


def with_sh(scene):
    """The same splats with faint third-degree harmonics, as a trainer would write them."""
    rest = np.random.default_rng(0).standard_normal((len(scene), 3, 15), np.float32) / 100
    return b3seg.Scene.from_splats(b3seg.Splats(**{n: getattr(scene, n) for n in ARRAYS} | {"sh_rest": rest}))


def command(*arguments):
    """Its seconds and its peak memory in GB."""
    started = time.perf_counter()
    child = subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def segmented(benchmark, file, name, prompt):
    with tempfile.TemporaryDirectory() as out:
        view = "--cameras", SCENES / name / "cameras.json", "--view", "start"
        seconds, _ = command("segment", file, prompt, *view, "-o", out, "--quiet")
        right = score(benchmark, prompt, np.load(Path(out) / "labels.npy") == 1).figures["miou"] >= RIGHT
    return seconds if right else np.inf


def commands():
    report("b3seg --help", median(command("--help")[0] for _ in range(5)))
    patio, flat = (Benchmark.open(SCENES / name) for name in ("patio", "flat"))
    with written(with_sh(patio.scene)) as plain:
        for label, file in (("patio", patio.scene.path), ("patio as a PLY with SH 3", plain)):
            runs = [segmented(patio, file, "patio", prompt) for prompt in patio.prompts]
            report(f"b3seg segment on {label}", median(runs))
            segmenter = ready(b3seg.load(file))
            report(f"Text on {label}", median(query(patio, segmenter, p, "start")[1] for p in patio.prompts))
    with written(with_sh(flat.scene[:2_000_000])) as plain:
        report("b3seg info on a PLY of 2 M splats", median(command("info", plain)[0] for _ in range(3)))


def memory():
    """From a small process, as Linux counts a parent's memory towards its child's peak."""
    with tempfile.TemporaryDirectory() as out:
        file = next((SCENES / "flat").glob("scene*.ply"))
        seconds, peak = command("segment", file, "angel statue", "-o", out, "--quiet")
    report("b3seg segment on flat, text alone", seconds, f"peak {peak:.2f} GB")


def kernels():
    patio = Benchmark.open(SCENES / "patio")
    scene, up, times = patio.scene, b3seg.estimate_up(patio.scene), []
    for prompt in patio.prompts:
        points = scene.means[patio.truth(prompt)]
        centre = np.median(points, axis=0)
        radius = np.quantile(np.linalg.norm(points - centre, axis=1), 0.95)
        east = np.cross(up, (1, 0, 0)) / np.linalg.norm(np.cross(up, (1, 0, 0)))
        sides = [
            np.cos(a) * east + np.sin(a) * np.cross(up, east) + 0.6 * up for a in np.arange(20) * np.pi / 10
        ]
        cameras = [b3seg.Camera.look_at(centre + 2.6 * radius * side, centre, up) for side in sides]
        mask = np.hypot(*(np.indices((512, 512)) - 256)) < 150
        b3seg.evidence(scene, cameras[0], mask)
        times.append(sum(timed(b3seg.evidence, scene, camera, mask)[1] for camera in cameras))
    report("b3seg.evidence, 20 views at 512 px", median(times), f"{min(times):.2f} to {max(times):.2f} s")

    times, picks = [], []

    class Checked(Orbit):
        """Scores the same candidates again, on every splat at full size."""

        def gains(self, beliefs, balls, proxy, cameras, earlier):
            quick, seconds = timed(super().gains, beliefs, balls, proxy, cameras, earlier)
            if len(earlier) in (2, 5):
                fresh = Orbit(Settings(), self.up, self.rng, self.surface)
                exact = fresh.gains(beliefs, balls, self._staged[1], cameras, earlier, SIZE)
                times.append(seconds)
                picks.append(exact[np.argmax(quick)] / max(exact))
            return quick

    loop.Orbit, b3seg.lanes.LANES = Checked, 1
    segmenter = b3seg.Segmenter(scene)
    for prompt in patio.prompts:
        segmenter.segment(**patio.request(prompt, "box"))
    report("Scoring 20 candidates", median(times), f"the pick has {fmean(picks):.1%} of the best exact score")


def tiled(scene, copies):
    """Side by side on the level, the first where it was."""
    step = 1.2 * np.ptp(np.quantile(scene.means[:, :2], [0.01, 0.99], axis=0), axis=0)
    shifts = np.float32([(copy % 4 * step[0], copy // 4 * step[1], 0) for copy in range(copies)])
    arrays = {name: np.concatenate([getattr(scene, name)] * copies) for name in ARRAYS}
    arrays["means"] += shifts.repeat(len(scene), axis=0)
    return b3seg.Scene.from_splats(b3seg.Splats(**arrays))


def scale():
    for copies in (1, 10):
        with written(tiled(Benchmark.open(SCENES / "flat").scene, copies)) as file:
            subprocess.run([sys.executable, __file__, "--child", "large", str(file)], check=True)


def large(file):
    models = ready(b3seg.load(file)[:9999])
    segmenter, loading = timed(lambda: models.for_scene(b3seg.load(file)))
    loading += timed(segmenter.prepare)[1]
    flat, size = Benchmark.open(SCENES / "flat"), f"{len(segmenter.scene) / 1e6:.3g} M splats"
    report(f"Loading and preparing {size}", loading)
    seconds = median(query(flat, segmenter, prompt, "start")[1] for prompt in flat.prompts)
    report(f"Text, start view, {size}", seconds, f"peak {peak_gb():.1f} GB, scoring included")


def leak():
    sofa = Benchmark.open(SCENES / "sofa")
    segmenter, resident = ready(sofa.scene, max_views=2), []
    for number in range(100):
        setting = "start" if number % 4 == 0 else "box"
        segmenter.segment(**sofa.request(sofa.prompts[number % 5], setting), seed=number)
        resident.append(int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20)
    print(f"| Resident MB after 20, 60 and 100 queries | | | {[round(resident[i]) for i in (19, 59, 99)]} |")


def paper():
    patio = Benchmark.open(SCENES / "patio")
    prompt = patio.prompts[2]
    for label, arguments in (("The default", ()), ("The paper's loop", ("paper",))):
        run = query(patio, ready(patio.scene, *arguments, text_model=SIGLIP2), prompt, "start")
        report(f'{label}, "{prompt}" in patio, first query', run[1], shares([run]))


def networks():
    subprocess.run([sys.executable, Path(__file__).with_name("networks.py")], check=True)


def unit():
    print(json.dumps(measure_unit()))


PARTS = [queries, alone, many, commands, memory, kernels, scale, leak, paper, networks]


def main():
    if sys.argv[1:2] == ["--child"]:
        return globals()[sys.argv[2]](*sys.argv[3:])
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=", ".join(part.__name__ for part in PARTS))
    chosen, child = parser.parse_args().parts, [sys.executable, __file__, "--child"]
    stock = os.environ | {"GOMP_SPINCOUNT": "300000", "KMP_BLOCKTIME": "200"}  # as without b3seg
    os.environ["U"] = subprocess.run(
        [*child, "unit"], env=stock, check=True, stdout=subprocess.PIPE
    ).stdout.decode()
    print(f"U = {float(os.environ['U']):.2f} s\n\n| Job | Median | | |\n|---|---|---|---|", flush=True)
    for name in chosen or [part.__name__ for part in PARTS]:
        subprocess.run([*child, name], check=True)


if __name__ == "__main__":
    main()
