"""The blending kernels. A program takes one tile front to back, as blocks of [CHUNK splats, pixels].

Each thread has a block's splats for its own pixels, so the scan for transmittance stays in its registers.
Sums over pixels or splats are matrix products, which three TF32 passes keep to float32's accuracy.
Tile t has the footprints `entries[starts[t]:starts[t + 1]]`.
"""

import triton
import triton.language as tl

from b3seg.raster.cuda import layout as at


@triton.jit(do_not_specialize=["layers", "across", "down"])
def weigh(
    starts: tl.tensor,
    entries: tl.tensor,
    footprints: tl.tensor,
    cameras: tl.tensor,
    maps: tl.tensor,
    sums: tl.tensor,
    layers: tl.tensor,
    across: tl.tensor,
    down: tl.tensor,
    DISCS: tl.constexpr,
    TILE: tl.constexpr,
    CHUNK: tl.constexpr,
) -> None:
    """Add to `sums` [footprints, layers] the weights times `maps` [layers, H, W], or times one if None.

    `sums` is float64, so that the order of the atomic additions does not show in a float32.
    """
    x, y, inside, pixel, plane = _pixels(cameras, across, down, TILE)
    layer = tl.program_id(1) * at.LAYERS + tl.arange(0, at.LAYERS)[None, :]
    if maps is not None:
        factors = tl.load(maps + layer * plane + pixel[:, None], inside[:, None] & (layer < layers), 0)
        factors = factors.to(tl.float32)
    start, end = tl.load(starts + tl.program_id(0)), tl.load(starts + tl.program_id(0) + 1)
    light = inside.to(tl.float32)
    coming = tl.load(entries + start + tl.arange(0, CHUNK), start + tl.arange(0, CHUNK) < end, 0)
    while start < end:
        index, slot = start + tl.arange(0, CHUNK), coming.to(tl.int64)
        listed, coming = index < end, tl.load(entries + index + CHUNK, index + CHUNK < end, 0)
        weights, after, _depth = _weights(footprints, slot, listed, x, y, light, DISCS)
        if maps is not None:
            gathered = tl.dot(weights, factors, input_precision="tf32x3")
            wanted = listed[:, None] & (layer < layers) & (gathered != 0)
            tl.atomic_add(sums + slot[:, None] * layers + layer, gathered.to(tl.float64), wanted, "relaxed")
        else:
            seen = tl.sum(weights, 1)
            tl.atomic_add(sums + slot, seen.to(tl.float64), seen != 0, "relaxed")
        light = tl.min(after, 0)
        start = tl.where(tl.max(light) < at.MIN_TRANSMITTANCE, end, start + CHUNK)


@triton.jit(do_not_specialize=["channels", "across", "down"])
def paint(
    starts: tl.tensor,
    entries: tl.tensor,
    footprints: tl.tensor,
    cameras: tl.tensor,
    values: tl.tensor,
    image: tl.tensor,
    channels: tl.tensor,
    across: tl.tensor,
    down: tl.tensor,
    DISCS: tl.constexpr,
    TILE: tl.constexpr,
    CHUNK: tl.constexpr,
) -> None:
    """Fill `image` [channels + 1, H, W] with the blended `values` [footprints, channels], then the depth."""
    x, y, inside, pixel, plane = _pixels(cameras, across, down, TILE)
    channel = tl.program_id(1) * at.LAYERS + tl.arange(0, at.LAYERS)[None, :]
    start, end = tl.load(starts + tl.program_id(0)), tl.load(starts + tl.program_id(0) + 1)
    light = inside.to(tl.float32)
    blended = tl.full([TILE * TILE, at.LAYERS], 0, tl.float32)
    median = tl.full([TILE * TILE], at.INFINITY, tl.float32)
    coming = tl.load(entries + start + tl.arange(0, CHUNK), start + tl.arange(0, CHUNK) < end, 0)
    while start < end:
        index, slot = start + tl.arange(0, CHUNK), coming.to(tl.int64)
        listed, coming = index < end, tl.load(entries + index + CHUNK, index + CHUNK < end, 0)
        weights, after, depth = _weights(footprints, slot, listed, x, y, light, DISCS)
        own = tl.load(values + slot[:, None] * channels + channel, listed[:, None] & (channel < channels), 0)
        blended += tl.dot(tl.trans(weights), own, input_precision="tf32x3")
        median = tl.minimum(median, tl.min(tl.where(after < 0.5, depth, at.INFINITY), 0))
        light = tl.min(after, 0)
        start = tl.where(tl.max(light) < at.MIN_TRANSMITTANCE, end, start + CHUNK)
    tl.store(image + channel * plane + pixel[:, None], blended, inside[:, None] & (channel < channels))
    tl.store(image + channels * plane + pixel, median, inside & (tl.program_id(1) == 0))


