"""Give each splat near the object's new place a forerunner in the last frame, whose posterior it takes.

The object, what is attached to it, the scene at rest and any moving twin all compete for it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from b3seg.arrays import Bools, Ints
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
MOST_GAIN = 0.08  # with more that is new, something else has come up against it
AT_REST = 4  # the odds by which the scene at rest is preferred to its moving along with the object


@dataclass(frozen=True, eq=False)
class Carried:
    near: Cloud  # the new frame's splats round the object
    forerunners: Ints  # each one's row in the last frame; -1 if it has none
    chosen: Bools
    attached: Bools
    new: Bools  # in a patch that nothing in the last frame accounts for
    doubt: float  # the mass that it gained there, or that it lost and may be there, as a share of it
    old: float  # the share of the object that the rest of the last frame accounts for about as well


def carried(last: Memory, scene: Splats, fit: Fit, world: Rigid, twins: Sequence[Cloud] = ()) -> Carried:
    """`twins` are splats of the last frame, already moved."""
    body, collar, limb = last.body.moved(fit), last.collar.moved(fit), LIMB * last.ball.radius
    match = _Match(last, scene, body, collar, world, twins)
    match.extend(Vicinity(body.points, 2 * last.cell))
    beside, old, missing = len(match.near), match.old(last.sample.moved(fit)), body[match.missing()]
    forerunners, new = match.guesses(), match.new.copy()
    vague = match.near[new & _chosen(last, forerunners)]
    if missing.mass + vague.mass > NOTABLE * body.mass:
        match.extend(Vicinity(np.concatenate([missing.points, vague.points]), limb / 1.5))
        new = match.new.copy()
        match.adopt(missing, limb)
        forerunners = match.guesses()
    near, chosen = match.near, _chosen(last, forerunners)
    surplus, spare = near.masses[new & chosen].sum() - missing.mass, near.masses[new & ~chosen].sum()
    if surplus > MOST_GAIN * body.mass:
        forerunners[match.new], chosen[match.new] = -1, False
    attached = np.isin(match.forerunners, collar.rows, kind="table") & (np.arange(len(near)) < beside)
    order, doubt = np.argsort(near.rows, kind="stable"), float(max(surplus, min(-surplus, spare))) / body.mass
    return Carried(
        near[order], forerunners[order], chosen[order], attached[order], match.new[order], doubt, old
    )


def _chosen(last: Memory, forerunners: Ints) -> Bools:
    return last.selection.mask[forerunners] & (forerunners >= 0)


class _Match:
    """The splats of some regions of the new frame, and the forerunners that they have close by."""

    def __init__(
        self, last: Memory, scene: Splats, body: Cloud, collar: Cloud, world: Rigid, twins: Sequence[Cloud]
    ) -> None:
        self._last, self._scene, self._world, self._twins = last, scene, world, twins
        self._own = Grid(body, last.cell), Grid(collar, last.cell)
        self.near = self._rest = body.first(0)
        self.forerunners: Ints = np.empty(0, int)
        self._old: Bools = np.empty(0, bool)
        self.new: Bools = np.empty(0, bool)

    def extend(self, region: Vicinity) -> None:
        last, rows = self._last, region.rows(self._scene.means)
        more = Cloud.of(self._scene, rows[np.isin(rows, self.near.rows, invert=True, kind="table")])
        rest = Cloud.join(
            [last.rest_in(region, self._world), *(t[region.rows(t.points)] for t in self._twins)]
        )
        grids = [*self._own, Grid(rest, last.cell)]
        found = [_rows(grid.cloud, grid.nearest(more)[0]) for grid in grids]
        votes = (np.array(found) >= 0).astype(np.float32)
        contested = more[index := np.flatnonzero(votes.sum(axis=0) > 1)]
        votes[:, index] = [grid.support(contested) for grid in grids]
        body, collar, still = votes
        winners = np.where(body >= np.maximum(collar, still), 0, np.where(collar > AT_REST * still, 1, 2))
        self.near, self._rest = Cloud.join([self.near, more]), Cloud.join([self._rest, rest])
        self.forerunners = np.append(self.forerunners, np.choose(winners, found))
        self._old = np.append(self._old, 10 * still > body)
        lone = self.forerunners < 0
        self.new = lone & (pooled(self.near.points, PATCH * last.cell, 2.0 * lone - 1) > 2)

    def missing(self) -> Bools:
        """The object's splats in patches that few splats of the new frame took after."""
        body = self._last.body
        heirs = np.bincount(self.forerunners + 1, minlength=len(self._last.scene) + 1)[body.rows + 1]
        usual = max(heirs.mean(), 0.3)
        return pooled(body.points, PATCH * self._last.cell, 0.4 * usual - heirs) > 2 * usual

    def adopt(self, missing: Cloud, reach: float) -> None:
        """Let new patches take after missing ones further off, but not many more than went missing."""
        wanted = self.near[index := np.flatnonzero(self.new)]
        mine, costs = Grid(missing, reach, 64).nearest(wanted)
        won = np.flatnonzero(costs < Grid(self._rest, reach, 64).nearest(wanted)[1])
        won = won[np.argsort(costs[won])[: 3 * len(missing)]]
        self.forerunners[index[won]], self.new[index[won]] = missing.rows[mine[won]], False

    def guesses(self) -> Ints:
        """`forerunners`, with the gaps filled by a looser rule that spreads from like to like."""
        guesses, front = self.forerunners.copy(), Cloud.join([*(own.cloud for own in self._own), self._rest])
        for _ in range(HOPS):
            wanted = self.near[index := np.flatnonzero(guesses < 0)]
            found = _rows(front, Grid(front, 3 * self._last.cell, 64).nearest(wanted, 1.5)[0])
            guesses[index], front = found, replace(wanted, rows=found)[found >= 0]
        return guesses

    def old(self, sample: Cloud) -> float:
        found = Grid(self.near, self._last.cell).nearest(sample)[0]
        return float(self._old[found[found >= 0]].sum() / max(np.count_nonzero(found >= 0), 1))


def _rows(cloud: Cloud, found: Ints) -> Ints:
    return np.append(cloud.rows, -1)[found]
