"""The Inria trainer's cameras.json: a list of named camera-to-world poses."""

from collections.abc import Iterator
from typing import Any

from b3seg.camera import Camera
from b3seg.formats.cameras.checks import Entry, check_count, is_rotation
from b3seg.formats.contents import Unreadable

_KEYS = ("img_name", "width", "height", "fx", "fy", "position", "rotation")
_LAYOUT = f"Give a cameras.json that is a list of cameras, each with {', '.join(_KEYS)}."
_ROTATION = "a rotation matrix, as three rows of three numbers, with no scaling or mirroring"


def read(listed: Any) -> Iterator[Camera]:
    if not isinstance(listed, list):
        raise Unreadable(f"it holds no list of cameras. {_LAYOUT}")
    check_count(len(listed))
    for number, values in enumerate(listed, 1):
        if missing := [key for key in _KEYS if not isinstance(values, dict) or values.get(key) in (None, "")]:
            raise Unreadable(f"camera {number} lacks {', '.join(missing)}. {_LAYOUT}")
        name = str(values["img_name"]).strip()
        entry = Entry(f"camera {name!r}", values)
        size, focal = (
            (entry.side("width"), entry.side("height")),
            (entry.positive("fx"), entry.positive("fy")),
        )
        position = entry.numbers("position", (3,), "three finite numbers")
        rotation = entry.numbers("rotation", (3, 3), _ROTATION, is_rotation)
        yield Camera(*size, *focal, *entry.centre(*size), position, rotation, name=name)
