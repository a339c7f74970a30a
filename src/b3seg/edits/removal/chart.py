"""A surface as seen from straight above."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from b3seg.arrays import Bools, Floats, Ints
from b3seg.edits.removal.fields import blurred, closed, grown, joined
from b3seg.edits.removal.site import SPAN, Site
from b3seg.edits.removal.surface import Grid, Surface

SIDE = 160
_LOW = 0.25
_HAZE = 0.6  # loose splats up to this height are seen as part of the surface
_THING = 50  # splats
_DEPTHS = (0.12, 0.4, SPAN)  # a plain or glossy surface is often a clear skin, painted from far behind


@dataclass(frozen=True, eq=False)
class Chart:
    grid: Grid
    rows: Ints  # its splats among the site's
    colour: Floats  # [H, W, 3], as if opaque
    alpha: Floats  # [H, W]
    skin_alpha: Floats  # [H, W], without what lies behind
    relief: Floats  # [H, W], the height of what shows; -inf where little does
    extent: Bools  # where the surface is, or would be without its holes
    standing: Bools  # under other things
    outline: Bools  # under the object
    contact: Bools  # under its lowest part
    height: float  # of the object's top


def chart_of(site: Site, surfaces: list[Surface], number: int, owner: Ints, kept: Bools) -> Chart:
    surface, around = surfaces[number], site.around
    along, heights = surface.place(around.means)
    skin = kept & (owner == number) & (heights > -2 * surface.thickness)
    grid = _grid(surface, along[skin], surface.place(site.outline)[0])
    pixels = grid.pixels(along)

    lifts = surface.heights(site.body.means)
    lowest, top = np.quantile(surface.heights(site.outline), (0.02, 0.95)).clip(0)
    outline = closed(grid.alpha(site.body, np.arange(len(lifts))) > 0.5, 2)
    contact = closed(grid.alpha(site.body, np.flatnonzero(lifts < lowest + 0.3)) > 0.5, 4)
    roof = ndimage.maximum_filter(grid.relief(grid.frame(site.body).picture().depth), 3)
    # What lay on a flat object is as low as the surface, and still no part of it.
    carried = (owner == number) & (~grown(~outline, 4) & np.isfinite(roof)).flat[pixels]
    carried &= heights > roof.flat[pixels] - 0.02
    owner, skin = np.where(carried, -1, owner), skin & ~carried
    low = kept & (owner < 0) & (heights < _HAZE)
    fine = np.flatnonzero(low & (site.sizes < 3 * site.fineness))
    # A low bump of the surface's own colour is the surface.
    usual = np.median(site.colours[skin][::5], axis=0) if skin.any() else 0
    distinct = (np.linalg.norm(site.colours[fine] - usual, axis=1) > 0.2) | (heights[fine] > _LOW)
    standing = _standing(site, grid, fine[distinct | carried[fine]], outline, roof)

    skin_alpha = grid.alpha(around, np.flatnonzero(skin))
    extent = grid.hull(ndimage.binary_erosion(skin_alpha > 0.25))
    extent &= np.linalg.norm(grid.along, axis=2) < SPAN - 0.3
    extent[[0, -1]] = extent[:, [0, -1]] = False  # all that lies further out falls on these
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
    colour = picture.rgb / veil(picture.alpha)
    relief = grid.relief(picture.depth)
    if ring.any():
        extent &= grid.hull(picture.alpha >= 0.8 * np.median(picture.alpha[ring]))
    contact &= outline & (lowest < 0.25)
    return Chart(
        grid, rows, colour, picture.alpha, skin_alpha, relief, extent, standing, outline, contact, top
    )


def veil(alpha: Floats) -> Floats:
    """[H, W, 1]: how opaque the surface is on the whole. Small clear spots are a way of painting it dark."""
    broad = blurred(alpha[..., None], alpha > 0.5, 3)
    return np.where(alpha[..., None] > 0.5, broad, np.maximum(alpha, 1e-3)[..., None])


def _grid(surface: Surface, skin: Floats, outline: Floats) -> Grid:
    """Finer for a small footprint or a small surface."""
    footprint = float(np.abs(outline).max())
    size = float(np.quantile(np.abs(skin), 0.995)) if len(skin) else SPAN
    return Grid(surface, 2 * max(min(SPAN - 0.3, 1 + 2 * footprint, 1.15 * size), 0.3) / SIDE, SIDE)


def _standing(site: Site, grid: Grid, rows: Ints, outline: Bools, top: Floats) -> Bools:
    """Where splats above the surface add up to a thing, not to a few leftovers under or along the object."""
    picture = grid.frame(site.around.subset(rows)).picture()
    alpha = picture.alpha
    solid = ndimage.binary_opening(alpha > 0.8)
    labels, count = ndimage.label(joined((alpha > 0.4) & (grown(solid, 2) | ~outline), solid))
    along, heights = grid.surface.place(site.around.means[rows])
    pixels = grid.pixels(along)
    hidden = heights < top.flat[pixels] - 0.02
    close = grown(outline, 4)
    edge = close & grown(~outline, 3)
    splats, beside, leftovers, tall = (
        np.bincount(labels.flat[pixels], weights, count + 1)
        for weights in (None, close.flat[pixels], hidden | edge.flat[pixels], ~hidden & (heights > _LOW))
    )
    real = (beside == 0) | (tall > _THING / 5) | (splats > np.where(leftovers > splats / 2, 10, 1) * _THING)
    real[0] = False
    # The contact shadow is often a low, black ridge, which may touch a real thing.
    crest = grid.relief(picture.depth)
    ridge = (edge | (outline & (crest < top - 0.02))) & (crest < _LOW) & (splats < 10 * _THING)[labels]
    return grown(real[labels] & ~ridge, 1)
