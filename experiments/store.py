"""A file for each finished run, so that a script that was stopped goes on where it left off."""

import json
from dataclasses import astuple
from pathlib import Path
from typing import Any

from plan import Run

from b3seg.atomic import atomic_file


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __contains__(self, run: Run) -> bool:
        return self._path(run).exists()

    def __getitem__(self, run: Run) -> dict[str, Any]:
        return json.loads(self._path(run).read_bytes())

    def __setitem__(self, run: Run, result: dict[str, Any]) -> None:
        with atomic_file(self._path(run), overwrite=True) as file:
            file.write(json.dumps(result).encode())

    def _path(self, run: Run) -> Path:
        return self.folder / "runs" / run.label / f"{' '.join(astuple(run.case))} {run.seed}.json"
