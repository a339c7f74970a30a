"""SigLIP: one space for words, whole pictures, and regions of a picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from b3seg.arrays import Bytes, Floats
from b3seg.devices import memory_explained
from b3seg.lazy import lazy
from b3seg.vision.checkpoint import Checkpoint
from b3seg.vision.layers import Engine, to_numpy
from b3seg.vision.siglip_towers import PictureTower, TextTower
from b3seg.vision.tokenizer import load_tokenizer


class Siglip:
    def __init__(self, name: str, device: str | Engine = "cpu") -> None:
        self.engine = Engine.of(device)
        # A mapping per tower, so that one's pages are let go before the other's are read.
        self._text = TextTower(Checkpoint.open(name, "SigLIP"), self.engine)
        model = Checkpoint.open(name, "SigLIP")
        self.pictures = PictureTower(model, self.engine)
        self._tokenizer = load_tokenizer(name, self._text.length)
        self._lists: dict[tuple[str, ...], Floats] = {}
        self.patch: int = self.pictures.patch
        self.size: int = self.pictures.size
        self.scale = float(model.tensor("logit_scale", 1).exp())
        self.bias = float(model.tensor("logit_bias", 1))

    @memory_explained()
    @torch.inference_mode()
    def words(self, texts: Sequence[str]) -> Floats:
        """Unit vectors [T, D]."""
        lowered = [text.lower() for text in texts]  # as in training
        return to_numpy(self._text(self._tokenizer(lowered)))

    def photos_of(self, names: tuple[str, ...]) -> Floats:
        """`words` for a fixed list of things, worked out once."""
        if names not in self._lists:
            self._lists[names] = self.words([f"a photo of {name}." for name in names])
        return self._lists[names]

    @memory_explained()
    @torch.inference_mode()
    def look(self, images: Sequence[Bytes]) -> list["Patches"]:
        """Encode pictures of one size, a multiple of `patch`."""
        return [
            Patches(self, (len(values), values.shape[1]), attention.flatten(0, 1), values.flatten(0, 1))
            for attention, values in zip(*self.pictures(images), strict=True)
        ]

    def embed(self, images: Sequence[Bytes]) -> Floats:
        """Unit vectors [B, D] of whole pictures."""
        return np.array([patches.whole for patches in self.look(images)])

    def logits(self, pictures: Floats, words: Floats) -> Floats:
        return self.scale * (pictures @ words.T) + self.bias


@dataclass(frozen=True, eq=False)
class Patches:
    """One picture just before SigLIP's attention pooling, which can then be held to any region."""

    siglip: Siglip
    shape: tuple[int, int]
    attention: Tensor  # [P, heads], before the softmax
    values: Tensor  # [P, D]

    @lazy
    def each(self) -> Floats:
        """Unit vectors [h, w, D]: every patch pooled alone."""
        return self._embed(self.values).reshape(*self.shape, -1)

    @lazy
    def whole(self) -> Floats:
        """The picture's own unit vector [D]."""
        return self.regions(np.ones((1, *self.shape), np.float32))[0]

    @memory_explained()
    def regions(self, cover: Floats) -> Floats:
        """Unit vectors [R, D] for regions, given the share [R, h, w] of each patch that they cover."""
        bias = self.values.new_tensor(cover).flatten(1).clamp(min=1e-12).log()
        shares = (self.attention.T[:, None] + bias).softmax(dim=2)
        heads = self.values.unflatten(1, (len(shares), -1)).transpose(0, 1)
        return self._embed((shares @ heads).transpose(0, 1).flatten(1))

    @memory_explained()
    @torch.inference_mode()
    def _embed(self, pooled: Tensor) -> Floats:
        return to_numpy(self.siglip.pictures.finish(pooled))
