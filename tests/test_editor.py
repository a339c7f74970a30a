"""The editor's server, driven as its page drives it."""

import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from queue import Queue
from urllib.parse import urljoin

import numpy as np
import pytest
from editor_stand_in import (
    BALL,
    CAMERA,
    UP,
    VIEW,
    Client,
    StandIn,
    editor,
    pixel_of,
    rows_of,
    saved_scene,
    selected,
    three_balls,
)
from numpy.testing import assert_array_equal

import b3seg
from b3seg.cli import main
from b3seg.editor import bundle, history
from b3seg.editor.server import Server, listen
from b3seg.editor.storage import folder_for

RED, GREEN, BLUE = map(rows_of, ("red ball", "green ball", "blue ball"))


@pytest.fixture
def path(tmp_path):
    return saved_scene(tmp_path)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def client(path, folder):
    with editor(path, folder) as client:
        yield client


def exported(client, what, format="ply"):
    notice = client.do("export", what=what, format=format)["notice"]
    assert notice["kind"] == "saved", notice
    return client.request(f"/api/exports/{notice['file']}")[1]


def as_ply(scene, folder):
    scene.save(folder / "expected.ply", overwrite=True)
    return (folder / "expected.ply").read_bytes()


def names(state):
    return [entry["name"] for entry in state["objects"]]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_every_route_needs_the_token_a_local_host_and_its_own_origin(client):
    posts = {"/api/command": {"do": "undo"}, "/api/pick": {"view": VIEW, "pixel": (1, 1)}}
    gets = ("/", "/editor.js", "/api/state", "/api/blocks/original", "/api/bounds", "/api/exports/a", "/a/b")
    strangers = ({"Host": "other.test"}, {"Host": "localhost.test"}, {"Origin": "http://127.0.0.1:1"})
    for route in (*gets, *posts):
        for query in ("", "token=", "token=wrong", "token=%C3%A9"):
            assert client.request(route, posts.get(route), query=query)[0] == 403
        for headers in (*strangers, {"Origin": "null"}):
            assert client.request(route, posts.get(route), headers)[0] == 403
        for headers in ({"Content-Length": "1000000"}, {"Transfer-Encoding": "chunked"}):
            assert client.request(route, None, headers)[0] == 413
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.request("/api/command", {"do": "undo"}, tunnel)[0] == 202


def test_bad_requests_are_refused_and_change_nothing(client, folder):
    for body in (
        "not json",
        {"do": "explode"},
        {"do": "looseness", "value": float("nan")},
        {"do": "search", "text": "a" * 201, "view": VIEW},
        {"do": "search", "text": "ball", "view": VIEW | {"width": 10**6}},
        {"do": "search", "text": "ball", "view": VIEW | {"eye": VIEW["target"]}},
    ):
        assert client.request("/api/command", body)[0] == 400
    assert client.request("/api/command", "", {"Content-Length": "1000000"})[0] == 413
    for route in ("/api/exports/work", "/api/exports/..%2Fballs.ply", "/api/blocks/none", "/LICENSES.txt"):
        assert client.request(route)[0] == 404
    assert "Nothing is selected" in client.do("delete")["notice"]["text"]
    assert "Choose from" in client.do("export", what="scene", format="../x")["notice"]["text"]
    assert client.state()["undo"] is None


def test_searches_replace_add_and_subtract(client):
    assert_array_equal(selected(client.search("red ball")), RED)
    assert_array_equal(selected(client.search(click=pixel_of("blue ball"), mode="add")), [*RED, *BLUE])
    state = client.search("red ball", mode="subtract")
    assert_array_equal(selected(state), BLUE)
    assert names(state) == ["red ball"] and len(state["strip"]) == 2
    assert client.search("green ball", mode="subtract")["notice"]["kind"] == "not-found"
    missing = client.search("teapot")
    assert missing["notice"]["kind"] == "not-found" and len(missing["notice"]["pictures"]) == 1
    assert_array_equal(selected(missing), BLUE)


def test_a_bare_click_is_listed_only_until_the_next_unless_it_is_named(client):
    client.search(click=pixel_of("red ball"))
    state = client.search(click=pixel_of("blue ball"))
    assert names(state) == ["object"]
    client.do("rename", number=state["active"], name="<b>mine</b>")
    assert names(client.search("red ball")) == ["<b>mine</b>", "red ball"]
    assert_array_equal(selected(client.do("activate", number=state["active"])), BLUE)
    assert names(client.do("forget", number=state["active"])) == ["red ball"]


def test_a_search_shows_its_progress_and_keeps_it_when_stopped(path, folder):
    with editor(path, folder, StandIn(gate=threading.Event())) as client:
        client.send("search", view=VIEW, text="red ball")
        assert client.until(lambda state: len(selected(state)))["busy"]["text"] == "red ball"
        state = client.do("stop")
        assert state["objects"][0]["splats"] == len(selected(state)) == pytest.approx(BALL / 2, abs=3)


def test_a_new_click_cuts_the_last_one_short(path, folder):
    with editor(path, folder, StandIn(gate=threading.Event())) as client:
        for name in ("red ball", "green ball", "blue ball"):
            client.send("search", view=VIEW, click=pixel_of(name))
            client.until(lambda state, name=name: np.isin(selected(state), rows_of(name)).any())
        assert np.isin(selected(client.do("stop")), BLUE).all()


@pytest.fixture
def held(path, folder):
    """An editor with the red ball selected, and the gate that holds its searches back."""

    class Held(StandIn):
        def for_scene(self, scene, up):
            return Held(scene, self.gate)

        def steps(self, text, *, until, **request):
            while not self.gate.wait(0.01) and not until():
                pass
            yield from super().steps(text, until=until, **request)

    (gate := threading.Event()).set()
    with editor(path, folder, Held(gate=gate)) as client:
        client.search("red ball")
        gate.clear()
        yield client, gate


def test_what_was_meant_for_a_failed_search_does_not_hit_the_last_object(held):
    client, gate = held
    client.send("search", view=VIEW, text="teapot")
    client.send("search", view=VIEW, text="green ball", mode="add")
    client.send("delete", patch=False)
    client.send("search", view=VIEW, text="blue ball")
    last = client.send("delete", patch=False)
    gate.set()
    state = client.until(lambda state: state["done"] == last)
    assert [(entry["name"], entry["splats"]) for entry in state["objects"]] == [("red ball", BALL)]
    assert_array_equal(np.flatnonzero(state["marks"] == 0), BLUE)


def test_undo_takes_back_a_search_at_once_and_nothing_more(held):
    client, _ = held
    client.send("search", view=VIEW, text="blue ball")
    assert_array_equal(selected(client.do("undo")), RED)


def test_a_search_by_words_is_finished_whatever_follows(held):
    client, gate = held
    client.send("search", view=VIEW, text="blue ball")
    last = client.send("search", view=VIEW, click=pixel_of("green ball"))
    gate.set()
    state = client.until(lambda state: state["done"] == last)
    assert [entry["splats"] for entry in state["objects"]] == [BALL] * 3


@pytest.mark.parametrize("correction", ["brush", "search"])
def test_the_slider_comes_back_after_a_correction_at_another_looseness(client, correction):
    client.search("red ball")
    client.do("looseness", value=0.1)
    if correction == "brush":
        client.do("brush", view=VIEW, points=[pixel_of("blue ball")], radius=5)
    else:
        client.search("blue ball", mode="add")
    assert np.isin(RED, selected(client.do("looseness", value=0.5))).all()


def test_the_exported_list_has_distinct_names_and_no_copies(client, path, folder):
    assert "Select one" in client.do("export", what="list", format="npz")["notice"]["text"]
    client.search("red ball")
    client.do("rename", number=client.search("blue ball")["active"], name="red ball")
    client.do("move", translate=(0, 1, 0), duplicate=True)
    exported(client, "list", "npz")
    listed = b3seg.load_selections(folder / "selection.npz", b3seg.load(path))
    assert [each.name for each in listed] == ["red ball", "red ball 2"]


def test_readings_and_looseness(client):
    client.search("red ball")
    assert len(selected(client.do("smaller"))) == pytest.approx(BALL / 2, abs=3)
    assert "smallest" in client.do("smaller")["notice"]["text"]
    assert_array_equal(selected(client.do("larger")), RED)
    client.do("looseness", value=0.4)
    assert len(selected(client.do("looseness", value=0.1))) == pytest.approx(BALL / 2, abs=3)
    tight = selected(client.state())
    assert_array_equal(selected(client.do("invert")), np.delete(np.arange(client.state()["splats"]), tight))
    client.do("undo")
    assert_array_equal(selected(client.do("undo")), RED)  # the whole slide at once


def test_the_brush_takes_the_surface_or_goes_through(client):
    stroke = {"view": VIEW, "points": [pixel_of("green ball")], "radius": 10}
    surface = selected(client.do("brush", **stroke))
    through = selected(client.do("brush", **stroke, through=True))
    assert len(surface) and np.isin(surface, GREEN).all()
    assert np.isin(surface, through).all() and np.isin(through, GREEN).sum() > 1.5 * len(surface)
    assert len(selected(client.do("brush", **stroke, subtract=True))) == len(through) - len(surface)


def test_the_brush_reaches_only_what_shows(client):
    client.search("green ball")
    stroke = {"points": [pixel_of("green ball")], "radius": 12}
    behind = np.setdiff1d(selected(client.do("brush", view=VIEW | {"shows": "rest"}, **stroke)), GREEN)
    assert len(behind) and (behind >= 3 * BALL).all()


def test_edits_are_those_of_the_python_api_and_outlive_a_restart(path, folder, tmp_path):
    before, scene = path.read_bytes(), b3seg.load(path)

    def own(scene, rows):
        return replace(b3seg.Selection.from_mask(scene, rows), up=np.array(UP, float))

    painted = b3seg.recolor(scene, own(scene, BLUE), "#ffaa00")
    doubled = b3seg.move(painted, own(painted, BLUE), (0, 1, 0), 30, 1.2, duplicate=True)
    final = b3seg.remove(doubled, own(doubled, RED))
    with editor(path, folder) as client:
        client.search("blue ball")
        client.do("recolor", color="#ffaa00")
        client.do("move", translate=(0, 1, 0), rotate=30, scale=1.2, duplicate=True)
        client.search("red ball")
        state = client.do("delete")
        assert names(state) == ["blue ball", "blue ball copy"]
        assert (state["marks"] > 0).sum() == state["splats"] == len(final)
        assert [block["count"] for block in state["blocks"][:3]] == [len(scene), BALL, BALL]
    with editor(path, folder) as client:
        assert_array_equal(client.state()["marks"], state["marks"])
        assert exported(client, "scene") == as_ply(final, tmp_path)
        client.do("activate", number=state["objects"][1]["number"])
        assert exported(client, "object") == as_ply(doubled[-BALL:], tmp_path)
        for _ in range(6):
            client.do("undo")
        assert exported(client, "scene") == as_ply(scene, tmp_path)
        assert client.do("redo")["undo"] == "select"
    assert path.read_bytes() == before


def test_selections_follow_their_splats_through_a_deletion(client, path, tmp_path):
    client.search("red ball")
    client.do("delete", patch=False)
    assert_array_equal(selected(client.search("blue ball")), BLUE)
    assert exported(client, "object") == as_ply(b3seg.load(path)[BLUE], tmp_path)
    assert json.loads(client.request("/api/bounds")[1])["centre"] == pytest.approx((1, 0, 0.4), abs=0.02)
    assert client.do("invert")["objects"][0]["splats"] == client.state()["splats"] - BALL


def test_exports_take_free_names_inside_the_folder(client, path, folder, tmp_path):
    state = client.search("red ball")
    client.do("rename", number=state["active"], name="../Balls")
    assert exported(client, "object") == exported(client, "object")
    assert exported(client, "rest") == as_ply(b3seg.load(path)[BALL:], tmp_path)
    exported(client, "object", "splat")
    exported(client, "list", "npz")
    assert exported(client, "mesh", "glb")[:4] == b"glTF"
    files = {"balls.ply", "balls-2.ply", "rest.ply", "balls.splat", "selection.npz", "balls-mesh.glb", "work"}
    assert {file.name for file in folder.iterdir()} == files
    assert_array_equal(b3seg.Selection.load(folder / "selection.npz", b3seg.load(path)).rows, RED)


def test_given_selections_are_listed_once(path, folder):
    given = [b3seg.Selection.from_mask(b3seg.load(path), rows, "ball") for rows in (RED, GREEN)]
    for _ in range(2):
        with editor(path, folder, selections=given) as client:
            assert names(client.state()) == ["ball", "ball 2"]
            assert_array_equal(selected(client.state()), GREEN)


