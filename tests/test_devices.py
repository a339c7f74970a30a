import subprocess
import sys

import pytest
import torch
from conftest import random_splats

from b3seg import InputError, Rasteriser, Settings, devices
from b3seg.cli import main
from b3seg.models import Models


@pytest.fixture
def gpu(monkeypatch):
    """A machine on which PyTorch sees a good NVIDIA GPU and Apple's."""
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (9, 0))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla T4")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(devices, "find_spec", lambda name: True)
    monkeypatch.setattr(devices, "_triton_lacks", lambda: None)


@pytest.mark.parametrize(
    ("device", "owner", "name", "value", "message"),
    [
        ("cuda", torch.version, "cuda", None, "built for CUDA"),
        ("cuda", torch.cuda, "is_available", lambda: False, "an NVIDIA GPU"),
        ("cuda", torch.cuda, "get_device_capability", lambda: (7, 5), "not a Tesla T4"),
        ("cuda", devices, "find_spec", lambda name: None, "Triton"),
        ("mps", torch.backends.mps, "is_available", lambda: False, "Apple's GPU"),
    ],
)
def test_what_a_device_lacks_is_named(gpu, monkeypatch, device, owner, name, value, message):
    monkeypatch.setattr(owner, name, value)
    with pytest.raises(InputError, match=f"{message}.*or use --device cpu"):
        Settings.of(device=device)


def test_an_old_triton_is_named(monkeypatch):
    monkeypatch.setattr(pytest.importorskip("triton"), "__version__", "3.4.0")
    assert "3.5 or newer, not 3.4.0" in devices._triton_lacks()


def test_other_faults_are_not_taken_for_a_full_gpu():
    with pytest.raises(RuntimeError, match="shape"), devices.memory_explained():
        torch.ones(2).view(3)


@pytest.mark.parametrize("command", ["segment room.ply mug -o out", "eval room"])
def test_a_missing_gpu_is_reported_before_a_missing_file(gpu, monkeypatch, capsys, tmp_path, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert main([*command.split(), "--device", "cuda"]) == 2
    assert "needs an NVIDIA GPU" in capsys.readouterr().err


@pytest.mark.parametrize(("device", "networks"), [("auto", "cpu"), ("mps", "mps"), ("cuda", "cuda")])
def test_where_the_work_goes(gpu, device, networks):
    assert Models.shared(Settings.of(device=device))._sam._device == networks
    if device != "cuda":
        assert type(devices.rasteriser(random_splats(5), device)) is Rasteriser


def test_the_default_device_loads_no_torch():
    script = "import sys, b3seg; b3seg.Settings.of(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
