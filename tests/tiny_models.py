"""Seeded miniatures of the models: the real classes and file layout, with untrained weights."""

from string import ascii_lowercase

import tokenizers
import torch
import transformers as hf

LAYERS = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


def tiny_grounding_dino(folder):
    """Save a detector that finds several boxes in any picture, and return its name."""
    # The model has BERT's ids for the special tokens, "." and "?" built in.
    words = {0: "[PAD]", 100: "[UNK]", 101: "[CLS]", 102: "[SEP]", 103: "[MASK]", 1012: ".", 1029: "?"}
    words |= dict(enumerate([*ascii_lowercase, *(f"##{letter}" for letter in ascii_lowercase)], 200))
    vocab = {words.get(index, f"[unused{index}]"): index for index in range(1030)}
    processor = hf.GroundingDinoProcessor(
        hf.GroundingDinoImageProcessor(size={"shortest_edge": 64, "longest_edge": 128}),
        hf.BertTokenizer(vocab=vocab),
    )
    config = hf.GroundingDinoConfig(
        backbone_config=hf.SwinConfig(
            embed_dim=8, depths=[1, 1, 1], num_heads=[1, 1, 1], window_size=2, out_indices=[2, 3]
        ),
        text_config=hf.BertConfig(vocab_size=len(vocab), max_position_embeddings=32, **LAYERS),
        d_model=32,
        encoder_layers=1,
        decoder_layers=2,
        encoder_ffn_dim=32,
        decoder_ffn_dim=32,
        encoder_attention_heads=2,
        decoder_attention_heads=2,
        num_feature_levels=3,
        num_queries=20,
        max_text_len=32,
    )
    torch.manual_seed(0)
    model = hf.GroundingDinoForObjectDetection(config)
    with torch.no_grad():
        model.bbox_embed[0].layers[-1].bias[2:] = 0.8  # boxes of an object's size, some past the edge
        model.model.decoder.layer_norm.weight.fill_(0.2)  # scores that do not saturate
    return _save(folder, model, processor)


def tiny_clip(folder):
    """Save a CLIP and return its name."""
    tokens = [*ascii_lowercase, *(f"{letter}</w>" for letter in ascii_lowercase)]
    vocab = {token: index for index, token in enumerate([*tokens, "<|startoftext|>", "<|endoftext|>"])}
    processor = hf.CLIPProcessor(
        hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32}),
        hf.CLIPTokenizer(vocab=vocab, merges=[]),
    )
    start, end = len(tokens), len(tokens) + 1
    text = {
        "vocab_size": len(vocab),
        "max_position_embeddings": 32,
        "bos_token_id": start,
        "eos_token_id": end,
    }
    config = hf.CLIPConfig(
        text_config=text | LAYERS,
        vision_config={"image_size": 32, "patch_size": 8} | LAYERS,
        projection_dim=8,
    )
    torch.manual_seed(0)
    return _save(folder, hf.CLIPModel(config), processor)


def tiny_sam(folder):
    """Save a SAM 2 whose widths are no multiple of 32, as in its larger sizes, and return its name."""
    widths = [24, 48, 96, 192]
    backbone = hf.Sam2HieraDetConfig(
        hidden_size=24,
        embed_dim_per_stage=widths,
        blocks_per_stage=[1, 2, 3, 2],
        global_attention_blocks=[4],
        window_size_per_stage=[8, 4, 6, 3],
    )
    config = hf.Sam2Config(
        vision_config=hf.Sam2VisionConfig(backbone_config=backbone, backbone_channel_list=widths[::-1]),
        mask_decoder_config=hf.Sam2MaskDecoderConfig(mlp_dim=64),
    )
    _lively(hf.Sam2Model(config)).save_pretrained(folder)
    return str(folder)


def tiny_siglip(folder):
    """Save a SigLIP and return its name."""
    vocab = {token: index for index, token in enumerate(["?", "</s>", " ", *ascii_lowercase])}
    letters = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, [], unk_token="?"))
    letters.post_processor = tokenizers.processors.TemplateProcessing("$A </s>", None, [("</s>", 1)])
    layers = LAYERS | {"hidden_size": 48, "intermediate_size": 80, "num_hidden_layers": 2}
    config = hf.SiglipConfig(
        text_config={"vocab_size": len(vocab), "max_position_embeddings": 16} | layers,
        vision_config={"image_size": 30, "patch_size": 7} | layers,
    )
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=letters, pad_token="</s>")
    return _save(folder, _lively(hf.SiglipModel(config)), tokenizer)


@torch.no_grad()
def _lively(model):
    """Weights that all matter: fresh ones have no biases, and attend to everything alike."""
    torch.manual_seed(0)
    for name, values in model.state_dict().items():
        if values.ndim > 1:
            values.normal_(0, values[0].numel() ** -0.5 if name.endswith("weight") else 0.5)
        else:
            values.normal_(float(name.endswith("weight")), 0.2)
    return model


def _save(folder, model, processor):
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
