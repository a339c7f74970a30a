import gc
import subprocess
import sys
import threading
import weakref
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from tiny_models import tiny_sam, tiny_siglip

from b3seg.errors import InputError
from b3seg.models import Models
from b3seg.settings import Settings
from b3seg.vision import sam
from b3seg.vision.cue import Cue
from b3seg.vision.layers import Linear


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {"mask_model": tiny_sam(folder / "sam"), "text_model": tiny_siglip(folder / "siglip")}


def test_start_returns_while_the_network_loads_once(names, monkeypatch):
    entered, finish, calls = threading.Event(), threading.Event(), []

    def slow(name, device):
        calls.append(device)
        entered.set()
        return finish.wait(30) and name

    monkeypatch.setattr(sam, "Sam", slow)
    models = Models(Settings.of("default", **names), "cuda")
    models.start(text=False)
    assert entered.wait(30)
    finish.set()
    assert models.load(text=False) == [models.sam] == [names["mask_model"]]
    assert calls == ["cuda"]


def test_a_fault_in_the_background_reaches_the_caller(names, capfd):
    models = Models(Settings.of("default", mask_model=names["text_model"]))
    models.start(text=False)
    with pytest.raises(InputError, match="does not fit SAM 2"):
        models.load(text=False)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory")])
def test_a_full_gpu_is_explained(names, monkeypatch, error):
    models, image = Models(Settings.of(**names)), np.zeros((64, 64, 3), np.uint8)
    seen, (patches,) = models.sam.look(image), models.siglip.look([image])
    for method in ("__init__", "__call__"):
        monkeypatch.setattr(Linear, method, Mock(side_effect=error))
    for call in (
        lambda: Models(Settings.of(**names)).sam,
        lambda: models.sam.look(image),
        lambda: seen.masks([Cue([(9, 9)])]),
        lambda: models.siglip.words(["mug"]),
        lambda: models.siglip.embed([image]),
        lambda: patches.each,
    ):
        with pytest.raises(InputError, match=r"too little free memory.*--device cpu"):
            call()


def test_the_weights_go_with_their_last_owner(names):
    models = Models(Settings.of(**names))
    parts = [weakref.ref(part) for part in (models.sam.encoder, models.sam.decoder, models.siglip.pictures)]
    gc.disable()
    try:
        del models
        assert not any(part() for part in parts)
    finally:
        gc.enable()


def test_start_refuses_a_bad_name():
    with pytest.raises(InputError, match="no model folder"):
        Models(Settings.of("default", mask_model="./no/such/folder")).start(text=False)


def test_the_default_networks_need_no_transformers(names):
    script = (
        "import sys, b3seg, b3seg.models; "
        f"b3seg.models.Models(b3seg.Settings.of('default', **{names!r})).load(True)[0].words(['mug']); "
        "assert 'transformers' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
