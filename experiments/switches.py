"""Each thing that the default adds to the paper, and the edit of the source that switches it off.

The library has no flags for these. An edit whose text is gone from the source raises an error.
"""

import inspect
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pkgutil import resolve_name
from types import CodeType
from typing import Any

NOTHING = "nothing"


@dataclass(frozen=True)
class Switch:
    stage: str  # the first that it changes: find, views, masks or finish
    function: str  # under b3seg
    old: str
    new: str

    @property
    def target(self) -> Any:
        return resolve_name(f"b3seg.{self.function}")

    @contextmanager
    def off(self) -> Iterator[None]:
        function = self.target
        original, function.__code__ = function.__code__, self._edited(function)
        try:
            yield
        finally:
            function.__code__ = original

    def _edited(self, function: Callable[..., Any]) -> CodeType:
        source = textwrap.dedent(inspect.getsource(function))
        if source.count(self.old) != 1:
            raise LookupError(f"{self.function} no longer has {self.old!r} exactly once.")
        module = compile(source.replace(self.old, self.new), self.function, "exec")
        return next(each for each in module.co_consts if getattr(each, "co_name", "") == function.__name__)


def _of(stage: str, switches: dict[str, tuple[str, str, str]]) -> dict[str, Switch]:
    return {name: Switch(stage, *edit) for name, edit in switches.items()}


_LOOK, _RANKED = "search.naming.WordLooker.look", "search.naming.WordLooker._ranked"
_WORDS, _SHOTS = "search.words.Words.__init__", "views.orbit.Orbit.next_shots"
_FOLLOW, _FINISHED = "masks.follow.follow", "finish.labels.finished"

SWITCHES = {
    **_of(
        "find",
        {
            "the search": ("queries.single.Engine.openings", "not self.surveys", "True"),
            "looks from other sides": ("search.weigh.second_looks", "is None:", "is None or True:"),
            "stepping back": ("search.weigh.widened", "range(3)", "range(0)"),
            "smoothed heat": ("search.glance.Glance.heat", "self._smoothing @ ", ""),
            "clumps": (_LOOK, "self.survey.layout.things", "[]"),
            "lower level sets": ("masks.proposals.proposals", "in LEVELS", "in LEVELS[:1]"),
            "unions of warm masks": (_LOOK, "with_wholes(seen, masks, heat)", "masks"),
            "ranking by shape": (
                "masks.objectness.objectness",
                "return drawn + complete",
                "return 8 * masks.quality",
            ),
            "ranking by cut-outs": (_RANKED, "0.4 * (fit", "0 * (fit"),
            "the rule for walls": (_LOOK, "WALL *", "0 *"),
            "the rule for plurals": (_WORDS, "(counted or ends_in_s)", "False"),
            "the rule for parts": (_WORDS, "& _PARTS", "& set()"),
            "the rule for holders": (_WORDS, "not self.filled", "False"),
            "the rule for filled holders": ("search.finder._Leads.__init__", "words.filled", "False"),
            "the rule for food": (_RANKED, "if words.served", "if False"),
            "the rule for surfaces": ("search.finder.find", "and words.names_surface", "and False"),
        },
    ),
    **_of(
        "views",
        {
            "the orbit": ("loop.Loop._planner", 'self.settings.preset == "paper"', "True"),
            "EIG": (_SHOTS, 'self.settings.policy == "eig"', "False"),
            "weighting the EIG": (
                "views.orbit.Orbit.gains",
                "counts, weights, scale",
                "counts, 0 * weights + 1, scale",
            ),
            "short steps": ("views.orbit.Orbit._sides", "2 * far + awkward", "awkward"),
            "staying above the ground": ("views.orbit.Orbit._sides", "2 * far + awkward", "far"),
            "low views": (_SHOTS, "len(earlier) % 3 == 1", "False"),
            "cutting away the front": ("views.orbit.framing", "(DISTANCE - CLEARANCE)", "0.01"),
            "sorting the background last": (_SHOTS, "gains[best], setback", "gains[best], None"),
            "two at a time": ("loop.Loop._orbit", "min(left, lanes.LANES)", "1"),
            "stopping early": ("track.Track.views_left.fget", "0 if sure else", ""),
        },
    ),
    **_of(
        "masks",
        {
            "following the posterior": (
                "queries.single.Engine.with_reader",
                'self.settings.preset != "paper"',
                "False",
            ),
            "weights": ("track.Track.measure", 'self.settings.preset == "paper"', "True"),
            "bounds": ("masks.follow._leans", "bounds is None", "True"),
            "piece by piece": ("masks.follow._best_mask", "len(parts) > 1", "False"),
            "dropping far pixels": ("masks.shapes.in_front", "not len(own)", "True"),
            "reopening the ground": ("track.Track.reconsider", "reopen_ground(self.belief, up)", "pass"),
            "reopening parts": ("track.Track.reconsider", "reopen_parts(self.belief, self.surface)", "pass"),
        },
    ),
    **_of(
        "finish",
        {
            "the finish": ("track.Track.finished", 'self.settings.preset == "paper"', "True"),
            "forgiving the rim": (_FINISHED, "small * rim", "0"),
            "the graph": ("finish.graph.spread", "len(lean) <= NEIGHBOURS", "True"),
            "pulling out the ground": ("finish.graph.spread", "GROUND * ground", "0 * ground"),
            "limbs": (_FINISHED, "not (surface or exact)", "False"),
            "dropping twins": (_FINISHED, "single and not surface", "False"),
        },
    ),
}
FOR_TEXT = {
    *(name for name, switch in SWITCHES.items() if switch.stage == "find"),
    *("following the posterior", "reopening parts", "dropping twins"),
}
