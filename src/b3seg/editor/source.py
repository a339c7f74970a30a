"""Notice that the input has been rewritten while it is open."""

from contextlib import suppress

from b3seg.errors import InputError
from b3seg.scene import Scene


class Source:
    """A PLY stays mapped, so writing into it changes the open scene. Replacing or removing it does not."""

    def __init__(self, scene: Scene) -> None:
        self._opened = {path: path.stat() for path in scene.files if scene.format == "PLY"}

    def check(self) -> None:
        for path, then in self._opened.items():
            with suppress(OSError):
                now = path.stat()
                same_file = (now.st_dev, now.st_ino) == (then.st_dev, then.st_ino)
                if same_file and (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns):
                    raise InputError(
                        f"{path.name} has been written to since it was opened. Your work is saved, and "
                        "belongs to the scene as it was. Start b3seg edit again."
                    )
