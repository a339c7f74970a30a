"""Read a table of jobs, as spreadsheets save it."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from b3seg.batch.job import Row, Say
from b3seg.formats.contents import FileBytes, Unreadable
from b3seg.formats.files import mapped

MOST_BYTES = 1 << 26
_TITLE_LINES = 100
_SEPARATORS = ",;\t|"
_COLUMNS = {
    spelling: name
    for name in ("scene", "prompt", "cameras", "view", "all")
    for spelling in (name.removesuffix("s"), name.removesuffix("s") + "s")
}
# A spreadsheet saves TRUE and FALSE in its own language.
_YES = "true yes y 1 1.0 x on all wahr vrai verdadero vero verdadeiro waar ja oui".split()
_NO = ["", *"false no n 0 0.0 - off falsch faux falso onwaar nein non".split()]
_SAVE = 'Save it as "CSV UTF-8".'


def read_table(path: Path, say: Say, every: bool = False) -> list[Row]:
    """A row that is wrong comes with its `problem`. `every` is for the rows that leave `all` empty."""
    with mapped(path, "a CSV table of jobs") as data:
        lines = io.StringIO(_text(data), newline=None).readlines()
        start, separator = _find_header(lines)
        (_, header), *records = _records(lines, start, separator)
        names = _names(header)
        for name in filter(None, names):
            if names.count(name) > 1:
                raise Unreadable(f'two columns are called "{name}". Keep one.')
        rows = [
            replace(_row(names, cells, f"Line {line} of {path.name}", separator, every), base=path.parent)
            for line, cells in records
            if not _is_filler(cells, names)
        ]
        if not rows:
            raise Unreadable("it has no rows under its header. Add a scene and a prompt for each job.")
    if unused := [title for title, name in zip(header, names, strict=True) if title and not name]:
        say(f"Columns that are not used: {', '.join(unused)}")
    return rows


def _text(data: FileBytes) -> str:
    if len(data) > MOST_BYTES:
        raise Unreadable(f"it is over {MOST_BYTES >> 20} MB. Split the table, or give a prompt for a scene.")
    if data[:4] in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
        raise Unreadable(f"it is a workbook or an archive, not text. {_SAVE}")
    encoding = "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
    try:
        text = data[:].decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable(f"line {line} is not {encoding.removesuffix('-sig').upper()}. {_SAVE}") from None
    if "\0" in text:
        raise Unreadable(f"it is not UTF-8 text. {_SAVE}")
    return text


def _find_header(lines: Sequence[str]) -> tuple[int, str]:
    """The first line that names both columns, and the separator with which it does."""
    declared = re.match(r'"?sep=(.)', "".join(lines[:1]), re.IGNORECASE)
    for index, line in enumerate(lines[:_TITLE_LINES]):
        for separator in (declared[1].strip('"') if declared else "") + _SEPARATORS:
            (cells,) = csv.reader(
                [line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True
            )
            if {"scene", "prompt"} <= set(_names(cells)):
                return index, separator
    raise Unreadable('no line names the columns "scene" and "prompt". Begin the table with: scene,prompt')


def _records(lines: Sequence[str], start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each with the line that it begins on. Strict, or one stray quote would swallow the rows after it."""
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = start + reader.line_num + 1
    except csv.Error:
        raise Unreadable(
            f"on line {line}, a quote opens a cell but does not end it. Put quotes round the whole cell, "
            "and double any inside it."
        ) from None


def _names(header: Sequence[str]) -> list[str]:
    """Empty for a column that is not ours."""
    return [_COLUMNS.get(re.sub(r"\W", "", title).casefold(), "") for title in header]


def _is_filler(cells: Sequence[str], names: Sequence[str]) -> bool:
    """A blank row, a remark on a line of its own, or the header of another table that was appended."""
    filled = [cell for cell in cells if cell]
    return not filled or (len(filled) == 1 and filled[0].startswith("#")) or _names(cells) == names


def _row(names: Sequence[str], cells: Sequence[str], place: str, separator: str, every: bool) -> Row:
    given = dict.fromkeys(_COLUMNS.values(), "") | dict(zip(names, cells, strict=False))
    scene, cameras = (given[name].strip('"') for name in ("scene", "cameras"))  # Windows' "Copy as path"
    prompt, answer = " ".join(given["prompt"].split()), given["all"].casefold()
    problems = {
        f"has more cells than the header. Put quotes round a cell with {separator!r} in it.": any(
            cells[len(names) :]
        ),
        "has no scene. Give one on every row, also under a merged cell.": not scene,
        'has no prompt. Name the object in a few words, such as "red mug".': not prompt,
        f'has "{given["all"]}" for all. Write yes or no.': answer not in _YES + _NO,
        "has a view but no cameras. Name the camera file too.": bool(given["view"]) and not cameras,
    }
    problem = next((f"{place} {text}" for text, found in problems.items() if found), "")
    return Row(scene, prompt, cameras, given["view"], answer in _YES if answer else every, problem=problem)
