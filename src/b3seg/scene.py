"""A scene: splats joined to the file that they came from, so that any part can be saved without loss."""

from __future__ import annotations

import io
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from b3seg import formats
from b3seg.arrays import Floats, Ints
from b3seg.errors import InputError
from b3seg.formats import inria_ply, ply
from b3seg.formats.contents import Contents
from b3seg.splats import ARRAYS, Splats

_ROW_SHAPES: dict[str, list[tuple[int, ...]]] = {
    "wxyz": [(4,)],
    "opacity_logits": [()],
    "sh_rest": [(3, k) for k in (0, 3, 8, 15, 24)],
}


def load(path: str | os.PathLike[str]) -> Scene:
    """Open a splat PLY or compressed PLY. A binary PLY stays mapped: do not rewrite it in place meanwhile."""
    path = Path(path)
    return Scene(formats.read(path), _Origin(path, path.resolve(), _identity(path)))


class Scene(Splats):
    """Splats that can be subset and saved. Make one with `load` or `Scene.from_splats`.

    A subset only notes its rows, and copies an array when that is first used.
    """

    def __init__(self, contents: Contents, origin: _Origin | None = None, rows: Ints | None = None) -> None:
        self._contents = contents
        self._origin = origin
        self._rows = rows

    @classmethod
    def from_splats(cls, splats: Splats) -> Scene:
        """Wrap arrays made in memory, so that they can be subset and saved."""
        if isinstance(splats, Scene):
            return splats
        arrays = {name: np.asarray(getattr(splats, name), np.float32) for name in ARRAYS}
        count = len(splats)
        for name, array in arrays.items():
            shapes = [(count, *row) for row in _ROW_SHAPES.get(name, [(3,)])]
            if array.shape not in shapes:
                raise InputError(f"{name} has shape {array.shape}; expected {' or '.join(map(str, shapes))}.")
        return cls(Contents(Splats(**arrays, antialiasing=splats.antialiasing)))

    @property
    def path(self) -> Path | None:
        """The file that this scene, or the one that it is part of, was read from."""
        return self._origin.path if self._origin else None

    @property
    def format(self) -> str | None:
        """The format of that file: "PLY" or "compressed PLY"."""
        return self._contents.format

    @property
    def comments(self) -> tuple[str, ...]:
        return self._contents.comments

    @property
    def extra_columns(self) -> tuple[str, ...]:
        """The file's columns that b3seg does not use but saves with each row. Normals are not listed."""
        return self._contents.extra_columns

    @property
    def sh_degree(self) -> int:
        return self._contents.splats.sh_degree

    @cached_property
    def antialiasing(self) -> float:
        return self._contents.splats.antialiasing

    @cached_property
    def means(self) -> Floats:
        return self._take(self._contents.splats.means)

    @cached_property
    def log_scales(self) -> Floats:
        return self._take(self._contents.splats.log_scales)

    @cached_property
    def wxyz(self) -> Floats:
        return self._take(self._contents.splats.wxyz)

    @cached_property
    def opacity_logits(self) -> Floats:
        return self._take(self._contents.splats.opacity_logits)

    @cached_property
    def sh_dc(self) -> Floats:
        return self._take(self._contents.splats.sh_dc)

    @cached_property
    def sh_rest(self) -> Floats:
        return self._take(self._contents.splats.sh_rest)

    def __len__(self) -> int:
        return len(self._contents.splats if self._rows is None else self._rows)

    def __repr__(self) -> str:
        origin = f" from {self.path}" if self.path else ""
        return f"<Scene of {len(self):,} splats, SH degree {self.sh_degree}{origin}>"

    def __getitem__(self, rows: ArrayLike | slice) -> Scene:
        """The part that a bool mask [N], an array of row numbers or a slice picks, in that order."""
        index = rows if isinstance(rows, slice) else _checked_index(rows, len(self))
        return Scene(self._contents, self._origin, self._file_rows()[index])

    def with_pieces(
        self, whole: Ints, parents: Ints, means: Floats, scales: Floats, opacities: Floats
    ) -> Scene:
        """The rows `whole` as they are, then M copies of `parents` with a new place, size and opacity."""
        contents, rows = self._contents, self._file_rows()[np.concatenate([whole, parents])]
        with np.errstate(divide="ignore"):
            changes = {
                "means": means,
                "log_scales": np.log(scales),
                "opacity_logits": inria_ply.logit(opacities),
            }
        if contents.copy_rows is None:
            arrays = {name: getattr(contents.splats, name)[rows] for name in ARRAYS}
            for name, values in changes.items():
                arrays[name][len(whole) :] = values
            return Scene(replace(contents, splats=replace(contents.splats, **arrays)), self._origin)

        columns = {
            **dict(zip("xyz", means.T, strict=True)),
            **{f"scale_{axis}": values for axis, values in enumerate(changes["log_scales"].T)},
            "opacity": changes["opacity_logits"],
            "opacity_linear": opacities,
            "filter_3D": np.zeros(len(parents)),  # reading applied it, so the sizes hold it already
        }
        contents.copy_rows(file := io.BytesIO(), rows)
        data = _with_last_rows(file.getvalue(), len(whole), columns)
        return Scene(inria_ply.read(ply.read_header(data), data), self._origin)

    def was_read_from(self, path: str | os.PathLike[str]) -> bool:
        """Whether `path` is this scene's input file, under any name or link."""
        if self._origin:
            with suppress(OSError):
                target = Path(path)
                return _identity(target) == self._origin.identity or target.samefile(self._origin.resolved)
        return False

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a PLY, whole or not at all. Rows from a plain PLY keep their columns and bytes."""
        if self.was_read_from(path):
            raise InputError(f"{path} is the input scene, which is never overwritten. Choose another name.")
        formats.write(Path(path), self._contents, self._file_rows(), overwrite=overwrite)

    def _file_rows(self) -> Ints:
        return np.arange(len(self)) if self._rows is None else self._rows

    def _take(self, array: Floats) -> Floats:
        return array if self._rows is None else array[self._rows]


@dataclass(frozen=True)
class _Origin:
    path: Path  # as the user gave it
    resolved: Path  # still right after a change of working folder
    identity: tuple[int, ...]  # still right after the file is renamed


def _with_last_rows(data: bytes, first: int, columns: dict[str, Floats]) -> bytes:
    """A plain PLY with new values, from row `first` on, in those of the columns that it has."""
    header = ply.read_header(data)
    tables = ply.read_tables(header, data)
    values, stored = tables["vertex"].values.copy(), tables["vertex"].stored.copy()
    for name in columns.keys() & header.columns("vertex").keys():
        values[name][first:] = columns[name]
    if header.encoding == "ascii":
        stored[first:] = [" ".join(map(str, row)).encode() + b"\n" for row in values[first:]]
    else:
        stored[first:] = values[first:, None].view(np.uint8)
    tables["vertex"] = ply.Table(values, stored)
    ply.copy_rows(header, tables, "vertex", file := io.BytesIO(), np.arange(len(values)))
    return file.getvalue()


def _identity(path: Path) -> tuple[int, ...]:
    status = path.stat()
    # Size and time too, since a deleted file's inode is soon given to another.
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _checked_index(rows: ArrayLike, count: int) -> np.ndarray:
    index = np.asarray(rows)
    if index.ndim != 1 or (index.size and index.dtype.kind not in "biu"):
        raise InputError(
            f"Cannot pick splats with {index.dtype} values of shape {index.shape}. "
            "Give a bool mask with one value per splat, a list of row numbers or a slice."
        )
    if index.dtype == bool:
        if len(index) != count:
            raise InputError(
                f"The mask has {len(index):,} values, but the scene has {count:,} splats. "
                "Use a mask that was made for this scene."
            )
        return index
    if (outside := index[(index < -count) | (index >= count)]).size:
        raise InputError(f"There is no row {outside[0]}: the scene has {count:,} splats, numbered from 0.")
    if len(index) == count > 2 and index.min() >= 0 and index.max() <= 1:
        raise InputError(
            "These row numbers are all 0 or 1. If they are a mask, give it as mask.astype(bool)."
        )
    return index.astype(np.intp)
