"""What a user asks for, checked before any model loads."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from b3seg.arrays import Bools, Floats
from b3seg.camera import Camera
from b3seg.errors import InputError
from b3seg.settings import UNNAMED, Settings
from b3seg.vision.cue import Box, Cue, Point

MOST_PROMPTS = 200


@dataclass(frozen=True, eq=False)
class Request:
    """Exactly one of `text`, `cue` and `mask`; the last two come with a camera."""

    text: str | None
    cue: Cue | None
    mask: Bools | None
    camera: Camera | None
    seed: int

    @property
    def name(self) -> str:
        return self.text or UNNAMED

    @classmethod
    def checked(
        cls,
        text: str | None,
        clicks: Sequence[Point],
        not_clicks: Sequence[Point],
        box: Box | None,
        mask: ArrayLike | None,
        camera: Camera | None,
        seed: int,
    ) -> "Request":
        on, off = _numbers(clicks, 2, "clicks"), _numbers(not_clicks, 2, "not_clicks")
        pointing = bool(len(on) or len(off) or box is not None)
        if (text is not None) + pointing + (mask is not None) != 1:
            raise InputError("Give exactly one of: a prompt; clicks, a box or both; a mask.")
        if camera is not None and not isinstance(camera, Camera):
            raise InputError('The camera must be a Camera, such as b3seg.load_cameras(path)["start"].')
        if not (isinstance(seed, int | np.integer) and seed >= 0):
            raise InputError(f"The seed is {seed!r}. Use a whole number from 0 up.")
        if text is not None:
            if not (isinstance(text, str) and any(map(str.isprintable, text.split()))):
                raise InputError('The prompt is empty or is not text. Name the object, such as "red mug".')
            return cls(" ".join(text.encode(errors="replace").decode().split()), None, None, camera, seed)
        if camera is None:
            raise InputError("Clicks, boxes and masks are in a camera's pixels. Give that camera too.")
        if mask is not None:
            return cls(None, None, _mask(mask, camera), camera, seed)
        if box is None and not len(on):
            raise InputError("A not-click only says where the object is not. Add a click on it, or a box.")
        return cls(
            None, Cue(_points(on, camera), _points(off, camera), _box(box, camera)), None, camera, seed
        )


def checked_texts(texts: Sequence[str], camera: Camera | None, seed: int) -> list[Request]:
    if isinstance(texts, str) or not 1 <= len(texts := list(texts)) <= MOST_PROMPTS:
        raise InputError(f'Give a list of 1 to {MOST_PROMPTS} prompts, such as ["mug", "apple"].')
    return [Request.checked("" if text is None else text, (), (), None, None, camera, seed) for text in texts]


def checked_cameras(settings: Settings) -> Settings:
    """With the cameras as a tuple; they may come as `load_cameras` gives them."""
    given = settings.cameras.values() if isinstance(settings.cameras, Mapping) else settings.cameras
    cameras = tuple(given) if isinstance(given, Iterable) else (given,)
    if not all(isinstance(camera, Camera) for camera in cameras):
        raise InputError("`cameras` must be Cameras, such as b3seg.load_cameras(path).")
    if settings.policy == "cameras" and not cameras:
        raise InputError('The policy "cameras" draws its views from your cameras. Give them with --cameras.')
    return replace(settings, cameras=cameras)


def checked_masks(pairs: Iterable[tuple[Camera, ArrayLike]]) -> Iterator[tuple[Camera, Bools]]:
    """A mask may be a scaled copy of its camera's picture, as training often shrinks the photographs."""
    for camera, mask in pairs:
        if not isinstance(camera, Camera):
            raise InputError("Give pairs of a Camera and its mask.")
        levels = np.asarray(mask)
        if levels.ndim == 2 and levels.size:
            height, width = levels.shape
            if abs(width * camera.height / camera.width - height) <= 1.5 * max(1, width / camera.width):
                camera = camera.resized(width, height)
        yield camera, _mask(levels, camera, may_be_empty=True)


def _numbers(values: object, width: int, name: str) -> Floats:
    try:
        table = np.array(values, np.float64)
        if not table.size or (table.ndim == 2 and table.shape[1] == width):
            return table.reshape(-1, width)
    except (TypeError, ValueError):
        pass
    form = "a list of (x, y) pairs" if width == 2 else "(x0, y0, x1, y1)"
    raise InputError(f"`{name}` must be {form}, in pixels.")


def _points(points: Floats, camera: Camera) -> list[Point]:
    for x, y in points:
        if not (0 <= x < camera.width and 0 <= y < camera.height):
            raise InputError(
                f"The click {x:g},{y:g} is outside the view, which is {camera.width} x {camera.height}. "
                "Count x from the left and y from the top, starting at 0."
            )
    return [(int(x) + 0.5, int(y) + 0.5) for x, y in points]


def _box(box: Box | None, camera: Camera) -> Box | None:
    """A box drawn past the edge of the picture stops at it."""
    if box is None:
        return None
    given = _numbers([box], 4, "box").ravel()
    x0, y0, x1, y1 = given.clip(0, (camera.width, camera.height) * 2).tolist() if len(given) else (0,) * 4
    if not (x1 - x0 >= 1 and y1 - y0 >= 1):
        raise InputError(
            f"The box {','.join(f'{v:g}' for v in given)} holds no pixel of the view, which is "
            f"{camera.width} x {camera.height}. Give the top left corner, then the bottom right."
        )
    return x0, y0, x1, y1


def _mask(mask: ArrayLike, camera: Camera, may_be_empty: bool = False) -> Bools:
    levels = np.asarray(mask)
    if levels.shape != (camera.height, camera.width):
        raise InputError(
            f"The mask is {' x '.join(map(str, levels.shape[1::-1] + levels.shape[2:]))}, but the view is "
            f"{camera.width} x {camera.height}. Give a mask of the view's own size, with one value per pixel."
        )
    if not (may_be_empty or levels.max() > 0):
        raise InputError("The mask is empty. Mark the object in it.")
    return levels > levels.max() / 2
