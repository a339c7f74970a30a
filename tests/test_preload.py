import pytest
from tiny_models import tiny_siglip

import b3seg
from b3seg.models import Models


@pytest.fixture
def started(monkeypatch):
    calls = []
    monkeypatch.setattr(Models, "start", lambda models, text: calls.append((models, text)))
    return calls


def test_the_segmenter_gets_the_models_that_were_started(started, table, tmp_path):
    kept = b3seg.preload_models(text=False, mask_model=str(tmp_path))
    assert started == [(kept, False)]
    assert b3seg.Segmenter(table.splats, mask_model=str(tmp_path))._engine.models is kept


def test_the_text_model_starts_beside_a_mask_function(started, tmp_path):
    kept = b3seg.preload_models(mask_model=print, text_model=tiny_siglip(tmp_path))
    assert started == [(kept, True)]


@pytest.mark.parametrize("name", ["nobody/not-cached", "not a name"])
def test_downloads_and_faults_wait(started, tmp_path, name):
    b3seg.preload_models(mask_model=str(tmp_path), text_model=name)
    assert not started
