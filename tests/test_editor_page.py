"""The editor's page in Chromium, drawn by its software WebGL."""

import io
import json
import os
import re
import shutil
import threading
from dataclasses import replace

import numpy as np
import pytest
from editor_stand_in import CAMERA, UP, StandIn, editor, pixel_of, rows_of, saved_scene, selected
from numpy.testing import assert_array_equal
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import b3seg
from b3seg.editor.bundle import STATIC

CHROMIUM = os.environ.get("B3SEG_CHROMIUM") or shutil.which("chromium")
FLAGS = [
    "--enable-unsafe-swiftshader",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DARK, GREY = np.array([(14, 15, 18), (89, 92, 102)]) / 255  # behind the scene, and behind an object alone
RED, BLUE = rows_of("red ball"), rows_of("blue ball")

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (CHROMIUM and STATIC.is_dir()):
        (pytest.fail if os.environ.get("B3SEG_CHROMIUM") else pytest.skip)(
            "needs Chromium and the built page"
        )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """Fails if the page throws, breaks its content policy or asks another host for anything."""
    faults = []
    with browser.new_context(viewport={"width": 800, "height": 520}, reduced_motion="reduce") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda m: re.search("THREE|Content Security", m.text) and faults.append(m.text))
        page.on(
            "request", lambda r: re.match("(blob:)?http://127.0.0.1:|data:", r.url) or faults.append(r.url)
        )
        yield page
    assert not faults


@pytest.fixture
def path(tmp_path):
    return saved_scene(tmp_path)


def settle(page):
    expect(page.locator("#cover")).to_be_hidden()
    expect(page.locator("body[aria-busy=false] #view[aria-busy=false]")).to_be_visible()


def camera_of(page):
    """The opening camera keeps its vertical field of view in any window."""
    box = page.locator("#view").bounding_box()
    width, height = int(box["width"]), int(box["height"])
    focal = CAMERA.fy * height / CAMERA.height
    return replace(CAMERA, width=width, height=height, fx=focal, fy=focal, cx=width / 2, cy=height / 2)


def picture(page):
    settle(page)
    floats = page.locator("main > :not(#view)")
    floats.evaluate_all("all => all.forEach(each => each.style.opacity = 0)")
    shot = page.screenshot(clip=page.locator("#view").bounding_box())
    floats.evaluate_all("all => all.forEach(each => each.style.opacity = '')")
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")) / 255


def assert_shows(page, scene, background=DARK):
    drawn = b3seg.Rasteriser.of(scene).frame(camera_of(page)).picture().pixels(background) / 255
    error = np.abs(picture(page) - drawn)
    assert error.mean() < 0.004 and np.quantile(error, 0.999) < 0.03


def click(page, name, *modifiers):
    x, y = pixel_of(name, camera_of(page))
    page.locator("#view").click(position={"x": x, "y": y}, modifiers=modifiers)
    settle(page)


def drag(page, start, end):
    box = page.locator("#view").bounding_box()
    page.mouse.move(*np.add(start, (box["x"], box["y"])).tolist())
    page.mouse.down()
    page.mouse.move(*np.add(end, (box["x"], box["y"])).tolist(), steps=2)
    page.mouse.up()
    settle(page)


def ask(page, text):
    page.keyboard.press("/")
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def test_the_picture_is_that_of_render_and_the_tint_lies_on_the_selected_rows(page, path, tmp_path):
    scene = b3seg.load(path)
    with editor(path, tmp_path / "out") as client:
        page.goto(client.single_use_url)
        assert_shows(page, scene)
        assert page.url == client.url  # so a reload works
        with pytest.raises(AssertionError):  # so the SH are in the picture
            assert_shows(page, scene.with_values(slice(None), sh_rest=0))
        plain = picture(page)

        rows = rows_of("green ball")
        click(page, "green ball")
        change = np.abs(picture(page) - plain).max(axis=2)
        cover = b3seg.Rasteriser.of(scene).frame(camera_of(page)).blend(np.isin(np.arange(len(scene)), rows))
        assert change[cover > 0.9].min() > 0.15 and change[cover == 0].max() < 0.02
        page.keyboard.press("i")
        assert_shows(page, scene[rows], GREY)
        page.keyboard.press("h")
        assert_shows(page, scene[np.delete(np.arange(len(scene)), rows)])


