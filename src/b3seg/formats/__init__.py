"""Splat and camera files: the only code that knows bytes. Each format has its own module.

A reader is `read(source: Source) -> Contents`, and raises `Unreadable`. A writer is
`write(file: BinaryIO, splats: Splats, rows: Ints, comments: Sequence[str]) -> None`, and raises `Unwritable`.
It is given only rows that can be drawn.
Both are named here as "module:function" and imported on first use, since some load Numba or Pillow.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from b3seg.arrays import Ints
from b3seg.atomic import atomic_file
from b3seg.errors import InputError
from b3seg.formats import blocks, comments, ply_writer
from b3seg.formats.contents import Contents, Source, Unreadable, Unwritable
from b3seg.formats.files import mapped
from b3seg.formats.rows import Rows
from b3seg.splats import Splats


@dataclass(frozen=True)
class Target:
    """A format that can be written, and what it cannot hold."""

    title: str
    ending: str
    writer: str | None  # None for plain PLY, which is given the rows as they are stored
    rounds: bool = True
    sh_degree: int = 3  # the highest; the writer is given no more
    keeps_order: bool = True
    keeps_comments: bool = False
    keeps_antialiasing: bool = False
    losses: str | None = None  # names `losses(splats, rows) -> list[str]`, for those that depend on values
    up: tuple[float, ...] = (0, -1, 0)  # in the file, by its specification or by custom
    turned: bool = False  # its writer makes a half turn about z

    def top(self, axis: tuple[float, ...] | None = None) -> tuple[float, ...]:
        """The direction in memory that becomes `axis`, or the format's own up, in the file."""
        x, y, z = axis or self.up
        return (-x, -y, z) if self.turned else (x, y, z)


_SPZ = Target(
    "SPZ", ".spz", "spz:write_v3", sh_degree=4, keeps_antialiasing=True, losses="spz:losses", up=(0, 1, 0)
)
TARGETS = {
    "ply": Target("PLY", ".ply", None, sh_degree=4),
    "compressed-ply": Target(
        "Compressed PLY",
        ".compressed.ply",
        "compressed_ply:write",
        keeps_order=False,
        keeps_comments=True,
        keeps_antialiasing=True,
        losses="compressed_ply:losses",
    ),
    "sog": Target("SOG", ".sog", "sog.write:write", keeps_order=False, keeps_antialiasing=True),
    "spz": _SPZ,
    "spz4": replace(_SPZ, writer="spz:write_v4"),
    "splat": Target("The .splat format", ".splat", "splat:write", sh_degree=0, losses="splat:losses"),
    "glb": Target("GLB", ".glb", "glb:write", rounds=False, up=(0, 1, 0), turned=True),
}
# Of the files that hold a whole scene, the longest first.
ENDINGS = tuple(sorted({*(target.ending for target in TARGETS.values()), ".ksplat"}, key=len, reverse=True))

_READERS_BY_MAGIC = {
    b"ply": "inria_ply:read",
    b"\x1f\x8b": "spz:read",
    b"NGSP": "spz:read",
    b"glTF": "glb:read",
    b"PK": "sog.read:read_zip",
    b"{": "sog.read:read_index",
}
# These have no magic, so their first bytes can be anything, even another format's short magic.
_READERS_BY_ENDING = {".splat": "splat:read", ".ksplat": "ksplat:read", ".json": "sog.read:read_index"}


def read(path: Path, level: int | None = None) -> Contents:
    """Read a splat file. Its first bytes decide the format, or its name for those that have no magic."""
    with mapped(path, "a splat file, a SOG folder or a trainer's output folder") as data:
        reader = next(
            (name for magic, name in _READERS_BY_MAGIC.items() if data[: len(magic)] == magic), None
        )
        if data[:4] not in (b"ply\n", b"ply\r", b"NGSP", b"glTF", b"PK\3\4", b"\x1f\x8b\x08\0"):
            reader = _READERS_BY_ENDING.get(path.suffix.lower(), reader)
        if reader is None:
            raise Unreadable("it is not a splat file. Give a PLY, SOG, SPZ, .splat, .ksplat or GLB file.")
        contents = _function(reader)(Source(data, path, level))
        if level is not None and not contents.levels:
            raise Unreadable("only a streamed SOG has levels of detail. Leave the level out.")
        return contents


