"""Our fast paths through SAM 2 and SigLIP against transformers' own."""

import numpy as np
import pytest
import torch
from conftest import iou
from engines import normalised
from transformers import AutoProcessor, Sam2Model, SiglipModel

import b3seg
from b3seg.search.words import Words
from b3seg.settings import SAM2, SIGLIP2
from b3seg.vision import hub
from b3seg.vision.cue import Cue
from b3seg.vision.layers import Engine
from b3seg.vision.sam import Sam
from b3seg.vision.siglip import Siglip
from b3seg.vision.tokenizer import load_tokenizer

pytestmark = pytest.mark.models

EXACT = Engine(onednn=Engine.of("cpu").onednn)


def picture(table, size):
    return b3seg.Rasteriser.of(table.splats).frame(table.camera.resized(size, size)).picture().pixels()


@pytest.fixture(scope="module")
def siglip():
    return Siglip(SIGLIP2)


@torch.inference_mode()
def test_sam_matches_the_stock_model(table):
    image, stock = picture(table, 1024), hub.load_model(Sam2Model, SAM2)
    features = stock.get_image_embeddings(normalised(image))
    seen = Sam(SAM2, EXACT).look(image)

    expected = stock(image_embeddings=features, input_points=torch.tensor([[[[500.0, 590.0]]]]))
    found = seen.masks([Cue([(500.5, 590.5)])])
    assert np.abs(found.logits - expected.pred_masks[0, 0].numpy()).max() < 0.01
    assert np.abs(found.quality - expected.iou_scores[0, 0].numpy()).max() < 1e-3

    prior, box = found.logits[-1], torch.tensor([[[380.0, 400.0, 640.0, 700.0]]])
    inputs = {
        "input_boxes": box,
        "input_masks": torch.from_numpy(prior)[None, None],
        "multimask_output": False,
    }
    expected = stock(image_embeddings=features, **inputs)
    found = seen.masks([Cue(box=(380.5, 400.5, 640.5, 700.5))], np.kron(prior, np.ones((4, 4))), single=True)
    assert np.abs(found.logits - expected.pred_masks[0, 0].numpy()).max() < 0.01


@torch.inference_mode()
def test_siglip_matches_the_stock_model(table, siglip):
    image, texts = picture(table, 224), ["a rubber duck", "a bicycle"]
    processor = hub.load_processor(AutoProcessor, SIGLIP2)
    inputs = processor(text=texts, images=image, padding="max_length", max_length=64, return_tensors="pt")
    expected = hub.load_model(SiglipModel, SIGLIP2)(**inputs).logits_per_image.numpy()
    for ours, allowed in ((Siglip(SIGLIP2, EXACT), 0.01), (siglip, 0.5)):
        assert np.abs(ours.logits(ours.embed([image]), ours.words(texts)) - expected).max() < allowed

    texts = ["", " two  spaces ", "tab\tand\nline", "赤い椅子 🪑", "café n°42, 3.5%", "ꙮ\x00", "long " * 99]
    expected = processor.tokenizer(texts, padding="max_length", max_length=64, truncation=True)["input_ids"]
    assert load_tokenizer(SIGLIP2, 64)(texts) == expected


def test_the_default_precision_keeps_sams_masks(table):
    image, cues = picture(table, 448), [Cue([(219, 258)]), Cue(box=(166, 175, 280, 306))]
    exact, found = (Sam(SAM2, device).look(image).masks(cues) for device in (EXACT, "cpu"))
    good = np.argsort(exact.quality)[-3:]
    assert np.mean([iou(exact.logits[i] > 0, found.logits[i] > 0) for i in good]) > 0.97


@pytest.mark.parametrize(
    ("text", "plural", "part", "surface"),
    [
        ("Red Mug", False, False, False),
        ("two candles", True, False, False),
        ("wine glass", False, False, False),
        ("two sheep", True, False, False),
        ("thermos", False, False, False),
        ("potted cactus", False, False, False),
        ("bowl of grapes", False, False, False),
        ("teapot handle", False, True, False),
        ("wheels of the car", True, True, False),
        ("tiled floor", False, False, True),
        ("赤い椅子", False, False, False),
    ],
)
def test_words(siglip, text, plural, part, surface):
    words = Words(text, siglip)
    assert (words.plural, words.part, words.names_surface) == (plural, part, surface)
