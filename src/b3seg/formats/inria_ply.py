"""The plain splat PLY of the Inria trainer, and the variants that other tools write."""

from dataclasses import replace

import numpy as np

from b3seg.arrays import Floats
from b3seg.formats import blocks, comments, compressed_ply, ply
from b3seg.formats.contents import Contents, FileBytes, Source, Unreadable
from b3seg.formats.limits import check_count
from b3seg.formats.ply_columns import NORMALS, RGB, columns_of, rest_columns
from b3seg.formats.units import logit
from b3seg.splats import ARRAYS, SH_C0, Splats


def read(source: Source) -> Contents:
    """Any splat PLY, plain or compressed."""
    header = ply.read_header(source.data)
    columns = header.columns("vertex")
    contents = (compressed_ply.read if "packed_position" in columns else _read_plain)(header, source.data)
    variance = comments.antialiasing(header.comments, comments.MIP if "filter_3D" in columns else 0.0)
    return replace(contents, splats=replace(contents.splats, antialiasing=variance))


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

    known = {*required, *rest, *NORMALS, "filter_3D"}
    return Contents(
        Splats(means, log_scales, wxyz, logits, sh_dc, sh_rest),
        format="PLY",
        comments=header.comments,
        extra_columns=tuple(name for name in columns if name not in known),
        stored=ply.File(header, tables),
    )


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
