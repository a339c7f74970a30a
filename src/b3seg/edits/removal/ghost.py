"""The unselected splats that are nothing without the object: its fringe, its filling and its sole."""

from itertools import product

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from b3seg import threads
from b3seg.arrays import Bools, Floats, Ints
from b3seg.camera import unit
from b3seg.edits.removal.site import Site, colours_of
from b3seg.edits.removal.surface import Surface

_HALF, _CELLS = 1.6, 48  # a grid round the object
_CELL = 2 * _HALF / _CELLS
_REACH = 0.35
_LARGEST = 0.5  # a larger splat paints more than the object
_VOTERS = 24
_MOST_VOTERS = 60_000
_DIRECTIONS = unit([step for step in product((-1, 0, 1), repeat=3) if any(step)])


def ghosts(site: Site, surfaces: list[Surface], owner: Ints) -> Bools:
    """A mask over `site.around`. `owner` tells the splats of the surfaces from those in the open."""
    solid = np.zeros((_CELLS,) * 3, bool)
    solid.flat[_cells(site.body.means)] = True
    cells = _cells(site.around.means)
    gaps = (ndimage.distance_transform_edt(~solid) * _CELL).ravel()[cells]
    possible = (gaps < _REACH) & (site.sizes < _LARGEST)
    ghost = np.zeros(len(cells), bool)

    loose = np.flatnonzero(possible & (owner < 0))
    taken, slots = np.unique(cells[loose], return_inverse=True)
    ghost[loose] = _enclosed(taken, solid, surfaces)[slots]
    # A crowd of its own, well clear of the object, needs no vote.
    crowded = (np.bincount(slots)[slots] > _VOTERS / 2) & (gaps[loose] > 1.8 * _CELL)
    doubtful = loose[~ghost[loose] & ~crowded]
    ghost[doubtful] = _outvoted(site, doubtful, np.flatnonzero((gaps < 1.5 * _REACH) & (owner < 0) & ~ghost))

    for number, surface in enumerate(surfaces):
        touching = np.flatnonzero(possible & (owner == number) & (gaps < 1.5 * _CELL))
        touching = touching[surface.heights(site.around.means[touching]) > -surface.thickness]
        ghost[touching] = _stained(site, touching, np.flatnonzero((owner == number) & (gaps > 2 * _CELL)))
    return ghost


def _cells(points: Floats) -> Ints:
    index = ((points + _HALF) / _CELL).clip(0, _CELLS - 1).astype(np.int32)
    return (index[..., 0] * _CELLS + index[..., 1]) * _CELLS + index[..., 2]


def _enclosed(cells: Ints, solid: Bools, surfaces: list[Surface]) -> Bools:
    """Which cells the object hides from every direction that no surface blocks."""
    directions = _DIRECTIONS
    for surface in surfaces:
        directions = directions[directions @ surface.normal > -0.1]
    shell = ndimage.binary_closing(solid).ravel() | solid.ravel()
    centres = ((np.stack(np.unravel_index(cells, solid.shape), axis=1) + 0.5) * _CELL - _HALF)[:, None]
    steps = np.arange(1.5 * _CELL, 2.2, 0.8 * _CELL)[:, None]
    escapes = np.zeros(len(cells), int)
    for direction in directions:
        hidden = np.flatnonzero(escapes < 2)
        escapes[hidden] += ~shell[_cells(centres[hidden] + steps * direction)].any(axis=1)
    return (escapes < 2) & (len(directions) > 3)


def _outvoted(site: Site, rows: Ints, others: Ints) -> Bools:
    """Which have mostly the object for neighbours. Another thing is its own company, even where it touches."""
    step = (len(site.body) + len(others)) // _MOST_VOTERS + 1
    own, rest = site.body.means[::step], site.around.means[others[::step]]
    if not len(rows) or len(own) + len(rest) < _VOTERS:
        return np.zeros(len(rows), bool)
    tree = KDTree(np.concatenate([own, rest]), balanced_tree=False, compact_nodes=False)
    nearest = tree.query(site.around.means[rows], _VOTERS, eps=0.5, workers=threads.WORKERS)[1]
    say = np.concatenate([site.body.opacities[::step], site.around.opacities[others[::step]]])[nearest]
    share = (say * (nearest < len(own))).sum(axis=1) / (say.sum(axis=1) + 1e-9)
    return share > 0.3 + 0.3 * site.around.opacities[rows]


def _stained(site: Site, rows: Ints, clear: Ints) -> Bools:
    """Which splats of a surface have the colour of the object next to them, and none of the surface's."""
    if not len(rows) or len(clear) < _VOTERS:
        return np.zeros(len(rows), bool)
    palette = site.colours[clear[:: len(clear) // 2000 + 1]]
    strange = KDTree(palette).query(site.colours[rows], [len(palette) // 100 + 1])[0][:, 0]
    stained = strange > 0.12
    if stained.any():
        step = len(site.body) // _MOST_VOTERS + 1
        tree = KDTree(site.body.means[::step], balanced_tree=False, compact_nodes=False)
        nearest = tree.query(site.around.means[rows[stained]], range(1, min(6, tree.n) + 1))[1]
        shades = colours_of(site.body.splats)[::step][nearest] - site.colours[rows[stained], None]
        stained[stained] = np.linalg.norm(shades, axis=2).min(axis=1) < 0.7 * strange[stained]
    return stained
