"""What the views so far say about each splat."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from b3seg import posterior
from b3seg.arrays import Bools, Bytes, Floats, Ints
from b3seg.camera import Camera
from b3seg.geometry import Ball
from b3seg.raster import Frame, Rasteriser
from b3seg.raster.constants import DILATION

SURROUNDINGS = 16  # those of a mask reach this fraction of the picture past it
INSISTENCE = 200  # the weight of a user's no: only one view hears it, and it must outvote the rest
HOPE = 0.5
RIM = 3  # pixels outside a mask within which its edge may simply be off


@dataclass(frozen=True, eq=False)
class Shot:
    """A camera, and the splats that it is shown."""

    raster: Rasteriser
    camera: Camera
    eig: float = np.nan
    setback: Floats | None = None  # see `Rasteriser.frame`
    bounds: Ball | None = None  # the object is not expected outside it

    @cached_property
    def frame(self) -> Frame:
        return self.raster.frame(self.camera, self.setback)


@dataclass(frozen=True, eq=False)
class Reading:
    """What was made of a shot."""

    shot: Shot
    image: Bytes
    mask: Bools | None  # None if nothing was detected
    weight: float = 1.0  # of its evidence; zero for a mask that is not believed
    trust: float = 1.0  # 0..1
    ruled_out: Bools | None = None  # what the user says is not the object

    @property
    def used(self) -> bool:
        return self.mask is not None and self.weight > 0


class Belief:
    """A Beta distribution for each splat of the scene, and the views behind it."""

    def __init__(self, raster: Rasteriser, prior: float) -> None:
        self.raster = raster
        self.prior = prior
        self.evidence: Floats = np.zeros((len(raster), 2), np.float32)  # the sums of e1 and e0
        self.rim: Floats = np.zeros(len(raster), np.float32)  # the part of e0 from just outside a mask
        self.holes: Floats = np.zeros(len(raster), np.float32)  # and that from holes in a mask
        self.cameras: list[Camera] = []
        self.weights: list[float] = []

    def update(self, reading: Reading) -> float:
        """Eq. 5 and 6; a view without a believed mask adds nothing.

        Returns the mean predictive entropy, in bits, that the splats in the picture had beforehand.
        """
        shot, mask = reading.shot, reading.mask
        if mask is None or not reading.used:
            self.cameras.append(shot.camera)
            self.weights.append(0)
            return np.nan
        rim = ndimage.maximum_filter(mask, 2 * RIM + 1) & ~mask
        near = ndimage.maximum_filter(mask, 2 * max(mask.shape) // SURROUNDINGS + 1)
        sums = shot.frame.sums(np.stack([mask, ~mask, rim, ndimage.binary_fill_holes(mask) & ~mask, near]))
        seen = np.flatnonzero(sums[:, 0] + sums[:, 1])
        sums, part = sums.take(seen, axis=0), shot.raster.subset(seen)
        entropy = 1.0
        if self.used_cameras and sums[:, 4].any():
            verdicts = self.verdicts(part)
            odds = 1 + (verdicts - verdicts[:, ::-1])
            entropy = float(np.average(posterior.predictive_entropy(odds.clip(0)), weights=sums[:, 4]))
        self.cameras.append(shot.camera)
        self.weights.append(reading.weight)
        self.evidence[part.rows] += reading.weight * sums[:, :2]
        self.rim[part.rows] += reading.weight * sums[:, 2]
        self.holes[part.rows] += reading.weight * sums[:, 3]
        if reading.ruled_out is not None:
            sure = ndimage.binary_erosion(reading.ruled_out, iterations=2)
            self.evidence[shot.raster.rows, 1] += INSISTENCE * shot.frame.evidence(sure)[:, 0]
        return entropy

    def reopen(self, part: Rasteriser, hoped: Bools, outside: bool = False) -> None:
        """Forget what the views said of some splats. The `hoped` ones lean just enough to be looked at."""
        self.evidence[part.rows] = self.rim[part.rows] = self.holes[part.rows] = 0
        self.evidence[part.rows, int(outside)] = HOPE * (1 + outside) * hoped * self._doubt(part)

    @property
    def used_cameras(self) -> list[Camera]:
        return [camera for camera, weight in zip(self.cameras, self.weights, strict=True) if weight]

    def counts(self) -> Floats:
        """[N, 2]: a and b."""
        return self.evidence + np.float32(self.prior)

    def mean(self, rows: Ints | None = None) -> Floats:
        """a / (a + b), for some rows or all."""
        inside, outside = (self.evidence if rows is None else self.evidence.take(rows, axis=0)).T
        return (inside + np.float32(self.prior)) / (inside + outside + np.float32(2 * self.prior))

    def leaning(self, outside: bool = False) -> Ints:
        """The rows with a > b, or with `outside` b > a."""
        return np.flatnonzero(self.evidence[:, int(outside)] > self.evidence[:, int(not outside)])

    def in_full_view(self, part: Rasteriser, centre: Floats) -> Floats:
        """[N]: the evidence that splats near a point would have if nothing had ever stood in front of them.

        Counts are in pixels, so a small splat in plain sight has less than a large one that only glimmers
        through. Divided by this, they can be compared.
        """
        zooms = [c.fx * c.fy / max(np.sum((centre - c.position) ** 2), c.near**2) for c in self.cameras]
        zoom = float(np.average(zooms, weights=self.weights))
        footprint = 2 * np.pi * part.opacities * (part.areas * zoom + DILATION)
        return sum(self.weights) * np.minimum(footprint, 3000) + 1e-9

    def verdicts(self, part: Rasteriser) -> Floats:
        """[N, 2] for the splats round the object: how surely each is in and out. The rest is "not seen"."""
        evidence = self.evidence.take(part.rows, axis=0)
        # The far side shows only along the outline, where a mask is often a pixel short.
        evidence[:, 1] = (evidence[:, 1] - 0.9 * self.rim[part.rows]).clip(0)
        return evidence / (evidence[:, 0] + evidence[:, 1] + self._doubt(part))[:, None]

    def _doubt(self, part: Rasteriser) -> Floats:
        """[N]: the evidence at which a splat counts as half seen."""
        some = part.means[:: max(1, len(part) // 1000)]
        return 0.02 / len(self.used_cameras) * self.in_full_view(part, np.median(some, axis=0))
