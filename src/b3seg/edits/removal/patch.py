"""Mend a surface: paint how it should look, copy splats into the hole, and tint them to match."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from b3seg.arrays import Bools, Floats, Ints
from b3seg.edits.removal.chart import SIDE, Chart
from b3seg.edits.removal.damage import Damage
from b3seg.edits.removal.fields import blurred, grown, membrane
from b3seg.edits.removal.quilt import quilt
from b3seg.edits.removal.site import Site
from b3seg.edits.removal.surface import Grid
from b3seg.raster import Rasteriser
from b3seg.splats import ARRAYS, Splats

_BLACK = 0.03  # added to colours before they are divided
_LIGHTING = 10  # pixels; what varies more slowly than this is light, not texture
_LARGEST_COPY = 0.12
_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class Patch:
    """Rows are the site's, and places and sizes are in its frame."""

    dropped: Ints
    tinted: Ints
    tints: Floats  # [len(tinted), 3], added to their colours
    parents: Ints  # the rows that are copied
    copies: Floats  # [len(parents), 3], where to
    copy_tints: Floats
    backing: Splats  # an opaque sheet of discs just beneath the copies; their colours are `backing_colours`
    backing_colours: Floats
    typical: Ints  # a sample of the sound surface


def patch_of(site: Site, chart: Chart, damage: Damage) -> Patch:
    grid, surface, around = chart.grid, chart.grid.surface, site.around
    target, origin = _painted(chart, damage)
    firm = damage.sound & (np.abs(chart.relief) < 1.5 * surface.thickness)
    relief = membrane(blurred(np.where(firm, chart.relief, 0)[..., None], firm, 4), firm).ravel()

    along, heights = surface.place(around.means[chart.rows])
    pixels = grid.pixels(along)
    inside = _mostly_in(grid, damage.hole, along, site.sizes[chart.rows])
    theirs = chart.standing.flat[pixels] & (heights > relief[pixels] + 0.2 * surface.thickness)
    inside &= ~theirs
    # What lies deep also shows through the surface beside the hole, so it stays and takes the surface's colour.
    dropped = inside & (heights > -0.1 - surface.thickness)
    changed = damage.hole | damage.shadow
    loose = ~dropped & ~theirs & (grown(changed, 2) & (damage.hole | damage.sound)).flat[pixels]

    fit = (site.sizes[chart.rows] < _LARGEST_COPY) & (np.abs(heights - relief[pixels]) < surface.thickness)
    spots = np.flatnonzero(damage.hole & (origin >= 0))
    picks, spots = _pairs(np.flatnonzero(fit), pixels[fit], origin.flat[spots], spots)
    places = grid.along.reshape(-1, 2)
    shifted = along[picks] + places[spots] - places[pixels[picks]]
    copies = surface.points(shifted, heights[picks] + relief[spots] - relief[pixels[picks]])
    smooth_target, smooth_source = (
        blurred(image, where, 3).reshape(-1, 3) + _BLACK
        for image, where in ((target, damage.hole), (chart.colour, damage.sound))
    )
    parents = chart.rows[picks]
    copy_colours = site.colours[parents] * smooth_target[spots] / smooth_source[pixels[picks]]

    kept = chart.rows[~dropped]
    remaining = grid.alpha(around, kept)
    thinned = (remaining < chart.alpha - 0.03) & damage.sound
    backed = np.flatnonzero(grown(damage.hole | thinned, 2) & chart.extent & (damage.hole | damage.sound))
    backing = _discs(surface.points(places[backed], relief[backed] - 0.7 * surface.thickness), grid)

    gains = ((target + _BLACK) / (chart.colour + _BLACK)).reshape(-1, 3)
    kept_colours = site.colours[kept] * np.where(damage.shadow.reshape(-1, 1), gains, 1)[pixels[~dropped]]
    kept_colours[inside[~dropped]] = smooth_target[pixels[inside & ~dropped]] - _BLACK
    colours = np.concatenate([kept_colours, copy_colours, target.reshape(-1, 3)[backed]])
    free = np.concatenate([(loose & ~inside)[~dropped], np.ones(len(parents) + len(backed), bool)])
    mended = _assembled(around.splats, np.concatenate([kept, parents]), copies, backing)
    colours = _matched(mended, chart, colours, free, target, (damage.sound | damage.hole) & ~chart.standing)
    own, copied, sheet = np.split(colours, [len(kept), len(kept) + len(parents)])
    tinted = chart.rows[loose]
    typical = chart.rows[damage.sound.flat[pixels]]
    return Patch(
        chart.rows[dropped],
        tinted,
        own[loose[~dropped]] - site.colours[tinted],
        parents,
        copies,
        copied - site.colours[parents],
        backing,
        sheet,
        (typical if len(typical) else chart.rows)[:: len(typical) // 2000 + 1],
    )


def _painted(chart: Chart, damage: Damage) -> tuple[Floats, Ints]:
    """The surface as it would look had the object never been there, and where its hole was copied from."""
    colour, lit = chart.colour + _BLACK, damage.sound & ~damage.shadow
    shaded = blurred(colour, damage.sound, damage.grain)
    unshaded = membrane(blurred(colour, lit, max(damage.grain, 3)), lit)
    colour = np.where(damage.shadow[..., None], colour * unshaded / shaded, colour)

    texture = colour / blurred(colour, damage.sound, _LIGHTING)
    rim = grown(damage.hole, 3) & damage.sound
    origin = quilt(texture - 1, damage.sound, damage.plain, damage.hole | rim)
    copied = np.where(origin[..., None] >= 0, texture.reshape(-1, 3)[origin], 1)
    # Poisson blending: the copy takes the light that makes it agree with the surface along the rim.
    rim = rim if rim.any() else damage.sound
    width = max(damage.grain, 2)
    light = membrane(blurred(colour, rim, width) / blurred(copied, rim, width), rim)
    return (np.where(damage.hole[..., None], copied * light, colour) - _BLACK).clip(0), origin


def _mostly_in(grid: Grid, mask: Bools, along: Floats, sizes: Floats) -> Bools:
    """A splat much wider than the hole belongs to the surface round it."""
    inside = np.flatnonzero(mask.flat[grid.pixels(along)])
    offsets = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)]) * sizes[inside, None, None]
    mostly = np.zeros(len(along), bool)
    mostly[inside] = mask.ravel()[grid.pixels(along[inside, None] + offsets)].any(axis=1)
    return mostly


