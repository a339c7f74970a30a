"""The layers that SAM 2 and SigLIP share, each in the quickest form that the device has."""

from __future__ import annotations

import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from b3seg.arrays import Bytes, Floats

Gelu = Literal["none", "tanh"]  # torch's names for the exact function and its approximation


@dataclass(frozen=True)
class Engine:
    """Where a network runs, and in what precision."""

    device: str = "cpu"
    dtype: torch.dtype = torch.float32
    onednn: bool = False  # linear layers call oneDNN directly, as `torch.compile` would
    int8: bool = False  # the large ones multiply bytes

    @classmethod
    def of(cls, device: str | Engine) -> Engine:
        """The quickest engine for a torch device."""
        if isinstance(device, Engine):
            return device
        exact = os.environ.get("B3SEG_FLOAT32") == "1"
        if device != "cpu":
            return cls(device, torch.float32 if exact else torch.float16)
        x86 = platform.machine().lower() in ("x86_64", "amd64")
        if not (x86 and torch.backends.mkldnn.enabled and hasattr(torch.ops.mkldnn, "_linear_pointwise")):
            return cls()
        if exact:
            return cls(onednn=True)
        vectors = torch.backends.cpu.get_cpu_capability()
        halves = vectors == "AVX512" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
        int8 = vectors in ("AVX2", "AVX512") and hasattr(torch.ops.onednn, "qlinear_pointwise")
        return cls(device, torch.bfloat16 if halves else torch.float32, True, int8)

    @property
    def stream(self) -> torch.dtype:
        """The type of what passes from one large layer to the next."""
        return torch.float32 if self.int8 else self.dtype

    @property
    def exact(self) -> Engine:
        """For layers with few rows. How the CPU's BLAS rounds those depends on the number of threads, and in
        float64 that is lost when the result is narrowed."""
        return Engine(self.device, torch.float64 if self.device == "cpu" else torch.float32)

    def put(self, values: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        """A copy on the device."""
        return values.to(self.device, dtype or self.dtype, copy=True)

    def pixels(self, images: Sequence[Bytes], mean: Sequence[float], std: Sequence[float]) -> Tensor:
        """Normalised float32 [B, H, W, 3] from pictures of one size."""
        batch = torch.from_numpy(np.stack(images)).to(self.device).float()
        # Whole rows at a time: a loop over three channels is not vectorised.
        shift, scale = (255 * batch.new_tensor(values).repeat(batch.shape[2]) for values in (mean, std))
        batch.flatten(2).sub_(shift).div_(scale)
        return batch


@dataclass(frozen=True)
class Norm:
    weight: Tensor
    bias: Tensor
    eps: float

    def on(self, engine: Engine, dtype: torch.dtype | None = None) -> Norm:
        return Norm(engine.put(self.weight, dtype), engine.put(self.bias, dtype), self.eps)

    def __call__(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, self.weight.shape, self.weight, self.bias, self.eps)


class Linear:
    """A linear layer, with the layer norm that comes before it, if any."""

    def __init__(self, engine: Engine, weight: Tensor, bias: Tensor, norm: Norm | None = None) -> None:
        self._onednn, self._bias, self._norm = engine.onednn, engine.put(bias), norm and norm.on(engine)
        self._weight = engine.put(weight)
        if engine.onednn:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, 256)

    def __call__(self, x: Tensor, add: Tensor | None = None, gelu: Gelu | None = None) -> Tensor:
        x = x.to(self._bias.dtype)
        x = self._norm(x) if self._norm else x
        if self._onednn:
            after = "gelu" if gelu else "none"
            x = torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, after, [], gelu or "")
        else:
            x = functional.linear(x, self._weight, self._bias)
            x = functional.gelu(x, approximate=gelu) if gelu else x
        return x if add is None else x.add_(add)

    def feed(self, second: Linear, x: Tensor, gelu: Gelu) -> Tensor:
        """A transformer's feed-forward step: `x + second(gelu(self(x)))`."""
        return second(self(x, gelu=gelu), add=x)


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """All are [B, heads, tokens, C]."""
    if query.is_cpu and query.dtype == torch.bfloat16:  # the fused kernel would multiply in float32
        q, k, v = (part.flatten(0, 1) for part in (query, key, value))
        scores = torch.baddbmm(q.new_empty(()), q, k.mT, beta=0, alpha=q.shape[2] ** -0.5)
        return (torch.softmax(scores, -1, out=scores) @ v).view(query.shape)
    if query.is_cpu and query.shape[2] == 1:  # see `Engine.exact`
        return functional.scaled_dot_product_attention(query.double(), key.double(), value.double()).to(query)
    return functional.scaled_dot_product_attention(query, key, value)


def packed(values: Tensor, dtype: torch.dtype) -> Tensor:
    """Contiguous and of a type, in one pass."""
    return values.to(dtype, memory_format=torch.contiguous_format).contiguous()


def to_numpy(values: Tensor) -> Floats:
    return values.float().cpu().numpy()
