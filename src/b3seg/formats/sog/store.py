"""The files of a SOG, in a folder or a zip. Nothing outside is read, and nothing unpacks without bound."""

import json
import posixpath
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from b3seg.formats import limits
from b3seg.formats.contents import REDO, Unreadable

INDEX_NAMES = ("lod-meta.json", "meta.json")
_MAX_JSON_BYTES = 1 << 25
_MAX_JSON_PARTS = 1 << 20  # each takes far more memory than text
_FREE_BYTES = 1 << 20
_MAX_RATIO = 32  # WebP does not deflate at all, and indented JSON about twenty times
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)


class Store(ABC):
    """Files by name: relative, normalised, with forward slashes."""

    def __init__(self, index: str) -> None:
        self.index = index  # the name of the meta.json or lod-meta.json
        self.stored_bytes = 0  # of the distinct files read so far
        self._unpacked_bytes = 0
        self._seen: dict[object, None] = {}

    @abstractmethod
    def find(self, name: str) -> tuple[object, int] | None:
        """What tells the file from every other, and its size as stored; None if it is absent."""

    @abstractmethod
    def _open(self, name: str) -> IO[bytes]: ...

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files on disk that were read so far."""
        return tuple(key for key in self._seen if isinstance(key, Path))

    def read(self, name: str, limit: int) -> bytes:
        if (found := self.find(name)) is None:
            raise Unreadable(f"its file {name!r} is missing. Copy the whole SOG, with its images.")
        key, size = found
        if key not in self._seen:
            self._seen[key], self.stored_bytes = None, self.stored_bytes + size
        with self._open(name) as stream:
            allowed = _FREE_BYTES + _MAX_RATIO * self.stored_bytes - self._unpacked_bytes
            data = limits.unpack(stream, min(limit, allowed), repr(name)).tobytes()
        self._unpacked_bytes += len(data)
        return data

    def read_json(self, name: str) -> Any:
        text = self.read(name, _MAX_JSON_BYTES)
        if text.count(b"{") + text.count(b"[") > _MAX_JSON_PARTS:
            raise Unreadable(f"{name!r} has over {_MAX_JSON_PARTS:,} lists and objects. Split the scene.")
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise Unreadable(f"{name!r} is not valid JSON. {REDO}") from None


class Folder(Store):
    def __init__(self, index: Path) -> None:
        super().__init__(index.name)
        self._root = index.parent.resolve()

    def find(self, name: str) -> tuple[object, int] | None:
        try:
            path = (self._root / name).resolve()
        except (RuntimeError, ValueError):  # a loop of links; a name that no file can have
            return None
        if name != self.index and not path.is_relative_to(self._root):
            raise Unreadable(f"{name!r} links to a file outside its folder. Put the file itself there.")
        return (path, path.stat().st_size) if path.is_file() else None

    def _open(self, name: str) -> IO[bytes]:
        return (self._root / name).open("rb")


class Archive(Store):
    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._archive = archive
        self._entries = {
            posixpath.normpath(entry.filename.replace("\\", "/")): entry for entry in archive.infolist()
        }
        # People also zip the folder itself, and streamed scenes.
        indices = [name for name in self._entries if posixpath.basename(name) in INDEX_NAMES]
        if not indices:
            raise Unreadable(
                "it is a zip with no meta.json, so not a SOG. Unpack it and give the scene inside."
            )
        if sum(entry.compress_size for entry in self._entries.values()) > size:
            raise Unreadable(f"its zip entries overlap or are cut short. {REDO}")
        super().__init__(min(indices, key=lambda name: (name.count("/"), name)))

    def find(self, name: str) -> tuple[object, int] | None:
        return (name, self._entries[name].compress_size) if name in self._entries else None

    def read(self, name: str, limit: int) -> bytes:
        with _zip_errors():
            return super().read(name, limit)

    def _open(self, name: str) -> IO[bytes]:
        entry = self._entries[name]
        # zipfile unpacks the other methods without a bound.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or entry.flag_bits & 1:
            raise Unreadable(f"{name!r} is encrypted, or packed in an unusual way. Unzip the SOG first.")
        return self._archive.open(entry)


@contextmanager
def archive(path: Path) -> Iterator[Store]:
    with _zip_errors():
        opened = zipfile.ZipFile(path)
    with opened:
        yield Archive(opened, path.stat().st_size)


def beside(index: str, name: str) -> str:
    """The store's name for the file that `index` calls `name`, which may not leave that file's folder."""
    relative = posixpath.normpath(name.replace("\\", "/"))
    if PureWindowsPath(relative).anchor or relative.split("/")[0] == "..":
        raise Unreadable(f"{index!r} names {name[:80]!r}, which is outside its folder. Export it again.")
    return posixpath.join(posixpath.dirname(index), relative)


@contextmanager
def _zip_errors() -> Iterator[None]:
    try:
        yield
    except _ZIP_ERRORS as error:
        raise Unreadable(f"its zip archive is truncated or damaged. {REDO}") from error
