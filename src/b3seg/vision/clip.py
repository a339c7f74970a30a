"""CLIP: how well each crop matches a phrase."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from transformers import CLIPModel, CLIPProcessor

from b3seg.arrays import Bytes, Floats
from b3seg.devices import memory_explained
from b3seg.vision.hub import load_model, load_processor


class Clip:
    def __init__(self, name: str, device: str = "cpu") -> None:
        self.model = load_model(CLIPModel, name).to(device)
        self.processor = load_processor(CLIPProcessor, name)

    @memory_explained()
    @torch.inference_mode()
    def scores(self, crops: Sequence[Bytes], text: str) -> Floats:
        """CLIP's logit [B] for each crop [H, W, 3]; higher is better. It sees a crop's central square."""
        if len(crops) == 0:
            return np.empty(0, np.float32)
        inputs = self.processor(
            text=[text],
            images=[Image.fromarray(crop) for crop in crops],
            truncation=True,
            max_length=self.model.config.text_config.max_position_embeddings,
            return_tensors="pt",
        )
        return self.model(**inputs.to(self.model.device)).logits_per_text[0].cpu().numpy()
