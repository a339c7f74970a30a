"""SigLIP's two transformers, one for pictures and one for words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from b3seg.arrays import Bytes
from b3seg.vision.checkpoint import Checkpoint
from b3seg.vision.int8 import large_linear
from b3seg.vision.layers import Engine, Gelu, Linear, Norm, attention, packed

_MEAN = _STD = (0.5, 0.5, 0.5)
_GELUS: dict[str, Gelu] = {"gelu": "none", "gelu_pytorch_tanh": "tanh", "gelu_new": "tanh"}
_DEFAULTS = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "hidden_act": "gelu_pytorch_tanh",
    "layer_norm_eps": 1e-6,
}


class PictureTower:
    def __init__(self, model: Checkpoint, engine: Engine) -> None:
        config = model.settings("vision_config", _DEFAULTS | {"image_size": 224, "patch_size": 16})
        part, width, heads = model / "vision_model", config.hidden_size, config.num_attention_heads
        self._engine, self.size, self.patch = engine, config.image_size, config.patch_size
        weight, bias = part.layer("embeddings.patch_embedding", width, 3, self.patch, self.patch)
        self._patches = Linear(engine, weight.permute(0, 2, 3, 1).flatten(1), bias)
        side = self.size // self.patch
        places = part.tensor("embeddings.position_embedding.weight", side * side, width)
        self._places = engine.put(places.view(1, side, side, width), torch.float32)
        # In 8 bits, the first block alone would make a quarter of the squared error.
        self._blocks = _blocks(part, engine, config, first=replace(engine, int8=False))

        probe = part.tensor("head.probe", 1, 1, width).flatten()
        weights = part.tensor("head.attention.in_proj_weight", 3 * width, width).chunk(3)
        biases = part.tensor("head.attention.in_proj_bias", 3 * width).chunk(3)
        probe = functional.linear(probe, weights[0], biases[0]).view(heads, -1)
        # With a single query, the key projection folds into one vector per head.
        keys = torch.einsum("hd,hdc->hc", probe, weights[1].unflatten(0, probe.shape)) / probe.shape[1] ** 0.5
        self._keys = engine.put(keys.T, torch.float32)
        self._norm = _norm(part, "post_layernorm", config).on(engine, torch.float32)
        self._values = Linear(engine, weights[2], biases[2])
        self._out = Linear(engine, *part.layer("head.attention.out_proj", width, width))
        self._feed = _Feed(part / "head", engine, config, "layernorm")

    def __call__(self, images: Sequence[Bytes]) -> tuple[Tensor, Tensor]:
        """What the last step pools: each patch's attention [B, h, w, heads] and values [B, h, w, D]."""
        pixels = self._engine.pixels(images, _MEAN, _STD)
        patches = pixels.unfold(1, self.patch, self.patch).unfold(2, self.patch, self.patch)
        places, shape = self._places, patches.shape[1:3]
        if shape != places.shape[1:3]:
            places = functional.interpolate(places.permute(0, 3, 1, 2), shape, mode="bicubic").permute(
                0, 2, 3, 1
            )
        x = self._patches(patches.permute(0, 1, 2, 4, 5, 3).flatten(3)) + places
        x = packed(x, self._engine.stream).flatten(1, 2)
        for block in self._blocks:
            x = block(x)
        x = self._norm(x.float()).unflatten(1, shape)
        return x @ self._keys, self._values(x).float()

    def finish(self, pooled: Tensor) -> Tensor:
        """Unit vectors from pooled values [R, D]."""
        return functional.normalize(self._feed(self._out(pooled).to(self._engine.stream)).float())


class TextTower:
    def __init__(self, model: Checkpoint, engine: Engine) -> None:
        extras = {"vocab_size": 32000, "max_position_embeddings": 64, "projection_size": None}
        config = model.settings("text_config", _DEFAULTS | extras)
        part, width = model / "text_model", config.hidden_size
        self._engine, self.length = engine, config.max_position_embeddings
        # Half of the file, of which a phrase reads a few rows. Its own mapping lets the other one go.
        table = Checkpoint.open(model.name, model.kind) / "text_model.embeddings"
        self._table = table.mapped("token_embedding.weight", config.vocab_size, width)
        self._places = part.tensor("embeddings.position_embedding.weight", self.length, width)
        self._blocks = _blocks(part, engine, config, first=engine)
        head = part.layer("head", config.projection_size or width, width)
        self._head = Linear(engine.exact, *head, _norm(part, "final_layer_norm", config))

    def __call__(self, ids: list[list[int]]) -> Tensor:
        """Unit vectors [T, D]."""
        x = self._engine.put(self._table[torch.tensor(ids)] + self._places, self._engine.stream)
        for block in self._blocks[:-1]:
            x = block(x)
        return functional.normalize(self._head(self._blocks[-1](x, slice(-1, None))[:, 0]))


class _Block:
    def __init__(self, layer: Checkpoint, engine: Engine, config: Any) -> None:
        self._heads, width = config.num_attention_heads, config.hidden_size
        weights, biases = zip(*(layer.layer(f"self_attn.{n}_proj", width, width) for n in "qkv"), strict=True)
        norm = _norm(layer, "layer_norm1", config)
        self._qkv = large_linear(engine, torch.cat(weights), torch.cat(biases), norm, to_attention=True)
        self._out = large_linear(engine, *layer.layer("self_attn.out_proj", width, width))
        self._feed = _Feed(layer, engine, config, "layer_norm2")

    def __call__(self, x: Tensor, wanted: slice = slice(None)) -> Tensor:
        """[B, tokens, D], for the `wanted` tokens."""
        heads = self._qkv(x).unflatten(2, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = heads.contiguous()
        mixed = packed(attention(query[:, :, wanted], key, value).transpose(1, 2), x.dtype)
        return self._feed(self._out(mixed.flatten(2), add=x[:, wanted]))


class _Feed:
    def __init__(self, layer: Checkpoint, engine: Engine, config: Any, norm: str) -> None:
        if config.hidden_act not in _GELUS:
            raise layer.misfit(f"its hidden_act is {config.hidden_act}, not a GELU")
        width, hidden, self._gelu = config.hidden_size, config.intermediate_size, _GELUS[config.hidden_act]
        self._up = large_linear(engine, *layer.layer("mlp.fc1", hidden, width), _norm(layer, norm, config))
        self._down = large_linear(engine, *layer.layer("mlp.fc2", width, hidden))

    def __call__(self, x: Tensor) -> Tensor:
        return self._up.feed(self._down, x, self._gelu)


def _blocks(tower: Checkpoint, engine: Engine, config: Any, first: Engine) -> list[_Block]:
    engines = [first] + [engine] * (config.num_hidden_layers - 1)
    return [_Block(tower / f"encoder.layers.{i}", own, config) for i, own in enumerate(engines)]


def _norm(layer: Checkpoint, key: str, config: Any) -> Norm:
    return layer.norm(key, config.hidden_size, config.layer_norm_eps)
