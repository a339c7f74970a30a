"""One scene being edited: commands come in, and the state that the page shows goes out."""

from __future__ import annotations

import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import b3seg
from b3seg.camera import Camera
from b3seg.editor import commands as c
from b3seg.editor import framing, wire
from b3seg.editor.actions import act
from b3seg.editor.board import Board
from b3seg.editor.document import Document
from b3seg.editor.engine import Engine
from b3seg.editor.export import ENDINGS, export
from b3seg.editor.history import History
from b3seg.editor.jobs import Job, Jobs
from b3seg.editor.selecting import Selector
from b3seg.editor.source import Source
from b3seg.editor.stage import Stage
from b3seg.editor.storage import Piece, Storage
from b3seg.editor.strip import data_url
from b3seg.errors import B3SegError, NotFound
from b3seg.scene import Scene
from b3seg.segmenter import Segmenter
from b3seg.selection import Selection
from b3seg.splats import Splats

ORIGINAL = "original"  # the key of the input's block


class Session:
    """Opens the work in a folder, or begins it. Call `close` at the end.

    Args:
        selections: Objects of the input, to be listed.
        camera: The opening view.
    """

    def __init__(
        self,
        scene: Scene,
        segmenter: Segmenter,
        folder: Path,
        *,
        selections: Sequence[Selection] = (),
        up: ArrayLike | None = None,
        camera: Camera | None = None,
        seed: int = 0,
    ) -> None:
        self.board, self.exports = Board(), dict[str, Path]()
        self._camera, self._source, self._storage = camera, Source(scene), Storage(folder, scene)
        try:
            work = self._storage.read()
            if up is None:
                up = work.up if work else framing.first_up(scene, selections, camera)
            self.document = Document(scene, self._storage, up, work.history if work else History())
            self.document.adopt(selections)
        except BaseException:
            self._storage.close()
            raise
        about = {
            "name": scene.path.name if scene.path else "scene",
            "fingerprint": scene.fingerprint,
            "antialiasing": float(scene.antialiasing),
            "planes": wire.plane_count(scene),
            "folder": str(folder.resolve()),
            "formats": ENDINGS,
        }
        self._engine = Engine(segmenter, lambda models: self.board.post(models=models))
        self._selector = Selector(self.document, self._engine, seed, self._preview)
        self._publish(scene=about, home=self._home(), done=0, notice=None)
        self._jobs = Jobs(self._perform, self._warm)
        self.submit = self._jobs.submit

    def close(self) -> None:
        self._jobs.close()
        self._storage.close()

    def block(self, key: str) -> Splats | None:
        self._source.check()
        return self._blocks.get(key)

    def pick(self, request: c.Pick) -> list[float] | None:
        self._source.check()
        return framing.surface_point(self._stage.scene, request.view.camera, request.pixel)

    def bounds(self) -> dict[str, Any] | None:
        """Of the selection. It turns and scales about its base."""
        self._source.check()
        stage, selection = self._selected
        if selection is None or not len(stage.present(selection.rows)):
            return None
        box = b3seg.oriented_box(stage.scene, stage.by_row(selection))
        radius = float(np.linalg.norm(box.size)) / 2
        return {"centre": box.centre.tolist(), "base": box.base.tolist(), "radius": radius}

    @property
    def _stage(self) -> Stage:
        return self._selected[0]

    def _perform(self, job: Job) -> None:
        self._announce(job)
        history = self.document.history
        try:
            facts = {} if job.dropped else self._do(job)
        except Exception as error:
            facts = _failure(job, error)
        if job.command.do == "search" and self.document.history is history:
            self._jobs.came_to_nothing()
        try:
            self._publish(done=job.ticket, **facts)
        except Exception as error:  # nothing must end the editor's thread, or leave the page waiting
            self.board.post(done=job.ticket, busy=None, **_failure(job, error))

    def _do(self, job: Job) -> dict[str, Any]:
        self._source.check()
        match command := job.command:
            case c.Search():
                if not self._engine.has_models(text := command.text is not None):
                    self._announce(job, waiting=True)
                    self._engine.wait(text, lambda: job.stopped)
                    self._announce(job)
                if not job.stopped:
                    self._selector.search(command, job)
            case c.Plain(do="smaller" | "larger"):
                self._selector.read_again(larger=command.do == "larger")
            case c.Plain(do="flip"):
                self.document.flip()
                return {"home": self._home()}
            case c.Export():
                path, losses = export(self.document, command)
                self.exports[path.name] = path
                return _notice(
                    job, "saved", f"Saved {path.resolve()}. {losses or ''}".strip(), file=path.name
                )
            case _:
                act(self.document, command)
        return {}

    def _announce(self, job: Job, waiting: bool = False) -> None:
        text = getattr(job.command, "text", None)
        self.board.post(busy={"do": job.command.do, "text": text, "waiting": waiting})

    def _warm(self) -> None:
        with suppress(Exception):  # a search will report it
            self._source.check()
            self._engine.warm(self.document.stage)

    def _home(self) -> dict[str, Any]:
        return framing.home(self.document.stage.original, self.document.stage.up, self._camera)

    def _preview(self, piece: Piece) -> None:
        self.board.post(wire.marks(self._stage, piece.selection), strip=list(map(asdict, piece.strip)))

    def _publish(self, **facts: Any) -> None:
        document = self.document
        stage, step, history = document.stage, document.step, document.history
        selection = document.selection(step.entry) if step.entry else None
        self._selected = stage, selection
        self._blocks = {ORIGINAL: stage.original} | {
            key: change.values for key, change in zip(step.changes, stage.changes, strict=True)
        }
        self.board.post(
            wire.marks(stage, selection),
            blocks=[{"key": key, "count": len(self._blocks[key])} for key in (ORIGINAL, *step.changes)],
            splats=len(stage.ids),
            objects=[{**asdict(entry), "splats": document.size(entry)} for entry in step.objects],
            active=step.active,
            confidence=selection and selection.confidence,
            strip=list(map(asdict, document.piece(step.entry.piece).strip)) if step.entry else [],
            readings=self._selector.has_readings,
            undo=step.label if history.at else None,
            redo=next((later.label for later in history.steps[history.at + 1 :]), None),
            busy=None,
            **facts,
        )


def _failure(job: Job, error: Exception) -> dict[str, Any]:
    if isinstance(error, NotFound):
        pictures = [data_url(picture) for picture, _ in error.closest[:4]]
        return _notice(job, "not-found", str(error), pictures=pictures)
    if isinstance(error, B3SegError):
        return _notice(job, "error", str(error))
    traceback.print_exception(error)
    return _notice(job, "error", f"That failed: {error!r}. The terminal has the details.")


def _notice(job: Job, kind: str, text: str, **more: Any) -> dict[str, Any]:
    return {"notice": {"ticket": job.ticket, "kind": kind, "text": text, **more}}
