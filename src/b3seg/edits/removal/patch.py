"""Mend a surface in splats: clear the hole, copy splats into it, back them, and tint all to match."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import logit

from b3seg.arrays import Bools, Floats, Ints
from b3seg.edits.removal.chart import SIDE, Chart, veil
from b3seg.edits.removal.damage import Damage
from b3seg.edits.removal.fields import blurred, distance_to, grown, membrane
from b3seg.edits.removal.paint import BLACK, painted
from b3seg.edits.removal.site import Site, colours_of, matte
from b3seg.edits.removal.surface import Grid
from b3seg.raster import Frame, Rasteriser
from b3seg.splats import SH_C0, Splats

_LARGEST_COPY = 0.16
_CLEARED_DEPTH = 0.1
_FEATHER = 6  # pixels over which the backing fades out round the hole
_ROUNDS = 4
# How far matching may move a colour. Further, and it would glow to make up for a dark neighbour.
_OLD_PLAY, _NEW_PLAY = 0.15, 0.06


@dataclass(frozen=True, eq=False)
class Patch:
    """Rows are the site's, and places and sizes are in its frame."""

    dropped: Ints
    tinted: Ints
    tints: Floats  # [len(tinted), 3], added to their colours
    parents: Ints  # the rows that are copied
    copies: Floats  # [len(parents), 3], where to
    copy_tints: Floats
    backing: Splats  # an opaque sheet of discs just beneath the copies
    typical: Ints  # a sample of the sound surface


