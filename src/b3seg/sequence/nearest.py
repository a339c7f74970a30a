"""Neighbours by place and looks, on a hashed grid. A k-d tree is several times slower in eight dimensions."""

import numpy as np

from b3seg import threads
from b3seg.arrays import Floats, Ints
from b3seg.sequence.cloud import Cloud
from b3seg.sequence.motion import Rigid
from b3seg.threads import kernel

_OFFSETS = np.array(sorted(np.ndindex(3, 3, 3), key=lambda step: step.count(1), reverse=True)) - 1


class Grid:
    """A cloud, ready to be searched. The cost of a match is its squared gap in cells plus that in looks."""

    def __init__(self, cloud: Cloud, cell: float, most: int = 256) -> None:
        """In a cell of more than `most` splats, only about that many are tried."""
        self.cloud, self.cell, self._most = cloud, cell, most
        self._table = _filed(cloud.points, cloud.looks, 1 / cell, _slots_for(2 * len(cloud)))

    def nearest(self, wanted: Cloud, tolerance: float = 1.0) -> tuple[Ints, Floats]:
        """Each one's cheapest match and its cost; -1 and 1 if none costs under 1.

        The gap in looks is divided by `tolerance`.
        """
        return self._searched(wanted, tolerance, 0)[:2]

    def support(self, wanted: Cloud) -> Floats:
        """A vote of all that match each: one that is nearly the same outweighs any number of others."""
        return self._searched(wanted, 1, 1)[2]

    def _searched(self, wanted: Cloud, tolerance: float, voters: float) -> tuple[Ints, Floats, Floats]:
        found, (costs, votes) = np.empty(len(wanted), np.int32), np.empty((2, len(wanted)), np.float32)
        rule = 1 / self.cell, np.float32(tolerance**-2), np.float32(voters), self._most, _OFFSETS

        def search(part: slice) -> None:
            outputs = found[part], costs[part], votes[part]
            _search(*self._table, wanted.points[part], wanted.looks[part], *rule, *outputs)

        threads.run(search, threads.slices(len(wanted), 1000))
        return found, costs, votes


class Vicinity:
    """All that lies within some reach of a set of points, and some more up to a few times as far."""

    def __init__(self, points: Floats, reach: float) -> None:
        self._scale = 1 / reach
        self._marks = _marked(points, self._scale, _slots_for(100 * min(len(points), 20_000)), _OFFSETS)
        self._box = np.array([[x.min(initial=np.inf), x.max(initial=-np.inf)] for x in points.T], np.float64)
        self._box += (-2 * reach, 2 * reach)

    def rows(self, points: Floats, motion: Rigid | None = None) -> Ints:
        """Of the points that lie in it, after the motion."""
        motion = motion or Rigid()
        matrix = np.column_stack([motion.turn, motion.shift])
        points = np.require(points, np.float32, ("C", "W", "A"))

        def inside(part: slice) -> Ints:
            return _inside(points[part], matrix, self._box, self._scale, self._marks, part.start)

        return np.concatenate(threads.run(inside, threads.slices(len(points), 50_000)))


def pooled(points: Floats, cell: float, values: Floats) -> Floats:
    """For each point, the sum of the values in its cell."""
    slots = _slots(points, 1 / cell, _slots_for(2 * len(points)))
    return np.bincount(slots, values)[slots]


def _slots_for(count: int) -> int:
    return 1 << max(count, 1024).bit_length()


@kernel
def _slot(x: float, y: float, z: float, size: int) -> int:
    """Of the cell with these whole coordinates, in a table whose size is a power of two."""
    return (int(x) + 19349663 * int(y) + 83492791 * int(z)) & (size - 1)


@kernel
def _corner(points: Floats, i: int, scale: float) -> tuple[float, float, float]:
    return np.floor(points[i, 0] * scale), np.floor(points[i, 1] * scale), np.floor(points[i, 2] * scale)


@kernel
def _slots(points: Floats, scale: float, size: int) -> Ints:
    slots = np.empty(len(points), np.int64)
    for i in range(len(points)):
        x, y, z = _corner(points, i, scale)
        slots[i] = _slot(x, y, z, size)
    return slots


