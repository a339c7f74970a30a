"""The scenes and prompts that the experiments run on."""

import os
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

import b3seg
from b3seg.evaluate import Benchmark

DATA = Path(os.environ.get("B3SEG_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
SCENES = ("sofa", "teatime", "patio", "flat")
LABELLED = ("patio", "flat")  # per splat, so that any view has a true mask
SUBSET = 2  # prompts of each scene, the first by name


@dataclass(frozen=True, order=True)
class Case:
    scene: str
    prompt: str
    setting: str = "start"  # of `b3seg eval`; the paper's loop has no other


@cache
def cases(scenes: tuple[str, ...] = SCENES, most: int | None = None, setting: str = "start") -> list[Case]:
    def prompts(scene: str) -> list[str]:
        return sorted({path.stem for path in (DATA / "scenes" / scene).glob("masks/*/*.png")})

    return [Case(scene, prompt, setting) for scene in scenes for prompt in prompts(scene)[:most]]


@lru_cache(1)
def benchmark(scene: str) -> Benchmark:
    return Benchmark.open(DATA / "scenes" / scene)


def reconstruction_cameras(case: Case, held_out: bool) -> list[b3seg.Camera]:
    bench = benchmark(case.scene)
    scored = [bench.cameras[view].position for view in bench.mask_files[case.prompt]] if held_out else []
    cameras = b3seg.load_cameras(DATA / "cameras" / case.scene / "cameras.json").values()
    return [each for each in cameras if not any(np.allclose(each.position, at, atol=1e-4) for at in scored)]
