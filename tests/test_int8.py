import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from engines import BEST, error
from scipy.linalg import hadamard
from torch.nn import functional

from b3seg.vision.int8 import _NONE, BLOCK, Int8Linear, _bump, _quantised
from b3seg.vision.layers import Engine, Linear, Norm

needs_int8 = pytest.mark.skipif(not BEST.int8, reason="8-bit layers need x86")


@pytest.mark.parametrize("width", [8, 96, 112])
@pytest.mark.parametrize("step", ["plain", "norm", "none", "tanh"])
def test_the_kernel_matches_its_reference(width, step):
    torch.manual_seed(0)
    x, gain, scales = 3 * torch.randn(9, width) + 1, torch.randn(width), 2 * torch.rand(9)
    x[0] = 0
    if step == "plain":
        rows, options = x * gain, (0.0, _NONE, _NONE, _NONE)
    elif step == "norm":
        rows, options = functional.layer_norm(x, [width], gain, eps=0.1), (0.1, _NONE, _NONE, _NONE)
    else:
        rows = functional.gelu(x * scales[:, None] + gain, approximate=step)
        options = 0.0, scales.numpy(), gain.numpy(), _bump(step)
    turned = (functional.pad(rows, (0, -width % BLOCK)).view(-1, BLOCK).numpy() @ hadamard(BLOCK)).reshape(
        9, -1
    )
    codes, steps = _quantised(x.numpy(), gain.numpy(), 90, 90, *options)
    assert steps == pytest.approx(np.abs(turned).max(axis=1) / 90, rel=1e-3, abs=1e-12)
    assert (np.abs((codes - 90.0) * steps[:, None] - turned) <= 0.53 * steps[:, None]).all()


@needs_int8
def test_large_channels_and_rows_spoil_no_others():
    torch.manual_seed(0)
    x, weight, bias = torch.randn(40, 256), torch.randn(64, 256) / 16, torch.randn(64)
    x[0] *= 1000
    x[:, 7] += 25
    weight[:, 7] = 0
    norm = Norm(torch.rand(256) + 0.5, torch.randn(256), 1e-6)
    for before in (None, norm):
        found = Int8Linear(weight, bias, before, torch.float32)(x)
        assert error(found[1:], Linear(Engine(), weight, bias, before)(x)[1:]) < 0.03


@needs_int8
def test_products_hold_without_vnni():
    script = (
        "import test_int8, b3seg.vision.int8 as int8; assert int8._limits()[1] < 127; "
        "test_int8.test_large_channels_and_rows_spoil_no_others()"
    )
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run([sys.executable, "-c", script], env=environment, cwd=Path(__file__).parent, check=True)


def test_a_variable_turns_it_off(monkeypatch):
    monkeypatch.setenv("B3SEG_FLOAT32", "1")
    assert {(engine.dtype, engine.int8) for engine in map(Engine.of, ("cpu", "cuda"))} == {
        (torch.float32, False)
    }
