"""A vector of 16 floats for Numba kernels.

LLVM maps it to AVX-512, AVX2 or NEON, whichever the machine has; its auto-vectoriser gives up on the
blending loop. Numba's cache does not watch this file: after an edit, delete `__pycache__`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from b3seg.raster.constants import LANES

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_FAST = ("contract",)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _emit(result: Any, kinds: tuple[Any, ...], build: Callable[..., Any]) -> tuple[Any, Any]:
    """An intrinsic's signature and code. `build` gets vectors: scalar arguments fill every lane."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def widen(value: Any, kind: Any) -> Any:
            if kind == _lanes:
                return value
            scalar = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_FLOATS(None), scalar, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, _INTS(None))

        return build(builder, *map(widen, values, kinds))

    return result(*kinds), generate


def _define(symbol: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _emit(_lanes, (a, b), lambda ll, x, y: getattr(ll, instruction)(x, y, flags=_FAST))

    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if _lanes in (a, b) else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Per lane, `then if a < b else otherwise`."""
    return _emit(
        _lanes, (a, b, then, otherwise), lambda ll, a, b, x, y: ll.select(ll.fcmp_ordered("<", a, b), x, y)
    )


@intrinsic
def where_less(_: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which a < b."""

    def build(ll: Any, a: Any, b: Any) -> Any:
        return ll.zext(ll.bitcast(ll.fcmp_ordered("<", a, b), ir.IntType(LANES)), ir.IntType(64))

    return _emit(types.int64, (a, b), build)


@intrinsic
def total(_: Any, a: Any) -> Any:
    def build(ll: Any, a: Any) -> Any:
        for step in (8, 4, 2, 1):
            a = ll.fadd(a, ll.shuffle_vector(a, a, _INTS([lane ^ step for lane in range(LANES)])))
        return ll.extract_element(a, ir.IntType(32)(0))

    return _emit(types.float32, (a,), build)


@intrinsic
def exp2(_: Any, a: Any) -> Any:
    """2 ** a for a in -100..100, to 4 parts in a million; other lanes are garbage."""

    def build(ll: Any, a: Any) -> Any:
        magic = _FLOATS([1.5 * 2**23] * LANES)  # adding it leaves round(a) in the low bits
        shifted = ll.fadd(a, magic)
        fraction = ll.fsub(a, ll.fsub(shifted, magic))
        power = _FLOATS([0.00957010] * LANES)
        for coefficient in (0.05591786, 0.24024745, 0.69312181, 0.99999926):
            product = ll.fmul(power, fraction, flags=_FAST)
            power = ll.fadd(product, _FLOATS([coefficient] * LANES), flags=_FAST)
        exponent = ll.shl(ll.bitcast(shifted, _INTS), _INTS([23] * LANES))
        return ll.bitcast(ll.add(ll.bitcast(power, _INTS), exponent), _FLOATS)

    return _emit(_lanes, (a,), build)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    first = builder.gep(array.data, [builder.mul(values[1], values[1].type(LANES))])
    return builder.bitcast(first, _FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The `index`-th run of 16 values in a contiguous float32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4, typ=_FLOATS)

    return _lanes(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, _lanes), generate


@intrinsic
def prefetch(_: Any, array: Any, row: Any) -> Any:
    """Start fetching `array[row]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table = context.make_array(signature.args[0])(context, builder, values[0])
        offset = builder.mul(values[1], builder.extract_value(table.strides, 0))
        address = builder.gep(builder.bitcast(table.data, cgutils.voidptr_t), [offset])
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.none(array, types.intp), generate
