"""The output folder: who may write in it, which jobs are done, and how a result arrives.

A worker writes a job into a draft folder, and seals it with a record of its files. Only the process that
holds the lock moves drafts into place. That can be repeated from any point, so the next run finishes what
a killed one began; and a worker that outlives its run touches no result.
"""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from b3seg.atomic import atomic_file
from b3seg.batch.job import Job, Outcome
from b3seg.errors import InputError
from b3seg.report.staging import Destination

RECORD = "job.json"
RESULTS, INDEX = "results.csv", "index.html"
_STATE = ".b3seg-batch"

Signature = tuple[int, int]


@dataclass(frozen=True)
class Record:
    name: str
    stamp: str
    outcome: Outcome
    files: dict[str, Signature]  # a file is batch's own only while it matches


_RECORD = TypeAdapter(Record)


def signature(path: Path) -> Signature | None:
    """Its size and time of change, both of which a rename keeps."""
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def size_of(path: Path) -> int:
    """0 if it is missing."""
    return (signature(path) or (0, 0))[0]


def seal(draft: Path, job: Job, outcome: Outcome) -> None:
    draft.mkdir(exist_ok=True)
    files = {path.name: found for path in sorted(draft.iterdir()) if (found := signature(path))}
    with atomic_file(draft / RECORD, overwrite=False) as file:
        file.write(_RECORD.dump_json(Record(job.name, job.stamp, outcome, files)))


def is_result(path: Path, output: Path) -> bool:
    """Whether it lies in the folder of one of this output's jobs."""
    folder = Path(os.path.realpath(path)).parent
    return folder.parent.parent == output.resolve() and (folder / RECORD).exists()


class Store:
    def __init__(self, folder: Path, overwrite: bool) -> None:
        self.folder, self.overwrite = folder, overwrite
        self.state = folder.resolve() / _STATE
        self._drafts = self.state / "drafts"

    @contextmanager
    def held(self, inputs: Sequence[Path]) -> Iterator[None]:
        """Be the only batch in this folder. The system lets go of the lock however the process ends."""
        Destination(self.folder, [RESULTS, INDEX], self.overwrite or self.state.is_dir(), inputs).check()
        self._drafts.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.state / "lock").acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another b3seg batch is writing in {self.folder}. Wait for it, or give another -o."
            ) from None
        with lock:
            self._settle()
            try:
                yield
            finally:
                self._settle()

    def new_draft(self) -> Path:
        return self._drafts / secrets.token_hex(8)

    def finished(self, job: Job) -> Outcome | None:
        """What an earlier run made of this very job, if all of that is still there."""
        folder = self.folder / job.name
        record = None if self.overwrite else _read(folder)
        if record is None or record.stamp != job.stamp:
            return None
        sizes = {name: size_of(folder / name) for name in record.files}
        if not all(sizes.values()):
            return None
        notes = [
            f"{job.name}/{name} was edited or cut short. Delete it to have it made again."
            for name, (size, _) in record.files.items()
            if size != sizes[name]
        ]
        return replace(record.outcome, message=" ".join([*notes, record.outcome.message]).strip())

    def accept(self, draft: Path) -> None:
        """Move a sealed draft into place. An InputError says why it could not be."""
        try:
            if (record := _read(draft)) is None or not self._is_whole(draft, record):
                raise InputError(f"The result in {draft} is incomplete. Check the drive, and run again.")
            self._move(draft, record)
        except Exception:  # but an interrupted move is left for `_settle`
            discard(draft)
            raise
        discard(draft)

    def _is_whole(self, draft: Path, record: Record) -> bool:
        places = draft, self.folder / record.name
        return all(made in (signature(p / name) for p in places) for name, made in record.files.items())

    def _move(self, draft: Path, record: Record) -> None:
        folder = self.folder / record.name
        folder.mkdir(parents=True, exist_ok=True)
        earlier = _read(folder)
        arriving = [name for name in record.files if (draft / name).exists()]
        own = [path.name for path in folder.iterdir() if earlier and _vouches(earlier, path)]
        for name in [*arriving, *[RECORD] * (earlier is None)]:
            if name not in own and os.path.lexists(folder / name) and not self.overwrite:
                raise InputError(
                    f"{folder / name} is not as batch wrote it, so it stays. Move it away, or replace it "
                    "with --overwrite."
                )
        for name in own:
            if name in arriving or name not in record.files:
                (folder / name).unlink()
        for name in [*arriving, RECORD]:
            (draft / name).replace(folder / name)

    def _settle(self) -> None:
        """Keep what workers finished, and clear away the rest."""
        for draft in list(self._drafts.glob("*")):
            with suppress(InputError, OSError):
                self.accept(draft)


def discard(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)


def _vouches(record: Record, path: Path) -> bool:
    """Whether the file is as batch wrote it, or has been emptied."""
    return path.name in record.files and (record.files[path.name] == signature(path) or not size_of(path))


def _read(folder: Path) -> Record | None:
    with suppress(OSError, ValueError):
        return _RECORD.validate_json((folder / RECORD).read_bytes())
    return None
