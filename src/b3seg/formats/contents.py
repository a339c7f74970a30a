"""What every reader is given and returns, and how it reports a file that it cannot use."""

from __future__ import annotations

import mmap
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from b3seg.splats import Splats

if TYPE_CHECKING:
    from b3seg.formats import ply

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
    stored: ply.File | None = None  # a plain PLY as it is, so that its rows can be saved byte for byte
    level: int | None = None  # the level of detail that was read, in a format that has several
    levels: tuple[int, ...] = ()  # all that are present
    parts: tuple[Path, ...] = ()  # the other files that were read, which must never be overwritten
