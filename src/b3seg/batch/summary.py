"""results.csv and index.html: every job of a batch, for a spreadsheet and for the eye."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from b3seg.atomic import atomic_file
from b3seg.batch.job import Job, Outcome
from b3seg.batch.store import INDEX, RESULTS
from b3seg.report.page import document
from b3seg.report.result import NOT_FOUND, PREVIEW, REPORT

Outcomes = Mapping[Job, Outcome]

WORDS = {"done": "done", "not_found": "not found", "error": "failed", "pending": "still to do"}
# Where a formula could begin: a spreadsheet in another language splits at semicolons, quoted or not.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[-+=@\uff0b\uff0d\uff1d\uff20])")
_LISTED_OPEN = 12


def facts(job: Job, outcome: Outcome) -> dict[str, Any]:
    """A row of results.csv, with its values as they are."""
    return {
        "scene": job.row.scene,
        "prompt": job.row.prompt,
        "status": outcome.status,
        "confidence": outcome.confidence,
        "splats": outcome.splats,
        "seconds": outcome.seconds,
        "output": job.name if outcome.status in ("done", "not_found") else None,
        "message": outcome.message,
        "cameras": job.row.cameras,
        "view": job.camera.name if job.camera else job.row.view,
        "all": job.row.every,
    }


def counts(outcomes: Outcomes) -> dict[str, int]:
    counted = Counter[str](outcome.status for outcome in outcomes.values())
    return {status: counted[status] for status in WORDS}


def write_results(folder: Path, outcomes: Outcomes) -> None:
    rows = [facts(job, outcome) for job, outcome in outcomes.items()]
    text = io.StringIO()
    csv.writer(text).writerows([rows[0].keys(), *(map(_cell, row.values()) for row in rows)])
    _write(folder / RESULTS, text.getvalue())


def write_index(folder: Path, outcomes: Outcomes) -> None:
    """What has no picture is listed. The pictures follow: the things not found, then by confidence."""
    cards, lines = [], []
    for job, outcome in sorted(outcomes.items(), key=lambda pair: pair[1].confidence or 0):
        if outcome.status == "done":
            cards.append(_card(job, outcome, PREVIEW, REPORT))
        elif outcome.status == "not_found" and (folder / job.name / NOT_FOUND).is_file():
            cards.append(_card(job, outcome, NOT_FOUND, NOT_FOUND))
        elif outcome.status != "pending":
            lines.append(f"<li>{_caption(job, outcome)}</li>")
    body = f'<div class="jobs">{"".join(cards)}</div>'
    if lines:
        title = f"<summary><b>Failed or not found, with no picture</b><span>{len(lines):,}</span></summary>"
        listed = f"{title}<ul>{''.join(lines)}</ul>"
        body = f"<details{' open' * (len(lines) <= _LISTED_OPEN)}>{listed}</details>{body}"
    figures = {WORDS[status]: f"{count:,}" for status, count in counts(outcomes).items() if count}
    style = files("b3seg.batch").joinpath("index.css").read_text(encoding="utf-8")
    kind = "b3seg batch &middot; the doubtful ones first"
    _write(folder / INDEX, document(kind, escape(folder.resolve().name), figures, body, style))


def _cell(value: object) -> str:
    if isinstance(value, str):
        return _FORMULA.sub(r"\1'", re.sub(r"[\t\r\n]+", " ", value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def _card(job: Job, outcome: Outcome, picture: str, link: str) -> str:
    image = f'<img loading="lazy" alt="{escape(job.row.prompt)}" src="{quote(job.name)}/{picture}">'
    caption = f"<figcaption>{_caption(job, outcome)}</figcaption>"
    return f'<figure><a href="{quote(job.name)}/{link}">{image}</a>{caption}</figure>'


def _caption(job: Job, outcome: Outcome) -> str:
    notes = [job.row.scene, *([f"view {job.camera.name}"] if job.camera and job.camera.name else [])]
    if outcome.status == "done":
        verdict = f"<span>confidence {outcome.confidence:.0%}</span>"
        notes += [f"instances: {len(outcome.objects):,}"] * job.row.every + [f"{outcome.splats:,} splats"]
    else:
        verdict = f"<em>{WORDS[outcome.status]}</em>"
    paragraphs = (f"<p>{escape(text)}</p>" for text in (" \u00b7 ".join(notes), outcome.message) if text)
    return f'<b dir="auto">{escape(job.row.prompt)}</b>{verdict}{"".join(paragraphs)}'


def _write(path: Path, text: str) -> None:
    with atomic_file(path, overwrite=True) as file:
        file.write(text.encode(errors="replace"))  # a file's name need not be Unicode
