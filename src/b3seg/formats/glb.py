"""Splats in binary glTF, by KHR_gaussian_splatting.

glTF has +y up and splat files mostly -y, so a half turn about z is made on the way in and out.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from b3seg.arrays import Floats, Ints
from b3seg.formats import blocks, gltf, spz, units
from b3seg.formats.contents import REDO, Contents, Source, Unreadable
from b3seg.formats.limits import check_count
from b3seg.splats import ARRAYS, SH_C0, SH_COEFFICIENTS, Splats

MAX_PRIMITIVES = 4096
_LEAST_BYTES = 4  # of the file for each splat placed, since a mesh may be placed many times

_EXTENSION = "KHR_gaussian_splatting"
_SPZ = f"{_EXTENSION}_compression_spz_2"
_SH_NAMES = [f"SH_DEGREE_{band}_COEF_{order}" for band in range(5) for order in range(2 * band + 1)]
_HALF_TURN = np.diag([-1.0, -1, 1, 1])
_SH_SIGNS = np.resize(np.array([-1, 1], np.float32), 24)  # what that turn does to the higher coefficients


def read(source: Source) -> Contents:
    try:
        with np.errstate(all="ignore"):
            parts = list(_parts(gltf.Document(source.data), len(source.data)))
    except gltf.MALFORMED as error:
        raise Unreadable(f"its glTF description is damaged ({repr(error)[:100]}). {REDO}") from None
    return Contents(parts[0] if len(parts) == 1 else _joined(parts), format="GLB")


def write(file: BinaryIO, splats: Splats, rows: Ints, comments: Sequence[str]) -> None:
    def column(array: Floats, convert: Callable[[Floats], Floats]) -> Callable[[slice], NDArray[Any]]:
        return lambda span: np.ascontiguousarray(convert(blocks.pick(array, rows[span])), "<f4")

    def colours(span: slice) -> NDArray[Any]:
        return units.rgba(blocks.part(blocks.without_sh(splats), rows[span]))

    count, coefficients = len(rows), splats.sh_rest.shape[2]
    positions = column(splats.means, _turned)
    attributes = {
        "POSITION": (positions, 3),
        "COLOR_0": (colours, 4),  # for viewers that show only points
        f"{_EXTENSION}:ROTATION": (column(splats.wxyz, _stored_rotations), 4),
        f"{_EXTENSION}:SCALE": (column(splats.log_scales, np.exp), 3),
        f"{_EXTENSION}:OPACITY": (column(splats.opacity_logits, units.sigmoid), 1),
        f"{_EXTENSION}:{_SH_NAMES[0]}": (column(splats.sh_dc, np.asarray), 3),
    }
    widths = {name: width for name, (_, width) in attributes.items()}
    widths |= {f"{_EXTENSION}:{name}": 3 for name in _SH_NAMES[1 : 1 + coefficients]}
    corners = blocks.each(lambda span: _corners(positions(span)), count)
    mesh = _mesh(widths, count, _corners(np.concatenate(corners))) if count else {}  # no array may be empty
    file.write(gltf.opening({"extensionsUsed": [_EXTENSION], **mesh}))
    for encode, _ in attributes.values():
        file.writelines(block.data for block in blocks.stream(encode, blocks.slices(count)))

    def higher(span: slice) -> Floats:
        planes = np.empty((coefficients, span.stop - span.start, 3), "<f4")
        for piece in blocks.slices(planes.shape[1], 1024):
            block = blocks.pick(splats.sh_rest, rows[span][piece])
            for channel in range(3):
                planes[:, piece, channel] = block[:, channel].T
        planes *= _SH_SIGNS[:coefficients, None, None]
        planes[~np.isfinite(planes)] = 0  # glTF forbids them
        return planes

    # Each coefficient is an array of its own. Seeking among them lets the rows be read only once.
    start, spans = file.tell(), blocks.slices(count if coefficients else 0)
    for span, planes in zip(spans, blocks.stream(higher, spans), strict=True):
        for index, plane in enumerate(planes):
            file.seek(start + 12 * (index * count + span.start))
            file.write(plane.data)


def _parts(document: gltf.Document, file_bytes: int) -> Iterator[Splats]:
    """The splats of every primitive, in place."""
    if _EXTENSION not in document.json.get("extensionsUsed", ()):
        raise Unreadable(f"it is a glTF model without {_EXTENSION}. Export the Gaussian splats, not a mesh.")
    for name in document.json.get("extensionsRequired", ()):
        if "compression" in name and name != _SPZ:
            raise Unreadable(f"it needs {name[:60]!r}. Export it again without compression.")
    placed = ((item, matrix) for mesh, matrix in document.placed_meshes() for item in mesh["primitives"])
    if len(primitives := list(islice(placed, MAX_PRIMITIVES + 1))) > MAX_PRIMITIVES:
        raise Unreadable(f"it has over {MAX_PRIMITIVES:,} primitives. Merge them, and export it again.")
    wanted = [(item, matrix) for item, matrix in primitives if _EXTENSION in item.get("extensions", {})]
    if len(wanted) < len(primitives):
        warnings.warn("Ignoring the GLB's meshes, which are not splats.", stacklevel=1)
    check_count(sum(_count(document, item) for item, _ in wanted), file_bytes, _LEAST_BYTES)
    for primitive, matrix in wanted:
        if str(primitive["extensions"][_EXTENSION].get("colorSpace")).startswith("lin"):
            warnings.warn("The GLB's colours are linear, but are taken as sRGB.", stacklevel=1)
        if (packed := _packed(document, primitive)) is None:
            yield _moved(_primitive(document, primitive), _HALF_TURN @ matrix @ _HALF_TURN)
        else:
            yield _moved(spz.decode(bytes(packed)).splats, _HALF_TURN @ matrix)


def _packed(document: gltf.Document, primitive: Any) -> memoryview | None:
    packing = primitive["extensions"][_EXTENSION].get("extensions", {}).get(_SPZ)
    return None if packing is None else document.view(packing["bufferView"])


def _count(document: gltf.Document, primitive: Any) -> int:
    if (packed := _packed(document, primitive)) is not None:
        return spz.declared_count(bytes(packed[:4096]))
    return len(document.accessor(primitive.get("indices", primitive["attributes"]["POSITION"])).stored)


def _primitive(document: gltf.Document, primitive: Any) -> Splats:
    """A primitive's splats, after the half turn. Drafts of the extension began its names with "_"."""
    indices = {name.rpartition(":")[2].lstrip("_"): index for name, index in primitive["attributes"].items()}
    coefficients = max(k for k in SH_COEFFICIENTS if indices.keys() >= {*_SH_NAMES[1 : k + 1]})
    colour = _SH_NAMES[0] if _SH_NAMES[0] in indices else "COLOR_0"
    opacity = "OPACITY" if "OPACITY" in indices else "COLOR_0"
    higher = _SH_NAMES[1 : 1 + coefficients]
    needs = {"POSITION": 3, "SCALE": 3, "ROTATION": 4, colour: 3, **dict.fromkeys(higher, 3)}
    needs[opacity] = 1 if opacity == "OPACITY" else 4
    if missing := [name for name in needs if name not in indices]:
        raise Unreadable(f"its splats lack {', '.join(missing)}. {REDO}")
    arrays = {name: document.accessor(indices[name]) for name in needs}
    count = len(document.accessor(primitive["attributes"]["POSITION"]).stored)
    for name, array in arrays.items():
        if len(array.stored) != count or array.stored.shape[1] not in (needs[name], 4 * (name == "COLOR_0")):
            raise ValueError(f"{name} has the wrong length or type")
    order = document.accessor(primitive["indices"]).stored[:, 0] if "indices" in primitive else None
    count = count if order is None else len(order)
    splats = blocks.blank(count, 0)
    sh_rest = np.empty((count, coefficients, 3), np.float32)

    def fill(rows: slice) -> None:
        values = {
            name: array.floats(rows if order is None else order[rows]) for name, array in arrays.items()
        }
        splats.means[rows] = _turned(values["POSITION"])
        splats.log_scales[rows] = units.log(values["SCALE"])
        for target, (index, sign) in enumerate([(2, 1), (1, 1), (0, -1), (3, -1)]):
            splats.wxyz[rows, target] = sign * values["ROTATION"][:, index]
        splats.opacity_logits[rows] = units.logit(values[opacity][:, -1])
        splats.sh_dc[rows] = (values[colour][:, :3] - 0.5) / SH_C0 if colour == "COLOR_0" else values[colour]
        for index, name in enumerate(higher):
            blocks.copy(sh_rest[rows, index], values[name] if _SH_SIGNS[index] > 0 else -values[name])

    blocks.each(fill, count)
    return replace(splats, sh_rest=sh_rest.transpose(0, 2, 1))


