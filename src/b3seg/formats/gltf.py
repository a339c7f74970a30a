"""The binary glTF container: a JSON document, its arrays and its nodes. It knows nothing of splats."""

import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from b3seg.arrays import Floats
from b3seg.formats.contents import REDO, FileBytes, Unreadable, Unwritable
from b3seg.formats.limits import check_length

MAX_JSON_BYTES = 1 << 24
MAX_NODES = 1 << 14
COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}
# What a document of the wrong shape raises when it is used.
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)

_ASSET = {"version": "2.0", "generator": "b3seg"}
_VERTEX_BUFFER, _INDEX_BUFFER = 34962, 34963
_START = struct.Struct("<4sIII4s")  # magic, version, file length; the first chunk's length and type
_CHUNK = struct.Struct("<I4s")


@dataclass(frozen=True)
class Accessor:
    stored: NDArray[Any]  # [N, C], a view of the file
    normalised: bool

    def floats(self, rows: slice | NDArray[Any]) -> Floats:
        values = self.stored[rows]
        if self.normalised and values.dtype.kind != "f":
            return np.maximum(values / np.iinfo(values.dtype).max, -1).astype(np.float32)
        return values.astype(np.float32, copy=False)


class Document:
    def __init__(self, data: FileBytes) -> None:
        check_length(_START.size, len(data))
        _, version, length, size, kind = _START.unpack_from(data)
        if version != 2:
            raise Unreadable(f"it claims glTF version {version}, and b3seg reads 2. Export it as glTF 2.0.")
        start = _START.size + size
        check_length(max(length, start), len(data))
        if kind != b"JSON" or size > MAX_JSON_BYTES:
            raise Unreadable(f"its JSON chunk is missing, or over {MAX_JSON_BYTES:,} bytes long. {REDO}")
        self.json = json.loads(data[_START.size : start])
        size, kind = _CHUNK.unpack_from(data, start) if start + _CHUNK.size <= len(data) else (0, None)
        start += _CHUNK.size
        self._binary = memoryview(data)[start : start + size] if kind == b"BIN\0" else None

    def view(self, index: int) -> memoryview:
        view = self.json["bufferViews"][index]
        if view["buffer"] != 0 or "uri" in self.json["buffers"][0] or self._binary is None:
            raise Unreadable("it lacks the binary chunk that holds its data. Export one self-contained .glb.")
        start = view.get("byteOffset", 0)
        check_length(start + view["byteLength"], len(self._binary))
        return self._binary[start : start + view["byteLength"]]

    def accessor(self, index: int) -> Accessor:
        entry = self.json["accessors"][index]
        if "sparse" in entry or "bufferView" not in entry:
            raise Unreadable("it has sparse or compressed accessors. Export it again without them.")
        dtype, width = np.dtype(COMPONENTS[entry["componentType"]]), WIDTHS[entry["type"]]
        view, size = self.view(entry["bufferView"]), width * dtype.itemsize
        stride = self.json["bufferViews"][entry["bufferView"]].get("byteStride", size)
        count, start = entry["count"], entry.get("byteOffset", 0)
        if not size <= stride <= 1024 or min(count, start) < 0:
            raise ValueError(f"accessor {index} has an impossible stride, count or offset")
        check_length(start + (count - 1) * stride + size, len(view))
        stored = np.ndarray((count, width), dtype, view, start, (stride, dtype.itemsize))
        return Accessor(stored, bool(entry.get("normalized")))

    def placed_meshes(self) -> Iterator[tuple[Any, Floats]]:
        """Each mesh of the default scene with its 4 x 4 transform, depth first."""
        nodes, meshes = self.json.get("nodes", []), self.json.get("meshes", [])
        if len(nodes) > MAX_NODES:
            raise Unreadable(f"it has over {MAX_NODES:,} nodes. Export the splats alone.")
        if not nodes:
            yield from ((mesh, np.eye(4)) for mesh in meshes)
            return
        if self.json.get("scenes"):
            roots = self.json["scenes"][self.json.get("scene", 0)].get("nodes", [])
        else:
            roots = sorted({*range(len(nodes))} - {k for node in nodes for k in node.get("children", [])})
        identity, seen = np.eye(4), set()
        pending = [(root, identity) for root in reversed(roots)]
        while pending:
            index, matrix = pending.pop()
            if index in seen:
                raise ValueError(f"node {index} is in the tree twice")
            seen.add(index)
            node = nodes[index]
            if node.keys() & {"matrix", "translation", "rotation", "scale"}:
                matrix = matrix @ _local(node)
            if "mesh" in node:
                yield meshes[node["mesh"]], matrix
            pending += [(child, matrix) for child in reversed(node.get("children", []))]


def entry(dtype: str, count: int, width: int) -> dict[str, Any]:
    """An accessor for `one_mesh`."""
    component = next(code for code, kind in COMPONENTS.items() if kind == dtype)
    kind = next(name for name, size in WIDTHS.items() if size == width)
    return {"componentType": component, "count": count, "type": kind}


def one_mesh(primitive: dict[str, Any], accessors: list[dict[str, Any]], **node: Any) -> dict[str, Any]:
    """The document of a scene of one primitive, whose arrays follow each other in the binary data."""
    views, start = [], 0
    for index, each in enumerate(accessors):
        size = each["count"] * WIDTHS[each["type"]] * np.dtype(COMPONENTS[each["componentType"]]).itemsize
        target = _INDEX_BUFFER if index == primitive.get("indices") else _VERTEX_BUFFER
        views.append({"buffer": 0, "byteOffset": start, "byteLength": size, "target": target})
        start += size
    return {
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, **node}],
        "meshes": [{"primitives": [primitive]}],
        "buffers": [{"byteLength": start}],
        "bufferViews": views,
        "accessors": [{"bufferView": index, **each} for index, each in enumerate(accessors)],
    }


def opening(document: dict[str, Any]) -> bytes:
    """All that comes before the binary data, whose length must be a multiple of four."""
    binary_bytes = sum(buffer["byteLength"] for buffer in document.get("buffers", ()))
    text = json.dumps({"asset": _ASSET, **document}, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    length = _START.size + len(text) + (_CHUNK.size + binary_bytes if binary_bytes else 0)
    if length >> 32:
        raise Unwritable(f"it would take {length:,} bytes, and GLB ends at 4 GiB. Use PLY or SPZ instead.")
    chunk = _CHUNK.pack(binary_bytes, b"BIN\0") if binary_bytes else b""
    return _START.pack(b"glTF", 2, length, len(text), b"JSON") + text + chunk


def _local(node: dict[str, Any]) -> Floats:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    from scipy.spatial.transform import Rotation  # slow to import, and seldom needed

    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).as_matrix()
    matrix[:3, :3] *= np.array(node.get("scale", 1), float)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix
