"""What every reader is given and returns, and how it reports a file that it cannot use."""

import mmap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from b3seg.arrays import Ints
from b3seg.splats import Splats

FileBytes = bytes | mmap.mmap

REDO = "Export or copy it again."


class Unreadable(Exception):
    """Ends the sentence "Cannot read FILE: ..." with the cause and the fix."""


class Unwritable(Exception):
    """Ends the sentence "Cannot write FILE: ..." with the cause and the fix."""


@dataclass(frozen=True, eq=False)
class Source:
    data: FileBytes
    path: Path  # for finding the files that this one names
    level: int | None = None  # of detail; None for the finest present


@dataclass(frozen=True, eq=False)
class Contents:
    splats: Splats
    format: str | None = None
    comments: tuple[str, ...] = ()
    extra_columns: tuple[str, ...] = ()
    # Writes the given rows as a PLY, exactly as they are stored. Only a plain PLY can.
    copy_rows: Callable[[BinaryIO, Ints], None] | None = None
    level: int | None = None  # the level of detail that was read, in a format that has several
    levels: tuple[int, ...] = ()  # all that are present
    parts: tuple[Path, ...] = ()  # the other files that were read, which must never be overwritten
