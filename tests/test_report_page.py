import re
from dataclasses import replace
from html.parser import HTMLParser

from PIL import Image
from selections import right_side, small_scene

from b3seg.report.page import page


class Parsed(HTMLParser):
    def __init__(self, selection, scene_name="room.ply", more=()):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(page([selection, *more], Image.new("RGB", (8, 8)), scene_name))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_holds_every_view_and_needs_nothing_else():
    parsed = Parsed(right_side(small_scene()))
    assert len(parsed.links) == 1 + 2 * 2
    assert all(link.startswith("data:image/jpeg;") for link in parsed.links)
    assert parsed.tags.count("circle") == 2
    for words in ("EIG 12,346 nats", "added no evidence", "1 of 2", "find1.50"):
        assert words in parsed.text
    assert "nan nats" not in parsed.text and "nan bits" not in parsed.text


def test_the_entropy_curve_leaves_unused_views_out():
    selection = right_side(small_scene())
    used, unused = selection.views
    html = page(
        [replace(selection, views=(used, unused, replace(used, entropy=0.4)))], Image.new("RGB", (8, 8)), ""
    )
    (points,) = re.findall('<polyline points="(.*?)"', html)
    assert [point.split(",")[1] for point in points.split()] == ["10.0", "95.0"]
    assert "entropy before 0.40 bits" in html


def test_users_text_stays_text():
    text = '</title><script>"熊" & co</script>'
    selection = right_side(small_scene(), text)
    view = replace(selection.views[0], camera=replace(selection.views[0].camera, name=text))
    parsed = Parsed(replace(selection, views=(view,), seconds={text: 0.0}), text)
    assert "script" not in parsed.tags
    assert parsed.text.count(text) == 5


def test_views_read_from_a_file_show_only_their_masks():
    selection = right_side(small_scene())
    views = tuple(replace(view, image=None, posterior=None) for view in selection.views)
    parsed = Parsed(replace(selection, views=views))
    assert len(parsed.links) == 1 + 1 and parsed.tags.count("figure") == 2


def test_each_of_several_objects_has_its_own_part():
    scene, text = small_scene(), "<script>mug</script>"
    parsed = Parsed(right_side(scene, text), more=[right_side(scene, "apple")])
    assert parsed.tags.count("details") == 2 and parsed.tags.count("figure") == 4
    assert "script" not in parsed.tags and f"1{text}" in parsed.text and "2apple" in parsed.text
