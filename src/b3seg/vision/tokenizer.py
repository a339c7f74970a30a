"""Phrases to SigLIP's token ids."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tokenizers
from sentencepiece import SentencePieceProcessor

from b3seg.vision import hub

Tokenizer = Callable[[list[str]], list[list[int]]]

_SIGLIP2 = {
    "tokenizer_class": "GemmaTokenizer",
    "add_bos_token": False,
    "add_eos_token": True,
    "padding_side": "right",
}


def load_tokenizer(name: str, length: int) -> Tokenizer:
    """It cuts or pads each phrase to `length` ids."""
    folder = hub.fetch(name)
    settings, pieces = hub.read_json(folder / "tokenizer_config.json"), folder / "tokenizer.model"
    with hub.explained(name, "a tokenizer"):
        if pieces.is_file() and _SIGLIP2.items() <= settings.items():
            return _from_pieces(pieces, length)
        return _from_json(folder / "tokenizer.json", settings, length)


def _from_pieces(path: Path, length: int) -> Tokenizer:
    """SigLIP 2's tokenizer.json was made from this file, and takes many times as long to load."""
    model = SentencePieceProcessor(model_proto=path.read_bytes())
    end = [model.eos_id(), *[model.pad_id()] * length]
    return lambda texts: [(model.encode(text)[: length - 1] + end)[:length] for text in texts]


def _from_json(path: Path, settings: dict[str, Any], length: int) -> Tokenizer:
    model, pad = tokenizers.Tokenizer.from_buffer(path.read_bytes()), settings["pad_token"]
    pad_id = model.token_to_id(pad if isinstance(pad, str) else pad["content"])
    model.enable_truncation(length)
    model.enable_padding(direction=settings.get("padding_side", "right"), pad_id=pad_id, length=length)
    return lambda texts: [model.encode(text).ids for text in texts]
