"""What the page may ask for. web/src/protocol.ts has the same shapes."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from b3seg.camera import Camera

Number = Annotated[float, Field(ge=-1e30, le=1e30)]
Vector = tuple[Number, Number, Number]
Pixels = Annotated[float, Field(ge=-1e5, le=1e5)]
Point = tuple[Pixels, Pixels]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Mode = Literal["new", "add", "subtract"]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class View(Message):
    """What the user sees. Pointing reaches only the splats that show."""

    eye: Vector
    target: Vector
    up: Vector
    fov: float = Field(ge=1, le=179)  # horizontal, in degrees
    width: int = Field(ge=1, le=8192)
    height: int = Field(ge=1, le=8192)
    shows: Literal["all", "selection", "rest"] = "all"

    @model_validator(mode="after")
    def _has_a_direction(self) -> Self:
        if not np.linalg.norm(np.subtract(self.eye, self.target)) > 1e-30:
            raise ValueError("eye and target are the same point")
        return self

    @property
    def camera(self) -> Camera:
        size = {"width": self.width, "height": self.height}
        return Camera.look_at(self.eye, self.target, self.up, fov_degrees=self.fov, **size)


class Search(Message):
    do: Literal["search"]
    view: View
    mode: Mode = "new"
    text: Text | None = None
    click: Point | None = None
    box: tuple[Pixels, Pixels, Pixels, Pixels] | None = None


class Brush(Message):
    do: Literal["brush"]
    view: View
    points: list[Point] = Field(min_length=1, max_length=5000)
    radius: float = Field(ge=0.5, le=1000)
    subtract: bool = False
    through: bool = False


class Plain(Message):
    do: Literal["stop", "undo", "redo", "smaller", "larger", "grow", "shrink", "invert", "deselect", "flip"]


class Looseness(Message):
    do: Literal["looseness"]
    value: float = Field(ge=0, le=1)


class Listed(Message):
    do: Literal["activate", "forget"]
    number: int


class Rename(Message):
    do: Literal["rename"]
    number: int
    name: Text


class Delete(Message):
    do: Literal["delete"]
    patch: bool = True


class Recolor(Message):
    do: Literal["recolor"]
    color: Text


class Move(Message):
    do: Literal["move"]
    translate: Vector = (0, 0, 0)
    rotate: Number = 0
    scale: Number = 1
    duplicate: bool = False


class Export(Message):
    do: Literal["export"]
    what: Literal["object", "rest", "scene", "mesh", "list"]
    format: Text


class Pick(Message):
    view: View
    pixel: Point


Command = Annotated[
    Search | Brush | Plain | Looseness | Listed | Rename | Delete | Recolor | Move | Export,
    Field(discriminator="do"),
]
