"""A prompt as the search understands it. The grammar is English; other languages match as whole phrases."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np

from b3seg.arrays import Floats
from b3seg.camera import unit
from b3seg.lazy import lazy

if TYPE_CHECKING:
    from b3seg.vision.siglip import Siglip

_CLAUSE = re.compile(r" (?:of|in|on|with|at|by|near|next to|under|behind|from|for) ")
_SURFACES = tuple(
    "the floor,the ground,a wall,a ceiling,a table,a couch,a bed,a carpet,a lawn,a road,a cloth".split(",")
)
_THINGS = tuple(
    "a toy,a tool,food,an animal,a device,a container,a vehicle,a plant,a chair,a person,an object".split(",")
)
_DISHES = tuple("a plate,a bowl,a tray,a basket,a cutting board".split(","))
_NUMBERS = dict(
    zip("both two three four five six seven eight nine ten".split(), [2, *range(2, 11)], strict=True)
)
_COUNTS = frozenset([*_NUMBERS, "several", "all"])
_SINGULARS = frozenset(
    "lens thermos canvas atlas glasses sunglasses scissors pliers headphones trousers jeans".split()
)
_QUALITIES = frozenset(
    """
    a an the left right front back top bottom big large small little round wooden metal glass plastic
    dark light black white grey gray red orange yellow green blue purple pink brown gold silver
    """.split()
)
# The text model scores a part and its whole alike, and cannot tell which of them a noun names either.
_PARTS = frozenset(
    """
    head face hair eye ear nose mouth lip tooth teeth tongue beard neck shoulder arm hand finger thumb torso
    belly leg knee foot feet toe tail wing fin beak bill snout muzzle paw claw horn antler tusk mane
    leaf leave petal blossom stem stalk branch trunk root sleeve collar pocket zip strap buckle sole heel
    handle lid spout rim knob button key lever dial lens blade tip nib nozzle hinge latch label logo
    wheel tyre tire door window windscreen windshield bumper bonnet hood headlight propeller rotor mast sail
    roof chimney balcony seat backrest armrest headboard drawer shade lampshade
    """.split()
)
# Named alone, these mean the thing without what it carries: "plate", but not "plate of noodles".
_HOLDERS = frozenset(
    """
    plate dish saucer platter bowl tray basket crate bucket pan pot planter vase board coaster mat
    table desk counter shelf stand pedestal plinth rack stool bench pallet cart trolley
    """.split()
)


class Words:
    def __init__(self, text: str, siglip: Siglip, *, one: bool = False) -> None:
        """With `one`, even a plural means a single thing."""
        self.text, self._siglip = text, siglip
        subject, *clauses = _CLAUSE.split(text.lower().strip(" ."))
        *before, noun = subject.split() or [text]
        counted = bool(_COUNTS & set(before)) or noun == "pair"
        ends_in_s = bool(re.search(r"[a-z]{2}[^siu']s$", noun)) and noun not in _SINGULARS
        self.plural = (counted or ends_in_s) and not one
        self.count = next((_NUMBERS[word] for word in before if word in _NUMBERS), None)
        self.part = bool({noun, noun.removesuffix("s"), noun.removesuffix("es")} & _PARTS)
        self.filled = noun in _HOLDERS and bool({"of", "with", "and"} & set(text.lower().split()))
        self.holder = noun in _HOLDERS and not self.filled
        on_holder = not clauses or bool(_HOLDERS & set(clauses[-1].split()))
        self._without_holder = on_holder and noun not in _HOLDERS and "and" not in before
        self.single = not (self.plural or "and" in before)
        owner = " ".join(
            word for word in " ".join(clauses or before).split() if word not in _COUNTS | _QUALITIES
        )
        texts = [text, f"a photo of {text}."]
        if self.part and owner:
            texts += [f"a photo of {noun}.", f"a photo of {owner}."]
        vectors = siglip.words(texts)
        self.phrase: Floats = unit(vectors[0] + vectors[1]).astype(np.float32)
        # For a part, what tells it from the rest of its owner: a door's handle rather than the door.
        self.focus: Floats = self.phrase + 0.8 * (vectors[2] - vectors[3]) if len(texts) > 2 else self.phrase

    @lazy
    def names_surface(self) -> bool:
        """Whether it is something that other things lie on."""
        return bool((self.surfaces @ self.phrase).max() > self._likeness.max() + 0.03)

    @lazy
    def served(self) -> bool:
        """Whether it is food, without the dish: "cookie" or "cookies on a plate", not "plate of cookies"."""
        return self._without_holder and self._kind == "food"

    @property
    def names_person(self) -> bool:
        """The text model sees a person in the face alone, but all of them is meant."""
        return not self.part and self._kind == "a person" and self._likeness.max() > 0.87

    @property
    def _kind(self) -> str:
        return _THINGS[self._likeness.argmax()]

    @lazy
    def _likeness(self) -> Floats:
        return self._siglip.photos_of(_THINGS) @ self.phrase

    @property
    def dishes(self) -> Floats:
        return self._siglip.photos_of(_DISHES)

    @property
    def surfaces(self) -> Floats:
        return self._siglip.photos_of(_SURFACES)
