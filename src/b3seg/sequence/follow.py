"""A whole sequence in one call."""

import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from b3seg.camera import Camera
from b3seg.errors import InputError
from b3seg.search.bearings import direction
from b3seg.segmenter import Segmenter
from b3seg.selection import Selection
from b3seg.sequence.first import central
from b3seg.sequence.frames import Source, frame_paths, read_ahead
from b3seg.sequence.networks import Networks
from b3seg.sequence.tracker import Followed, Tracker
from b3seg.settings import Preset
from b3seg.splats import Splats


def follow(
    frames: Source | Iterable[Source | Splats],
    target: str | Selection,
    preset: Preset = "default",
    *,
    camera: Camera | None = None,
    up: ArrayLike | None = None,
    level: int | None = None,
    seed: int = 0,
    **choices: Any,
) -> Iterator[Followed]:
    """One object in each frame in turn.

    Args:
        frames: A folder or a pattern, taken in natural order; or paths or scenes, taken as they come.
        target: Words that name the object, or its selection in the first frame.
        camera: Where the search of the first frame starts. Of like things, the one in its middle is taken.
        choices: As for `Segmenter`.

    Raises:
        NotFound: The words match nothing in the first frame.
        InputError: A frame cannot be read. Those before it have been given.
    """
    reads = read_ahead(frame_paths(frames) if isinstance(frames, str | os.PathLike) else frames, level)
    if (read := next(reads, None)) is None:
        raise InputError("There is no frame. Give at least one.")
    scene, started = read(), time.perf_counter()
    networks = Networks(preset, seed=seed, **choices)  # keeps the models between their users
    if isinstance(target, Selection):
        selection = target if up is None else replace(target, up=direction(up))
    else:
        selection = Segmenter(scene, preset, up=up, **choices).segment(target, camera=camera, seed=seed)
        if camera:
            selection = central(scene, selection, camera, networks)
    tracker = Tracker(scene, selection, preset, seed=seed, **choices)
    yield Followed(scene, selection, "first", time.perf_counter() - started)
    del scene, selection, read
    for read in reads:
        yield tracker.step(read())
