"""`b3seg convert`: a scene in another format."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import b3seg
from b3seg.cli import options as o
from b3seg.cli.output import Output


def convert(
    scene: o.SceneFile,
    output: Annotated[Path, Argument(metavar="OUT", help="The file to write. Its ending picks the format.")],
    format: Annotated[
        str | None, o.option(help=f"If the ending does not say: {o.FORMATS}.", metavar="NAME")
    ] = None,
    level: o.Level = None,
    overwrite: o.Overwrite = False,
    as_json: o.AsJson = False,
    quiet: o.Quiet = False,
) -> None:
    """Write a scene in another format.

    \bExamples:
    b3seg convert room.sog room.ply
    b3seg convert room.ply room.compressed.ply
    b3seg convert room.ply room.spz --format spz4
    """
    from b3seg.formats import format_for

    out, format = Output(as_json, quiet), format_for(output, format)
    splats = b3seg.load(scene, level=level)
    splats.save(output, format=format, overwrite=overwrite, warn=False)
    if losses := splats.losses(format):
        out.progress(losses)
    size = output.stat().st_size
    facts = {"file": output, "format": format, "splats": len(splats), "bytes": size, "losses": losses}
    out.done(facts, f"Wrote {output} ({size:,} bytes)")
