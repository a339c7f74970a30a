"""Read a SOG or a streamed SOG, from a zip or from its index file."""

from collections.abc import Mapping
from dataclasses import replace
from io import BytesIO

from b3seg.arrays import Floats, Ints
from b3seg.formats import inria_ply, ply_writer
from b3seg.formats.comments import MIP
from b3seg.formats.contents import Contents, Source, Unreadable, Unwritable
from b3seg.formats.rows import Rows
from b3seg.formats.sog import streamed
from b3seg.formats.sog.decode import decode, extra_columns
from b3seg.formats.sog.fields import Field
from b3seg.formats.sog.store import Folder, Store, archive
from b3seg.formats.sog.unit import open_unit


def read_zip(source: Source) -> Contents:
    with archive(source.path) as store:
        return _read(store, source)


def read_index(source: Source) -> Contents:
    return _read(Folder(source.path), source)


def _read(store: Store, source: Source) -> Contents:
    meta = Field(store.read_json(store.index), store.index)
    if not isinstance(meta.value, dict) or not (meta["tree"] or meta["means"]):
        raise Unreadable(f"{store.index!r} is JSON, but does not describe a SOG. Give a splat file.")
    antialiasing = MIP if meta["model"].value == "antialiased" else 0.0
    comments = tuple(comment.of(str) for comment in meta["comments"].items())
    levels: dict[int, streamed.Level] = {}
    level = source.level
    if meta["tree"]:
        levels = streamed.levels_present(store, meta)
        level = min(levels) if level is None else level
        title, pieces = "streamed SOG", streamed.pieces(store, meta, levels, level)
    else:
        unit = open_unit(store, meta)
        title, pieces = f"SOG v{unit.version}", [(unit, [range(unit.count)])]
    contents = Contents(replace(decode(pieces), antialiasing=antialiasing), comments=comments)
    if columns := extra_columns(pieces, len(contents.splats)):
        contents = _carrying(contents, columns, source)
    return replace(contents, format=title, level=level, levels=tuple(levels), parts=store.paths)


def _carrying(contents: Contents, columns: Mapping[str, Floats | Ints], source: Source) -> Contents:
    """The scene as a PLY in memory, which is what carries extra columns through to the output."""
    file = BytesIO()
    try:
        ply_writer.write(file, Rows(contents, columns=columns))
    except Unwritable as error:
        raise Unreadable(str(error)) from None
    return inria_ply.read(replace(source, data=file.getvalue()))
