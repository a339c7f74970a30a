"""The patching table of docs/benchmarks.md: discs are cut out of a floor, patched, and compared with it.

python benchmarks/patching.py [--scenes patio flat] [--pictures FOLDER]
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

import b3seg
from b3seg.camera import perpendicular, unit
from b3seg.evaluate import Benchmark
from b3seg.geometry import enclosing
from b3seg.ground import guess_up

SCENES = Path(os.environ.get("B3SEG_DATA", "../shared/data")) / "scenes"
COUNT = 6
SIDE = 256
ELEVATIONS = (90, 45)
DEPTH = 0.3  # of the cut, above and below the floor, in radii


def discs(benchmark: Benchmark, up: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """Centres and radii: at random places where the floor is bare, half as wide as the largest object."""
    things = [benchmark.scene.means[truth][::20] for truth in benchmark.truths.values()]
    radius = max(enclosing(points).radius for points in things) / 2
    points = benchmark.scene.means[benchmark.scene.opacities > 0.3]
    heights = (points @ up - min(np.quantile(thing @ up, 0.01) for thing in things)) / radius
    counts, edges = np.histogram(heights, 40, (-1, 1))
    heights -= edges[counts.argmax()] + 0.025
    floor, clutter = points[np.abs(heights) < 0.05], KDTree(points[(heights > DEPTH) & (heights < 1)])
    ground = KDTree(floor)
    rim = np.stack([across := perpendicular(up), -across, np.cross(up, across), np.cross(across, up)])
    found: list[np.ndarray] = []
    for centre in floor[np.random.default_rng(0).choice(len(floor), 3000)]:
        bare = clutter.query(centre, [10])[0][0] > 1.3 * radius
        surrounded = ground.query(centre + 1.5 * radius * rim, [10])[0].max() < 0.4 * radius
        if bare and surrounded and all(np.linalg.norm(centre - other) > 2 * radius for other in found):
            found.append(centre)
    return [(centre, radius) for centre in found[:COUNT]]


def views(centre: np.ndarray, radius: float, up: np.ndarray) -> list[b3seg.Camera]:
    across = perpendicular(up)
    eyes = [centre + 4 * radius * (np.sin(a) * up + np.cos(a) * across) for a in np.radians(ELEVATIONS)]
    return [
        b3seg.Camera.look_at(eye, centre, -across, fov_degrees=60, width=SIDE, height=SIDE) for eye in eyes
    ]


def on_disc(camera: b3seg.Camera, centre: np.ndarray, radius: float, up: np.ndarray) -> np.ndarray:
    pixels = np.stack(np.meshgrid(np.arange(SIDE), np.arange(SIDE)), axis=-1) + 0.5
    rays = unit(camera.unproject(pixels, np.ones((SIDE, SIDE))) - camera.position)
    hits = camera.position + rays * ((centre - camera.position) @ up / (rays @ up))[..., None]
    return np.linalg.norm(hits - centre, axis=2) < radius


def measure(
    floor: b3seg.Scene, centre: np.ndarray, radius: float, up: np.ndarray, picture: Path | None
) -> list[float]:
    """Coverage and PSNR with the hole left open and then patched, and the seconds that patching took."""
    heights = (floor.means - centre) @ up
    across = np.linalg.norm(floor.means - centre - heights[:, None] * up, axis=1)
    cut = (across < radius) & (np.abs(heights) < DEPTH * radius)
    disc = b3seg.Selection.from_mask(floor, cut)
    started = time.perf_counter()
    patched = b3seg.remove(floor, disc)
    seconds = time.perf_counter() - started

    # Only the floor is drawn, so that nothing above it hides the hole and nothing far below covers it.
    cameras = views(centre, radius, up)
    masks = np.stack([on_disc(camera, centre, radius, up) for camera in cameras])
    colours, figures = [], []
    for scene in (floor, floor[~cut], patched):
        offsets = scene.means - centre
        near = scene[(np.abs(offsets @ up) < DEPTH * radius) & (np.linalg.norm(offsets, axis=1) < 6 * radius)]
        pictures = [b3seg.Rasteriser.of(near).frame(camera).picture() for camera in cameras]
        colours.append(np.stack([p.rgb.clip(0, 1) for p in pictures]))
        if scene is not floor:
            covered = np.stack([p.alpha > 0.9 for p in pictures])[masks].mean()
            figures += [100 * covered, -10 * np.log10(np.square(colours[-1] - colours[0])[masks].mean())]
    if picture:
        Image.fromarray((255 * np.hstack([np.vstack(c) for c in colours])).astype(np.uint8)).save(picture)
    return [*figures, seconds]


def line(figures: list[float]) -> str:
    return "open {:.1f}% {:.1f} dB, patched {:.1f}% {:.1f} dB, {:.2f} s".format(*figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scenes", nargs="+", default=["patio", "flat"])
    parser.add_argument("--pictures", type=Path, help="a folder for the uncut, open and patched views")
    options = parser.parse_args()
    for name in options.scenes:
        benchmark = Benchmark.open(SCENES / name)
        up, rows = guess_up(benchmark.scene), []
        for number, (centre, radius) in enumerate(discs(benchmark, up), 1):
            picture = options.pictures and options.pictures / f"{name}-{number}.png"
            rows.append(measure(benchmark.scene, centre, radius, up, picture))
            print(f"  disc {number}, radius {radius:.2f}: {line(rows[-1])}", flush=True)
        print(f"{name}: {line(np.mean(rows, axis=0))}")


if __name__ == "__main__":
    main()
