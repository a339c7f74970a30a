"""Let the networks load while the scene is still being read."""

from contextlib import suppress
from typing import Any

from b3seg.errors import InputError
from b3seg.models import Models
from b3seg.settings import Preset, Settings
from b3seg.vision.hub import local


def preload_models(preset: Preset = "default", *, text: bool = True, **choices: Any) -> object:
    """Start loading, in the background, the models that a `Segmenter` with these choices will use.

    Keep the result until that Segmenter is made. A download, or a fault, waits for the model's first use.
    """
    models = Models.shared(Settings.of(preset, **choices))
    with suppress(InputError):
        if all(map(local, models.names(text))):
            models.start(text)
    return models
