"""The stored runs as the paper's tables, in Markdown."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from cases import LABELLED, SCENES, Case, cases
from paper_loop import LENGTHS
from plan import CANDIDATES, COMPONENTS, SEEDS, SHIFTS, Run, paper, subset, switches
from store import Store
from switches import NOTHING, SWITCHES

from b3seg.arrays import Floats


def policies(store: Store) -> str:
    rows = []
    for policy, held_out in (("eig", False), ("sphere", False), ("cameras", False), ("cameras", True)):
        known = ("sofa",) if policy == "cameras" else SCENES
        runs = [paper(case, policy=policy, held_out=held_out) for case in cases(known)]
        best = _scores(store, map(paper, cases(known)))
        change = _change(_scores(store, runs), best) if policy != "eig" else ""
        label = policy + ", the scored ones held out" * held_out
        rows.append([label, *(_pair(store, runs, scene) for scene in SCENES), change])
    runs = [Run(case, NOTHING) for case in cases()]
    change = _change(_scores(store, runs, at="last"), _scores(store, map(paper, cases())))
    rows.append(["default", *(_pair(store, runs, scene, "last") for scene in SCENES), change])
    rows.append(["first mask", *(_pair(store, map(paper, cases()), scene, 0) for scene in SCENES), ""])
    return _table("Tables 1 and 2", ["mIoU / mBIoU", *SCENES, "mIoU against EIG"], rows)


def true_masks(store: Store) -> str:
    metrics = ("miou", "mbiou", "iou3d", "residue")
    eig, sphere = (
        [
            _scores(store, [paper(c, policy=policy, true_masks=True) for c in cases(LABELLED)], m)
            for m in metrics
        ]
        for policy in ("eig", "sphere")
    )
    rows = [
        ["eig", *map(_mean, eig)],
        ["sphere", *map(_mean, sphere)],
        ["change", *map(_change, sphere, eig)],
    ]
    return _table("With true masks", ["", *metrics], rows)


def components(store: Store) -> str:
    runs = [
        [paper(case, rerank=rerank, mask_input=given) for case in subset()] for rerank, given in COMPONENTS
    ]
    rows = [
        [*map(str, parts), _pair(store, own), _change(_scores(store, own), _scores(store, runs[0]))]
        for parts, own in zip(COMPONENTS, runs, strict=True)
    ]
    return _table("Table 3", ["Re-ranking", "Mask input", "mIoU / mBIoU", "mIoU against neither"], rows)


def sensitivity(store: Store) -> str:
    plain = [paper(case) for case in subset()]
    stages = [_seconds(store, plain, stage) for stage in ("masks", "views", "update")]
    total = _seconds(store, plain)
    times = [f"{seconds:.2f}" for seconds in (*stages, total - sum(stages), total)]

    def rows(name: str, choices: Iterable[tuple[list[Run], int]]) -> list[list[str]]:
        columns = [(_scores(store, runs, at=at), _seconds(store, runs, at=at)) for runs, at in choices]
        return [
            [f"{name}: mIoU", *(_mean(scores) for scores, _ in columns)],
            ["against 20", *(_change(scores, _scores(store, plain)) for scores, _ in columns)],
            ["seconds", *(f"{seconds:.1f}" for _, seconds in columns)],
        ]

    by_count = rows("Candidates", (([paper(c, candidates=n) for c in subset()], 20) for n in CANDIDATES))
    by_length = rows("Views", ((plain, views) for views in LENGTHS))
    return _table("Table 4", ["Masks", "View selection", "Update", "Other", "Total"], [times]) + _table(
        "Table 5", ["", *map(str, LENGTHS)], by_count + by_length
    )


def shifts(store: Store) -> str:
    scores = [_scores(store, [paper(case, shift=shift) for case in subset()]) for shift in SHIFTS]
    rows = [["mIoU", *map(_mean, scores)], ["change", *(_change(each, scores[0]) for each in scores)]]
    return _table("Table 6", ["Shift", *(f"{shift:.0%}" for shift in SHIFTS)], rows)


def additions(store: Store) -> str:
    def scores(name: str, metric: str, chosen: Sequence[Case]) -> Floats:
        by_seed = [
            _scores(store, [Run(case, name, seed) for case in chosen], metric, "last") for seed in SEEDS
        ]
        return np.mean(by_seed, axis=0)

    def row(name: str, setting: str, against: str | None) -> list[str]:
        every, labelled = cases(setting=setting), cases(LABELLED, setting=setting)
        columns = ("miou", every), ("mbiou", every), ("residue", labelled), ("spill", labelled)
        if against is None:
            return [*(_mean(scores(name, *column)) for column in columns), ""]
        changes = [scores(name, *column) - scores(against, *column) for column in columns]
        worst = f"{changes[0].min():+.1f}, {every[changes[0].argmin()].prompt}"
        return [*(f"{each.mean():+.1f}" for each in changes), worst]

    def table(title: str, setting: str) -> str:
        rows = [["", NOTHING, *row(NOTHING, setting, None)]]
        rows += [[SWITCHES[name].stage, name, *row(name, setting, NOTHING)] for name in switches(setting)]
        return _table(title, ["Stage", "Without", "mIoU", "mBIoU", "Residue", "Spill", "Worst mIoU"], rows)

    return table("What the default adds to text", "start") + table("What it adds to a box", "box")


TABLES: dict[str, Callable[[Store], str]] = {
    table.__name__.replace("_", "-"): table
    for table in (policies, true_masks, components, sensitivity, shifts, additions)
}


def _scores(store: Store, runs: Iterable[Run], metric: str = "miou", at: int | str = 20) -> Floats:
    return np.array([store[run]["scores"][str(at)][metric] for run in runs])


def _seconds(store: Store, runs: Sequence[Run], stage: str = "all", at: int = 20) -> float:
    clocks = [steps[: at + 1][-1]["seconds"] for run in runs if (steps := store[run]["steps"])]
    return float(np.mean([each.get(stage, 0) - (stage == "all") * each["reporting"] for each in clocks]))


def _pair(store: Store, runs: Iterable[Run], scene: str | None = None, at: int | str = 20) -> str:
    own = [run for run in runs if scene in (None, run.case.scene)]
    return " / ".join(_mean(_scores(store, own, metric, at)) for metric in ("miou", "mbiou")) if own else ""


def _mean(values: Floats) -> str:
    return f"{values.mean():.1f}"


def _change(values: Floats, before: Floats) -> str:
    """The mean difference over the prompts, and its standard error."""
    changes = values - before
    return (
        f"{changes.mean():+.1f} ± {changes.std(ddof=1) / np.sqrt(len(changes)):.1f}" if changes.any() else ""
    )


def _table(title: str, header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows)]
    return "\n".join([f"## {title}", "", *lines, "", ""])
