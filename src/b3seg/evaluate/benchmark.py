"""A benchmark folder: a scene, its cameras, a mask per view and prompt, and perhaps a label per splat."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from PIL import Image
from scipy import ndimage

import b3seg
from b3seg.arrays import Bools
from b3seg.camera import Camera
from b3seg.errors import InputError
from b3seg.evaluate.layout import SCENE_NAMES, Layout, find_file, read_layout

Setting = Literal["start", "alone", "box", "click"]


@dataclass(frozen=True, eq=False, repr=False)
class Benchmark(Layout):
    scene: b3seg.Scene
    truths: Mapping[str, Bools]  # prompt -> [N]; empty without labels.npz
    _masks: dict[Path, Bools] = field(default_factory=dict)  # those read so far

    @classmethod
    def open(cls, folder: str | Path, scene: str | Path | None = None, level: int | None = None) -> Benchmark:
        """Read a benchmark. `scene` stands in for the folder's own; `level` is as in `b3seg.load`."""
        layout = read_layout(folder)
        own = layout.protocol == "b3seg"
        if not (own or scene):
            raise InputError(
                f"{folder} is a {layout.protocol} folder, which holds no splats. Give the scene that was "
                "trained on it with --scene: a splat file, or the trainer's output folder."
            )
        splats = b3seg.load(scene or find_file(layout.folder, *SCENE_NAMES), level=level)
        labels, prompts = layout.folder / "labels.npz", list(layout.mask_files)
        truths = _read_truths(labels, prompts, len(splats)) if own and labels.exists() else {}
        return cls(**vars(layout), scene=splats, truths=truths)

    @property
    def prompts(self) -> tuple[str, ...]:
        return tuple(self.mask_files)

    @property
    def rasteriser(self) -> b3seg.Rasteriser:
        return b3seg.Rasteriser.of(self.scene)

    def masks(self, prompt: str) -> dict[str, Bools]:
        """The prompt's true mask [H, W] in each of its labelled views, in order, as the protocol reads it."""
        if prompt not in self.mask_files:
            known = ", ".join(map(repr, self.prompts))
            raise InputError(f"{self.folder} has no masks for {prompt!r}. Use one of: {known}.")
        files = self.mask_files[prompt]
        self._masks.update(
            {path: self._read(view, path) for view, path in files.items() if path not in self._masks}
        )
        if not any(self._masks[path].any() for path in files.values()):
            raise InputError(
                f"No mask of {prompt!r} in {self.folder} has a white pixel. "
                "Save the object as 255 and the rest as 0."
            )
        return {view: self._masks[path].copy() for view, path in files.items()}

    def _read(self, view: str, path: Path) -> Bools:
        try:
            with Image.open(path) as image:
                grey = image.convert("L")
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise InputError(f"{path} cannot be read as a picture. Save it again as a PNG.") from error
        size = width, height = self.cameras[view].width, self.cameras[view].height
        if (grey.width - grey.height) * (width - height) < 0:
            raise InputError(
                f"{path} is {grey.width} x {grey.height}, but its camera is {width} x {height}. "
                "Turn the mask to match."
            )
        if self.protocol == "3D-OVS":
            return np.asarray(grey.resize(size, Image.Resampling.NEAREST)) > 254  # only pure white
        mask = np.asarray(grey) > 128
        if self.protocol == "b3seg" and not mask.any():
            raise InputError(
                f"{path} has no pixel brighter than 128. Paint the object white, "
                "or delete the file if the object is not in that view."
            )
        return mask

    def truth(self, prompt: str) -> Bools | None:
        """The object's splats [N], or None if the benchmark has no labels."""
        return self.truths[prompt] if self.truths else None

    def camera(self, view: str, mask: Bools) -> Camera:
        """A view's camera on the pixel grid of its mask."""
        height, width = mask.shape
        return self.cameras[view].resized(width, height)

    def request(self, prompt: str, setting: Setting) -> dict[str, Any]:
        """The keyword arguments of `Segmenter.segment` that a setting allows."""
        shown = {view: mask for view, mask in self.masks(prompt).items() if mask.any()}
        match setting:
            case "alone":
                return {"text": prompt}
            case "start":
                if "start" not in self.cameras:
                    raise InputError(
                        f"{self.folder / 'cameras.json'} has no camera named 'start'. "
                        "Add one, or use the setting alone, box or click."
                    )
                return {"text": prompt, "camera": self.cameras["start"]}
            case "box" | "click":
                view, mask = next(iter(shown.items()))
                cue = {"box": bounding_box(mask)} if setting == "box" else {"clicks": [deepest_point(mask)]}
                return {**cue, "camera": self.camera(view, mask)}
        raise InputError(f"Unknown setting {setting!r}. Use one of: {', '.join(get_args(Setting))}.")


def bounding_box(mask: Bools) -> tuple[int, int, int, int]:
    """`x0, y0, x1, y1` round a mask that is not empty, far edges excluded."""
    ys, xs = np.nonzero(mask)
    return int(xs.min()), int(ys.min()), int(xs.max()) + 1, int(ys.max()) + 1


def deepest_point(mask: Bools) -> tuple[int, int]:
    """The pixel `x, y` farthest from the background, which includes all outside the image."""
    depth = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    y, x = np.unravel_index(depth.argmax(), depth.shape)
    return int(x), int(y)


def _read_truths(path: Path, prompts: list[str], count: int) -> dict[str, Bools]:
    try:
        with path.open("rb") as file:
            archive = np.load(file)
            labels, names = archive["labels"], [str(name) for name in archive["names"]]
    except (OSError, EOFError, ValueError, LookupError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} cannot be read. Save it with numpy.savez, with `names` (strings) "
            "and `labels` (an index into them per splat)."
        ) from error
    if labels.shape != (count,):
        raise InputError(
            f"{path} has labels of shape {labels.shape}, but the scene has {count:,} splats. "
            "Use the scene that was labelled, with its rows in the same order."
        )
    truths = {name: labels == index for index, name in enumerate(names) if name in prompts}
    for prompt in prompts:
        if prompt not in truths or not truths[prompt].any():
            raise InputError(f"{path} labels no splat as {prompt!r}. Label it, or delete its masks.")
    return truths
