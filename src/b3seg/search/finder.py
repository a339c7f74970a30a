"""From words to the first masks: survey, follow the best leads, and say so if none holds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from b3seg.arrays import Bytes
from b3seg.belief import Shot
from b3seg.camera import Camera
from b3seg.errors import NotFound
from b3seg.geometry import Ball
from b3seg.masks import shapes
from b3seg.masks.objectness import Relief
from b3seg.search.backdrop import backdrop
from b3seg.search.glance import WORTH_A_LOOK
from b3seg.search.look import Look
from b3seg.search.naming import WordLooker
from b3seg.search.survey import Snapshot, Survey
from b3seg.search.weigh import Looker, second_looks, shot_of, widened
from b3seg.search.words import Words
from b3seg.vision.cue import SIZE

# Logits of the text model.
SURE = -4.2  # the search stops here
FOUND = -6.2
FIRST_MARGIN = 2.0  # the hot spot is often only a face, and the whole must be in the picture
FILLED_MARGIN = 3.0  # of a bowl of soup, only the soup is hot
LOOKS_PER_ROUND = 3


@dataclass(frozen=True, eq=False)
class Match:
    looks: list[Look]  # from a few sides
    presence: float  # the logit that it is what the words name
    snapshots: Sequence[Snapshot] = ()  # all that the search saw on the way


def find(looker: WordLooker, camera: Camera | None) -> Match:
    words, survey, sam, siglip = looker.words, looker.survey, looker.sam, looker.siglip
    leads = _Leads(words, looker.look, survey)
    match, doubtful, seen = None, None, list[Snapshot]()
    for number, snapshots in enumerate(survey.rounds(camera, siglip)):
        seen += snapshots
        leads.add(snapshots)
        leads.follow(SURE - 1)
        if leads.presence > SURE and (match := leads.verified()):
            break
        # The given view may show it badly. A look from other sides costs far less than a survey.
        if camera is not None and number == 0 and leads.presence > FOUND - 1:
            doubtful = leads.verified()
            if doubtful and doubtful.presence > SURE:
                match = doubtful
                break
    else:
        leads.follow(WORTH_A_LOOK)
        if doubtful and doubtful.presence > leads.presence:
            match = doubtful

    # A patch of floor passes for "floor", but the whole of it is meant.
    if (match is None or match.looks[0].on_ground(survey.up)) and words.names_surface:
        rival = FOUND if match else max(leads.presence - 1, FOUND)
        for view in [*filter(None, [camera]), survey.overview]:
            wide = Relief.of(Shot(survey.layout.raster, view.resized(SIZE, SIZE)))
            surface = backdrop(wide, wide.silhouettes(survey.layout.things), words, sam, siglip)
            if surface and surface.presence > rival:
                return Match([surface], surface.presence)
    for _ in range(2):
        if match is None and leads.presence > FOUND - 1:
            match = leads.verified()
    if match := match or doubtful:
        return replace(match, snapshots=seen)
    raise NotFound(not_found_message(words.text), leads.closest())


def verified(first: Look, source: Camera, looker: Looker, survey: Survey, whole: bool) -> Match:
    """A look that is framed anew if need be, with others from other sides."""
    framed = widened(first, looker, survey.layout, source, survey.up, whole)
    looks = second_looks(framed, looker, survey.layout, survey.up)
    # The best two: from its third side even the right thing may be hard to tell.
    scores = sorted([first.presence, *(look.presence for look in looks[1:])])
    # On such a side, a look may also have wandered to something else.
    least = max(look.presence for look in looks) - 3
    return Match([look for look in looks if look.presence > least], float(np.mean(scores[-2:])))


def confidence(presence: float) -> float:
    """From a logit of the text model: a half at the threshold of "found"."""
    return float(expit((presence - FOUND) / 1.5))


def not_found_message(text: str) -> str:
    return f'Nothing in the scene looks like "{text}". Try other words, or point at it with a click or a box.'


class _Leads:
    """Snapshots waiting to be followed up, and the looks that others led to; both best first."""

    def __init__(self, words: Words, looker: Looker, survey: Survey) -> None:
        self._words, self._part, self._looker, self._survey = words.phrase, words.part, looker, survey
        self._margin = FILLED_MARGIN if words.filled else FIRST_MARGIN
        self._rejected: list[Look] = []
        self._waiting: list[tuple[float, Snapshot]] = []
        self._tried: list[Ball] = []
        self._found: list[tuple[Look, Camera]] = []

    @property
    def presence(self) -> float:
        return self._found[0][0].presence if self._found else -np.inf

    def add(self, snapshots: Iterable[Snapshot]) -> None:
        self._waiting += [(snapshot.glance.score(self._words), snapshot) for snapshot in snapshots]
        self._waiting.sort(key=lambda pair: -pair[0])

    def follow(self, least: float) -> None:
        """Look closely at the leads that promise more than what has been found."""
        limit = len(self._tried) + LOOKS_PER_ROUND
        while self._waiting and len(self._tried) < limit:
            lead_by = 1.5 if self.presence > SURE else 0
            if self._waiting[0][0] < max(least, self.presence + lead_by):
                break
            snapshot = self._waiting.pop(0)[1]
            spot, source = snapshot.hot_spot(self._words), snapshot.relief.shot.camera
            if spot is None or any(spot.resembles(other, 1.0) for other in self._tried):
                continue
            self._tried.append(spot)
            place = Ball(spot.centre, self._margin * spot.radius)
            if look := self._looker(shot_of(self._survey.layout, place, source, self._survey.up), None):
                self._found = sorted([*self._found, (look, source)], key=lambda pair: -pair[0].presence)

    def verified(self) -> Match | None:
        """Look at the best lead from other sides. If it does not hold up, it is set aside."""
        first, source = self._found.pop(0)
        match = verified(first, source, self._looker, self._survey, not self._part)
        if match.presence <= FOUND:
            self._rejected.append(replace(first, presence=match.presence))
            return None
        return match

    def closest(self) -> list[tuple[Bytes, float]]:
        looks = sorted([*self._rejected, *(look for look, _ in self._found)], key=lambda look: -look.presence)
        looked = [
            (shapes.cut_out(look.relief.image, look.masks.full(0), 224), look.presence) for look in looks
        ]
        glanced = [(snapshot.glance.image, score) for score, snapshot in self._waiting[:4]]
        return [(image, confidence(min(score, FOUND))) for image, score in (looked or glanced)[:4]]
