"""Camera files, and where a data set keeps them. Each format has its own module."""

import os
from contextlib import suppress
from pathlib import Path

from b3seg.errors import InputError
from b3seg.formats.cameras import colmap, inria, llff, nerfstudio, training
from b3seg.formats.cameras.checks import read_json
from b3seg.formats.cameras.named import Cameras
from b3seg.formats.files import mapped

_MODEL_FOLDERS = (".", "0", "sparse/0", "sparse", "colmap/sparse/0")
# What a folder stands for: the first of these that it holds.
_USUAL_FILES = (
    "cameras.json",
    "transforms.json",
    "transforms_train.json",
    *(f"{folder}/images.{kind}" for folder in _MODEL_FOLDERS for kind in ("bin", "txt")),
    "poses_bounds.npy",
)


def load_cameras(path: str | os.PathLike[str]) -> Cameras:
    """Read cameras into a read-only mapping from name to `Camera`.

    Args:
        path: A cameras.json, a transforms.json, a poses_bounds.npy, any file of a COLMAP model, a folder
            that holds one of them, or the folder of a nerfstudio training run.
    """
    path, record = Path(path), None
    if path.name in (training.RECORD, training.CONFIG):
        path = path.parent
    if (file := _located(path)) is None and (path / training.RECORD).is_file():
        path, record = training.data_set(path), path / training.RECORD
        file = _located(path, _USUAL_FILES[1:-1])  # those that nerfstudio reads
    if file is None:
        raise InputError(
            f"There are no cameras in {path}. Give a folder that holds a cameras.json, a "
            "transforms.json, a COLMAP model or a poses_bounds.npy, or give the file itself."
        )
    if file.stem.lower() in colmap.STEMS and file.suffix.lower() in (".bin", ".txt"):
        cameras = colmap.read(file)
        return Cameras(map(training.Move.read(record), cameras.values()), file) if record else cameras
    with mapped(file, "a camera file") as data:
        if data[: len(llff.MAGIC)] == llff.MAGIC:
            return Cameras(llff.read(file), file)
        content = read_json(data)
        has_frames = isinstance(content, dict) and "frames" in content
        return Cameras(nerfstudio.read(content, file, record) if has_frames else inria.read(content), file)


def _located(path: Path, usual: tuple[str, ...] = _USUAL_FILES) -> Path | None:
    with suppress(OSError):  # opening it will say what is wrong
        if path.is_dir():
            return next((path / name for name in usual if (path / name).is_file()), None)
    return path
