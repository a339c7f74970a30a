"""One meta.json, of any version, as look-up tables and checked images. Nothing large is allocated here."""

from dataclasses import dataclass

import numpy as np

from b3seg.arrays import Floats
from b3seg.formats import limits, units
from b3seg.formats.contents import REDO, Unreadable
from b3seg.formats.sog import blind
from b3seg.formats.sog.fields import Field
from b3seg.formats.sog.images import MAX_PIXELS, PALETTE_COLUMNS, Picture
from b3seg.formats.sog.store import Store
from b3seg.splats import SH_COEFFICIENTS

_FRACTIONS = np.arange(256) / 255
_LOGITS = {2: units.BYTE_LOGITS, 3: units.logit((np.arange(256) / 204) ** 2)}
_USUAL_PALETTE = 1 << 16


@dataclass(frozen=True, eq=False)
class Palette:
    size: int
    coefficients: int
    codebook: Floats  # [256]


@dataclass(frozen=True, eq=False)
class Unit:
    version: int
    count: int
    log_bounds: Floats  # [min | max, 3], of the positions
    tables: Floats  # [7, 256]: for each byte, the three log scales, the three base colours and the logit
    palette: Palette | None
    pictures: list[Picture]  # low and high position, rotation, scale, colour; then SH labels and palette
    extras: list[tuple[Picture, list[blind.Column]]]

    @property
    def cost(self) -> int:
        """How many splats would take as much memory and time to decode."""
        palette = self.pictures[-1].height * PALETTE_COLUMNS if self.palette else 0
        return max(self.count * (1 + len(self.extras) // 4), palette, 1024)


def open_unit(store: Store, meta: Field) -> Unit:
    version = meta["version"].value if meta["version"] else 1
    if version not in (1, 2, 3):
        raise Unreadable(
            f"it is SOG version {str(version)[:20]}, and b3seg reads versions 1 to 3. Export it as version 2."
        )
    count = (meta["means"]["shape"][0] if version == 1 else meta["count"]).whole()
    if count > MAX_PIXELS:
        raise Unreadable(
            f"it declares {count:,} splats, and one SOG may hold {MAX_PIXELS:,}. If that is true, export it "
            "as a streamed SOG."
        )
    means = meta["means"]
    log_bounds = np.array([means["mins"].numbers(3), means["maxs"].numbers(3)])
    with np.errstate(all="ignore"):
        if version == 1:
            tables = [*_ramps(meta["scales"], 3), *_ramps(meta["sh0"], 4)]
        else:
            tables = [*[_codebook(meta["scales"])] * 3, *[_codebook(meta["sh0"])] * 3, _LOGITS[version]]
        if meta["model"].value == "2dgs":
            tables[2] = np.full(256, -np.inf)
        names = [
            means["files"][0],
            means["files"][1],
            *(meta[key]["files"][0] for key in ("quats", "scales", "sh0")),
        ]
        pictures = [_splat_picture(store, name, count) for name in names]
        palette = None
        if (sh := meta["shN"]) and sh["bands"].value != 0:
            palette, centroids = _palette(store, sh, version, count)
            pictures += [_splat_picture(store, sh["files"][1], count), centroids]
        unit = Unit(
            version,
            count,
            log_bounds,
            np.array(tables, np.float32),
            palette,
            pictures,
            _extras(store, meta, count),
        )
    limits.check_count(unit.cost, store.stored_bytes)
    return unit


def _splat_picture(store: Store, name: Field, count: int) -> Picture:
    picture = Picture(store, name.file_name(), 4 * count + 4096)  # room for sides that are powers of two
    if (pixels := picture.width * picture.height) < count:
        raise Unreadable(f"it declares {count:,} splats, but {picture.name!r} holds only {pixels:,}. {REDO}")
    return picture


def _extras(store: Store, meta: Field, count: int) -> list[tuple[Picture, list[blind.Column]]]:
    if len(images := meta["blind"].items()) > blind.MAX_COLUMNS:
        raise meta["blind"].invalid()
    return [(_splat_picture(store, image["files"][0], count), blind.columns_of(image)) for image in images]


def _palette(store: Store, sh: Field, version: int, count: int) -> tuple[Palette, Picture]:
    most = max(_USUAL_PALETTE, min(count, 1 << 24) + PALETTE_COLUMNS)
    picture = Picture(store, sh["files"][0].file_name(), most * SH_COEFFICIENTS[-1])
    coefficients, spare = divmod(picture.width, PALETTE_COLUMNS)
    held = picture.height * PALETTE_COLUMNS
    size = sh["count"].whole() if sh["count"] else held
    # The first files of version 2, like those of version 1, leave the degree to the image's width.
    expected = [SH_COEFFICIENTS[sh["bands"].whole(len(SH_COEFFICIENTS))]] if sh["bands"] else SH_COEFFICIENTS
    if spare or coefficients not in expected or not size <= held <= most:
        raise Unreadable(f"its image {picture.name!r} has the wrong size for its SH palette. {REDO}")
    codebook = _ramps(sh, 1)[0] if version == 1 else _codebook(sh)
    return Palette(size, coefficients, codebook.astype(np.float32)), picture


def _ramps(section: Field, channels: int) -> Floats:
    low, high = (section[key].numbers(channels)[:, None] for key in ("mins", "maxs"))
    return low + (high - low) * _FRACTIONS


def _codebook(section: Field) -> Floats:
    field = section["codebook"]
    values = field.numbers(min(max(len(field.of(list)), 1), 256))
    values = np.pad(values, (0, 256 - len(values)), "edge")
    if np.isnan(values[0]):  # An old writer stored -inf, which JSON turns to null. PlayCanvas does the same.
        values[0] = values[1] + (values[1] - values[255]) / 255
    return values
