"""LLFF's poses_bounds.npy: 17 numbers for each image, in the order of their names."""

from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError

import numpy as np

from b3seg.camera import Camera
from b3seg.formats.cameras.checks import Entry, check_count
from b3seg.formats.cameras.named import IMAGE_EXTENSION
from b3seg.formats.contents import REDO, Unreadable

MAGIC = b"\x93NUMPY"


def read(path: Path) -> Iterator[Camera]:
    try:
        with np.errstate(over="ignore"):  # the size of an absurd shape
            rows = np.lib.format.open_memmap(path, "r")  # allocates nothing, whatever the header says
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError):
        raise Unreadable(f"it is not a whole array of numbers. {REDO}") from None
    if rows.shape[1:] != (17,) or rows.dtype.kind not in "fi":
        raise Unreadable(
            f"it holds {rows.dtype} values of shape {rows.shape}. Give one with 17 numbers a row."
        )
    check_count(len(rows))
    for name, row in zip(_names(path.parent, len(rows)), rows, strict=True):
        matrix = row[:15].reshape(3, 5)
        lens = dict(zip(("height", "width", "focal length"), matrix[:, 4].tolist(), strict=True))
        entry = Entry(f"camera {name!r}", {"pose": matrix[:, :4].tolist(), **lens})
        size, focal = (entry.side("width"), entry.side("height")), entry.positive("focal length")
        down, right, back, position = entry.pose("pose").T
        rotation = np.column_stack([right, down, -back])
        yield Camera(*size, focal, focal, *entry.centre(*size), position, rotation, name=name)


def _names(folder: Path, count: int) -> list[str]:
    """The images' names if there is one for each row, or else the rows' numbers."""
    for images in sorted(folder.glob("images*")):
        names = [path.name for path in images.glob("[!.]*") if IMAGE_EXTENSION.search(path.name)]
        if len(names) == count:
            return sorted(names)
    return [f"{row:02}" for row in range(count)]
