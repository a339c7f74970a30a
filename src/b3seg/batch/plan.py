"""From rows to jobs: each one's camera, the name of its folder, and the stamp that tells if it is done."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import b3seg
from b3seg.batch.job import Job, Recipe, Row, Say
from b3seg.batch.sources import expanded, located
from b3seg.batch.store import is_result, signature
from b3seg.camera import Camera
from b3seg.errors import InputError
from b3seg.explain import explained
from b3seg.formats.cameras.named import IMAGE_EXTENSION
from b3seg.formats.files import scene_file
from b3seg.report.names import file_stems

MODELS = ("text_model", "rank_model", "mask_model")
_SAYS_NOTHING = re.compile(r"scene|splat|ply|point_cloud(_\d+)?|iteration_\d+|(lod-)?meta")
_WHOLE_NUMBER = re.compile(r"0*([0-9]+)([.,]0+)?")


def plan(rows: Iterable[Row], recipe: Recipe, output: Path, say: Say) -> list[Job]:
    """In the rows' order. Rows that mean the same job give one."""
    planner = _Planner(recipe, output)
    every = [planner.job(row) for row in expanded(rows, output)]
    jobs: dict[object, Job] = {}
    for job in every:
        jobs.setdefault(job.name or job.row, job)
    if repeats := len(every) - len(jobs):
        say(f"Rows that repeat another, and are left out: {repeats:,}")
    return list(jobs.values())


class _Planner:
    def __init__(self, recipe: Recipe, output: Path) -> None:
        self._output, self._method = output, _method(recipe)
        self._draws_cameras = recipe.choices.get("policy") == "cameras"
        self._cameras, self._scene = cache(b3seg.load_cameras), cache(self._look_at)

    def job(self, row: Row) -> Job:
        if row.problem:
            return Job(row)
        try:
            scene, folder, state = self._scene(located(row.scene, row.base))
            file = located(row.cameras, row.base)
            camera = _view(self._cameras(file), row.view) if row.cameras else None
        except (InputError, OSError) as error:
            return Job(replace(row, problem=str(explained(error))))
        cameras = tuple(self._cameras(file).values()) if camera and self._draws_cameras else ()
        used = [vars(each) for each in (camera, *cameras) if each]
        stamp = _digest([self._method, folder, state, row.prompt, row.every, used])
        view = [_seen_from(self._output, file.resolve()), camera.name] if camera else None
        return Job(row, f"{folder}/{_job_folder(row, view)}", stamp, scene, camera, cameras)

    def _look_at(self, path: Path) -> tuple[Path, str, object]:
        """Its absolute path, its folder in the output, and what changes when it does."""
        if not os.path.exists(path):  # noqa: PTH110 (pathlib's raises on a name that is too long)
            raise InputError(f"Cannot read {path}: there is no such file. Check the path.")
        if is_result(path, self._output):
            raise InputError(
                f"{path} is a result that this batch may replace. Choose another folder with -o."
            )
        # A link keeps its own name, whose ending may be what tells the format.
        path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        file = scene_file(path)
        parts = [file]
        if file.suffix.lower() == ".json":  # the index of a SOG
            parts += sorted({*file.parent.rglob("*meta.json"), *file.parent.rglob("*.webp")})
        return path, _scene_folder(path, self._output), _state(parts, path)


def _scene_folder(scene: Path, output: Path) -> str:
    """It depends on no other row, so adding one renames nothing."""
    own = scene.name if scene.is_dir() else scene.stem.removesuffix(".compressed")
    titles = (own, *(parent.name for parent in scene.parents))
    title = next(title for title in titles if not _SAYS_NOTHING.fullmatch(title.lower()))
    return f"{file_stems([title or own])[0]}_{_digest(_seen_from(output, scene))[:10]}"


def _job_folder(row: Row, view: list[str] | None) -> str:
    """The prompt's stem, and a hash if another job could have that stem. No stem has an underscore."""
    (stem,) = file_stems([row.prompt])
    plain = view is None and stem.replace("-", " ").casefold() == row.prompt
    return stem + "_all" * row.every + ("" if plain else f"_{_digest([row.prompt, view])[:8]}")


def _seen_from(output: Path, path: Path) -> str:
    """The same from any working folder or table, and after the whole project has moved."""
    with suppress(ValueError):  # on another drive
        path = Path(os.path.relpath(path, output.resolve()))
    return path.as_posix()


def _view(cameras: Mapping[str, Camera], view: str) -> Camera:
    """A spreadsheet turns 001 into 1."""
    if view and view not in cameras and (wanted := _number(view)):
        alike = [name for name in cameras if _number(re.split(r"[/\\]", name)[-1]) == wanted]
        if len(alike) > 1:
            raise InputError(f"The view {view} may be {alike[0]} or {alike[1]}. Give its full name, as text.")
        view = alike[0] if alike else view
    return cameras[view or next(iter(cameras))]


def _number(name: str) -> str | None:
    match = _WHOLE_NUMBER.fullmatch(IMAGE_EXTENSION.sub("", name))
    return match[1] if match else None


def _method(recipe: Recipe) -> object:
    """All but the device, so that a batch can be finished on other hardware."""
    settings = asdict(b3seg.Settings.of(**recipe.choices))
    for name in MODELS:
        if (folder := Path(settings[name])).is_absolute() and folder.is_dir():
            settings[name] = _state(sorted(filter(Path.is_file, folder.iterdir())), folder)
    exact = os.environ.get("B3SEG_FLOAT32") == "1"
    return _digest([version("b3seg"), exact, vars(replace(recipe, choices=settings, device=""))])


def _state(files: Iterable[Path], root: Path) -> object:
    return _digest([(os.path.relpath(file, root), signature(file)) for file in files])


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=lambda array: array.tolist()).encode()).hexdigest()
