"""What `--all` finds."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from b3seg.errors import NotFound

if TYPE_CHECKING:
    from b3seg.segmenter import Segmenter
    from b3seg.selection import Selection


def instances_of(
    segmenter: Segmenter, texts: Sequence[str], start: Mapping[str, Any], say: Callable[[str], None]
) -> tuple[list[Selection], list[tuple[str, NotFound]]]:
    """The objects, numbered for each prompt and with no splat in two; and the prompts that found none."""
    from b3seg.selection import distinct

    candidates: list[tuple[int, Selection]] = []
    errors: dict[int, NotFound] = {}
    seconds: dict[str, float] = {}
    for index, text in enumerate(texts):
        try:
            instances = segmenter.segment_all(text, **start)
        except NotFound as error:
            errors[index] = error
            continue
        say(f'Instances of "{text}": {len(instances)}')
        candidates += [(index, each) for each in instances]
        seconds |= {stage: seconds.get(stage, 0) + took for stage, took in instances[0].seconds.items()}
    settled = list(zip(candidates, distinct([each for _, each in candidates]), strict=True))
    found: list[Selection] = []
    for index, text in enumerate(texts):
        own = [each for (owner, _), each in settled if owner == index]
        kept = [each for each in own if not isinstance(each, NotFound)]
        found += [
            replace(each, name=f"{text} {n}", seconds=seconds, count_others=None)
            for n, each in enumerate(kept, 1)
        ]
        if own and not kept:
            errors[index] = NotFound(str(own[0]))
    return found, [(texts[index], errors[index]) for index in sorted(errors)]
