"""The errors that b3seg raises on purpose. Their messages are written for users."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy import ndarray


class B3SegError(Exception):
    """Base of every error that is not a bug."""


class InputError(B3SegError, ValueError):
    """A file, argument or model cannot be used. The message names the cause and the fix."""


class NotFound(B3SegError, LookupError):
    """Nothing in the scene matches the request.

    Attributes:
        closest: Pictures (uint8 [H, W, 3]) of the best rejected candidates, each with its confidence,
            best first.
        results: From `segment_many`: each prompt's selection, or its own NotFound.
    """

    def __init__(
        self, message: str, closest: Sequence[tuple[ndarray, float]] = (), results: Sequence[Any] = ()
    ) -> None:
        super().__init__(message)
        self.results = tuple(results)
        self.closest = tuple(closest)
