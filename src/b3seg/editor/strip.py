"""Small pictures for the page: the views of a search with their masks, and rejected candidates."""

import base64
import io
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from PIL import Image
from pydantic import Field

from b3seg.arrays import Bytes
from b3seg.editor.commands import Vector
from b3seg.report.pictures import outline, tint
from b3seg.selection import View

SIDE = 160


@dataclass(frozen=True)
class Thumbnail:
    picture: Annotated[str, Field(pattern="^data:image/jpeg;base64,")]
    used: bool
    forward: Vector

    @classmethod
    def of(cls, view: View) -> "Thumbnail":
        assert view.image is not None
        pixels = _small(view.image)
        if view.mask is not None:
            mask = _small(view.mask * np.uint8(255)) > 127
            pixels = outline(tint(pixels, ~mask, (0, 0, 0), strength=0.5), mask)
        x, y, z = view.camera.forward.tolist()
        return cls(data_url(pixels), bool(view.used), (x, y, z))


def data_url(pixels: Bytes) -> str:
    file = io.BytesIO()
    Image.fromarray(_small(pixels)).save(file, "JPEG", quality=82)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _small(pixels: Bytes) -> Bytes:
    image = Image.fromarray(pixels)
    image.thumbnail((SIDE, SIDE))
    return np.asarray(image)
