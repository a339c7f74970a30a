"""The saved work, as docs/editor.md describes it: work.json, and the array files that it names.

An array file is named after its content and written before any work.json that names it. So a crash at any
moment leaves the last whole state.
"""

from __future__ import annotations

import glob
import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from b3seg.atomic import atomic_file
from b3seg.editor.commands import Vector
from b3seg.editor.history import History
from b3seg.editor.stage import Change
from b3seg.editor.strip import Thumbnail
from b3seg.errors import InputError
from b3seg.scene import Scene
from b3seg.selection import DAMAGE, Marks, Selection
from b3seg.splats import ARRAYS, Splats

FORMAT_VERSION = 1
_INDEX = Path("work", "work.json")


@dataclass(frozen=True)
class Work:
    up: Vector
    history: History


@dataclass(frozen=True, eq=False)
class Piece:
    selection: Selection  # over ids; `Document.selection` gives it the size of a stage
    strip: tuple[Thumbnail, ...] = ()


def folder_for(scene: Scene, first: Path) -> Path:
    """Of `first`, `first-2` and so on, the one with this scene's work, or else the first with nobody's.

    Trainers give every scene the same name, and write a new one over the last.
    """

    def owner(folder: Path) -> object:
        try:
            return json.loads((folder / _INDEX).read_bytes())["fingerprint"]
        except (OSError, *DAMAGE):
            return None  # opening it will tell

    numbered = sorted(first.parent.glob(f"{glob.escape(first.name)}-[0-9]*"))
    if own := next((each for each in (first, *numbered) if owner(each) == scene.fingerprint), None):
        return own
    folders = (Path(f"{first}-{number}") if number > 1 else first for number in count(1))
    return next(each for each in folders if owner(each) is None)


class Storage:
    """One scene's work in one folder, which it locks until `close`."""

    def __init__(self, folder: Path, scene: Scene) -> None:
        self.folder, self._scene = folder, scene
        self._index = folder / _INDEX
        self._own = self._index.parent
        self._lock = FileLock(self._own / "lock", thread_local=False)
        self._keys: set[str] = set()
        self.read()  # another scene's folder is left untouched
        try:
            self._own.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=self._own).close()  # better refused now than at the first click
            self._lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another b3seg edit is working in {folder}. Use its page, stop it, or name another folder "
                "with -o."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot save work in {folder.absolute()}: {error.strerror or error}. Name another folder "
                "with -o."
            ) from error

    def close(self) -> None:
        self._lock.release()

    def read(self) -> Work | None:
        if not self._index.exists():
            return None
        with self._reading(self._index):
            stored = json.loads(self._index.read_bytes())
            if stored["version"] > FORMAT_VERSION:
                raise InputError(f"A newer b3seg saved the work in {self.folder}. Upgrade b3seg.")
            if stored["fingerprint"] != self._scene.fingerprint:
                raise InputError(
                    f"{self.folder} holds work on another scene: {stored['scene']}, as it was with "
                    f"{stored['row_count']:,} splats. It is left as it is. Name another folder with -o."
                )
            work = TypeAdapter(Work).validate_python(stored)
        self._keys = work.history.keys
        return work

    def write(self, work: Work) -> None:
        scene = self._scene
        about = {"scene": scene.path and scene.path.name, "row_count": len(scene)}
        stored = {"version": FORMAT_VERSION, **about, "fingerprint": scene.fingerprint, **asdict(work)}
        with atomic_file(self._index, overwrite=True) as file:
            file.write(json.dumps(stored).encode())
        unused, self._keys = self._keys - work.history.keys, work.history.keys
        for key in unused:
            with suppress(OSError):
                self._path(key).unlink()

    def put_piece(self, piece: Piece) -> str:
        marks = piece.selection.marks
        own = {"ids": marks.rows, "chosen": marks.chosen, "probability": marks.probability}
        own |= {"counts": marks.counts, "corrections": marks.pins}
        facts = {"prior": float(marks.prior), "confidence": float(piece.selection.confidence)}
        return self._put({**own, **facts, "views": json.dumps(list(map(asdict, piece.strip))).encode()})

    def piece(self, key: str) -> Piece:
        with self._arrays(key) as stored:
            own = {name: stored[name] for name in ("chosen", "probability", "counts")}
            marks = Marks(0, stored["ids"], **own, pins=stored["corrections"], prior=float(stored["prior"]))
            strip = TypeAdapter(tuple[Thumbnail, ...]).validate_json(stored["views"].item())
            return Piece(Selection("object", marks, float(stored["confidence"]), ""), strip)

    def put_change(self, change: Change) -> str:
        values = {name: getattr(change.values, name) for name in ARRAYS}
        return self._put({"removed": change.removed, "ids": change.ids, "sources": change.sources, **values})

    def change(self, key: str) -> Change:
        with self._arrays(key) as stored:
            values = Splats(*(stored[name] for name in ARRAYS))
            return Change(stored["removed"], stored["ids"], stored["sources"], values)

    def _put(self, arrays: Mapping[str, Any]) -> str:
        digest = hashlib.sha256()
        for name, array in arrays.items():
            digest.update(f"{name}{np.shape(array)}".encode() + np.asarray(array).tobytes())
        key = digest.hexdigest()[:24]
        if key not in self._keys:
            with atomic_file(self._path(key), overwrite=True) as file:
                np.savez_compressed(file, **arrays)
            self._keys.add(key)
        return key

    def _path(self, key: str) -> Path:
        return self._own / f"{key}.npz"

    @contextmanager
    def _arrays(self, key: str) -> Iterator[Mapping[str, Any]]:
        path = self._path(key)
        with self._reading(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            yield stored

    @contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (OSError, *DAMAGE) as error:
            raise InputError(
                f"The saved work cannot be read: {path} is damaged or missing. Restore it, or start afresh "
                "in another folder with -o."
            ) from error
