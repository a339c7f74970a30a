"""Which runs each table needs. Tables share runs, and each is made once."""

from dataclasses import dataclass, fields
from functools import cache

from cases import LABELLED, SUBSET, Case, cases
from paper_loop import Variant
from switches import FOR_TEXT, NOTHING, SWITCHES

CANDIDATES = (5, 10, 20, 30)
SHIFTS = (0, 0.2, 0.5, 0.7, 1)
SEEDS = (0, 1)  # of the default's runs
COMPONENTS = ((False, False), (True, False), (True, True))  # re-ranking, mask input


@dataclass(frozen=True)
class Run:
    case: Case
    variant: Variant | str  # of the paper's loop; or the name of a switch of the default
    seed: int = 0

    @property
    def label(self) -> str:
        if isinstance(variant := self.variant, str):
            return f"default without {variant}"
        values = ((field, getattr(variant, field.name)) for field in fields(variant))
        return " ".join(["paper", *(f"{f.name}={value}" for f, value in values if value != f.default)])

    @property
    def timed(self) -> bool:
        """Whether a table gives its time, so that it must have the machine to itself."""
        return self in sensitivity()


def paper(case: Case, **changes: object) -> Run:
    """The plain loop runs on to 30 views for the subset, and shorter runs are read off that."""
    variant = Variant(**changes)
    seed = cases().index(case)  # with one seed, every prompt would get the same few directions
    return Run(case, Variant(views=30) if variant == Variant() and case in subset() else variant, seed)


def subset() -> list[Case]:
    return cases(most=SUBSET)


def policies() -> list[Run]:
    return [
        *(paper(case, policy=policy) for case in cases() for policy in ("eig", "sphere")),
        *(paper(c, policy="cameras", held_out=held) for c in cases(("sofa",)) for held in (False, True)),
        *(Run(case, NOTHING) for case in cases()),
    ]


def true_masks() -> list[Run]:
    """The policies again, with no network to blur the comparison."""
    return [
        paper(case, policy=policy, true_masks=True)
        for case in cases(LABELLED)
        for policy in ("eig", "sphere")
    ]


def components() -> list[Run]:
    return [paper(case, rerank=rerank, mask_input=given) for case in subset() for rerank, given in COMPONENTS]


@cache
def sensitivity() -> list[Run]:
    return [paper(case, candidates=count) for case in subset() for count in CANDIDATES]


def shifts() -> list[Run]:
    return [paper(case, shift=shift) for case in subset() for shift in SHIFTS]


def switches(setting: str) -> list[str]:
    """Those that can act in that setting."""
    return [name for name in SWITCHES if setting == "start" or name not in FOR_TEXT]


def additions() -> list[Run]:
    return [
        Run(case, name, seed)
        for setting in ("start", "box")
        for case in cases(setting=setting)
        for name in (NOTHING, *switches(setting))
        for seed in SEEDS
    ]


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (policies, true_masks, components, sensitivity, shifts, additions)
}
