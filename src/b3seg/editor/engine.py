"""The segmenter of the current scene. Its models load in the background: first for clicks, then for words."""

import time
from collections.abc import Callable
from threading import Thread, Timer

import b3seg
from b3seg.editor.stage import Stage
from b3seg.errors import InputError
from b3seg.segmenter import Segmenter

_CACHE_SECONDS = 1.5  # models that take longer to find are being downloaded


class Engine:
    def __init__(self, segmenter: Segmenter, report: Callable[[dict[str, str]], None]) -> None:
        self._first, self._report = segmenter, report
        self._current: tuple[Stage, Segmenter] | None = None
        self._loaded: set[bool] = set()  # values of `text`
        self._fault = ""
        self._start()

    def has_models(self, text: bool) -> bool:
        return text in self._loaded

    def wait(self, text: bool, cancelled: Callable[[], bool]) -> None:
        """Until the models are there. A load that has failed is tried again."""
        if not self._loader.is_alive():
            self._start()
        while text not in self._loaded and not cancelled():
            if not self._loader.is_alive() and text not in self._loaded:
                raise InputError(self._fault)
            time.sleep(0.05)

    def segmenter(self, stage: Stage, *, keep: bool = True) -> Segmenter:
        if self._current and self._current[0] is stage:
            return self._current[1]
        segmenter = self._first.for_scene(stage.scene, up=stage.up)
        if keep:
            self._current = stage, segmenter
        return segmenter

    def warm(self, stage: Stage) -> None:
        """Do a new scene's share of the first query ahead of it."""
        if self._loaded and not (self._current and self._current[0] is stage):
            self.segmenter(stage).prepare(text=False)

    def _start(self) -> None:
        self._say("loading")
        self._loader = Thread(target=self._load, name="b3seg-models", daemon=True)
        self._loader.start()

    def _load(self) -> None:
        slow = Timer(_CACHE_SECONDS, self._say, ["downloading"])
        try:
            self._first.load_models(text=False)
            self._loaded.add(False)
            slow.start()
            b3seg.download_models(**vars(self._first.settings))
            slow.cancel()
            self._say("loading")
            self._first.load_models(text=True)
            self._loaded.add(True)
            self._say("ready")
        except Exception as error:
            slow.cancel()
            self._fault = str(error) or type(error).__name__
            self._say("failed", self._fault)

    def _say(self, state: str, message: str = "") -> None:
        self._report({"state": state, "message": message})
