"""Splats pooled into nodes, and evidence spread between them. Lengths are in radii of the object."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from operator import call

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg
from scipy.spatial import KDTree

from b3seg import lanes
from b3seg.arrays import Floats, Ints
from b3seg.geometry import Ball
from b3seg.raster import Rasteriser
from b3seg.splats import SH_C0
from b3seg.threads import WORKERS

REGION = 1.6
CELL = 1 / 40
MOST_NODES = 80_000
SIZE_STEP = 0.12  # how far apart two splats count as being if one is e times the size of the other
COLOUR_STEP = 0.4  # or if one is black where the other is full in a channel
NEIGHBOURS = 10
SMOOTHING = 3.0
HALF_SEEN = 0.05  # the share of a full view at which a splat's own evidence is half believed
GROUND = 0.06  # the pull on what continues the ground


@dataclass(frozen=True, eq=False)
class Nodes:
    """M groups of splats that share a cell, a size and a colour."""

    of_splat: Ints  # [N]
    pooling: sparse.csr_array  # [M, N]; its rows sum to one
    points: Floats  # [M, 3]
    log_sizes: Floats  # [M]
    colours: Floats  # [M, 3]

    @classmethod
    def of(cls, part: Rasteriser, ball: Ball) -> Nodes:
        points = ((part.means - ball.centre) / ball.radius).astype(np.float32)
        log_sizes = np.log(np.clip(part.reach / 3 / ball.radius, 0.01, 1))
        colours = np.clip(0.5 + SH_C0 * part.splats.sh_dc[part.rows], 0, 1)
        for cell in CELL * 1.6 ** np.arange(8):
            keys = np.column_stack([points / cell + 2000, log_sizes / 0.7 + 20, colours * 2.99]).astype(
                np.int64
            )
            _, nodes = np.unique(keys @ (1 << np.array([48, 35, 22, 10, 4, 2, 0])), return_inverse=True)
            if nodes.max() < MOST_NODES:
                break
        weights = part.opacities / np.bincount(nodes, part.opacities)[nodes]
        pooling = sparse.csr_array((weights, (nodes, np.arange(len(part)))))
        return cls(nodes, pooling, pooling @ points, pooling @ log_sizes, pooling @ colours)

    def mean(self, values: Floats) -> Floats:
        return self.pooling @ values

    @cached_property
    def neighbours(self) -> tuple[Ints, Floats, Floats]:
        """[M, K] each: the nodes most alike in place, size and colour; how far off; the usual gap there."""
        traits = np.column_stack([self.points, SIZE_STEP * self.log_sizes, COLOUR_STEP * self.colours])
        tree = KDTree(traits, balanced_tree=False, compact_nodes=False)
        gaps, others = map(np.asarray, tree.query(traits, NEIGHBOURS + 1, eps=1, workers=WORKERS))
        spacing = np.maximum(gaps[:, 3], CELL)
        return others[:, 1:], gaps[:, 1:], np.sqrt(spacing[:, None] * spacing[others[:, 1:]])

    def graph(self, values: Floats) -> sparse.csr_array:
        """[M, M] from a value for each of the `neighbours`."""
        others, count = self.neighbours[0], len(self.points)
        return sparse.csr_array(
            (values.ravel(), others.ravel(), np.arange(count + 1) * NEIGHBOURS), (count,) * 2
        )


def verdict(seen: Floats) -> tuple[Floats, Floats]:
    """From evidence [M, 2] in shares of a full view: the lean from -1 to 1, and how far it is believed."""
    total = seen[:, 0] + seen[:, 1]
    return (seen[:, 0] - seen[:, 1]) / (total + HALF_SEEN), total / (total + HALF_SEEN)


def spread(nodes: Nodes, seen: Floats, up: Floats) -> Floats:
    """Each node's lean, held to its own evidence as far as that goes, and otherwise to its neighbours'."""
    lean, sure = verdict(seen)
    if len(lean) <= NEIGHBOURS:
        return lean
    _, ground = lanes.run(call, [lambda: nodes.neighbours[1], lambda: _like_ground(nodes, lean, up)])
    _, gaps, spacing = nodes.neighbours
    graph = nodes.graph(SMOOTHING / NEIGHBOURS * np.exp(-0.5 * (gaps / spacing) ** 2))
    graph = (graph + graph.T) / 2
    pull = GROUND * ground + 1e-4  # what nothing reaches stays in the scene
    diagonal = graph.sum(axis=1) + sure + pull
    system, scaling = sparse.diags_array(diagonal) - graph, sparse.diags_array(1 / diagonal)
    return cg(system, lean - pull, lean, maxiter=60, M=scaling)[0]


def _like_ground(nodes: Nodes, lean: Floats, up: Floats) -> Floats:
    """From 0 to 1: whether the nodes that look alike at the same height, however far off, are background.

    That finds the floor under the object, which every view puts inside the mask.
    """
    heights = nodes.points @ up
    level = nodes.points - np.outer(heights, up)
    looks = np.column_stack([0.1 * level, 3 * heights, SIZE_STEP * nodes.log_sizes, 0.6 * nodes.colours])
    known = np.flatnonzero(np.abs(lean) > 0.35)
    tree = KDTree(looks[known], balanced_tree=False)
    result, unsure = 1.0 * (lean < 0), np.abs(lean) < 0.9
    _, alike = tree.query(looks[unsure], 8, eps=1, distance_upper_bound=0.13, workers=WORKERS)
    result[unsure] = np.maximum(0, -np.append(np.sign(lean[known]), 0)[alike].mean(axis=1))
    return result
