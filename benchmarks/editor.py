"""How long a click in the editor takes, and how much it sends. Drawing in the browser is left out.

python benchmarks/editor.py [--scenes patio flat] [--unit SECONDS]

Each labelled object is clicked as in `b3seg eval --setting click`, through the editor's own HTTP routes. The
first click on a scene is a warm-up. The finished selection has also been saved.
"""

import argparse
import json
import os
import struct
import tempfile
import threading
import time
import urllib.request
from contextlib import closing
from pathlib import Path

import numpy as np

import b3seg
from b3seg.editor.server import Server, listen
from b3seg.editor.session import Session
from b3seg.evaluate import Benchmark, measure_unit

SCENES = Path(os.environ.get("B3SEG_DATA", "../shared/data")) / "scenes"


class Page:
    def __init__(self, url: str) -> None:
        self._url, self._revision = url, 0
        self._open = urllib.request.build_opener(urllib.request.ProxyHandler({})).open

    def send(self, **command: object) -> int:
        with self._open(self._url.replace("/?", "/api/command?"), json.dumps(command).encode()) as answer:
            return json.load(answer)["ticket"]

    def news(self) -> tuple[dict, int]:
        """The next state, and its size in bytes if it brought marks."""
        with self._open(f"{self._url.replace('/?', '/api/state?')}&after={self._revision}") as answer:
            frame = answer.read()
        end = 4 + struct.unpack_from("<I", frame)[0]
        state = json.loads(frame[4:end])
        self._revision = state["revision"]
        return state, len(frame) * (end < len(frame))

    def do(self, **command: object) -> tuple[float, float, int]:
        """Seconds to the first marks and to the end, and the largest update."""
        start, first, largest = time.perf_counter(), np.nan, 0
        ticket, state = self.send(**command), {"done": 0}
        while state["done"] < ticket:
            state, size = self.news()
            if size and not largest:
                first = time.perf_counter() - start
            largest = max(largest, size)
        if state["notice"] and state["notice"]["ticket"] == ticket:
            print(f"  {state['notice']['text']}")
        return first, time.perf_counter() - start, largest


def click_on(benchmark: Benchmark, prompt: str, up: np.ndarray) -> dict[str, object]:
    """The benchmark's camera as the page would send it: upright, with square pixels."""
    request = benchmark.request(prompt, "click")
    camera, (pixel,) = request["camera"], request["clicks"]
    eye, reach = camera.position, np.linalg.norm(benchmark.scene.means[::100] - camera.position, axis=1)
    target, fov = eye + np.median(reach) * camera.forward, np.degrees(2 * np.arctan(camera.cx / camera.fx))
    size = {"width": camera.width, "height": camera.height}
    point = camera.unproject(pixel, np.median(reach))
    click = b3seg.Camera.look_at(eye, target, up, fov_degrees=fov, **size).project(point)[0]
    view = {"eye": eye.tolist(), "target": target.tolist(), "up": up.tolist(), "fov": fov, **size}
    return {"do": "search", "view": view, "click": click.tolist()}


def measure(page: Page, benchmark: Benchmark, unit: float, most: int | None) -> None:
    while (state := page.news()[0])["models"]["state"] not in ("ready", "failed"):
        pass
    up, rows = np.array(state["home"]["up"]), []
    print("| Click on | First tint, U | Finished, U | Largest update, kB |\n|---|--:|--:|--:|")
    for prompt in (benchmark.prompts[0], *benchmark.prompts[:most]):
        first, finished, size = page.do(**click_on(benchmark, prompt, up))
        rows.append((prompt, first / unit, finished / unit, size / 1e3))
        page.do(do="deselect")
    del rows[0]
    rows.append(("Median", *np.median([row[1:] for row in rows], axis=0)))
    for name, first, finished, size in rows:
        print(f"| {name} | {first:.2f} | {finished:.2f} | {size:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scenes", nargs="+", default=["patio", "flat"])
    parser.add_argument("--unit", type=float, help="U in seconds; measured if absent")
    parser.add_argument("--objects", type=int, help="click only on the first few")
    arguments = parser.parse_args()
    unit = arguments.unit or measure_unit()
    for name in arguments.scenes:
        benchmark = Benchmark.open(SCENES / name)
        scene = benchmark.scene
        print(f"\n{name}: {len(scene):,} splats, U = {unit:.2f} s\n")
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(Session(scene, b3seg.Segmenter(scene), Path(folder))) as session,
            listen(0) as listener,
        ):
            server = Server(session, listener)
            thread = threading.Thread(target=server.serve_forever)
            thread.start()
            try:
                measure(Page(server.url), benchmark, unit, arguments.objects)
            finally:
                server.stop()
                thread.join()


if __name__ == "__main__":
    main()
