import os

import pytest

from b3seg import spinning


@pytest.mark.parametrize(
    ("chosen", "count"), [({}, "1000"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "active"}, None)]
)
def test_the_users_choice_stands(monkeypatch, chosen, count):
    monkeypatch.setattr(os, "environ", dict(chosen))
    spinning.shorten()
    assert os.environ.get("GOMP_SPINCOUNT") == count
