"""Smoothing, growing, filling and comparing of small square pictures."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from b3seg.arrays import Bools, Floats


def blurred(image: Floats, known: Bools | Floats, sigma: float) -> Floats:
    """A Gaussian mean of the known pixels of [H, W, C]; the plain mean of them where none is in reach."""
    weights = known[..., None].astype(np.float32)
    stack = np.concatenate([image * weights, weights], axis=2, dtype=np.float32)
    stack += 1e-5 * stack.sum(axis=(0, 1)) / max(float(weights.sum()), 1e-9) + 1e-20
    if sigma < 3:
        stack = ndimage.gaussian_filter(stack, sigma, truncate=3, axes=(0, 1))
    else:
        for _ in range(3):
            stack = ndimage.uniform_filter(stack, 2 * round(sigma - 0.5) + 1, axes=(0, 1))
    return stack[..., :-1] / np.maximum(stack[..., -1:], 1e-20)


def membrane(image: Floats, known: Bools) -> Floats:
    """[H, W, C] with its unknown pixels spanned smoothly: Laplace's equation, solved coarse to fine."""
    if known.all() or not known.any():
        return image
    height, width, channels = image.shape
    weights = known[..., None].astype(np.float32)
    stack = np.pad(
        np.concatenate([image * weights, weights], axis=2), ((0, height % 2), (0, width % 2), (0, 0))
    )
    sums = stack[::2, ::2] + stack[1::2, ::2] + stack[::2, 1::2] + stack[1::2, 1::2]
    coarse = membrane(sums[..., :channels] / sums[..., channels:].clip(1), sums[..., channels] > 0)
    filled = np.where(known[..., None], image, coarse.repeat(2, axis=0).repeat(2, axis=1)[:height, :width])
    for _ in range(6 if height > 64 else 24):
        wide = np.pad(filled, ((1, 1), (1, 1), (0, 0)), "edge")
        mean = (wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:] + filled) / 5
        filled += (mean - filled) * (1 - weights)
    return filled


def rarity(colours: Floats, palette: Floats, share: float) -> Floats:
    """For colours [..., C], the distance within which that share of a palette [M, C] lies."""
    return np.asarray(KDTree(palette).query(colours, [int(share * len(palette)) + 1])[0])[..., 0]


def distance_to(mask: Bools) -> Floats:
    """In pixels; infinite if the mask is empty."""
    return np.asarray(ndimage.distance_transform_edt(~mask)) if mask.any() else np.full(mask.shape, np.inf)


def grown(mask: Bools, pixels: float) -> Bools:
    return distance_to(mask) <= pixels


def closed(mask: Bools, pixels: float) -> Bools:
    """With narrow gaps bridged and islands filled."""
    return ~grown(~ndimage.binary_fill_holes(grown(mask, pixels)), pixels) | mask


def joined(mask: Bools, seeds: Bools) -> Bools:
    """The parts of a mask that touch the seeds."""
    labels = ndimage.label(mask)[0]
    return mask & np.isin(labels, labels[seeds & mask])
