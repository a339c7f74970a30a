"""Fewer triangles, by collapsing the edges whose loss changes shape and colour least.

The shape's error is Garland and Heckbert's quadric. No collapse changes the topology or folds a face over, so
a closed manifold stays one.
"""

import numpy as np

from b3seg import threads
from b3seg.arrays import Bools, Floats, Ints
from b3seg.threads import kernel

# Columns of a vertex's sums, all weighted by area: the quadric p'Ap + 2b'p + c, the area, and the colour.
_XX, _XY, _XZ, _YY, _YZ, _ZZ, _X, _Y, _Z, _C, _AREA, _RGB = range(12)
_ANCHOR = 0.003  # the weight of distance from the old vertices, which keeps triangles even on flat parts
_COLOUR = 8.0  # a change from black to white in one channel counts as this squared distance
_TRIED = 0.3  # the cheapest share of the edges, in each pass
_FOLD = 0.3  # the least cosine between a face before and after


def simplify(vertices: Floats, faces: Ints, colours: Floats, budget: int) -> tuple[Floats, Ints, Floats]:
    """At most `budget` faces, if the topology allows. Edges should start about one unit long."""
    vertices, faces = np.array(vertices, np.float64, order="C"), np.array(faces, np.int32, order="C")
    sums, tried = _sums(vertices, faces, np.ascontiguousarray(colours, np.float64)), _TRIED
    while (count := len(faces)) > budget:
        ends = np.stack([faces.ravel(), faces[:, [1, 2, 0]].ravel()], axis=1)
        edges = ends.compress(ends[:, 0] < ends[:, 1], axis=0)
        costs, places = _priced(edges, sums)
        cheapest = np.flatnonzero(costs <= np.quantile(costs, tried))
        order = cheapest[costs[cheapest].argsort()]
        faces = faces.compress(_collapse(edges, order, places, vertices, faces, sums, budget), axis=0)
        if len(faces) == count and tried == 1:
            break
        tried = min(1, 2 * tried) if len(faces) > 0.97 * count else _TRIED
    used = np.bincount(faces.ravel(), minlength=len(vertices)) > 0
    colours = sums[used, _RGB:] / sums[used, _AREA, None]
    return vertices[used], (used.cumsum() - 1)[faces].astype(np.int32), colours


def _priced(edges: Ints, sums: Floats) -> tuple[Floats, Floats]:
    costs, places = np.empty(len(edges)), np.empty((len(edges), 3))
    threads.run(lambda part: _price(edges[part], sums, costs[part], places[part]), threads.slices(len(edges)))
    return costs, places


