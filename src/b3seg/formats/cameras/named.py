"""Cameras by name."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple
from pathlib import Path

import numpy as np

from b3seg.camera import Camera
from b3seg.errors import InputError
from b3seg.formats.contents import Unreadable

_NAMES_SHOWN = 8
IMAGE_EXTENSION = re.compile(r"\.(jpe?g|png|webp|tiff?|bmp|exr|heic)$", re.IGNORECASE)


class UnknownView(InputError, KeyError):
    """No single camera has the name that was asked for."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put it in quotes.


class Cameras(Mapping[str, Camera]):
    """Cameras by name. A name is found with or without its image extension and its folders."""

    def __init__(self, cameras: Iterable[Camera], path: Path) -> None:
        self._cameras: dict[str, Camera] = {}
        self._path = path
        for camera in cameras:
            # A camera that serves for both training and testing is listed twice.
            first = self._cameras.setdefault(camera.name, camera)
            if first is not camera and not all(map(np.array_equal, astuple(first), astuple(camera))):
                raise Unreadable(f"different cameras are named {camera.name!r}. Give each its own name.")
        if not self._cameras:
            raise Unreadable(
                "it holds no list of cameras. Give the camera file that the scene was trained on."
            )

    def __getitem__(self, name: str) -> Camera:
        if name in self._cameras:
            return self._cameras[name]
        alike = self._alike(name) if isinstance(name, str) else []
        if len(alike) == 1:
            return self._cameras[alike[0]]
        closest = alike or difflib.get_close_matches(str(name), self, _NAMES_SHOWN)
        shown = list(dict.fromkeys([*closest, *self]))[:_NAMES_SHOWN]
        more = f" and {len(self) - len(shown):,} more" if len(self) > len(shown) else ""
        problem = "is more than one" if alike else "is no"
        raise UnknownView(
            f"There {problem} view {name!r} in {self._path}. Use one of: {', '.join(shown)}{more}."
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._cameras)

    def __len__(self) -> int:
        return len(self._cameras)

    def __repr__(self) -> str:
        return f"<{len(self):,} cameras from {self._path}>"

    def _alike(self, name: str) -> list[str]:
        wanted, stems = _stem(name), {known: _stem(known) for known in self}
        same = [known for known, stem in stems.items() if stem == wanted]
        return same or [known for known, stem in stems.items() if stem.endswith(f"/{wanted}")]


def _stem(name: str) -> str:
    return IMAGE_EXTENSION.sub("", name).replace("\\", "/").removeprefix("./")
