"""What an object has done to a surface: where it is missing or stained, and where it is only shaded."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from b3seg.arrays import Bools, Floats
from b3seg.edits.removal.chart import Chart
from b3seg.edits.removal.fields import blurred, closed, distance_to, grown, joined, membrane, rarity

_MARGIN = 0.08  # round the contact, always darkened or tinted
_REACH = 0.7  # of a shadow or a gap, from the object's outline
_FEWEST = 150  # pixels of sound surface


@dataclass(frozen=True, eq=False)
class Damage:
    hole: Bools  # to be replaced
    shadow: Bools  # to be relit
    sound: Bools  # the surface's own, shaded or not, outside the hole
    plain: Bools  # the part of that which is fit to be copied
    grain: float  # pixels; a blur this wide evens out the texture


def damage_of(chart: Chart) -> Damage | None:
    """None if the surface needs no repair, or if too little of it is left to repair it from."""
    pixel = chart.grid.pixel
    away = pixel * distance_to(chart.outline)
    bare = chart.extent & ~chart.standing
    ring = bare & (away > _MARGIN) & (chart.alpha > 0.5)
    if (
        np.count_nonzero(ring) < max(_FEWEST, 0.1 * np.count_nonzero(chart.outline))
        or not chart.outline.any()
    ):
        return None
    gap = _gap(chart, away, ring)
    ring = bare & (away > _MARGIN) & ~gap
    if not ring.any():
        return None
    far = ring & (away >= min(_REACH, float(np.median(away[ring]))))
    odd, off_hue = _unusual(blurred(chart.colour, chart.alpha, 1), far)
    grain = _grain(chart.colour, far & ~grown(ndimage.binary_opening(odd, iterations=3), 2))
    if grain > 1:  # a pattern's darkest lines are rare too, but they even out
        odd &= grown(_unusual(blurred(chart.colour, chart.alpha, grain), far)[0], 1)
        off_hue &= odd
    seen = bare & ~gap
    light, noise = _light(chart.colour, seen, far & ~odd, grain)
    dark = seen & (light < 1 - max(0.04, 2 * noise))
    if not _harmed(chart, away, gap, odd & seen, seen, light, noise):
        return None

    collar, other = seen & (away > _MARGIN) & (away < 2.5 * _MARGIN), odd & seen & (off_hue | ~dark)
    if collar.any() and other[collar].mean() > 0.7:  # it stood on a plate or a mat, so that is what to mend
        mat = chart.extent & ~grown(~closed(joined(other, collar) | chart.outline, 2), 4)
        return damage_of(replace(chart, extent=mat)) if mat.sum() < 0.8 * chart.extent.sum() else None

    dark &= ~grown(off_hue & seen & (away > _MARGIN), 1)
    reach = min(_REACH, _MARGIN + 1.5 * chart.height)
    ours = (away < reach) & (away < _MARGIN + 2 * pixel * distance_to(chart.standing & ~chart.outline))
    close = away <= _MARGIN
    spreading = joined(odd & seen, grown(chart.standing, 1) | (away > 0.85 * reach))
    ruined = seen & ((odd & (close | ~spreading)) | (dark & odd & (light < 0.6) & ours))
    hole = joined((gap & (away < _REACH)) | ruined | chart.contact, close)
    hole = grown(closed(hole, 2), 3) & chart.extent & (~chart.standing | chart.outline | gap)
    shadow = grown(joined((dark & ours) | hole, close), 4 + grain) & seen & ~hole
    foreign = grown(ndimage.binary_opening(odd & seen & ~(dark & joined(odd, hole))), 2)
    sound = seen & ~hole & ~foreign
    if np.count_nonzero(sound & ~shadow) < _FEWEST / 3:
        return None
    plain = sound & ~grown(chart.standing | ~chart.extent, 2) & (light > 0.6)
    return Damage(hole, shadow & sound, sound, plain, grain)


def _gap(chart: Chart, away: Floats, ring: Bools) -> Bools:
    """Where the surface is much clearer than in the ring round the object."""
    gap = chart.extent & (chart.alpha < 0.8 * np.median(chart.alpha[ring]))
    close = chart.extent & (away <= _MARGIN)
    gap = ndimage.binary_opening(gap, iterations=3) | (gap & close)  # not joints or dark specks
    if np.quantile(chart.skin_alpha[ring], 0.2) > 0.4:
        gap |= ndimage.binary_opening(chart.skin_alpha < 0.25, iterations=3) & close
    return gap


def _grain(colour: Floats, known: Bools) -> float:
    grey = colour.mean(axis=2, keepdims=True) + 0.05
    for sigma in (1.0, 2.0, 4.0):
        contrast = blurred(grey, known, sigma) / blurred(grey, known, 3 * sigma) - 1
        if np.quantile(np.abs(contrast[known]), 0.8) < 0.03:
            return sigma
    return 6.0


def _unusual(colour: Floats, known: Bools) -> tuple[Bools, Bools]:
    """Pixels of a colour that is rare on the surface; and those of them that no shadow explains."""
    grey = colour.mean(axis=2, keepdims=True)
    shades = np.concatenate([(colour - grey) / (grey + 0.15), 0.3 * np.log(grey + 0.1)], axis=2)
    palette = shades[known][:: np.count_nonzero(known) // 200 + 1]
    strange = rarity(shades[::2, ::2], palette, 1 / 6).repeat(2, axis=0).repeat(2, axis=1)
    rare = strange > max(0.05, 3 * float(np.median(strange[known])))
    return rare, rare & (np.linalg.norm(shades[..., :3] - np.median(palette[:, :3], axis=0), axis=2) > 0.2)


def _light(colour: Floats, seen: Bools, lit: Bools, grain: float) -> tuple[Floats, float]:
    """Brightness over what the surface further off would have it be, and how much that varies there."""
    grey = colour.mean(axis=2, keepdims=True) + 0.02
    light = (blurred(grey, seen, grain) / membrane(blurred(grey, lit, 10), lit))[..., 0]
    return light, 1.5 * float(np.median(np.abs(light[lit] - 1))) if lit.any() else 1.0


def _harmed(
    chart: Chart, away: Floats, gap: Bools, odd: Bools, seen: Bools, light: Floats, noise: float
) -> bool:
    """Whether the place of the object differs from its surroundings by more than they do among themselves."""
    around = chart.extent & ~chart.standing & (away > _MARGIN) & (away < 2 * _REACH)
    if not around.any():
        return False
    holed, mottled = gap[around].mean(), odd[around].mean()
    for under in (chart.outline & chart.extent, grown(chart.contact, 1) & chart.extent):
        if not under.any():
            continue
        gaps = distance_to(under)
        beside = seen & (gaps <= gaps[seen].min() + 2)
        darkest, most = np.quantile(light[beside], (0.1, 0.7))
        blotted = darkest < 1 - max(0.25, 5 * noise)
        # Among railings or leaves, a gap alone tells nothing.
        missing = gap[under].mean() > 0.04 + min(2 * holed, 0.25) and (holed < 0.25 or blotted)
        stained = odd[under].mean() > (0.15 if blotted else 0.25 + 2 * mottled)
        if missing or stained or most < 1 - max(0.08, 3 * noise):
            return True
    return False
