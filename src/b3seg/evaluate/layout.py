"""Where a benchmark keeps its cameras and masks: as b3seg, LERF-Mask or 3D-OVS lays them out."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Literal

import b3seg
from b3seg.camera import Camera
from b3seg.errors import InputError

Protocol = Literal["b3seg", "LERF-Mask", "3D-OVS"]
MaskFiles = Mapping[str, Mapping[str, Path]]  # prompt -> view -> file

SCENE_NAMES = ("scene.ply", "scene.compressed.ply")
EXPECTED = (
    "A benchmark holds scene.ply, cameras.json and masks/<view>/<prompt>.png, "
    "or is one scene of LERF-Mask (with test_mask/) or of 3D-OVS (with segmentations/)."
)
_MODEL = "sparse/0"
_OVS_SHRINK = 8


@dataclass(frozen=True, eq=False, repr=False)
class Layout:
    folder: Path
    protocol: Protocol
    cameras: Mapping[str, Camera]  # has each labelled view by its folder's name, and usually "start"
    reconstruction_cameras: tuple[Camera, ...]
    mask_files: MaskFiles  # prompts and views are sorted


def read_layout(folder: str | Path) -> Layout:
    """Read a benchmark's cameras and list its masks."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. {EXPECTED}")
    # masks/ alone settles nothing: it may be a result that was written into another layout.
    if not ((folder / "masks").is_dir() and has_own_layout(folder)):
        if (folder / "test_mask").is_dir():
            return _lerf_mask(folder)
        if (folder / "segmentations").is_dir():
            return _ovs(folder)
    return _own(folder)


def has_own_layout(folder: Path) -> bool:
    """Whether whatever is in its masks/ will be read as the truth."""
    return (folder / "cameras.json").is_file() and any((folder / name).is_file() for name in SCENE_NAMES)


def find_file(folder: Path, *names: str) -> Path:
    for name in names:
        if (folder / name).is_file():
            return folder / name
    raise InputError(f"{folder} has no {' or '.join(names)}. {EXPECTED}")


def _own(folder: Path) -> Layout:
    views = _list_masks(folder / "masks")
    cameras = b3seg.load_cameras(find_file(folder, "cameras.json"))
    if unknown := [view for view in views if view not in cameras]:
        raise InputError(
            f"{folder / 'cameras.json'} has no camera for the masks of {', '.join(unknown)}. "
            "Name each folder under masks/ after its camera."
        )
    return Layout(folder, "b3seg", cameras, tuple(cameras.values()), _by_prompt(views))


def _lerf_mask(folder: Path) -> Layout:
    def stem(name: str) -> str:
        return PureWindowsPath(name).name.partition(".")[0]  # the authors' rule, with either slash

    cameras = sorted(b3seg.load_cameras(folder / _MODEL).values(), key=lambda camera: stem(camera.name))
    listed = {stem(path.name) for path in folder.glob("images_train/*")}
    training = tuple(camera for camera in cameras if stem(camera.name) in listed)
    if not training:
        raise InputError(
            f"{folder / 'images_train'} holds no image of the COLMAP model. Copy it from the data set: "
            "the test cameras are those that it lacks."
        )
    tests = [camera for camera in cameras if stem(camera.name) not in listed]
    views = _list_masks(folder / "test_mask")
    labelled = _numbered(folder / "test_mask", views, tests, "cameras outside images_train")
    files = _by_prompt({view: views[view] for view in labelled})
    return Layout(folder, "LERF-Mask", {"start": training[0], **labelled}, training, files)


def _ovs(folder: Path) -> Layout:
    root, cameras = folder / "segmentations", _ovs_cameras(folder)
    classes, views = _read_classes(root / "classes.txt"), _list_masks(root)
    labelled = _numbered(root, views, cameras, "cameras")

    def file(name: str, view: str) -> Path:
        matches = [path for path in views[view] if _folded(path.stem) == _folded(name)]
        if len(matches) != 1:
            raise InputError(
                f"{root / view} has {len(matches) or 'no'} masks named {name + '.png'!r:.120}. "
                "Give each line of classes.txt one mask in every view."
            )
        return matches[0]

    files = {name: {view: file(name, view) for view in labelled} for name in classes}
    return Layout(folder, "3D-OVS", {"start": cameras[0], **labelled}, cameras, files)


def _ovs_cameras(folder: Path) -> tuple[Camera, ...]:
    """At the size of the evaluation. Trainers read the COLMAP model, so if there is one, its poses hold."""
    cameras = list(b3seg.load_cameras(folder / "poses_bounds.npy").values())
    width, height = (max(1, side // _OVS_SHRINK) for side in (cameras[0].width, cameras[0].height))
    if (model := folder / _MODEL).is_dir():
        rows, cameras = len(cameras), list(b3seg.load_cameras(model).values())
        if len(cameras) != rows:
            raise InputError(
                f"{model} has {len(cameras)} cameras and poses_bounds.npy has {rows}, so the views' numbers "
                "are ambiguous. Use a COLMAP model of all the images."
            )
    return tuple(camera.resized(width, height) for camera in cameras)


def _read_classes(path: Path) -> list[str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot read {path}. Save it as UTF-8 text, with one class on each line."
        ) from error
    if not (classes := {_folded(name): name for line in lines if (name := line.strip())}):
        raise InputError(f"{path} names no class. Write one on each line.")
    return sorted(classes.values())


def _folded(name: str) -> str:
    """File systems and editors differ on case, on how accents are stored and on kinds of space."""
    return unicodedata.normalize("NFKC", name).casefold()


def _list_masks(root: Path) -> dict[str, list[Path]]:
    """The PNGs of each view, sorted by its name."""
    views: dict[str, list[Path]] = {}
    for path in sorted(root.glob("[!.]*/[!.]*.[pP][nN][gG]"), key=lambda path: path.parent.name):
        views.setdefault(path.parent.name, []).append(path)
    if not views:
        raise InputError(f"{root.parent} has no masks in {root.name}/<view>/. {EXPECTED}")
    return views


def _by_prompt(views: Mapping[str, Sequence[Path]]) -> MaskFiles:
    files: dict[str, dict[str, Path]] = {}
    for view, paths in views.items():
        for path in paths:
            files.setdefault(path.stem, {})[view] = path
    return dict(sorted(files.items()))


def _numbered(
    root: Path, views: Mapping[str, object], cameras: Sequence[Camera], what: str
) -> dict[str, Camera]:
    """The cameras of views that are named by their place in a list, in that order."""
    for view in views:
        if not (view.isdecimal() and int(view) < len(cameras)):
            raise InputError(
                f"{root / view} names no camera. Name each view's folder by its place among the "
                f"{len(cameras)} {what}, counting from 0."
            )
    return {view: cameras[int(view)] for view in sorted(views, key=int)}
