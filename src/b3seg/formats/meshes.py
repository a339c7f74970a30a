"""Triangle meshes as GLB, OBJ, PLY and STL."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from b3seg.arrays import Floats, Ints
from b3seg.atomic import atomic_file
from b3seg.camera import unit
from b3seg.errors import InputError
from b3seg.formats import gltf, ply

# Up by glTF's specification, and for the others by custom.
UP = {"glb": (0, 1, 0), "obj": (0, 1, 0), "ply": (0, 0, 1), "stl": (0, 0, 1)}


@dataclass(frozen=True, eq=False)
class Surface:
    vertices: Floats  # [V, 3]
    normals: Floats  # [V, 3]
    colours: Floats  # [V, 3], sRGB in 0..1
    faces: Ints  # [F, 3]
    in_scene: bool  # in a scene's axes, and not yet in the format's own


def format_for(path: Path, format: str | None = None) -> str:
    """The format that is asked for, or else the one that the name's ending stands for."""
    by_name = path.suffix.lower().removeprefix(".")
    chosen = by_name if format is None else format.lower().removeprefix(".")
    if chosen not in UP:
        problem = f"Cannot tell the format of {path}" if format is None else f"{format!r} is no mesh format"
        raise InputError(f"{problem}. A mesh is written as one of .{', .'.join(UP)}.")
    if by_name in UP and by_name != chosen:
        raise InputError(f"Cannot write {path} as {chosen}. Give it a name that ends in .{chosen}.")
    return chosen


def write(path: Path, surface: Surface, format: str, *, overwrite: bool) -> None:
    with atomic_file(path, overwrite=overwrite) as file:
        {"glb": _glb, "obj": _obj, "ply": _ply, "stl": _stl}[format](file, surface)


def _glb(file: BinaryIO, surface: Surface) -> None:
    srgb = surface.colours
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    arrays = [np.asarray(array, "<f4") for array in (surface.vertices, surface.normals, linear)]
    accessors = [gltf.entry("<f4", *array.shape) for array in arrays]
    accessors[0] |= {"min": arrays[0].min(axis=0).tolist(), "max": arrays[0].max(axis=0).tolist()}
    arrays.append(surface.faces.astype("<u4"))
    accessors.append(gltf.entry("<u4", surface.faces.size, 1))
    primitive = {"attributes": {"POSITION": 0, "NORMAL": 1, "COLOR_0": 2}, "indices": 3, "material": 0}
    # The half turn that splats get in a GLB, so that the two line up.
    node = {"rotation": [0, 0, 1, 0]} if surface.in_scene else {}
    document = gltf.one_mesh(primitive, accessors, **node)
    document["materials"] = [{"pbrMetallicRoughness": {"metallicFactor": 0}}]  # glTF's default is metal
    file.writelines([gltf.opening(document), *(array.tobytes() for array in arrays)])


def _obj(file: BinaryIO, surface: Surface) -> None:
    for line, table in (
        ("v %.9g %.9g %.9g %.4f %.4f %.4f\n", np.hstack([surface.vertices, surface.colours])),
        ("vn %.4f %.4f %.4f\n", surface.normals),
        ("f %d//%d %d//%d %d//%d\n", surface.faces.repeat(2, axis=1) + 1),
    ):
        file.write((line * len(table) % tuple(table.ravel().tolist())).encode())


def _ply(file: BinaryIO, surface: Surface) -> None:
    declarations = [
        f"element vertex {len(surface.vertices)}",
        *(f"property float {name}" for name in ("x", "y", "z", "nx", "ny", "nz")),
        *(f"property uchar {name}" for name in ("red", "green", "blue")),
        f"element face {len(surface.faces)}",
        "property list uchar int vertex_indices",
    ]
    points = np.hstack([surface.vertices, surface.normals]).astype("<f4")
    corners = np.full((len(surface.faces), 1), 3, np.uint8)
    file.write(ply.new_header(declarations))
    file.write(_records(points, np.rint(255 * surface.colours).astype(np.uint8)))
    file.write(_records(corners, surface.faces.astype("<i4")))


def _stl(file: BinaryIO, surface: Surface) -> None:
    a, b, c = surface.vertices[surface.faces.T].astype(np.float64)
    table = np.hstack([unit(np.cross(b - a, c - a)), a, b, c]).astype("<f4")
    file.write(b"b3seg".ljust(80) + len(table).to_bytes(4, "little"))
    file.write(_records(table, np.zeros((len(table), 2), np.uint8)))


def _records(*tables: NDArray[Any]) -> bytes:
    """The rows of several tables, interleaved without padding."""
    return np.hstack([np.ascontiguousarray(table).view(np.uint8) for table in tables]).tobytes()
