"""SAM 2's prompt encoder. It stays in float32: half precision cannot tell neighbouring pixels apart."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from b3seg.arrays import Floats
from b3seg.vision.checkpoint import Checkpoint
from b3seg.vision.cue import Cue
from b3seg.vision.hiera import WIDTH
from b3seg.vision.layers import Engine, Linear

_OFF, _ON, _BOX_START, _BOX_END, _PADDING = range(5)  # SAM's point labels


class Prompts:
    def __init__(self, model: Checkpoint) -> None:
        part = model / "prompt_encoder"
        self._point_waves = part.tensor("shared_embedding.positional_embedding", 2, WIDTH // 2)
        self._cell_waves = model.tensor("shared_image_embedding.positional_embedding", 2, WIDTH // 2)
        labels = (
            part.tensor("point_embed.weight", 4, WIDTH),
            part.tensor("not_a_point_embed.weight", 1, WIDTH),
        )
        self._labels = torch.cat(labels)
        self._no_prior = part.tensor("no_mask_embed.weight", 1, WIDTH)
        prior = part / "mask_embed"
        self._halvings = [
            (
                prior.tensor(f"conv{n}.weight", width, inputs, 2, 2),
                prior.tensor(f"conv{n}.bias", width),
                prior.norm(f"layer_norm{n}", width, 1e-6),
            )
            for n, inputs, width in ((1, 1, 4), (2, 4, 16))
        ]
        weight, bias = prior.layer("conv3", WIDTH, 16, 1, 1)
        self._widen = Linear(Engine(), weight.flatten(1), bias)

    def points(self, cues: Sequence[Cue], height: int, width: int) -> Tensor:
        """[cues, points, C]. SAM 2 was trained with a box as two labelled points ahead of the others."""
        rows = [
            ([(*cue.box[:2], _BOX_START), (*cue.box[2:], _BOX_END)] if cue.box else [])
            + [(x, y, _ON) for x, y in cue.on]
            + [(x, y, _OFF) for x, y in cue.off]
            for cue in cues
        ]
        length = max(map(len, rows)) + 1  # every cue ends in padding
        table = torch.tensor(
            [row + [(0, 0, _PADDING)] * (length - len(row)) for row in rows], dtype=torch.float32
        )
        places, labels = table[..., :2] / torch.tensor([width, height]), table[..., 2].long()
        return _waves(places, self._point_waves) * (labels != _PADDING)[..., None] + self._labels[labels]

    def places(self, down: int, across: int) -> Tensor:
        """[down * across, C]: where each cell is."""
        centres = torch.meshgrid(*((torch.arange(n) + 0.5) / n for n in (across, down)), indexing="xy")
        return _waves(torch.stack(centres, dim=-1), self._cell_waves).flatten(0, 1)

    def prior(self, logits: Floats | None) -> Tensor:
        """[cells or 1, C]: what an earlier guess [H, W] adds to each cell."""
        if logits is None:
            return self._no_prior
        x = functional.avg_pool2d(torch.tensor(logits, dtype=torch.float32)[None], 4)
        for weight, bias, norm in self._halvings:
            x = functional.conv2d(x, weight, bias, stride=2).permute(1, 2, 0)
            x = functional.gelu(norm(x)).permute(2, 0, 1)
        return self._widen(x.flatten(1).T)


def _waves(places: Tensor, frequencies: Tensor) -> Tensor:
    angles = 2 * math.pi * ((2 * places - 1)[..., None] * frequencies).sum(dim=-2)  # see `Engine.exact`
    return torch.cat([angles.sin(), angles.cos()], dim=-1)