def test_a_job_from_prompt_to_export(page, path, tmp_path):
    scene, blocks = b3seg.load(path), []
    page.on("request", lambda request: "/blocks/original" in request.url and blocks.append(request.url))
    with editor(path, tmp_path / "out", StandIn(gate=(gate := threading.Event()))) as client:
        page.goto(client.url)
        settle(page)
        ask(page, "red ball")
        expect(page.locator("#busy")).to_contain_text("Looking for “red ball”")
        expect(page.locator("#strip img")).to_have_count(1)
        page.keyboard.press("Escape")
        settle(page)
        assert 0 < len(selected(client.state())) < len(RED)
        gate.set()
        click(page, "red ball", "Shift")
        click(page, "blue ball", "Shift")
        click(page, "green ball", "Shift")
        click(page, "green ball", "ControlOrMeta")
        expect(page.locator("#count")).to_have_text("600 of 1,800 splats")

        page.get_by_label("Patch the hole").uncheck()
        page.keyboard.press("Delete")
        expect(page.locator("#objects li")).to_have_count(0)
        own = b3seg.Selection.from_mask(scene, [*RED, *BLUE])
        assert_shows(page, b3seg.remove(scene, own, patch=False))
        page.keyboard.press("ControlOrMeta+z")
        expect(page.locator("#count")).to_have_text("600 of 1,800 splats")
        assert len(blocks) == 1

        page.locator("#objects .name").dblclick()
        page.keyboard.type("<img src=x> pair")
        page.keyboard.press("Enter")
        settle(page)
        page.reload()
        expect(page.locator("#objects span")).to_have_text("<img src=x> pair")
        settle(page)
        page.keyboard.press("ControlOrMeta+e")
        expect(page.locator("#export-object")).to_contain_text("<img src=x> pair")
        page.keyboard.press("Enter")
        with page.expect_download() as download:
            page.get_by_text("Download a copy").click()
        scene[own.mask].save(tmp_path / "expected.ply")
        assert download.value.path().read_bytes() == (tmp_path / "expected.ply").read_bytes()

        ask(page, "<b>teapot</b>")
        expect(page.locator("#notice")).to_contain_text('Found no "<b>teapot</b>"')
    expect(page.locator("#cover")).to_contain_text("Connection lost")


def test_box_brush_and_a_move_that_lands_where_its_preview_stood(page, path, tmp_path):
    scene = b3seg.load(path)
    scene = scene.with_values(slice(None), sh_rest=0)  # the preview does not turn them
    scene.save(path := tmp_path / "matte.ply")
    with editor(path, tmp_path / "out") as client:
        page.goto(client.url)
        settle(page)
        middle = np.array(pixel_of("blue ball", camera_of(page)))
        page.keyboard.press("r")
        drag(page, middle - 50, middle + 50)
        assert_array_equal(selected(client.state()), BLUE)
        page.keyboard.press("b")
        drag(page, middle + np.array([0, 110]), middle + np.array([-60, 110]))
        assert len(selected(client.state())) > len(BLUE)
        page.keyboard.press("ControlOrMeta+z")
        settle(page)

        page.keyboard.press("1")
        for name, value in {"x": "-0.5", "y": "0.4", "turn": "70", "scale": "0.8"}.items():
            page.locator(f"#motion [name={name}]").fill(value)
        preview = picture(page)
        page.keyboard.press("Enter")
        expect(page.locator("#motion [name=turn]")).to_have_value("0")
        landed = np.abs(picture(page) - preview).max(axis=2)
        assert (landed > 0.1).mean() < 0.01  # the handles, which have turned back
        page.get_by_role("button", name="Plain").click()
        page.keyboard.press("c")
        own = b3seg.Selection.from_mask(scene, BLUE)
        assert_shows(page, b3seg.move(scene, own, (-0.5, 0, 0.4), 70, 0.8, up=UP))


def test_keyboard_alone_handles_and_a_second_tab(page, path, tmp_path):
    def bounds():
        return json.loads(client.request("/api/bounds")[1])

    with editor(path, tmp_path / "out") as client:
        page.goto(client.url)
        settle(page)
        page.keyboard.press("Enter")  # the first shows the crosshair
        page.keyboard.press("Enter")
        expect(page.locator("#objects span")).to_have_text("object")
        assert_array_equal(selected(client.state()), rows_of("green ball"))

        page.keyboard.press("1")
        settle(page)
        before = bounds()
        base, depth = camera_of(page).project(np.array(before["base"]))
        drag(page, np.add(base, (35, 0)), np.add(base, (75, 0)))
        shift = np.subtract(bounds()["centre"], before["centre"])
        assert shift == pytest.approx((40 * depth / camera_of(page).fx, 0, 0), abs=0.01)

        client.do("rename", number=1, name="from elsewhere")
        expect(page.locator("#objects span")).to_have_text("from elsewhere")

        page.keyboard.press("v")
        drag(page, (100, 350), (500, 350))  # until the balls are out of sight
        assert np.abs(picture(page)[:200] - DARK).max() < 0.01
        ask(page, "red ball")
        shown = picture(page)
        red, green, _ = shown[shown.shape[0] // 2, shown.shape[1] // 2]
        assert red > green + 0.3

        page.keyboard.press("Shift+F")
        page.keyboard.press("c")
        settle(page)
        done, (x, y) = client.state()["done"], pixel_of("blue ball", camera_of(page))
        page.locator("#view").dblclick(position={"x": x, "y": y})
        shown = picture(page)
        red, green, _ = shown[shown.shape[0] // 2, shown.shape[1] // 2]
        assert red > green + 0.3 and client.state()["done"] == done + 1  # one search, and it is in the middle
