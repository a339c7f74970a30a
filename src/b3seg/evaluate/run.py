"""Run a benchmark's prompts, and sum up the scores and times."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from PIL import Image

import b3seg
from b3seg.evaluate.benchmark import Benchmark, Setting
from b3seg.evaluate.metrics import TITLES, means
from b3seg.evaluate.sheet import contact_sheet
from b3seg.evaluate.trial import Query, Trial, class_trials
from b3seg.evaluate.unit import measure_unit


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    benchmark: Benchmark
    setting: Setting
    seed: int
    unit_seconds: float
    trials: tuple[Trial, ...]
    accuracy: float | None = None  # of pixels, under 3D-OVS

    @property
    def figures(self) -> dict[str, float]:
        """Each metric's mean over the prompts, and the accuracy if there is one."""
        figures = means(trial.score.figures for trial in self.trials)
        return figures if self.accuracy is None else figures | {"accuracy": self.accuracy}

    @property
    def pairs(self) -> int:
        """How many pairs of a view and a prompt were scored, found or not."""
        return sum(len(trial.score.views) for trial in self.trials)

    @property
    def seconds(self) -> float:
        """The median time of a query."""
        return median(trial.seconds for trial in self.trials)

    def as_dict(self) -> dict[str, Any]:
        """Everything measured, ready for JSON."""
        names = ["start"] * (self.setting == "start") + [v for each in self.trials for v in each.score.views]
        return {
            **self.figures,
            "protocol": self.benchmark.protocol,
            "pairs": self.pairs,
            "cameras": {name: self.benchmark.cameras[name].name for name in names},
            "setting": self.setting,
            "seed": self.seed,
            "unit_seconds": self.unit_seconds,
            "seconds": self.seconds,
            "units": self.seconds / self.unit_seconds,
            "prompts": {
                trial.prompt: {
                    **trial.score.figures,
                    "labelled_views": len(trial.score.views),
                    "found": trial.found,
                    "confidence": trial.confidence,
                    "views": trial.views,
                    "seconds": trial.seconds,
                    "units": trial.seconds / self.unit_seconds,
                    "stage_seconds": dict(trial.stage_seconds),
                }
                for trial in self.trials
            },
        }

    def table(self) -> tuple[list[str], list[list[str]]]:
        """A header, then a row per prompt and a last one of mean scores and median times."""

        def row(name: str, figures: Mapping[str, float], seconds: float, pairs: int) -> list[str]:
            values = (*map(figures.get, self.figures), seconds, seconds / self.unit_seconds)
            return [name, *("" if value is None else f"{value:.1f}" for value in values), str(pairs)]

        titles = (TITLES[name] for name in self.figures)
        header = [f"Prompt ({self.benchmark.protocol} protocol)", *titles, "Seconds", "U", "Pairs"]
        rows = [
            row(_title(t.prompt, t.found), t.score.figures, t.seconds, len(t.score.views))
            for t in self.trials
        ]
        return header, [*rows, row("Mean (median time)", self.figures, self.seconds, self.pairs)]

    def contact_sheet(self) -> Image.Image:
        """A row per prompt: its scores, the selection alone, and its errors in each labelled view."""
        return contact_sheet(self.benchmark, self.trials)


def evaluate(
    folder: str | Path,
    *,
    setting: Setting = "start",
    scene: str | Path | None = None,
    level: int | None = None,
    prompts: Sequence[str] = (),
    seed: int = 0,
    progress: Callable[[str], object] | None = None,
    **segmenter_options: Any,
) -> Evaluation:
    """Segment and score each prompt of a benchmark. Times leave out loading the scene and the models.

    Args:
        setting: What the segmenter is given: the text and the camera "start", the text alone,
            or a box or a click in the first labelled view that shows the object.
        scene: A file or a trainer's output folder, in place of the folder's own scene.
        level: As in `b3seg.load`.
        prompts: The prompts to report; by default all. Under 3D-OVS the others still run, as their rivals.
        progress: Called with a line of text at each step.
        segmenter_options: Passed on to `Segmenter`. The policy "cameras" gets the benchmark's by default.
    """
    say = progress or (lambda line: None)
    benchmark = Benchmark.open(folder, scene, level)
    wanted, compete = prompts or benchmark.prompts, benchmark.protocol == "3D-OVS"
    rivals = benchmark.prompts if compete else ()
    requests = {prompt: benchmark.request(prompt, setting) for prompt in dict.fromkeys([*rivals, *wanted])}
    if segmenter_options.get("policy") == "cameras":
        segmenter_options.setdefault("cameras", benchmark.reconstruction_cameras)
    segmenter = b3seg.Segmenter(benchmark.scene, **segmenter_options)
    say("Measuring the unit of time")
    unit_seconds = measure_unit()  # before the segmenter's models load, so that both are never in memory
    say(f"U is {unit_seconds:.2f} s. Loading the models")
    segmenter.load_models(text=any("text" in request for request in requests.values()))
    queries, trials, accuracy = [], [], None
    for number, (prompt, request) in enumerate(requests.items(), 1):
        query, outcome = Query.run(segmenter, prompt, request, seed), ""
        if compete:
            queries.append(query)
        else:
            trials.append(query.trial(benchmark))
            outcome = f": mIoU {trials[-1].score.figures['miou']:.1f}"
        title = _title(prompt, query.selection is not None)
        say(f"{number}/{len(requests)} {title}{outcome} in {query.seconds:.1f} s")
    if compete:
        trials, accuracy = class_trials(benchmark, queries)
    reported = tuple(trial for trial in trials if trial.prompt in wanted)
    return Evaluation(benchmark, setting, seed, unit_seconds, reported, accuracy)


def _title(prompt: str, found: bool) -> str:
    return prompt if found else f"{prompt} (not found)"