@kernel
def _normal(vertices: Floats, a: int, b: int, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Of the triangle from (x, y, z) to the vertices a and b; twice as long as its area."""
    ux, uy, uz = vertices[a, 0] - x, vertices[a, 1] - y, vertices[a, 2] - z
    vx, vy, vz = vertices[b, 0] - x, vertices[b, 1] - y, vertices[b, 2] - z
    return uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx


@kernel
def _sums(vertices: Floats, faces: Ints, colours: Floats) -> Floats:
    sums = np.zeros((len(vertices), _RGB + 3))
    for f in range(len(faces)):
        first = faces[f, 0]
        nx, ny, nz = _normal(
            vertices, faces[f, 1], faces[f, 2], vertices[first, 0], vertices[first, 1], vertices[first, 2]
        )
        length = np.sqrt(nx * nx + ny * ny + nz * nz) + 1e-9
        nx, ny, nz = nx / length, ny / length, nz / length
        for corner in range(3):
            v = faces[f, corner]
            x, y, z = vertices[v, 0], vertices[v, 1], vertices[v, 2]
            d, k = -(nx * x + ny * y + nz * z), _ANCHOR
            terms = (
                *(nx * nx + k, nx * ny, nx * nz, ny * ny + k, ny * nz, nz * nz + k),
                *(d * nx - k * x, d * ny - k * y, d * nz - k * z, d * d + k * (x * x + y * y + z * z)),
                *(1.0, colours[v, 0], colours[v, 1], colours[v, 2]),
            )
            for column in range(len(terms)):
                sums[v, column] += length * terms[column]
    return sums


@kernel
def _price(edges: Ints, sums: Floats, costs: Floats, places: Floats) -> None:
    """Fill in the best place for each edge's merged vertex, and the error there."""
    q = np.empty(_AREA + 1)
    for e in range(len(edges)):
        a, b = edges[e, 0], edges[e, 1]
        for column in range(len(q)):
            q[column] = sums[a, column] + sums[b, column]
        xx, xy = q[_YY] * q[_ZZ] - q[_YZ] ** 2, q[_XZ] * q[_YZ] - q[_XY] * q[_ZZ]
        yy, xz = q[_XX] * q[_ZZ] - q[_XZ] ** 2, q[_XY] * q[_YZ] - q[_XZ] * q[_YY]
        zz, yz = q[_XX] * q[_YY] - q[_XY] ** 2, q[_XY] * q[_XZ] - q[_XX] * q[_YZ]
        scale = -1 / (q[_XX] * xx + q[_XY] * xy + q[_XZ] * xz)
        x = scale * (xx * q[_X] + xy * q[_Y] + xz * q[_Z])
        y = scale * (xy * q[_X] + yy * q[_Y] + yz * q[_Z])
        z = scale * (xz * q[_X] + yz * q[_Y] + zz * q[_Z])
        contrast = 0.0
        for column in range(_RGB, _RGB + 3):
            contrast += (sums[a, column] / sums[a, _AREA] - sums[b, column] / sums[b, _AREA]) ** 2
        blur = _COLOUR * contrast * sums[a, _AREA] * sums[b, _AREA] / q[_AREA]
        costs[e] = q[_C] + q[_X] * x + q[_Y] * y + q[_Z] * z + blur
        places[e, 0], places[e, 1], places[e, 2] = x, y, z


@kernel
def _collapse(
    edges: Ints, order: Ints, places: Floats, vertices: Floats, faces: Ints, sums: Floats, budget: int
) -> Bools:
    """Collapse edges in `order`, each vertex once at most, and return which faces are left."""
    # Each vertex's corners, as a linked list. Corner c is faces[c // 3, c % 3].
    heads, following = np.full(len(vertices), -1, np.int32), np.empty(faces.size, np.int32)
    for c in range(faces.size):
        following[c], heads[faces[c // 3, c % 3]] = heads[faces[c // 3, c % 3]], c
    alive, marks, left = np.ones(len(faces), np.bool_), np.full(len(vertices), -1, np.int32), len(faces)
    for e in order:
        a, b = edges[e, 0], edges[e, 1]
        if heads[a] < 0 or heads[b] < 0:
            continue
        shared, fan, sound = 0, 0, True
        for v in (a, b):
            c = heads[v]
            while c >= 0 and sound:
                f = c // 3
                if alive[f]:
                    p, q = faces[f, (c + 1) % 3], faces[f, (c + 2) % 3]
                    shared, marks[p], fan = shared + (marks[p] == e), e, fan + 1
                    if p != a and p != b and q != a and q != b:
                        x, y, z = _normal(vertices, p, q, vertices[v, 0], vertices[v, 1], vertices[v, 2])
                        i, j, k = _normal(vertices, p, q, places[e, 0], places[e, 1], places[e, 2])
                        lengths = np.sqrt((x * x + y * y + z * z) * (i * i + j * j + k * k))
                        sound = x * i + y * j + z * k > _FOLD * lengths
                c = following[c]
        # With a third neighbour in common, or on a tetrahedron, the surface would be pinched.
        if not sound or shared != 2 or fan <= 6:
            continue
        c = heads[b]
        while c >= 0:
            f = c // 3
            if faces[f, 0] == a or faces[f, 1] == a or faces[f, 2] == a:
                alive[f] = False
            faces[f, c % 3], c = a, following[c]
        for column in range(3):
            vertices[a, column] = places[e, column]
        for column in range(sums.shape[1]):
            sums[a, column] += sums[b, column]
        heads[a], heads[b], left = -1, -1, left - 2
        if left <= budget:
            break
    return alive
