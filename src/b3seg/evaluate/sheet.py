"""The contact sheet, which shows where each selection went wrong."""

import textwrap
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from b3seg.arrays import Bytes
from b3seg.evaluate.benchmark import Benchmark
from b3seg.evaluate.metrics import TITLES, ScoredView
from b3seg.evaluate.trial import Trial
from b3seg.report.pictures import INK, PAPER, Colour, grid, stack, tint

CELL = (256, 192)
HIT: Colour = (40, 130, 255)
MISS: Colour = (255, 220, 0)
EXTRA: Colour = (255, 30, 60)
BACKDROP = (0.45, 0.45, 0.47)  # shows both dark and pale splats


def contact_sheet(benchmark: Benchmark, trials: Sequence[Trial]) -> Image.Image:
    key = ((HIT, "Hit"), (MISS, "Missed"), (EXTRA, "Extra"))
    legend = grid([(np.full((6, 80, 3), colour, np.uint8), label) for colour, label in key], len(key))
    return stack([legend, *(_row(benchmark, trial) for trial in trials)])


def _row(benchmark: Benchmark, trial: Trial) -> Image.Image:
    views = trial.score.views
    alone = _cut_out(benchmark, trial, max(views.values(), key=lambda view: bool(view.truth.any())))
    tiles = [
        (_card(trial), ""),
        (alone, f"{np.count_nonzero(trial.selected):,} splats" if trial.found else "Not found"),
        *((_errors(view), f"{name}: IoU {view.figures['miou']:.1f}") for name, view in views.items()),
    ]
    return grid(tiles, len(tiles), CELL)


def _card(trial: Trial) -> Bytes:
    card = Image.new("RGB", CELL, PAPER)
    draw, font = ImageDraw.Draw(card), ImageFont.load_default(15)
    title = textwrap.fill(trial.prompt, 25, max_lines=2, placeholder="...")
    draw.multiline_text((0, 0), title, INK, ImageFont.load_default(20))
    lines = {TITLES[name]: value for name, value in trial.score.figures.items()} | {"Seconds": trial.seconds}
    for line, (name, value) in enumerate(lines.items()):
        draw.text((0, 60 + 21 * line), name, INK, font)
        draw.text((130, 60 + 21 * line), f"{value:.1f}", INK, font, anchor="ra")
    return np.asarray(card)


def _cut_out(benchmark: Benchmark, trial: Trial, view: ScoredView) -> Bytes:
    camera = view.camera.cropped(_window(view), view.camera.width, view.camera.height).fitted(CELL[0])
    part = benchmark.rasteriser.subset(np.flatnonzero(trial.selected))
    return part.frame(camera).picture().pixels(background=BACKDROP)


def _errors(view: ScoredView) -> Bytes:
    """The view in grey, so that the only colours are the marks."""
    image = np.asarray(Image.fromarray(view.image).convert("L").convert("RGB"))
    image = tint(image, view.truth & view.rendered, HIT)
    image = tint(image, view.truth & ~view.rendered, MISS, 0.75)
    image = tint(image, view.rendered & ~view.truth, EXTRA, 0.75)
    x0, y0, x1, y1 = _window(view)
    return image[y0:y1, x0:x1]


def _window(view: ScoredView) -> tuple[int, int, int, int]:
    """A box of the picture's shape, inside it, round the object and the selection bar stray pixels."""
    size = np.array([view.camera.width, view.camera.height])
    if not (marked := view.truth | view.rendered).any():
        return 0, 0, view.camera.width, view.camera.height
    low, high = np.quantile(np.argwhere(marked)[:, ::-1], [0.002, 0.998], axis=0)
    extent = np.ceil(size * np.clip(1.25 * np.max((high - low) / size), 0.05, 1))
    corner = np.clip(np.rint((low + high + 1 - extent) / 2), 0, size - extent)
    x0, y0, x1, y1 = map(int, (*corner, *(corner + extent)))
    return x0, y0, x1, y1
