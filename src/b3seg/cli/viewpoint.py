"""The camera that a command's options ask for: named in a file, or typed in."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Context

import b3seg
from b3seg.cli import options as o
from b3seg.errors import InputError

if TYPE_CHECKING:
    from b3seg.camera import Camera
    from b3seg.selection import Selection
    from b3seg.splats import Splats

_LARGEST = 8192
_TYPED_SIZE = 1024, 768
_TYPED_FOV = 50.0
_FARTHEST = 1e30


@dataclass(frozen=True)
class Viewpoint:
    """Checked before the scene loads, though a typed camera may need the scene to tell which way is up."""

    named: "Camera | None"
    typed: dict[str, Any] | None  # arguments of Camera.look_at
    up: tuple[float, ...] | None
    sides: list[int]

    @classmethod
    def read(cls, context: Context) -> "Viewpoint":
        """From the command's `cameras`, `view`, `eye`, `target`, `fov`, `size` and `up`."""
        given = context.params
        sides, up = _read_size(given["size"]), o.read_up(given["up"])
        typed = _read_typed(given["eye"], given["target"], given["fov"])
        if typed and given["cameras"] is not None:
            raise InputError("--eye and --cameras each give a camera. Use one of them.")
        return cls(_read_named(given["cameras"], given["view"]), typed, up, sides)

    @property
    def given(self) -> bool:
        return bool(self.named or self.typed)

    def camera(self, scene: "Splats") -> "Camera | None":
        if not self.typed:
            return self.named and self.sized(self.named)
        width, height = self.sides if len(self.sides) == 2 else _TYPED_SIZE
        up = self.up or b3seg.estimate_up(scene)
        camera = b3seg.Camera.look_at(**self.typed, up=up, width=width, height=height)
        return self.sized(replace(camera, name="typed"))

    def stood(self, selections: list["Selection"]) -> list["Selection"]:
        """With --up, if given, in place of the direction that they recorded."""
        from b3seg.camera import unit

        return selections if self.up is None else [replace(each, up=unit(self.up)) for each in selections]

    def sized(self, camera: "Camera") -> "Camera":
        """At --size. Another shape shows more of the scene: nothing is stretched or cut off."""
        if len(self.sides) < 2:
            return camera.fitted(self.sides[0]) if self.sides else camera
        width, height = self.sides
        scale = max(camera.width / width, camera.height / height)
        x, y = (camera.width - scale * width) / 2, (camera.height - scale * height) / 2
        return camera.cropped((x, y, camera.width - x, camera.height - y), width, height)


def _read_named(cameras: Path | None, view: str | None) -> "Camera | None":
    if cameras is None:
        if view is not None:
            raise InputError("--view names a camera in a file. Give that file with --cameras.")
        return None
    known = b3seg.load_cameras(cameras)
    return next(iter(known.values())) if view is None else known[view]


def _read_typed(eye: str | None, target: str | None, fov: float | None) -> dict[str, Any] | None:
    if eye is None and target is None and fov is None:
        return None
    if eye is None or target is None:
        raise InputError("A typed camera needs both --eye and --target, like --eye 0,-3,1.5 --target 0,0,1.")
    start, end = o.numbers(eye, "--eye", "0,-3,1.5"), o.numbers(target, "--target", "0,0,1")
    if start == end or max(map(abs, start + end)) > _FARTHEST:
        raise InputError(f"--eye is {eye} and --target is {target}. Give two different points in the scene.")
    if fov is not None and not 0.01 <= fov <= 179:
        raise InputError(f"--fov is {fov:g}. Give the picture's width in degrees, from 0.01 to 179, like 50.")
    return {"eye": start, "target": end, "fov_degrees": fov or _TYPED_FOV}


def _read_size(text: str | None) -> list[int]:
    if text is None:
        return []
    sides = list(map(int, re.findall(r"\d+", text))) if re.fullmatch(r"\d+([xX,]\d+)?", text) else [0]
    if not all(1 <= side <= _LARGEST for side in sides):
        raise InputError(f'--size is "{text}". Give 1 to {_LARGEST} pixels, like 1024 or 1920x1080.')
    return sides
