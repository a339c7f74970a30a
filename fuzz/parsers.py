"""For each parser: its seeds, and how an input becomes files.

An input is a list of parts in the clear. Compression and checksums are put on after it has been mutated.
"""

import gzip
import io
import itertools
import json
import struct
import sys
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import zstandard
from mutate import SEPARATOR

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import test_cameras as cameras
from conftest import random_splats
from ply_files import columns_of, ply_bytes
from splat_files import KHR, glb_bytes, glb_parts, ksplat_bytes

import b3seg

Seeds = Callable[[Path], Iterator[bytes]]
Writer = Callable[[bytes, Path], Path]

IMAGES = [f"{name}.webp" for name in "means_l means_u quats scales sh0 shN_centroids shN_labels".split()]
SOG = ["meta.json", *IMAGES]
RUN_CONFIG = r"""%YAML 1.1
--- !!python/object:nerfstudio.engine.trainer.TrainerConfig
data: &id001 !!python/object/apply:pathlib.PosixPath
- scratch
- "\x64\u0061\U00000074a"
pipeline: {datamanager: {dataparser: {data: *id001}}}
"""


@dataclass(frozen=True)
class Parser:
    seeds: Seeds
    write: Writer
    cameras: bool = False


def files(*names: str) -> Writer:
    """Each part is one file, and the first is the one to open."""

    def write(data: bytes, folder: Path) -> Path:
        for name, part in zip(names, data.split(SEPARATOR), strict=False):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(part)
        return folder / names[0]

    return write


def wrapped(name: str, wrap: Callable[[list[bytes]], bytes]) -> Writer:
    """A single part is the file as it is, so that the wrapping is fuzzed too."""

    def write(data: bytes, folder: Path) -> Path:
        parts = data.split(SEPARATOR)
        (folder / name).write_bytes(wrap(parts) if parts[1:] else data)
        return folder / name

    return write


def saved(folder: Path, format: str, degree: int = 1) -> bytes:
    scene = b3seg.Scene.from_splats(random_splats(5, sh_degree=degree))
    scene.save(folder / "seed", format=format, overwrite=True, warn=False)
    return (folder / "seed").read_bytes()


def joined(*parts: object) -> bytes:
    return SEPARATOR.join(part if isinstance(part, bytes) else json.dumps(part).encode() for part in parts)


def ply_seeds(folder: Path) -> Iterator[bytes]:
    plain, ones = columns_of(random_splats(2)), np.ones(2, np.uint8)
    odd = {name: values for name, values in plain.items() if not name.startswith(("f_dc", "scale_2"))}
    odd |= {"red": ones, "green": ones, "blue": ones, "filter_3D": ones / 9, "opacity_linear": ones / 2}
    notes = ["comment SplatRenderMode: mip", "comment Antialiasing variance: 0.3", "obj_info a"]
    for encoding in ("ascii", "binary_little_endian", "binary_big_endian"):
        yield ply_bytes({"vertex": plain}, encoding)
        yield ply_bytes({"first": {"a": ones}, "vertex": odd}, encoding, "\r\n", notes)
    yield saved(folder, "ply")


def spz_seeds(folder: Path) -> Iterator[bytes]:
    yield saved(folder, "spz4")
    yield (packed := saved(folder, "spz"))
    clear = gzip.decompress(packed)
    yield joined(clear[:16], clear[16:])
    yield joined(clear[:4] + b"\2" + clear[5:16], clear[16:-5])
    edges = 16 + 5 * np.cumsum([0, 9, 1, 3, 3, 4, 9])
    yield joined(saved(folder, "spz4")[:32], *(clear[a:b] for a, b in itertools.pairwise(edges)))


def spz_file(parts: list[bytes]) -> bytes:
    if len(parts) == 2:
        return gzip.compress(b"".join(parts), 1)
    streams = [zstandard.compress(part, 1) for part in parts[1:]]
    table = [struct.pack("<QQ", len(a), len(b)) for a, b in zip(streams, parts[1:], strict=True)]
    return b"".join([parts[0], *table, *streams])


def ksplat_seed(level: int) -> bytes:
    """Without the padding of its three headers, in which most mutations would be lost."""
    whole = ksplat_bytes([random_splats(6, sh_degree=2), random_splats(2)], level)
    return joined(whole[:44], whole[4096:4140], whole[5120:5164], whole[6144:])


def ksplat_file(parts: list[bytes]) -> bytes:
    return b"".join(
        [parts[0].ljust(4096, b"\0"), *(part.ljust(1024, b"\0") for part in parts[1:-1]), parts[-1]]
    )


def glb_seeds(folder: Path) -> Iterator[bytes]:
    yield (whole := saved(folder, "glb"))
    document, binary = glb_parts(whole)
    yield joined(document, binary)
    node = {"children": [1, 2], "rotation": [0, 1, 0, 1], "scale": [1, 2, -1], "translation": [1, 2, 3]}
    document["nodes"] = [node, {"mesh": 0, "matrix": np.eye(4).ravel().tolist()}, {"mesh": 0}]
    document["bufferViews"][0]["byteStride"] = 12
    document["bufferViews"].append({"buffer": 0, "byteOffset": len(binary), "byteLength": 4})
    indices = {"bufferView": len(document["accessors"]), "componentType": 5121, "count": 4, "type": "SCALAR"}
    primitive = document["meshes"][0]["primitives"][0]
    primitive["indices"] = indices["bufferView"]
    document["accessors"].append(indices)
    yield joined(document, binary + bytes(range(4)))
    packed = saved(folder, "spz")
    primitive["extensions"][KHR] = {"extensions": {f"{KHR}_compression_spz_2": {"bufferView": 0}}}
    yield joined(document | {"bufferViews": [{"buffer": 0, "byteLength": len(packed)}]}, packed)


