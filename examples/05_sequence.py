"""Follow one object through a file for each frame.

python examples/05_sequence.py [SCENE PROMPT] [-o DIR]
"""

import numpy as np
from start import start

import b3seg

folder, scene, prompts = start("example-05", "rubber duck")
thing = b3seg.Segmenter(scene).segment(prompts[0])

# A stand-in for a per-frame export: the object rises and turns, and each file has its own row order.
box, rng = b3seg.oriented_box(scene, thing), np.random.default_rng(0)
scene.save(folder / "frames" / "frame_0.ply")
for number in range(1, 4):
    moved = b3seg.move(scene, thing, translate=0.1 * number * box.size[2] * box.axes[2], rotate=10 * number)
    moved[rng.permutation(len(moved))].save(folder / "frames" / f"frame_{number}.ply")

# With frames of your own, start here. The target is a prompt, or a selection of the first frame.
for number, frame in enumerate(b3seg.follow(folder / "frames", thing)):
    print(f"Frame {number}, by {frame.method}: {frame.selection}")
    if frame.selection:  # None while the object is lost
        frame.scene[frame.selection.mask].save(folder / "object" / f"frame_{number}.ply")