@triton.jit
def _pixels(
    cameras: tl.tensor, across: tl.tensor, down: tl.tensor, TILE: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """The tile's pixel centres, which of them are in the picture and where, and the picture's area."""
    tile, within = tl.program_id(0), tl.arange(0, TILE * TILE)
    lens = cameras + tile // (across * down) * at.CAMERA + at.LENS
    width, height = tl.load(lens).to(tl.int32), tl.load(lens + 1).to(tl.int32)
    x, y = tile % across * TILE + within % TILE, tile // across % down * TILE + within // TILE
    return x + 0.5, y + 0.5, (x < width) & (y < height), y * width + x, (width * height).to(tl.int64)


@triton.jit
def _four(
    footprints: tl.tensor, slot: tl.tensor, FROM: tl.constexpr, DISCS: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """Four columns of some footprints, each [splats, 1], from one vector load."""
    first = footprints + slot * (at.DISC_FOOTPRINT if DISCS else at.FOOTPRINT) + FROM
    columns = tl.load(first[:, None] + tl.arange(0, 4)[None, :])
    even, odd = tl.split(tl.reshape(columns, [slot.shape[0], 2, 2]))
    a, c = tl.split(even)
    b, d = tl.split(odd)
    return a[:, None], b[:, None], c[:, None], d[:, None]


@triton.jit
def _weights(
    footprints: tl.tensor,
    slot: tl.tensor,
    listed: tl.tensor,
    x: tl.tensor,
    y: tl.tensor,
    light: tl.tensor,
    DISCS: tl.constexpr,
) -> tuple[tl.tensor, ...]:
    """[splats, pixels]: alpha x T, and T behind each splat, given T in front of them all; and the depths."""
    px, py, ux, uy = _four(footprints, slot, at.X, DISCS)
    vy, log_opacity, depth, _ = _four(footprints, slot, at.VY, DISCS)
    log_opacity = tl.where(listed[:, None], log_opacity, -at.INFINITY)
    dx, dy = x[None, :] - px, y[None, :] - py
    u, v = dx * ux + dy * uy, dy * vy
    if DISCS:
        wx, wy, max_w, _ = _four(footprints, slot, at.WX, DISCS)
        w = dx * wx + dy * wy + 1
        hit, dot = (u * u + v * v) / (w * w), (dx * dx + dy * dy) * at.DOT
        met = (w > 0) & (w < max_w) & (hit < dot)
        power = log_opacity - tl.where(met, hit, dot)
    else:
        power = log_opacity - u * u - v * v
    alpha = tl.where(power > at.CUT_OFF, tl.minimum(tl.exp2(power), at.MAX_ALPHA), 0)
    clear = 1 - alpha
    after = light[None, :] * tl.cumprod(clear, 0)
    before = after * tl.rsqrt(clear * clear)  # quicker than a division
    return (
        tl.where(after < at.MIN_TRANSMITTANCE, 0, alpha * before),
        after,
        tl.where(listed[:, None], depth, at.INFINITY),
    )
