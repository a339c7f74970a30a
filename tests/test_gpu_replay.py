import pickle
from pathlib import Path

import numpy as np
import pytest
from tiny_models import tiny_sam, tiny_siglip

from b3seg import Settings
from b3seg.models import Models
from b3seg.vision.cue import Cue


def answers(choices, order):
    siglip, sam = Models(Settings.of(**choices)).load(text=True)
    found = {}
    for seed in order:
        image = np.random.default_rng(seed).integers(0, 256, (96, 96, 3), np.uint8)
        seen, patches = sam.look(image), siglip.look([image[:28, :28]])[0]
        logits = [seen.masks([Cue([(x, 9)])]).logits for x in (5, 50)]
        look = seen.looks(logits[0] > 0)
        scores = siglip.logits(patches.whole, siglip.words(["mug"]))
        found[seed] = np.concatenate([*logits, look, seen.echo(look[0]), patches.each, scores], axis=None)
    return np.array([found[seed] for seed in sorted(found)])


def test_seeded_networks_give_the_recorded_answers_in_any_order(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    from gpu_replay import Strayed, Tape

    trained = {"mask_model": tiny_sam(tmp_path / "sam"), "text_model": tiny_siglip(tmp_path / "siglip")}
    tape = Tape()
    with tape.recording(Settings.of(**trained)):
        expected = answers(trained, [0, 1])
    tape = pickle.loads(pickle.dumps(tape))
    seeded = tape.seeded(tmp_path)
    assert not np.allclose(answers(seeded, [0, 1]), expected)
    with tape.playing():
        assert np.array_equal(answers(seeded, [1, 0]), expected)
        with pytest.raises(Strayed, match="teapot"):
            Models(Settings.of(**seeded)).siglip.words(["teapot"])