@kernel
def _filed(points: Floats, looks: Floats, scale: float, size: int) -> tuple[Ints, Ints, Floats]:
    """Where each slot starts; and in the order of the slots, the splats' numbers and their values."""
    slots, starts = _slots(points, scale, size), np.zeros(size + 2, np.int32)
    for slot in slots:
        starts[slot + 2] += 1
    for slot in range(size):
        starts[slot + 2] += starts[slot + 1]
    order, values = np.empty(len(points), np.int32), np.empty((len(points), 8), np.float32)
    for i, slot in enumerate(slots):
        place = starts[slot + 1]
        starts[slot + 1] += 1
        order[place] = i
        for column in range(3):
            values[place, column] = points[i, column]
        for column in range(5):
            values[place, 3 + column] = looks[i, column]
    return starts, order, values


@kernel
def _search(
    starts: Ints,
    order: Ints,
    values: Floats,
    points: Floats,
    looks: Floats,
    scale: float,
    strictness: np.float32,
    voters: np.float32,
    most: int,
    offsets: Ints,
    found: Ints,
    costs: Floats,
    votes: Floats,
) -> None:
    """Matches that cost less than `voters` add to the votes."""
    size, zoom, walls = len(starts) - 2, np.float32(scale), np.zeros((3, 3))
    for i in range(len(points)):
        corner = x, y, z = _corner(points, i, scale)
        for axis in range(3):
            inset = points[i, axis] * scale - corner[axis]
            walls[axis, 0], walls[axis, 2] = inset**2, (1 - inset) ** 2
        px, py, pz = points[i, 0], points[i, 1], points[i, 2]
        red, green, blue, width, opacity = looks[i, 0], looks[i, 1], looks[i, 2], looks[i, 3], looks[i, 4]
        best, least, vote = -1, np.float32(1), 0.0
        for step in range(len(offsets)):
            dx, dy, dz = offsets[step, 0], offsets[step, 1], offsets[step, 2]
            if walls[0, dx + 1] + walls[1, dy + 1] + walls[2, dz + 1] >= max(least, voters):
                continue
            slot = _slot(x + dx, y + dy, z + dz, size)
            start, end = starts[slot], starts[slot + 1]
            for signed in range(start, end, 1 if end - start <= most else 1 + (end - start) // most):
                j = np.uint32(signed)  # spares the check for a negative index
                u, v, w = (values[j, 0] - px) * zoom, (values[j, 1] - py) * zoom, (values[j, 2] - pz) * zoom
                r, g, b = values[j, 3] - red, values[j, 4] - green, values[j, 5] - blue
                s, o = values[j, 6] - width, values[j, 7] - opacity
                cost = u * u + v * v + w * w + strictness * (r * r + g * g + b * b + s * s + o * o)
                if cost < least:
                    best, least = signed, cost
                if cost < voters:
                    vote += (1 - cost) / (cost + 0.005) ** 3
        found[i], costs[i], votes[i] = order[best] if best >= 0 else -1, least, vote


@kernel
def _marked(points: Floats, scale: float, size: int, offsets: Ints) -> Ints:
    marks, last = np.zeros(size, np.uint8), np.full((size >> 6, 3), np.nan)
    for i in range(len(points)):
        x, y, z = _corner(points, i, scale)
        done = last[_slot(x, y, z, len(last))]
        if done[0] != x or done[1] != y or done[2] != z:
            done[0], done[1], done[2] = x, y, z
            for step in range(len(offsets)):
                marks[_slot(x + offsets[step, 0], y + offsets[step, 1], z + offsets[step, 2], size)] = 1
    return marks


@kernel
def _inside(points: Floats, matrix: Floats, box: Floats, scale: float, marks: Ints, first: int) -> Ints:
    rows, count = np.empty(len(points), np.int32), 0
    for i in range(len(points)):
        a, b, c = points[i, 0], points[i, 1], points[i, 2]
        x = matrix[0, 0] * a + matrix[0, 1] * b + matrix[0, 2] * c + matrix[0, 3]
        y = matrix[1, 0] * a + matrix[1, 1] * b + matrix[1, 2] * c + matrix[1, 3]
        z = matrix[2, 0] * a + matrix[2, 1] * b + matrix[2, 2] * c + matrix[2, 3]
        boxed = (box[0, 0] <= x) & (x <= box[0, 1]) & (box[1, 0] <= y) & (y <= box[1, 1])
        if boxed & (box[2, 0] <= z) & (z <= box[2, 1]):
            rows[count] = first + i
            count += marks[_slot(np.floor(x * scale), np.floor(y * scale), np.floor(z * scale), len(marks))]
    return rows[:count].copy()
