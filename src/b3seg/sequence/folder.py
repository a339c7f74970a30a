"""The folder that a sequence leaves behind. Each frame is written while the next is worked out."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from b3seg import formats
from b3seg.atomic import atomic_file
from b3seg.errors import InputError
from b3seg.report import exportable
from b3seg.report.result import PREVIEW, REPORT
from b3seg.report.staging import Destination
from b3seg.sequence.cloud import Cloud
from b3seg.sequence.frames import frame_names
from b3seg.sequence.overview import Sheet, page
from b3seg.sequence.tracker import Followed

SUMMARY = "sequence.json"


class Folder:
    """Making one refuses a path that cannot take the result, and changes nothing.

    Args:
        rest: Write each frame without the object, which takes nearly as much space as the frame.
        inputs: Files that must survive, besides the frames.

    Attributes:
        frames: The facts of each frame, as in sequence.json.
    """

    def __init__(
        self,
        path: Path,
        frames: Sequence[Path],
        *,
        format: str = "ply",
        rest: bool = True,
        overwrite: bool = False,
        inputs: Sequence[Path | None] = (),
    ) -> None:
        self.path, self._format, self._rest, names = path, format, rest, frame_names(frames)
        self.frames: list[dict[str, Any]] = [
            {"name": name, "input": str(frame), "status": "pending"}
            for name, frame in zip(names, frames, strict=True)
        ]
        self._endings = {kind: ending for kind, ending in _endings(format).items() if rest or kind != "rest"}
        self._sheet, self._name = Sheet(len(frames)), ""
        self._pool = ThreadPoolExecutor(1, "b3seg-writer")
        self._writing: Future[None] | None = None
        wanted = {kind: [name + ending for name in names] for kind, ending in self._endings.items()}
        wanted[""], earlier = [SUMMARY, PREVIEW, REPORT], _earlier_files(path / SUMMARY)
        sources = [each.resolve() for each in (*frames, *inputs) if each]
        self._replaced = []
        for kind in dict.fromkeys([*wanted, *earlier]):
            folder = (path / kind).resolve()
            # Comparing every file with every input would take minutes for thousands of frames.
            within = [source for source in sources if source.parent == folder]
            files = [*wanted.get(kind, ()), *earlier.get(kind, ())]
            self._replaced.append(Destination(path / kind, (), overwrite, within, files))
        self._replaced.sort(key=lambda each: each.folder == path)  # the summary goes last: it lists the rest
        for destination in reversed(self._replaced):
            destination.check()

    @property
    def files(self) -> dict[str, Path]:
        own = {"summary": SUMMARY, "preview": PREVIEW, "report": REPORT}
        return {name: self.path / own.get(name, name) for name in (*self._endings, *own)}

    @contextmanager
    def filled(self, name: str) -> Iterator[None]:
        """Replace any earlier result. However the block ends, the frames so far are kept and summed up."""
        self._name = name
        for destination in self._replaced:
            with destination.staged():
                pass
        self._write_summary()  # so that even a killed run's files can be replaced
        try:
            yield
            self._wait()
        finally:
            self._pool.shutdown()
            self._write_summary()
            self._write_overview()

    def add(self, index: int, frame: Followed) -> None:
        self._wait()
        self._writing = self._pool.submit(self._write, index, frame)

    def fail(self, index: int, error: InputError) -> None:
        self.frames[index] |= {"status": "error", "message": str(error)}

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()

    def _write(self, index: int, frame: Followed) -> None:
        scene, facts = frame.scene, self.frames[index]
        paths = {kind: self.path / kind / (facts["name"] + ending) for kind, ending in self._endings.items()}
        selection = frame.selection and exportable(scene, [frame.selection])[0]
        mask = selection.mask if selection else np.zeros(len(scene), bool)
        if self._rest and not mask.all():
            scene[~mask].save(paths["rest"], format=self._format, warn=False)
        with atomic_file(paths["labels"], overwrite=False) as file:
            np.save(file, mask.astype(np.int32))
        ball = Cloud.of(scene, selection.rows).ball if selection else None
        if selection:
            scene[selection.rows].save(paths["object"], format=self._format, warn=False)
            selection.save(paths["selection"])
        self._sheet.add(index, facts["name"], frame, ball)
        facts |= {
            "status": "done" if selection else "lost",
            "method": frame.method,
            "searched": frame.searched,
            "splats": int(np.count_nonzero(mask)),
            "confidence": selection.confidence if selection else 0.0,
            "centre": ball and ball.centre.tolist(),
            "seconds": frame.seconds,
        }

    def _write_summary(self) -> None:
        summary = {"name": self._name, "format": self._format, "frames": self.frames}
        with atomic_file(self.path / SUMMARY, overwrite=True) as file:
            file.write(json.dumps(summary, indent=1).encode() + b"\n")

    def _write_overview(self) -> None:
        if picture := self._sheet.picture():
            with atomic_file(self.path / PREVIEW, overwrite=True) as file:
                picture.save(file, "PNG", compress_level=1)
            with atomic_file(self.path / REPORT, overwrite=True) as file:
                file.write(page(self._name, self.frames).encode(errors="replace"))


def _endings(format: str) -> dict[str, str]:
    ending = formats.named(format).ending
    return {"object": ending, "rest": ending, "labels": ".npy", "selection": ".npz"}


def _earlier_files(summary: Path) -> dict[str, list[str]]:
    """Those of an earlier result, by folder. A missing, damaged or foreign summary vouches for none."""
    try:
        stored = json.loads(summary.read_bytes())
        names = [Path(frame["name"] + "_").name[:-1] for frame in stored["frames"]]  # never a path
        return {
            kind: [name + ending for name in names] for kind, ending in _endings(stored["format"]).items()
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}
