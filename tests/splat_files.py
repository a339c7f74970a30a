"""Builds SPZ, .ksplat and GLB files for tests, independently of the package, and compares scenes."""

import gzip
import json
import struct

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit

from b3seg.splats import SH_C0

KHR = "KHR_gaussian_splatting"


def spz_bytes(body=b"", version=3, count=0, degree=0, bits=12, flags=0):
    return gzip.compress(struct.pack("<4sIIBBBx", b"NGSP", version, count, degree, bits, flags) + body, 1)


def ksplat_bytes(sections, level):
    """One section for each `Splats`, in buckets of four and then of one."""
    count = sum(map(len, sections))
    head = struct.pack("<BB2xIIIIH14xff", 0, 1, len(sections), len(sections), count, count, level, -1, 2)
    heads, body = [head.ljust(4096, b"\0")], b""
    for splats in sections:
        full, partial = divmod(len(splats), 4) if level else (0, 0)
        sizes, real, means = [4] * full + [1] * partial, "<f2" if level else "<f4", splats.means
        if level:
            centres = means[np.cumsum(sizes, dtype=int) - 1]
            body += np.ones(partial, "<u4").tobytes() + centres.tobytes()
            means = np.rint((means - np.repeat(centres, sizes, axis=0)) * 32767 / 5 + 32767).astype("<u2")
        fields = (len(splats), len(splats), 4, len(sizes), 10, 12, 0, 0, full, partial, splats.sh_degree)
        heads.append(struct.pack("<IIIIfH2xIIIIH", *fields).ljust(1024, b"\0"))
        rgba = np.column_stack([0.5 + SH_C0 * splats.sh_dc, expit(splats.opacity_logits)])
        for row in range(len(splats)):
            sh = np.concatenate([splats.sh_rest[row, :, a:b].ravel() for a, b in ((0, 3), (3, 8))])
            parts = (
                means[row],
                np.exp(splats.log_scales[row]).astype(real),
                splats.wxyz[row].astype(real),
                np.rint(255 * rgba[row].clip(0, 1)).astype("u1"),
                np.rint((sh + 1) / 3 * 255).astype("u1") if level == 2 else sh.astype(real),
            )
            body += b"".join(part.tobytes() for part in parts)
    return b"".join(heads) + body


def glb_parts(data):
    (size,) = struct.unpack_from("<I", data, 12)
    return json.loads(data[20 : 20 + size]), data[28 + size :]


def glb_bytes(document, binary=b""):
    text = document if isinstance(document, bytes) else json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(binary), b"BIN\0") + binary if binary else b""
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def turn_degrees(first, second):
    a, b = (Rotation.from_quat(splats.wxyz, scalar_first=True) for splats in (first, second))
    return np.degrees((a * b.inv()).magnitude())


def assert_close(actual, expected, means=2e-5, log_scales=2e-5, degrees=1e-3, opacity=2e-6, dc=2e-5, sh=2e-5):
    for name, limit in {"means": means, "log_scales": log_scales, "sh_dc": dc, "sh_rest": sh}.items():
        np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), 0, limit, err_msg=name)
    np.testing.assert_allclose(expit(actual.opacity_logits), expit(expected.opacity_logits), 0, opacity)
    assert turn_degrees(actual, expected).max() <= degrees
