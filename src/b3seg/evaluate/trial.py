"""Timed and scored queries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

import numpy as np

import b3seg
from b3seg.arrays import Bools
from b3seg.evaluate.benchmark import Benchmark
from b3seg.evaluate.classes import score_classes
from b3seg.evaluate.metrics import Score, score
from b3seg.selection import Selection, distinct


@dataclass(frozen=True, eq=False, repr=False)
class Trial:
    prompt: str
    selected: Bools  # [N]; empty if the object was not found
    score: Score
    seconds: float
    confidence: float | None = None  # None if the object was not found
    views: int = 0  # how many the search looked at
    stage_seconds: Mapping[str, float] = field(default_factory=dict)

    @property
    def found(self) -> bool:
        return self.confidence is not None


@dataclass(frozen=True, eq=False, repr=False)
class Query:
    """What the segmenter made of one prompt, before it is scored."""

    prompt: str
    selection: Selection | None  # None if the object was not found
    seconds: float

    @classmethod
    def run(cls, segmenter: "b3seg.Segmenter", prompt: str, request: Mapping[str, Any], seed: int) -> "Query":
        start = perf_counter()
        try:
            selection = segmenter.segment(**request, seed=seed)
        except b3seg.NotFound:
            selection = None
        return cls(prompt, selection, perf_counter() - start)

    def trial(self, benchmark: Benchmark, given: Score | None = None) -> Trial:
        """Scored on its own, unless a score is given."""
        found = self.selection
        selected = found.mask if found else np.zeros(len(benchmark.scene), bool)
        trial = Trial(self.prompt, selected, given or score(benchmark, self.prompt, selected), self.seconds)
        if found is None:
            return trial
        return replace(
            trial, confidence=float(found.confidence), views=len(found.views), stage_seconds=found.seconds
        )


def class_trials(benchmark: Benchmark, queries: Sequence[Query]) -> tuple[list[Trial], float]:
    """Queries that compete for splats, as in `segment_many`, and then for pixels; and the pixel accuracy."""
    found = {query.prompt: query.selection for query in queries if query.selection}
    settled = zip(found, distinct(list(found.values())), strict=True)
    kept = {prompt: each for prompt, each in settled if isinstance(each, Selection)}
    scores, accuracy = score_classes(benchmark, kept)
    queries = [replace(query, selection=kept.get(query.prompt)) for query in queries]
    return [query.trial(benchmark, scores[query.prompt]) for query in queries], accuracy
