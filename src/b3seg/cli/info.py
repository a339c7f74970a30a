"""`b3seg info`: what a scene file holds. It loads neither Numba nor SciPy for a plain PLY."""

from typing import TYPE_CHECKING

import b3seg
from b3seg.cli import options as o
from b3seg.cli.output import Output

if TYPE_CHECKING:
    from b3seg.scene import Scene


def info(scene: o.SceneFile, level: o.Level = None, as_json: o.AsJson = False) -> None:
    """Say what a scene file holds.

    \bExamples:
    b3seg info room.ply
    b3seg info room.ply --json
    """
    from b3seg.ground import guess_up

    splats, out = b3seg.load(scene, level=level), Output(as_json)
    bounds, undrawable = _bounds(splats), int((~splats.drawable).sum())
    up = None if (guess := guess_up(splats)) is None else (guess.round(3) + 0).tolist()
    corners = [f"({x:.4g}, {y:.4g}, {z:.4g})" for x, y, z in (bounds or {}).values()]
    levels = f"{splats.level} (present: {', '.join(map(str, splats.levels))})"
    table = {
        "file": str(splats.path) if splats.path != scene else None,
        "format": splats.format,
        "level": levels if splats.levels else None,
        "splats": f"{len(splats):,}",
        "SH degree": str(splats.sh_degree),
        "antialiased": f"by {splats.antialiasing:g} px^2" if splats.antialiasing else None,
        "2DGS": "drawn as discs" if splats.are_discs else None,
        "extra columns": ", ".join(splats.extra_columns) or "none",
        "bounds": " to ".join(corners) or "none",
        "estimated up": ",".join(f"{value:g}" for value in up) if up else "unknown: no plain ground",
        "cannot be drawn": f"{undrawable:,}",
    }
    out.table((name, text) for name, text in table.items() if text)
    out.done(
        {
            "file": splats.path,
            "format": splats.format,
            "level": splats.level,
            "levels": splats.levels,
            "splats": len(splats),
            "sh_degree": splats.sh_degree,
            "antialiasing": splats.antialiasing,
            "discs": splats.are_discs,
            "extra_columns": splats.extra_columns,
            "bounds": bounds,
            "up": up,
            "undrawable": undrawable,
        }
    )


def _bounds(splats: "Scene") -> dict[str, list[float]] | None:
    if not splats.drawable.any():
        return None
    axes = [axis[splats.drawable] for axis in splats.means.T]  # far quicker than min(axis=0)
    return {"min": [float(axis.min()) for axis in axes], "max": [float(axis.max()) for axis in axes]}
