"""report.html: how a selection came about, on one page that needs no script and no network."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files

import numpy as np
from PIL import Image

from b3seg import threads
from b3seg.report.pictures import ACCENT, Colour, colour_of, outline, tint
from b3seg.report.preview import FEW
from b3seg.selection import Selection, View

_THUMBNAIL = 360
_TITLED = 4  # objects whose names make the title


def page(selections: Sequence[Selection], preview: Image.Image, scene_name: str) -> str:
    first, count = selections[0], len(selections)
    name = escape(", ".join(each.name for each in selections)) if count <= _TITLED else f"{count} objects"
    facts = {f"splats of {first.marks.size:,}": f"{sum(len(each.rows) for each in selections):,}"}
    source = f" &middot; {escape(scene_name)}" if scene_name else ""
    if count == 1:
        facts["confidence"] = f"{first.confidence:.0%}"
        charts, cards = _entropy(first.views), _views(first.views, ACCENT, _THUMBNAIL)
    else:
        charts, cards = "", "".join(_object(index, each, count) for index, each in enumerate(selections))
    if views := [view for each in selections for view in each.views]:
        facts["views used"] = _used(views)
    if first.seconds:
        facts["in all"] = f"{sum(first.seconds.values()):.1f} s"
        charts += _section("Time per stage", "Wall-clock seconds.", _stage_bars(first.seconds))
    picture = _image(preview, "Each object in place and alone, and the rest of the scene")
    return document(
        f"b3seg report{source}", name, facts, f'{picture}\n<div class="charts">{charts}</div>\n{cards}'
    )


def document(kind: str, title: str, facts: Mapping[str, str], body: str, style: str = "") -> str:
    """A page in b3seg's style, with figures beside its title. All but `style` is HTML, already escaped."""
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} - b3seg</title>
<style>{files("b3seg.report").joinpath("page.css").read_text(encoding="utf-8")}{style}</style>
</head>
<body>
<header>
<div><p>{kind}</p><h1 dir="auto">{title}</h1></div>
<ul>{"".join(f"<li><b>{value}</b>{label}</li>" for label, value in facts.items())}</ul>
</header>
{body}
</body>
</html>
"""


def _object(index: int, selection: Selection, count: int) -> str:
    """One of several. With many, each is folded away and its pictures are smaller."""
    colour, views, few = colour_of(index), selection.views, count <= FEW
    facts = [f"{len(selection.rows):,} splats", f"confidence {selection.confidence:.0%}"]
    facts += [f"{_used(views)} views used"] if views else []
    title = f'<i style="background:rgb{colour}">{index + 1}</i><b dir="auto">{escape(selection.name)}</b>'
    body = _views(views, colour, _THUMBNAIL if few else _THUMBNAIL // 2) + _entropy(views)
    summary = f"<summary>{title}<span>{' &middot; '.join(facts)}</span></summary>"
    return f"<details{' open' * few}>{summary}{body}</details>"


def _used(views: Sequence[View]) -> str:
    return f"{sum(view.used for view in views)} of {len(views)}"


def _entropy(views: Sequence[View]) -> str:
    note = (
        "The doubt, in bits, about what each view showed round the object, before its mask was added. "
        "A ring marks a view that went unused."
    )
    return _section("Entropy", note, _entropy_curve(views)) if views else ""


def _views(views: Sequence[View], colour: Colour, side: int) -> str:
    note = (
        "Left: the view and its mask. Right: the posterior after it, white where the object is likely."
        if any(view.image is not None for view in views)
        else "Each view's mask. A saved selection keeps no other pictures."
    ) + " EIG is the information that the view was expected to give."
    figures = threads.run(lambda pair: _view(pair[0], pair[1], colour, side), enumerate(views, 1))
    return _section("Views", note, f'<div class="views">{"".join(figures)}</div>') if views else ""


def _section(title: str, note: str, body: str) -> str:
    return f"<section><h2>{title}</h2><p>{note}</p>{body}</section>"


def _image(picture: Image.Image, description: str) -> str:
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=85, subsampling=0)
    return (
        f'<img alt="{description}" src="data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}">'
    )


def _view(number: int, view: View, colour: Colour, side: int) -> str:
    small = view.camera.fitted(side)
    size = (small.width, small.height)
    pictures = ""
    if view.image is not None:
        pixels = np.asarray(Image.fromarray(view.image).resize(size))
        if view.mask is not None:
            mask = np.asarray(Image.fromarray(view.mask).resize(size))
            pixels = outline(tint(pixels, mask, colour, 0.15), mask, colour, width=1 + side // 180)
        pictures += _image(Image.fromarray(pixels), f"View {number} with its mask")
    elif view.mask is not None:
        pictures += _image(Image.fromarray(view.mask).convert("L").resize(size), f"The mask of view {number}")
    if view.posterior is not None:
        pictures += _image(Image.fromarray(view.posterior).resize(size), f"Posterior after view {number}")
    title = f"View {number}" + (f" &middot; {escape(view.camera.name)}" if view.camera.name else "")
    decimals = 0 if abs(view.eig) >= 100 else 2
    notes = [f"EIG {view.eig:,.{decimals}f} nats"] if math.isfinite(view.eig) else []
    notes.append(f"entropy before {view.entropy:.2f} bits" if view.used else "<em>added no evidence</em>")
    caption = f"<figcaption><b>{title}</b><span>{' &middot; '.join(notes)}</span></figcaption>"
    return f"<figure><div>{pictures}</div>{caption}</figure>"


def _entropy_curve(views: Sequence[View]) -> str:
    left, right, top, bottom = 44, 505, 10, 180
    entropies = np.nan_to_num([view.entropy for view in views])
    ceiling = max(math.ceil(entropies.max() * 10), 1) / 10
    xs = left + (np.arange(len(views)) + 0.5) / len(views) * (right - left)
    ys = bottom - entropies / ceiling * (bottom - top)
    parts = []
    for value, y in zip(np.linspace(0, ceiling, 3), np.linspace(bottom, top, 3), strict=True):
        parts.append(f'<path class="rule" d="M{left} {y}H{right}"/>')
        parts.append(f'<text x="{left - 8}" y="{y + 4}" text-anchor="end">{value:.2f}</text>')
    points = (f"{x:.1f},{y:.1f}" for view, x, y in zip(views, xs, ys, strict=True) if view.used)
    parts.append(f'<polyline points="{" ".join(points)}"/>')
    for index, (view, x, y) in enumerate(zip(views, xs, ys, strict=True)):
        # An unused view is ringed below its number, so that it is not read as zero.
        kind, height = ("used", y) if view.used else ("unused", bottom + 30)
        parts.append(f'<circle class="{kind}" cx="{x:.1f}" cy="{height:.1f}" r="4"/>')
        if index % math.ceil(len(views) / 12) == 0:
            parts.append(f'<text x="{x:.1f}" y="{bottom + 20}" text-anchor="middle">{index + 1}</text>')
    return (
        f'<svg viewBox="0 0 510 218" role="img" aria-label="Entropy before each view">{"".join(parts)}</svg>'
    )


def _stage_bars(seconds: Mapping[str, float]) -> str:
    longest = max(seconds.values()) or 1
    rows = (
        f'<tr><th>{escape(stage)}</th><td><i style="width:{time / longest:.1%}"></i></td>'
        f"<td>{time:.2f}</td></tr>"
        for stage, time in seconds.items()
    )
    return f"<table>{''.join(rows)}</table>"
