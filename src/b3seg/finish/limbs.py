"""Parts that the masks dropped and that would be left hanging in the air: a beak, a leaf, a wing."""

import heapq

import numpy as np
from scipy.sparse.csgraph import connected_components

from b3seg.arrays import Bools, Floats, Ints
from b3seg.camera import unit
from b3seg.finish.graph import CELL, NEIGHBOURS, REGION, Nodes
from b3seg.threads import kernel

FIRMER = 1.25  # how much wider the gap to the surroundings must be
MOST_SEEN = 0.15  # of the object: what may be added against the views


def limbs(nodes: Nodes, chosen: Bools, sure: Floats, enclosed: Floats, up: Floats) -> Ints:
    """The left-over nodes that hang on the chosen ones much more firmly than on the surroundings.

    Args:
        sure: [M], how far each node's own evidence is believed.
        enclosed: [M], the share of its evidence against that came from holes in the masks.
    """
    if not chosen.any() or len(chosen) <= NEIGHBOURS:
        return np.arange(0)
    _, gaps, spacing = nodes.neighbours
    # Mostly relative to the spacing, for a floor of large sparse splats is no less of one piece.
    graph = nodes.graph(gaps / CELL / (spacing / CELL) ** 0.75 + 1e-6)
    graph = graph.maximum(graph.T).tocsr()
    outer = (np.linalg.norm(nodes.points, axis=1) > 0.92 * REGION) & ~chosen
    links = graph.indptr, graph.indices, graph.data
    to_outer, _ = widest_gaps(*links, outer, chosen)
    to_object, roots = widest_gaps(*links, chosen, outer)
    hanging = np.flatnonzero(~chosen & (to_outer > FIRMER * np.maximum(to_object, 0.8)))
    if not len(hanging):
        return hanging
    _, pieces = connected_components(graph[hanging][:, hanging], directed=False)
    counts = np.bincount(pieces)

    def mean(values: Floats) -> Floats:
        return np.bincount(pieces, values) / counts

    rise = unit(nodes.points[hanging] - nodes.points[roots[hanging]]) @ up
    sizes = np.exp(nodes.log_sizes)
    # A thing that stands on the object, or lies in the middle of it, is an object of its own.
    own = ((mean(rise) > 0.55) & (counts > 0.02 * chosen.sum())) | (mean(enclosed[hanging]) > 0.4)
    seen = mean(sure[hanging]) > 0.5
    limb = (counts < 0.4 * chosen.sum()) & (mean(sizes[hanging]) < 1.5 * sizes[chosen].mean()) & ~(own & seen)
    if counts[limb & seen].sum() > MOST_SEEN * chosen.sum():  # such as a mat, which no mask would overlook
        limb &= ~seen
    return hanging[limb[pieces]]


@kernel
def widest_gaps(starts: Ints, others: Ints, gaps: Floats, seeds: Bools, walls: Bools) -> tuple[Floats, Ints]:
    """For each node of a CSR graph: the widest gap on its best way to a seed, and that seed.

    No way leads through a wall. The gap is infinite where there is none.
    """
    widest, roots = np.where(seeds, 0.0, np.inf), np.arange(len(seeds))
    waiting = [(0.0, node) for node in np.flatnonzero(seeds)]
    while waiting:
        gap, node = heapq.heappop(waiting)
        if gap == widest[node]:
            for link in range(starts[node], starts[node + 1]):
                other, further = np.int64(others[link]), max(gap, gaps[link])
                if further < widest[other] and not walls[other]:
                    widest[other], roots[other] = further, roots[node]
                    heapq.heappush(waiting, (further, other))
    return widest, roots
