"""Selections from what a user knows: their corrections, and their own masks."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from b3seg.arrays import Bools
from b3seg.belief import Reading, Shot
from b3seg.camera import Camera
from b3seg.errors import InputError, NotFound
from b3seg.queries.single import Engine
from b3seg.request import Request
from b3seg.search import opening
from b3seg.search.correction import Correction
from b3seg.search.opening import Opening
from b3seg.selection import Selection
from b3seg.views.extent import surroundings


def added(engine: Engine, selection: Selection, piece: Selection | Request) -> Selection:
    if isinstance(piece, Request):
        near = _close_by(engine, selection, piece, adding=True) if piece.text else None
        piece = near if near and not selection.mask[near.rows].all() else engine.segment(piece)
    piece.check_scene(selection)
    return selection.corrected(add=piece.mask)


def subtracted(engine: Engine, selection: Selection, piece: Selection | Request) -> Selection:
    if isinstance(piece, Request):
        if piece.text is None:
            part: Selection | None = engine.segment(piece, Correction(selection.mask, adding=False))
            problem = "What lies there is no part of the selection."
        else:
            near = _close_by(engine, selection, piece, adding=False)
            part = near and near.with_looseness(0.8)  # or its fringe would stay behind
            problem = f'No part of the selection looks like "{piece.text}".'
        if part is None or not selection.mask[part.rows].any():
            raise NotFound(f"{problem} Click on the part to subtract.")
        piece = part
    piece.check_scene(selection)
    return selection.corrected(subtract=piece.mask)


def _close_by(engine: Engine, selection: Selection, request: Request, adding: bool) -> Selection | None:
    """Words are tried round the selection, where the hat is its hat."""
    if region := surroundings(engine.bearings.raster, selection.rows):
        with suppress(NotFound):
            return engine.segment(request, Correction(selection.mask, adding), region)
    return None


def looked_again(engine: Engine, selection: Selection, views: int, seed: int) -> Selection:
    up = engine.bearings.up() if selection.up is None else selection.up
    cameras = [view.camera for view in selection.views if view.used]
    first = opening.from_rows(selection.mask, cameras, engine.bearings.raster, up)
    most = views + len(list(first.readings)) - 1
    settings = replace(engine.settings, preset="default", max_views=most, target_accuracy=1)
    again = replace(engine.loop(up, seed), settings=settings).run(selection.name, first)
    # What the views have nothing against stays: they cannot judge what they do not see.
    inside, outside = again.counts.T
    joined = again | selection.without(np.flatnonzero((outside > inside) & ~again.mask))
    pins = selection.corrections
    return replace(joined, confidence=selection.confidence, views=again.views).corrected(
        add=pins > 0, subtract=pins < 0
    )


def lifted(engine: Engine, pairs: Iterator[tuple[Camera, Bools]], name: str) -> Selection:
    if (head := next(pairs, None)) is None:
        raise InputError("There is no mask. Give at least one pair of a camera and a mask.")
    bearings = engine.bearings
    fitted = ((bearings.fitted(camera), mask) for camera, mask in chain([head], pairs))
    readings = (Reading(Shot(bearings.raster.within(camera), camera), None, mask) for camera, mask in fitted)
    loop = replace(engine.loop(bearings.up(head[0]), 0), until=lambda: True)
    return loop.run(name, Opening(readings, 1.0, exact=True))
