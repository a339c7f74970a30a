"""selection.npz. One object is version 1, with arrays for the whole scene; several are version 2."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import TYPE_CHECKING, Any

import numpy as np

from b3seg.arrays import Bools, Ints
from b3seg.atomic import atomic_file
from b3seg.camera import Camera
from b3seg.errors import InputError
from b3seg.selection.marks import Marks, View
from b3seg.splats import Splats

if TYPE_CHECKING:
    from b3seg.selection.one import Selection

FORMAT_VERSION = 2

# What NumPy and zipfile raise on bytes that are not a sound .npz.
DAMAGE = (
    EOFError,
    LookupError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def write(
    path: str | os.PathLike[str], selections: Sequence[Selection], labels: Ints | Bools, overwrite: bool
) -> None:
    first, several = selections[0], len(selections) > 1
    arrays: dict[str, Any] = {
        "version": 2 if several else 1,
        "row_count": len(labels),
        "fingerprint": first.fingerprint,
        "names": [selection.name for selection in selections],
        "confidences": np.array([selection.confidence for selection in selections], float),
        "labels": labels.astype(np.min_scalar_type(len(selections))),
        "up": np.full(3, np.nan) if first.up is None else np.asarray(first.up, float),
    }
    if several:
        for number, selection in enumerate(selections, 1):
            own = _sparse_arrays(selection.marks) | _view_arrays(selection.views)
            arrays |= {f"object_{number}_{name}": array for name, array in own.items()}
    else:
        arrays |= {"probability": first.probability, "counts": first.counts, "corrections": first.corrections}
        arrays |= _view_arrays(first.views)
    # As `np.savez_compressed`, at a level that takes a fraction of its time on noisy floats.
    with (
        atomic_file(Path(path), overwrite=overwrite) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _sparse_arrays(marks: Marks) -> dict[str, Any]:
    own = {name: getattr(marks, name) for name in ("rows", "probability", "counts")}
    return own | {"corrections": marks.pins, "prior": float(marks.prior), "elsewhere": float(marks.elsewhere)}


def _view_arrays(views: Sequence[View]) -> dict[str, Any]:
    cameras = [view.camera for view in views]
    lenses = [(c.width, c.height, c.fx, c.fy, c.cx, c.cy, c.near) for c in cameras]
    poses = [np.column_stack([c.world_from_camera, c.position]) for c in cameras]
    return {
        "view_lenses": np.reshape(lenses, (-1, 7)).astype(float),
        "view_poses": np.reshape(poses, (-1, 3, 4)).astype(float),
        "view_used": np.array([view.used for view in views], bool),
        "view_eig": np.array([view.eig for view in views], float),
        "view_entropy": np.array([view.entropy for view in views], float),
    } | {
        f"view_mask_{number}": np.packbits(view.mask, axis=1)
        for number, view in enumerate(views)
        if view.mask is not None
    }


def read(path: str | os.PathLike[str], scene: Splats) -> list[dict[str, Any]]:
    """The fields of each `Selection`."""
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            return _read(stored, scene, path)
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}. Give the selection.npz of a result."
        ) from error
    except DAMAGE as error:
        detail = f" ({error})" if isinstance(error, _Malformed) else ""
        raise InputError(
            f"{path} is damaged or is not a selection{detail}. Use a selection.npz that b3seg wrote."
        ) from error


class _Malformed(ValueError):
    """Says which array of a file is wrong."""


_Stored = Mapping[str, np.ndarray]
_KINDS = {"integer": "iu", "float": "f", "bool": "b", "text": "U"}
_HUGE = float(np.finfo(np.float32).max)


def _read(stored: _Stored, scene: Splats, path: object) -> list[dict[str, Any]]:
    if (version := int(_array(stored, "version", "integer", (), (1, _HUGE)))) > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, which this b3seg cannot read. Upgrade b3seg.")
    count = int(_array(stored, "row_count", "integer", ()))
    if count != len(scene) or str(_array(stored, "fingerprint", "text", ())) != scene.fingerprint:
        raise InputError(
            f"{path} belongs to another scene, of {count:,} splats. "
            "Open it with the very file that it was made from; converting a file changes its rows."
        )
    up = _array(stored, "up", "float", (3,))
    if not np.isnan(up).all() and not (np.isfinite(up).all() and up.any()):
        raise _Malformed("up is not a direction")
    objects = 1 if version == 1 else max(np.size(stored.get("names", ())), 1)
    names = _array(stored, "names", "text", (objects,))
    confidences = _array(stored, "confidences", "float", (objects,), (0, 1))
    labels = _array(stored, "labels", "integer", (count,), (0, objects))
    prefixes = [""] if version == 1 else [f"object_{number}_" for number in range(1, objects + 1)]
    return [
        {
            "name": str(name),
            "marks": (_read_sparse if prefix else _read_whole)(stored, prefix, labels == label),
            "confidence": float(confidence),
            "fingerprint": scene.fingerprint,
            "up": None if np.isnan(up).all() else up,
            "views": _read_views(stored, prefix),
        }
        for label, (name, confidence, prefix) in enumerate(zip(names, confidences, prefixes, strict=True), 1)
    ]


def _read_whole(stored: _Stored, prefix: str, mask: Bools) -> Marks:
    return Marks.of(mask, *_figures(stored, prefix, len(mask)))


def _read_sparse(stored: _Stored, prefix: str, mask: Bools) -> Marks:
    count, listed = len(mask), np.size(stored.get(f"{prefix}rows", ()))
    rows = _array(stored, f"{prefix}rows", "integer", (listed,), (0, count - 1)).astype(np.int32)
    if (np.diff(rows) <= 0).any():
        raise _Malformed(f"{prefix}rows is not ascending")
    if np.count_nonzero(chosen := mask[rows]) != np.count_nonzero(mask):
        raise _Malformed(f"{prefix}rows lacks rows that labels gives to the object")
    prior = float(_array(stored, f"{prefix}prior", "float", (), (1e-30, _HUGE)))
    elsewhere = float(_array(stored, f"{prefix}elsewhere", "float", (), (0, 1)))
    return Marks(count, rows, chosen, *_figures(stored, prefix, listed), prior, elsewhere)


def _figures(stored: _Stored, prefix: str, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Probabilities, counts and corrections. The last are optional."""
    pins = np.zeros(count, np.int8)
    if f"{prefix}corrections" in stored:
        pins = _array(stored, f"{prefix}corrections", "integer", (count,), (-1, 1)).astype(np.int8)
    return (
        _array(stored, f"{prefix}probability", "float", (count,), (0, 1)).astype(np.float32),
        _array(stored, f"{prefix}counts", "float", (count, 2), (1e-30, _HUGE)).astype(np.float32),
        pins,
    )


