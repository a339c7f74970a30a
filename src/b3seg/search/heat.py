"""The text model's heat map in a close look: where it points SAM, and which masks fit it."""

import numpy as np

from b3seg.arrays import Floats
from b3seg.masks import shapes
from b3seg.search.glance import Glance
from b3seg.search.words import Words
from b3seg.vision.cue import STRIDE, Cue, Masks


def centred_heat(glance: Glance, words: Words) -> Floats:
    """From just over 0 to 1, on the grid of SAM's masks."""
    heat = glance.heat(words.phrase)
    if words.part:
        heat = np.minimum(glance.heat(words.focus), 1.5 * heat)  # the part, on its owner
    # The place that led here is in the middle, and a second instance may be at the side.
    offsets = np.indices(heat.shape) / len(heat) - 0.5
    heat = (heat * np.exp(-2.5 * (offsets**2).sum(axis=0))).clip(0) + 1e-6
    return heat / heat.max()


def heat_fit(masks: Masks, heat: Floats, person: bool) -> Floats:
    """[M] log-odds: a mask should hold the heat, and not be a warm object joined to a cold one."""
    small = masks.logits > 0
    flat = small.reshape(len(masks), -1).astype(np.float32)
    areas, held = flat.sum(axis=1), flat @ heat.ravel()
    caught = flat @ heat.ravel() ** 2 / (heat**2).sum()
    warmth = held / areas
    if person:  # only the face is warm, and a picture round it crops the body
        return (
            np.log(caught + 0.02) + np.log(areas) + 9 * np.sqrt([shapes.edge_share(mask) for mask in small])
        )
    # [i, j]: what mask j has beyond its part i.
    extra = np.maximum(areas - shapes.shared(small, small), 1)
    extra_warmth = (held - np.einsum("ip,jp->ij", flat * heat.ravel(), flat)) / extra
    cold = 1 - (extra_warmth / (warmth[:, None] + 0.05)).clip(0, 1)
    part = ((masks.finish - 0.65) / 0.25).clip(0, 1) * warmth / warmth.max()
    padding = (shapes.nested(small) * part[:, None] * cold * np.minimum(3 * extra / areas, 1)).max(axis=0)
    excess = np.maximum(np.log(areas / (2 * (heat > 0.5).sum())), 0)
    return np.log(caught + 0.02) + 0.5 * warmth + 0.6 * np.log(warmth + 0.02) - 2.8 * padding - 0.4 * excess


def heat_cues(heat: Floats) -> list[Cue]:
    points = shapes.peaks(heat, 0.3, 4, STRIDE)
    middle = len(heat) * STRIDE / 2
    cues = [Cue([point]) for point in [*points, (middle, middle)]]
    cues += [Cue(points[:1], box=shapes.box_of(shapes.hottest(heat, level), STRIDE)) for level in (0.3, 0.6)]
    return [*cues, Cue(points[:3])] if len(points) > 1 else cues
