"""What a user can choose about a run, and the two presets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, get_args

from b3seg import devices
from b3seg.errors import InputError

if TYPE_CHECKING:
    from b3seg.camera import Camera

Preset = Literal["default", "paper"]
Device = Literal["auto", "cpu", "cuda", "mps"]
Policy = Literal["eig", "sphere", "cameras"]

UNNAMED = "object"  # the name of what was pointed at

SAM2 = "facebook/sam2.1-hiera-tiny"
SIGLIP2 = "google/siglip2-base-patch16-224"
GROUNDING_DINO = "IDEA-Research/grounding-dino-tiny"
CLIP = "openai/clip-vit-base-patch32"


@dataclass(frozen=True)
class Settings:
    preset: Preset = "default"
    device: Device = "auto"
    text_model: str = SIGLIP2  # hub id or folder: SigLIP, or Grounding DINO (re-ranked by `rank_model`)
    rank_model: str = CLIP  # used only beside Grounding DINO
    mask_model: str | Callable[..., Any] = SAM2  # a SAM 2, or a function as in docs/models.md
    policy: Policy = "eig"  # "sphere" takes a random candidate, "cameras" a random one of `cameras`
    cameras: Sequence["Camera"] = ()
    candidates: int = 20  # views scored per step
    max_views: int = 6  # views after the first
    target_accuracy: float = 0.9  # stop once the entropy bounds the accuracy this high; 1 never stops early
    prior: float = 1.0  # a and b of every splat's Beta at the start

    def __post_init__(self) -> None:
        for name, kind in (("preset", Preset), ("device", Device), ("policy", Policy)):
            if (value := getattr(self, name)) not in get_args(kind):
                raise InputError(f"Unknown {name} {value!r}. Use one of: {', '.join(get_args(kind))}.")
        for name, low, high in (
            ("candidates", 1, 1000),
            ("max_views", 0, 1000),
            ("prior", 1e-3, 1e6),
            ("target_accuracy", 0.5, 1),
        ):
            value = getattr(self, name)
            if not (isinstance(value, Integral if isinstance(low, int) else Real) and low <= value <= high):  # type: ignore[operator]
                raise InputError(
                    f"{name.replace('_', '-')} is {value!r}. Use a number from {low:g} to {high:g}."
                )
        devices.check(self.device)

    @classmethod
    def of(cls, preset: Preset = "default", **choices: Any) -> "Settings":
        """A preset with the choices that are not None laid over it."""
        base = (
            cls(preset, text_model=GROUNDING_DINO, max_views=20, target_accuracy=1)
            if preset == "paper"
            else cls(preset)
        )
        if unknown := set(choices) - set(vars(base)):
            raise InputError(f"Unknown setting {min(unknown)!r}. Use one of: {', '.join(vars(base))}.")
        return replace(base, **{name: value for name, value in choices.items() if value is not None})
