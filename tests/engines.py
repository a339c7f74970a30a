"""Every way to run a network that this machine has, with the relative error that each may make."""

import numpy as np
import pytest
import torch

from b3seg.vision.layers import Engine

BEST = Engine.of("cpu")
ENGINES = [
    pytest.param(Engine(), 1e-4, id="plain"),
    pytest.param(Engine(onednn=BEST.onednn), 1e-4, id="onednn"),
    pytest.param(Engine(dtype=torch.float16), 0.01, id="as-on-a-gpu"),
    pytest.param(Engine(onednn=BEST.onednn, int8=BEST.int8), 0.05, id="int8"),
    pytest.param(BEST, 0.05, id="default"),
]


def error(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def normalised(image, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)):
    return torch.tensor((image / 255 - mean) / std, dtype=torch.float32).permute(2, 0, 1)[None]
