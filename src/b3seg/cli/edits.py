"""`b3seg remove`, `recolor`, `move` and `mesh`: each takes an object of a scene and writes one new file."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import b3seg
from b3seg.cli import options as o
from b3seg.cli.groups import Common, grouped
from b3seg.cli.guarded import open_for
from b3seg.cli.saved import together
from b3seg.cli.which import Which
from b3seg.errors import InputError
from b3seg.export import box_facts

if TYPE_CHECKING:
    from b3seg.scene import Scene
    from b3seg.selection import Selection

SplatFormat = Annotated[
    str | None, o.option(help=f"If the ending does not say: {o.FORMATS}.", metavar="NAME")
]
Alone = Annotated[bool, o.flag("--alone", help="Write only the object, without the rest.")]


@dataclass(frozen=True)
class Files:
    scene: o.SceneFile
    output: Annotated[
        Path,
        o.option("--output", "-o", help="The file to write. Its ending picks the format.", metavar="FILE"),
    ]
    common: Common


@grouped
def remove(
    files: Files,
    which: Which,
    format: SplatFormat = None,
    no_patch: Annotated[bool, o.flag("--no-patch", help="Leave the hole and the shadow under it.")] = False,
) -> None:
    """Write the scene without an object, with the surface under it patched.

    \bExamples:
    b3seg remove room.ply "stuffed bear" -o tidy.ply
    b3seg remove room.ply --selection bear/selection.npz -o tidy.sog
    """
    format = _splat_format(files, format)
    edit = _Edit(files, which)
    edit.save(b3seg.remove(edit.scene, together(edit.objects), patch=not no_patch), format, "Removed")


@grouped
def recolor(
    files: Files,
    which: Which,
    color: Annotated[str, o.option(help='A CSS name, or "#rrggbb".', metavar="COLOR")],
    format: SplatFormat = None,
    alone: Alone = False,
) -> None:
    """Paint an object, keeping its shading and texture.

    \bExamples:
    b3seg recolor room.ply "mug" --color red -o red-mug.ply
    b3seg recolor room.ply --selection mug/selection.npz --color "#2a9d8f" -o teal-mug.ply
    """
    from b3seg.colors import read_color

    paint, format = read_color(color), _splat_format(files, format)
    edit = _Edit(files, which)
    chosen = together(edit.objects)
    edited = b3seg.recolor(edit.scene, chosen, paint)
    edit.save(edited[chosen.mask] if alone else edited, format, "Recoloured")


@grouped
def move(
    files: Files,
    which: Which,
    translate: Annotated[str | None, o.option(help="In the scene's units.", metavar="X,Y,Z")] = None,
    rotate: Annotated[
        str | None, o.option(help="About up; or X,Y,Z about those axes.", metavar="DEGREES")
    ] = None,
    scale: Annotated[float, o.option(help="About its base.", metavar="FACTOR")] = 1.0,
    duplicate: Annotated[bool, o.flag("--duplicate", help="Move a copy, and leave the object.")] = False,
    upright: Annotated[bool, o.flag("--upright", help="Write it alone, standing on the origin.")] = False,
    upright_axis: Annotated[
        str | None, o.option(help="Up in that file; by default the format's own.", metavar="AXIS")
    ] = None,
    format: SplatFormat = None,
    alone: Alone = False,
) -> None:
    """Translate, rotate, scale or duplicate an object, or stand it on the origin.

    \bExamples:
    b3seg move room.ply "mug" --translate 0.3,0,0 --rotate 90 -o moved.ply
    b3seg move room.ply "chair" --duplicate --translate 1,0,0 -o two-chairs.ply
    b3seg move room.ply --selection bear/selection.npz --upright -o bear.glb
    """
    from b3seg.edits.move import check_motion

    format = _splat_format(files, format)
    shift = (0.0, 0.0, 0.0) if translate is None else o.numbers(translate, "--translate", "0.3,0,0")
    angles = _read_angles(rotate)
    check_motion(shift, angles, scale)
    if translate is None and rotate is None and scale == 1 and not upright:
        raise InputError("Say how to move it: --translate, --rotate, --scale or --upright.")
    if duplicate and (upright or alone):
        raise InputError("--upright and --alone write only the object. Leave out --duplicate.")
    if upright_axis is not None and not upright:
        raise InputError("--upright-axis says where --upright points the object's top. Add --upright.")
    stand = upright and _top(format, upright_axis)
    edit = _Edit(files, which)
    chosen = together(edit.objects)
    edited = b3seg.move(edit.scene, chosen, shift, angles, scale, duplicate=duplicate, upright=stand)
    edit.save(
        edited[chosen.mask] if alone or upright else edited, format, "Duplicated" if duplicate else "Moved"
    )


@grouped
def mesh(
    files: Files,
    which: Which,
    faces: Annotated[int, o.option(help="The most triangles, for each object.", metavar="N")] = 50_000,
    upright: Annotated[bool, o.flag("--upright", help="Stand it on the origin.")] = False,
    format: Annotated[
        str | None, o.option(help="If the ending does not say: glb, obj, ply or stl.", metavar="NAME")
    ] = None,
) -> None:
    """Write an object as a closed triangle mesh with vertex colours.

    \bExamples:
    b3seg mesh room.ply "stuffed bear" -o bear.glb
    b3seg mesh room.ply --selection bear/selection.npz --faces 2000 --upright -o bear.obj
    """
    from b3seg.edits.mesh import check_faces
    from b3seg.formats.meshes import format_for

    format = format_for(files.output, format)
    check_faces(faces)
    edit = _Edit(files, which)
    whole = b3seg.Mesh.joined([b3seg.mesh(edit.scene, each, faces=faces) for each in edit.objects])
    box = b3seg.oriented_box(edit.scene, together(edit.objects)) if upright else None
    losses = "STL drops the colours." if format == "stl" else None
    facts = {"format": format, "vertices": len(whole.vertices), "faces": len(whole.faces), "losses": losses}
    with edit.writing("Meshed", f"{len(whole.faces):,} faces", facts) as path:
        whole.save(path, format=format, upright=box)


class _Edit:
    """Checks the files and options, and only then opens the scene and finds the objects."""

    def __init__(self, files: Files, which: Which) -> None:
        self._path, self._out, self._started = files.output, files.common.out, time.perf_counter()
        which.check()
        folder, names = files.output.parent, [files.output.name]
        self.scene, self._destination = open_for(folder, names, files.scene, which, files.common)
        self.objects = which.select(self.scene, self._out, folder)

    def save(self, edited: "Scene", format: str, verb: str) -> None:
        facts = {"format": format, "splats": len(edited), "losses": edited.losses(format)}
        with self.writing(verb, f"{len(edited):,} splats", facts) as path:
            edited.save(path, format=format, warn=False)

    @contextmanager
    def writing(self, verb: str, size: str, facts: dict[str, Any]) -> Iterator[Path]:
        """Yield the path to write to, and then say what was done."""
        objects = [self._described(each) for each in self.objects if self._out.as_json]
        with self._destination.staged() as draft:
            yield draft / self._path.name
        if facts["losses"]:
            self._out.progress(facts["losses"])
        self._out.done(
            {"file": self._path, **facts, "objects": objects, "seconds": time.perf_counter() - self._started},
            *(f"{verb} {each.name} ({len(each.rows):,} splats)" for each in self.objects),
            f"Wrote {self._path} ({size})",
        )

    def _described(self, selection: "Selection") -> dict[str, Any]:
        return {
            "name": selection.name,
            "splats": len(selection.rows),
            "confidence": float(selection.confidence),
            **box_facts(self.scene, selection),
        }


def _splat_format(files: Files, format: str | None) -> str:
    from b3seg.formats import format_for

    return format_for(files.output, format)


def _read_angles(text: str | None) -> float | tuple[float, ...]:
    if text is not None and "," in text:
        return o.numbers(text, "--rotate", "0,90,0")
    try:
        return float(text or 0)
    except ValueError:
        raise InputError(f'--rotate is "{text}". Give degrees about up, like 90, or X,Y,Z.') from None


def _top(format: str, axis: str | None) -> tuple[float, ...]:
    from b3seg.formats import named

    return named(format).top(o.read_up(axis, "--upright-axis"))
