"""Write SOG version 2, the one that every viewer reads, as a zip."""

import json
import zipfile
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from b3seg import threads
from b3seg.arrays import Bytes, Floats, Ints
from b3seg.formats import blocks, units
from b3seg.formats.contents import Unwritable
from b3seg.formats.packing import FLAT_LOG_SCALE, morton_order, smallest_three
from b3seg.formats.sog import images, palette
from b3seg.formats.sog.codebook import quantise
from b3seg.splats import Splats

_PALETTE_SIZE = 1 << 16
_LARGEST = 1e4  # Beyond any real colour or log scale. Squares of more would drown the small errors.
_SCALE_GROWTH = 0.15  # Large splats cover more pixels, so their scales deserve finer steps.


def write(file: BinaryIO, splats: Splats, rows: Ints, comments: Sequence[str]) -> None:
    if len(rows) > images.MAX_PIXELS:
        raise Unwritable(
            f"one SOG holds {images.MAX_PIXELS:,} splats at most. Write a PLY, or split the scene."
        )
    rows = rows[morton_order(blocks.pick(splats.means, rows))]
    bounds, steps = _positions(blocks.pick(splats.means, rows))
    log_scales = blocks.pick(splats.log_scales, rows)
    scale_book, scales = quantise(log_scales.clip(FLAT_LOG_SCALE, _LARGEST), _SCALE_GROWTH)
    colour_book, colours = quantise(blocks.pick(splats.sh_dc, rows).clip(-_LARGEST, _LARGEST))
    opacities = units.nearest_bytes(255 * units.sigmoid(splats.opacity_logits[rows]))
    layers = {
        "means_l": steps.astype(np.uint8),
        "means_u": (steps >> 8).astype(np.uint8),
        "quats": _rotations(splats.wxyz, rows),
        "scales": scales,
        "sh0": np.column_stack([colours, opacities]),
    }
    meta: dict[str, Any] = {"version": 2, "asset": {"generator": "b3seg"}, "count": len(rows)}
    if splats.antialiasing:
        meta["model"] = "antialiased"
    elif splats.are_discs:
        meta["model"] = "2dgs"
    meta["means"] = {"mins": bounds[0].tolist(), "maxs": bounds[1].tolist(), **_files("means_l", "means_u")}
    meta["quats"] = _files("quats")
    meta["scales"] = {"codebook": scale_book.tolist(), **_files("scales")}
    meta["sh0"] = {"codebook": colour_book.tolist(), **_files("sh0")}

    widths = {}
    if (coefficients := splats.sh_rest.shape[2]) and len(rows):
        entries, labels = palette.fit(_sh_vectors(splats.sh_rest, rows), _PALETTE_SIZE)
        sh_book, indices = quantise(entries.reshape(-1, 3, coefficients).transpose(0, 2, 1))
        layers["shN_centroids"] = indices.reshape(-1, 3)
        layers["shN_labels"] = labels.astype("<u2").view(np.uint8).reshape(-1, 2)
        widths["shN_centroids"] = images.PALETTE_COLUMNS * coefficients
        meta["shN"] = {"count": len(entries), "bands": splats.sh_degree, "codebook": sh_book.tolist()}
        meta["shN"] |= _files("shN_centroids", "shN_labels")

    encoded = threads.run(lambda name: images.encode(layers[name], widths.get(name)), layers)
    with zipfile.ZipFile(file, "w") as archive:
        names = [*_files(*layers)["files"], "meta.json"]
        for name, data in zip(names, [*encoded, json.dumps(meta, allow_nan=False).encode()], strict=True):
            entry = zipfile.ZipInfo(name)  # undated, so the same scene gives the same bytes
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, data)


def _files(*layers: str) -> dict[str, list[str]]:
    return {"files": [f"{layer}.webp" for layer in layers]}


def _rotations(wxyz: Floats, rows: Ints) -> Bytes:
    pixels = np.empty((len(rows), 4), np.uint8)

    def pack(span: slice) -> None:
        largest, others = smallest_three(blocks.pick(wxyz, rows[span]))
        pixels[span].T[:3], pixels[span, 3] = (
            units.nearest_bytes((others * 2**0.5 + 1) * 127.5),
            largest + 252,
        )

    blocks.each(pack, len(rows))
    return pixels


def _positions(means: Floats) -> tuple[Floats, Ints]:
    """The bounds [min | max, 3] of the signed logs, and each one's 16-bit step between them."""
    bounds, steps = np.zeros((2, 3)), np.zeros(means.shape, np.uint16)

    def measure(axis: int) -> None:
        logs = np.abs(means[:, axis], dtype=np.float64)
        np.copysign(np.log1p(logs, out=logs), means[:, axis], out=logs)
        low, high = bounds[:, axis] = logs.min(), logs.max()
        if high > low:
            steps[:, axis] = np.rint((logs - low) * (0xFFFF / (high - low)))

    threads.run(measure, range(3) if len(means) else ())
    return bounds, steps


def _sh_vectors(sh_rest: Floats, rows: Ints) -> Floats:
    """Finite [N, 3K], gathered in blocks because `sh_rest` may be a view of a mapped file."""
    vectors = np.empty((len(rows), *sh_rest.shape[1:]), np.float32)

    def gather(span: slice) -> None:
        block = np.clip(blocks.pick(sh_rest, rows[span]), -_LARGEST, _LARGEST, out=vectors[span])
        block[np.isnan(block)] = 0

    blocks.each(gather, len(rows))
    return vectors.reshape(len(rows), -1)
