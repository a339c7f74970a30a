"""Linear layers in 8-bit integers, which x86 multiplies twice as fast as its best floats.

A few channels of these networks are far larger than the rest, and would use up the 8 bits. So weights and
inputs are both turned by a Hadamard matrix, which leaves their product as it was and spreads those channels
over the others, as in QuaRot. Then each row gets its own scale. Nothing is calibrated, and no row affects
another.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from torch import Tensor
from torch.nn import functional

from b3seg.arrays import Bytes, Floats, Ints
from b3seg.vision.layers import Engine, Gelu, Linear, Norm

BLOCK = 32  # channels turned together
_REACH, _TERMS = 4.5, 10  # of the polynomial for the GELU, which is a ReLU further out
_NONE = np.empty(0, np.float32)


def large_linear(
    engine: Engine, weight: Tensor, bias: Tensor, norm: Norm | None = None, *, to_attention: bool = False
) -> Any:
    """The engine's quickest layer. It gives `engine.stream`, or `engine.dtype` to attention."""
    if not engine.int8:
        return Linear(engine, weight, bias, norm)
    return Int8Linear(weight, bias, norm, engine.dtype if to_attention else engine.stream)


class Int8Linear:
    """Used like `Linear`."""

    def __init__(self, weight: Tensor, bias: Tensor, norm: Norm | None, dtype: torch.dtype) -> None:
        self._eps = 0.0
        gain = share = torch.ones(weight.shape[1])
        if norm:
            # The norm's gain and shift go into the weights. As in SmoothQuant, the input then takes back
            # half of the channels' imbalance.
            bias, self._eps = torch.addmv(bias, weight, norm.bias), norm.eps
            share = (weight[::4].square().mean(dim=0) * norm.weight**2 + 1e-12) ** 0.25
            gain = norm.weight / share
        rows = weight.contiguous().numpy()
        codes, steps = _quantised(rows, gain.numpy(), _limits()[0], 0, 0.0, _NONE, _NONE, _NONE)
        self._weights = Weights(codes.view(np.int8), steps / BLOCK)
        self._share, self._bias = share.numpy(), bias.to(dtype)

    def __call__(self, x: Tensor, add: Tensor | None = None) -> Tensor:
        return self._finished(*self._product(x), x.shape, add)

    def feed(self, second: Int8Linear, x: Tensor, gelu: Gelu) -> Tensor:
        hidden, steps = self._product(x)
        return second._finished(*second._product(hidden, steps, self._bias.numpy(), _bump(gelu)), x.shape, x)

    def _product(
        self, x: Tensor, steps: Floats = _NONE, bias: Floats = _NONE, bump: Floats = _NONE
    ) -> tuple[Tensor, Floats]:
        """The product with the weights, less each row's scale; and those scales."""
        rows, limit = x.flatten(0, -2).float().contiguous().numpy(), _limits()[1]
        codes, steps = _quantised(rows, self._share, limit, limit, self._eps, steps, bias, bump)
        return self._weights.times(codes, limit, self._bias.dtype), steps

    def _finished(self, product: Tensor, steps: Floats, shape: torch.Size, add: Tensor | None) -> Tensor:
        torch.addcmul(self._bias, product, torch.from_numpy(steps[:, None]).to(product.dtype), out=product)
        product = product.unflatten(0, shape[:-1])
        return product if add is None else product.add_(add)


