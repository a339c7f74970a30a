"""The latest state, which any thread may post to and every open page waits on."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from threading import Lock
from typing import Any

from b3seg.editor import wire


class Board:
    def __init__(self) -> None:
        self._lock = Lock()
        self._facts: dict[str, Any] = {"revision": 0, "marked": 0}
        self._marks = b""
        self._wakers: set[Callable[[], object]] = set()
        self._closed = False

    def post(self, marks: bytes | None = None, **facts: Any) -> None:
        with self._lock:
            revision = self._facts["revision"] + 1
            if marks is not None and marks != self._marks:
                self._marks, facts["marked"] = marks, revision
            self._facts = {**self._facts, **facts, "revision": revision}
            for wake in self._wakers:
                wake()

    def close(self) -> None:
        """Answer those who wait, so that the server can stop."""
        self._closed = True
        self.post()

    async def frame(self, after: int, patience: float) -> bytes:
        """The state, once it is newer than the revision `after`; with the marks only if they are too."""
        changed = asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, changed.set)
        with self._lock:
            self._wakers.add(wake)
        try:
            if self._facts["revision"] <= after and not self._closed:
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), patience)
        finally:
            with self._lock:
                self._wakers.remove(wake)
        with self._lock:
            facts, marks = self._facts, self._marks
        return wire.frame(facts, marks if facts["marked"] > after else b"")
