"""Undo and redo. A step is a whole state, in which the large arrays appear only as the keys of files."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

Key = Annotated[str, Field(pattern=r"^[0-9a-f]{24}$")]

MOST_STEPS = 100
NEUTRAL = 0.5  # the looseness that leaves a selection as it was made


@dataclass(frozen=True)
class Entry:
    """An object of the list."""

    number: int
    name: str
    piece: Key
    looseness: Annotated[float, Field(ge=0, le=1)] = NEUTRAL
    draft: bool = False  # a bare click or box, which goes when something else is selected


@dataclass(frozen=True)
class Step:
    label: str = ""  # of the action that led here
    changes: tuple[Key, ...] = ()
    objects: tuple[Entry, ...] = ()
    active: int | None = None

    @property
    def entry(self) -> Entry | None:
        return self.find(self.active)

    def find(self, number: int | None) -> Entry | None:
        return next((entry for entry in self.objects if entry.number == number), None)

    def activated(self, number: int | None) -> Step:
        kept = tuple(entry for entry in self.objects if entry.number == number or not entry.draft)
        return replace(self, objects=kept, active=number)

    def with_entry(self, entry: Entry) -> Step:
        """In its old place, or else at the end."""
        objects = {each.number: each for each in (*self.objects, entry)}
        return replace(self, objects=tuple(objects.values()))

    def with_new(self, name: str, piece: str, draft: bool = False) -> Step:
        step = self.activated(None)
        number = 1 + max((entry.number for entry in self.objects), default=0)
        return step.with_entry(Entry(number, step.free(name), piece, draft=draft)).activated(number)

    def free(self, name: str) -> str:
        """With a number if it is taken, since a `selection.npz` tells its objects apart by name."""
        taken = {entry.name for entry in self.objects}
        names = (name, *(f"{name} {count}" for count in range(2, len(taken) + 2)))
        return next(each for each in names if each not in taken)

    def without(self, number: int) -> Step:
        objects = tuple(entry for entry in self.objects if entry.number != number)
        return replace(self, objects=objects, active=None if self.active == number else self.active)


@dataclass(frozen=True)
class History:
    steps: tuple[Step, ...] = (Step(),)
    at: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.at < len(self.steps):
            raise ValueError("the current step is missing")

    @property
    def step(self) -> Step:
        return self.steps[self.at]

    @property
    def keys(self) -> set[str]:
        return {key for step in self.steps for key in (*step.changes, *(e.piece for e in step.objects))}

    def then(self, label: str, step: Step, *, merge: bool = False) -> History:
        """With `merge`, a run of steps with one label is undone at once."""
        past = self.steps[: self.at + (not (merge and self.at and label == self.step.label))]
        steps = (*past[-MOST_STEPS:], replace(step, label=label))
        return History(steps, len(steps) - 1)

    def moved(self, by: int) -> History:
        return replace(self, at=min(max(self.at + by, 0), len(self.steps) - 1))
