import numpy as np
import pytest
import torch

from b3seg.models import Models
from b3seg.settings import Settings
from b3seg.vision.cue import Cue


@pytest.mark.models
def test_the_networks_give_the_same_bits_on_one_thread_and_on_two():
    """Or a worker of a batch would label other splats than one process does."""
    models, before = Models.shared(Settings()), torch.get_num_threads()
    image = np.random.default_rng(0).integers(0, 255, (224, 224, 3), np.uint8)

    def outputs(threads):
        torch.set_num_threads(threads)
        seen, cue = models.sam.look(image), Cue([(50, 90)] * 4, box=(9, 9, 150, 150))
        masks = [seen.masks([cue] * count) for count in (1, 2, 7)]
        words = [models.siglip.words(["a mug"] * count) for count in (2, 11)]
        return [*(m.logits for m in masks), *(m.quality for m in masks), *words, models.siglip.embed([image])]

    try:
        assert all(map(np.array_equal, outputs(1), outputs(2)))
    finally:
        torch.set_num_threads(before)
