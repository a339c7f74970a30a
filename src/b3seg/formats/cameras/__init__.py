"""Camera files, and where a data set keeps them. Each format has its own module."""

import os
from contextlib import suppress
from pathlib import Path

from b3seg.errors import InputError
from b3seg.formats.cameras import colmap, inria, llff, nerfstudio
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
        path: A cameras.json, a transforms.json, a poses_bounds.npy, any file of a COLMAP model, or a folder
            that holds one of them.
    """
    file = _located(Path(path))
    if file.stem.lower() in colmap.STEMS and file.suffix.lower() in (".bin", ".txt"):
        return colmap.read(file)
    with mapped(file, "a camera file") as data:
        if data[: len(llff.MAGIC)] == llff.MAGIC:
            return Cameras(llff.read(file), file)
        content = read_json(data)
        has_frames = isinstance(content, dict) and "frames" in content
        return Cameras(nerfstudio.read(content, file) if has_frames else inria.read(content), file)


def _located(path: Path) -> Path:
    if path.name == nerfstudio.DATAPARSER:
        raise InputError(
            f"{path} holds no cameras. Copy it beside the data set's transforms.json, and give that file."
        )
    with suppress(OSError):  # opening it will say what is wrong
        if path.is_dir():
            for name in _USUAL_FILES:
                if (path / name).is_file():
                    return path / name
            raise InputError(
                f"There are no cameras in {path}. Give a folder that holds a cameras.json, a "
                "transforms.json, a COLMAP model or a poses_bounds.npy, or give the file itself."
            )
    return path
