"""The transforms.json of nerfstudio, Instant NGP and Blender: camera to world, with y up and z back."""

import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from b3seg.camera import Camera
from b3seg.formats.cameras.checks import PANORAMA, Entry, check_count
from b3seg.formats.cameras.training import RECORD, Move, record_near
from b3seg.formats.contents import Unreadable

_UNRECORDED = np.array([[0.0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 0]])  # old versions' applied_transform


def read(shared: dict[str, Any], path: Path, record: Path | None) -> Iterator[Camera]:
    frames = shared["frames"] if isinstance(shared["frames"], list) else []
    check_count(len(frames))
    move = _to_scene(Entry("it", shared), path, record) if frames else None
    for number, frame in enumerate(frames, 1):
        if (
            not isinstance(frame, dict)
            or not isinstance(frame.get("file_path"), str)
            or not frame["file_path"].strip()
        ):
            raise Unreadable(f"frame {number} lacks file_path. Give each frame its image's name.")
        name = str(PurePosixPath(frame["file_path"].strip().replace("\\", "/")))
        values = {key: value for key, value in (shared | frame).items() if value is not None}
        if values.get("camera_model") == "EQUIRECTANGULAR":
            raise Unreadable(PANORAMA)
        if not values.keys() >= {"w", "h"}:
            values = _image_size(path.parent, name) | values
        entry = Entry(f"camera {name!r}", values)
        size, pose = (entry.side("w"), entry.side("h")), entry.pose("transform_matrix")
        fx = _focal(entry, "x", size[0]) or entry.positive("fl_x")
        fy = _focal(entry, "y", size[1]) or fx
        camera = Camera(*size, fx, fy, *entry.centre(*size), pose[:, 3], pose[:, :3] * (1, -1, -1), name=name)
        yield move(camera) if move else camera


def _to_scene(shared: Entry, path: Path, record: Path | None) -> Move | None:
    """What training did to the poses, by the given record, or the one beside the file, or one nearby."""
    if record is None:
        record = beside if (beside := path.with_name(RECORD)).exists() else record_near(path.parent)
    if record is None:
        if "fl_x" in shared.values or "camera_angle_x" not in shared.values:  # Blender's are never moved.
            warnings.warn(
                f"If nerfstudio trained the scene, the cameras in {path} will not fit it: give the training "
                f"run's folder instead, which holds {RECORD}.",
                stacklevel=1,
            )
        return None
    # The record starts from the original world, and the poses have been moved part of the way already.
    applied = _UNRECORDED if (path.parent / "colmap/sparse/0").is_dir() else np.eye(3, 4)
    if "applied_transform" in shared.values:
        applied = shared.pose("applied_transform")
    scale = shared.positive("applied_scale") if "applied_scale" in shared.values else 1.0
    return Move.read(record).remaining(applied, scale)


def _focal(entry: Entry, axis: str, side: int) -> float | None:
    if (key := f"fl_{axis}") in entry.values:
        return entry.positive(key)
    if (key := f"camera_angle_{axis}") in entry.values:
        angle = entry.numbers(key, (), "a field of view in radians", lambda angle: 1e-9 < angle < math.pi)
        return side / 2 / math.tan(angle / 2)
    return None


def _image_size(folder: Path, name: str) -> dict[str, int]:
    """Blender's files leave the size, and the extension, to the images."""
    for path in (folder / name, folder / f"{name}.png"):
        with suppress(OSError, ValueError, Image.DecompressionBombError):
            if not Path(name).anchor and path.is_file():
                with Image.open(path) as image:
                    return {"w": image.width, "h": image.height}
    raise Unreadable(
        f"it gives no size for {name!r}, and that image cannot be opened. Put the images beside it, or add "
        'their size, like "w": 800, "h": 800.'
    )
