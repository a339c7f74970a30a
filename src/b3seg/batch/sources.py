"""From what a user writes to the scenes that it means."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from b3seg.batch.job import Row
from b3seg.batch.store import is_result
from b3seg.formats import TARGETS
from b3seg.formats.files import scene_file

_ENDINGS = (*(target.ending for target in TARGETS.values()), ".ksplat", ".json")


def names_scene(text: str) -> bool:
    """Whether an argument is meant as a scene. A folder that is merely called like a prompt is not."""
    if "*" in text or text.lower().endswith(_ENDINGS):
        return True
    path = Path(text)
    return os.path.lexists(path) and (path.name != text or scene_file(path) != path)


def split_arguments(arguments: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Scenes, which a shell may have expanded, and then prompts."""
    last = max((index for index, text in enumerate(arguments) if names_scene(text)), default=0)
    return arguments[: last + 1], arguments[last + 1 :]


def located(text: str, base: Path) -> Path:
    """A table may come from Windows."""
    if os.path.lexists(base / text):
        return base / text
    return base / os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111 (pathlib's raises on ~nobody)


def expanded(row: Row, output: Path) -> Iterator[Row]:
    """A row for each match of its pattern. A name that exists is no pattern, whatever it holds."""
    if row.problem or not re.search(r"[*?[]", row.scene) or os.path.lexists(located(row.scene, row.base)):
        yield row
        return
    pattern = located(row.scene, Path()).as_posix()
    found = glob.glob(pattern, root_dir=row.base, recursive=True)  # noqa: PTH207 (it skips hidden files)
    if scenes := sorted(name for name in found if not is_result(row.base / name, output)):
        yield from (replace(row, scene=Path(name).as_posix()) for name in scenes)
    else:
        yield replace(row, problem=f"No file matches {row.base / pattern}. Check the pattern.")
