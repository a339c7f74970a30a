"""Several prompts at once, and every instance of one."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from b3seg import lanes
from b3seg.errors import InputError, NotFound
from b3seg.queries.single import Engine
from b3seg.request import Request
from b3seg.search import opening
from b3seg.search.opening import Opening
from b3seg.selection import Selection, distinct
from b3seg.timing import Clock


def many(engine: Engine, requests: Sequence[Request]) -> list[Selection]:
    loop, survey, camera = engine.begin(requests[0])

    def first_of(request: Request) -> Opening | Selection | NotFound:
        try:
            first = deque(engine.openings(request, survey, camera), 1)[0]
            if engine.settings.preset != "paper":
                return first
            # Each prompt has a reader of its own, so no view is shared.
            return engine.with_reader(replace(loop, clock=Clock()), request).run(request.name, first)
        except NotFound as error:
            return error

    with loop.clock.stage("find"):
        if engine.surveys:
            next(survey.rounds(camera, engine.models.siglip))  # every search starts with it
        begun = dict(enumerate(lanes.run(first_of, requests)))
    firsts = {index: each for index, each in begun.items() if isinstance(each, Opening)}
    results = {index: each for index, each in begun.items() if not isinstance(each, Opening)}
    names = [requests[index].name for index in firsts]
    results |= zip(firsts, loop.run_many(names, list(firsts.values())), strict=True)
    return _settled([results[index] for index in range(len(requests))], dict(loop.clock.seconds))


def instances(engine: Engine, request: Request) -> list[Selection]:
    if not engine.surveys:
        raise InputError("Only the default preset with a SigLIP text model finds every instance.")
    (loop, _, camera), models, found = engine.begin(request), engine.models, list[Selection]()
    with loop.clock.stage("find"):
        survey = engine.bearings.survey(camera, models.siglip, wide=True)
        first, others = opening.of_instances(request.name, camera, survey, models.sam, models.siglip)
    while True:
        try:
            whole = loop.run(f"{request.name} {len(found) + 1}", first)
        except NotFound:
            if not found:
                raise
        else:
            own = whole.without(np.concatenate([whole.rows[:0], *(each.rows for each in found)]))
            if 2 * len(own.rows) > len(whole.rows):
                found.append(own)
            others.take(whole.rows)
        with loop.clock.stage("find"):
            if (match := others.next()) is None:
                return [replace(each, seconds=dict(loop.clock.seconds)) for each in found]
            first = opening.from_match(match, others.words)


def _settled(results: list[Selection | NotFound], seconds: dict[str, float]) -> list[Selection]:
    """Give each splat one owner. Of two prompts that found one thing, the surer keeps it."""
    found = {index: each for index, each in enumerate(results) if isinstance(each, Selection)}
    for index, own in zip(found, distinct(list(found.values())), strict=True):
        results[index] = own if isinstance(own, NotFound) else replace(own, seconds=seconds)
    if missing := [each for each in results if isinstance(each, NotFound)]:
        closest = [picture for error in missing for picture in error.closest]
        raise NotFound("\n".join(map(str, missing)), closest, results)
    return [each for each in results if isinstance(each, Selection)]
