"""A small scene, a segmenter that knows its labels, and a running editor. No model is loaded."""

import json
import struct
import threading
import zlib
from contextlib import closing, contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from unittest import mock
from urllib.parse import urlsplit

import numpy as np

import b3seg
from b3seg.editor.server import Server, listen
from b3seg.editor.session import Session
from b3seg.splats import SH_C0

BALLS = {"red ball": (-1, 0, 0.4), "green ball": (0, 0.2, 0.4), "blue ball": (1, 0, 0.4)}
BALL, FLOOR = 300, 900
UP = (0, 0, 1)
CAMERA = b3seg.Camera.look_at((0, -4, 2.2), (0, 0, 0.3), UP, fov_degrees=50, width=320, height=240)
VIEW = {"eye": (0, -4, 2.2), "target": (0, 0, 0.3), "up": UP, "fov": 50, "width": 320, "height": 240}


def three_balls():
    """Balls on a floor, whose rows come last. The splats are oblong and turned, and have strong SH."""
    rng = np.random.default_rng(0)
    turns = np.arange(BALL) * np.pi * (3 - 5**0.5)
    heights = np.linspace(-1, 1, BALL)
    shell = np.stack([np.cos(turns), np.sin(turns), 0 * turns], 1) * np.sqrt(1 - heights**2)[:, None]
    shell[:, 2] = heights
    floor = np.mgrid[-1.8:1.8:30j, -1.8:1.8:30j, 0:1].reshape(3, -1).T
    means = np.concatenate([*(0.33 * shell + centre for centre in BALLS.values()), floor])
    means += rng.normal(0, 0.002, means.shape)
    colours = np.repeat([*(0.15 + 0.55 * np.eye(3)), (0.45, 0.45, 0.45)], [BALL] * 3 + [FLOOR], axis=0)
    scales, wxyz = np.tile([0.06, 0.035, 0.02], (len(means), 1)), rng.normal(size=(len(means), 4))
    scales[-FLOOR:], wxyz[-FLOOR:] = (0.09, 0.09, 0.005), (1, 0, 0, 0)
    sh_rest = rng.normal(0, 0.06, (len(means), 3, 15))
    columns = means, np.log(scales), wxyz, np.full(len(means), 3), (colours - 0.5) / SH_C0, sh_rest
    return b3seg.Splats(*(column.astype(np.float32) for column in columns))


def rows_of(name):
    return np.arange(BALL) + BALL * list(BALLS).index(name)


def pixel_of(name, camera=CAMERA):
    return camera.project(np.array(BALLS[name], float))[0].tolist()


class StandIn:
    """Finds the balls where they first stood: the top half of one, and all of it once `gate` is set."""

    settings = b3seg.Settings()

    def __init__(self, scene=None, gate=None):
        self.scene, self.gate = scene, gate or threading.Event()
        if gate is None:
            self.gate.set()

    def for_scene(self, scene, up):
        return StandIn(scene, self.gate)

    def load_models(self, text):
        pass

    prepare = load_models

    def steps(self, text, *, clicks, box, camera, seed, within, until):
        name = text
        if text is None:
            point = clicks[0] if clicks else np.reshape(box, (2, 2)).mean(axis=0)
            name = min(BALLS, key=lambda ball: np.linalg.norm(np.subtract(pixel_of(ball, camera), point)))
        if name not in BALLS:
            raise b3seg.NotFound(f'Found no "{name}".', [(np.zeros((8, 8, 3), np.uint8), 0.1)])
        offsets = self.scene.means - BALLS[name]
        ball = np.linalg.norm(offsets, axis=1) < 0.36
        small = camera.fitted(64)
        picture = b3seg.Rasteriser.of(self.scene).frame(small).picture(ball)
        views = (b3seg.View(small, True, 0.0, 0.0, picture.pixels(), picture.values > 0.5),)
        top = b3seg.Selection.from_mask(self.scene, ball & (offsets[:, 2] > 0), name)
        yield replace(top, views=views)
        while not self.gate.wait(0.01):
            if until():
                return
        whole = b3seg.Selection.from_mask(self.scene, ball, name)
        doubt = np.where(offsets[whole.rows, 2] > 0, 1, 0.6).astype(np.float32)
        marks = replace(whole.marks, probability=doubt)
        yield replace(
            whole, marks=marks, views=(*views, replace(views[0], used=False)), rivals=(lambda: top,)
        )


class Client:
    """Talks to the editor as its page does."""

    def __init__(self, url, single_use_url=None):
        self.url, self.single_use_url, parts = url, single_use_url, urlsplit(url)
        self.port, self.query = parts.port, parts.query

    def request(self, path, body=None, headers=(), query=None):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            target = f"{path}?{self.query if query is None else query}"
            body = json.dumps(body) if isinstance(body, dict) else body
            connection.request("GET" if body is None else "POST", target, body, dict(headers))
            response = connection.getresponse()
            return response.status, response.read()

    def state(self, after=0):
        _, frame = self.request("/api/state", query=f"{self.query}&after={after}")
        end = 4 + struct.unpack_from("<I", frame)[0]
        marks = np.frombuffer(zlib.decompress(frame[end:]), np.uint8) if frame[end:] else None
        return {**json.loads(frame[4:end]), "marks": marks, "bytes": len(frame)}

    def until(self, condition):
        state = self.state()
        while not condition(state):
            self.state(state["revision"])
            state = self.state()
        return state

    def send(self, do, **fields):
        status, answer = self.request("/api/command", {"do": do, **fields})
        assert status == 202, answer
        return json.loads(answer)["ticket"]

    def do(self, do, **fields):
        """The state once a command is done, with a notice only if it is that command's."""
        ticket = self.send(do, **fields)
        state = self.until(lambda state: state["done"] >= ticket)
        return state | {
            "notice": state["notice"] if (state["notice"] or {}).get("ticket") == ticket else None
        }

    def search(self, text=None, **fields):
        return self.do("search", view=VIEW, text=text, **fields)


@contextmanager
def serving(session):
    with closing(session), listen(0) as listener:
        server = Server(session, listener)
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        try:
            yield Client(server.url, server.single_use_url)
        finally:
            server.stop()
            thread.join()


@contextmanager
def editor(path, folder, segmenter=None, **options):
    options = {"up": UP, "camera": CAMERA} | options
    with (
        mock.patch.object(b3seg, "download_models", create=True),
        serving(Session(b3seg.load(path), segmenter or StandIn(), folder, **options)) as client,
    ):
        yield client


def saved_scene(folder):
    """With a column that tells each row's number."""
    scene = b3seg.Scene.from_splats(three_balls())
    scene.with_column("number", np.arange(len(scene))).save(folder / "balls.ply")
    return folder / "balls.ply"


def selected(state):
    return np.flatnonzero(state["marks"] >= 128)
