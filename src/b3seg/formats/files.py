"""Find, open and recognise an input file, and turn whatever goes wrong with it into one plain message."""

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from b3seg.errors import InputError
from b3seg.formats.contents import REDO, FileBytes, Unreadable

# Where a folder keeps its scene, in order of preference: Inria and its forks, gsplat, SOG, nerfstudio.
_IN_A_FOLDER = (
    "point_cloud/iteration_*/point_cloud.ply",
    "iteration_*/point_cloud.ply",
    "ply/point_cloud_*.ply",
    "lod-meta.json",
    "meta.json",
    "point_cloud.ply",
    "splat.ply",
)


@dataclass(frozen=True)
class Origin:
    """A file that was read, and must never be overwritten."""

    path: Path  # as the user gave it
    resolved: Path  # still right after a change of working folder
    identity: tuple[int, ...]  # still right after the file is renamed

    @classmethod
    def of(cls, path: Path) -> "Origin":
        return cls(path, path.resolve(), _identity(path))

    def is_at(self, path: Path) -> bool:
        with suppress(OSError):
            return _identity(path) == self.identity or path.samefile(self.resolved)
        return False


def _identity(path: Path) -> tuple[int, ...]:
    status = path.stat()
    # Size and time too, since a deleted file's inode is soon given to another.
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def scene_file(path: Path) -> Path:
    """The file that a folder stands for; of a trainer's snapshots, the one with the most iterations."""

    def iterations(file: Path) -> list[int]:
        return [int(digits) for digits in re.findall("[0-9]+", str(file.relative_to(path)))]

    with suppress(OSError):
        for pattern in _IN_A_FOLDER if path.is_dir() else ():
            if found := sorted(file for file in path.glob(pattern) if file.is_file()):
                return max(found, key=iterations)
    return path


@contextmanager
def mapped(path: Path, wanted: str) -> Iterator[FileBytes]:
    """Yield the file's bytes, which stay mapped for as long as anything refers to them.

    Args:
        wanted: The kind of file to ask for in a message, such as "a cameras.json".
    """
    try:
        status = path.stat()
        if not S_ISREG(status.st_mode):
            kind = "a folder" if S_ISDIR(status.st_mode) else "not an ordinary file"
            raise Unreadable(f"it is {kind}. Give the path of {wanted}.")
        if status.st_size == 0:
            raise Unreadable(f"the file is empty. {REDO}")
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        yield data
    except FileNotFoundError:
        raise InputError(f"Cannot read {path}: there is no such file. Check the path.") from None
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions."
        ) from error
    except Unreadable as error:
        raise InputError(f"Cannot read {path}: {error}") from None
