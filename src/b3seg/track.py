"""One object on its way through the loop."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from b3seg.arrays import Bytes, Floats, Ints
from b3seg.belief import Belief, Reading
from b3seg.doubt import reopen_ground, reopen_parts
from b3seg.finish.labels import finished
from b3seg.masks import shapes
from b3seg.selection import Marks, View
from b3seg.settings import Settings
from b3seg.tally import Tally

Measured = tuple[Reading, Bytes | None]

SECOND_THOUGHTS = 3  # views, after which parts that the masks left out get another chance
MASKS_KEPT = 64  # of a user's own, who may bring thousands
SURE_VIEWS = 2  # in a row, before a run stops early


@dataclass(eq=False)
class Track:
    belief: Belief
    settings: Settings
    exact: bool  # the user has said where it ends, so the finish adds no parts
    whole: bool  # a whole object is meant, and nothing says where it ends
    single: bool  # one thing is meant
    surface: bool = False  # other things lie on it
    views: list[View] = field(default_factory=list)
    _entropies: list[float] = field(default_factory=list)  # before each view that the planner chose
    _trusts: list[float] = field(default_factory=list)

    def measure(self, reading: Reading) -> Measured:
        """The costly part of an update, and a picture of the posterior after it. It changes nothing."""
        if self.settings.preset == "paper":  # Eq. 6 has no weights
            reading = replace(reading, weight=float(reading.used))
        counts = self.belief.counts(reading.shot.raster.rows)
        if reading.used:
            seen, sums = reading.lifted
            counts[seen] += reading.weight * sums[:, :2]
        if reading.image is None:
            return reading, None
        shown = reading.shot.frame.blend(counts[:, 0] / (counts[:, 0] + counts[:, 1]))
        return reading, (255 * shown.clip(0, 1)).astype(np.uint8)

    def record(self, measured: Measured, chosen: bool = False) -> None:
        """Update the belief, and keep the note of it that goes in the result."""
        reading, shown = measured
        if not self.views:
            self.surface = reading.mask is not None and shapes.sprawls(reading.mask)
        shot, entropy = reading.shot, self.belief.update(reading)
        kept = reading.image is not None or len(self.views) < MASKS_KEPT
        pictures = reading.image, reading.mask if kept else None, shown
        self.views.append(View(shot.camera, reading.used, float(shot.eig), entropy, *pictures))
        self._entropies += [entropy] * chosen
        self._trusts.append(reading.trust if reading.used else 0.5)

    def reconsider(self, up: Floats) -> None:
        """Before views are chosen: strike out what the first masks may have got wrong."""
        if not (self._entropies or self.exact or self.surface or self.settings.preset == "paper"):
            reopen_ground(self.belief, up)
        if self.whole and len(self.views) >= SECOND_THOUGHTS:
            reopen_parts(self.belief, self.surface)
            self.whole = False

    @property
    def trust(self) -> float:
        """How well the later masks agreed with the first."""
        return float(np.mean(self._trusts[1:] or self._trusts))

    @property
    def views_left(self) -> int:
        """None once the last chosen views, though the most informative, left no doubt (Appendix I.2)."""
        target, last = self.settings.target_accuracy, self._entropies[-SURE_VIEWS:]
        sure = target < 1 and len(last) == SURE_VIEWS and all(1 - entropy / 2 >= target for entropy in last)
        return 0 if sure else self.settings.max_views + 1 - len(self.views)

    def so_far(self) -> Marks:
        """The paper's rule, a > b."""
        rows, (inside, outside) = self.belief.tally.rows, self.belief.tally.sums.T[:2]
        # Beside a large prior, float32 would round a splat's lead away.
        least = np.nextafter(np.float32(0.5), np.float32(1)) * (inside > outside)
        return self._marks(rows, np.maximum(self.belief.mean(rows), least), 0.5)

    def finished(self, up: Floats) -> Marks:
        if self.settings.preset == "paper":
            return self.so_far()
        labelled, values = finished(self.belief, up, self.surface, self.exact, self.single)
        both = Tally(1)
        both.add(labelled, values[:, None])
        both.add(self.belief.tally.rows, np.zeros((len(self.belief.tally.rows), 1), np.float32))
        return self._marks(both.rows, both.sums[:, 0].copy(), 0)

    def _marks(self, rows: Ints, probability: Floats, elsewhere: float) -> Marks:
        belief = self.belief
        figures = probability > 0.5, probability, belief.counts(rows), np.zeros(len(rows), np.int8)
        return Marks(len(belief.raster), rows, *figures, float(belief.prior), elsewhere)
