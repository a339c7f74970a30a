"""How well a selection matches the truth. Every figure is in per cent."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy import ndimage

from b3seg import Camera, Rasteriser
from b3seg.arrays import Bools, Bytes, Floats
from b3seg.evaluate.benchmark import Benchmark

TITLES = {
    "miou": "mIoU",
    "mbiou": "mBIoU",
    "iou3d": "3D IoU",
    "residue": "Residue",
    "spill": "Spill",
    "accuracy": "Accuracy",
}


@dataclass(frozen=True, eq=False, repr=False)
class ScoredView:
    """One labelled view of one prompt."""

    camera: Camera
    image: Bytes  # [H, W, 3], the whole scene
    truth: Bools  # [H, W]
    rendered: Bools  # [H, W], the prediction
    figures: Mapping[str, float]


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    figures: Mapping[str, float]  # miou; mbiou unless classes compete; with labels iou3d, residue and spill
    views: Mapping[str, ScoredView]

    @classmethod
    def of(cls, views: Mapping[str, ScoredView]) -> "Score":
        return cls(means(view.figures for view in views.values()), views)


def score(benchmark: Benchmark, prompt: str, selected: Bools) -> Score:
    """Score the selected splats [N] over the prompt's labelled views, each prompt on its own.

    A pixel is predicted if they have over half of its blending weight. For 3D-OVS, see `score_classes`.
    """
    masks, truth, whole = benchmark.masks(prompt), benchmark.truth(prompt), benchmark.rasteriser
    if truth is not None:
        remainder, cut_out = (whole.subset(np.flatnonzero(rows)) for rows in (~selected, selected))
    views = {}
    for view, mask in masks.items():
        camera = benchmark.camera(view, mask)
        frame = whole.frame(camera)
        picture = frame.picture(selected)
        rendered = picture.values > 0.5
        figures = {"miou": iou(rendered, mask), "mbiou": boundary_iou(rendered, mask)}
        if truth is not None:
            before = frame.blend(truth).sum(dtype=np.float64)
            after, _ = blending_weights(remainder, camera, truth[~selected])
            own, other = blending_weights(cut_out, camera, truth[selected])
            figures |= {
                "iou3d": iou(selected, truth, benchmark.scene.opacities),
                "residue": per_cent(after, float(before)),
                "spill": per_cent(other, own + other),
            }
        views[view] = ScoredView(camera, picture.pixels(), mask, rendered, figures)
    return Score.of(views)


def means(rows: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """The mean of each figure."""
    table = list(rows)
    return {name: fmean(row[name] for row in table) for name in table[0]}


def per_cent(part: float, whole: float) -> float:
    """Zero where there is no whole: an empty selection spills nothing."""
    return 100 * part / whole if whole else 0.0


def iou(first: Bools, second: Bools, weights: Floats | None = None) -> float:
    """Intersection over union of two masks of one shape, each element counting for its weight."""
    both, either = (
        float(np.count_nonzero(mask) if weights is None else weights[mask].sum(dtype=np.float64))
        for mask in (first & second, first | second)
    )
    return per_cent(both, either)


def boundary_iou(first: Bools, second: Bools) -> float:
    return iou(inner_band(first), inner_band(second))


def inner_band(mask: Bools) -> Bools:
    """LERF-Mask's boundary: what an erosion by 2% of the image diagonal takes from a mask [H, W]."""
    reach = max(1, round(0.02 * math.hypot(*mask.shape)))
    # A running minimum along each axis erodes by a square at a cost that does not grow with its side.
    return mask & ~ndimage.minimum_filter(mask, 2 * reach + 1, mode="constant", cval=0)


def blending_weights(part: Rasteriser, camera: Camera, marked: Bools) -> tuple[float, float]:
    """The total blending weight in one view of the marked splats [N], and of the others."""
    image = part.frame(camera).blend(np.stack([marked, ~marked], axis=1))
    return float(image[..., 0].sum(dtype=np.float64)), float(image[..., 1].sum(dtype=np.float64))
