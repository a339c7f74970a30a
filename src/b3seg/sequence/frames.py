"""From what a user writes to the frames that it means, in order; and reading them one ahead."""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from b3seg.errors import InputError
from b3seg.formats import ENDINGS
from b3seg.formats.files import scene_file
from b3seg.scene import Scene, load
from b3seg.splats import Splats

Source = str | os.PathLike[str]


def frame_paths(*sources: Source) -> list[Path]:
    """The frames that some files, folders and patterns stand for, frame_2 before frame_10."""
    paths = {path: None for source in sources for path in _expanded(Path(source))}
    return sorted(paths, key=_natural)


def _expanded(path: Path) -> list[Path]:
    """A name that exists is no pattern, whatever it holds."""
    if path.is_dir():
        entries = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
        files = [entry for entry in entries if entry.name.lower().endswith(ENDINGS) and not entry.is_dir()]
        if len(files) < 2 and scene_file(path) != path:
            return [path]
        folders = [entry for entry in entries if scene_file(entry) != entry]
        if not (found := max(files, folders, key=len)):
            raise InputError(f"{path} holds no splat files. Give a folder with a file for each frame.")
        return found
    if os.path.lexists(path):
        return [path]
    if not (matches := glob.glob(os.path.expanduser(path), recursive=True)):  # noqa: PTH111, PTH207
        raise InputError(f"No file matches {path}. Check the path.")
    return [Path(match) for match in matches]


def _natural(path: Path) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", path.as_posix().casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], str(path)


def frame_names(paths: Sequence[Path]) -> list[str]:
    """A distinct stem for each frame's files: its own name, or if those repeat, its folders' names too."""
    parts = [(*path.parent.parts, _stem(path.name)) for path in map(Path, map(os.path.abspath, paths))]
    for depth in range(1, max(map(len, parts))):
        names = ["-".join(each[1:][-depth:]) for each in parts]
        counts = Counter(name.casefold() for name in names)
        if len(counts) == len(names):
            return names
    first, second, *_ = (path for path, name in zip(paths, names, strict=True) if counts[name.casefold()] > 1)
    raise InputError(
        f"{first} and {second} would be the same frame. Give a pattern that matches one of them."
    )


def _stem(name: str) -> str:
    return next((name[: -len(ending)] for ending in ENDINGS if name.lower().endswith(ending)), name)


def read_ahead(frames: Iterable[Source | Splats], level: int | None = None) -> Iterator[Callable[[], Scene]]:
    """For each frame, a function that gives its scene or raises its error. The next file is read meanwhile.

    Scenes that are given as such may come from a live source, so none is asked for before its turn.
    """
    if not isinstance(frames, Sequence):
        yield from (partial(_read, frame, level) for frame in frames)
        return
    with ThreadPoolExecutor(1, "b3seg-reader") as pool:
        futures = (pool.submit(_read, frame, level) for frame in frames)
        current = next(futures, None)
        while current:
            following = next(futures, None)
            yield current.result
            current = following


def _read(frame: Source | Splats, level: int | None) -> Scene:
    if not isinstance(frame, str | os.PathLike | Splats):
        raise InputError(f"A frame is a {type(frame).__name__}. Give each as a path or a Scene.")
    scene = Scene.from_splats(frame) if isinstance(frame, Splats) else load(frame, level=level)
    _ = scene.fingerprint
    return scene