def _moved(splats: Splats, matrix: Floats) -> Splats:
    if (matrix == np.eye(4)).all():
        return splats
    from b3seg.transform import transformed  # loads SciPy

    return transformed(splats, matrix)


def _joined(parts: list[Splats]) -> Splats:
    joined = blocks.blank(sum(map(len, parts)), max((part.sh_rest.shape[2] for part in parts), default=0))
    joined.sh_rest[:], start = 0, 0
    for part in parts:
        rows, start = slice(start, start + len(part)), start + len(part)
        for name in ARRAYS:
            values = getattr(part, name)
            getattr(joined, name)[(rows, *map(slice, values.shape[1:]))] = values
    return joined


def _turned(means: Floats) -> Floats:
    turned = -means
    turned[:, 2] = means[:, 2]
    return turned


def _stored_rotations(wxyz: Floats) -> Floats:
    w, x, y, z = blocks.unit_quaternions(wxyz).T
    return np.column_stack([-y, x, w, -z])


def _corners(points: Floats) -> Floats:
    return np.array([[axis.min() for axis in points.T], [axis.max() for axis in points.T]])


def _mesh(widths: dict[str, int], count: int, corners: Floats) -> dict[str, Any]:
    colours = gltf.entry("u1", count, 4) | {"normalized": True}
    accessors = [colours if name == "COLOR_0" else gltf.entry("<f4", count, widths[name]) for name in widths]
    accessors[0] |= {"min": corners[0].tolist(), "max": corners[1].tolist()}
    primitive = {
        "attributes": {name: index for index, name in enumerate(widths)},
        "mode": 0,
        "extensions": {_EXTENSION: {"kernel": "ellipse", "colorSpace": "srgb_rec709_display"}},
    }
    return gltf.one_mesh(primitive, accessors)
