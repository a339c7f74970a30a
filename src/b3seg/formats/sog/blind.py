"""The extra columns of SOG version 3, which it calls blind fields and packs into images of their own."""

import re
import warnings
from dataclasses import dataclass

import numpy as np

from b3seg.arrays import Bytes, Floats, Ints
from b3seg.formats.ply_columns import reserved
from b3seg.formats.sog.fields import Field

MAX_COLUMNS = 32
_BYTES = {"u8": 1, "u16": 2, "u24": 3, "u32": 4, "f16": 2, "f32": 4, "unorm8": 1, "unorm16": 2}


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    kind: str
    offset: int  # in bytes, within a pixel
    span: Floats  # what 0 and 1 stand for, if the kind is unorm

    def decode(self, pixels: Bytes) -> Floats | Ints:
        """int32 or float32 [N]."""
        top = (1 << 8 * _BYTES[self.kind]) - 1
        bits = (pixels.view("<u4")[:, 0] >> 8 * self.offset & top).astype(np.uint32)
        if self.kind.startswith("unorm"):
            with np.errstate(all="ignore"):
                return (self.span[0] + bits / top * (self.span[1] - self.span[0])).astype(np.float32)
        if self.kind == "f16":
            return bits.astype(np.uint16).view(np.float16).astype(np.float32)
        return bits.view(np.float32 if self.kind == "f32" else np.int32)


def columns_of(image: Field) -> list[Column]:
    """The columns in one member of `blind` that a PLY can carry."""
    columns, offset = [], 0
    for field in image["fields"].items():
        name, kind = field["name"].of(str), field["type"].of(str)
        if kind not in _BYTES or offset + _BYTES[kind] > 4:
            raise field["type"].invalid()
        if re.fullmatch("[!-~]{1,64}", name) and not reserved(name):
            span = field["range"].numbers(2) if field["range"] else np.array([0.0, 1.0])
            columns.append(Column(name, kind, offset, span))
        else:
            warnings.warn(
                f"Ignoring the SOG's field {name[:64]!r}: no PLY column can be so named.", stacklevel=1
            )
        offset += _BYTES[kind]
    return columns
