"""The limits and checks that every camera format shares."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from b3seg.arrays import Floats
from b3seg.formats.contents import FileBytes, Unreadable

MAX_SIDE = 16384  # pixels
MAX_CAMERAS = 200_000
MAX_TEXT = 1 << 26  # bytes in a JSON file, or in one line of a text file
PANORAMA = "it has 360-degree cameras, which b3seg cannot draw. Type a camera in with --eye and --target."
_MAX_NUMBER = 1e30  # leaves room for float32 arithmetic
_ROTATION_TOLERANCE = 5e-3  # admits matrices that were rounded to three decimals


@dataclass(frozen=True)
class Entry:
    """Values from a file, under the file's own keys so that a message can point at them."""

    label: str
    values: Mapping[str, Any]

    def numbers(
        self,
        key: str,
        shape: tuple[int, ...],
        wanted: str,
        valid: Callable[[Floats], object] = lambda _: True,
    ) -> Floats:
        """The finite array at `key`. A -1 in `shape` admits any length."""
        value = self.values.get(key)
        with suppress(TypeError, ValueError, OverflowError):
            array = np.array(value, np.float64)
            fits = all(length in (-1, found) for length, found in zip(shape, array.shape, strict=True))
            if fits and (abs(array) < _MAX_NUMBER).all() and not isinstance(value, bool) and valid(array):
                return array
        found = f"lacks {key}" if value is None else f"has {key} {value!r:.120}"
        raise Unreadable(f"{self.label} {found}. It must be {wanted}.")

    def side(self, key: str) -> int:
        wanted = f"a whole number of pixels from 1 to {MAX_SIDE}"
        return int(self.numbers(key, (), wanted, lambda side: side % 1 == 0 and 1 <= side <= MAX_SIDE))

    def positive(self, key: str) -> float:
        return float(self.numbers(key, (), "a positive number", lambda number: number > 1e-9))

    def centre(self, width: int, height: int) -> tuple[float, float]:
        """The principal point: `cx` and `cy`, or else the middle of the picture."""
        cx, cy = (
            float(self.numbers(key, (), "a position in pixels")) if key in self.values else side / 2
            for key, side in (("cx", width), ("cy", height))
        )
        return cx, cy

    def pose(self, key: str) -> Floats:
        """[3, 4], from a matrix of three or four rows."""

        def valid(rows: Floats) -> bool:
            whole = len(rows) == 3 or (len(rows) == 4 and not rows[3, :3].any())
            return whole and is_rotation(rows[:3, :3])

        wanted = "rows of a rotation and a position, 3 x 4 or 4 x 4, with no scaling or mirroring"
        return self.numbers(key, (-1, 4), wanted, valid)[:3]


def is_rotation(matrix: Floats) -> bool:
    return abs(matrix @ matrix.T - np.eye(3)).max() <= _ROTATION_TOLERANCE and np.linalg.det(matrix) > 0


def check_count(count: int) -> None:
    if count > MAX_CAMERAS:
        raise Unreadable(
            f"it lists more than {MAX_CAMERAS:,} cameras. Give a file with only those that you need."
        )


def read_json(data: FileBytes) -> Any:
    fix = "Give a cameras.json, a transforms.json, a COLMAP model or a poses_bounds.npy."
    if len(data) > MAX_TEXT:
        raise Unreadable(f"it is over {MAX_TEXT >> 20} MiB, too large for cameras in JSON. {fix}")
    try:
        return json.loads(data[:])
    except json.JSONDecodeError as error:
        raise Unreadable(f"it is not valid JSON ({error}). {fix}") from None
    except (ValueError, RecursionError):
        raise Unreadable(f"it is not JSON in UTF-8. {fix}") from None
