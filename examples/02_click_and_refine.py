"""Click an object, watch the selection settle, and correct it.

python examples/02_click_and_refine.py [SCENE PROMPT] [-o DIR]
"""

import numpy as np
from PIL import Image
from start import start

import b3seg

folder, scene, prompts = start("example-02", "red apple")

# A click is a pixel of a camera's picture: x right, y down. Open view.png to choose your own.
camera = b3seg.overview(scene)  # or b3seg.load_cameras("cameras.json")["start"]
pixels = np.rint(255 * b3seg.render(scene, camera).clip(0, 1)).astype(np.uint8)
Image.fromarray(pixels).save(folder / "view.png")
click = (camera.width // 2, camera.height // 2)

# `steps` gives the selection so far after each view, for a tool that shows progress. The last is final.
segmenter = b3seg.Segmenter(scene)
for clicked in segmenter.steps(clicks=[click], camera=camera):
    print(f"View {len(clicked.views)}: {len(clicked.rows):,} splats")
scene[clicked.mask].save(folder / "clicked.ply")

# Add a second thing by its name. `subtract`, `not_clicks` and `not_box` take parts away.
both = segmenter.refine(clicked, add=prompts[0])

# Looseness runs no model: above 0.5 it takes more of the doubtful splats at the edge.
both = both.with_looseness(0.7)
print(both)
scene[both.mask].save(folder / "refined.ply")
both.save(folder / "selection.npz")  # for b3seg.Selection.load, and every command's --selection
