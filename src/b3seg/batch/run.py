"""One run of a batch: find what is left to do, do it, and keep the summary current."""

import os
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from b3seg import formats
from b3seg.batch.job import Job, Outcome, Recipe, Results, Row, Say
from b3seg.batch.plan import MODELS, plan
from b3seg.batch.store import RESULTS, Store, discard, size_of
from b3seg.batch.summary import WORDS, Outcomes, write_index, write_results
from b3seg.errors import InputError
from b3seg.explain import explained
from b3seg.formats.files import scene_file

Runner = Callable[[Sequence[Job], Recipe, Store, Say], Results]

_REFRESH_SHARE = 0.02  # of the time, at most, goes into rewriting the summary


@dataclass(frozen=True)
class Batch:
    outcomes: Outcomes  # in the order of the rows
    ran: int  # the others were done before, or could not start


def run_batch(
    rows: Iterable[Row], recipe: Recipe, store: Store, runner: Runner, say: Say, inputs: Sequence[Path] = ()
) -> Batch:
    """`inputs` are files that must survive, besides the scenes."""
    formats.named(recipe.format)
    recipe = _portable(recipe)
    jobs = plan(rows, recipe, store.folder, say)
    with store.held(inputs):
        outcomes = {job: _so_far(job, store) for job in jobs}
        todo = [job for job in jobs if outcomes[job].status == "pending"]
        notes = (outcome.message for outcome in outcomes.values() if outcome.status != "not_found")
        for note in filter(None, dict.fromkeys(notes)):
            say(note)
        say(f"Jobs: {len(jobs):,}, of which to run: {len(todo):,}")
        summary = _Summary(store.folder, outcomes)
        try:
            if todo:
                _mind_space(todo, recipe, store.folder, say)
                summary.refresh()
                with closing(runner(todo, recipe, store, say)) as results:
                    for number, (job, outcome, draft) in enumerate(results, 1):
                        outcomes[job] = outcome = _kept(outcome, draft, store)
                        say(f"[{number:,}/{len(todo):,}] {_line(job, outcome)}")
                        summary.refresh()
        except BaseException:
            with suppress(InputError):
                summary.write()
            raise
        summary.write()
    return Batch(outcomes, len(todo))


class _Summary:
    def __init__(self, folder: Path, outcomes: Outcomes) -> None:
        self._folder, self._outcomes, self._due = folder, outcomes, 0.0

    def refresh(self) -> None:
        if (started := time.monotonic()) >= self._due:
            with suppress(InputError):  # a spreadsheet may have it open for a while
                self.write()
            self._due = started + (time.monotonic() - started) / _REFRESH_SHARE

    def write(self) -> None:
        write_index(self._folder, self._outcomes)
        try:
            write_results(self._folder, self._outcomes)
        except InputError as error:
            if not isinstance(error.__cause__, PermissionError):
                raise
            raise InputError(
                f"The jobs are saved, but {self._folder / RESULTS} cannot be replaced. Close the program "
                "that has it open, and run the command again: it redoes no finished job."
            ) from error


def _portable(recipe: Recipe) -> Recipe:
    """A worker has another working folder."""
    folders = {name: os.path.expanduser(recipe.choices.get(name) or "") for name in MODELS}  # noqa: PTH111
    found = {
        name: str(Path(path).resolve()) for name, path in folders.items() if path and Path(path).is_dir()
    }
    return replace(recipe, choices={**recipe.choices, **found})


def _so_far(job: Job, store: Store) -> Outcome:
    return Outcome("error", job.row.problem) if job.row.problem else store.finished(job) or Outcome("pending")


def _kept(outcome: Outcome, draft: Path, store: Store) -> Outcome:
    if outcome.status == "error":
        discard(draft)
        return outcome
    try:
        store.accept(draft)
    except (InputError, OSError) as error:
        return Outcome("error", str(explained(error)), outcome.seconds)
    return outcome


def _mind_space(jobs: Sequence[Job], recipe: Recipe, folder: Path, say: Say) -> None:
    """Only a warning, as a job may find nothing or replace an earlier result."""
    if recipe.rest and recipe.format == "ply":
        sizes = {scene: size_of(scene_file(scene)) for scene in {job.scene for job in jobs}}
        needed, free = sum(sizes[job.scene] for job in jobs), shutil.disk_usage(folder).free
        if needed > free:
            say(
                f"Warning: the rest.ply files need at least {needed / 1e9:,.1f} GB, and "
                f"{free / 1e9:,.1f} GB are free. --no-rest leaves them out."
            )


def _line(job: Job, outcome: Outcome) -> str:
    start = f'{job.row.scene}, "{job.row.prompt}"'
    if outcome.status == "done":
        return f"{start}: {outcome.splats:,} splats, confidence {outcome.confidence:.0%}"
    return f"{start}: {WORDS[outcome.status]}. {outcome.message}\n{outcome.trace}".rstrip()
