"""What a rasteriser gives for one camera, on any device."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from b3seg.arrays import Bools, Bytes, Floats
from b3seg.camera import Camera
from b3seg.errors import InputError

MAX_SIDE = 16384


@dataclass(frozen=True, eq=False)
class Picture:
    rgb: Floats  # [H, W, 3] on black, not clipped above
    alpha: Floats  # [H, W]
    depth: Floats  # [H, W]: camera z at which half the light is stopped; inf where it never is
    values: Floats  # [H, W]: the blended per-splat values, or alpha if there were none

    @classmethod
    def of(cls, planes: Floats) -> "Picture":
        """From [5 or 6, H, W]: red, green, blue, alpha, any values, depth."""
        return cls(np.moveaxis(planes[:3], 0, -1), planes[3], planes[-1], planes[-2])

    def pixels(self, background: tuple[float, float, float] = (0, 0, 0)) -> Bytes:
        """uint8 [H, W, 3] over a colour in 0..1."""
        planes = [self.rgb[..., c] + (1 - self.alpha) * background[c] for c in range(3)]
        return np.stack([(plane.clip(0, 1) * 255 + 0.5).astype(np.uint8) for plane in planes], axis=-1)


class Frame(ABC):
    """Splats projected and sorted for one camera, to be blended any number of times."""

    def __init__(self, camera: Camera) -> None:
        if not (0 < camera.width <= MAX_SIDE and 0 < camera.height <= MAX_SIDE):
            size = f"{camera.width} x {camera.height}"
            raise InputError(f"Cannot render {size} pixels. Each side must be from 1 to {MAX_SIDE}.")
        self.camera = camera

    @abstractmethod
    def picture(self, values: Floats | Bools | None = None) -> Picture:
        """Colour, coverage and depth, and in the same pass any per-splat `values` [N]."""

    @abstractmethod
    def blend(self, values: Floats | Bools) -> Floats:
        """Per-splat values [N] or [N, C], weighted by alpha x T: [H, W] or [H, W, C]."""

    @abstractmethod
    def _sums(self, maps: Floats | Bools) -> Floats: ...

    def sums(self, maps: Floats | Bools) -> Floats:
        """[N, S]: for each splat and each of `maps` [S, H, W], the sum over pixels of alpha x T x map."""
        if maps.shape[1:] != (self.camera.height, self.camera.width):
            expected = f"({self.camera.height}, {self.camera.width})"
            raise InputError(f"The mask has shape {maps.shape[1:]}, but the camera's picture is {expected}.")
        return self._sums(maps)

    def evidence(self, mask: Bools) -> Floats:
        """[N, 2]: each splat's weight inside and outside a mask [H, W]; the paper's e1 and e0 (Eq. 5)."""
        return self.sums(np.stack([mask, ~mask]))

    def visibility(self) -> Floats:
        """[N]: each splat's weight in the whole picture; the paper's tau."""
        return self.sums(np.ones((1, self.camera.height, self.camera.width), np.float32))[:, 0]
