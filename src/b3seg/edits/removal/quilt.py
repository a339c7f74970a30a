"""Fill a hole in a picture with the tiles of that picture which best continue its edges."""

import numpy as np
from scipy import fft, ndimage

from b3seg.arrays import Bools, Floats, Ints

_TILES = (41, 31, 23, 17, 13, 9, 7, 5)
_CHOICE = 50  # a size is used if there are this many places to take it from, for each pixel of its side
_MOST_TILES = 250
_LIKENESS = 2.0  # the weight of equal contrast; without it, a blank tile beats any imperfect match
_WEAR = 0.15  # what each use adds to a tile's cost, since a repeated mark catches the eye


def quilt(texture: Floats, known: Bools, source: Bools, hole: Bools) -> Ints:
    """[H, W]: the flat number of the `source` pixel that each `hole` pixel copies; -1 if none.

    Args:
        texture: [H, W, C], about zero on average.
        known: The pixels to match, in the hole or beside it.
    """
    origin = np.full(hole.shape, -1)
    for size in _TILES:
        allowed = ndimage.minimum_filter(source, size, mode="constant")
        if np.count_nonzero(allowed) >= _CHOICE * size:
            break
    if not allowed.any():
        return origin
    half = size // 2
    inner = half - max(1, size // 6)
    texture = ndimage.gaussian_filter(texture * known[..., None], 0.8, axes=(0, 1))
    matcher = _Matcher(texture * source[..., None])
    contrast = np.sqrt(ndimage.uniform_filter(np.square(texture).sum(axis=2), size).clip(0))
    usual = np.quantile(contrast[allowed], (0.25, 0.6))
    wear = np.where(allowed, 1, np.inf)
    numbers = np.arange(hole.size).reshape(hole.shape)
    canvas = np.pad(texture, ((half, half), (half, half), (0, 0)))
    done, left, origin = np.pad(known, half), np.pad(hole, half), np.pad(origin, half)
    for _ in range(_MOST_TILES):
        if not left.any():
            break
        y, x = _next_tile(done, left, size)
        tile = _square(y, x, half)
        wanted = np.sqrt(np.square(canvas[tile][done[tile]]).sum() / max(done[tile].sum(), 1)).clip(*usual)
        costs = matcher.mismatch(canvas[tile], done[tile]) + _LIKENESS * np.square(contrast - wanted)
        costs = (costs + 1e-6) * wear
        from_y, from_x = map(int, np.unravel_index(costs.argmin(), costs.shape))
        here, there = _square(y, x, inner), _square(from_y, from_x, inner)
        origin[here] = np.where(left[here], numbers[there], origin[here])
        canvas[here] = np.where(done[here][..., None], canvas[here], texture[there])
        done[here] |= left[here]
        left[here] = False
        wear[there] += _WEAR
    return origin[half:-half, half:-half]


def _square(y: int, x: int, half: int) -> tuple[slice, slice]:
    return slice(y - half, y + half + 1), slice(x - half, x + half + 1)


def _next_tile(done: Bools, left: Bools, size: int) -> tuple[int, int]:
    """Where a tile has much to match and much to fill."""
    ys, xs = (np.flatnonzero(left.any(axis=axis)) for axis in (1, 0))
    top, side = ys[0] - size // 2, xs[0] - size // 2
    window = np.s_[top : ys[-1] + size // 2 + 1, side : xs[-1] + size // 2 + 1]
    matched, filled = (ndimage.uniform_filter(mask[window].astype(np.float32), size) for mask in (done, left))
    y, x = np.unravel_index(np.where(left[window], (matched + 1e-3) * filled, -1).argmax(), filled.shape)
    return int(top + y), int(side + x)


class _Matcher:
    """Compares a tile with every place of a picture at once, through the Fourier transform."""

    def __init__(self, image: Floats) -> None:
        self._shape = image.shape[:2]
        planes = np.moveaxis(image, 2, 0).astype(np.float32)
        self._spectra = fft.rfft2(np.concatenate([-2 * planes, np.square(planes).sum(axis=0)[None]]))

    def mismatch(self, tile: Floats, known: Bools) -> Floats:
        """[H, W]: the mean squared difference over the known pixels, with the tile centred on each pixel."""
        weights = known / np.float32(max(int(known.sum()), 1))
        planes = np.concatenate([np.moveaxis(tile, 2, 0) * weights, weights[None]], dtype=np.float32)
        spectra = fft.fft(fft.rfft(planes, self._shape[1]), self._shape[0], axis=1)
        cross = fft.irfft2((self._spectra * spectra.conj()).sum(axis=0), self._shape)
        own = (np.square(tile).sum(axis=2) * weights).sum()
        return np.roll(cross + own, len(tile) // 2, axis=(0, 1)).clip(0)
