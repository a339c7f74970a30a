"""Opacity, base colour and size, to and from the plain values that many formats store."""

import numpy as np

from b3seg.arrays import Bytes, Floats
from b3seg.splats import SH_C0, Splats


def logit(opacities: Floats) -> Floats:
    clamped = np.clip(opacities.astype(np.float64), 0, 1)
    with np.errstate(divide="ignore"):
        return np.log(clamped / (1 - clamped)).astype(np.float32)


def sigmoid(logits: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits))


BYTE_LOGITS = logit(np.arange(256) / 255)
BYTE_SH_DC = ((np.arange(256) / 255 - 0.5) / SH_C0).astype(np.float32)


def nearest_bytes(values: Floats) -> Bytes:
    return (values + 0.5).clip(0, 255).astype(np.uint8)


def rgba(splats: Splats) -> Bytes:
    """[N, 4]: base colour and opacity."""
    colours = nearest_bytes(splats.sh_dc * (255 * SH_C0) + 127.5)
    return np.column_stack([colours, nearest_bytes(255 * sigmoid(splats.opacity_logits))])


def fill_from_rgba(splats: Splats, rows: slice, colours: Bytes) -> None:
    for channel in range(3):
        splats.sh_dc[rows, channel] = BYTE_SH_DC.take(colours[:, channel])
    splats.opacity_logits[rows] = BYTE_LOGITS.take(colours[:, 3])


def log(scales: Floats) -> Floats:
    """Taken in float64, so that machines agree on the float32 result, which is hashed."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(np.abs(scales), dtype=np.float64).astype(np.float32)
