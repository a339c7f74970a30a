"""Checks that come before any large allocation, so that a small file cannot cost much time or memory."""

from typing import Protocol

import numpy as np

from b3seg.arrays import Bytes
from b3seg.formats.contents import REDO, Unreadable

MAX_SPLATS = 1 << 28
_FREE_SPLATS = 1 << 20  # this many may pack as tightly as they like
_PIECE = 1 << 20


class Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...


def check_count(count: int, stored_bytes: int, least_each: int = 1) -> None:
    """Refuse a splat count beyond the limit, or beyond what `stored_bytes` of compressed data can mean."""
    if count > MAX_SPLATS:
        raise Unreadable(
            f"it declares {count:,} splats, and the limit is {MAX_SPLATS:,}. If that is true, split it first."
        )
    if count > max(_FREE_SPLATS, stored_bytes // least_each):  # real scenes take 7 bytes a splat or more
        raise Unreadable(f"it declares {count:,} splats in only {stored_bytes:,} bytes. {REDO}")


def unpack(stream: Stream, limit: int, what: str) -> Bytes:
    """All that a decompressing stream holds, refused as soon as that passes `limit` bytes."""
    held = bytearray()  # grows with what is really there, not with what a header promises
    while piece := stream.read(min(_PIECE, limit + 1 - len(held))):
        held += piece
        if len(held) > limit:
            raise Unreadable(f"{what} unpacks to more than the {limit:,} bytes that it can need. {REDO}")
    return np.frombuffer(held, np.uint8)


def check_length(promised: int, held: int, unit: str = "bytes") -> None:
    if held < promised:
        raise Unreadable(
            f"it is truncated. Its header promises {promised:,} {unit}, but it holds {held:,}. {REDO}"
        )
