"""One run of the default, whole or with one thing switched off.

The runs of a case have much in common, so whatever comes before the switch is reused.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import lru_cache
from hashlib import blake2b
from typing import Any
from unittest.mock import patch

import numpy as np
import paper_loop
from cases import Case, benchmark
from switches import NOTHING, SWITCHES

import b3seg
from b3seg.evaluate import score
from b3seg.loop import Loop
from b3seg.queries.single import Engine
from b3seg.vision.sam import Sam
from b3seg.vision.siglip import Siglip


def measure(case: Case, without: str, seed: int) -> dict[str, Any]:
    bench, switch = benchmark(case.scene), SWITCHES.get(without)
    stage = switch.stage if switch else None
    opens = stage == "find" or (stage == "masks" and case.setting == "box")  # it may change the first mask
    mask, views = np.zeros(len(bench.scene), bool), 0
    with (
        switch.off() if switch else nullcontext(),
        paper_loop.swapped(paper_loop.Variant()),  # for the switches that bring back the paper's reader
        _reusing(case, without if opens else NOTHING, NOTHING if stage == "finish" else without),
        suppress(b3seg.NotFound),
    ):
        selection = _segmenter(case.scene).segment(**bench.request(case.prompt, case.setting), seed=seed)
        mask, views = selection.mask, len(selection.views)
    scores = _once(case, _digest(mask), lambda: score(bench, case.prompt, mask).figures)
    return {"views": views, "scores": {"last": scores}}


@contextmanager
def _reusing(case: Case, search: str, loop: str) -> Iterator[None]:
    """`search` and `loop` name the switch that each depends on."""
    openings, steps, finish = Engine.openings, Loop.steps, Loop._finish

    def last_step(self: Loop, *given: Any) -> Any:
        ready = _once(case, ("loop", loop, self.seed), lambda: list(steps(self, *given))[-1])
        return finish(self, *ready.args)

    def remembered(look: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, pictures: _once(case, (look, _digest(pictures)), lambda: look(self, pictures))

    swaps = [
        (Engine, "openings", lambda *given: _once(case, ("search", search), lambda: list(openings(*given)))),
        (Loop, "run", last_step),
        (Sam, "look", remembered(Sam.look)),
        (Siglip, "embed", remembered(Siglip.embed)),
        (Siglip, "words", remembered(Siglip.words)),
    ]
    with ExitStack() as stack:
        for swap in swaps:
            stack.enter_context(patch.object(*swap))
        yield
    kept = _memory(case)
    for key in [("search", search), *(key for key in kept if key[:2] == ("loop", loop))]:
        if key[1] != NOTHING:  # no other run needs it
            kept.pop(key, None)


def _once(case: Case, key: Any, work: Callable[[], Any]) -> Any:
    if key not in (kept := _memory(case)):
        kept[key] = work()
    return kept[key]


def _digest(values: Any) -> bytes:
    return blake2b(np.ascontiguousarray(values).tobytes()).digest()


@lru_cache(1)
def _memory(case: Case) -> dict[Any, Any]:
    return {}


@lru_cache(1)
def _segmenter(scene: str) -> b3seg.Segmenter:
    return b3seg.Segmenter(benchmark(scene).scene)
