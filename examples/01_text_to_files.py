"""Name an object, and save it and the scene without it.

python examples/01_text_to_files.py [SCENE PROMPT] [-o DIR]
"""

from start import start

import b3seg
from b3seg.report import write_result

folder, scene, prompts = start("example-01", "rubber duck")

try:
    thing = b3seg.Segmenter(scene).segment(prompts[0])
except b3seg.NotFound as error:
    raise SystemExit(error) from None
print(thing)

# The mask has one bool for each splat, in the file's order. A name's ending picks the format.
scene[thing.mask].save(folder / "object.ply")
scene[~thing.mask].save(folder / "rest.ply")
scene[thing.mask].save(folder / "object.glb")

# Or write all that `b3seg segment` does, with a preview and a report.
result = write_result(folder / "result", scene, thing)
print(f"Look at {result.preview}")
