"""`b3seg info`: what a scene file holds."""

import b3seg
from b3seg.cli import options as o
from b3seg.cli.output import Output


def info(scene: o.SceneFile, as_json: o.AsJson = False) -> None:
    """Say what a scene file holds.

    \bExamples:
    b3seg info room.ply
    b3seg info room.ply --json
    """
    splats = b3seg.load(scene)
    means = splats.means[splats.drawable]
    bounds = {"min": means.min(axis=0).tolist(), "max": means.max(axis=0).tolist()} if len(means) else None
    undrawable = len(splats) - len(means)
    corners = [f"({x:.4g}, {y:.4g}, {z:.4g})" for x, y, z in (bounds or {}).values()]
    out = Output(as_json)
    out.table(
        [
            ("format", str(splats.format)),
            ("splats", f"{len(splats):,}"),
            ("SH degree", str(splats.sh_degree)),
            ("extra columns", ", ".join(splats.extra_columns) or "none"),
            ("bounds", " to ".join(corners) or "none"),
            ("cannot be drawn", f"{undrawable:,}"),
        ]
    )
    out.done(
        {
            "file": scene,
            "format": splats.format,
            "splats": len(splats),
            "sh_degree": splats.sh_degree,
            "extra_columns": list(splats.extra_columns),
            "bounds": bounds,
            "undrawable": undrawable,
        }
    )
