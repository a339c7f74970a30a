"""Remove, recolour and copy an object, and export it for a game engine.

python examples/03_edit_and_mesh.py [SCENE PROMPT] [-o DIR]
"""

from start import start

import b3seg

folder, scene, prompts = start("example-03", "coffee mug")
thing = b3seg.Segmenter(scene).segment(prompts[0])

# Each edit returns a new scene. `remove` also patches the hole and the shadow under the object.
b3seg.remove(scene, thing).save(folder / "removed.ply")
b3seg.recolor(scene, thing, "#e9c46a").save(folder / "recoloured.ply")

# The upright box gives the object's size and directions, whatever the scene's units and axes.
box = b3seg.oriented_box(scene, thing)
beside = 1.2 * box.size[0] * box.axes[0]
b3seg.move(scene, thing, translate=beside, scale=0.5, duplicate=True).save(folder / "copied.ply")

# For an engine: the object alone, standing on the origin, as splats and as a closed, coloured mesh.
b3seg.move(scene, thing, upright=True)[thing.mask].save(folder / "splats.glb")
mesh = b3seg.mesh(scene, thing, faces=5000)
mesh.save(folder / "mesh.glb", upright=box)
print(mesh)
