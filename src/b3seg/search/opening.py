"""The first masks of a run, from whatever the user gave."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from b3seg import geometry
from b3seg.arrays import Bools, Floats, Ints
from b3seg.belief import Reading, Shot
from b3seg.camera import Camera, perpendicular, unit
from b3seg.errors import InputError, NotFound
from b3seg.geometry import Ball
from b3seg.masks import shapes
from b3seg.masks.box import boxed, window_round
from b3seg.masks.objectness import BACKDROP
from b3seg.raster import Rasteriser
from b3seg.search import finder
from b3seg.search.clicks import ClickLooker
from b3seg.search.correction import Correction
from b3seg.search.instances import Instances, count_others
from b3seg.search.look import Look
from b3seg.search.naming import WordLooker
from b3seg.search.survey import Survey
from b3seg.search.weigh import MARGIN, second_looks, verdict, widened
from b3seg.search.words import Words
from b3seg.views.vantage import Place, ring
from b3seg.vision.cue import SIZE, Cue, Masks

if TYPE_CHECKING:
    from b3seg.vision.sam import Sam
    from b3seg.vision.siglip import Siglip

DETECTOR_VIEWS = 24
DETECTOR_SIZE = 1024


@dataclass(frozen=True, eq=False)
class Opening:
    readings: Iterable[Reading]
    confidence: float  # that this is what was asked for, 0..1
    rivals: tuple[list[Reading], ...] = ()  # smaller and larger readings, smallest first
    whole: bool = False  # a whole object is meant, and nothing says where it ends
    exact: bool = False  # the user has said where it ends
    single: bool = False  # one thing is meant
    rough: bool = False  # only something to show while the proper one is worked out
    count_others: Callable[[Ints], int] | None = None  # given the object's rows


def from_words(
    text: str,
    camera: Camera | None,
    survey: Survey,
    sam: Sam,
    siglip: Siglip,
    correction: Correction | None = None,
) -> Opening:
    words = Words(text, siglip)
    match = finder.find(WordLooker(words, survey, sam, siglip, correction), camera)
    others = (
        None if words.plural else partial(count_others, match.snapshots, words, survey.layout.raster.means)
    )
    first = replace(from_match(match, words), count_others=others)
    return replace(first, whole=False, exact=True) if correction else first


def of_instances(
    text: str, camera: Camera | None, survey: Survey, sam: Sam, siglip: Siglip
) -> tuple[Opening, Instances]:
    """The best match, and the search for the others."""
    looker = WordLooker(Words(text, siglip, one=True), survey, sam, siglip)
    match = finder.find(looker, camera)
    others = Instances(looker, chain.from_iterable(survey.rounds(camera, siglip)), match.presence)
    return from_match(match, looker.words), others


def from_match(match: finder.Match, words: Words) -> Opening:
    readings, rivals = verdict(match.looks, match.looks)
    return Opening(readings, finder.confidence(match.presence), rivals, not words.part, single=words.single)


def from_rows(mask: Bools, cameras: Sequence[Camera], raster: Rasteriser, up: Floats) -> Opening:
    """A selection as it stands, pictured from the first few of its cameras or else from its best side."""
    points = raster.means[mask & (raster.reach >= 0)]
    if not len(points):
        raise InputError("The selection is empty, so there is nothing to look at. Select some splats first.")
    ball = geometry.enclosing_most(points[:: max(1, len(points) // 3000)], 0.97, slack=2)
    place = Place(raster, Ball(ball.centre, MARGIN * max(ball.radius, float(np.median(raster.reach[mask])))))
    sides = unit([camera.position - ball.centre for camera in cameras[:3]] or ring(up, perpendicular(up)))
    readings = []
    for side in sides if cameras else sides[[place.gains(sides, up).argmax()]]:
        shot = place.shot(side, up, SIZE)
        picture = shot.frame.picture(mask[shot.raster.rows])
        readings.append(Reading(shot, picture.pixels(BACKDROP), picture.values > 0.5))
    return Opening(readings, 1.0)


def from_detector(
    read: Callable[[Shot], Reading], text: str, camera: Camera | None, survey: Survey
) -> Opening:
    """The given view, or failing that the first view of the survey in which something is detected."""

    def shots() -> Iterable[Shot]:
        if camera is not None:
            yield Shot(
                survey.layout.raster, camera.fitted(min(max(camera.width, camera.height), DETECTOR_SIZE))
            )
        for shot in islice(survey.shots(), DETECTOR_VIEWS):
            yield Shot(shot.raster, shot.camera.resized(SIZE, SIZE))

    for shot in shots():
        if (reading := read(shot)).used:
            return Opening([reading], reading.trust)
    raise NotFound(finder.not_found_message(text))


def from_pointing(
    cue: Cue | None,
    mask: Bools | None,
    camera: Camera,
    survey: Survey,
    sam: Sam,
    correction: Correction | None,
) -> Iterator[Opening]:
    """The last is the proper one."""
    if mask is not None:
        yield _from_mask(mask, camera, survey.layout.raster)
        return
    assert cue is not None
    firsts = (
        [_from_box(cue, camera, survey.layout.raster, sam)]
        if cue.box
        else _from_clicks(ClickLooker(cue, camera, survey, sam, correction))
    )
    for first in firsts:
        if cue.off and not first.rough:
            first = replace(
                first, readings=[_ruling_out(next(iter(first.readings)), cue, camera, sam)], exact=True
            )
        yield first


def _ruling_out(reading: Reading, cue: Cue, camera: Camera, sam: Sam) -> Reading:
    """A reading without the things under the not-clicks, each as large as it can be without a click."""
    assert reading.mask is not None and reading.image is not None
    cue, seen = cue.moved(camera, reading.shot.camera), sam.look(reading.image)
    ruled_out, area = np.zeros_like(reading.mask), reading.mask.sum()
    for point in cue.off:
        things = Masks.join([seen.masks([Cue([point])]), seen.masks([Cue([point], cue.on)], single=True)])
        options = [
            things.full(int(index))
            for index in np.flatnonzero(things.obeying(Cue(off=cue.on)) == len(cue.on))
        ]
        options = [thing for thing in options if (thing & reading.mask).sum() < 0.6 * area]
        ruled_out |= max(options, key=np.count_nonzero, default=False)
    return replace(reading, mask=reading.mask & ~ruled_out, ruled_out=ruled_out)


def _from_clicks(clicks: ClickLooker) -> Iterator[Opening]:
    cue, camera, looker, layout, up = (
        clicks.cue,
        clicks.camera,
        clicks.look,
        clicks.survey.layout,
        clicks.survey.up,
    )
    whole = clicks.correction is None
    points = np.array([*cue.on, *cue.off])
    middle, single = (points.min(axis=0) + points.max(axis=0)) / 2, len(points) == 1

    def look(share: float) -> Look | None:
        half = share * max(camera.width, camera.height) / 2
        window = window_round((*(middle - half), *(middle + half)), camera)
        return looker(Shot(layout.raster.within(window), window), None)

    # Several clicks hold only from the user's own spot, so they get the whole view rather than a step back.
    if (first := look(0.6 if single else 2)) is None:
        raise NotFound("There is nothing under that click. Click on the object.")
    yield Opening([first.reading(0)], float(first.masks.finish[0]), rough=True)
    obeyed = first.masks.obeying(cue.moved(camera, first.relief.shot.camera))[0] / len(points)
    if single:
        if (
            first.on_ground(up) and (close := look(0.15)) and close.masks.finish[0] > 0.88
        ):  # a tiny thing on it, perhaps
            first = first if shapes.edge_share(close.likely) else close
        first = widened(first, looker, layout, camera, up, whole)
    looks = second_looks(first, looker, layout, up)
    readings, rivals = verdict(looks, looks if single else [first], clicked=True)
    yield Opening(
        readings,
        readings[0].trust * float(obeyed),
        rivals,
        whole and not cue.off,
        exact=not whole,
        single=single,
    )


def _from_box(cue: Cue, camera: Camera, raster: Rasteriser, sam: Sam) -> Opening:
    reading = boxed(raster, camera, cue, sam)
    if not reading.used:
        raise NotFound("There is nothing in that box. Draw it round the object.")
    return Opening([reading], reading.trust)


def _from_mask(mask: Bools, camera: Camera, raster: Rasteriser) -> Opening:
    """A user's own mask counts for two views, however many pixels it has."""
    shot, (x0, y0, x1, y1) = Shot(raster.within(camera), camera), shapes.box_of(mask)
    weight = 2 * (0.7 * SIZE / max(x1 - x0, y1 - y0)) ** 2
    return Opening([Reading(shot, shot.frame.picture().pixels(BACKDROP), mask, weight)], 1.0, exact=True)