def sog_parts(folder: Path) -> list[bytes]:
    with zipfile.ZipFile(io.BytesIO(saved(folder, "sog"))) as archive:
        return [archive.read(name) for name in SOG]


def sog_seeds(folder: Path) -> Iterator[bytes]:
    yield saved(folder, "sog")
    text, *images = sog_parts(folder)
    meta = json.loads(text)
    yield joined(meta, *images)
    fields = [{"name": "id", "type": "u16"}, {"name": "score", "type": "unorm8", "range": [0, 2]}]
    blind = [{"files": ["scales.webp"], "fields": fields}]
    yield joined(meta | {"version": 3, "comments": ["a"], "model": "antialiased", "blind": blind}, *images)
    old = {key: {"files": meta[key]["files"]} for key in ("means", "scales", "quats", "sh0", "shN")}
    for key, width in (("means", 3), ("scales", 3), ("sh0", 4)):
        old[key] |= {"shape": [5, width], "mins": [-1] * width, "maxs": [1] * width}
    old["shN"] |= {"mins": -1, "maxs": 1}
    yield joined(old, *images)


def sog_file(parts: list[bytes]) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in zip(SOG, parts, strict=False):
            archive.writestr(name, part)
    return file.getvalue()


def streamed_seeds(folder: Path) -> Iterator[bytes]:
    def leaf(offset: int, count: int) -> dict[str, object]:
        return {"lods": {level: {"file": 0, "offset": offset, "count": count} for level in "01"}}

    tree = {"children": [leaf(0, 2), {"children": [leaf(2, 3)]}]}
    index = {"version": 1, "lodLevels": 2, "filenames": ["0/meta.json"], "tree": tree}
    yield joined(index, *sog_parts(folder))
    yield joined(index | {"environment": "0/meta.json", "counts": [5, 5]}, *sog_parts(folder))


def camera_files(make: Callable[[Path], object], *names: str) -> Parser:
    def seeds(folder: Path) -> Iterator[bytes]:
        make(folder)
        yield joined(*((folder / name).read_bytes() for name in names))

    return Parser(seeds, files(*names), cameras=True)


def write_inria(folder: Path) -> None:
    lens = {"img_name": "a", "width": 64, "height": 48, "fx": 70, "fy": 80, "cx": 30, "cy": 20}
    pose = {"position": [1, 2, 3], "rotation": np.eye(3).tolist()}
    (folder / "cameras.json").write_text(json.dumps([lens | pose, lens | pose | {"img_name": "b.png"}]))


def write_nerfstudio(folder: Path) -> None:
    same = np.eye(4)[:3].tolist()
    cameras.write_transforms(folder, applied_transform=same, applied_scale=1, camera_model="OPENCV")
    (folder / "dataparser_transforms.json").write_text(json.dumps({"transform": same, "scale": 2}))


def write_run(folder: Path) -> None:
    write_nerfstudio(folder)
    (folder / "data").mkdir()
    (folder / "transforms.json").rename(folder / "data/transforms.json")
    (folder / "config.yml").write_text(RUN_CONFIG)


def write_llff(folder: Path) -> None:
    np.save(folder / "poses_bounds.npy", [cameras.llff_row(cameras.FIRST)] * 2)


PARSERS = {
    "ply": Parser(ply_seeds, files("a.ply")),
    "compressed-ply": Parser(lambda f: (saved(f, "compressed-ply", d) for d in (0, 1)), files("a.ply")),
    "sog": Parser(sog_seeds, wrapped("a.sog", sog_file)),
    "streamed-sog": Parser(streamed_seeds, files("lod-meta.json", *(f"0/{name}" for name in SOG))),
    "spz": Parser(spz_seeds, wrapped("a.spz", spz_file)),
    "splat": Parser(lambda folder: iter([saved(folder, "splat")]), files("a.splat")),
    "ksplat": Parser(lambda _: (ksplat_seed(level) for level in range(3)), wrapped("a.ksplat", ksplat_file)),
    "glb": Parser(glb_seeds, wrapped("a.glb", lambda parts: glb_bytes(parts[0], parts[1]))),
    "cameras-json": camera_files(write_inria, "cameras.json"),
    "colmap-binary": camera_files(cameras.write_binary, "images.bin", "cameras.bin"),
    "colmap-text": camera_files(cameras.write_text, "images.txt", "cameras.txt"),
    "nerfstudio": camera_files(write_nerfstudio, "transforms.json", "dataparser_transforms.json"),
    "nerfstudio-run": camera_files(
        write_run, "config.yml", "dataparser_transforms.json", "data/transforms.json"
    ),
    "llff": camera_files(write_llff, "poses_bounds.npy"),
}
