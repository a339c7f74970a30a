"""The thing that everything lies on: a floor, a wall, a table top that fills the picture."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from b3seg.arrays import Bools
from b3seg.masks import shapes
from b3seg.masks.objectness import Relief
from b3seg.masks.proposals import KINDRED, outline
from b3seg.search.look import Look
from b3seg.search.words import Words
from b3seg.vision.cue import STRIDE, Cue, Masks

if TYPE_CHECKING:
    from b3seg.vision.sam import Sam, SamImage
    from b3seg.vision.siglip import Siglip

ALLOWANCE = 4.5  # logits: a surface is never a picture's subject, so the text model is cool towards it
MOST_THINGS = 12
LEAST_AREA = 0.12  # of all that the picture shows


def backdrop(relief: Relief, silhouettes: Bools, words: Words, sam: Sam, siglip: Siglip) -> Look | None:
    """The large surfaces of a wide view, ranked by the words."""
    seen = sam.look(relief.image)
    surfaces = [
        _cleared(seen, _redrawn(seen, faces), silhouettes) for faces in _surfaces(seen, relief.alpha > 0.5)
    ]
    if not surfaces:
        return None
    masks = Masks.join(surfaces)
    vectors = siglip.embed(
        [shapes.cut_out(relief.image, masks.full(i), siglip.size) for i in range(len(masks))]
    )
    own, rival = siglip.logits(vectors, words.phrase), siglip.logits(vectors, words.surfaces).max(axis=1)
    scores = own + 0.5 * (own - rival) + np.log((masks.logits > 0).mean(axis=(1, 2)))
    best = scores.argmax()
    # The allowance is lost if it looks much more like some other kind of surface.
    return Look.ranked(
        relief, masks, scores, float(own[best] + ALLOWANCE - max(0, rival[best] - own[best] - 3))
    )


def _surfaces(seen: SamImage, solid: Bools) -> list[Bools]:
    """Large masks from a grid of points, each joined with those that look like it: a seat and its back."""
    grid = (np.linspace(0.1, 0.9, 4) * len(solid)).astype(int)
    cues = [Cue([((x + 0.5) * STRIDE, (y + 0.5) * STRIDE)]) for x in grid for y in grid if solid[y, x]]
    if not cues:
        return []
    masks = seen.masks(cues)
    small = masks.logits > 0
    areas = (small & solid).sum(axis=(1, 2))
    large = (
        (areas > 0.4 * LEAST_AREA * solid.sum())
        & (areas > 0.8 * small.sum(axis=(1, 2)))
        & (masks.finish > 0.7)
    )
    faces = small[shapes.distinct(small, [i for i in np.argsort(-masks.finish) if large[i]], 0.7)]
    if not len(faces):
        return []
    looks = seen.looks(faces)
    groups = np.array([faces[looks @ look > KINDRED].any(axis=0) for look in looks])
    groups = groups[shapes.distinct(groups, np.argsort(-groups.sum(axis=(1, 2))), 0.7)[:4]]
    return [group for group in groups if group.sum() > LEAST_AREA * solid.sum()]


def _redrawn(seen: SamImage, faces: Bools) -> Masks:
    """The faces, and the seams between them if SAM will take them as one."""
    one = seen.masks([Cue(shapes.inner_points(faces, 8, STRIDE))], single=True)
    logits = np.where(faces, np.float32(2), np.float32(-2))[None]
    agrees = shapes.overlaps(one.logits > 0, faces[None])[0, 0] > 0.6
    return Masks(np.maximum(one.logits, logits) if agrees else logits, one.quality)


def _cleared(seen: SamImage, surface: Masks, silhouettes: Bools) -> Masks:
    """A surface without the things on it. Its mask has holes for those, but often only for a part of each."""
    face = surface.logits[0] > 0
    holes = shapes.pieces(shapes.holes(face), 0.01)[:MOST_THINGS]
    found = [seen.masks([Cue(shapes.inner_points(hole, 2, STRIDE)) for hole in holes])] if holes else []
    if len(silhouettes):
        found.append(seen.masks([outline(shape) for shape in silhouettes[:MOST_THINGS]], single=True))
    if not found:
        return surface
    things = Masks.join(found)
    small = things.logits > 0
    foreign = seen.looks(small) @ seen.looks(face[None])[0] < KINDRED
    lying = things.logits[foreign & (things.finish > 0.75) & (small.sum(axis=(1, 2)) < 0.25 * face.sum())]
    return Masks(np.minimum(surface.logits, -lying.max(axis=0, initial=-99)), surface.quality)
