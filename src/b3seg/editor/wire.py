"""The bytes that the page draws from."""

import json
import struct
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from b3seg.arrays import Floats
from b3seg.editor.stage import Stage
from b3seg.selection import Selection
from b3seg.splats import ARRAYS, SH_C0, Splats

SELECTED = 128
_CHUNK = 1 << 15
_MOST_COEFFICIENTS = 15  # Spark draws SH up to degree 3
_HALF_MAX = 65504


def frame(facts: Mapping[str, Any], marks: bytes) -> bytes:
    """The length of some JSON, that JSON, and then the marks."""
    text = json.dumps(facts).encode()
    return struct.pack("<I", len(text)) + text + marks


def marks(stage: Stage, selection: Selection | None) -> bytes:
    """A byte per slot, deflated: 0 for no splat; else 1 + 126 x its probability, plus 128 if selected."""
    table = np.zeros(stage.slot_count + 1, np.uint8)  # the last takes what is written to slot -1
    table[stage.slot_of if stage.changes else slice(None)] = 1
    if selection is not None:
        own = selection.marks
        table[stage.slot_of[own.rows]] = 1 + np.rint(126 * own.probability) + SELECTED * own.chosen
    return isal_zlib.compress(table[:-1].data, 1)


def plane_count(splats: Splats) -> int:
    return 2 + -(-min((splats.sh_degree + 1) ** 2 - 1, _MOST_COEFFICIENTS) // 4)


def planes(splats: Splats) -> Iterator[bytes]:
    """Splats in the layout of Spark's `ExtSplats`: one plane after another, each of 16 bytes per splat."""
    for plane in range(plane_count(splats)):
        for start in range(0, len(splats), _CHUNK):
            part = Splats(*(getattr(splats, name)[start : start + _CHUNK] for name in ARRAYS))
            with np.errstate(all="ignore"):  # rows that cannot be drawn get no opacity, whatever else
                words = (_places, _shapes)[plane](part) if plane < 2 else _harmonics(part, 4 * (plane - 2))
            yield words.tobytes()


def _places(splats: Splats) -> NDArray[np.uint32]:
    words = np.empty((len(splats), 4), "<u4")
    words[:, :3] = np.where(splats.drawable[:, None], splats.means, 0).astype("<f4").view("<u4")
    words[:, 3] = splats.opacities.astype("<f2").view("<u2")
    return words


def _shapes(splats: Splats) -> NDArray[np.uint32]:
    halves = np.zeros((len(splats), 8), "<f2")
    halves[:, :3] = (0.5 + SH_C0 * splats.sh_dc).clip(-_HALF_MAX, _HALF_MAX)
    halves[:, 3:6] = splats.log_scales.clip(-40, 40)
    words = halves.view("<u4")
    words[:, 3] = _turns(splats.wxyz)
    return words


def _turns(wxyz: Floats) -> NDArray[np.uint32]:
    """An angle in 12 bits, over its axis on an unfolded octahedron in 2 x 10."""
    w, x, y, z = (wxyz * np.where(wxyz[:, :1] < 0, np.float32(-1), np.float32(1))).T
    angle = 2 * np.arctan2(np.sqrt(x * x + y * y + z * z), w)
    u, v = np.stack([x, y]) / np.maximum(abs(x) + abs(y) + abs(z), 1e-30)
    u, v = np.where(z < 0, (np.copysign(1 - abs(v), u), np.copysign(1 - abs(u), v)), (u, v))
    low, middle = (np.rint((side + 1) * 511.5).astype(np.uint32) for side in (u, v))
    return np.rint(angle * (4095 / np.pi)).astype(np.uint32) << 20 | middle << 10 | low


def _harmonics(splats: Splats, first: int) -> NDArray[np.uint32]:
    """Four coefficients, each as three 8-bit sizes, three signs and a shared exponent."""
    some = splats.sh_rest[:, :, first : min(first + 4, _MOST_COEFFICIENTS)]
    rgb = np.nan_to_num(np.ascontiguousarray(some.transpose(1, 0, 2)), copy=False)
    sizes = abs(rgb)
    exponents = np.frexp(sizes.max(axis=0))[1].clip(-15, 16)
    levels = np.rint(np.ldexp(255 * sizes, -exponents)).clip(max=255).astype(np.uint32)
    packed = (exponents + 15).astype(np.uint32) << 27
    for channel in range(3):
        packed |= levels[channel] << 8 * channel | (rgb[channel] < 0).astype(np.uint32) << 24 + channel
    return np.pad(packed, ((0, 0), (0, 4 - packed.shape[1]))).astype("<u4")
