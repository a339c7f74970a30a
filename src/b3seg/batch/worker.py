"""The job function, the same in this process and in a Ray actor."""

from __future__ import annotations

import gc
import socket
import time
import traceback
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import b3seg
from b3seg.batch.job import Job, Outcome, Recipe
from b3seg.batch.store import seal
from b3seg.errors import InputError, NotFound
from b3seg.explain import explained
from b3seg.export import export
from b3seg.instances import instances_of
from b3seg.report import write_not_found

if TYPE_CHECKING:
    from b3seg.scene import Scene
    from b3seg.segmenter import Segmenter
    from b3seg.selection import Selection


class Worker:
    """It keeps its models, and its last scene with the survey of it."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._choices: dict[str, Any] = {**recipe.choices, "device": recipe.device}
        self._models: object = None
        self._opened: tuple[Path, str] | None = None  # the scene, and any cameras that the segmenter has
        self._loaded: tuple[Scene, Segmenter] | InputError | None = None

    def start(self, state: Path, release: str) -> None:
        """Refuse what would fail every job, and begin to load the models."""
        if not state.is_dir():
            raise InputError(
                f"The node {socket.gethostname()} does not see {state.parent}. Put the output and the scenes "
                "on a file system that every node mounts at the same path."
            )
        if (own := version("b3seg")) != release:
            raise InputError(f"The node {socket.gethostname()} has b3seg {own}. Install {release} there.")
        self._models = b3seg.preload_models(**self._choices)
        b3seg.download_models(**self._choices)

    def run(self, job: Job, draft: Path) -> Outcome:
        """Unless the outcome is an error, the draft is sealed."""
        started = time.perf_counter()
        try:
            outcome = replace(self._cut_out(job, draft), seconds=time.perf_counter() - started)
            seal(draft, job, outcome)
        except Exception as error:
            if _interrupted(error):
                raise
            known = explained(error)
            message = known or f"This is a bug in b3seg: {type(error).__name__}: {error}"
            trace = "" if known else traceback.format_exc()
            return Outcome("error", message, time.perf_counter() - started, trace=trace)
        return outcome

    def _cut_out(self, job: Job, draft: Path) -> Outcome:
        scene, segmenter = self._open(job)
        try:
            found = self._find(segmenter, job)
        except NotFound as error:
            if error.closest:
                write_not_found(draft, error.closest)
            return Outcome("not_found", str(error))
        shape = {
            name: getattr(self._recipe, name) for name in ("split_edges", "format", "label_column", "rest")
        }
        facts = export(draft, scene, found, **shape)
        objects = [each | {"file": each["file"].name} for each in facts["objects"]]
        return Outcome("done", scene.losses(self._recipe.format) or "", objects=objects)

    def _find(self, segmenter: Segmenter, job: Job) -> list[Selection]:
        start: dict[str, Any] = {"camera": job.camera, "seed": self._recipe.seed}
        if not job.row.every:
            return [segmenter.segment(job.row.prompt, **start)]
        found, missing = instances_of(segmenter, [job.row.prompt], start, lambda _: None)
        if missing:
            raise missing[0][1]
        return found

    def _open(self, job: Job) -> tuple[Scene, Segmenter]:
        wanted = job.scene, job.row.cameras if job.cameras else ""
        if self._loaded is None or wanted != self._opened:
            if self._loaded:
                self._loaded = None
                gc.collect()  # so that two scenes are never in memory at once
            self._opened = wanted
            choices: dict[str, Any] = {**self._choices, "cameras": job.cameras}
            try:
                scene = b3seg.load(job.scene, level=self._recipe.level)
                self._loaded = scene, b3seg.Segmenter(scene, up=self._recipe.up, **choices)
            except InputError as error:
                self._loaded = error
        if isinstance(self._loaded, InputError):
            raise self._loaded.with_traceback(None)
        return self._loaded


def _interrupted(error: BaseException | None) -> bool:
    """Compiled code and imports dress KeyboardInterrupt as other errors."""
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None
