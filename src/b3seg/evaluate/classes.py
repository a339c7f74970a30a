"""The 3D-OVS protocol, in which all prompts compete for each pixel."""

from collections.abc import Mapping
from statistics import fmean

import numpy as np
from scipy import ndimage

from b3seg import InputError, Selection
from b3seg.arrays import Floats, Ints
from b3seg.evaluate.benchmark import Benchmark
from b3seg.evaluate.metrics import Score, ScoredView, iou


def score_classes(benchmark: Benchmark, found: Mapping[str, Selection]) -> tuple[dict[str, Score], float]:
    """Each prompt's score and the pixel accuracy, when every pixel goes to one of the found prompts.

    Args:
        found: Selections that share no splat, as from `segment_many`. A prompt that is absent scores 0.
    """
    if benchmark.protocol != "3D-OVS":
        raise InputError(f"{benchmark.folder} is not a 3D-OVS folder. Score each prompt with `score`.")
    for selection in found.values():
        selection.check_scene(benchmark.scene)
    truths = {prompt: benchmark.masks(prompt) for prompt in (*benchmark.prompts, *found)}  # refuses strangers
    views: dict[str, dict[str, ScoredView]] = {prompt: {} for prompt in truths}
    accuracies = []
    for view, example in truths[benchmark.prompts[0]].items():
        camera = benchmark.camera(view, example)
        frame, masks = benchmark.rasteriser.frame(camera), {}
        if found:
            winners = pixel_classes(np.dstack([frame.blend(each.probability) for each in found.values()]))
            masks = {prompt: winners == index for index, prompt in enumerate(found)}
        image, right = frame.picture().pixels(), np.ones_like(example)
        for prompt in truths:
            truth, mask = truths[prompt][view], masks.get(prompt, np.zeros_like(example))
            views[prompt][view] = ScoredView(camera, image, truth, mask, {"miou": iou(mask, truth)})
            right &= mask == truth
        accuracies.append(100 * float(right.mean()))
    return {prompt: Score.of(each) for prompt, each in views.items()}, fmean(accuracies)


def pixel_classes(weights: Floats) -> Ints:
    """[H, W]: the argmax of weights [H, W, C]. A tied or empty pixel follows the nearest clear one."""
    winners = weights.argmax(axis=2)
    tied = np.count_nonzero(weights == weights.max(axis=2, keepdims=True), axis=2) > 1
    if tied.all():
        return winners
    return winners[tuple(ndimage.distance_transform_edt(tied, return_distances=False, return_indices=True))]
