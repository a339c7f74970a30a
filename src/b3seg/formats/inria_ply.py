"""The plain splat PLY of the Inria trainer, and the variants that other tools write."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from b3seg.arrays import Floats
from b3seg.formats import blocks, comments, ply
from b3seg.formats.contents import Contents, FileBytes, Source, Unreadable
from b3seg.formats.limits import check_count
from b3seg.formats.units import logit
from b3seg.splats import ARRAYS, SH_C0, Splats

_MEANS = ["x", "y", "z"]
_NORMALS = ["nx", "ny", "nz"]
_DC = ["f_dc_0", "f_dc_1", "f_dc_2"]
RGB = ["red", "green", "blue"]
_SCALES = ["scale_0", "scale_1", "scale_2"]
_WXYZ = ["rot_0", "rot_1", "rot_2", "rot_3"]


def read(source: Source) -> Contents:
    """Any splat PLY, plain or compressed."""
    header = ply.read_header(source.data)
    columns = header.columns("vertex")
    if "packed_position" in columns:
        from b3seg.formats import compressed_ply  # which imports this module

        contents = compressed_ply.read(header, source.data)
    else:
        contents = _read_plain(header, source.data)
    variance = comments.antialiasing(header.comments, comments.MIP if "filter_3D" in columns else 0.0)
    return replace(contents, splats=replace(contents.splats, antialiasing=variance))


def columns_of(array: str, columns: Collection[str]) -> list[str]:
    """The columns from which an array of `Splats` is read, in a file that has these."""
    match array:
        case "log_scales":
            return _SCALES if "scale_2" in columns else _SCALES[:2]
        case "opacity_logits":
            return ["opacity_linear" if "opacity_linear" in columns else "opacity"]
        case "sh_dc":
            return RGB if {*RGB} <= {*columns} and {*_DC}.isdisjoint(columns) else _DC
        case "sh_rest":
            return rest_columns(columns)
    return {"means": _MEANS, "wxyz": _WXYZ}[array]


def usual_columns(coefficients: int) -> list[str]:
    """In the Inria trainer's order."""
    return [*_MEANS, *_NORMALS, *_DC, *_rest_names(3 * coefficients), "opacity", *_SCALES, *_WXYZ]


def reserved(name: str) -> bool:
    """Whether a column of this name would change how a file is read."""
    others = [*RGB, "opacity_linear", "filter_3D", "packed_position"]
    return name in usual_columns(0) + others or name.startswith("f_rest_")


def _read_plain(header: ply.Header, data: FileBytes) -> Contents:
    columns = header.columns("vertex").keys()
    groups = [columns_of(array, columns) for array in ARRAYS[:-1]]
    _, scales, _, opacity, colour = groups
    required = [name for group in groups for name in group]
    if missing := [name for name in required if name not in columns]:
        kind = "mesh" if "face" in header.elements and header.elements["face"].count else "point cloud"
        raise Unreadable(
            f"it looks like a plain {kind}, not Gaussian splats: it lacks {', '.join(missing)}. "
            "Give the trained scene, often point_cloud/iteration_30000/point_cloud.ply."
        )
    rest = rest_columns(columns)

    tables = ply.read_tables(header, data)
    vertex = tables["vertex"]
    check_count(len(vertex.values), len(data))
    means, log_scales, wxyz, opacities, sh_dc = _contiguous(vertex, groups)
    logits = logit(opacities[:, 0]) if opacity == ["opacity_linear"] else opacities[:, 0]
    if colour == RGB:
        white = 1 if vertex.values.dtype["red"].kind == "f" else 255
        sh_dc = (sh_dc / white - 0.5) / SH_C0
    if len(scales) == 2:
        log_scales = np.pad(log_scales, ((0, 0), (0, 1)), constant_values=-np.inf)
    if "filter_3D" in columns:
        log_scales, logits = _smoothed(log_scales, logits, vertex.matrix(["filter_3D"], np.float64))
    sh_rest = vertex.matrix(rest).reshape(len(means), 3, len(rest) // 3)

    known = {*required, *rest, *_NORMALS, "filter_3D"}
    return Contents(
        Splats(means, log_scales, wxyz, logits, sh_dc, sh_rest),
        format="PLY",
        comments=header.comments,
        extra_columns=tuple(name for name in columns if name not in known),
        stored=ply.File(header, tables),
    )


def rest_columns(columns: Collection[str]) -> list[str]:
    """The names of the higher SH coefficients among `columns`: all of red's, then green's, then blue's."""
    found = {name for name in columns if name.startswith("f_rest_")}
    names = _rest_names(len(found))
    if len(found) not in (0, 9, 24, 45, 72) or found != set(names):
        raise Unreadable(
            f"its {len(found)} f_rest columns are not whole SH bands. Export it again with 0, 9, 24, 45 or "
            "72 of them, numbered from f_rest_0."
        )
    return names


def _rest_names(count: int) -> list[str]:
    return [f"f_rest_{index}" for index in range(count)]


def _contiguous(vertex: ply.Table, groups: list[list[str]]) -> list[Floats]:
    """Copies of several groups of columns, made block by block so that the file is read only once."""
    copies = [np.empty((len(vertex.values), len(group)), np.float32) for group in groups]
    views = [vertex.matrix(group) for group in groups]

    def fill(rows: slice) -> None:
        for copy, view in zip(copies, views, strict=True):
            blocks.copy(copy[rows], view[rows])

    blocks.each(fill, len(vertex.values), 4096)
    return copies


def _smoothed(log_scales: Floats, logits: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """Apply Mip-Splatting's 3D filter, which widens each splat and fades it to match."""
    with np.errstate(all="ignore"):
        widened = np.logaddexp(2 * log_scales, np.log(widths**2)) / 2
        fading = np.exp((log_scales - widened).sum(axis=1, where=widened > log_scales))
        return widened.astype(np.float32), logit(fading / (1 + np.exp(-logits.astype(np.float64))))
