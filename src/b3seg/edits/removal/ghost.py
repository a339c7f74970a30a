"""The unselected splats that are nothing without the object: its fringe, its filling and its sole."""

from itertools import product

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from b3seg import threads
from b3seg.arrays import Bools, Floats, Ints
from b3seg.camera import unit
from b3seg.edits.removal.fields import rarity
from b3seg.edits.removal.site import Site, colours_of
from b3seg.edits.removal.surface import Surface

_HALF, _CELLS = 1.6, 48  # a grid round the object
_CELL = 2 * _HALF / _CELLS
_REACH = 0.35
_LARGEST = 0.5  # a larger splat paints more than the object
_DENSE = 120  # splats in 3 x 3 x 3 cells
_VOTERS = 24
_MOST_VOTERS = 60_000
_DIRECTIONS = unit([step for step in product((-1, 0, 1), repeat=3) if any(step)])


def ghosts(site: Site, surfaces: list[Surface], owner: Ints) -> Bools:
    """A mask over `site.around`. `owner` tells the splats of the surfaces from those in the open."""
    solid = np.zeros((_CELLS,) * 3, bool)
    solid.flat[_cells(site.body.means)] = True
    cells = _cells(site.around.means)
    clearance = np.asarray(ndimage.distance_transform_edt(~solid)).ravel() * _CELL
    gaps = clearance[cells]
    possible = (gaps < 1) & (site.sizes < _LARGEST)
    ghost = np.zeros(len(cells), bool)

    loose = np.flatnonzero(possible & (owner < 0))
    taken, slots = np.unique(cells[loose], return_inverse=True)
    ghost[loose] = _enclosed(taken, clearance, max(1.01 * _CELL, site.fineness), surfaces)[slots]
    # No camera saw a filling, so it is sparse. What is dense is a thing, like a chair within walls.
    crowds = ndimage.uniform_filter(
        27.0 * np.bincount(cells[loose], minlength=solid.size).reshape(solid.shape)
    )
    ghost[loose] &= crowds.flat[cells[loose]] < _DENSE
    # A crowd of its own, well clear of the object, needs no vote.
    crowded = (np.bincount(slots)[slots] > _VOTERS / 2) & (gaps[loose] > 1.8 * _CELL)
    doubtful = loose[~ghost[loose] & ~crowded & (gaps[loose] < _REACH)]
    ghost[doubtful] = _outvoted(site, doubtful, np.flatnonzero((gaps < 1.5 * _REACH) & (owner < 0) & ~ghost))

    for number, surface in enumerate(surfaces):
        touching = np.flatnonzero(possible & (owner == number) & (gaps < 1.5 * _CELL))
        touching = touching[surface.heights(site.around.means[touching]) > -surface.thickness]
        ghost[touching] = _stained(site, touching, np.flatnonzero((owner == number) & (gaps > 2 * _CELL)))
    return ghost


def _cells(points: Floats) -> Ints:
    index = ((points + _HALF) / _CELL).clip(0, _CELLS - 1).astype(np.int32)
    return (index[..., 0] * _CELLS + index[..., 1]) * _CELLS + index[..., 2]


def _enclosed(cells: Ints, clearance: Floats, thickness: float, surfaces: list[Surface]) -> Bools:
    """Which cells the object hides from every direction that no surface blocks."""
    directions = _DIRECTIONS
    for surface in surfaces:
        directions = directions[directions @ surface.normal > -0.1]
    shell = clearance <= thickness
    centres = ((np.stack(np.unravel_index(cells, (_CELLS,) * 3), axis=1) + 0.5) * _CELL - _HALF)[:, None]
    steps = np.arange(thickness + 1.5 * _CELL, 2.2, 1.5 * _CELL)[:, None]
    escapes = np.zeros(len(cells), int)
    for direction in directions:
        hidden = np.flatnonzero(escapes < 2)
        escapes[hidden] += ~shell[_cells(centres[hidden] + steps * direction)].any(axis=1)
    return (escapes < 2) & (len(directions) > 3)


def _outvoted(site: Site, rows: Ints, others: Ints) -> Bools:
    """Which have mostly the object for neighbours. Another thing keeps its own company where it touches."""
    step = (len(site.body) + len(others)) // _MOST_VOTERS + 1
    own, others = site.body.means[::step], others[::step]
    if not len(rows) or len(own) + len(others) < _VOTERS:
        return np.zeros(len(rows), bool)
    tree = KDTree(np.concatenate([own, site.around.means[others]]), balanced_tree=False, compact_nodes=False)
    nearest = tree.query(site.around.means[rows], _VOTERS, eps=0.5, workers=threads.WORKERS)[1]
    say = np.concatenate([site.body.opacities[::step], site.around.opacities[others]])[nearest]
    needed = (0.3 + 0.3 * site.around.opacities[rows]) * say.sum(axis=1)
    out = np.zeros(len(site.around), bool)
    for _ in range(2):  # the first to go then count as the object's
        out[rows] = (say * np.concatenate([np.ones(len(own), bool), out[others]])[nearest]).sum(
            axis=1
        ) > needed
    return out[rows]


def _stained(site: Site, rows: Ints, clear: Ints) -> Bools:
    """Which splats of a surface have the colour of the object next to them, and none of the surface's."""
    if not len(rows) or len(clear) < _VOTERS:
        return np.zeros(len(rows), bool)
    palette = site.colours[clear[:: len(clear) // 2000 + 1]]
    strange = rarity(site.colours[rows], palette, 0.01)
    stained = strange > 0.12
    if stained.any():
        step = len(site.body) // _MOST_VOTERS + 1
        tree = KDTree(site.body.means[::step], balanced_tree=False, compact_nodes=False)
        nearest = tree.query(site.around.means[rows[stained]], range(1, min(6, tree.n) + 1))[1]
        shades = colours_of(site.body.splats)[::step][nearest] - site.colours[rows[stained], None]
        stained[stained] = np.linalg.norm(shades, axis=2).min(axis=1) < 0.7 * strange[stained]
    return stained
