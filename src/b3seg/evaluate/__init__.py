"""Score b3seg against a folder of labelled views."""

from b3seg.evaluate.benchmark import Benchmark, Setting
from b3seg.evaluate.classes import score_classes
from b3seg.evaluate.metrics import Score, score
from b3seg.evaluate.run import Evaluation, evaluate
from b3seg.evaluate.trial import Trial
from b3seg.evaluate.unit import measure_unit

__all__ = [
    "Benchmark",
    "Evaluation",
    "Score",
    "Setting",
    "Trial",
    "evaluate",
    "measure_unit",
    "score",
    "score_classes",
]
