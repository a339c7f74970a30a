"""The paper's Recon-Cam baseline: the user's own cameras, in a random order."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from b3seg.belief import Belief, Shot
from b3seg.camera import Camera
from b3seg.views.sphere import SIZE

GRAIN = 32  # SAM takes sides that are multiples of this


class Given:
    def __init__(self, cameras: Sequence[Camera], rng: np.random.Generator) -> None:
        """None comes twice until all have come once."""
        self._cameras = cycle(_for_sam(cameras[index]) for index in rng.permutation(len(cameras)))

    def next_shots(self, beliefs: Sequence[Belief], most: int) -> list[Shot]:
        """One at a time, as in the paper."""
        camera = next(self._cameras)
        return [Shot(beliefs[0].raster.within(camera), camera)]


def _for_sam(camera: Camera) -> Camera:
    fitted = camera.fitted(SIZE)
    return camera.resized(*(GRAIN * max(1, round(side / GRAIN)) for side in (fitted.width, fitted.height)))
