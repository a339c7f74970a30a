"""SAM 2: masks from points and boxes, at any picture size that is a multiple of 32."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from b3seg.arrays import Bools, Bytes, Floats
from b3seg.devices import memory_explained
from b3seg.lazy import lazy
from b3seg.vision.checkpoint import Checkpoint
from b3seg.vision.cue import Cue, Masks
from b3seg.vision.hiera import Hiera
from b3seg.vision.layers import Engine, to_numpy
from b3seg.vision.sam_decoder import Decoder, nested, unnested
from b3seg.vision.sam_prompts import Prompts


class Sam:
    def __init__(self, name: str, device: str | Engine = "cpu") -> None:
        model, engine = Checkpoint.open(name, "SAM 2"), Engine.of(device)
        self.engine, self.encoder, self.decoder = engine, Hiera(model, engine), Decoder(model, engine)
        self.prompts = prompts = Prompts(model)
        self.places = lru_cache(2)(lambda down, across: engine.put(prompts.places(down, across)))

    @memory_explained()
    @torch.inference_mode()
    def look(self, image: Bytes) -> "SamImage":
        """Encode a picture, the costly step. Masks for any number of cues follow from the result."""
        fine, middle, coarse = self.encoder(image)
        return SamImage(self, (nested(middle, 1), nested(fine, 2)), coarse)


@dataclass(frozen=True, eq=False)
class SamImage:
    sam: Sam
    detail: tuple[Tensor, Tensor]
    embedding: Tensor  # [H / 16, W / 16, C]

    @memory_explained()
    @torch.inference_mode()
    def masks(self, cues: Sequence[Cue], prior: Floats | None = None, *, single: bool = False) -> Masks:
        """Three readings of each cue, or with `single` the one that SAM gives for an unambiguous cue.

        Args:
            prior: Logits [H, W] of an earlier guess, SAM's `mask_input`.
        """
        sam, (down, across, _) = self.sam, self.embedding.shape
        cells = self.embedding.flatten(0, 1) + sam.engine.put(sam.prompts.prior(prior))
        points = sam.prompts.points(cues, 16 * down, 16 * across).to(cells.device)
        logits, quality = sam.decoder(cells, sam.places(down, across), self.detail, points, single)
        return Masks(to_numpy(unnested(logits, down, across)), to_numpy(quality.flatten()))

    def looks(self, masks: Bools) -> Floats:
        """Unit vectors [M, C] that say what the things under masks, on the grid of the logits, look like."""
        cover = functional.avg_pool2d(torch.from_numpy(masks).float(), 4).flatten(1)
        return functional.normalize(cover**2 @ self._features.flatten(0, 1)).numpy()

    def echo(self, look: Floats) -> Floats:
        """On the grid of the logits: the cosine of each place with one of `looks`."""
        cosines = self._features @ torch.from_numpy(look)
        return functional.interpolate(cosines[None, None], scale_factor=4, mode="bilinear")[0, 0].numpy()

    @lazy
    def _features(self) -> Tensor:
        return functional.normalize(self.embedding.float().cpu(), dim=2)
