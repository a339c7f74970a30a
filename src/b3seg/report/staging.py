"""Put several files into a folder, all of them or none."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from b3seg.errors import InputError


@dataclass(frozen=True)
class Destination:
    """Files that are about to be written into one folder. Its other files are left alone."""

    folder: Path
    names: Sequence[str]
    overwrite: bool = False
    inputs: Sequence[Path | None] = ()  # never replaced or removed
    obsolete: Sequence[str] = ()  # removed when the new files arrive

    def check(self) -> None:
        """Raise InputError unless the files can be written. Leaves no trace."""
        with self._explained():
            nearest = next(path for path in self._lineage() if os.path.lexists(path))
            if not nearest.is_dir():
                raise InputError(f"{nearest} is not a folder. Choose another output path with -o.")
            existing = self._existing()
            for path in existing:
                if path.exists() and not path.is_file():
                    raise InputError(f"{path} is not an ordinary file. Choose another output path with -o.")
                if _is_among(path, self.inputs):
                    raise InputError(
                        f"{path} is an input, and is never replaced. Choose another output path with -o."
                    )
            if existing and not self.overwrite:
                raise InputError(
                    f"{existing[0]} already exists. Choose another output path with -o, or replace it with "
                    "--overwrite."
                )
            _try_making(nearest, self.folder.relative_to(nearest).parts)

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield an empty folder to write the files in. They move into place if the block ends well."""
        self.check()
        created = [path for path in self._lineage() if not path.exists()]
        draft = None
        try:
            with self._explained():
                self.folder.mkdir(parents=True, exist_ok=True)
                draft = _hidden_folder(self.folder)
                yield draft
                self.check()  # another run may have finished meanwhile
                self._swap(draft)
        except InputError as error:
            if draft:  # name the user's folder, not a draft that they never saw
                error.args = (str(error).replace(str(draft), str(self.folder)),)
            raise
        finally:
            if draft:
                shutil.rmtree(draft, ignore_errors=True)
            for path in created:
                with suppress(OSError):
                    path.rmdir()  # only if it is still empty

    def _swap(self, draft: Path) -> None:
        # The old files wait outside the draft, so that they outlive even a failure to put them back.
        old = _hidden_folder(self.folder)
        try:
            for path in self._existing():
                path.replace(old / path.name)
            for name in self.names:
                (draft / name).replace(self.folder / name)
        except BaseException:
            for name in self.names:
                if not (draft / name).exists():
                    (self.folder / name).unlink(missing_ok=True)
            for path in list(old.iterdir()):
                path.replace(self.folder / path.name)
            old.rmdir()
            raise
        shutil.rmtree(old, ignore_errors=True)

    def _existing(self) -> list[Path]:
        paths = (self.folder / name for name in dict.fromkeys([*self.names, *self.obsolete]))
        return [path for path in paths if os.path.lexists(path)]

    def _lineage(self) -> list[Path]:
        return [self.folder, *self.folder.parents]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Name the user's folder in a system error, not a draft that they never saw."""
        try:
            yield
        except (OSError, InputError) as error:
            cause = error.__cause__ or error
            if not isinstance(cause, OSError):
                raise
            raise InputError(
                f"Cannot write in {self.folder}: {cause.strerror or cause}. Check the path, its permissions "
                "and the free space, and that no other program has the files open."
            ) from cause


def _is_among(path: Path, others: Iterable[Path | None]) -> bool:
    return path.exists() and any(other and other.exists() and path.samefile(other) for other in others)


def _try_making(parent: Path, names: Sequence[str]) -> None:
    """Only trying tells whether a drive will take new folders, and by these names."""
    trial = _hidden_folder(parent)
    try:
        for name in names:
            (trial / name).mkdir(exist_ok=True)
    finally:
        shutil.rmtree(trial, ignore_errors=True)


def _hidden_folder(parent: Path) -> Path:
    # Not tempfile: on Windows, files made in its folders stay private to their owner after a move.
    folder = parent / f".b3seg-{secrets.token_hex(8)}"
    folder.mkdir()
    return folder
