"""Colours as users name them."""

from collections.abc import Sequence
from contextlib import suppress

from PIL import ImageColor

from b3seg.errors import InputError

Color = str | Sequence[float]


def read_color(color: Color) -> tuple[float, float, float]:
    """sRGB in 0..1, from a CSS name, "#rrggbb", "rgb(...)", "hsl(...)" or three such numbers."""
    with suppress(TypeError, ValueError):
        if isinstance(color, str):
            red, green, blue = (level / 255 for level in ImageColor.getrgb(color.replace(" ", "")))
        else:
            red, green, blue = map(float, color)
        if all(0 <= level <= 1 for level in (red, green, blue)):
            return red, green, blue
    numbers = "" if isinstance(color, str) else ", or three numbers from 0 to 1"
    raise InputError(f'{color!r} is not a colour. Give a CSS name such as red, or "#ff8800"{numbers}.')
