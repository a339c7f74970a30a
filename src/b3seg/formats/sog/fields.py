"""Checked access to the JSON of a SOG."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from b3seg.arrays import Floats
from b3seg.formats.contents import Unreadable
from b3seg.formats.sog.store import beside

Kind = TypeVar("Kind")

_MAX_ITEMS = 1 << 16


@dataclass(frozen=True)
class Field:
    """A JSON value that knows where it is. An absent one is None."""

    value: Any
    file: str
    key: str = ""

    def __getitem__(self, key: str | int) -> "Field":
        if isinstance(key, str):
            return Field(self.of(dict).get(key), self.file, f"{self.key}.{key}"[-60:].lstrip("."))
        return Field(self.value[key] if key < len(self.of(list)) else None, self.file, f"{self.key}[{key}]")

    def __bool__(self) -> bool:
        return self.value is not None

    def invalid(self) -> Unreadable:
        what = f"{self.key!r} in {self.file!r}" if self.key else f"the content of {self.file!r}"
        return Unreadable(f"{what} is {'not valid' if self else 'missing'} for a SOG. Export it again.")

    def of(self, kind: type[Kind]) -> Kind:
        if type(self.value) is not kind:
            raise self.invalid()
        return self.value

    def items(self) -> list["Field"]:
        """The members of an optional list."""
        count = len(self.of(list)) if self else 0
        if count > _MAX_ITEMS:
            raise self.invalid()
        return [self[index] for index in range(count)]

    def whole(self, below: int = 1 << 63) -> int:
        if not 0 <= self.of(int) < below:
            raise self.invalid()
        return self.of(int)

    def numbers(self, count: int) -> Floats:
        """float64 [count]. A null is NaN, and a lone number is a list of one."""
        values = self.value if isinstance(self.value, list) else [self.value]
        if not self or len(values) != count or not {int, float, type(None)}.issuperset(map(type, values)):
            raise self.invalid()
        try:
            return np.array(values, np.float64)
        except OverflowError:
            raise self.invalid() from None

    def file_name(self) -> str:
        return beside(self.file, self.of(str))
