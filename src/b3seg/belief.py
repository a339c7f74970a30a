"""What the views so far say about each splat."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from b3seg import geometry, posterior
from b3seg.arrays import Bools, Bytes, Floats, Ints
from b3seg.camera import Camera
from b3seg.geometry import Ball
from b3seg.lazy import lazy
from b3seg.masks import shapes
from b3seg.raster import Frame, Rasteriser
from b3seg.raster.constants import DILATION
from b3seg.tally import Tally

SURROUNDINGS = 16  # those of a mask reach this fraction of the picture past it
INSISTENCE = 200  # the weight of a user's no: only one view hears it, and it must outvote the rest
HOPE = 0.5  # of the evidence at which a splat counts as half seen
RIM = 3  # pixels outside a mask within which its edge may simply be off


@dataclass(frozen=True, eq=False)
class Shot:
    """A camera, and the splats that it is shown."""

    raster: Rasteriser
    camera: Camera
    eig: float = np.nan
    setback: Floats | None = None  # see `Rasteriser.frame`
    bounds: Sequence[Ball] = ()  # each object is not expected outside its own

    @lazy
    def frame(self) -> Frame:
        return self.raster.frame(self.camera, self.setback)


@dataclass(frozen=True, eq=False)
class Reading:
    """What was made of a shot."""

    shot: Shot
    image: Bytes | None
    mask: Bools | None  # None if nothing was detected
    weight: float = 1.0  # of its evidence; zero for a mask that is not believed
    trust: float = 1.0  # 0..1
    ruled_out: Bools | None = None  # what the user says is not the object

    @property
    def used(self) -> bool:
        return self.mask is not None and self.weight > 0

    @lazy
    def lifted(self) -> tuple[Ints, Floats]:
        """The shot's splats that show, and their weight [R, 5]: in the mask, out of it, on its rim, in its
        holes, and near it."""
        mask = self.mask
        assert mask is not None
        rim, near = shapes.grown(mask, RIM) & ~mask, shapes.grown(mask, max(mask.shape) // SURROUNDINGS)
        sums = self.shot.frame.sums(np.stack([mask, ~mask, rim, shapes.holes(mask), near]))
        seen = np.flatnonzero(sums[:, 0] + sums[:, 1])
        return seen, sums.take(seen, axis=0)


def weight_of(finish: float, agreement: float = 1.0) -> float:
    """What a mask counts for, given how well it is drawn and how well it agrees with the earlier ones."""
    return agreement**4 * max(finish, 0.7) ** 8


class Belief:
    """A Beta distribution for each splat of the scene, and the views behind it.

    Beside other objects, it is this object's marginal of their Dirichlet. Arrays of rows are ascending.
    """

    def __init__(self, raster: Rasteriser, prior: float) -> None:
        self.raster = raster
        self.prior = np.float32(prior)
        # The sums of e1 and e0, and the parts of e0 from just outside a mask and from holes in it.
        self.tally = Tally(4)
        self.cameras: list[Camera] = []
        self.weights: list[float] = []

    def update(self, reading: Reading) -> float:
        """Eq. 5 and 6; a view without a believed mask adds nothing.

        Returns the mean predictive entropy, in bits, that the splats in the picture had beforehand.
        """
        shot = reading.shot
        if not reading.used:
            self.cameras.append(shot.camera)
            self.weights.append(0)
            return np.nan
        (seen, sums), entropy = reading.lifted, 1.0
        if self.used_cameras and len(some := np.flatnonzero(sums[:, 4])):
            some = some[geometry.weighted_sample(sums[some, 4], 4000)]
            verdicts = self.verdicts(shot.raster.subset(seen[some]))
            entropy = float(posterior.predictive_entropy((1 + verdicts - verdicts[:, ::-1]).clip(0)).mean())
        self.cameras.append(shot.camera)
        self.weights.append(reading.weight)
        self.tally.add(shot.raster.rows[seen], reading.weight * sums[:, :4])
        if reading.ruled_out is not None:
            against = shot.frame.evidence(~shapes.grown(~reading.ruled_out, 2))[seen, :1]
            self.tally.add(shot.raster.rows[seen], against * (0, INSISTENCE, 0, 0))
        return entropy

    def reopen(self, part: Rasteriser, hoped: Bools, outside: bool = False) -> None:
        """Forget what the views said of some splats. The `hoped` ones lean just enough to be looked at."""
        sums = np.zeros((len(part), 4), np.float32)
        sums[:, int(outside)] = HOPE * (1 + outside) * hoped * self._doubt(part)
        self.tally.add(part.rows, sums, afresh=True)

    @property
    def used_cameras(self) -> list[Camera]:
        return [camera for camera, weight in zip(self.cameras, self.weights, strict=True) if weight]

    def evidence(self, rows: Ints) -> Floats:
        """[R, 2]: the sums of e1 and e0."""
        return self.tally.at(rows)[:, :2]

    def counts(self, rows: Ints) -> Floats:
        """[R, 2]: a and b."""
        return self.evidence(rows) + self.prior

    def planning_counts(self, rows: Ints) -> Floats:
        """`counts` with a prior of at least 1. Under that, to see a splat would count as a loss."""
        return self.evidence(rows) + max(self.prior, np.float32(1))

    def mean(self, rows: Ints) -> Floats:
        """[R]: a / (a + b)."""
        inside, outside = self.evidence(rows).T
        return (inside + self.prior) / (inside + outside + 2 * self.prior)

    def leaning(self, outside: bool = False) -> Ints:
        """The rows with a > b, or with `outside` b > a."""
        return self.tally.rows[self.tally.sums[:, int(outside)] > self.tally.sums[:, int(not outside)]]

    def in_full_view(self, part: Rasteriser, centre: Floats) -> Floats:
        """[N]: the evidence that splats near a point would have if nothing had ever stood in front of them.

        Counts are in pixels, so a small splat in plain sight has less than a large one that only glimmers
        through. Divided by this, they can be compared.
        """
        zooms = [c.fx * c.fy / max(np.sum((centre - c.position) ** 2), c.near**2) for c in self.cameras]
        zoom = float(np.average(zooms, weights=self.weights))
        footprint = (
            2
            * np.pi
            * part.opacities
            * (part.areas * zoom + (0.02 if part.splats.antialiasing else DILATION))
        )
        return sum(self.weights) * np.minimum(footprint, 3000) + 1e-9

    def verdicts(self, part: Rasteriser) -> Floats:
        """[N, 2] for the splats round the object: how surely each is in and out. The rest is "not seen"."""
        inside, outside, rim, _ = self.tally.at(part.rows).T
        # The far side shows only along the outline, where a mask is often a pixel short.
        outside = np.maximum(outside - np.float32(0.9) * rim, 0)
        return (np.stack([inside, outside]) / (inside + outside + self._doubt(part))).T

    def _doubt(self, part: Rasteriser) -> Floats:
        """[N]: the evidence at which a splat counts as half seen."""
        some = part.means[:: max(1, len(part) // 1000)]
        return 0.02 / len(self.used_cameras) * self.in_full_view(part, np.median(some, axis=0))
