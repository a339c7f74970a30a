"""A nerfstudio training run, which records how it turned, centred and scaled its data set's poses."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from b3seg.arrays import Floats
from b3seg.camera import Camera
from b3seg.errors import InputError
from b3seg.formats.cameras.checks import Entry, read_json
from b3seg.formats.contents import Unreadable
from b3seg.formats.files import mapped

RECORD, CONFIG = "dataparser_transforms.json", "config.yml"
_MAX_CONFIG_BYTES = 1 << 17
_BY_HAND = f"Copy the run's {RECORD} beside the data set's transforms.json, and give that file."


@dataclass(frozen=True)
class Move:
    """From one world to another: a turn [3, 3], a shift [3] and a scale, in that order."""

    turn: Floats
    shift: Floats
    scale: float

    @classmethod
    def read(cls, record: Path) -> "Move":
        with mapped(record, f"a {RECORD}") as data:
            values = read_json(data)
            entry = Entry("it", values if isinstance(values, dict) else {})
            transform = entry.pose("transform")
            return cls(transform[:, :3], transform[:, 3], entry.positive("scale"))

    def remaining(self, pose: Floats, scale: float) -> "Move":
        """For cameras that a pose [3, 4] and a scale have moved part of the way already."""
        turn = self.turn @ pose[:, :3].T
        return Move(turn, self.shift - turn @ pose[:, 3], self.scale / scale)

    def __call__(self, camera: Camera) -> Camera:
        position = self.scale * (self.turn @ camera.position + self.shift)
        return replace(camera, position=position, world_from_camera=self.turn @ camera.world_from_camera)


def data_set(run: Path) -> Path:
    """The file or folder that a run was trained on. Its path may start from any folder above the run."""
    import yaml

    if not (run / CONFIG).exists():
        raise InputError(f"There are no cameras in {run}, and no {CONFIG} to say where they are. {_BY_HAND}")
    with mapped(run / CONFIG, f"nerfstudio's {CONFIG}") as text:
        try:
            # This loader builds only lists, mappings and strings, whatever the tags say.
            config = yaml.load(text[:_MAX_CONFIG_BYTES], yaml.BaseLoader)
            parts = config["data"]
            if not isinstance(parts, list):
                parts = config["pipeline"]["datamanager"]["dataparser"]["data"]
            named = Path(*parts)
            places = [place for root in run.resolve().parents if (place := root / named).exists()]
        except (yaml.YAMLError, LookupError, OverflowError, RecursionError, TypeError, ValueError):
            raise Unreadable(f"it names no data set. {_BY_HAND}") from None
        if not places:
            raise Unreadable(f"its data set, {named}, is not there. {_BY_HAND}")
    return places[0]


def record_near(folder: Path) -> Path | None:
    """The record for a data set, if it is where nerfstudio puts it by default: outputs/NAME/METHOD/TIME."""
    folder = folder.resolve()
    for root in (folder, *folder.parents[:3], Path.cwd()):
        if records := sorted((root / "outputs" / folder.stem).glob(f"*/*/{RECORD}")):
            moves = [np.r_[move.turn.flat, move.shift, move.scale] for move in map(Move.read, records)]
            if not np.allclose(moves, moves[-1], atol=1e-6):
                raise InputError(
                    f"nerfstudio's runs on {folder} moved the cameras in different ways. Give the folder of "
                    f"the run that made the scene in place of the cameras, such as {records[-1].parent}."
                )
            warnings.warn(
                f"Moving the cameras as nerfstudio did in {records[-1].parent}. "
                "They will not fit a scene from another trainer.",
                stacklevel=1,
            )
            return records[-1]
    return None
