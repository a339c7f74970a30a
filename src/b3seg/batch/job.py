"""What is asked of a batch, and what comes of it."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from b3seg.camera import Camera

Say = Callable[[str], None]
Status = Literal["done", "not_found", "error", "pending"]


@dataclass(frozen=True)
class Row:
    """A job in the user's own words."""

    scene: str
    prompt: str
    cameras: str = ""
    view: str = ""
    every: bool = False
    base: Path = Path()  # where its paths start
    problem: str = ""  # why it cannot run


@dataclass(frozen=True)
class Recipe:
    """What all jobs share."""

    choices: Mapping[str, Any] = field(default_factory=dict)  # arguments of `Segmenter`, less the device
    device: str = "auto"
    seed: int = 0
    up: tuple[float, ...] | None = None
    level: int | None = None
    split_edges: bool = False
    format: str = "ply"
    label_column: bool = False
    rest: bool = True


@dataclass(frozen=True, eq=False)
class Job:
    row: Row
    name: str = ""  # its folder, from the output folder; none if the row has a problem
    stamp: str = ""  # changes with anything that would change the result
    scene: Path = Path()  # absolute, so that it holds on every node
    camera: Camera | None = None
    cameras: tuple[Camera, ...] = ()  # the whole file, if the policy draws its views from that


@dataclass(frozen=True)
class Outcome:
    status: Status
    message: str = ""
    seconds: float | None = None
    objects: list[dict[str, Any]] = field(default_factory=list)  # as in `segment --json`; files by name
    trace: str = ""  # of a bug

    @property
    def confidence(self) -> float | None:
        """That of the most doubtful object."""
        return min((each["confidence"] for each in self.objects), default=None)

    @property
    def splats(self) -> int | None:
        return sum(each["splats"] for each in self.objects) if self.objects else None


Ended = tuple[Job, Outcome, Path]  # with the draft that it was written in
Results = Generator[Ended, None, None]
