"""A COLMAP model, binary or text: lenses in one file, world-to-camera poses in another."""

import struct
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from scipy.spatial.transform import Rotation

from b3seg.camera import Camera
from b3seg.formats.cameras.checks import MAX_TEXT, PANORAMA, Entry, check_count
from b3seg.formats.cameras.named import Cameras
from b3seg.formats.contents import REDO, FileBytes, Unreadable
from b3seg.formats.files import mapped

STEMS = ("cameras", "images", "points3d", "rigs", "frames")
# How many parameters each lens model has, in the order of their ids.
_MODELS = {
    "SIMPLE_PINHOLE": 3,
    "PINHOLE": 4,
    "SIMPLE_RADIAL": 4,
    "RADIAL": 5,
    "OPENCV": 8,
    "OPENCV_FISHEYE": 8,
    "FULL_OPENCV": 12,
    "FOV": 5,
    "SIMPLE_RADIAL_FISHEYE": 4,
    "RADIAL_FISHEYE": 5,
    "THIN_PRISM_FISHEYE": 12,
    "RAD_TAN_THIN_PRISM_FISHEYE": 16,
    "SIMPLE_DIVISION": 4,
    "DIVISION": 5,
    "SIMPLE_FISHEYE": 3,
    "FISHEYE": 4,
    "EUCM": 6,
    "EQUIRECTANGULAR": 2,
}
_LENS_LINE = "CAMERA_ID MODEL WIDTH HEIGHT PARAMS[]"
_IMAGE_LINE = "IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME"
_KEYPOINT_BYTES = 24
_MAX_NAME_BYTES = 4096
_DAMAGED = f"it is cut short, or not COLMAP's. {REDO}"

_Lens = tuple[int, int, float, float, float, float]
_Image = tuple[str, int, Sequence[float]]  # name, lens id, quaternion and translation


def read(path: Path) -> Cameras:
    """The model that the file `path` is part of, sorted by name."""
    binary, wanted = path.suffix.lower() == ".bin", "a COLMAP model"
    lens_file, image_file = (path.with_stem(stem) for stem in STEMS[:2])
    with mapped(lens_file, wanted) as data:
        lenses = dict(_binary_lenses(data) if binary else _text_lenses(lens_file))
    with mapped(image_file, wanted) as data:
        images = sorted(_binary_images(data) if binary else _text_images(image_file))
        return Cameras((_camera(image, lenses) for image in images), path.parent)


def _lens(number: int, model: str, width: float, height: float, parameters: Sequence[float]) -> _Lens:
    """The pinhole part of any model: scenes are trained on pictures with the distortion taken out."""
    if model == "EQUIRECTANGULAR":
        raise Unreadable(PANORAMA)
    if model.startswith(("SIMPLE_", "RADIAL")):
        parameters = [parameters[0], *parameters]
    values = dict(zip(("fx", "fy", "cx", "cy"), parameters, strict=False))
    entry = Entry(f"camera {number}", {"width": width, "height": height, **values})
    size = entry.side("width"), entry.side("height")
    return *size, entry.positive("fx"), entry.positive("fy"), *entry.centre(*size)


def _camera(image: _Image, lenses: dict[int, _Lens]) -> Camera:
    name, lens, pose = image
    if lens not in lenses:
        raise Unreadable(
            f"image {name!r} uses camera {lens}, which the model lacks. Copy the whole model again."
        )
    entry = Entry(f"image {name!r}", {"rotation": pose[:4], "translation": pose[4:]})
    wxyz = entry.numbers("rotation", (4,), "a quaternion of length 1", lambda q: abs(q @ q - 1) < 0.1)
    rotation = Rotation.from_quat(wxyz, scalar_first=True).as_matrix().T
    position = -rotation @ entry.numbers("translation", (3,), "three finite numbers")
    return Camera(*lenses[lens], position, rotation, name=name)


class _Cursor:
    def __init__(self, data: FileBytes) -> None:
        self._data, self._at = data, 0

    def skip(self, size: int) -> None:
        self._at += size
        if self._at > len(self._data):
            raise Unreadable(_DAMAGED)

    def take(self, layout: str) -> tuple[Any, ...]:
        start = self._at
        self.skip(struct.calcsize(f"<{layout}"))
        return struct.unpack_from(f"<{layout}", self._data, start)

    def name(self) -> str:
        end = self._data.find(b"\0", self._at, self._at + _MAX_NAME_BYTES)
        if end < 0:
            raise Unreadable(_DAMAGED)
        return str(self.take(f"{end - self._at}sx")[0], "utf-8", "replace")

    def records(self) -> range:
        (count,) = self.take("Q")
        if count > len(self._data):
            raise Unreadable(_DAMAGED)
        check_count(count)
        return range(count)


def _binary_lenses(data: FileBytes) -> Iterator[tuple[int, _Lens]]:
    cursor, models = _Cursor(data), list(_MODELS)
    for _ in cursor.records():
        number, kind, width, height = cursor.take("IIQQ")
        if kind >= len(models):
            raise _unknown_model(number, kind)
        yield number, _lens(number, models[kind], width, height, cursor.take(f"{_MODELS[models[kind]]}d"))


def _binary_images(data: FileBytes) -> Iterator[_Image]:
    cursor = _Cursor(data)
    for _ in cursor.records():
        _, *pose, lens = cursor.take("I7dI")
        yield cursor.name(), lens, pose
        cursor.skip(cursor.take("Q")[0] * _KEYPOINT_BYTES)


def _text_lenses(path: Path) -> Iterator[tuple[int, _Lens]]:
    for count, (line_number, line) in enumerate(_lines(path), 1):
        check_count(count)
        try:
            key, model, *rest = line.split(maxsplit=32)
            number, (width, height, *parameters) = int(key), map(float, rest)
        except ValueError:
            raise _bad_line(line_number, line, _LENS_LINE) from None
        if model not in _MODELS:
            raise _unknown_model(number, model)
        if len(parameters) != _MODELS[model]:
            raise _bad_line(line_number, line, f"{_LENS_LINE}, with {_MODELS[model]} parameters for {model}")
        yield number, _lens(number, model, width, height, parameters)


def _text_images(path: Path) -> Iterator[_Image]:
    count, keypoints_at = 0, 0
    for line_number, line in _lines(path):
        # A line of keypoints follows each image. Files made by hand often leave it out.
        if line_number == keypoints_at and _are_keypoints(line):
            continue
        count, keypoints_at = count + 1, line_number + 1
        check_count(count)
        try:
            _, *pose, lens, name = line.split(maxsplit=9)
            if len(pose) != 7:
                raise ValueError
            yield name, int(lens), list(map(float, pose))
        except ValueError:
            raise _bad_line(line_number, line, _IMAGE_LINE) from None


def _are_keypoints(line: str) -> bool:
    """Whether it starts with triples of numbers, as no image's line does."""
    try:
        return len([float(word) for word in line.split(maxsplit=12)[:12]]) % 3 == 0
    except ValueError:
        return False


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Numbered lines, without blanks and comments."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_TEXT), ""), 1):
            if (text := line.strip()) and not text.startswith("#"):
                yield number, text


def _bad_line(number: int, line: str, layout: str) -> Unreadable:
    return Unreadable(f"line {number} is {line[:80]!r}. It must be {layout}, in UTF-8 text.")


def _unknown_model(number: int, model: int | str) -> Unreadable:
    return Unreadable(
        f"camera {number} has the unknown lens model {model!r:.40}. Run colmap image_undistorter, and give "
        "the model that it writes."
    )
