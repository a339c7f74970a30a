"""Our SAM 2 against transformers', on a miniature."""

import numpy as np
import pytest
import torch
from engines import ENGINES, error, noise, normalised
from tiny_models import tiny_sam
from transformers import Sam2Model

from b3seg.vision import hiera, hub
from b3seg.vision.cue import Cue
from b3seg.vision.layers import Engine
from b3seg.vision.sam import Sam

HEIGHT, WIDTH = 96, 160  # the later stages need padding
CUES = [Cue([(20.5, 30)], [(100, 70)], (10, 12, 90, 80)), Cue([(140, 9)])]
POINTS = [[(10, 12), (90, 80), (20.5, 30), (100, 70)], [(140, 9), (0, 0), (0, 0), (0, 0)]]
LABELS = [[2, 3, 1, 0], [1, -1, -1, -1]]


@pytest.fixture(scope="module")
def name(tmp_path_factory):
    return tiny_sam(tmp_path_factory.mktemp("sam"))


@pytest.fixture(scope="module")
def stock(name):
    return hub.load_model(Sam2Model, name)


@torch.inference_mode()
def stock_masks(stock, image, prior=None, single=False):
    """The stock model's own steps. Its `forward` takes one picture size only."""
    fine, middle, coarse = stock.vision_encoder(normalised(image)).fpn_hidden_states
    stock.prompt_encoder.image_embedding_size = coarse.shape[2:]
    points = torch.tensor([POINTS]) / torch.tensor([WIDTH, HEIGHT]) * 1024 - 0.5
    sparse, dense = stock.prompt_encoder(points, torch.tensor([LABELS]), None, prior)
    logits, quality, *_ = stock.mask_decoder(
        coarse + stock.no_memory_embedding.view(1, -1, 1, 1),
        stock.get_image_wide_positional_embeddings(),
        sparse,
        dense,
        not single,
        [stock.mask_decoder.conv_s0(fine), stock.mask_decoder.conv_s1(middle)],
    )
    return logits[0].flatten(0, 1), quality.flatten()


@pytest.mark.parametrize(("engine", "allowed"), ENGINES)
def test_masks_match_the_stock_model(name, stock, engine, allowed, monkeypatch):
    monkeypatch.setattr(hiera, "_BAND", 700)
    image = noise(HEIGHT, WIDTH)
    logits, quality = stock_masks(stock, image)
    found = Sam(name, engine).look(image).masks(CUES)
    assert found.logits.dtype == found.quality.dtype == np.float32
    assert error(found.logits, logits) < allowed
    assert error(found.quality, quality) < allowed


@pytest.mark.parametrize("threshold", [0.0, 1.1], ids=["steady", "shaky"])
def test_a_single_mask_from_a_prior_matches(name, stock, threshold, monkeypatch):
    image, prior = noise(HEIGHT, WIDTH), torch.randn(1, 1, HEIGHT // 4, WIDTH // 4)
    sam = Sam(name, Engine())
    for holder in (stock.mask_decoder, sam.decoder._config):
        monkeypatch.setattr(holder, "dynamic_multimask_stability_thresh", threshold)
    logits, quality = stock_masks(stock, image, prior, single=True)
    found = sam.look(image).masks(CUES, np.kron(prior[0, 0], np.ones((4, 4))), single=True)
    assert max(error(found.logits, logits), error(found.quality, quality)) < 1e-4


def test_a_look_echoes_where_it_was_taken(name):
    seen, mask = Sam(name).look(noise(HEIGHT, WIDTH)), np.zeros((1, HEIGHT // 4, WIDTH // 4), bool)
    mask[0, 8:12, 28:32] = True
    assert mask.flat[seen.echo(seen.looks(mask)[0]).argmax()]
