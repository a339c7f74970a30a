"""The 256 values that stand for all of a scene's scales, or colours, or SH coefficients."""

import numpy as np

from b3seg import threads
from b3seg.arrays import Bytes, Floats, Ints

SIZE = 256
_BINS = 2048  # of equal width, and as many again by rank, which outliers cannot stretch
_RARITY = 0.3  # A value weighs density ** -this, which spares entries for the rare extremes.
_WINDOW = 4  # bins on each side, for the density


def quantise(values: Floats, growth: float = 0.0) -> tuple[Floats, Bytes]:
    """An ascending codebook [256] for finite float32 `values`, and the index of each one's nearest entry.

    Args:
        growth: An error at the value v counts exp(growth * v) times.
    """
    flat = np.ascontiguousarray(values).reshape(-1)
    entries = _entries(np.sort(flat), growth) if len(flat) else np.zeros(1)
    codebook = np.pad(entries, (0, SIZE - len(entries)), "edge").astype(np.float32)
    borders = (codebook[:-1].astype(np.float64) + codebook[1:]) / 2
    indices = np.empty(len(flat), np.uint8)
    threads.run(lambda part: _nearest(flat[part], borders, indices[part]), threads.slices(len(flat)))
    return codebook, indices.reshape(values.shape)


def _entries(ordered: Floats, growth: float) -> Floats:
    changes = ordered[1:] != ordered[:-1]
    if np.count_nonzero(changes) < 2 * _BINS:  # Values that came from a codebook are kept exactly.
        starts = np.append(0, np.flatnonzero(changes) + 1)
    else:
        even = np.linspace(ordered[0], ordered[-1], _BINS, endpoint=False, dtype=np.float32)
        odds = np.geomspace(1 / len(ordered), len(ordered), _BINS)
        edges = np.append(even, ordered[(odds / (1 + odds) * (len(ordered) - 0.5)).astype(np.intp)])
        starts = np.unique(np.searchsorted(ordered, edges))
    counts = np.diff(starts, append=len(ordered))
    centres = np.add.reduceat(ordered, starts, dtype=np.float64) / counts
    if len(centres) <= SIZE:
        return centres
    left, right = (
        np.clip(np.arange(len(centres)) + step, 0, len(centres) - 1) for step in (-_WINDOW, _WINDOW)
    )
    density = (starts[right] - starts[left]) / (centres[right] - centres[left])
    weights = counts * density**-_RARITY * np.exp(growth * (centres - centres[-1]))
    groups = best_groups(centres, weights, SIZE)
    return np.add.reduceat(weights * centres, groups) / np.add.reduceat(weights, groups)


@threads.kernel
def best_groups(values: Floats, weights: Floats, count: int) -> Ints:
    """Where each of `count` runs of ascending `values` starts, for the least weighted squared error."""
    size = len(values)
    mass, first, second = np.zeros(size + 1), np.zeros(size + 1), np.zeros(size + 1)
    for index in range(size):
        mass[index + 1] = mass[index] + weights[index]
        first[index + 1] = first[index] + weights[index] * values[index]
        second[index + 1] = second[index] + weights[index] * values[index] ** 2
    # cuts[k, end]: where the last of k runs over values[:end] starts. It rises with both k and end.
    cuts, errors = np.zeros((count + 1, size + 1), np.int32), np.full((count + 1, size + 1), np.inf)
    errors[0, 0] = 0
    for runs in range(1, count + 1):
        latest = size - 1 if runs > 1 else 0
        for end in range(size, runs - 1, -1):
            latest = min(latest, end - 1)
            for start in range(min(max(cuts[runs - 1, end], runs - 1), latest), latest + 1):
                mean_part = (first[end] - first[start]) ** 2 / max(mass[end] - mass[start], 1e-300)
                error = errors[runs - 1, start] + second[end] - second[start] - mean_part
                if error < errors[runs, end]:
                    errors[runs, end], cuts[runs, end] = error, start
            latest = cuts[runs, end]
    starts, end = np.empty(count, np.int64), size
    for runs in range(count, 0, -1):
        end = starts[runs - 1] = cuts[runs, end]
    return starts


@threads.kernel
def _nearest(values: Floats, borders: Floats, out: Bytes) -> None:
    for row in range(len(values)):
        index = 0
        for step in (128, 64, 32, 16, 8, 4, 2, 1):
            index += step * (values[row] > borders[np.uint64(index + step - 1)])
        out[row] = index
