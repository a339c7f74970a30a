"""k-means for millions of SH vectors and tens of thousands of entries, in seconds.

Bisection gives a first palette. Hartigan's method then improves it: unlike Lloyd's, it allows for a vector's
pull on its own entry, which matters when entries have few members. A vector looks only in the nearest
district of entries, and districts are drawn afresh for each pass. The number of threads changes nothing.
"""

import numpy as np
from numba import njit

from b3seg import threads
from b3seg.arrays import Floats, Ints

_MOST_PASSES = 12
_LEAST_GAIN = 0.01  # A pass that removes less of the squared error is the last.
_DISTRICT = 256  # entries in an average district
_SAMPLE = 128  # vectors that decide where a group is cut
_SMALL_PRODUCT = 1 << 18  # BLAS starts no threads of its own for this many multiplications

# Sums may be reordered, so that they vectorise. Every value here is finite.
_summing_kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})


def fit(vectors: Floats, size: int) -> tuple[Floats, Ints]:
    """At most `size` entries for finite, contiguous float32 [N, D], and each vector's entry [N].

    If no more than `size` vectors differ, the palette is exact.
    """
    hashes = np.empty(len(vectors), np.uint64)
    threads.run(lambda rows: _hash(vectors[rows].view(np.uint32), hashes[rows]), threads.slices(len(hashes)))
    if np.count_nonzero(np.diff(np.sort(hashes))) < size:
        _, firsts, ranks = np.unique(hashes, return_index=True, return_inverse=True)
        return vectors[np.sort(firsts)], firsts.argsort().argsort()[ranks]  # in order of first use

    entries, labels, error = _bisect(vectors, size, seed=0, by_error=True)
    for seed in range(_MOST_PASSES):
        if _improve(vectors, entries, labels, seed) <= _LEAST_GAIN * error:
            break
    return entries, labels


