"""Give each splat near the object's new place a forerunner in the last frame, whose posterior it takes.

The object, what is attached to it, the scene at rest and any moving twin all compete for it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from b3seg.arrays import Bools, Floats, Ints
from b3seg.sequence.cloud import Cloud
from b3seg.sequence.memory import Memory
from b3seg.sequence.motion import Rigid
from b3seg.sequence.nearest import Grid, Vicinity, pooled
from b3seg.sequence.register import Fit
from b3seg.splats import Splats

PATCH = 4  # cells across a patch, which is new or missing as a whole
LIMB = 0.6  # radii by which a part may have got away from the fit
HOPS = 4  # of three cells each, by which a label may spread through new patches
NOTABLE = 0.01  # of the object's mass
AT_REST = 4  # the odds by which the scene at rest is preferred to its moving along with the object


@dataclass(frozen=True, eq=False)
class Carried:
    near: Cloud  # the new frame's splats round the object
    forerunners: Ints  # each one's row in the last frame; -1 if it has none
    chosen: Bools
    attached: Bools
    new: Bools  # in a patch that nothing in the last frame accounts for
    doubt: float  # the mass that it gained there, or that it lost and may be there, as a share of it
    old: float  # the share of the object's new place that the rest of the last frame accounts for as well


def carried(last: Memory, scene: Splats, fit: Fit, world: Rigid, twins: Sequence[Cloud] = ()) -> Carried:
    """`twins` are splats of the last frame, already moved."""
    body, collar, cell, radius = last.body.moved(fit), last.collar.moved(fit), last.cell, last.ball.radius
    own, beside = [Grid(body, cell), Grid(collar, cell)], Vicinity(body.points, 2 * cell)
    match = _Match(last, scene, own, [beside], world, twins)
    missing = body[match.missing()]
    vague = match.near[match.new & _chosen(last, match.guesses())]
    if missing.mass + vague.mass > NOTABLE * body.mass:
        wide = Vicinity(np.concatenate([missing.points, vague.points]), LIMB * radius / 1.5)
        match = _Match(last, scene, own, [beside, wide], world, twins)
    near, new = match.near, match.new.copy()
    match.adopt(missing, LIMB * radius)
    forerunners = match.guesses()
    chosen = _chosen(last, forerunners)
    clinging, attached = np.zeros(len(last.scene) + 1, bool), np.zeros(len(near), bool)
    clinging[collar.rows], attached[beside.rows(near.points)] = True, True
    attached &= clinging[match.forerunners]
    surplus, spare = near.masses[new & chosen].sum() - missing.mass, near.masses[new & ~chosen].sum()
    doubt = float(max(surplus, min(-surplus, spare))) / body.mass
    return Carried(near, forerunners, chosen, attached, match.new, doubt, match.old(last.sample.moved(fit)))


def _chosen(last: Memory, forerunners: Ints) -> Bools:
    return last.selection.mask[forerunners] & (forerunners >= 0)


class _Match:
    """The splats of some regions, each with its like among the object's and among the rest's."""

    def __init__(
        self,
        last: Memory,
        scene: Splats,
        own: Sequence[Grid],
        regions: Sequence[Vicinity],
        world: Rigid,
        twins: Sequence[Cloud],
    ) -> None:
        self._last, self._cell = last, last.cell
        inside = np.zeros(len(scene), bool)
        for region in regions:
            inside[region.rows(scene.means)] = True
        self.near = near = Cloud.of(scene, np.flatnonzero(inside))
        self._rest = Cloud.join(
            [
                *(last.rest_in(region, world) for region in regions),
                *(twin[region.rows(twin.points)] for twin in twins for region in regions),
            ]
        )
        grids = [*own, Grid(self._rest, last.cell)]
        self._sources = Cloud.join([grid.cloud for grid in grids])
        found = np.array([grid.nearest(near)[0] for grid in grids])
        votes = (found >= 0).astype(np.float32)
        contested = near[index := np.flatnonzero(votes.sum(axis=0) > 1)]
        votes[:, index] = [grid.support(contested) for grid in grids]
        winners = np.where(votes[2] * AT_REST > votes[1], 2, 1) * (votes[0] < np.maximum(votes[1], votes[2]))
        self._heirs, self._old = found[0, (winners == 0) & (found[0] >= 0)], votes[2] > votes[0]
        self.forerunners = np.choose(winners, [_rows(g.cloud, f) for g, f in zip(grids, found, strict=True)])
        lone = self.forerunners < 0
        self.new = lone & (pooled(near.points, PATCH * last.cell, 2.0 * lone - 1) > 2)

    def missing(self) -> Bools:
        """The object's splats in patches that few splats of the new frame took after."""
        body = self._last.body
        heirs = np.bincount(self._heirs, minlength=len(body))
        usual = max(heirs.mean(), 0.3)
        return pooled(body.points, PATCH * self._cell, 0.4 * usual - heirs) > 2 * usual

    def adopt(self, missing: Cloud, reach: float) -> None:
        """Let new patches take after missing ones further off, but not many more than went missing."""
        if not len(missing):
            return
        index = np.flatnonzero(self.new)
        mine, costs = Grid(missing, reach).nearest(wanted := self.near[index])
        won = np.flatnonzero(costs < Grid(self._rest, reach).nearest(wanted)[1])
        won = won[np.argsort(costs[won])[: 3 * len(missing)]]
        self.forerunners[index[won]], self.new[index[won]] = missing.rows[mine[won]], False

    def guesses(self) -> Ints:
        """`forerunners`, with the gaps filled by a looser rule that spreads from like to like."""
        guesses, front = self.forerunners.copy(), self._sources
        for _ in range(HOPS):
            wanted = self.near[index := np.flatnonzero(guesses < 0)]
            guesses[index] = found = _rows(front, Grid(front, 3 * self._cell, 64).nearest(wanted, 1.5)[0])
            front = replace(wanted, rows=found)[found >= 0]
        return guesses

    def old(self, sample: Cloud) -> float:
        found = Grid(self.near, self._cell).nearest(sample)[0]
        return float(self._old[found[found >= 0]].sum() / max(np.count_nonzero(found >= 0), 1))


def _rows(cloud: Cloud, found: Ints) -> Ints:
    return np.append(cloud.rows, -1)[found]


def stood_there(last: Memory, thing: Cloud, world: Rigid) -> float:
    """The share of a thing in the new frame that the rest of the last frame accounts for."""
    sample = thing.sample(1000)
    rest = last.rest_in(Vicinity(sample.points, last.cell), world)
    costs: Floats = Grid(rest, last.cell).nearest(sample)[1]
    return float(np.mean(costs < 1))
