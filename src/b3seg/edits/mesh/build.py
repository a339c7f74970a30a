"""The steps from splats to a mesh."""

import numpy as np
from numpy.typing import ArrayLike

from b3seg.edits.mesh.carve import SKIN, carve, shots_of
from b3seg.edits.mesh.model import Mesh
from b3seg.edits.mesh.paint import paint
from b3seg.edits.mesh.simplify import simplify
from b3seg.edits.mesh.surface import smoothed, surface, vertex_normals
from b3seg.edits.studio import Studio
from b3seg.edits.target import selected_rows
from b3seg.errors import InputError
from b3seg.selection import Selection
from b3seg.splats import Splats
from b3seg.upward import up_of

FACES, FEWEST, MOST = 50_000, 100, 300_000
_FINE = 200_000  # the fewest faces of the block; the unsimplified surface has about as many
_LONGEST = 1024  # voxels


def mesh(scene: Splats, selection: Selection, *, faces: int = FACES, up: ArrayLike | None = None) -> Mesh:
    """A closed surface round the object, in the scene's coordinates.

    Args:
        faces: The most triangles that it may have.
        up: The scene's up direction; by default the selection's, or an estimate. The underside is capped.
    """
    check_faces(faces)
    studio = Studio(scene, selected_rows(scene, selection), up_of(scene, selection, up))
    area = 2 * studio.size @ np.roll(studio.size, 1)
    voxel = max(float(2 * area / max(_FINE, 3 * faces)) ** 0.5, float(studio.size.max()) / _LONGEST)
    # Handles and islands each need some faces. If they are too many, a coarser solid has fewer.
    while len((result := _at_size(studio, voxel, faces)).faces) > faces:
        voxel *= 2
    return result


def check_faces(faces: int) -> None:
    if not (isinstance(faces, int | np.integer) and FEWEST <= faces <= MOST):
        raise InputError(f"The face budget is {faces!r}. Use a whole number from {FEWEST} to {MOST:,}.")


def _at_size(studio: Studio, voxel: float, budget: int) -> Mesh:
    shots = shots_of(studio, voxel)
    field, placement = carve(studio, shots, voxel)
    points, faces = surface(field)
    if not len(faces):
        raise InputError(
            "The selected splats are too faint or too few to have a surface. Select more of them."
        )
    points = smoothed(points, faces, 16)
    normals = vertex_normals(points, faces)
    points -= 0.5 * SKIN * normals
    linear, origin = placement[:3, :3].T, placement[:3, 3]
    colours = paint(points @ linear + origin, faces, normals @ studio.axes, shots, voxel)
    points, faces, colours = simplify(points, faces, colours, budget)
    return Mesh((points @ linear + origin).astype(np.float32), faces, colours.clip(0, 1).astype(np.float32))
