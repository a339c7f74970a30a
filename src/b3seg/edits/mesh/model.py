"""A triangle mesh with a colour at each vertex."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from b3seg.arrays import Floats, Ints
from b3seg.edits.box import Box
from b3seg.edits.mesh.surface import vertex_normals
from b3seg.formats import meshes


@dataclass(frozen=True, eq=False, repr=False)
class Mesh:
    vertices: Floats  # float32 [V, 3]
    faces: Ints  # int32 [F, 3], anticlockwise from outside
    colors: Floats  # float32 [V, 3], sRGB in 0..1

    def __repr__(self) -> str:
        return f"<Mesh of {len(self.vertices):,} vertices and {len(self.faces):,} faces>"

    @cached_property
    def normals(self) -> Floats:
        """[V, 3], outward."""
        return vertex_normals(self.vertices.astype(np.float64), self.faces).astype(np.float32)

    @classmethod
    def joined(cls, parts: Sequence["Mesh"]) -> "Mesh":
        starts = np.cumsum([0, *(len(part.vertices) for part in parts[:-1])], dtype=np.int32)
        return cls(
            np.concatenate([part.vertices for part in parts]),
            np.concatenate([part.faces + start for part, start in zip(parts, starts, strict=True)]),
            np.concatenate([part.colors for part in parts]),
        )

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        overwrite: bool = False,
        upright: Box | None = None,
    ) -> None:
        """Write a file, whole or not at all.

        Args:
            format: "glb", "obj", "ply" or "stl". By default, the name's ending decides.
            upright: The object's `oriented_box`, to stand it on the origin along the format's own up axis.
        """
        format = meshes.format_for(Path(path), format)
        vertices, normals = self.vertices, self.normals
        if upright is not None:
            matrix = upright.standing(meshes.UP[format])
            vertices, normals = vertices @ matrix[:3, :3].T + matrix[:3, 3], normals @ matrix[:3, :3].T
        surface = meshes.Surface(vertices, normals, self.colors, self.faces, in_scene=upright is None)
        meshes.write(Path(path), surface, format, overwrite=overwrite)
