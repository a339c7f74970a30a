"""A segmenter that knows three balls by name. Beside each scene, `log.txt` notes what it was asked.

With BATCH_STAND_IN set, importing this puts it in place: `--mask-model batch_stand_in:install` makes a
Ray worker do so.
"""

import os
import sys
from dataclasses import replace

import numpy as np
from PIL import Image
from selections import balls

import b3seg
from b3seg.report import result

SCENE, LABELS = balls(each=50)
BALLS = {"red": [1], "green": [2], "blue": [3], "ball": [1, 2, 3], "flaky": [2]}


class Segmenter:
    def __init__(self, scene, cameras=(), **_):
        self.scene = scene
        self._note("open", *(camera.name for camera in cameras))

    def segment(self, text, **start):
        return replace(self.segment_all(text, **start)[0], name=text)

    def segment_all(self, text, camera=None, **_):
        first = not (tried := self.scene.path.with_name("tried")).exists()
        self._note(text, *([camera.name] if camera else []))
        if text == "flaky":
            tried.touch()
        if self.scene.path.stem == "poison" or (text == "flaky" and first):
            os.kill(os.getpid(), 9)
        if text == "bug":
            raise ZeroDivisionError("a fault")
        if (labels := BALLS.get(text.split()[-1].lower())) is None:
            raise b3seg.NotFound(f"No {text}.", [(np.zeros((9, 9, 3), np.uint8), 0.1)] * (text == "ghost"))
        found = (b3seg.Selection.from_mask(self.scene, label == LABELS, text) for label in labels)
        up = np.array([0.0, 0, 1])
        return [replace(each, up=up, confidence=1 - k / 10) for k, each in zip(labels, found, strict=True)]

    def _note(self, *words):
        ray = sys.modules.get("ray")
        node = ray.get_runtime_context().get_node_id() if ray and ray.is_initialized() else "-"
        where = [node, os.environ.get("NUMBA_NUM_THREADS", "-")]
        with self.scene.path.with_name("log.txt").open("a", encoding="utf-8") as log:
            print(" ".join([self.scene.path.name, *words]), *where, sep="\t", file=log)


def install(set_item=dict.__setitem__):
    set_item(vars(b3seg), "Segmenter", Segmenter)
    set_item(vars(b3seg), "download_models", lambda **_: [])
    set_item(vars(b3seg), "preload_models", lambda **_: None)
    set_item(vars(result), "preview", lambda *_: Image.new("RGB", (8, 8)))


if os.environ.get("BATCH_STAND_IN"):
    install()
