"""Accuracy and cost of following an object through generated sequences, with exact labels.

python benchmarks/sequence.py [demo] [patio] [command] [--plots WORD...] [--frames N] [--shift N]

demo, patio: each plot of tests/sequences.py, with the scene's objects in turn. The first frame is selected by
text, from a view with the object in its middle. The copy is there from the first frame. Costs are of frames
in memory, with the models loaded.
command: `b3seg sequence` on PLY files of patio, from process start, reading and writing included. A later
frame's cost is what the other frames add to the time for the first alone.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import b3seg
from b3seg.demo import tabletop
from b3seg.evaluate.metrics import iou

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from sequences import OBJECT, PLOTS, TWIN, Stage

PATIO = Path(os.environ.get("B3SEG_DATA", "../shared/data")) / "scenes" / "patio"
PATIO_PLOTS = ("rows kept", "resampled", "retrained", "twins crossing", "sudden leaps", "dancing", "leaving")


def cast(scene_name):
    """For each object, its name and its stage. All head for the middle of the scene."""
    if scene_name == "demo":
        table = tabletop()
        splats, labels, names, up = table.splats, table.labels, table.names, (0, 0, 1)
    else:
        splats, truth = b3seg.load(PATIO / "scene.compressed.ply"), np.load(PATIO / "labels.npz")
        labels, names, up = truth["labels"], truth["names"], (0, -1, 0)
    stages = []
    for label, name in enumerate(names[1:], 1):
        plain = Stage(splats, labels == label, up)
        x, y, _ = plain.axes @ (np.median(splats.means[labels == 0], axis=0) - plain.centre)
        stages.append((str(name), Stage(splats, labels == label, up, np.degrees(np.arctan2(y, x)))))
    return stages


def start_view(stage, scene, labels):
    centre = scene.means[labels == OBJECT].mean(axis=0)
    eye = centre + stage.radius * np.array([1.5, -2.5, 2.5]) @ stage.axes
    return {"eye": eye, "target": centre, "up": stage.axes[2]}


def score(mask, labels, scene):
    """A frame without the object scores 100 if nothing is selected."""
    return iou(mask, labels == OBJECT, scene.opacities) if (mask | (labels == OBJECT)).any() else 100.0


def in_memory(name, stage, plot, count):
    camera = b3seg.Camera.look_at(**start_view(stage, *stage.frame(plot, 0)))
    truths, scores, costs, searches, views, wrong = [], [], [], 0, 0, 0

    def scenes():
        for number in range(count):
            scene, labels = stage.frame(plot, number)
            truths.append(labels)
            yield scene

    for frame in b3seg.follow(scenes(), name, camera=camera):
        scene, labels = frame.scene, truths.pop()
        mask = frame.selection.mask if frame.selection else np.zeros(len(scene), bool)
        scores.append(score(mask, labels, scene))
        costs.append(frame.seconds)
        searches, views = searches + frame.searched, views + (frame.method == "views")
        wrong += iou(mask, labels == TWIN) > 25
    later = np.mean(costs[1:])
    figures = f"{scores[0]:.1f} | {min(scores):.1f} | {np.mean(scores):.1f} | {wrong} | {views} | {searches}"
    return f"{figures} | {costs[0]:.2f} | {later:.2f} | {later / costs[0]:.2f}"


def command(count):
    (name, stage), plot = cast("patio")[1], PLOTS["resampled"]
    with tempfile.TemporaryDirectory() as scratch:
        folder, truths = Path(scratch), []
        for number in range(count):
            scene, labels = stage.frame(plot, number)
            b3seg.Scene.from_splats(scene).save(folder / "frames" / f"frame_{number}.ply")
            truths.append((labels == OBJECT, scene.opacities))
            if not number:
                view = [f"--{k}={','.join(map(str, v))}" for k, v in start_view(stage, scene, labels).items()]

        def run(frames, output):
            line = [sys.executable, "-m", "b3seg", "sequence", frames, name, "-o", output, "--json", "-q"]
            started = time.perf_counter()
            facts = json.loads(subprocess.run(line + view, stdout=subprocess.PIPE, check=True).stdout)
            return time.perf_counter() - started, facts

        alone, _ = run(folder / "frames" / "frame_0.ply", folder / "one")
        whole, facts = run(folder / "frames", folder / "all")
        masks = (np.load(folder / "all" / "labels" / f"{each['name']}.npy") > 0 for each in facts["frames"])
        scores = [iou(mask, *truth) for mask, truth in zip(masks, truths, strict=True)]
    later = (whole - alone) / (count - 1)
    print(f"\nThe command on {name}: 3D IoU {min(scores):.1f} at least, {np.mean(scores):.1f} on average.")
    print(
        f"The first frame alone {alone:.1f} s; each later one {later:.2f} s, or {later / alone:.2f} of that."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["demo", "patio", "command"])
    parser.add_argument("--plots", nargs="+", help="words in their names; by default all, and most on patio")
    parser.add_argument("--frames", type=int, default=20)
    parser.add_argument("--shift", type=int, default=0, help="gives each plot another object")
    arguments = parser.parse_args()
    for scene_name in (part for part in arguments.parts if part != "command"):
        stages, words = cast(scene_name), arguments.plots or (PATIO_PLOTS if scene_name == "patio" else PLOTS)
        warm = b3seg.Segmenter(tabletop().splats)  # keeps the models, and has every kernel loaded
        b3seg.Tracker(warm.scene, warm.segment("rubber duck")).step(warm.scene)
        print(
            f"\n| `{scene_name}` | Object | 3D IoU: first | least | mean | Frames on the copy | With views",
            end="",
        )
        print(" | Searches | First, s | Later, s | Later / first |\n" + "|---" * 11 + "|")
        for index, (title, plot) in enumerate(PLOTS.items(), arguments.shift):
            if any(word in title for word in words):
                name, stage = stages[index % len(stages)]
                print(f"| {title} | {name} | {in_memory(name, stage, plot, arguments.frames)} |", flush=True)
    if "command" in arguments.parts:
        command(arguments.frames)


if __name__ == "__main__":
    main()