def test_commands_from_many_pages_at_once_all_count(client):
    client.search("red ball")
    with ThreadPoolExecutor(8) as pool:
        tickets = list(pool.map(lambda _: client.send("invert"), range(16)))
    assert sorted(tickets) == list(range(2, 18))
    assert_array_equal(selected(client.until(lambda state: state["done"] == 17)), RED)


def test_work_that_cannot_be_opened_is_left_as_it_is(path, folder, tmp_path):
    def refused(scene, message):
        before = contents(folder)
        with pytest.raises(b3seg.InputError, match=message), editor(scene, folder):
            pass
        assert contents(folder) == before

    with editor(path, folder) as client:
        client.search("red ball")
        with pytest.raises(b3seg.InputError, match="Another b3seg edit"), editor(path, folder):
            pass
    b3seg.load(path)[1:].save(tmp_path / "other.ply")
    refused(tmp_path / "other.ply", "another scene: balls.ply")
    next(folder.glob("work/*.npz")).write_bytes(b"PK")
    refused(path, "damaged")
    index = folder / "work" / "work.json"
    index.write_text(json.dumps({"version": 2}))
    refused(path, "Upgrade")
    index.write_text("{")
    refused(path, "damaged")


def test_version_1_of_the_saved_work_opens(tmp_path):
    """The fixture was saved by the first release. Every release must pass this as it stands."""
    folder = shutil.copytree(Path(__file__).parent / "fixtures" / "editor-version-1", tmp_path / "copy")
    with editor(folder / "input.ply", folder, up=None) as client:
        state = client.state()
        assert [(entry["name"], entry["splats"]) for entry in state["objects"]] == [
            ("blue ball", 30),
            ("blå kopia", 30),
        ]
        assert state["home"]["up"] == [0, 0, 1] and (state["undo"], state["redo"]) == ("delete", "select")
        assert exported(client, "scene") == (folder / "edited.ply").read_bytes()
        state = client.do("redo")
        assert names(state)[-1] == "green ball" and len(state["strip"]) == 2
        while client.do("undo")["undo"]:
            pass
        assert exported(client, "scene") == as_ply(b3seg.load(folder / "input.ply"), tmp_path)


def test_scenes_of_one_name_each_get_and_find_their_own_folder(path, folder, tmp_path):
    b3seg.load(path)[1:].save(other := tmp_path / "other.ply")
    for scene, expected in [(path, folder), (other, tmp_path / "out-2")] * 2:
        assert folder_for(b3seg.load(scene), folder) == expected
        with editor(scene, expected) as client:
            client.search("red ball")
    shutil.rmtree(folder)
    assert folder_for(b3seg.load(other), folder) == tmp_path / "out-2"


def test_a_folder_that_cannot_be_written_is_refused_at_the_start(path):
    with pytest.raises(b3seg.InputError, match=r"Cannot save work in .* -o"), editor(path, path / "out"):
        pass


@pytest.mark.skipif(sys.platform == "win32", reason="a mapped file cannot be replaced there")
def test_an_input_that_is_written_into_stops_the_work_and_one_that_is_replaced_does_not(path, folder):
    with editor(path, folder) as client:
        client.search("red ball")
        with path.open("r+b") as file:
            file.write(b"ply")
        assert "written to" in client.do("export", what="object", format="ply")["notice"]["text"]
        assert client.request("/api/blocks/original")[0] == 409
    expected = as_ply(b3seg.load(path)[RED], folder)
    with editor(path, folder) as client:
        b3seg.Scene.from_splats(three_balls())[::-1].save(path, overwrite=True)
        assert exported(client, "object") == expected


