"""Translate, rotate, scale or duplicate an object."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from b3seg.arrays import Floats
from b3seg.edits.box import oriented_box
from b3seg.edits.target import selected_rows
from b3seg.errors import InputError
from b3seg.scene import Scene
from b3seg.selection import Selection
from b3seg.splats import Splats
from b3seg.transform import transformed

SPLAT_UP = (0.0, -1.0, 0.0)  # what splat viewers expect, and what a GLB stores as +y
_LIMIT = 1e9


def move(
    scene: Splats,
    selection: Selection,
    translate: ArrayLike = (0, 0, 0),
    rotate: ArrayLike = 0.0,
    scale: float = 1.0,
    *,
    duplicate: bool = False,
    upright: bool | Sequence[float] = False,
    up: ArrayLike | None = None,
) -> Scene:
    """The scene with the object stood upright, scaled, rotated and translated, in that order.

    Args:
        rotate: Degrees about up, anticlockwise from above; or about the x, y and then z axis. Either is
            about the centre of the object's box.
        scale: About the base of its box, so that it stays on the ground.
        duplicate: Leave the object, and append a moved copy. Otherwise its rows keep their numbers.
        upright: Stand it on the origin, its top towards -y or towards the direction given.
        up: The scene's up direction; by default the selection's, or an estimate.
    """
    shift, angles = check_motion(translate, rotate, scale)
    rows, stand = selected_rows(scene, selection), upright is not None and upright is not False
    matrix: Floats = np.eye(4)
    if stand or angles.any() or scale != 1:
        box = oriented_box(scene, selection, up=up)
        if stand:
            matrix = box.standing(SPLAT_UP if upright is True else upright)
        base, upward = matrix[:3] @ (*box.base, 1), matrix[:3, :3] @ box.axes[2]
        if angles.ndim:
            turn = Rotation.from_euler("xyz", angles, degrees=True)
        else:
            turn = Rotation.from_rotvec(angles * upward, degrees=True)
        centre = base + scale * box.size[2] / 2 * upward
        matrix = _about(centre, turn.as_matrix()) @ _about(base, scale * np.eye(3)) @ matrix
    matrix[:3, 3] += shift
    whole = Scene.from_splats(scene)
    moved = transformed(whole[rows], matrix)
    changed = ["means"] if (matrix[:3, :3] == np.eye(3)).all() else ["means", "log_scales", "wxyz", "sh_rest"]
    values = {name: getattr(moved, name) for name in changed}
    return whole.with_copies(rows, **values) if duplicate else whole.with_values(rows, **values)


def check_motion(translate: ArrayLike, rotate: ArrayLike, scale: float) -> tuple[Floats, Floats]:
    """The translation [3] and the angles, [] or [3]."""
    if not _numbers(scale, "scale", [()], "a factor above 0, such as 1.5") >= 1 / _LIMIT:
        raise InputError(f"The scale is {scale!r}. Give a factor above 0, such as 1.5.")
    shift = _numbers(translate, "translation", [(3,)], "three numbers")
    return shift, _numbers(rotate, "rotation", [(), (3,)], "degrees about up, or three about x, y and z")


def _numbers(given: ArrayLike, name: str, shapes: list[tuple[int, ...]], wanted: str) -> Floats:
    values = np.asarray(given, object)
    if values.shape not in shapes or not all(
        isinstance(value, int | float | np.integer | np.floating) and abs(float(value)) <= _LIMIT
        for value in values.flat
    ):
        raise InputError(f"The {name} is {given!r}. Give {wanted}.")
    return values.astype(np.float64)


def _about(point: Floats, linear: Floats) -> Floats:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = linear, point - linear @ point
    return matrix
