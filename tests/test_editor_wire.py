"""The page's tests check the layout against Spark itself. These cover the scenes that they leave out."""

import numpy as np
import pytest
from conftest import random_splats

from b3seg.editor import wire


def planes_of(splats):
    return np.frombuffer(b"".join(wire.planes(splats)), "<u4").reshape(-1, len(splats), 4)


@pytest.mark.parametrize(("degree", "planes"), [(0, 2), (1, 3), (2, 4), (3, 6), (4, 6)])
def test_every_sh_degree_keeps_its_coefficients(degree, planes, monkeypatch):
    monkeypatch.setattr(wire, "_CHUNK", 16)
    splats = random_splats(40, sh_degree=degree)
    words = planes_of(splats)
    assert len(words) == wire.plane_count(splats) == planes
    for k in range(min(splats.sh_rest.shape[2], 15)):
        word, channels = words[2 + k // 4, :, k % 4, None].astype(int), np.arange(3)
        step = 2.0 ** ((word >> 27) - 15) / 255
        decoded = (word >> 8 * channels & 255) * step * (-1) ** (word >> 24 + channels & 1)
        assert (np.abs(decoded - splats.sh_rest[:, :, k]) <= 0.501 * step).all()


@pytest.mark.filterwarnings("error")
def test_rows_that_cannot_be_drawn_are_sent_without_opacity():
    splats = random_splats(5, sh_degree=1)
    splats.means[0], splats.wxyz[1], splats.sh_dc[2], splats.log_scales[3, 2] = np.nan, 0, np.inf, -np.inf
    places = planes_of(splats)[0]
    assert (places[:3] == 0).all() and (places[3:, 3] > 0).all()
