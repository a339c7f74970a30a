"""Boxes, inner points and overlaps of 2D masks."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from b3seg.arrays import Bools, Bytes, Floats, Ints
from b3seg.vision.cue import Box, Point


def shrunk(image: Floats | Bools, factor: int) -> Floats:
    """The mean of each `factor` x `factor` block of [..., H, W]."""
    rows = sum(image[..., i::factor, :].astype(np.float32) for i in range(factor))
    return np.sum([rows[..., i::factor] for i in range(factor)], axis=0) / factor**2  # type: ignore[index]


def box_of(mask: Bools, scale: float = 1) -> Box:
    xs, ys = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    return (
        float(xs[0] * scale),
        float(ys[0] * scale),
        float((xs[-1] + 1) * scale),
        float((ys[-1] + 1) * scale),
    )


def box_overlap(a: Box, b: Box) -> float:
    both = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return both / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - both)


def square_round(box: Box, margin: float) -> Box:
    x, y, half = (
        (box[0] + box[2]) / 2,
        (box[1] + box[3]) / 2,
        margin * max(box[2] - box[0], box[3] - box[1]) / 2,
    )
    return x - half, y - half, x + half, y + half


def pieces(mask: Bools, least: float) -> list[Bools]:
    """The connected parts that hold at least that share of the largest one's area, largest first."""
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    areas = np.bincount(labels.ravel(), minlength=count + 1)[1:]
    return [labels == i + 1 for i in np.argsort(-areas, kind="stable") if areas[i] >= least * areas.max()]


def inner_points(mask: Bools, count: int, scale: float = 1) -> list[Point]:
    """The deepest point, then up to `count - 1` more that are both deep and far from the others."""
    depth = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    ys, xs = np.nonzero(depth >= max(1, 0.25 * depth.max()))
    depth, apart, points = depth[ys, xs], np.full(len(xs), 1e6), list[Point]()
    while len(points) < min(count, len(xs)):
        best = np.argmax(depth * apart)
        points.append(((xs[best] + 0.5) * scale, (ys[best] + 0.5) * scale))
        apart = np.minimum(apart, np.hypot(xs - xs[best], ys - ys[best]))
    return points


def shared(a: Bools, b: Bools) -> Ints:
    """[A, B]: the cells that each pair of masks has in common. BLAS would fight the lanes for threads."""
    words = []
    for masks in (a, b):
        bits = np.packbits(masks.reshape(len(masks), math.prod(a.shape[1:])), axis=1)
        words.append(np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64))
    return np.bitwise_count(words[0][:, None] & words[1]).sum(axis=2, dtype=np.int32)


def overlaps(a: Bools, b: Bools) -> Floats:
    """[A, B]: the IoU of each pair of masks."""
    both, (own, other) = shared(a, b), (np.count_nonzero(masks, axis=(1, 2)) for masks in (a, b))
    return both / np.maximum(own[:, None] + other - both, 1)


def resized(image: NDArray[Any], width: int, height: int, box: Box | None = None) -> NDArray[Any]:
    """A uint8 colour or float32 grey picture, or a window of it, on another grid. Outside it all is zero."""
    picture = Image.fromarray(image)
    if box is not None:
        picture = picture.crop((round(box[0]), round(box[1]), round(box[2]), round(box[3])))
    return np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))


def cut_out(image: Bytes, mask: Bools, size: int, shade: int = 128) -> Bytes:
    """A masked thing alone on a shade of grey, filling a square picture."""
    box = square_round(box_of(mask), 1.15)
    alpha = resized(mask.astype(np.float32), size, size, box)[..., None]
    return (alpha * resized(image, size, size, box) + (1 - alpha) * shade).astype(np.uint8)


def edge_share(mask: Bools) -> float:
    """How much of the picture's border a mask touches."""
    return float(np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean())


def hottest(heat: Floats, level: float) -> Bools:
    """The connected patch above a level that holds the peak."""
    return ndimage.binary_propagation(heat == heat.max(), np.ones((3, 3), bool), mask=heat > level)


def peaks(heat: Floats, level: float, count: int, scale: float = 1) -> list[Point]:
    """Up to `count` high points above a level, a seventh of the picture apart."""
    left, gap, points = heat.copy(), len(heat) // 7, list[Point]()
    while len(points) < count and left.max() > level:
        y, x = np.unravel_index(left.argmax(), left.shape)
        points.append(((int(x) + 0.5) * scale, (int(y) + 0.5) * scale))
        left[max(y - gap, 0) : y + gap + 1, max(x - gap, 0) : x + gap + 1] = -np.inf
    return points


def distinct(masks: Bools, order: Iterable[int], overlap: float) -> list[int]:
    """Those of the masks, taken in order, that overlap no earlier one by that much."""
    table, kept = overlaps(masks, masks), list[int]()
    for index in order:
        if table[index, kept].max(initial=0) < overlap:
            kept.append(int(index))
    return kept


def sprawls(mask: Bools) -> bool:
    """Whether a mask runs out of the picture on most sides, as a floor or a wall does."""
    return edge_share(mask) > 0.35


def nested(masks: Bools, larger: float = 1.2) -> Bools:
    """[M, M]: whether mask i is a part of the clearly larger mask j."""
    areas = (both := shared(masks, masks)).diagonal()
    return (both > 0.85 * areas[:, None]) & (areas > larger * areas[:, None])


def in_front(mask: Bools, depth: Floats, focal: float) -> Bools:
    """A mask without the far background that it took in, as between leaves or spokes."""
    own = depth[mask & np.isfinite(depth)]
    if not len(own):
        return mask
    middle, back = np.quantile(own, [0.5, 0.75])
    step = 0.4 * np.sqrt(len(own)) * middle / focal
    nearest = ndimage.minimum_filter(np.where(mask, depth, np.inf), 25)
    return mask & ~(np.isfinite(depth) & (depth > np.maximum(back, nearest) + step))


def grown(mask: Bools, reach: int) -> Bools:
    """Dilated by a square that reaches so many cells each way, along every axis."""
    for axis in range(mask.ndim):
        mask, done = np.swapaxes(mask, 0, axis), 0
        while done < reach:  # shifts that double are several times quicker than a running maximum
            step, before, mask = min(done + 1, reach - done), mask, mask.copy(order="K")
            mask[step:] |= before[:-step]
            mask[:-step] |= before[step:]
            done += step
        mask = np.swapaxes(mask, 0, axis)
    return mask


def holes(mask: Bools) -> Bools:
    """What a mask surrounds without holding it."""
    labels = ndimage.label(np.pad(~mask, 1, constant_values=True))[0][1:-1, 1:-1]
    return labels > 1
