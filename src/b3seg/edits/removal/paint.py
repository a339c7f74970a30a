"""The picture of a surface as it would be had the object never been there."""

import numpy as np

from b3seg.arrays import Floats, Ints
from b3seg.edits.removal.damage import Damage
from b3seg.edits.removal.fields import blurred, grown, membrane
from b3seg.edits.removal.quilt import quilt

BLACK = 0.03  # added to colours before they are divided
_LIGHTING = 10  # pixels; what varies more slowly than this is light, not texture


def painted(picture: Floats, damage: Damage) -> tuple[Floats, Ints]:
    """The mended picture [H, W, 3], and the pixel that each one of the hole copies, as `quilt` gives it."""
    colour, lit = picture + BLACK, damage.sound & ~damage.shadow
    shaded = blurred(colour, damage.sound, damage.grain)
    # The hue comes only from where no neighbour tints the surface; a neighbour's shade may run on.
    pure = lit & damage.plain if (lit & damage.plain).any() else lit
    level, hue = (membrane(blurred(colour, where, max(damage.grain, 3)), where) for where in (lit, pure))
    unshaded = hue * level.mean(axis=2, keepdims=True) / hue.mean(axis=2, keepdims=True)
    colour = np.where(damage.shadow[..., None], colour * unshaded / shaded, colour)

    texture = colour / blurred(colour, damage.sound, _LIGHTING)
    rim = grown(damage.hole, 3) & damage.sound
    origin = quilt(texture - 1, damage.sound, damage.plain, damage.hole | rim)
    copied = np.where(origin[..., None] >= 0, texture.reshape(-1, 3)[origin], 1)
    # Poisson blending: the copy takes the light that makes it agree with the surface along the rim.
    rim = rim if rim.any() else damage.sound
    width = max(damage.grain, 2)
    light = membrane(blurred(colour, rim, width) / blurred(copied, rim, width), rim)
    return (np.where(damage.hole[..., None], copied * light, colour) - BLACK).clip(0), origin
