"""A surface as seen from straight above."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from b3seg.arrays import Bools, Floats, Ints
from b3seg.edits.removal.fields import closed, grown
from b3seg.edits.removal.site import SPAN, Site
from b3seg.edits.removal.surface import Grid, Surface

SIDE = 160
_HAZE = 0.4  # loose splats up to this height are seen as part of the surface
_THING = 500  # splats
_DEPTHS = (0.12, 0.4, SPAN)  # a plain or glossy surface is often a clear skin, painted from far behind


@dataclass(frozen=True, eq=False)
class Chart:
    grid: Grid
    rows: Ints  # its splats among the site's
    colour: Floats  # [H, W, 3], as if opaque
    alpha: Floats  # [H, W]
    relief: Floats  # [H, W], the height of what shows; -inf where little does
    extent: Bools  # where the surface is, or would be without its holes
    standing: Bools  # under other things
    outline: Bools  # under the object
    contact: Bools  # under its lowest part


def chart_of(site: Site, surfaces: list[Surface], number: int, owner: Ints, kept: Bools) -> Chart:
    surface, around = surfaces[number], site.around
    along, heights = surface.place(around.means)
    skin = kept & (owner == number) & (heights > -2 * surface.thickness)
    grid = _grid(surface, along[skin], surface.place(site.outline)[0])
    pixels = grid.pixels(along)

    lifts = surface.heights(site.body.means)
    lowest = max(float(np.quantile(surface.heights(site.outline), 0.02)), 0)
    outline = closed(grid.alpha(site.body, np.arange(len(lifts))) > 0.5, 2)
    contact = closed(grid.alpha(site.body, np.flatnonzero(lifts < lowest + 0.3)) > 0.5, 4)
    low = kept & (owner < 0) & (heights < _HAZE)
    standing = _standing(site, grid, np.flatnonzero(low & (site.sizes < 3 * site.fineness)))

    extent = grid.hull(ndimage.binary_erosion(grid.alpha(around, np.flatnonzero(skin)) > 0.25))
    extent &= np.linalg.norm(grid.along, axis=2) < SPAN - 0.3
    own = kept & ((owner == number) | (low & ~standing.flat[pixels]))
    for other in surfaces:
        if other is not surface:
            extent &= other.heights(surface.points(grid.along, 0)) > -1.5 * other.thickness

    ring = extent & ~grown(outline, 3) & ~standing
    for depth in _DEPTHS:
        rows = np.flatnonzero(own & (heights > -depth - surface.thickness))
        picture = grid.frame(around.subset(rows)).picture()
        if not ring.any() or np.quantile(picture.alpha[ring], 0.25) > 0.95:
            break
    colour = picture.rgb / np.maximum(picture.alpha, 1e-3)[..., None]
    relief = grid.relief(picture.depth)
    if ring.any():
        extent &= grid.hull(picture.alpha >= 0.8 * np.median(picture.alpha[ring]))
    contact &= outline & (lowest < 0.25)
    return Chart(grid, rows, colour, picture.alpha, relief, extent, standing, outline, contact)


def _grid(surface: Surface, skin: Floats, outline: Floats) -> Grid:
    """Finer for a small footprint or a small surface."""
    footprint = float(np.abs(outline).max())
    size = float(np.quantile(np.abs(skin), 0.995)) if len(skin) else SPAN
    return Grid(surface, 2 * max(min(SPAN - 0.3, 1 + 2 * footprint, 1.15 * size), 0.3) / SIDE, SIDE)


def _standing(site: Site, grid: Grid, rows: Ints) -> Bools:
    """Where splats above the surface add up to a thing. A few that the object hid are only its leftovers."""
    alpha = grid.alpha(site.around, rows)
    labels, count = ndimage.label(grown(ndimage.binary_opening(alpha > 0.8), 2) & (alpha > 0.4))
    along, heights = grid.surface.place(site.around.means[rows])
    pixels = grid.pixels(along)
    top = grid.relief(grid.frame(site.body).picture().depth)
    hidden = heights < ndimage.maximum_filter(top, 3).flat[pixels] - 0.02
    splats, unseen = (np.bincount(labels.flat[pixels], weights, count + 1) for weights in (None, hidden))
    real = (splats > _THING) | (unseen <= 0.6 * splats)
    real[0] = False
    return grown(real[labels], 1)