def _bisect(vectors: Floats, size: int, seed: int, by_error: bool) -> tuple[Floats, Ints, float]:
    """Cut the worst, or else the fullest, groups in two until there are `size`, which is at least 2.

    Returns:
        The groups' means, each vector's group, and the total squared error.
    """
    order, spans = np.arange(len(vectors)), np.zeros((size, 2), np.intp)
    means, errors = np.zeros((size, vectors.shape[1]), np.float32), np.zeros(size)
    spans[0, 1], errors[0], count = len(vectors), 1, 1

    def cut(pairs: Ints) -> None:
        _cut(vectors, order, spans, means, errors, pairs, seed)

    while count < size and (divisible := np.count_nonzero(errors)):
        need = errors[:count] if by_error else np.diff(spans[:count])[:, 0] * (errors[:count] > 0)
        chosen = np.argsort(-need, kind="stable")[: min(count // 4 + 1, size - count, divisible)]
        pairs = np.stack([chosen, np.arange(count, count + len(chosen))], axis=1)
        jobs = min(2 * threads.WORKERS, len(pairs))
        threads.run(cut, [pairs[job::jobs].copy() for job in range(jobs)])
        count += len(pairs)
    ranks = np.argsort(spans[:count, 0])
    labels = np.empty_like(order)
    labels[order] = np.repeat(np.arange(count), np.diff(spans[ranks])[:, 0])
    return means[ranks], labels, errors.sum()


def _improve(vectors: Floats, entries: Floats, labels: Ints, seed: int) -> float:
    """One pass: each vector is offered the best other entry of the district that it lies in.

    Returns:
        How much the squared error fell.
    """
    centres = _bisect(entries, len(entries) // _DISTRICT + 2, seed, by_error=False)[0]
    used, districts = np.unique(_nearest(entries, centres), return_inverse=True)
    residents, visitors = (
        _grouped(districts, len(used)),
        _grouped(_nearest(vectors, centres[used]), len(used)),
    )
    counts = np.bincount(labels, minlength=len(entries)).astype(np.float32)
    shares, offers = counts / (counts + 1), np.empty_like(labels)

    def offer(district: int) -> None:
        names = residents[district]
        _cheapest(vectors, visitors[district], entries[names], shares[names], names, labels, offers)

    threads.run(offer, range(len(used)))
    return _accept(vectors, entries, counts, labels, offers)


def _nearest(vectors: Floats, centres: Floats) -> Ints:
    rows, barred, nearest = (
        np.arange(len(vectors)),
        np.full(len(vectors), -1),
        np.empty(len(vectors), np.intp),
    )
    shares, names = np.ones(len(centres), np.float32), np.arange(len(centres))
    threads.run(
        lambda part: _cheapest(vectors, rows[part], centres, shares, names, barred, nearest),
        threads.slices(len(rows)),
    )
    return nearest


def _grouped(groups: Ints, count: int) -> list[Ints]:
    order = np.argsort(groups.astype(np.uint16), kind="stable")  # a radix sort, for so narrow a type
    return np.split(order, np.bincount(groups, minlength=count).cumsum()[:-1])


@_summing_kernel
def _distance(first: Floats, row: int, second: Floats, other: int) -> float:
    total = np.float32(0)
    for axis in range(first.shape[1]):
        total += (first[row, axis] - second[other, axis]) ** 2
    return float(total)


@_summing_kernel
def _cut(
    vectors: Floats, order: Ints, spans: Ints, means: Floats, errors: Floats, pairs: Ints, seed: int
) -> None:
    """Divide each group pairs[i, 0] by 2-means on a sample. Its second half becomes group pairs[i, 1]."""
    width = vectors.shape[1]
    poles, sums, counts = np.empty((2, width), np.float32), np.empty((2, width)), np.empty(2, np.intp)
    for pair in pairs:
        start, end = spans[pair[0], 0], spans[pair[0], 1]
        rows = order[start:end]
        pick = (seed * 7919 + start) * 104729
        first, second = rows[pick % len(rows)], rows[(pick + len(rows) // 2) % len(rows)]
        for row in rows:  # The poles must differ.
            if _distance(vectors, first, vectors, second) > 0:
                break
            second = row
        for axis in range(width):
            poles[0, axis], poles[1, axis] = vectors[first, axis], vectors[second, axis]

        sides, squares = np.empty(len(rows), np.uint8), np.zeros(2)
        for round_ in range(4):
            sums[:], counts[:], squares[:] = 0, 0, 0
            step = 1 if round_ == 3 else max(1, len(rows) // _SAMPLE)
            for index in range(0, len(rows), step):
                row = rows[index]
                near, far = _distance(vectors, row, poles, 0), _distance(vectors, row, poles, 1)
                side = sides[index] = int(far < near)
                counts[side] += 1
                squares[side] += min(near, far)
                for axis in range(width):
                    sums[side, axis] += vectors[row, axis]
            for side in range(2):
                if counts[side]:
                    for axis in range(width):
                        means[pair[side], axis] = sums[side, axis] / counts[side]
                    squares[side] -= counts[side] * _distance(means, pair[side], poles, side)
                    if counts[1 - side]:
                        for axis in range(width):
                            poles[side, axis] = means[pair[side], axis]
        if counts[0] == 0 or counts[1] == 0:  # They are all alike: any cut will do, and no further one.
            for axis in range(width):
                means[pair[int(counts[0] > 0)], axis] = means[pair[int(counts[0] == 0)], axis]
            sides[:], counts[0], squares[:] = 1, 1, 0
            sides[0] = 0
        places = np.array([0, counts[0]])
        for index, row in enumerate(rows.copy()):
            rows[places[sides[index]]] = row
            places[sides[index]] += 1
        spans[pair[0], 1] = spans[pair[1], 0] = start + counts[0]
        spans[pair[1], 1] = end
        for side in range(2):
            errors[pair[side]] = max(squares[side], 0.0) if counts[side] > 1 else 0.0


@_summing_kernel
def _cheapest(
    vectors: Floats, rows: Ints, entries: Floats, shares: Floats, names: Ints, barred: Ints, out: Ints
) -> None:
    """For each of `rows`, name the entry of least share * squared distance, other than its barred one."""
    size, width = entries.shape
    # One matrix product gives the costs: (x, |x|^2, 1) . share * (-2c, 1, |c|^2).
    columns = np.zeros((width + 2, size), np.float32)
    for entry in range(size):
        columns[width, entry] = shares[entry]
        for axis in range(width):
            columns[axis, entry] = -2 * shares[entry] * entries[entry, axis]
            columns[width + 1, entry] += shares[entry] * entries[entry, axis] ** 2
    length = max(1, _SMALL_PRODUCT // columns.size)
    batch, costs = np.ones((length, width + 2), np.float32), np.empty((length, size), np.float32)
    ranks = costs.view(np.int32)  # ordered as the costs are, and their minimum vectorises
    for start in range(0, len(rows), length):
        count = min(length, len(rows) - start)
        for index in range(count):
            row, norm = rows[start + index], np.float32(0)
            for axis in range(width):
                batch[index, axis] = vectors[row, axis]
                norm += vectors[row, axis] ** 2
            batch[index, width] = norm
        np.dot(batch, columns, costs)
        for index in range(count):
            row = rows[start + index]
            best = _least(ranks, index)
            if names[best] == barred[row]:
                costs[index, best] = np.inf
                best = _least(ranks, index)
            out[row] = names[best]


@threads.kernel
def _least(ranks: Ints, row: int) -> int:
    least, place = np.int32(0x7FFFFFFF), np.int32(0)
    for column in range(ranks.shape[1]):
        least = min(least, ranks[row, column])
    for column in range(ranks.shape[1]):
        place = max(place, np.int32(column if ranks[row, column] == least else 0))
    return int(place)


@_summing_kernel
def _accept(vectors: Floats, entries: Floats, counts: Floats, labels: Ints, offers: Ints) -> float:
    """Move each vector to the entry that it was offered, if that lowers the total error."""
    gain = 0.0
    for row in range(len(vectors)):
        old, new = labels[row], offers[row]
        if counts[old] < 2 or old == new:
            continue
        saving = _distance(vectors, row, entries, old) * counts[old] / (counts[old] - 1)
        saving -= _distance(vectors, row, entries, new) * counts[new] / (counts[new] + 1)
        if saving > 0:
            labels[row], gain = new, gain + saving
            for entry, sign in ((old, -1), (new, 1)):
                counts[entry] += sign
                pull = np.float32(sign / counts[entry])
                for axis in range(vectors.shape[1]):
                    entries[entry, axis] += pull * (vectors[row, axis] - entries[entry, axis])
    return gain


@threads.kernel
def _hash(words: Ints, out: Ints) -> None:
    for row in range(len(words)):
        state = np.uint64(0)
        for axis in range(words.shape[1]):
            state = (state ^ state >> np.uint64(29) ^ words[row, axis]) * np.uint64(0x9E3779B97F4A7C15)
        out[row] = state
