"""Every check and benchmark of the CUDA rasteriser, in one run.

    python benchmarks/gpu.py                  on a GPU, beside gsplat 1.5.3 if that is installed
    python benchmarks/gpu.py --record TAPE    on a CPU with the trained models, for a GPU without them
    python benchmarks/gpu.py --replay TAPE    on that GPU

It fails if a check does or if results disagree. A missed time is only marked. Times are medians, with
compilation left out. With TRITON_INTERPRET=1 it is a dry run, whose times mean nothing.
"""

import argparse
import math
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import torch
from gpu_peer import Gsplat
from gpu_replay import Strayed, Tape
from networks import seconds
from scipy.special import logit

import b3seg
from b3seg import devices, geometry
from b3seg.evaluate import Benchmark
from b3seg.raster.constants import MAX_ALPHA
from b3seg.raster.cuda import CudaRasteriser
from b3seg.raster.cuda.batch import Tuning
from b3seg.raster.cuda.memory import download, upload
from b3seg.splats import ARRAYS
from b3seg.views import sphere

ROOT = Path(__file__).parents[1]
PARTS = ("checks", "kernels", "tunings", "queries")
QUERIES = {"start": ("Text from the start view", 0.4), "click": ("Click to finished selection", 0.15)}
TUNINGS = [Tuning(), Tuning(8, 8, 1), Tuning(8, 16, 2), Tuning(16, 16, 4)]
REAL = devices.torch_device("cuda") == "cuda"


class Run:
    def __init__(self, options):
        self.options, self.sound = options, True
        self.benchmarks = {name: Benchmark.open(options.data / "scenes" / name) for name in options.scenes}
        self.gsplat = None
        with suppress(ImportError):
            self.gsplat = import_module("gsplat").__version__

    def row(self, job, result, target="", met=None):
        print(
            f"| {job} | {result} | {target} | {'' if met is None else 'yes' if met else 'NO'} |", flush=True
        )

    def require(self, job, result, target, met):
        self.sound &= bool(met)
        self.row(job, result, target, met)

    def time(self, call):
        return seconds(lambda: (call(), REAL and torch.cuda.synchronize()), self.options.repeats)

    def checks(self):
        command = [sys.executable, "-m", "pytest", "-q", ROOT / "tests" / "cuda_checks.py"]
        passed = subprocess.run(command, stdout=sys.stderr, check=False).returncode == 0
        self.require(
            "Kernels against the float64 reference", "passed" if passed else "failed", "1e-3", passed
        )

    def jobs(self):
        """Name, scene, cameras, maps (None for the visibility), and the speed-up wanted over gsplat."""
        for name, benchmark in self.benchmarks.items():
            scene, truth = benchmark.scene, benchmark.truth(benchmark.prompts[0])
            for size in self.options.sizes:
                camera = benchmark.cameras["start"].fitted(size)
                mask = benchmark.rasteriser.frame(camera).blend(truth) > 0.5
                maps = upload(np.stack([mask, ~mask]))
                yield f"Evidence, {camera.width} x {camera.height}, `{name}`", scene, [camera], maps, 2
            cameras = candidates(scene.means[truth], self.options.views, self.options.sizes[0])
            yield f"Visibility, {len(cameras)} views, `{name}`", scene, cameras, None, 4

    def kernels(self):
        for job, scene, cameras, maps, wanted in self.jobs():
            raster = CudaRasteriser.of(scene)
            ours = partial(sums, raster, cameras, maps)
            taken = self.time(ours)
            self.row(
                job, f"{1e3 * taken:.2f} ms; {1e3 * self.time(lambda f=ours: f().cpu()):.2f} ms to NumPy"
            )
            if maps is None:
                counts, weights = np.ones((len(scene), 2), np.float32), np.ones(len(scene), np.float32)
                scored = self.time(partial(raster.gains, cameras, counts, weights))
                self.row(f"{job}: their EIG, from and to NumPy", f"{1e3 * scored:.2f} ms")
            dense = upload(np.ones((1, cameras[0].height, cameras[0].width))) if maps is None else maps
            expected = [b3seg.Rasteriser.of(scene).frame(camera).sums(download(dense)) for camera in cameras]
            self.agree(f"{job}: against the CPU", download(ours()), np.array(expected))
            if not self.gsplat:
                continue
            peer, times = Gsplat(scene, cameras), {}
            for setting in peer.settings:
                with suppress(torch.OutOfMemoryError):
                    times[self.time(partial(peer.sums, dense, **setting))] = setting
            best = min(times)
            result = f"{best / taken:.1f}x; gsplat takes {1e3 * best:.2f} ms with {times[best]}"
            self.row(f"{job}: speed-up", result, f"{wanted}x", best / taken >= wanted)
            dimmed = capped(scene)
            found, expected = sums(CudaRasteriser(dimmed), cameras, maps), Gsplat(dimmed, cameras).sums(dense)
            self.agree(f"{job}: against gsplat, opacities capped", download(found), download(expected))

    def agree(self, job, found, expected):
        error = np.abs(found - expected).sum(dtype=float) / expected.sum(dtype=float)
        self.require(job, f"{error:.1e} of the weight", "1e-3", error <= 1e-3)

    def tunings(self):
        for job, scene, cameras, maps, _ in self.jobs():
            raster, times = CudaRasteriser(scene), []
            for raster.tuning in TUNINGS:
                taken, cut = self.time(partial(sums, raster, cameras, maps)), raster.tuning
                times.append(f"{cut.tile}/{cut.chunk}/{cut.warps}: {1e3 * taken:.2f} ms")
            self.row(f"{job}: by tile/chunk/warps", "; ".join(times))

    def queries(self):
        try:
            if not self.options.replay:
                return self._queries(self.options.choices, self._ask_the_cpu(), "")
            tape = pickle.loads(self.options.replay.read_bytes())
            with TemporaryDirectory() as folder, tape.playing():
                self._queries(tape.seeded(Path(folder)), tape.selections, "; seeded weights, replayed masks")
        except (b3seg.InputError, Strayed) as error:
            self.require("Queries", f"not run: {error} See --record and --replay.", "", False)

    def record(self):
        tape = Tape()
        with tape.recording(b3seg.Settings.of(**self.options.choices)):
            tape.selections = self._ask_the_cpu()
        self.options.record.write_bytes(pickle.dumps(tape))

    def _ask_the_cpu(self):
        """For each query of the last scene that finds its object: the rows, and the masks that were used."""
        benchmark, found = self.benchmarks[self.options.scenes[-1]], {}
        segmenter = b3seg.Segmenter(benchmark.scene, device="cpu", **self.options.choices)
        for setting in QUERIES:
            for prompt in benchmark.prompts:
                with suppress(b3seg.NotFound):
                    selection = segmenter.segment(**benchmark.request(prompt, setting))
                    masks = [(view.camera, view.mask) for view in selection.views if view.used]
                    found[setting, prompt] = selection.rows, masks
        return found

    def _queries(self, choices, known, label):
        name = self.options.scenes[-1]
        benchmark = self.benchmarks[name]
        gpu, cpu = (b3seg.Segmenter(benchmark.scene, device=each, **choices) for each in ("cuda", "cpu"))
        for setting, (job, target) in QUERIES.items():
            times, overlaps, stages = [], [], []
            for prompt in (prompt for kind, prompt in known if kind == setting):
                query = partial(gpu.segment, **benchmark.request(prompt, setting))
                try:
                    times.append(seconds(query, min(3, self.options.repeats)))
                except b3seg.NotFound as error:
                    self.require(f"{job}: {prompt}", error, "found, as on the CPU", False)
                    continue
                selection = query()
                overlaps.append(iou(selection.rows, known[setting, prompt][0]))
                stages.append(selection.seconds)
            if not times:
                self.require(f"{job}, `{name}`", "nothing was found", "", False)
                continue
            result = f"{median(times):.3f} s; slowest of {len(times)}: {max(times):.3f} s"
            self.row(f"{job}, `{name}`, warm{label}", result, f"{target} s", median(times) <= target)
            shares = (f"{stage} {median(each.get(stage, 0) for each in stages):.3f} s" for stage in stages[0])
            self.row(f"{job}: by stage", "; ".join(shares))
            self.row(f"{job}: IoU with the CPU's whole run", f"lowest {min(overlaps):.1f}")
        lowest = min((iou(gpu.lift(m).rows, cpu.lift(m).rows) for _, m in known.values()), default=0)
        self.require(
            "Selections from the same masks: IoU with the CPU's", f"{lowest:.2f}", "99", lowest >= 99
        )


