"""The networks that a run uses, each loaded when it is first needed, or ahead of that in the background."""

from __future__ import annotations

import pkgutil
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast
from weakref import WeakValueDictionary

from b3seg import devices
from b3seg.errors import InputError
from b3seg.importing import imported
from b3seg.settings import Settings
from b3seg.vision import hub

if TYPE_CHECKING:
    from b3seg.vision.clip import Clip
    from b3seg.vision.grounding_dino import GroundingDino
    from b3seg.vision.sam import Sam
    from b3seg.vision.siglip import Siglip

Network = TypeVar("Network")

_FUNCTION = re.compile(r"[\w.]{2,}:[\w.]+")  # module:name; one letter would be a drive
_ALIVE: WeakValueDictionary[object, Models] = WeakValueDictionary()


class Models:
    @classmethod
    def shared(cls, settings: Settings) -> Models:
        """Those that some other owner has for the same names, if any; they go with their last owner."""
        mask_model = settings.mask_model if isinstance(settings.mask_model, str) else id(settings.mask_model)
        key = mask_model, settings.text_model, settings.rank_model, settings.device
        return _ALIVE.get(key) or _ALIVE.setdefault(key, cls(settings, devices.torch_device(settings.device)))

    def __init__(self, settings: Settings, device: str = "cpu") -> None:
        self._settings = settings
        self._sam: _Slot[Sam] = _Slot("sam", "Sam", str(settings.mask_model), device)
        if function := _mask_function(settings.mask_model):
            from b3seg.vision.plugin import Plugin

            self._sam.network = cast("Sam", Plugin(function))
        self._siglip: _Slot[Siglip] = _Slot("siglip", "Siglip", settings.text_model, device)
        self._detector: _Slot[GroundingDino] = _Slot(
            "grounding_dino", "GroundingDino", settings.text_model, device
        )
        self._ranker: _Slot[Clip] = _Slot("clip", "Clip", settings.rank_model, device)

    @cached_property
    def detects(self) -> bool:
        """Whether the text model draws boxes itself."""
        name = self._settings.text_model
        if (kind := hub.model_type(name)) not in ("siglip", "grounding-dino"):
            raise InputError(
                f"The text model '{name}' is of type {kind}. Use a Grounding DINO, or a SigLIP of fixed size."
            )
        return kind == "grounding-dino"

    @cached_property
    def folders(self) -> list[Path]:
        return [hub.fetch(name) for name in self.names(text=True)]

    def names(self, text: bool) -> Iterator[str]:
        """Of the models that a prompt needs. Going past the text model's name fetches that model."""
        if not _mask_function(self._settings.mask_model):
            yield str(self._settings.mask_model)
        if text:
            yield self._settings.text_model
            if self.detects:
                yield self._settings.rank_model

    def start(self, text: bool) -> None:
        """Begin `load` in the background.

        Bad names are refused, and downloads made, before it returns. Any other fault is raised by the
        first use of the network.
        """
        slots = self._slots(text)
        for shared in ("numba", "b3seg.vision.cue"):  # or the caller might import them at the same moment
            import_module(shared)
        # transformers changes torch's global settings while it loads, so its networks go one by one.
        for group in [slots] if text and self.detects else [[slot] for slot in slots]:
            if not all(slot.network for slot in group):
                Thread(target=_attempt, args=[group], name="b3seg-loader").start()

    def load(self, text: bool) -> list[object]:
        """The networks for a text prompt, or for any other kind."""
        self.start(text)
        return [slot() for slot in self._slots(text)]

    @property
    def sam(self) -> Sam:
        return self._sam()

    @property
    def siglip(self) -> Siglip:
        return self._siglip()

    @property
    def detector(self) -> GroundingDino:
        return self._detector()

    @property
    def ranker(self) -> Clip:
        return self._ranker()

    def _slots(self, text: bool) -> list[_Slot[Any]]:
        if not text:
            self._sam.fetch()
            return [self._sam]
        _ = self.folders
        return [self._detector, self._ranker, self._sam] if self.detects else [self._siglip, self._sam]


class _Slot(Generic[Network]):
    """Loads one network once, whichever threads ask for it."""

    def __init__(self, module: str, kind: str, name: str, device: str) -> None:
        self._module, self._kind, self._name, self._device = module, kind, name, device
        self._lock = Lock()
        self.network: Network | None = None

    def fetch(self) -> None:
        if self.network is None:
            hub.fetch(self._name)

    def __call__(self) -> Network:
        with self._lock:
            if self.network is None:
                self.fetch()  # a bad name is refused before torch is imported
                with devices.memory_explained():
                    kind = getattr(imported(f"b3seg.vision.{self._module}"), self._kind)
                    self.network = kind(self._name, self._device)
            return self.network


def _mask_function(model: str | Callable[..., Any]) -> Callable[..., Any] | None:
    """A user's own mask model: a function, or its name as module:function."""
    if callable(model):
        return model
    if not _FUNCTION.fullmatch(model):
        return None
    try:
        function = pkgutil.resolve_name(model)
    except (AttributeError, ImportError, ValueError) as error:
        raise InputError(
            f"Cannot import the mask model {model} ({error}). Put its folder on PYTHONPATH."
        ) from error
    if not callable(function):
        raise InputError(f"The mask model {model} is not a function. Name one that takes a picture and cues.")
    return function


def _attempt(slots: list[_Slot[Any]]) -> None:
    with suppress(Exception):
        for slot in slots:
            slot()
