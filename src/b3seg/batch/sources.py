"""From what a user writes to the scenes that it means."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from b3seg.batch.job import Row
from b3seg.batch.store import is_result


def located(text: str, base: Path) -> Path:
    """A table may come from Windows."""
    if os.path.lexists(base / text):
        return base / text
    return base / os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111 (pathlib's raises on ~nobody)


def expanded(rows: Iterable[Row], output: Path) -> Iterator[Row]:
    """With each match of a pattern in its place, in the order that a shell's expansion would give."""
    for (text, base), group in groupby(rows, lambda row: (row.scene, row.base)):
        own = list(group)
        if scenes := _matches(text, base, output):
            yield from (replace(row, scene=scene) for scene in scenes for row in own)
        else:
            problem = f"No file matches {located(text, base)}. Check the pattern."
            yield from (replace(row, problem=row.problem or problem) for row in own)


def _matches(text: str, base: Path, output: Path) -> list[str]:
    """A name that exists is no pattern, whatever it holds."""
    if not re.search(r"[*?[]", text) or os.path.lexists(located(text, base)):
        return [text]
    pattern = located(text, Path()).as_posix()
    found = glob.glob(pattern, root_dir=base, recursive=True)  # noqa: PTH207 (it skips hidden files)
    return sorted(Path(name).as_posix() for name in found if not is_result(base / name, output))
