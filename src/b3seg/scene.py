"""A scene: splats joined to the file that they came from, so that any part can be saved without loss."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from b3seg import formats
from b3seg.arrays import Bools, Floats, Ints
from b3seg.errors import InputError
from b3seg.formats import blocks
from b3seg.formats.comments import say_discs
from b3seg.formats.contents import Contents
from b3seg.formats.files import Origin, scene_file
from b3seg.formats.ply_columns import reserved
from b3seg.formats.rows import Rows
from b3seg.formats.units import logit
from b3seg.splats import ARRAYS, SH_COEFFICIENTS, Splats

_ROW_SHAPES: dict[str, list[tuple[int, ...]]] = {
    "wxyz": [(4,)],
    "opacity_logits": [()],
    "sh_rest": [(3, k) for k in SH_COEFFICIENTS],
}


def load(path: str | os.PathLike[str], *, level: int | None = None) -> Scene:
    """Open a splat file, a SOG folder or a trainer's output folder.

    A binary PLY stays mapped: do not rewrite it in place meanwhile.

    Args:
        level: The level of detail of a streamed SOG, 0 being the finest. By default, the finest present.
    """
    file = scene_file(Path(path))
    contents = formats.read(file, level)
    return Scene(Rows(contents), tuple(map(Origin.of, (file, *contents.parts))))


class Scene(Splats):
    """Splats that can be subset and saved. Make one with `load` or `Scene.from_splats`.

    A subset or an edit only notes its rows and their new values, and copies an array when that is first used.
    """

    def __init__(self, rows: Rows, origins: tuple[Origin, ...] = ()) -> None:
        self._rows = rows
        self._contents = rows.contents
        self._origins = origins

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
        return cls(Rows(Contents(Splats(**arrays, antialiasing=float(splats.antialiasing)))))

    @property
    def path(self) -> Path | None:
        """The file that this scene, or the one that it is part of, was read from."""
        return self._origins[0].path if self._origins else None

    @property
    def files(self) -> tuple[Path, ...]:
        """All that were read: `path`, and a SOG folder's other files."""
        return tuple(origin.resolved for origin in self._origins)

    @property
    def level(self) -> int | None:
        """The level of detail that was read from a streamed SOG."""
        return self._contents.level

    @property
    def levels(self) -> tuple[int, ...]:
        """The levels of detail that it has."""
        return self._contents.levels

    @property
    def format(self) -> str | None:
        """The format of that file, such as "PLY", "compressed PLY" or "SPZ v3"."""
        return self._contents.format

    @property
    def comments(self) -> tuple[str, ...]:
        return self._contents.comments

    @property
    def extra_columns(self) -> tuple[str, ...]:
        """The file's columns that b3seg does not use but saves with each row. Normals are not listed."""
        return (*self._contents.extra_columns, *self._rows.columns)

    @property
    def sh_degree(self) -> int:
        return self._contents.splats.sh_degree

    @cached_property
    def antialiasing(self) -> float:
        return self._contents.splats.antialiasing

    @cached_property
    def are_discs(self) -> bool:
        return say_discs(self.comments) or super().are_discs

    @cached_property
    def means(self) -> Floats:
        return self._rows.array("means")

    @cached_property
    def log_scales(self) -> Floats:
        return self._rows.array("log_scales")

    @cached_property
    def wxyz(self) -> Floats:
        return self._rows.array("wxyz")

    @cached_property
    def opacity_logits(self) -> Floats:
        return self._rows.array("opacity_logits")

    @cached_property
    def sh_dc(self) -> Floats:
        return self._rows.array("sh_dc")

    @cached_property
    def sh_rest(self) -> Floats:
        return self._rows.array("sh_rest")

    @cached_property
    def drawable(self) -> Bools:
        return blocks.drawable(self, np.arange(len(self)))

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        origin = f" from {self.path}" if self.path else ""
        return f"<Scene of {len(self):,} splats, SH degree {self.sh_degree}{origin}>"

    def __getitem__(self, rows: ArrayLike | slice) -> Scene:
        """The part that a bool mask [N], an array of row numbers or a slice picks, in that order."""
        index = rows if isinstance(rows, slice) else _checked_index(rows, len(self))
        return Scene(self._rows[index], self._origins)

    def with_values(self, rows: ArrayLike | slice, **values: ArrayLike) -> Scene:
        """The scene with new values in some rows. Saving leaves other columns and rows as they are stored.

        Args:
            rows: As for a subset.
            values: Any of `means`, `log_scales`, `wxyz`, `opacity_logits`, `sh_dc` and `sh_rest`, each with
                one value for each of the rows, or one for all.
        """
        numbers = self._numbers(rows)
        return Scene(self._rows.changed(numbers, self._checked(values, len(numbers))), self._origins)

    def with_copies(self, parents: ArrayLike | slice, **values: ArrayLike) -> Scene:
        """The scene followed by copies of some rows, which take `values` as in `with_values`."""
        numbers = np.concatenate([np.arange(len(self)), self._numbers(parents)])
        return Scene(self._rows[numbers], self._origins).with_values(slice(len(self), None), **values)

    def with_pieces(
        self, whole: Ints, parents: Ints, means: Floats, scales: Floats, opacities: Floats
    ) -> Scene:
        """The rows `whole` as they are, then M copies of `parents` with a new place, size and opacity."""
        with np.errstate(divide="ignore"):
            values = {"means": means, "log_scales": np.log(scales), "opacity_logits": logit(opacities)}
        picked = Scene(self._rows[np.concatenate([whole, parents])], self._origins)
        return picked.with_values(slice(len(whole), None), **values)

    def column(self, name: str) -> NDArray[Any]:
        """A copy [N] of one of `extra_columns`, in the type that it is stored as."""
        if name not in self.extra_columns:
            known = ", ".join(self.extra_columns) or "none"
            raise InputError(f"The scene has no extra column {name!r}. It has {known}.")
        return self._rows.column(name)

    def with_column(self, name: str, values: ArrayLike) -> Scene:
        """The scene with one more column [N], which a PLY holds as `int` or `float`."""
        column = np.asarray(values)
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or name in self.extra_columns or reserved(name):
            raise InputError(f"A column cannot be called {name!r}. Use a new name of letters, digits and _.")
        if column.shape != (len(self),) or column.dtype.kind not in "biuf":
            raise InputError(f"The column {name} must have one number for each of {len(self):,} splats.")
        typed = column.astype(np.float32 if column.dtype.kind == "f" else np.int32)
        if column.dtype.kind != "f" and (typed != column).any():
            raise InputError(f"The column {name} has integers beyond 32 bits. Give smaller ones.")
        return Scene(replace(self._rows, columns={**self._rows.columns, name: typed}), self._origins)

    def was_read_from(self, path: str | os.PathLike[str]) -> bool:
        """Whether `path` is one of this scene's input files, under any name or link."""
        return any(origin.is_at(Path(path)) for origin in self._origins)

    def losses(self, format: str) -> str | None:
        """A sentence on what saving in that format would lose; None if nothing."""
        return formats.losses(self._rows, formats.named(format))

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        overwrite: bool = False,
        warn: bool = True,
    ) -> None:
        """Write a file, whole or not at all. Rows from a plain PLY keep their columns and bytes in a PLY.

        Args:
            format: "ply", "compressed-ply", "sog", "spz", "spz4", "splat" or "glb". By default, the name's
                ending decides.
            warn: Give `losses` as a warning.
        """
        if self.was_read_from(path):
            raise InputError(f"{path} is the input scene, which is never overwritten. Choose another name.")
        format = formats.format_for(Path(path), format)
        formats.write(Path(path), self._rows, formats.named(format), overwrite=overwrite)
        if warn and (losses := self.losses(format)):
            warnings.warn(losses, stacklevel=2)

    def _numbers(self, rows: ArrayLike | slice) -> Ints:
        return np.arange(len(self))[rows if isinstance(rows, slice) else _checked_index(rows, len(self))]

    def _checked(self, values: Mapping[str, ArrayLike], count: int) -> dict[str, Floats]:
        checked = {}
        for name, given in values.items():
            if name not in ARRAYS:
                raise InputError(f"Splats have no {name}. Choose from {', '.join(ARRAYS)}.")
            shape = (count, *getattr(self._contents.splats, name).shape[1:])
            try:
                checked[name] = np.broadcast_to(np.asarray(given, np.float32), shape)
            except ValueError:
                raise InputError(f"{name} must be numbers of shape {shape}, or one row of them.") from None
        return checked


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
