"""One traced run of the paper's loop: the product's own, with a part swapped where a table asks for it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from typing import Any
from unittest.mock import patch

import numpy as np
from cases import Case, benchmark, reconstruction_cameras

import b3seg
from b3seg import geometry, posterior
from b3seg.arrays import Bools
from b3seg.belief import Belief, Reading, Shot
from b3seg.evaluate import score
from b3seg.geometry import Ball
from b3seg.masks import detect
from b3seg.search.siglip_detector import SiglipDetector
from b3seg.settings import SIGLIP2
from b3seg.timing import Clock
from b3seg.track import Track
from b3seg.views import sphere

SAM_SIZE = 512
LENGTHS = (5, 10, 20, 30)  # in views after the first


@dataclass(frozen=True)
class Variant:
    policy: str = "eig"
    candidates: int = 20
    views: int = 20
    rerank: bool = True  # otherwise the detector's best box is taken
    mask_input: bool = True
    shift: float = 0  # of the first centre, in radii of the object
    true_masks: bool = False  # in place of the networks
    held_out: bool = False  # the scored views, from the policy "cameras"


def trace(case: Case, variant: Variant, seed: int) -> dict[str, Any]:
    """Each view's EIG, with the total entropy and time after it; and the first and last views' scores.

    The longest run is also scored at the shorter `LENGTHS`.
    """
    bench, clock = benchmark(case.scene), Clock()
    segmenter = b3seg.Segmenter(
        bench.scene,
        "paper",
        text_model=SIGLIP2,
        policy=variant.policy,
        cameras=reconstruction_cameras(case, variant.held_out) if variant.policy == "cameras" else (),
        candidates=variant.candidates,
        max_views=variant.views,
    )
    _warm(case.scene)
    segmenter.prepare()
    steps: list[dict[str, Any]] = []
    scored = (0, *LENGTHS) if variant.views == max(LENGTHS) else (0, variant.views)
    masks = {0: np.zeros(len(bench.scene), bool)}
    with swapped(variant, bench.truth(case.prompt), seed), _timed(clock), suppress(b3seg.NotFound):
        selections = segmenter.steps(**bench.request(case.prompt, "start"), seed=seed)
        while selection := _next(selections, clock):
            view, number = selection.views[-1], len(selection.views) - 1
            steps[number:] = [
                {
                    "eig": None if np.isnan(view.eig) else view.eig,
                    "used": view.used,
                    "entropy": total_entropy(selection.marks.counts),
                    "seconds": dict(clock.seconds),
                }
            ]
            masks[min(views for views in scored if views >= number)] = selection.mask
    # A run that lost its object ends early, and keeps its last labels.
    last = {views: masks[max(n for n in masks if n <= views)] for views in scored}
    return {
        "steps": steps,
        "scores": {views: score(bench, case.prompt, last[views]).figures for views in last},
    }


def total_entropy(counts: np.ndarray) -> float:
    """Splats that no view has shown may be left out: Beta(1, 1) has none."""
    return float(posterior.entropy(counts).sum())


@contextmanager
def swapped(variant: Variant, truth: Bools | None = None, seed: int = 0) -> Iterator[None]:
    read, boxes, centre, calls = (
        detect.TextReader.read,
        SiglipDetector.boxes,
        sphere.centre_and_radius,
        count(),
    )

    def shifted(belief: Belief) -> Ball | None:
        if (ball := centre(belief)) is None or next(calls):
            return ball
        way = geometry.random_directions(np.random.default_rng([seed, len(belief.leaning())]), 1)[0]
        return replace(ball, centre=ball.centre + variant.shift * ball.radius * way)

    def true_read(_: detect.TextReader, shot: Shot, belief: Belief | None = None) -> Reading:
        mask = shot.frame.blend(truth[shot.raster.rows]) > 0.5
        return Reading(shot, None, mask if mask.any() else None)

    swaps = [
        (True, detect, "SAM_SIZE", SAM_SIZE),
        (variant.shift, sphere, "centre_and_radius", shifted),
        (not variant.rerank, SiglipDetector, "boxes", lambda *given: boxes(*given)[:1]),
        (not variant.rerank, SiglipDetector, "scores", lambda *_: np.zeros(1)),
        (not variant.mask_input, detect.TextReader, "read", lambda self, shot, _=None: read(self, shot)),
        (variant.true_masks, detect.TextReader, "read", true_read),
    ]
    with ExitStack() as stack:
        for wanted, *swap in swaps:
            if wanted:
                stack.enter_context(patch.object(*swap))
        yield


@contextmanager
def _timed(clock: Clock) -> Iterator[None]:
    """The stages of the paper's Table 4. Reporting each step is no part of a run, so it is timed apart."""
    stages = [
        (detect.TextReader, "read", "masks"),
        (sphere.Sphere, "next_shots", "views"),
        (Track, "measure", "update"),
        (Track, "record", "update"),
        (Track, "so_far", "reporting"),
    ]
    with ExitStack() as stack:
        for owner, name, stage in stages:
            stack.enter_context(patch.object(owner, name, _clocked(getattr(owner, name), clock, stage)))
        yield


def _clocked(function: Callable[..., Any], clock: Clock, stage: str) -> Callable[..., Any]:
    def timed(*args: Any, **kwargs: Any) -> Any:
        with clock.stage(stage):
            return function(*args, **kwargs)

    return timed


def _next(selections: Iterator[b3seg.Selection], clock: Clock) -> b3seg.Selection | None:
    with clock.stage("all"):
        return next(selections, None)


@lru_cache(1)
def _warm(scene: str) -> b3seg.Segmenter:
    """Loads the kernels and runs the networks once. Holding the result keeps those loaded."""
    bench = benchmark(scene)
    segmenter = b3seg.Segmenter(bench.scene, "paper", text_model=SIGLIP2, max_views=1, candidates=1)
    with swapped(Variant()), suppress(b3seg.NotFound):
        segmenter.segment(**bench.request(bench.prompts[0], "start"))
    return segmenter
