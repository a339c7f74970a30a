"""`raster/gain.py`, which explains the series, in float32 for a batch of views."""

import triton
import triton.language as tl

_SHIFT = tl.constexpr(4)  # from here on, three terms of each series give float32's accuracy


@triton.jit(do_not_specialize=["count", "classes"])
def gain(
    ends: tl.tensor,
    owners: tl.tensor,
    seen: tl.tensor,
    counts: tl.tensor,
    weights: tl.tensor,
    gains: tl.tensor,
    scale: tl.tensor,
    count: tl.tensor,
    classes: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    """Fill `gains` [cells] from the footprints of each cell of `place`, which go up to `ends[cell]`."""
    cell = tl.program_id(0)
    first, end = tl.load(ends + cell - 1, cell > 0, 0), tl.load(ends + cell)
    if first < end:
        slot = first + tl.arange(0, BLOCK)
        visibility = tl.load(seen + slot, slot < end, 0).to(tl.float32) * scale
        live = visibility > 0
        splat = (tl.load(owners + slot, live, 0) % count).to(tl.int64)
        total = tl.full([BLOCK], 0, tl.float32)
        for k in range(classes):
            total += tl.load(counts + splat * classes + k, live, 1)
        growth, kinds = visibility / total, classes.to(tl.float32)
        series = growth * (1 - growth * (1 / 2 - growth * (1 / 3 - growth * (1 / 4))))
        fall = 0.5 * (kinds - 1) * tl.where(growth < 0.03, series, tl.log(1 + growth))
        fall += _remainder(total + visibility, kinds) - _remainder(total, kinds)
        for k in range(classes):
            own = tl.load(counts + splat * classes + k, live, 1)
            fall += _remainder(own, 1.0) - _remainder(own + own * growth, 1.0)
        tl.store(gains + cell, tl.sum(tl.where(live, fall * tl.load(weights + splat, live, 0), 0)))
    else:
        tl.store(gains + cell, 0.0)


@triton.jit
def _remainder(a: tl.tensor, k: tl.tensor) -> tl.tensor:
    """log Gamma(a) - (a - k) digamma(a) + a - (k - 1/2) log a, less its limit."""
    shift = tl.where(a < _SHIFT, 1.0, 0.0) * _SHIFT
    inverse = 1 / (a + shift)
    square = inverse * inverse
    log_gamma = inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260)))
    digamma = square * (1 / 12 - square * (1 / 120 - square * (1 / 252)))
    series = log_gamma + (a - k) * digamma - 0.5 * (shift + k) * inverse
    product, steps = a * inverse, k / a
    for j in tl.static_range(1, _SHIFT):
        product *= (a + j) * inverse
        steps += (k + j) / (a + j)
    return series - tl.where(a < _SHIFT, tl.log(a * inverse) * (k - 0.5) + tl.log(product) + steps, 0)
