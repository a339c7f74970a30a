"""Our SigLIP against transformers', on a miniature; and how its files are read."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from engines import ENGINES, error, noise, normalised
from safetensors.torch import load_file, save_file
from tiny_models import tiny_siglip
from transformers import AutoTokenizer, SiglipModel

from b3seg.errors import InputError
from b3seg.vision import hub
from b3seg.vision.layers import Engine
from b3seg.vision.sam import Sam
from b3seg.vision.siglip import Siglip

TEXTS = ["red mug", "", "a phrase far too long for the model"]


@pytest.fixture(scope="module")
def name(tmp_path_factory):
    return tiny_siglip(tmp_path_factory.mktemp("siglip"))


@pytest.fixture(scope="module")
def stock(name):
    return hub.load_model(SiglipModel, name)


@pytest.fixture
def folder(name, tmp_path):
    return Path(shutil.copytree(name, tmp_path / "copy"))


@pytest.mark.parametrize("size", [(30, 30), (21, 42)])
@pytest.mark.parametrize(("engine", "allowed"), ENGINES)
@torch.inference_mode()
def test_vectors_match_the_stock_model(name, stock, engine, allowed, size):
    images, siglip = [noise(*size, seed) for seed in range(2)], Siglip(name, engine)
    ids = hub.load_processor(AutoTokenizer, name)(TEXTS, padding="max_length", max_length=16, truncation=True)
    pixels = torch.cat([normalised(image, 0.5, 0.5) for image in images])
    expected = stock(torch.tensor(ids["input_ids"]), pixels, interpolate_pos_encoding=size != (30, 30))
    assert error(siglip.embed(images), expected.image_embeds) < allowed
    assert error(siglip.words([text.upper() for text in TEXTS]), expected.text_embeds) < allowed
    logits = siglip.logits(expected.image_embeds.numpy(), expected.text_embeds.numpy())
    assert error(logits, expected.logits_per_image) < 1e-4


def test_a_region_of_one_patch_is_that_patch(name):
    patches = Siglip(name, Engine()).look([noise(21, 42)])[0]
    assert error(patches.regions(np.eye(18).reshape(18, 3, 6)), patches.each.reshape(18, -1)) < 1e-4


@pytest.mark.parametrize("layout", ["shards", "pickle", "half"])
def test_other_layouts_of_the_weights_load(name, stock, folder, layout):
    weights = load_file(Path(name, "model.safetensors"))
    (folder / "model.safetensors").unlink()
    if layout == "shards":
        stock.save_pretrained(folder, max_shard_size="100KB")
    elif layout == "pickle":
        torch.save(weights, folder / "pytorch_model.bin")
    else:
        save_file({key: values.half() for key, values in weights.items()}, folder / "model.safetensors")
    assert error(Siglip(str(folder)).words(TEXTS), Siglip(name).words(TEXTS)) < 0.05


@pytest.mark.parametrize("replacement", [{}, {"text_model.head.bias": torch.zeros(1)}])
def test_missing_and_misshapen_weights_are_refused(name, folder, replacement):
    weights = load_file(Path(name, "model.safetensors"))
    del weights["text_model.head.bias"]
    save_file(weights | replacement, folder / "model.safetensors")
    with pytest.raises(InputError, match=r"does not fit SigLIP.*text_model\.head\.bias"):
        Siglip(str(folder))


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json", "tokenizer_config.json"])
def test_a_truncated_file_is_explained(folder, file):
    (folder / file).write_bytes((folder / file).read_bytes()[:-20])
    with pytest.raises(InputError, match="copy the model to"):
        Siglip(str(folder))


def test_another_architecture_is_refused(name, folder):
    with pytest.raises(InputError, match="does not fit SAM 2"):
        Sam(name)
    config = json.loads((folder / "config.json").read_text())
    config["vision_config"]["hidden_act"] = "relu"
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="hidden_act is relu"):
        Siglip(str(folder))
