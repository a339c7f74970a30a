"""Searches by words, click or box, and how their results join the selection."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from b3seg.editor.commands import Mode, Search
from b3seg.editor.document import Document
from b3seg.editor.engine import Engine
from b3seg.editor.history import NEUTRAL, Step
from b3seg.editor.jobs import Job
from b3seg.editor.stage import Stage
from b3seg.editor.storage import Piece
from b3seg.editor.strip import Thumbnail
from b3seg.errors import InputError, NotFound
from b3seg.selection import Selection, View


@dataclass(eq=False)
class _Finding:
    """The last search, kept so that another reading of it can take its place."""

    request: Search
    mode: Mode
    stage: Stage  # the splats that it could see
    before: Step
    old: Selection | None
    found: Selection
    readings: dict[str, Selection] = field(default_factory=dict)  # by the piece that each led to


class Selector:
    def __init__(self, document: Document, engine: Engine, seed: int, show: Callable[[Piece], None]) -> None:
        self._document, self._engine, self._seed, self._show = document, engine, seed, show
        self._last: _Finding | None = None
        self._thumbnails: dict[View, Thumbnail] = {}

    @property
    def has_readings(self) -> bool:
        last, step = self._last, self._document.step
        fits = last and step.entry and step.entry.piece in last.readings
        return bool(last and fits and last.found.rivals and step.changes == last.before.changes)

    def search(self, request: Search, job: Job) -> None:
        document, entry = self._document, self._document.step.entry
        mode = "new" if entry is None and request.mode == "add" else request.mode
        old = None if mode == "new" else document.selection(document.entry)
        stage = document.stage if request.text else document.shown(request.view.shows)
        steps = self._engine.segmenter(stage, keep=stage is document.stage).steps(
            request.text,
            clicks=[request.click] if request.click else (),
            box=request.box,
            camera=request.view.camera,
            seed=self._seed,
            within=stage.by_row(old) if old and mode == "subtract" else None,
            until=lambda: job.stopped,
        )
        self._thumbnails, found = {}, None
        for so_far in steps:
            if (job.stopped and found is None) or job.dropped:
                return
            found = so_far
            self._show(Piece(_joined(mode, old, stage.by_id(found)), self._strip(found)))
        assert found is not None
        self._settle(_Finding(request, mode, stage, document.step, old, found), found)

    def read_again(self, larger: bool) -> None:
        """Take the next smaller or larger reading of the last search."""
        if not (last := self._last) or not self.has_readings:
            raise InputError("This selection has no other readings. They come with a click or a prompt.")
        size = len(last.readings[self._document.entry.piece].rows)
        ranked = sorted((last.found, *last.found.alternatives), key=lambda s: len(s.rows), reverse=not larger)
        beyond = [each for each in ranked if (len(each.rows) > size if larger else len(each.rows) < size)]
        if not beyond:
            raise InputError(f"This is the {'largest' if larger else 'smallest'} reading.")
        self._settle(last, beyond[0], "larger reading" if larger else "smaller reading")

    def _settle(self, finding: _Finding, reading: Selection, label: str | None = None) -> None:
        document, text, old = self._document, finding.request.text, finding.old
        own = finding.stage.by_id(reading)
        if old and finding.mode == "subtract" and not old.mask[own.rows].any():
            raise NotFound("That is no part of the selection. Point at the part to subtract.")
        piece = Piece(_joined(finding.mode, old, own), self._strip(reading))
        key = document.store(piece, document.entry.looseness if old else NEUTRAL)
        if label or old:
            entry = replace(document.entry, piece=key, draft=document.entry.draft and not old)
            step = document.step.with_entry(entry)
        else:
            step = document.step.with_new(text or "object", key, draft=not text)
        document.commit(label or ("select" if finding.mode == "new" else finding.mode), step)
        finding.readings[key], self._last = reading, finding

    def _strip(self, selection: Selection) -> tuple[Thumbnail, ...]:
        views = [view for view in selection.views if view.image is not None]
        self._thumbnails = {view: self._thumbnails.get(view) or Thumbnail.of(view) for view in views}
        return tuple(self._thumbnails.values())


def _joined(mode: Mode, old: Selection | None, new: Selection) -> Selection:
    if old is None:
        return new
    return old | new if mode == "add" else old.corrected(subtract=new.mask)
