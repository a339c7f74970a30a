"""Time whole queries without the trained weights.

A tape holds the networks' answers in a real run, and their files less the weights. Played back, networks of
the same shapes with seeded weights do all of their work, and each answer is then swapped for the recorded one
whose question was most alike. A tape is a pickle: play only your own.
"""

from collections import defaultdict
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from unittest.mock import patch

import numpy as np
import torch
from safetensors.torch import save_file

from b3seg.vision import hub
from b3seg.vision.checkpoint import Checkpoint
from b3seg.vision.cue import Cue
from b3seg.vision.sam import Sam, SamImage
from b3seg.vision.siglip import Patches, Siglip

ANSWERS = {SamImage: ("masks", "looks", "echo"), Siglip: ("words",), Patches: ("regions", "each")}


class Strayed(Exception):
    """The run asked a kind of question that the recorded one did not."""


@dataclass
class Tape:
    models: dict = field(default_factory=dict)  # setting -> its small files, and its weights' shapes
    answers: dict = field(default_factory=lambda: defaultdict(list))  # kind -> [(question, answer)]
    selections: dict = field(default_factory=dict)  # for the caller: what the recorded queries found

    def recording(self, settings):
        for setting in ("text_model", "mask_model"):
            name = getattr(settings, setting)
            folder, tensors = hub.fetch(name), Checkpoint.open(name, setting).tensors
            small = [path for path in folder.iterdir() if path.suffix in (".json", ".model")]
            files = {path.name: path.read_bytes() for path in small if ".index." not in path.name}
            # SigLIP's scale and bias are part of its answers.
            shapes = {key: t.clone() if t.numel() == 1 else tuple(t.shape) for key, t in tensors.items()}
            self.models[setting] = files, shapes

        def keep(kind, question, answer):
            self.answers[kind].append((question, deepcopy(answer)))
            return answer

        return _intercepted(keep)

    def seeded(self, folder):
        """Write the models with seeded weights, and return the choices that name them."""
        torch.manual_seed(0)
        for setting, (files, shapes) in self.models.items():
            (folder / setting).mkdir()
            for name, content in files.items():
                (folder / setting / name).write_bytes(content)
            weights = {k: s if torch.is_tensor(s) else 0.02 * torch.randn(s) for k, s in shapes.items()}
            save_file(weights, folder / setting / "model.safetensors")
        return {setting: str(folder / setting) for setting in self.models}

    def playing(self):
        questions = {kind: np.array([each for each, _ in pairs]) for kind, pairs in self.answers.items()}

        def swap(kind, question, _):
            if kind not in questions:
                raise Strayed(f"the tape has no answer for {kind}")
            return deepcopy(self.answers[kind][np.abs(questions[kind] - question).sum(axis=1).argmin()][1])

        return _intercepted(swap)


@contextmanager
def _intercepted(handle):
    def noting(look):
        def wrapper(self, images):
            result = look(self, images)
            pairs = zip(result, images, strict=True) if isinstance(result, list) else [(result, images)]
            for each, image in pairs:
                vars(each)["_picture"] = image
            return result

        return wrapper

    def asking(name, method):
        def wrapper(self, *arguments, **options):
            kind, numbers = _digest([vars(self).get("_picture"), *arguments, *options.values()])
            return handle((name, kind), np.array(numbers, np.float32), method(self, *arguments, **options))

        return wrapper

    with ExitStack() as stack:
        for owner in (Sam, Siglip):
            stack.enter_context(patch.object(owner, "look", noting(owner.look)))
        for owner, names in ANSWERS.items():
            for name in names:
                member = vars(owner)[name]
                target = (owner, name) if callable(member) else (member, "func")  # or a cached property
                stack.enter_context(patch.object(*target, asking(name, getattr(*target))))
        yield


def _digest(value):
    """What must match exactly, and a few numbers that must be near."""
    if isinstance(value, Cue):
        places = np.array([*value.on, *value.off, *np.reshape(value.box or (), (-1, 2))]).reshape(-1, 2)
        return None, [*places.sum(axis=0), 100 * len(places)]
    if isinstance(value, np.ndarray):
        sample = value.ravel()[:: value.size // 997 | 1].astype(np.float32)
        return value.shape, [part.sum() / max(1, len(part)) for part in np.array_split(sample, 16)]
    if isinstance(value, list | tuple):
        parts = [_digest(each) for each in value]
        return tuple(kind for kind, _ in parts), [number for _, numbers in parts for number in numbers]
    return value, []
