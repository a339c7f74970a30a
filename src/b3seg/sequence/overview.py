"""preview.png and report.html of a sequence."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
from PIL import Image

from b3seg.arrays import Bytes, Floats
from b3seg.camera import unit
from b3seg.geometry import Ball
from b3seg.raster import Rasteriser
from b3seg.report.page import document
from b3seg.report.pictures import Tile, grid, outline, tint
from b3seg.report.result import PREVIEW
from b3seg.sequence.networks import oblique
from b3seg.sequence.tracker import Followed
from b3seg.upward import up_of
from b3seg.views.vantage import facing

Facts = Mapping[str, Any]

WORDS = {
    "first": "selected",
    "rows": "followed by row",
    "motion": "followed by place and looks",
    "views": "checked in views",
    "text": "found again by its words",
    "lost": "lost",
    "error": "unreadable",
    "pending": "not reached",
}
SPREAD, EVENTS = 12, 6  # pictures: evenly over the sequence, and where the object goes or comes back
_SIDE = 280
_ROOM = 1.9  # the radius of a picture over the object's
_STYLE = "td, th { padding-right: 24px; } td:nth-child(2) { width: auto; } section { margin-top: 16px; }"


class Sheet:
    """Pictures of a few frames, all from one side. Frames must be added in order."""

    def __init__(self, count: int) -> None:
        self._spread = set(np.linspace(0, count - 1, SPREAD).round().astype(int).tolist())
        self._tiles: list[Tile] = []
        self._events, self._lost = 0, False
        self._view: tuple[Ball, Floats, Floats] | None = None  # the object's last place, the side, and up

    def add(self, index: int, name: str, frame: Followed, ball: Ball | None) -> None:
        if frame.selection and ball:
            up = frame.selection.up
            if self._view is None:
                up = up_of(frame.scene, frame.selection, None)
                seen = (view.camera.position - ball.centre for view in frame.selection.views if view.used)
                self._view = ball, unit(next(seen, oblique(up))), up
            self._view = ball, self._view[1], self._view[2] if up is None else up
        event = (frame.method == "text" or (ball is None) != self._lost) and self._events < EVENTS
        self._lost = ball is None
        if self._view and (event or index in self._spread):
            self._events += index not in self._spread
            note = f": {WORDS[frame.method]}" if frame.method in ("lost", "text") else ""
            self._tiles.append((_picture(frame, *self._view), name[-24:] + note))

    def picture(self) -> Image.Image | None:
        return grid(self._tiles, 4 if len(self._tiles) <= SPREAD else 6) if self._tiles else None


def _picture(frame: Followed, ball: Ball, side: Floats, up: Floats) -> Bytes:
    room = Ball(ball.centre, _ROOM * ball.radius)
    with np.errstate(all="ignore"):
        rows = np.flatnonzero(room.holds(frame.scene.means, 1.6))
    marked = frame.selection.mask[rows] if frame.selection else np.zeros(len(rows), bool)
    picture = Rasteriser(frame.scene[rows]).frame(facing(room, side, up, _SIDE)).picture(marked)
    return outline(tint(picture.pixels(), picture.values, strength=0.3), picture.values > 0.5)


def page(name: str, frames: Sequence[Facts]) -> str:
    counts = Counter(frame["status"] for frame in frames)
    facts = {"frames followed": f"{counts['done']:,} of {len(frames):,}"}
    facts |= {WORDS[status]: f"{counts[status]:,}" for status in ("lost", "error") if counts[status]}
    facts["to find it in them"] = f"{sum(frame.get('seconds', 0) for frame in frames):.1f} s"
    splats, confidences = ([frame.get(key, 0) for frame in frames] for key in ("splats", "confidence"))
    body = f"""<img alt="The object in some of the frames" src="{PREVIEW}">
<div class="charts">
<section><h2>Splats</h2><p>A step may be a part lost or a neighbour taken along.</p>
{_chart(splats, ",.0f")}</section>
<section><h2>Confidence</h2><p>It falls with the share that did not fit.</p>
{_chart(confidences, ".0%")}</section>
</div>
<section><h2>Frames</h2><table>{_runs(frames)}</table></section>"""
    return document("b3seg sequence", escape(name), facts, body, _STYLE)


def _chart(values: Sequence[float], form: str) -> str:
    left, right, top, bottom, most = 70, 500, 10, 150, max(values) or 1
    xs, ys = np.linspace(left, right, len(values)), bottom - np.array(values) / most * (bottom - top)
    parts = [
        f'<path class="rule" d="M{left} {y}H{right}"/>'
        f'<text x="{left - 8}" y="{y + 4}" text-anchor="end">{value:{form}}</text>'
        for value, y in ((0, bottom), (most, top))
    ]
    parts += [
        f'<text x="{left}" y="170">1</text><text x="{right}" y="170" text-anchor="end">{len(xs):,}</text>'
    ]
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
    return f'<svg viewBox="0 0 510 176" role="img">{"".join(parts)}<polyline points="{points}"/></svg>'


def _runs(frames: Sequence[Facts]) -> str:
    """A row for each run of frames that went the same way."""
    rows = []
    for (method, message), group in itertools.groupby(
        frames, lambda frame: (frame.get("method", frame["status"]), frame.get("message", ""))
    ):
        first, *others = (escape(frame["name"]) for frame in group)
        span = f"{first} to {others[-1]}" if others else first
        words = WORDS[method] if method not in ("lost", "error") else f"<em>{WORDS[method]}</em>"
        rows.append(f"<tr><th>{span}</th><td>{words} {escape(message)}</td><td>{1 + len(others):,}</td></tr>")
    return "".join(rows)
