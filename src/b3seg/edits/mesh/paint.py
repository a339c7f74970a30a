"""Vertex colours, from the pictures that see each vertex."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from b3seg import threads
from b3seg.arrays import Floats, Ints
from b3seg.edits.mesh.surface import averaging
from b3seg.edits.studio import Shot
from b3seg.threads import kernel

_NEAR = 3.0  # voxels between a vertex and the depth seen there, at which that picture counts half
_SEEN = 0.01  # of the most weight that any vertex has
_BLURS = 60


def paint(vertices: Floats, faces: Ints, normals: Floats, shots: Sequence[Shot], voxel: float) -> Floats:
    """[V, 3] in 0..1. What no picture shows, such as the base, takes the colours round it."""
    sums = np.zeros((len(vertices), 4))

    def work(part: slice) -> None:
        for shot in shots:
            images = shot.picture.rgb, shot.picture.alpha, shot.picture.depth
            _gather(vertices[part], normals[part], *images, shot.mapping, _NEAR * voxel, sums[part])

    threads.run(work, threads.slices(len(vertices)))
    colours = sums[:, :3] / np.maximum(sums[:, 3:], 1e-300)
    seen = sums[:, 3] >= _SEEN * sums[:, 3].max()
    if not seen.all():
        donors = np.flatnonzero(seen)[:: 1 + np.count_nonzero(seen) // 20_000]
        unseen = np.flatnonzero(~seen)
        colours[unseen] = colours[donors[KDTree(vertices[donors]).query(vertices[unseen], eps=0.5)[1]]]
        average = averaging(faces, len(vertices))[unseen]
        for _ in range(_BLURS):
            colours[unseen] = average @ colours
    return colours.clip(0, 1)


@kernel
def _gather(
    vertices: Floats,
    normals: Floats,
    rgb: Floats,
    alpha: Floats,
    depth: Floats,
    mapping: Floats,
    near: float,
    sums: Floats,
) -> None:
    """Add a picture's weighted colour, and the weight: most where it faces the vertex and sees its depth."""
    for i in range(len(vertices)):
        facing = -(
            normals[i, 0] * mapping[2, 0] + normals[i, 1] * mapping[2, 1] + normals[i, 2] * mapping[2, 2]
        )
        if facing <= 0:
            continue
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        column = round(mapping[0, 0] * x + mapping[0, 1] * y + mapping[0, 2] * z + mapping[0, 3])
        row = round(mapping[1, 0] * x + mapping[1, 1] * y + mapping[1, 2] * z + mapping[1, 3])
        if 0 <= row < depth.shape[0] and 0 <= column < depth.shape[1]:
            gap = (
                depth[row, column]
                - (mapping[2, 0] * x + mapping[2, 1] * y + mapping[2, 2] * z + mapping[2, 3])
            ) / near
            weight = facing**4 / (1 + gap**4)
            for channel in range(3):
                sums[i, channel] += weight * rgb[row, column, channel]
            sums[i, 3] += weight * alpha[row, column]