def sums(raster, cameras, maps):
    """From the scene to [V, N, S] on the GPU, which is also what gsplat is timed for."""
    return raster.batch(cameras).sums(maps)


def candidates(points, count, size):
    """The paper's cameras round an object."""
    centre = points.mean(axis=0, dtype=float)
    reach = sphere.SPHERE * geometry.distances(points, centre).mean() / math.tan(math.radians(sphere.FOV / 2))
    eyes = centre + reach * geometry.random_directions(np.random.default_rng(0), count)
    lens = {"fov_degrees": sphere.FOV, "width": size, "height": size}
    return [replace(b3seg.Camera.look_at(eye, centre, (0, 0, 1), **lens), near=0.01) for eye in eyes]


def capped(scene):
    """No splat more opaque than our cap on alpha, so that gsplat's higher cap makes no difference."""
    arrays = {name: getattr(scene, name) for name in ARRAYS}
    return b3seg.Splats(**arrays | {"opacity_logits": scene.opacity_logits.clip(max=float(logit(MAX_ALPHA)))})


def iou(rows, others):
    return 100 * len(np.intersect1d(rows, others)) / len(np.union1d(rows, others))


def main(arguments=None, **choices):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("B3SEG_DATA", ROOT.parent / "shared/data")
    )
    parser.add_argument("--scenes", nargs="+", default=["patio", "flat"], help="queries use the last")
    parser.add_argument("--sizes", nargs="+", type=int, default=[512, 1024], help="candidates have the first")
    parser.add_argument("--views", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--record", type=Path, metavar="TAPE")
    parser.add_argument("--replay", type=Path, metavar="TAPE")
    options = parser.parse_args(arguments, argparse.Namespace(choices=choices))
    if options.record:
        return Run(options).record()
    devices.check("cuda")
    if set(options.only) == {"checks"}:
        options.scenes = []
    run = Run(options)
    gpu = torch.cuda.get_device_name() if REAL else "DRY RUN in Triton's interpreter"
    versions = f"torch {torch.__version__}; Triton {import_module('triton').__version__}"
    print(f"{gpu}; {os.cpu_count()} cores; {versions}; gsplat {run.gsplat or 'is not installed'}\n")
    print("| Job | Result | Target | Met |\n|---|---|---|---|")
    for part in options.only:
        getattr(run, part)()
    return int(not run.sound)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except b3seg.InputError as error:
        sys.exit(str(error))
