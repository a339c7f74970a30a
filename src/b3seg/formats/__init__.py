"""Splat and camera files: the only code that knows bytes. Each format has its own module.

A reader is `read(source: Source) -> Contents`, and raises `Unreadable`. A writer is
`write(file: BinaryIO, splats: Splats, rows: Ints, comments: Sequence[str]) -> None`, and raises `Unwritable`.
Both are named here as "module:function" and imported on first use, since some load Numba or Pillow.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from b3seg.arrays import Ints
from b3seg.atomic import atomic_file
from b3seg.errors import InputError
from b3seg.formats import inria_ply, ply
from b3seg.formats.contents import Contents, Source, Unreadable, Unwritable
from b3seg.formats.files import mapped


@dataclass(frozen=True)
class Target:
    """A format that can be written, and what it cannot hold."""

    title: str
    ending: str
    writer: str
    rounds: bool = True
    sh_degree: int = 3  # the highest; the writer is given no more
    keeps_order: bool = True
    keeps_comments: bool = False
    keeps_antialiasing: bool = False
    keeps_undrawable: bool = False  # if not, the writer is given only rows that can be drawn


TARGETS = {
    "ply": Target("PLY", ".ply", "inria_ply:write", False, 4, True, True, True, True),
}

_READERS_BY_MAGIC = {
    b"ply": "__init__:_read_ply",
}


def read(path: Path, level: int | None = None) -> Contents:
    """Read a splat file. Its first bytes decide the format, whatever its name."""
    with suppress(OSError):  # A SOG folder stands for its index file.
        path = next((path / name for name in ("lod-meta.json", "meta.json") if (path / name).is_file()), path)
    with mapped(path, "a splat .ply file") as data:
        for magic, reader in _READERS_BY_MAGIC.items():
            if data[: len(magic)] == magic:
                return _function(reader)(Source(data, path, level))
        raise Unreadable("it is not a PLY file. Give a Gaussian splat PLY or compressed PLY.")


def write(path: Path, contents: Contents, rows: Ints, *, overwrite: bool) -> None:
    """Write `rows` of `contents` in the format that the name asks for, whole or not at all."""
    named = [target for target in TARGETS.values() if path.name.lower().endswith(target.ending)]
    if not named:
        raise InputError(f"Cannot write {path}: use a name such as object.ply.")
    target = max(named, key=lambda target: len(target.ending))
    try:
        with atomic_file(path, overwrite=overwrite) as file:
            if contents.copy_rows and target is TARGETS["ply"]:
                contents.copy_rows(file, rows)
            else:
                _function(target.writer)(file, contents.splats, rows, contents.comments)
    except Unwritable as error:
        raise InputError(f"Cannot write {path}: {error}") from None


def _function(name: str) -> Callable[..., Any]:
    return resolve_name(f"{__name__}.{name}".replace(".__init__", ""))


def _read_ply(source: Source) -> Contents:
    from b3seg.formats import compressed_ply

    header = ply.read_header(source.data)
    return (compressed_ply if compressed_ply.matches(header) else inria_ply).read(header, source.data)
