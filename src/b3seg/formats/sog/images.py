"""SOG's lossless WebP images. Pixel i, counted along the rows, belongs to splat i."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

import numpy as np
from PIL import Image
from PIL.WebPImagePlugin import WebPImageFile

from b3seg.arrays import Bytes
from b3seg.formats.contents import REDO, Unreadable
from b3seg.formats.sog.store import Store

MAX_PIXELS = 170_000_000  # Pillow refuses a little more
PALETTE_COLUMNS = 64  # entries in a row of the SH palette's image


class Picture:
    """An image whose size has been checked, and which has yet to be decoded."""

    def __init__(self, store: Store, name: str, most_pixels: int) -> None:
        self.name = name
        data = store.read(name, 5 * most_pixels + (1 << 16))
        with self._errors():
            self._image = WebPImageFile(BytesIO(data))
        self.width, self.height = self._image.size
        if self.width * self.height > most_pixels:
            raise self._too_large()

    def decode(self) -> Bytes:
        """RGBA [pixels, 4]. It can be called once, and frees the decoder."""
        image = self._image
        del self._image
        with self._errors():
            return np.asarray(image if image.mode == "RGBA" else image.convert("RGBA")).reshape(-1, 4)

    def _too_large(self) -> Unreadable:
        return Unreadable(f"its image {self.name!r} is far larger than its splats need. {REDO}")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except Image.DecompressionBombError:
            raise self._too_large() from None
        except (OSError, SyntaxError, EOFError, ValueError) as error:
            raise Unreadable(f"its image {self.name!r} is damaged, or is not WebP. {REDO}") from error


def encode(channels: Bytes, width: int | None = None) -> bytes:
    """An image of [pixels, 2 to 4] bytes; by default about square, with sides that divide by four."""
    count = max(len(channels), 1)
    if width:
        height = math.ceil(count / width)
    else:
        width = 4 * math.ceil(math.sqrt(count) / 4)
        height = 4 * math.ceil(count / width / 4)
    pixels = np.full(height * width, 0xFF000000, "<u4").view(np.uint8).reshape(-1, 4)  # opaque black
    for index, channel in enumerate(channels.T):
        pixels[: len(channel), index] = channel
    file = BytesIO()
    # `exact` keeps the colour under zero alpha. More effort saves under 1%, in several times as long.
    image = Image.fromarray(pixels.reshape(height, width, 4))
    image.save(file, "WEBP", lossless=True, exact=True, method=1, quality=20)
    return file.getvalue()
