"""What is known of a scene before any prompt: its layout, its up direction and its surveys."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from b3seg import devices, geometry
from b3seg.arrays import Floats
from b3seg.camera import Camera, unit
from b3seg.errors import InputError
from b3seg.geometry import Ball
from b3seg.search import up as upright
from b3seg.search.layout import Layout
from b3seg.search.survey import Survey
from b3seg.splats import Splats

if TYPE_CHECKING:
    from b3seg.vision.siglip import Siglip

SURVEYS_KEPT = 3
NEIGHBOURHOOD = 2_500_000  # splats: about as many as one survey can cover


class Bearings:
    def __init__(self, splats: Splats, up: ArrayLike | None = None, device: str = "cpu") -> None:
        if not isinstance(splats, Splats):
            raise InputError("The scene must be a Scene. Open a file with b3seg.load(path).")
        self._given = None if up is None else direction(up)
        self.raster = devices.rasteriser(splats, device)
        if not (self.raster.reach >= 0).any():
            raise InputError("The scene has no splat that can be seen. Use a trained Gaussian splat file.")
        self._judged: Floats | None = None
        self._surveys: dict[bytes, Survey] = {}

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.raster)

    def prepare(self) -> None:
        """What every query needs."""
        _ = self.layout.things, self._axes, self.raster.splats.fingerprint

    def fitted(self, camera: Camera) -> Camera:
        """A user's camera, with a near plane that suits a scene of any scale unless they chose one."""
        if camera.near != Camera.near:
            return camera
        return replace(camera, near=min(camera.near, 0.005 * self.layout.core.radius))

    def up(self, camera: Camera | None = None, judge: Siglip | None = None) -> Floats:
        """As given; or the flat axis that suits the camera; or from the shape, and failing that by eye."""
        if self._given is not None:
            return self._given
        if camera is not None:
            return upright.beside(camera, self._axes)
        if abs(self._lean) > upright.SURE or judge is None:
            return self._axes[0] * (1 if self._lean >= 0 else -1)
        if self._judged is None:
            self._judged = upright.by_eye(self.layout, self._axes, judge)
        return self._judged

    def survey(self, camera: Camera | None = None, judge: Siglip | None = None, wide: bool = False) -> Survey:
        """Of the scene; but in a vast one of a camera's neighbourhood alone, unless `wide`."""
        up, region = self.up(camera, judge), None if wide or camera is None else self._region(camera)
        key = up.tobytes() + (region.centre.tobytes() if region else b"")
        survey = self._surveys.pop(key, None) or Survey(
            Layout(self.raster, region) if region else self.layout, up
        )
        self._surveys = dict([*self._surveys.items(), (key, survey)][-SURVEYS_KEPT:])
        return survey

    def _region(self, camera: Camera) -> Ball | None:
        """It is centred on a grid, so that cameras close together share it."""
        if len(self.raster) < 2 * NEIGHBOURHOOD:
            return None
        step = self.layout.core.radius / 16
        centre = (camera.position / step).round() * step
        lengths = geometry.distances(self.layout.points, centre)
        return Ball(centre, float(np.quantile(lengths, NEIGHBOURHOOD / len(self.raster))))

    @cached_property
    def _axes(self) -> Floats:
        return upright.flat_axes(self.layout)

    @cached_property
    def _lean(self) -> float:
        return upright.lean(self.layout, self._axes[0])


def direction(up: ArrayLike) -> Floats:
    try:
        vector = np.asarray(up, np.float64).reshape(3)
    except (TypeError, ValueError):
        vector = np.zeros(3)
    if not (np.isfinite(vector).all() and vector.any()):
        raise InputError(f"`up` is {up!r}. Give a direction as three numbers, such as (0, 0, 1).")
    return unit(vector)
