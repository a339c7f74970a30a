import numpy as np
import pytest

from b3seg.search.words import Words


class Blank:
    def words(self, texts):
        return np.ones((len(texts), 4), np.float32)


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("stuffed bear", {"single"}),
        ("three cookies", {"plural"}),
        ("sunglasses", {"single"}),
        ("knife and fork", set()),
        ("door handle", {"single", "part"}),
        ("coffee table", {"single", "holder"}),
        ("bowl on the table", {"single", "holder"}),
        ("bowl of soup", {"single", "filled"}),
    ],
)
def test_grammar(text, facts):
    words = Words(text, Blank())
    kinds = "single", "plural", "part", "holder", "filled"
    assert {name for name in kinds if getattr(words, name)} == facts


def test_a_count_is_read_but_an_instance_is_one_thing():
    assert [Words(text, Blank()).count for text in ("both boots", "Five pens", "pens")] == [2, 5, None]
    assert Words("chairs", Blank(), one=True).single
