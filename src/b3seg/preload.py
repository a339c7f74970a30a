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
    settings = Settings.of(preset, **choices)
    models = Models.shared(settings)
    with suppress(InputError):
        names = [str(settings.mask_model), *[settings.text_model] * text]
        if all(map(local, names)) and (not text or not models.detects or local(settings.rank_model)):
            models.start(text)
    return models
