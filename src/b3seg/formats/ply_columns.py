"""What the columns of a splat PLY are called."""

from collections.abc import Collection

from b3seg.formats.contents import Unreadable
from b3seg.splats import SH_COEFFICIENTS

_MEANS = ["x", "y", "z"]
NORMALS = ["nx", "ny", "nz"]
_DC = ["f_dc_0", "f_dc_1", "f_dc_2"]
RGB = ["red", "green", "blue"]
_SCALES = ["scale_0", "scale_1", "scale_2"]
_WXYZ = ["rot_0", "rot_1", "rot_2", "rot_3"]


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
    return [*_MEANS, *NORMALS, *_DC, *rest_names(3 * coefficients), "opacity", *_SCALES, *_WXYZ]


def reserved(name: str) -> bool:
    """Whether a column of this name would change how a file is read."""
    others = [*RGB, "opacity_linear", "filter_3D", "packed_position"]
    return name in usual_columns(0) + others or name.startswith("f_rest_")


def rest_columns(columns: Collection[str]) -> list[str]:
    """The names of the higher SH coefficients among `columns`: all of red's, then green's, then blue's."""
    found = {name for name in columns if name.startswith("f_rest_")}
    names = rest_names(len(found))
    if len(found) / 3 not in SH_COEFFICIENTS or found != set(names):
        raise Unreadable(
            f"its {len(found)} f_rest columns are not whole SH bands. Export it again with 0, 9, 24, 45 or "
            "72 of them, numbered from f_rest_0."
        )
    return names


def rest_names(count: int) -> list[str]:
    return [f"f_rest_{index}" for index in range(count)]