class Weights:
    """A matrix of codes, with a step for each row, laid out for oneDNN."""

    def __init__(self, codes: Ints, steps: Floats) -> None:
        packed = torch.ops.onednn.qlinear_prepack(torch.from_numpy(codes), None)
        self._operands = packed, torch.from_numpy(steps), torch.zeros(len(steps), dtype=torch.long)

    def times(self, codes: Bytes, zero: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """Inputs must be unsigned: for signed ones oneDNN may pick a kernel thousands of times slower."""
        plain: tuple[Any, ...] = None, 1.0, 0, dtype, "none", [], ""
        return torch.ops.onednn.qlinear_pointwise(torch.from_numpy(codes), 1.0, zero, *self._operands, *plain)


@cache
def _limits() -> tuple[int, int]:
    """The largest code of a weight and of an input.

    Without VNNI, pairs of products are clipped to 16 bits. None would be at 90 and 90; the rare few at
    105 and 90 cost less than the finer weights gain.
    """
    weights = Weights(np.full((BLOCK, BLOCK), 127, np.int8), np.ones(BLOCK, np.float32))
    exact = weights.times(np.full((BLOCK, BLOCK), 255, np.uint8), 0)[0, 0] == BLOCK * 127 * 255
    return (127, 127) if exact else (105, 90)


@cache
def _bump(gelu: Gelu) -> Floats:
    """`gelu(x) - relu(x)` as a polynomial in `1 - |x| / _REACH`: highest power first, and no constant."""
    x = np.linspace(-_REACH, 0, 200)
    values = functional.gelu(torch.from_numpy(x), approximate=gelu).numpy()
    return np.linalg.lstsq(np.vander(1 + x / _REACH, _TERMS + 1)[:, :-1], values)[0].astype(np.float32)


@intrinsic
def _turn(_: Any, row: Any, start: Any) -> Any:
    """Multiply a block of a float32 row by the Hadamard matrix. LLVM finds no such shuffles by itself."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats, ints = ir.VectorType(ir.FloatType(), BLOCK), ir.VectorType(ir.IntType(32), BLOCK)
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), floats.as_pointer())
        block = builder.load(address, align=4, typ=floats)
        for step in (1 << bit for bit in range(BLOCK.bit_length() - 1)):
            partners = builder.shuffle_vector(block, block, ints([lane ^ step for lane in range(BLOCK)]))
            signs = floats([-1.0 if lane & step else 1.0 for lane in range(BLOCK)])
            block = builder.fadd(builder.fmul(block, signs, flags=["fast"]), partners, flags=["fast"])
        builder.store(block, address, align=4)
        return context.get_dummy_value()

    return types.none(row, types.intp), generate


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _quantised(
    x: Floats, gain: Floats, limit: int, zero: int, eps: float, scales: Floats, bias: Floats, bump: Floats
) -> tuple[Bytes, Floats]:
    """Turn each row of `x * gain` and round it: codes within `limit` of `zero`, and the step of each row.

    With `eps`, rows are standardised first. With `bump`, they are `gelu(x * scales + bias)` instead.
    """
    count, width = x.shape
    padded = (width + BLOCK - 1) // BLOCK * BLOCK
    codes, steps = np.empty((count, padded), np.uint8), np.empty(count, np.float32)
    row = np.empty(padded, np.float32)
    bits, nought, one = row.view(np.int32), np.float32(0), np.float32(1)
    for i in range(count):
        mean, spread = nought, one
        if eps:
            for j in range(width):
                mean += x[i, j]
            mean /= np.float32(width)
            squares = nought
            for j in range(width):
                squares += (x[i, j] - mean) * (x[i, j] - mean)
            spread = np.sqrt(squares / np.float32(width) + np.float32(eps))
        if len(bump):
            scale = scales[i]
            for j in range(width):
                value = x[i, j] * scale + bias[j]
                near, curve = max(one - abs(value) * np.float32(1 / _REACH), nought), nought
                for term in range(_TERMS):
                    curve = curve * near + bump[term]
                row[j] = max(value, nought) + curve * near
        else:
            for j in range(width):
                row[j] = (x[i, j] - mean) * gain[j]
        for j in range(width, padded):
            row[j] = 0
        for j in range(0, padded, BLOCK):
            _turn(row, j)
        top = np.int32(1 << 26)  # the bits of a tiny float: sizes compare as integers, which vectorises
        for j in range(padded):
            top = max(top, np.int32(bits[j] & 0x7FFFFFFF))
        step = np.int32(top).view(np.float32) / np.float32(limit)
        steps[i], inverse = step / spread, one / step
        for j in range(padded):
            codes[i, j] = np.int32(row[j] * inverse + np.float32(128.5)) + (zero - 128)
    return codes, steps
