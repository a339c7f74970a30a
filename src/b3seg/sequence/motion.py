"""Rigid motions, and smooth blends of them."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from b3seg.arrays import Floats

_BLOCK = 2048  # points whose blending weights stay in the cache


@dataclass(frozen=True, eq=False)
class Rigid:
    turn: Floats = field(default_factory=lambda: np.eye(3))
    shift: Floats = field(default_factory=lambda: np.zeros(3))

    @classmethod
    def taking(cls, start: Floats, end: Floats, turn: Floats) -> Rigid:
        """The motion with that turn that takes one point to another."""
        return cls(turn, end - turn @ start)

    @classmethod
    def fitted(cls, starts: Floats, ends: Floats, weights: Floats) -> Rigid:
        (matrix,) = best_fits(starts, ends, weights[None])
        return cls(matrix[:, :3], matrix[:, 3])

    def __call__(self, points: Floats) -> Floats:
        return (points @ self.turn.T + self.shift).astype(points.dtype, copy=False)

    def __matmul__(self, first: Rigid) -> Rigid:
        return Rigid(self.turn @ first.turn, self(first.shift))

    @property
    def inverse(self) -> Rigid:
        return Rigid(self.turn.T, -self.turn.T @ self.shift)


def best_fits(starts: Floats, ends: Floats, weights: Floats) -> Floats:
    """[K, 3, 4]: for each row of weights [K, M], the rigid motion with the least squared error (Kabsch)."""
    shares = weights / weights.sum(axis=1, keepdims=True, dtype=np.float64)
    origin, target = shares[0] @ starts, shares[0] @ ends  # or a far origin would cost the digits
    starts, ends = starts - origin, ends - target
    before, after = shares @ starts, shares @ ends
    products = (shares @ (ends[:, :, None] * starts[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    left, _, right = np.linalg.svd(products - after[:, :, None] * before[:, None])
    left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
    turns = left @ right
    shifts = after + target - np.einsum("kij,kj->ki", turns, before + origin)
    return np.concatenate([turns, shifts[:, :, None]], axis=2)


@dataclass(frozen=True, eq=False)
class Warp:
    """K nodes, each with a rigid motion. A point follows the nodes nearest to it."""

    nodes: Floats  # [K, 3]
    radius: float  # of the set of nodes
    matrices: Floats  # [K, 3, 4]

    def __call__(self, points: Floats) -> Floats:
        origin, moved = self.nodes[0], np.empty_like(points)
        local = self.matrices.copy()
        local[:, :, 3] += local[:, :, :3] @ origin
        flat = local.reshape(-1, 12).astype(np.float32)
        for start in range(0, len(points), _BLOCK):
            some = points[start : start + _BLOCK]
            pulls = 1 / (self.gaps(some).clip(0, 1e4) + np.float32(0.01))
            pulls *= pulls
            pulls *= pulls
            blended = ((pulls @ flat) / pulls.sum(axis=1, keepdims=True)).reshape(-1, 3, 4)
            turned = np.einsum("mij,mj->mi", blended[:, :, :3], some - origin)
            moved[start : start + _BLOCK] = turned + blended[:, :, 3]
        return moved

    def gaps(self, points: Floats) -> Floats:
        """[M, K]: squared distances to the nodes, in radii."""
        return squared_gaps(
            *((each - self.nodes[0]) / np.float32(self.radius) for each in (points, self.nodes))
        )


def squared_gaps(points: Floats, others: Floats) -> Floats:
    """[M, K]. Both sets should lie round the origin."""
    gaps = points @ (-2 * others.T)
    gaps += np.einsum("ij,ij->i", points, points)[:, None]
    gaps += np.einsum("ij,ij->i", others, others)
    return gaps
