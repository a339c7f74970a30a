"""SAM 2's mask decoder.

A cue has some ten tokens and a picture hundreds of cells. So each projection of the cells is folded into the
tokens instead, which gives the same result for half the work. Tokens stay exact, as they cost little.
Shape letters: B cues, T tokens, N cells.
"""

import torch
from torch import Tensor
from torch.nn import functional

from b3seg.vision.checkpoint import Checkpoint
from b3seg.vision.hiera import WIDTH
from b3seg.vision.layers import Engine, Linear, attention

_HEADS, _MASKS = 8, 4
_DEFAULTS = {
    "mlp_dim": 2048,
    "dynamic_multimask_via_stability": True,
    "dynamic_multimask_stability_delta": 0.05,
    "dynamic_multimask_stability_thresh": 0.98,
}
_FIXED = {"num_attention_heads": _HEADS, "num_hidden_layers": 2, "iou_head_depth": 3}


class Decoder:
    def __init__(self, model: Checkpoint, engine: Engine) -> None:
        self._config = model.settings("mask_decoder_config", _DEFAULTS, _FIXED)
        part, exact = model / "mask_decoder", engine.exact
        outputs = (("obj_score_token", 1), ("iou_token", 1), ("mask_tokens", _MASKS))
        self._outputs = exact.put(torch.cat([part.tensor(f"{key}.weight", n, WIDTH) for key, n in outputs]))
        self._layers = [
            _Layer(part / f"transformer.layers.{i}", engine, self._config.mlp_dim) for i in (0, 1)
        ]
        self._last = _Attention(part / "transformer.final_attn_token_to_image", exact, WIDTH // 2)
        self._last_norm = part.norm("transformer.layer_norm_final_attn", WIDTH).on(exact)
        self._quality = _Perceptron(part / "iou_prediction_head", exact, WIDTH, WIDTH, _MASKS)
        self._readers = [
            _Perceptron(part / f"output_hypernetworks_mlps.{i}", exact, WIDTH, WIDTH, WIDTH // 8)
            for i in range(_MASKS)
        ]
        self._grow = (
            _doubling(part / "upscale_conv1", engine, WIDTH, WIDTH // 4),
            _doubling(part / "upscale_conv2", engine, WIDTH // 4, WIDTH // 8),
        )
        self._grow_norm = part.norm("upscale_layer_norm", WIDTH // 4, 1e-6).on(engine)

    def __call__(
        self, cells: Tensor, places: Tensor, detail: tuple[Tensor, Tensor], points: Tensor, single: bool
    ) -> tuple[Tensor, Tensor]:
        """Logits [B, 1 or 3, 16 N] in `nested` order, and their quality.

        Args:
            cells: The picture's embedding [N, C], and `places` that of its positions.
            detail: Its features at 1/8 and 1/4 of its size, `nested`.
            points: [B, points, C].
        """
        start = tokens = torch.cat(
            [self._outputs.expand(len(points), -1, -1), points.to(self._outputs)], dim=1
        )
        for layer in self._layers:  # the first finds one set of cells for all cues, and leaves one for each
            tokens, cells = layer(tokens, start, cells, cells + places)
        tokens, start = tokens[:, 1 : 2 + _MASKS], start[:, 1 : 2 + _MASKS]  # no other is read
        tokens = self._last_norm(tokens + self._last.gather(tokens + start, cells + places, cells))
        quality = self._quality(tokens[:, 0]).sigmoid()
        readers = torch.stack([read(tokens[:, 1 + i]) for i, read in enumerate(self._readers)], dim=1)
        cues = zip(cells, readers.to(cells.dtype), strict=True)  # one cue's features fit a core's cache
        logits = torch.stack([read @ self._upscaled(own, *detail).T for own, read in cues]).float()
        return self._steadiest(logits, quality) if single else (logits[:, 1:], quality[:, 1:])

    def _upscaled(self, cells: Tensor, middle: Tensor, fine: Tensor) -> Tensor:
        x = functional.gelu(self._grow_norm(self._grow[0](cells).view_as(middle).add_(middle)))
        return functional.gelu(self._grow[1](x).view_as(fine).add_(fine))

    def _steadiest(self, logits: Tensor, quality: Tensor) -> tuple[Tensor, Tensor]:
        """The first mask, or the best of the others where the first hangs on the threshold."""
        config, margin = self._config, self._config.dynamic_multimask_stability_delta
        inner, outer = ((logits[:, 0] > level).sum(dim=1) for level in (margin, -margin))
        shaky = inner / outer < config.dynamic_multimask_stability_thresh
        shaky &= config.dynamic_multimask_via_stability
        index = torch.arange(len(logits), device=logits.device), shaky * (1 + quality[:, 1:].argmax(dim=1))
        return logits[index][:, None], quality[index][:, None]


def nested(grid: Tensor, levels: int) -> Tensor:
    """[h * w, C] from [h, w, C], ordered as a grid that has been doubled `levels` times."""
    for _ in range(levels):
        grid = grid.unflatten(1, (-1, 2)).unflatten(0, (-1, 2)).transpose(1, 2)
    return grid.reshape(-1, grid.shape[-1])


def unnested(logits: Tensor, down: int, across: int) -> Tensor:
    """[M, 4 down, 4 across] from the decoder's logits."""
    tiles = logits.reshape(-1, down, across, 2, 2, 2, 2)
    return tiles.permute(0, 1, 3, 5, 2, 4, 6).reshape(-1, 4 * down, 4 * across)


class _Layer:
    def __init__(self, layer: Checkpoint, engine: Engine, hidden: int) -> None:
        exact = engine.exact
        self._own = _Attention(layer / "self_attn", exact, WIDTH)
        self._to_image = _Attention(layer / "cross_attn_token_to_image", exact, WIDTH // 2)
        self._to_tokens = _Attention(layer / "cross_attn_image_to_token", exact, WIDTH // 2)
        self._mlp = _Perceptron(layer / "mlp", engine, hidden, WIDTH)
        self._norms = [
            layer.norm(f"layer_norm{n}", WIDTH).on(exact if n < 4 else engine) for n in (1, 2, 3, 4)
        ]

    def __call__(self, tokens: Tensor, start: Tensor, cells: Tensor, placed: Tensor) -> tuple[Tensor, Tensor]:
        first = tokens is start
        tokens = self._norms[0](
            self._own(start, start) if first else tokens + self._own(tokens + start, tokens)
        )
        tokens = self._norms[1](tokens + self._to_image.gather(tokens + start, placed, cells))
        tokens = self._norms[2](tokens + self._mlp(tokens))
        return tokens, self._norms[3](self._to_tokens.scatter(placed, tokens + start, tokens).add_(cells))


class _Attention:
    def __init__(self, layer: Checkpoint, engine: Engine, inner: int) -> None:
        q, k, v = (layer.layer(f"{name}_proj", inner, WIDTH) for name in "qkv")
        out = layer.layer("o_proj", WIDTH, inner)
        self._q, self._k, self._v, self._out = ([engine.put(t) for t in pair] for pair in (q, k, v, out))
        self._scale = (inner // _HEADS) ** -0.5

    def __call__(self, placed: Tensor, tokens: Tensor) -> Tensor:
        """Tokens attend to each other."""
        return self._merged(
            attention(_heads(placed, *self._q), _heads(placed, *self._k), _heads(tokens, *self._v))
        )

    def gather(self, tokens: Tensor, placed: Tensor, cells: Tensor) -> Tensor:
        """Tokens attend to cells. The keys' bias is the same for every cell, so the softmax drops it."""
        probes = _folded(_heads(tokens, *self._q) * self._scale, self._k[0])
        shares = (probes.to(cells.dtype) @ placed.mT).softmax(dim=2)
        found = (shares @ cells).to(tokens.dtype).unflatten(1, (_HEADS, -1))
        weight, bias = self._v
        values = torch.einsum("bhtc,hdc->bhtd", found, weight.view(_HEADS, -1, WIDTH))
        return self._merged(values + bias.view(_HEADS, 1, -1))

    def scatter(self, placed: Tensor, keys: Tensor, tokens: Tensor) -> Tensor:
        """Cells attend to tokens."""
        keys = _heads(keys, *self._k) * self._scale
        keys -= keys.mean(dim=2, keepdim=True)  # the softmax is the same, and small scores round less
        offsets = (keys * self._q[1].view(_HEADS, 1, -1)).sum(dim=3, keepdim=True)
        scores = (_folded(keys, self._q[0]).to(placed.dtype) @ placed.mT).unflatten(1, (_HEADS, -1))
        shares = scores.float().add_(offsets.float()).softmax(dim=2).flatten(1, 2).to(placed.dtype)
        # Each head's shares add up to one, so each carries its part of the bias.
        values = _folded(_heads(tokens, *self._v), self._out[0].T) + self._out[1] / _HEADS
        return shares.mT @ values.to(placed.dtype)

    def _merged(self, heads: Tensor) -> Tensor:
        return functional.linear(heads.transpose(1, 2).flatten(2), *self._out)


class _Perceptron:
    def __init__(self, layer: Checkpoint, engine: Engine, *widths: int) -> None:
        keys = ["proj_in", *(f"layers.{i}" for i in range(len(widths) - 2)), "proj_out"]
        shapes = zip(keys, widths, (WIDTH, *widths), strict=False)
        self._steps = [Linear(engine, *layer.layer(*shape)) for shape in shapes]

    def __call__(self, x: Tensor) -> Tensor:
        for step in self._steps[:-1]:
            x = step(x).relu_()
        return self._steps[-1](x)


def _heads(tokens: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.linear(tokens, weight, bias).unflatten(2, (_HEADS, -1)).transpose(1, 2)


def _folded(heads: Tensor, weight: Tensor) -> Tensor:
    """[B, heads * T, C] from [B, heads, T, d], each head through its own rows of `weight`."""
    return torch.einsum("bhtd,hdc->bhtc", heads, weight.unflatten(0, (_HEADS, -1))).flatten(1, 2)


def _doubling(layer: Checkpoint, engine: Engine, inputs: int, outputs: int) -> Linear:
    """A transposed 2 x 2 convolution, as a linear layer that gives a cell's four children."""
    weight = layer.tensor("weight", inputs, outputs, 2, 2).permute(2, 3, 1, 0).reshape(-1, inputs)
    return Linear(engine, weight, layer.tensor("bias", outputs).repeat(4))