def _read_views(stored: _Stored, prefix: str) -> tuple[View, ...]:
    used = _array(stored, f"{prefix}view_used", "bool", (np.size(stored.get(f"{prefix}view_used", ())),))
    lenses = _array(stored, f"{prefix}view_lenses", "float", (len(used), 7), (-_HUGE, _HUGE))
    poses = _array(stored, f"{prefix}view_poses", "float", (len(used), 3, 4), (-_HUGE, _HUGE))
    eigs, entropies = (
        _array(stored, prefix + name, "float", used.shape) for name in ("view_eig", "view_entropy")
    )
    views = []
    for number, (lens, pose) in enumerate(zip(lenses.tolist(), poses, strict=True)):
        width, height, fx, fy, cx, cy, near = lens
        if min(width, height) < 1 or min(fx, fy) <= 0 or near < 0:
            raise _Malformed("view_lenses has a size, focal length or near plane that no camera has")
        camera = Camera(int(width), int(height), fx, fy, cx, cy, pose[:, 3], pose[:, :3], near)
        mask = None
        if (name := f"{prefix}view_mask_{number}") in stored:
            bits = _array(stored, name, "integer", (camera.height, -(-camera.width // 8)), (0, 255))
            mask = np.unpackbits(bits.astype(np.uint8), axis=1, count=camera.width).astype(bool)
        views.append(
            View(camera, bool(used[number]), float(eigs[number]), float(entropies[number]), mask=mask)
        )
    return tuple(views)


def _array(
    stored: _Stored, name: str, kind: str, shape: tuple[int, ...], limits: tuple[float, float] | None = None
) -> np.ndarray:
    if name not in stored:
        raise _Malformed(f"it lacks {name}")
    array = np.asarray(stored[name])
    if array.dtype.kind not in _KINDS[kind] or array.shape != shape:
        raise _Malformed(f"{name} is {array.dtype.name} {list(array.shape)}, not {kind} {list(shape)}")
    if limits and not ((array >= limits[0]) & (array <= limits[1])).all():
        raise _Malformed(f"{name} has values out of range")
    return array
