"""Pseudo-counts [..., K] of a Dirichlet, and their information. K = 2 is the paper's Beta."""

import numpy as np
from scipy.special import digamma, entr, gammaln

from b3seg.arrays import Floats


def mean(counts: Floats) -> Floats:
    return counts / counts.sum(axis=-1, keepdims=True)


def entropy(counts: Floats) -> Floats:
    """[...]: differential entropy in nats (Eq. 14)."""
    counts = counts.astype(np.float64)  # its terms grow with the counts and all but cancel
    total = counts.sum(axis=-1)
    own = (gammaln(counts) - (counts - 1) * digamma(counts)).sum(axis=-1)
    return own - gammaln(total) + (total - counts.shape[-1]) * digamma(total)


def expected_gain(counts: Floats, visibility: Floats) -> Floats:
    """[..., N]: each splat's term of the EIG (Eq. 10 and 11), for views where it weighs `visibility`."""
    gain, seen = np.zeros(visibility.shape), np.nonzero(visibility)
    rows, places = np.unique(seen[-1], return_inverse=True)
    before = counts[rows].astype(np.float64)
    after = before[places] + mean(before)[places] * visibility[seen][:, None]
    gain[seen] = entropy(before)[places] - entropy(after)
    return gain


def predictive_entropy(counts: Floats) -> Floats:
    """[...]: the entropy of the label itself, in bits (Appendix E)."""
    return entr(mean(counts)).sum(axis=-1) / np.log(2)
