"""The accuracy tables of docs/benchmarks.md.

python benchmarks/accuracy.py settings [--seeds 0 1 2] [--settings start alone box click]
python benchmarks/accuracy.py frames     # scenes turned, shifted and scaled
python benchmarks/accuracy.py absent     # prompts for things that are not there
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import b3seg
from b3seg.evaluate import Benchmark, score
from b3seg.evaluate.metrics import means
from b3seg.transform import transformed

SCENES = Path(os.environ.get("B3SEG_DATA", "../shared/data")) / "scenes"
ABSENT = {
    "sofa": "tennis racket, hairdryer, wallet, orange, stapler, baseball cap, bottle, candle, horse, key",
    "teatime": "trumpet, suitcase, pumpkin, alarm clock, fish, skateboard, headphones, toaster, rose, drill",
    "patio": "wheelbarrow, piano, snowman, ladder, basketball, suitcase, rabbit, teapot, mailbox, surfboard",
    "flat": "canoe, tractor, hamburger, parrot, wheelchair, football, saxophone, tent, penguin, watermelon",
}


def attempt(segmenter: b3seg.Segmenter, **request: object) -> b3seg.Selection | None:
    try:
        return segmenter.segment(**request)
    except b3seg.NotFound:
        return None


def measure(
    benchmark: Benchmark, segmenter: b3seg.Segmenter, setting: str, seeds: list[int], label: str
) -> None:
    rows = []
    for prompt in benchmark.prompts:
        for seed in seeds:
            started = time.perf_counter()
            found = attempt(segmenter, **benchmark.request(prompt, setting), seed=seed)
            seconds = time.perf_counter() - started
            mask = found.mask if found else np.zeros(len(benchmark.scene), bool)
            rows.append(score(benchmark, prompt, mask).figures)
            print(
                f"  {prompt}, seed {seed}: {line(rows[-1])}  {seconds:.1f} s{'' if found else '  not found'}"
            )
    print(f"{label} {setting}: {line(means(rows))}", flush=True)


def line(figures: dict[str, float]) -> str:
    return "  ".join(f"{name} {value:.1f}" for name, value in figures.items())


def in_another_frame(scene: b3seg.Splats, scale: float, seed: int) -> b3seg.Splats:
    rng = np.random.default_rng(seed)
    matrix = np.eye(4)
    matrix[:3] = scale * np.column_stack([Rotation.random(rng=rng).as_matrix(), rng.normal(0, 10, 3)])
    return transformed(scene, matrix)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="+", choices=["settings", "frames", "absent"])
    parser.add_argument("--scenes", nargs="+", default=list(ABSENT))
    parser.add_argument("--settings", nargs="+", default=["start", "alone", "box", "click"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()
    for name in options.scenes:
        benchmark = Benchmark.open(SCENES / name)
        segmenter = b3seg.Segmenter(benchmark.scene)
        segmenter.load_models()
        if "settings" in options.tables:
            for setting in options.settings:
                measure(benchmark, segmenter, setting, options.seeds, name)
        if "absent" in options.tables:
            prompts = ABSENT[name].split(", ")
            wrong = [prompt for prompt in prompts if attempt(segmenter, text=prompt)]
            print(
                f"{name} absent: {len(prompts) - len(wrong)} of {len(prompts)} refused; found {wrong}",
                flush=True,
            )
        if "frames" in options.tables:
            for seed, scale in enumerate((0.01, 100)):
                moved = b3seg.Segmenter(in_another_frame(benchmark.scene, scale, seed))
                measure(benchmark, moved, "alone", [0], f"{name} x{scale:g}")


if __name__ == "__main__":
    main()