def patch_of(site: Site, chart: Chart, damage: Damage) -> Patch:
    grid, thickness, rows = chart.grid, chart.grid.surface.thickness, chart.rows
    target, origin = painted(chart.colour, damage)
    whole = damage.sound | damage.hole
    firm = damage.sound & (np.abs(chart.relief) < 1.5 * thickness)
    relief = membrane(blurred(np.where(firm, chart.relief, 0)[..., None], firm, 4), firm).ravel()
    along, heights = grid.surface.place(site.around.means[rows])
    pixels = grid.pixels(along)
    heights = heights - relief[pixels]

    theirs = chart.standing.flat[pixels] & (heights > 0.2 * thickness)
    inside = _mostly_in(grid, damage.hole, along, site.sizes[rows]) & ~theirs
    # What lies deep also shows through the surface beside the hole, so it stays, in the surface's colour.
    kept = ~inside | (heights < -thickness - _CLEARED_DEPTH)
    tinted = kept & ~theirs & (grown(damage.hole | damage.shadow, 2) & whole).flat[pixels]
    gains = np.where(damage.shadow[..., None], (target + BLACK) / (chart.colour + BLACK), 1).reshape(-1, 3)
    wanted = blurred(target, damage.hole, 3).reshape(-1, 3)
    colours = site.colours[rows]
    colours[tinted] = np.where(inside[:, None], wanted[pixels], colours * gains[pixels])[tinted]

    fit = np.flatnonzero((site.sizes[rows] < _LARGEST_COPY) & (np.abs(heights) < thickness))
    filled = np.flatnonzero(damage.hole & (origin >= 0))
    picks, spots = _pairs(fit, pixels[fit], origin.flat[filled], filled)
    places, parents = grid.along.reshape(-1, 2), rows[picks]
    copies = grid.surface.points(
        along[picks] + places[spots] - places[pixels[picks]], heights[picks] + relief[spots]
    )
    copy_colours = _relit(site.colours[parents], pixels[picks], spots, chart, damage, target, wanted)

    sunk = np.quantile(heights[picks], 0.15) if len(picks) else -thickness / 3
    backing = _backing(chart, damage, grid.alpha(site.around, rows[kept]), relief + sunk, target)
    frame = grid.frame(_assembled(site.around.splats, np.concatenate([rows[kept], parents]), copies, backing))
    colours = np.concatenate([colours[kept], copy_colours, colours_of(backing)])
    play = np.concatenate(
        [_OLD_PLAY * (tinted & ~inside)[kept], np.full(len(parents) + len(backing), _NEW_PLAY)]
    )
    colours = _matched(frame, colours, play[:, None], target, whole & ~grown(chart.standing, 1))
    own, copied, sheet = np.split(colours, np.cumsum([np.count_nonzero(kept), len(parents)]))
    typical = rows[sound] if (sound := damage.sound.flat[pixels]).any() else rows
    return Patch(
        dropped=rows[~kept],
        tinted=rows[tinted],
        tints=own[tinted[kept]] - site.colours[rows[tinted]],
        parents=parents,
        copies=copies,
        copy_tints=copied - site.colours[parents],
        backing=replace(backing, sh_dc=(sheet - 0.5) / SH_C0),
        typical=typical[:: len(typical) // 2000 + 1],
    )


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


def _relit(
    colours: Floats, sources: Ints, spots: Ints, chart: Chart, damage: Damage, target: Floats, wanted: Floats
) -> Floats:
    """The colours of splats copied from the pixels `sources`, in the light of the pixels `spots`."""
    source = blurred(chart.colour, damage.sound, 3).reshape(-1, 3)[sources]
    # A splat of a wild colour was covered up where it came from, and might not be here.
    contrast = 0.02 + 4 * np.std((target - wanted.reshape(target.shape))[damage.hole]) if len(spots) else 0
    shades = colours * (wanted[spots] + BLACK) / (source + BLACK) - wanted[spots]
    return wanted[spots] + shades.clip(-contrast, contrast)


def _backing(chart: Chart, damage: Damage, remaining: Floats, relief: Floats, target: Floats) -> Splats:
    """A disc for each pixel of the hole, and fainter ones wherever clearing it has thinned the surface."""
    grid, surface = chart.grid, chart.grid.surface
    cover = (1 - (distance_to(damage.hole) - 1) / _FEATHER).clip(0, 1)
    cover = np.maximum(cover, (chart.alpha - remaining) / (1.1 - remaining)) * (damage.sound | damage.hole)
    spots = np.flatnonzero(cover > 0.15)
    # About four discs overlap at each point.
    opacities = np.where(cover.flat[spots] < 1, 1 - (1 - cover.flat[spots]) ** 0.25, 0.98)
    turn = Rotation.from_matrix(surface.axes.T).as_quat(scalar_first=True)
    return matte(
        surface.points(grid.along.reshape(-1, 2)[spots], relief[spots]),
        np.tile(np.log(grid.pixel * np.array([0.8, 0.8, 0.1])), (len(spots), 1)),
        np.tile(turn, (len(spots), 1)),
        logit(opacities),
        (target.reshape(-1, 3)[spots] - 0.5) / SH_C0,
    )


def _assembled(splats: Splats, rows: Ints, copies: Floats, backing: Splats) -> Rasteriser:
    """The rows, of which the last are moved to `copies`, and then the backing."""
    names = "means", "log_scales", "wxyz", "opacity_logits", "sh_dc"
    columns = [np.concatenate([getattr(splats, name)[rows], getattr(backing, name)]) for name in names]
    columns[0][len(rows) - len(copies) : len(rows)] = copies
    return Rasteriser(matte(*columns))


def _matched(frame: Frame, colours: Floats, play: Floats, target: Floats, where: Bools) -> Floats:
    """Nudge colours until the picture matches: each by the mean error of the pixels it paints."""
    alpha = veil(frame.blend(np.ones(len(colours), np.float32)))
    weights = frame.sums(where[None]) + 1e-4
    least, most = (colours - play).clip(0), colours + play
    for _ in range(_ROUNDS):
        error = blurred(target - frame.blend(colours) / alpha, where, 1) * where[..., None]
        colours = (colours + frame.sums(np.moveaxis(error, 2, 0)) / weights).clip(least, most)
    return colours