def named(format: str) -> Target:
    if (target := TARGETS.get(format.lower().lstrip(".").replace(".", "-"))) is None:
        raise InputError(f"There is no format {format!r} to write. Choose from {', '.join(TARGETS)}.")
    return target


def format_for(path: Path, format: str | None = None) -> str:
    """The format that is asked for, or else the one that the name's ending stands for."""
    fitting = [name for name, target in TARGETS.items() if path.name.lower().endswith(target.ending)]
    by_name = max(fitting, key=lambda name: len(TARGETS[name].ending), default=None)
    if format is not None:
        if not (ending := named(format).ending).endswith(TARGETS[by_name].ending if by_name else ""):
            raise InputError(f"Cannot write {path} as {format}. Give it a name that ends in {ending}.")
        return format
    if by_name is None:
        endings = ", ".join(dict.fromkeys(target.ending for target in TARGETS.values()))
        raise InputError(f"Cannot tell the format of {path}. End its name in one of {endings}.")
    return by_name


def write(path: Path, rows: Rows, target: Target, *, overwrite: bool) -> None:
    """Write the file whole or not at all."""
    try:
        with atomic_file(path, overwrite=overwrite) as file:
            if target.writer is None:
                ply_writer.write(file, rows)
            else:
                splats, index = _writable(rows, target)
                lines = comments.for_header(rows.contents.comments, splats.antialiasing, splats.are_discs)
                _function(target.writer)(file, splats, index, lines)
    except Unwritable as error:
        raise InputError(f"Cannot write {path}: {error}") from None


def losses(rows: Rows, target: Target) -> str | None:
    """A sentence on what writing these rows would lose, if anything."""
    if target.writer is None:
        return None
    contents, (splats, index) = rows.contents, _writable(rows, target)
    extra, degree = [*contents.extra_columns, *rows.columns], contents.splats.sh_degree
    kept = splats.antialiasing == 0 or (target.keeps_antialiasing and splats.antialiasing == comments.MIP)
    drops = {
        f"the rows that cannot be drawn ({len(rows) - len(index):,})": len(index) < len(rows),
        f"SH above degree {target.sh_degree}": degree > target.sh_degree,
        f"the extra columns ({', '.join(extra[:4])}{', ...' * (len(extra) > 4)})": bool(extra),
        "the comments": bool(comments.without_mode(contents.comments)) and not target.keeps_comments,
        f"the antialiasing {'variance' if target.keeps_antialiasing else 'mode'}": not (
            kept or (target.keeps_antialiasing and target.keeps_comments)
        ),
    }
    notes = ["rounds every value"] * target.rounds + ["reorders the rows"] * (not target.keeps_order)
    notes += [f"drops {what}" for what, dropped in drops.items() if dropped]
    notes += _function(target.losses)(splats, index) if target.losses else []
    return f"{target.title} {'; '.join(notes)}. Plain PLY loses nothing." if notes else None


def _writable(rows: Rows, target: Target) -> tuple[Splats, Ints]:
    splats, index = rows.resolved()
    index = index[blocks.drawable(splats, index)]
    if comments.say_discs(rows.contents.comments) and not splats.are_discs:  # few formats keep a comment
        splats = replace(splats, log_scales=np.where([True, True, False], splats.log_scales, -np.inf))
    if splats.sh_degree > target.sh_degree:
        splats = replace(splats, sh_rest=splats.sh_rest[:, :, : (target.sh_degree + 1) ** 2 - 1])
    return splats, index


def _function(name: str) -> Callable[..., Any]:
    return resolve_name(f"{__name__}.{name}")
