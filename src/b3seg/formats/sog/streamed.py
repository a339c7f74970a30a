"""Streamed SOG: a tree that says which rows of which SOGs make up each level of detail."""

from collections import defaultdict

from b3seg.formats import limits
from b3seg.formats.contents import REDO, Unreadable
from b3seg.formats.sog.decode import Piece
from b3seg.formats.sog.fields import Field
from b3seg.formats.sog.store import Store
from b3seg.formats.sog.unit import open_unit

Level = dict[str, list[range]]  # the rows of each chunk, by the name of its meta.json


def levels_present(store: Store, meta: Field) -> dict[int, Level]:
    """The levels that have any of their chunks here, finest first."""
    if meta["version"].value not in (None, 1):
        raise Unreadable(
            f"it is streamed SOG version {str(meta['version'].value)[:20]}, and b3seg reads version 1. "
            "Export it as one SOG."
        )
    names = [name.file_name() for name in meta["filenames"].items()]
    spans: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
    nodes = [meta["tree"]]
    while nodes:
        node = nodes.pop()
        nodes += node["children"].items()
        for key in node["lods"].of(dict) if node["lods"] else ():
            span = node["lods"][key]
            if not (key.isdecimal() and len(key) < 5):
                raise span.invalid()
            if count := span["count"].whole():
                spans[int(key)].append((span["file"].whole(len(names)), span["offset"].whole(), count))

    levels: dict[int, Level] = {}
    for number, found in sorted(spans.items()):
        level: Level = defaultdict(list)
        for file, offset, count in sorted(found):
            rows = level[names[file]]
            if rows and offset < rows[-1].stop:
                raise Unreadable(f"its tree lists rows of {names[file]!r} twice. {REDO}")
            start = rows.pop().start if rows and rows[-1].stop == offset else offset
            rows.append(range(start, offset + count))
        if any(map(store.find, level)):
            levels[number] = level
    if not levels:
        raise Unreadable("none of its chunks is here. Copy the whole streamed SOG, with its folders.")
    return levels


def pieces(store: Store, meta: Field, levels: dict[int, Level], number: int) -> list[Piece]:
    """The chunks of one level, then the environment, which belongs to every level."""
    whole = [str(key) for key, level in levels.items() if all(map(store.find, level))]
    advice = f"Choose a level that is here: {', '.join(whole[:16])}." if whole else "Copy the whole folder."
    if number not in levels:
        raise Unreadable(f"it has no level {number}. {advice}")
    if missing := [name for name in levels[number] if not store.find(name)]:
        raise Unreadable(f"the chunk {missing[0]!r} of its level {number} is missing. {advice}")

    wanted: list[tuple[str, list[range] | None]] = [*levels[number].items()]
    if meta["environment"].value:
        wanted.append((meta["environment"].file_name(), None))
    found: list[Piece] = []
    cost = 0
    for name, spans in wanted:
        unit = open_unit(store, Field(store.read_json(name), name))
        if spans and (needed := max(span.stop for span in spans)) > unit.count:
            raise Unreadable(
                f"its tree needs {needed:,} splats of {name!r}, which has {unit.count:,}. {REDO}"
            )
        cost += unit.cost  # Many chunks could name the same images.
        limits.check_count(cost, store.stored_bytes)
        found.append((unit, spans or [range(unit.count)]))
    return found
