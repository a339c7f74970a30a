"""The first mask from a user's box."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from b3seg.belief import Reading, Shot
from b3seg.camera import Camera
from b3seg.masks import shapes
from b3seg.masks.objectness import BACKDROP, scattered
from b3seg.raster import Rasteriser
from b3seg.vision.cue import SIZE, STRIDE, Box, Cue, Masks

if TYPE_CHECKING:
    from b3seg.vision.sam import Sam

MARGIN = 1.7


def window_round(box: Box, camera: Camera) -> Camera:
    """A square window, moved and if need be squeezed so that it shows nothing that the user did not see."""
    x0, y0, x1, y1 = box
    width, height = min(max(x1 - x0, 32), camera.width), min(max(y1 - y0, 32), camera.height)
    left = min(max((x0 + x1 - width) / 2, 0), camera.width - width)
    top = min(max((y0 + y1 - height) / 2, 0), camera.height - height)
    return camera.cropped((left, top, left + width, top + height), SIZE, SIZE)


def boxed(raster: Rasteriser, camera: Camera, cue: Cue, sam: Sam) -> Reading:
    """The well-drawn mask that fills the box best and obeys the clicks."""
    assert cue.box is not None
    corners = np.array([cue.box[:2], cue.box[2:], *cue.on])
    bounds = (*corners.min(axis=0), *corners.max(axis=0))
    window = window_round(shapes.square_round(bounds, MARGIN), camera)
    shot = Shot(raster.within(window), window)
    cue, picture = cue.moved(camera, shot.camera), shot.frame.picture()
    assert cue.box is not None
    image = picture.pixels(BACKDROP)
    seen = sam.look(image)
    rough = Masks.join([seen.masks([cue], single=True), seen.masks([cue])])
    solid = shapes.shrunk(picture.alpha, STRIDE) > 0.5
    frame = np.zeros_like(solid)
    x0, y0, x1, y1 = np.clip(cue.box, 0, None) / STRIDE
    frame[int(y0) : int(np.ceil(y1)), int(x0) : int(np.ceil(x1))] = True
    blobs = [(logits > level) & frame for logits in rough.logits for level in (0, -2.5)]
    blobs = [blob for blob in [*blobs, frame & solid] if blob.any()]
    cues = [replace(cue, on=[*cue.on, *shapes.inner_points(blob, 5, STRIDE)]) for blob in blobs]
    masks = Masks.join([rough, seen.masks(cues, single=True)]) if cues else rough
    masks = masks.take(np.flatnonzero(((masks.logits > 0) & solid).any(axis=(1, 2))))
    if not len(masks):
        return Reading(shot, image, None)
    small = masks.logits > 0
    boxes = [shapes.box_of(np.any(shapes.pieces(mask, 0.005), axis=0), STRIDE) for mask in small]
    scores = (
        5 * masks.obeying(cue)
        + 2 * np.array([shapes.box_overlap(box, cue.box) for box in boxes])
        + 2 * masks.finish
        + 0.5 * shapes.overlaps(small, small).mean(axis=1)
        + (small & frame & solid).sum(axis=(1, 2)) / frame.sum()
        - 0.3 * scattered(masks)
    )
    best = int(scores.argmax())
    return Reading(
        shot,
        image,
        shapes.in_front(masks.full(best), picture.depth, shot.camera.fx),
        trust=float(masks.finish[best]),
    )