def test_a_failed_save_changes_nothing(client, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    client.search("red ball")
    monkeypatch.setattr("os.fsync", full)
    state = client.search("blue ball")
    assert "No space left" in state["notice"]["text"]
    assert_array_equal(selected(state), RED)


def test_an_undo_into_a_damaged_step_is_refused(path, folder):
    with editor(path, folder) as client:
        old = client.search(click=pixel_of("red ball"))["objects"][0]["piece"]
        client.search(click=pixel_of("blue ball"))
    (folder / "work" / f"{old}.npz").unlink()
    with editor(path, folder) as client:
        state = client.do("undo")
        assert "damaged or missing" in state["notice"]["text"]
        assert_array_equal(selected(state), BLUE)


def test_files_go_with_the_last_step_that_needs_them(client, folder, monkeypatch):
    monkeypatch.setattr(history, "MOST_STEPS", 1)
    for name in ("red ball", "green ball", "blue ball"):
        client.search(click=pixel_of(name))
    assert len(list(folder.glob("work/*.npz"))) == 2
    assert_array_equal(selected(client.do("undo")), GREEN)


def test_models_that_failed_are_reported_and_tried_again(path, folder):
    class Offline(StandIn):
        online = False

        def load_models(self, text):
            if not self.online:
                raise b3seg.InputError("Cannot download the model.")

    with editor(path, folder, segmenter := Offline()) as client:
        client.until(lambda state: state["models"]["state"] == "failed")
        assert client.search("red ball")["notice"]["text"] == "Cannot download the model."
        segmenter.online = True
        assert_array_equal(selected(client.search("red ball")), RED)


def test_the_opening_view_is_upright_and_faces_the_scene(path, folder):
    with editor(path, folder, up=None, camera=None) as client:
        home = client.state()["home"]
        assert np.dot(home["up"], UP) > 0.99 and home["eye"][2] > 0.5 and np.linalg.norm(home["target"]) < 1.5
        point = json.loads(client.request("/api/pick", {"view": VIEW, "pixel": pixel_of("red ball")})[1])
        assert np.linalg.norm(np.subtract(point, (-1, 0, 0.4))) == pytest.approx(0.33, abs=0.05)
        assert CAMERA.project(np.array(point))[0] == pytest.approx(pixel_of("red ball"))
        client.do("flip")
    with editor(path, folder, up=None, camera=None) as client:
        assert np.dot(client.state()["home"]["up"], UP) < -0.99


def test_the_command_explains_a_missing_page_and_a_taken_port(path, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(bundle, "STATIC", tmp_path)
    assert main(["edit", str(path)]) == 2
    assert "Node.js" in capsys.readouterr().err
    (tmp_path / "index.html").touch()
    with listen(0) as taken:
        assert main(["edit", str(path), "--port", str(taken.getsockname()[1])]) == 2
    assert "--port" in capsys.readouterr().err


@pytest.mark.skipif(
    not bundle.STATIC.is_dir() or sys.platform == "win32", reason="needs the page and SIGTERM"
)
def test_the_command_prints_one_address_and_stops_cleanly(path, tmp_path):
    command = [sys.executable, "-m", "b3seg", "edit", path, "--no-browser", "--mask-model", "no/such/folder"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            client = Client(process.stdout.readline().strip())
            assert client.query.encode() in client.request("/")[1]
            assert client.request("/editor.js")[0] == 200
            client.do("brush", view=VIEW, points=[pixel_of("red ball")], radius=9)
        finally:
            process.terminate()
        assert process.stdout.read() == "" and process.wait() == 0
    assert (tmp_path / "balls-edit" / "work" / "work.json").is_file()


def test_the_browser_gets_an_address_that_leads_to_the_token_once(
    path, folder, tmp_path, monkeypatch, capsys
):
    opened, run = Queue(), Server.serve_forever

    def browse(server):
        try:
            client = Client(opened.get(timeout=60))
            assert client.request("/", query="once=wrong")[0] == 403
            assert client.request("/", headers={"Host": "other.test"})[0] == 403
            with closing(HTTPConnection("127.0.0.1", client.port, timeout=60)) as connection:
                connection.request("GET", f"/?{client.query}")
                assert urljoin(client.url, connection.getresponse().headers["Location"]) == server.url
            assert server.url.split("=")[1] not in client.url and b"works once" in client.request("/")[1]
        finally:
            server.stop()

    def serve(server):
        with ThreadPoolExecutor() as pool:
            browser = pool.submit(browse, server)
            run(server)
            browser.result()

    (tmp_path / "index.html").touch()
    monkeypatch.setattr(bundle, "STATIC", tmp_path)
    monkeypatch.setattr("webbrowser.open", opened.put)
    monkeypatch.setattr(Server, "serve_forever", serve)
    monkeypatch.setitem(vars(b3seg), "Segmenter", lambda scene, **choices: StandIn(scene))
    monkeypatch.setitem(vars(b3seg), "download_models", lambda **choices: [])
    assert main(["edit", str(path), "-o", str(folder)]) == 0
    assert "?token=" in capsys.readouterr().out
