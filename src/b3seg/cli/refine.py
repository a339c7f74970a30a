"""`b3seg refine`: another result from a saved selection, with no model."""

import time
from pathlib import Path
from typing import Annotated

import b3seg
from b3seg.cli import options as o
from b3seg.cli.export import Export
from b3seg.cli.output import Output
from b3seg.errors import InputError


def refine(
    scene: o.SceneFile,
    selection: Annotated[Path, o.option(help="The selection.npz of a result on SCENE.", metavar="FILE")],
    output: Annotated[Path, o.option("--output", "-o", help="The new result's folder.", metavar="DIR")],
    looseness: Annotated[
        float | None,
        o.option(help="From 0 to 1: segment gives 0.5, and higher takes more.", metavar="X"),
    ] = None,
    split_edges: o.SplitEdges = False,
    format: o.Format = "ply",
    label_column: o.LabelColumn = False,
    level: o.Level = None,
    overwrite: o.Overwrite = False,
    as_json: o.AsJson = False,
    quiet: o.Quiet = False,
) -> None:
    """Make an earlier result tighter, looser or cleaner, without running a model.

    \bExamples:
    b3seg refine room.ply --selection bear/selection.npz --looseness 0.7 -o bear2/
    b3seg refine room.ply --selection bear/selection.npz --split-edges -o bear2/
    """
    from b3seg.selection import check_looseness

    out, started = Output(as_json, quiet), time.perf_counter()
    if looseness is not None:
        check_looseness(looseness)
    splats = b3seg.load(scene, level=level)
    saved = b3seg.Selection.load(selection, splats)
    export = Export(output, overwrite, [scene, selection], split_edges, format, label_column)
    export.check(saved.name)
    refined = saved
    if looseness is not None:
        refined = saved.with_looseness(looseness)
        if not refined.mask.any():
            raise InputError(f"No splat is sure enough for --looseness {looseness:g}. Use a higher value.")
        added, removed = (refined.mask & ~saved.mask).sum(), (saved.mask & ~refined.mask).sum()
        out.progress(f"Looseness {looseness:g} adds {added:,} splats and removes {removed:,}")
    export.write(out, splats, refined, started)
