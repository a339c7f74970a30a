"""Small helpers that mark up renders and lay them out. Pictures are uint8 [H, W, 3]."""

import colorsys
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from scipy import ndimage

from b3seg.arrays import Bools, Bytes, Floats

Colour = tuple[int, int, int]
Tile = tuple[Bytes, str]  # a picture and its label

ACCENT: Colour = (255, 64, 160)  # rare in real scenes
PAPER: Colour = (24, 26, 31)
INK: Colour = (226, 229, 235)
GAP = 12
LABEL_HEIGHT = 28


def colour_of(index: int) -> Colour:
    """An object's own colour. Hues go round by the golden angle, so that any few in a row differ widely."""
    hue, saturation, value = colorsys.rgb_to_hsv(*ACCENT)
    saturation, value = ((saturation, value), (1, 0.75 * value), (0.45, value))[index // 8 % 3]
    red, green, blue = map(round, colorsys.hsv_to_rgb((hue + 0.618 * index) % 1, saturation, value))
    return red, green, blue


def tint(
    image: Bytes, weight: Bools | Floats, colour: Colour | Floats = ACCENT, strength: float = 0.4
) -> Bytes:
    """The picture mixed with a colour, or colours [H, W, 3], where `weight` [H, W], in 0..1, says so."""
    share = (np.clip(weight, 0, 1, dtype=np.float32) * strength)[..., None]
    return np.rint(image * (1 - share) + np.array(colour, np.float32) * share).astype(np.uint8)


def outline(image: Bytes, mask: Bools, colour: Colour | Floats = ACCENT, width: int = 2) -> Bytes:
    """The picture with a smooth line drawn just outside a mask [H, W]."""
    line = ndimage.binary_dilation(mask, iterations=width) & ~mask
    return tint(image, 1.5 * ndimage.gaussian_filter(line.astype(np.float32), 0.7), colour, strength=1)


def numbered(image: Bytes, places: Sequence[Sequence[float]], first: int = 0) -> Bytes:
    """The picture with the objects' labels, each in its own colour at an x, y. `first` is an index."""
    sheet = Image.fromarray(image)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    taken: list[tuple[float, float]] = []
    for index, (x, y) in enumerate(places, first):
        while any(math.dist((x, y), other) < 22 for other in taken):  # one object lies on another
            x += 4
        taken.append((x, y))
        pen.circle((x, y), 11, colour_of(index), PAPER)
        pen.text((x, y), str(index + 1), PAPER, font, anchor="mm")
    return np.asarray(sheet)


def grid(tiles: Sequence[Tile], columns: int, cell: tuple[int, int] | None = None) -> Image.Image:
    """Pictures in rows, each with its label below.

    Args:
        cell: The width and height that each picture is fitted into; by default the first picture's.
    """
    width, height = cell or (tiles[0][0].shape[1], tiles[0][0].shape[0])
    step_x, step_y = width + GAP, height + LABEL_HEIGHT + GAP
    columns = min(columns, len(tiles))
    sheet = Image.new("RGB", (GAP + columns * step_x, GAP + -(-len(tiles) // columns) * step_y), PAPER)
    font = ImageFont.load_default(15)
    for index, (pixels, label) in enumerate(tiles):
        tile = Image.new("RGB", (width, height + LABEL_HEIGHT), PAPER)  # clips a long label
        tile.paste(ImageOps.pad(Image.fromarray(pixels), (width, height), color=PAPER))
        ImageDraw.Draw(tile).text((1, height + 7), " ".join(label.split()), INK, font)
        sheet.paste(tile, (GAP + index % columns * step_x, GAP + index // columns * step_y))
    return sheet


def stack(sheets: Sequence[Image.Image]) -> Image.Image:
    """Grids one below the other, sharing their margins."""
    height = GAP + sum(sheet.height - GAP for sheet in sheets)
    whole = Image.new("RGB", (max(sheet.width for sheet in sheets), height), PAPER)
    top = 0
    for sheet in sheets:
        whole.paste(sheet, (0, top))
        top += sheet.height - GAP
    return whole
