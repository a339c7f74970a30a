"""The time of each edit on the objects of a labelled scene, in seconds and in U.

python benchmarks/edits.py [FOLDER] [--unit SECONDS]

Each figure is the best of three, and includes making the edited scene's arrays but no file. The selections
are the true labels, with the up direction that a segmentation would have recorded.
"""

import argparse
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import b3seg
from b3seg.evaluate.unit import measure_unit
from b3seg.splats import ARRAYS

EDITS = {
    "remove": b3seg.remove,
    "recolor": lambda scene, chosen: b3seg.recolor(scene, chosen, "red"),
    "move": lambda scene, chosen: b3seg.move(scene, chosen, (0.1, 0, 0), 30, 1.2),
    "mesh": b3seg.mesh,
}


def seconds(edit, scene, chosen):
    started = time.perf_counter()
    if isinstance(result := edit(scene, chosen), b3seg.Scene):
        for name in ARRAYS:
            getattr(result, name)
    return time.perf_counter() - started


def main():
    data = Path(os.environ.get("B3SEG_DATA", "../shared/data"))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=data / "scenes" / "flat")
    parser.add_argument("--unit", type=float, help="U in seconds; by default it is measured")
    arguments = parser.parse_args()
    unit = arguments.unit or measure_unit()
    scene = b3seg.load(next(arguments.folder.glob("scene*.ply")))
    truth, up = np.load(arguments.folder / "labels.npz"), b3seg.estimate_up(scene)
    print(f"{len(scene):,} splats; U = {unit:.2f} s\n")
    print(f"| Object | Splats | {' | '.join(EDITS)} |\n|---|---|{'---|' * len(EDITS)}")
    for label, name in enumerate(truth["names"][1:], 1):
        chosen = replace(b3seg.Selection.from_mask(scene, truth["labels"] == label), up=up)
        times = [min(seconds(edit, scene, chosen) for _ in range(3)) for edit in EDITS.values()]
        cells = " | ".join(f"{best:.2f} s, {best / unit:.2f} U" for best in times)
        print(f"| {name} | {len(chosen.rows):,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
