"""One object on its way through the loop."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from b3seg.arrays import Floats, Ints
from b3seg.belief import Belief, Reading
from b3seg.finish.labels import finished
from b3seg.selection import Marks, View
from b3seg.settings import Settings

MASKS_KEPT = 64  # of a user's own, who may bring thousands
SURE_VIEWS = 2  # in a row, before a run stops early


@dataclass(eq=False)
class Track:
    belief: Belief
    settings: Settings
    surface: bool  # other things lie on it
    exact: bool  # the user has said where it ends, so the finish adds no parts
    whole: bool  # a whole object is meant, and nothing says where it ends
    single: bool  # one thing is meant
    views: list[View] = field(default_factory=list)
    _entropies: list[float] = field(default_factory=list)  # before each view that the planner chose
    _trusts: list[float] = field(default_factory=list)

    def record(self, reading: Reading, chosen: bool = False) -> None:
        """Update the belief, and keep the note of it that goes in the result."""
        if self.settings.preset == "paper":  # Eq. 6 has no weights
            reading = replace(reading, weight=float(reading.used))
        shot, entropy, shown = reading.shot, self.belief.update(reading), None
        if reading.image is not None:
            shown = (255 * shot.frame.blend(self.belief.mean(shot.raster.rows)).clip(0, 1)).astype(np.uint8)
        kept = reading.image is not None or len(self.views) < MASKS_KEPT
        pictures = reading.image, reading.mask if kept else None, shown
        self.views.append(View(shot.camera, reading.used, float(shot.eig), entropy, *pictures))
        self._entropies += [entropy] * chosen
        self._trusts.append(reading.trust if reading.used else 0.5)

    @property
    def chosen_views(self) -> int:
        return len(self._entropies)

    @property
    def trust(self) -> float:
        """How well the later masks agreed with the first."""
        return float(np.mean(self._trusts[1:] or self._trusts))

    def done(self) -> bool:
        """Out of views; or Appendix I.2: the last chosen ones, though the most informative, left no doubt."""
        target, last = self.settings.target_accuracy, self._entropies[-SURE_VIEWS:]
        sure = target < 1 and len(last) == SURE_VIEWS and all(1 - entropy / 2 >= target for entropy in last)
        return sure or len(self.views) > self.settings.max_views

    def so_far(self) -> Marks:
        """The paper's rule, a > b."""
        rows = self.belief.tally.rows
        return self._marks(rows, self.belief.mean(rows), 0.5)

    def finished(self, up: Floats) -> Marks:
        if self.settings.preset == "paper":
            return self.so_far()
        labelled, values = finished(self.belief, up, self.surface, self.exact, self.single)
        rows = np.union1d(labelled, self.belief.tally.rows)
        probability = np.zeros(len(rows), np.float32)
        probability[np.searchsorted(rows, labelled)] = values
        return self._marks(rows, probability, 0)

    def _marks(self, rows: Ints, probability: Floats, elsewhere: float) -> Marks:
        belief = self.belief
        figures = probability > 0.5, probability, belief.counts(rows), np.zeros(len(rows), np.int8)
        return Marks(len(belief.raster), rows, *figures, float(belief.prior), elsewhere)
