"""Tell the scenes among a command's arguments from its prompts."""

import os
from collections.abc import Sequence
from pathlib import Path


def names_scene(text: str) -> bool:
    """Whether an argument is meant as a scene. A folder that is merely called like a prompt is not."""
    from b3seg.formats import ENDINGS
    from b3seg.formats.files import scene_file

    if "*" in text or text.lower().endswith((*ENDINGS, ".json")):  # or the index of a SOG
        return True
    path = Path(text)
    return os.path.lexists(path) and (path.name != text or scene_file(path) != path)


def split_arguments(arguments: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Scenes, which a shell may have expanded, and then prompts."""
    last = max((index for index, text in enumerate(arguments) if names_scene(text)), default=0)
    return arguments[: last + 1], arguments[last + 1 :]
