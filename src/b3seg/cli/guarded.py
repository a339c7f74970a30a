"""Open a scene for a command that writes files, which must not be among its inputs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from b3seg.cli.groups import Common
from b3seg.cli.which import Which

if TYPE_CHECKING:
    from b3seg.report.staging import Destination
    from b3seg.scene import Scene


def open_for(
    folder: Path, names: Sequence[str], path: Path, which: Which, common: Common
) -> tuple["Scene", "Destination"]:
    """The files are checked before the scene opens, and again once its own files are known."""
    from b3seg.report.staging import Destination

    Destination(folder, names, common.overwrite, [path, *which.inputs]).check()
    scene = which.open(path, common.level)
    destination = Destination(folder, names, common.overwrite, [*scene.files, *which.inputs])
    destination.check()
    return scene, destination
