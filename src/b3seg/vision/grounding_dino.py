"""Grounding DINO: boxes round what a phrase names."""

import torch
from PIL import Image
from torchvision.ops import box_convert, clip_boxes_to_image, nms  # type: ignore[import-untyped]
from transformers import GroundingDinoForObjectDetection, GroundingDinoProcessor

from b3seg.arrays import Bytes, Floats
from b3seg.devices import memory_explained
from b3seg.vision.hub import load_model, load_processor

MIN_SCORE = 0.35  # Grounded SAM 2's box threshold; its text threshold only picks the labels
DUPLICATE_IOU = 0.8  # high, so that a part and its whole both reach the re-ranking
MAX_BOXES = 8


class GroundingDino:
    def __init__(self, name: str, device: str = "cpu") -> None:
        self.model = load_model(GroundingDinoForObjectDetection, name).to(device)
        self.processor = load_processor(GroundingDinoProcessor, name)

    @memory_explained()
    @torch.inference_mode()
    def boxes(self, image: Bytes, text: str) -> Floats:
        """Boxes [B, 4] as x0, y0, x1, y1 in the pixels of `image` [H, W, 3], best first. B may be 0."""
        height, width = image.shape[:2]
        pixels = self.processor.image_processor(Image.fromarray(image), return_tensors="pt")
        device = self.model.device
        output = self.model(**pixels.to(device), input_ids=self._tokens(text).to(device))
        scores = output.logits[0].amax(dim=1).sigmoid().cpu()  # a query scores as its best token
        boxes = box_convert(output.pred_boxes[0].cpu(), "cxcywh", "xyxy") * torch.tensor([width, height] * 2)
        boxes = clip_boxes_to_image(boxes, (height, width))
        passed = (scores > MIN_SCORE) & (boxes[:, 2:] - boxes[:, :2] >= 1).all(dim=1)
        boxes, scores = boxes[passed], scores[passed]
        return boxes[nms(boxes, scores, DUPLICATE_IOU)[:MAX_BOXES]].numpy()

    def _tokens(self, text: str) -> torch.Tensor:
        """Token ids [1, L] of one phrase.

        The model starts a new phrase after each "." or "?", and reads words together only if such a mark
        closes them. So the text gets exactly one, which survives truncation.
        """
        phrase = text.lower().replace(".", " ").replace("?", " ")
        *words, stop, end = self.processor.tokenizer(f"{phrase}.", verbose=False)["input_ids"]
        return torch.tensor([[*words[: self.model.config.max_text_len - 2], stop, end]])
