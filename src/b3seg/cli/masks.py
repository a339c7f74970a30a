"""`--masks`: a folder of PNGs, each named after the camera that it belongs to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from b3seg.cli.options import read_mask
from b3seg.errors import InputError

if TYPE_CHECKING:
    from b3seg.arrays import Bools
    from b3seg.camera import Camera

_LONGEST = 1600  # pixels; what the Inria trainer shrinks photographs to


@dataclass(frozen=True)
class MaskFolder:
    cameras: dict[Path, "Camera"]  # by mask
    strangers: list[Path]  # PNGs that name no camera

    @classmethod
    def open(cls, folder: Path, cameras: Mapping[str, "Camera"]) -> "MaskFolder":
        if not folder.is_dir():
            raise InputError(
                f"{folder} is not a folder. Give --masks a folder of PNGs, or --mask one picture."
            )
        named = defaultdict(list)
        for name in cameras:
            parts = _parts(name)
            for start in range(len(parts)):  # with or without its folders
                named["/".join(parts[start:]).casefold()].append(name)
        masks: dict[str, Path] = {}
        strangers = []
        for path in sorted(folder.rglob("*")):
            inner = path.relative_to(folder)
            if path.suffix.lower() != ".png" or any(part.startswith(".") for part in inner.parts):
                continue
            parts = _parts(inner.with_suffix("").as_posix())
            names = named["/".join(parts).casefold()]
            names = [name for name in names if _parts(name) == parts] or names
            if not names:
                strangers.append(path)
            elif len(names) > 1:
                raise InputError(f"{path} fits the views {names[0]} and {names[1]}. Give it one's full name.")
            elif (other := masks.setdefault(names[0], path)) != path:
                raise InputError(f"{other} and {path} are both masks of the view {names[0]}. Keep one.")
        if not masks:
            example = _parts(next(iter(cameras)))[-1]
            raise InputError(f"No PNG in {folder} is named after a view. Name them like {example}.png.")
        return cls({path: cameras[name] for name, path in masks.items()}, strangers)

    def __iter__(self) -> Iterator[tuple["Camera", "Bools"]]:
        """Each is read when it is asked for."""
        import numpy as np
        from PIL import Image

        from b3seg.request import checked_masks

        for path, camera in self.cameras.items():
            mask = read_mask(path, may_be_empty=True)
            try:
                ((camera, mask),) = checked_masks([(camera, mask)])
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
            if max(mask.shape) > _LONGEST:
                camera = camera.fitted(_LONGEST)
                mask = np.asarray(Image.fromarray(mask).resize((camera.width, camera.height)))
            yield camera, mask


def _parts(name: str) -> list[str]:
    from b3seg.formats.cameras.named import IMAGE_EXTENSION

    return IMAGE_EXTENSION.sub("", name).replace("\\", "/").removeprefix("./").split("/")
