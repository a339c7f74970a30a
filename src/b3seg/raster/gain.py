"""The kernel that turns a view's visibilities into its EIG: `posterior.expected_gain`, summed.

The entropy's terms grow with the counts and all but cancel. An expected update scales each of a splat's K
counts by the same r, so by Stirling's series the gain is (K - 1) / 2 log r, plus remainders that shrink.
"""

import math

from b3seg.arrays import Floats
from b3seg.threads import kernel


@kernel
def total_gain(counts: Floats, weights: Floats, visibility: Floats, scale: float) -> float:
    classes, gain = counts.shape[1], 0.0
    for i in range(len(counts)):
        if visibility[i] == 0 or weights[i] == 0:
            continue
        total = counts[i].sum()
        growth = scale * visibility[i] / total
        fall = 0.5 * (classes - 1) * math.log1p(growth)
        fall += _remainder(total * (1 + growth), classes) - _remainder(total, classes)
        for own in counts[i]:
            fall += _remainder(own, 1) - _remainder(own * (1 + growth), 1)
        gain += weights[i] * fall
    return gain


@kernel
def _remainder(a: float, k: float) -> float:
    """log Gamma(a) - (a - k) digamma(a) + a - (k - 1/2) log a, less its limit."""
    shift = 6 if a < 6 else 0  # from there on, four terms of each series are right to 1e-9
    inverse = 1 / (a + shift)
    square = inverse * inverse
    log_gamma = inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))
    digamma = square * (1 / 12 - square * (1 / 120 - square * (1 / 252 - square / 240)))
    series = log_gamma + (a - k) * digamma - 0.5 * (shift + k) * inverse
    if not shift:
        return series
    product, steps = 1.0, 0.0
    for j in range(6):
        product *= (a + j) * inverse
        steps += (k + j) / (a + j)
    return series - (k - 0.5) * math.log(a * inverse) - math.log(product) - steps
