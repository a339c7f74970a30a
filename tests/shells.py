"""Hollow objects made of discs, as captures are. +z is up."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from b3seg import Scene, Selection, Splats
from b3seg.splats import SH_C0

UP = (0, 0, 1)


def discs(points, normals, size, colours=0.5):
    count = len(points)
    normals = np.broadcast_to(normals, (count, 3)) + 1e-4
    normals = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    turns = Rotation.from_rotvec(np.pi * (half := normals + UP) / np.linalg.norm(half, axis=1, keepdims=True))
    columns = (
        points,
        np.log(np.tile([size, size, size / 50], (count, 1))),
        turns.as_quat(scalar_first=True),
        np.full(count, 4),
        (np.broadcast_to(colours, (count, 3)) - 0.5) / SH_C0,
        np.zeros((count, 3, 0)),
    )
    return Scene.from_splats(Splats(*columns))


def sphere_points(count=3000):
    z, angle = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - 5**0.5)
    return np.column_stack([np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z])


def everything(scene, name="object"):
    return replace(Selection.from_mask(scene, np.ones(len(scene), bool), name), up=np.array(UP, float))
