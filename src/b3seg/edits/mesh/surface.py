"""A closed, manifold, smooth surface round the negative part of a field: surface nets."""

from itertools import product

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from b3seg.arrays import Bools, Floats, Ints
from b3seg.camera import unit

_CORNERS = np.array(list(product((0, 1), repeat=3)))  # corner k of a cell is bit k of its code
_EDGES = [(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit]
_SPECK = 0.002  # of the largest part's volume
_BARELY = 0.05


def _pinches() -> Bools:
    """[256]: whether a cell's inside corners, or its outside ones, meet only at an edge or a point."""
    cells = (np.arange(256)[:, None] >> np.arange(8) & 1).reshape(256, 2, 2, 2).astype(bool)
    parts = [cell.take(side, axis) for cell in cells for axis in range(3) for side in (0, 1)]
    crossed = np.array([face[0, 0] == face[1, 1] != face[0, 1] == face[1, 0] for face in parts])
    opposite = [1 << k | 128 >> k for k in range(4)]
    return crossed.reshape(256, 6).any(axis=1) | np.isin(
        np.arange(256), [*opposite, *(255 - c for c in opposite)]
    )


_PINCHED = _pinches()


def surface(field: Floats) -> tuple[Floats, Ints]:
    """Vertices [V, 3] in indices, and faces [F, 3], anticlockwise from outside. No specks, no inner shells.

    The field's outermost layer must be positive.
    """
    field = field.copy()
    codes = _unpinched(field)
    cells = np.argwhere((codes != 0) & (codes != 255))
    steps = np.array(field.strides) // field.itemsize
    origins = cells @ steps
    values = field.ravel()[origins + (_CORNERS @ steps)[:, None]]  # [8, V]
    total, count = np.zeros((3, len(cells)), np.float32), np.zeros(len(cells), np.float32)
    for a, b in _EDGES:
        crossed = (values[a] < 0) != (values[b] < 0)
        share = np.divide(values[a], values[a] - values[b], out=np.zeros_like(count), where=crossed)
        total += np.outer(_CORNERS[a], crossed) + np.outer(_CORNERS[b] - _CORNERS[a], share)
        count += crossed
    vertices = cells + (total / count).T

    numbers, quads = np.empty(field.size, np.int32), []
    numbers[origins] = np.arange(len(cells))
    for axis in range(3):
        crossed = (values[0] < 0) != (values[4 >> axis] < 0)
        u, v = steps[(axis + 1) % 3], steps[(axis + 2) % 3]
        ring = numbers[origins[crossed, None] - (0, u, u + v, v)]
        quads.append(np.where(values[0, crossed, None] < 0, ring, ring[:, ::-1]))
    return _main_parts(vertices, np.concatenate(quads)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))


def smoothed(vertices: Floats, faces: Ints, passes: int) -> Floats:
    """Taubin's filter, which takes out steps and noise without shrinking the whole."""
    average = averaging(faces, len(vertices))
    for step in (0.6, -0.63) * passes:
        vertices = vertices + step * (average @ vertices - vertices)
    return vertices


def averaging(faces: Ints, count: int) -> sparse.csr_array:
    """[V, V]: takes values at the vertices to the mean of each one's neighbours."""
    links = _links(faces, count)
    return sparse.csr_array(sparse.diags_array(1 / links.sum(axis=1)) @ links)


def face_normals(vertices: Floats, faces: Ints) -> Floats:
    """[F, 3], each twice as long as its face's area."""
    a, b, c = (vertices.take(corner, axis=0) for corner in faces.T)
    return np.cross(b - a, c - a)


def vertex_normals(vertices: Floats, faces: Ints) -> Floats:
    normals = face_normals(vertices, faces)
    return unit(np.stack([np.bincount(faces.ravel(), n.repeat(3), len(vertices)) for n in normals.T], axis=1))


def _unpinched(field: Floats) -> Ints:
    """Fill voxels until the inside's boundary is a manifold, and return each cell's code."""
    while True:
        codes: Ints = (field < 0).view(np.uint8)
        codes = codes[:, :, :-1] | codes[:, :, 1:] << 1
        codes = codes[:, :-1] | codes[:, 1:] << 2
        codes = codes[:-1] | codes[1:] << 4
        mixed = np.flatnonzero(codes + np.uint8(1) > 1)
        pinched = mixed[_PINCHED[codes.ravel()[mixed]]]
        if not len(pinched):
            return codes
        corners = np.column_stack(np.unravel_index(pinched, codes.shape))[:, None] + _CORNERS
        values = field[tuple(np.moveaxis(corners, 2, 0))]
        inner = ((corners > 0) & (corners < np.array(field.shape) - 1)).all(axis=2)
        nearest = np.where((values >= 0) & inner, values, np.inf).argmin(axis=1)
        field[tuple(corners[np.arange(len(corners)), nearest].T)] = -_BARELY


def _links(faces: Ints, count: int) -> sparse.csr_array:
    """[V, V]: 1 for each edge. A closed surface lists every edge once in each direction."""
    return sparse.csr_array(
        (np.ones(faces.size), (faces.ravel(), faces[:, [1, 2, 0]].ravel())), (count, count)
    )


def _main_parts(vertices: Floats, faces: Ints) -> tuple[Floats, Ints]:
    """Without specks and cavities, whose volume is small or negative."""
    parts = connected_components(_links(faces, len(vertices)), directed=False)[1]
    cones = np.einsum("ij,ij->i", face_normals(vertices, faces), vertices[faces[:, 0]])
    volumes = np.bincount(parts[faces[:, 0]], cones, minlength=1)
    kept = (volumes > _SPECK * volumes.max())[parts]
    return vertices[kept], (kept.cumsum() - 1)[faces[kept[faces[:, 0]]]].astype(np.int32)