def _pairs(items: Ints, pixels: Ints, sources: Ints, spots: Ints) -> tuple[Ints, Ints]:
    """Every item whose pixel is among `sources`, once for each spot that copies it; and those spots."""
    counts = np.bincount(pixels, minlength=SIDE**2)
    firsts, lengths = (counts.cumsum() - counts)[sources], counts[sources]
    slots = np.arange(lengths.sum()) + np.repeat(firsts - (lengths.cumsum() - lengths), lengths)
    return items[pixels.argsort(kind="stable")[slots]], np.repeat(spots, lengths)


def _discs(means: Floats, grid: Grid) -> Splats:
    shape = (
        np.log(grid.pixel * np.array([0.8, 0.8, 0.1])),
        Rotation.from_matrix(grid.surface.axes.T).as_quat(scalar_first=True),
    )
    rows = (*shape, np.array(4.0), np.zeros(3), np.zeros((3, 0)))
    columns = (np.broadcast_to(row, (len(means), *row.shape)).astype(np.float32) for row in rows)
    return Splats(means.astype(np.float32), *columns)  # type: ignore[arg-type]


def _assembled(splats: Splats, rows: Ints, copies: Floats, backing: Splats) -> Rasteriser:
    """The rows, of which the last are moved to `copies`, and then the backing."""
    columns = [np.concatenate([getattr(splats, name)[rows], getattr(backing, name)]) for name in ARRAYS]
    columns[0][len(rows) - len(copies) : len(rows)] = copies
    return Rasteriser(Splats(*columns))  # type: ignore[arg-type]


def _matched(
    raster: Rasteriser, chart: Chart, colours: Floats, free: Bools, target: Floats, where: Bools
) -> Floats:
    """Nudge the free colours until the picture matches: each by the mean error of the pixels that it paints."""
    frame = chart.grid.frame(raster)
    alpha = np.maximum(frame.blend(np.ones(len(raster), np.float32)), 1e-3)[..., None]
    weights = frame.sums(where[None]) + 1e-4
    for _ in range(_ROUNDS):
        error = blurred(target - frame.blend(colours) / alpha, where, 1) * where[..., None]
        step = frame.sums(np.moveaxis(error, 2, 0)) / weights
        colours = (colours + step * free[:, None]).clip(0)
    return colours
