"""SAM 2's image encoder: a transformer over windows, whose grid halves from stage to stage."""

from functools import lru_cache, partial

import torch
from torch import Tensor
from torch.nn import functional

from b3seg.arrays import Bytes
from b3seg.vision.checkpoint import Checkpoint
from b3seg.vision.int8 import large_linear
from b3seg.vision.layers import Engine, Linear, attention, packed

WIDTH = 256  # channels of the embedding, in every size of SAM 2
_BAND = 3200  # tokens that a CPU takes at once, in whole rows of windows, so that they stay in its cache
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_DEFAULTS = {
    "blocks_per_stage": [1, 2, 7, 2],
    "embed_dim_per_stage": [96, 192, 384, 768],
    "num_attention_heads_per_stage": [1, 2, 4, 8],
    "window_size_per_stage": [8, 4, 14, 7],
    "global_attention_blocks": [5, 7, 9],
    "window_positional_embedding_background_size": [7, 7],
}
_FIXED = {"hidden_act": "gelu", "layer_norm_eps": 1e-6, "query_stride": [2, 2], "patch_stride": [4, 4]}


class Hiera:
    def __init__(self, model: Checkpoint, engine: Engine) -> None:
        config = model.settings("vision_config.backbone_config", _DEFAULTS, _FIXED)
        model.settings("vision_config", {}, {"fpn_top_down_levels": [2, 3]})
        backbone, widths = model / "vision_encoder.backbone", config.embed_dim_per_stage
        self._engine, first, window = engine, widths[0], config.window_size_per_stage[0]
        self._patch = [engine.put(part) for part in backbone.layer("patch_embed.projection", first, 3, 7, 7)]
        places = backbone.tensor("pos_embed", 1, first, *config.window_positional_embedding_background_size)
        window_places = backbone.tensor("pos_embed_window", 1, first, window, window)
        # A bound method here would make a cycle, and the weights would outlive their last owner.
        self._positions = lru_cache(2)(partial(_positions, engine, places, window_places))

        self._stages: list[list[_Block]] = []
        for stage, depth in enumerate(config.blocks_per_stage):
            self._stages.append([])
            for step in range(depth):
                index = sum(map(len, self._stages))
                before = stage if step else max(stage - 1, 0)  # a stage's first block works on the old grid
                window = (
                    0 if index in config.global_attention_blocks else config.window_size_per_stage[before]
                )
                shape = widths[before], widths[stage], config.num_attention_heads_per_stage[stage], window
                self._stages[-1].append(_Block(backbone / f"blocks.{index}", engine, *shape))

        self._necks = []
        for stage, width in enumerate(widths):
            weight, bias = model.layer(f"vision_encoder.neck.convs.{3 - stage}", WIDTH, width, 1, 1)
            weight = weight.flatten(1)
            if stage < 2:  # the decoder narrows these two at once, so both steps fold into one
                narrow, shift = model.layer(f"mask_decoder.conv_s{stage}", WIDTH // 8 << stage, WIDTH, 1, 1)
                weight, bias = narrow.flatten(1) @ weight, narrow.flatten(1) @ bias + shift
            elif stage == 2:
                bias += model.tensor("no_memory_embedding", 1, 1, WIDTH).flatten()
            self._necks.append(Linear(engine, weight, bias))

    def __call__(self, image: Bytes) -> tuple[Tensor, Tensor, Tensor]:
        """Features [h, w, C] at 1/4, 1/8 and 1/16 of the picture's size."""
        pixels = self._engine.pixels([image], _MEAN, _STD).to(self._engine.dtype).permute(0, 3, 1, 2)
        x = functional.conv2d(pixels, self._patch[0], self._patch[1], stride=4, padding=3)[0].permute(1, 2, 0)
        x = packed(x, self._engine.stream).add_(self._positions(*x.shape[:2]))
        levels = []
        for blocks, neck in zip(self._stages, self._necks, strict=True):
            for block in blocks:
                x = block(x)
            levels.append(neck(x))
        fine, middle, coarse, top = levels
        return fine, middle, coarse + top.repeat_interleave(2, dim=0).repeat_interleave(2, dim=1)


def _positions(engine: Engine, places: Tensor, window_places: Tensor, down: int, across: int) -> Tensor:
    window = window_places.shape[2]
    grid = functional.interpolate(places, (down, across), mode="bicubic")
    grid += window_places.tile(down // window, across // window)
    return engine.put(grid[0].permute(1, 2, 0).contiguous(), engine.stream)


class _Block:
    def __init__(
        self, block: Checkpoint, engine: Engine, inputs: int, width: int, heads: int, window: int
    ) -> None:
        self._width, self._heads, self._window = width, heads, window
        self._pools = inputs != width
        weight, bias = block.layer("attn.qkv", 3 * width, inputs)
        self._blank = engine.put(bias).chunk(3)  # what padding turns into
        if self._pools:  # the shortcut has a projection too, of the same input
            shortcut, shift = block.layer("proj", width, inputs)
            weight, bias = torch.cat([weight, shortcut]), torch.cat([bias, shift])
        first, second = (block.norm(f"layer_norm{n}", c, 1e-6) for n, c in ((1, inputs), (2, width)))
        self._qkv = large_linear(engine, weight, bias, first, to_attention=True)
        self._out = large_linear(engine, *block.layer("attn.proj", width, width))
        self._up = large_linear(engine, *block.layer("mlp.proj_in", 4 * width, width), second)
        self._down = large_linear(engine, *block.layer("mlp.proj_out", width, 4 * width))

    def __call__(self, x: Tensor) -> Tensor:
        if not (self._window and x.is_cpu and x.shape[0] * x.shape[1] > _BAND):
            return self._band(x)
        rows = self._window * max(1, _BAND // (self._window * x.shape[1]))
        return torch.cat([self._band(band) for band in x.split(rows)])

    def _band(self, x: Tensor) -> Tensor:
        query, key, value, *shortcut = self._qkv(x).split(self._width, dim=2)
        window = small = (self._window or x.shape[0], self._window or x.shape[1])
        if self._pools:
            query, x, small = (
                _pooled(query),
                _pooled(shortcut[0]).to(x.dtype),
                (window[0] // 2, window[1] // 2),
            )
        mixed = attention(*map(self._windows, (query, key, value), (small, window, window), self._blank))
        down, across = x.shape[:2]
        mixed = mixed.unflatten(2, small).unflatten(0, (-(down // -small[0]), -1)).permute(0, 3, 1, 4, 2, 5)
        mixed = packed(mixed, x.dtype).flatten(4).flatten(2, 3).flatten(0, 1)[:down, :across]
        return self._up.feed(self._down, self._out(mixed, add=x), "none")

    def _windows(self, grid: Tensor, window: tuple[int, int], blank: Tensor) -> Tensor:
        """[windows, heads, tokens, C] from [h, w, heads * C]."""
        down, across = grid.shape[:2]
        if down % window[0] or across % window[1]:
            grid, inner = blank.repeat(down + -down % window[0], across + -across % window[1], 1), grid
            grid[:down, :across] = inner
        grid = (
            grid.unflatten(2, (self._heads, -1)).unflatten(1, (-1, window[1])).unflatten(0, (-1, window[0]))
        )
        return grid.permute(0, 2, 4, 1, 3, 5).contiguous().flatten(3, 4).flatten(0, 1)


def _pooled(grid: Tensor) -> Tensor:
    rows = torch.maximum(grid[::2], grid[1::2])
    return torch.maximum(rows[:, ::2], rows[:, 1::2])
