import struct

import numpy as np
import pytest
from splat_files import spz_bytes

import b3seg

POSITION = b"".join(value.to_bytes(3, "little", signed=True) for value in (-(2**23), 2**23 - 1, -3))
V2_BODY = POSITION + bytes([255, 0, 255, 0, 0, 160, 255, 255, 128, 128, *range(124, 133)])


def opened(folder, content):
    (folder / "a.spz").write_bytes(content)
    return b3seg.load(folder / "a.spz")


@pytest.mark.parametrize("extension", [b"", struct.pack("<III", 0xADBE0003, 4, 4)])
def test_version_2_by_hand(tmp_path, extension):
    scene = opened(tmp_path, spz_bytes(V2_BODY + extension, 2, 1, degree=1, bits=2, flags=3))
    assert (scene.format, scene.antialiasing, scene.opacity_logits[0]) == ("SPZ v2", 0.1, np.inf)
    assert scene.means.tolist() == [[-(2**21), 2**21 - 0.25, -0.75]]
    assert scene.log_scales.tolist() == [[-10, 0, 5.9375]]
    assert (128 * scene.sh_rest).tolist() == [[[-4, -1, 2], [-3, 0, 3], [-2, 1, 4]]]
    np.testing.assert_allclose(scene.sh_dc, [[-10 / 3, 10 / 3, -10 / 3]], 1e-6)
    np.testing.assert_allclose(scene.wxyz, [[0, 1, 0, 0]], atol=0.004)


def test_a_flipped_bit_fails_the_checksum(tmp_path):
    content = bytearray(spz_bytes(V2_BODY, 2, 1, degree=1))
    content[-6] ^= 1
    with pytest.raises(b3seg.InputError, match="damaged"):
        opened(tmp_path, content)


def test_a_splat_file_may_begin_like_gzip(tmp_path):
    (tmp_path / "a.splat").write_bytes(b"\x1f\x8b\x08\x3f" + bytes(28))
    assert b3seg.load(tmp_path / "a.splat").format == ".splat"
