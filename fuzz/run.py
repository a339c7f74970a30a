"""Fuzz a parser with atheris: python fuzz/run.py PARSER [-max_total_time=600] [other libFuzzer options]

Anything but a usable result or an InputError is a finding, and so is a run past 5 s or 1 GB. The corpus and
the findings go to build/fuzz/PARSER/. Give a finding's path after PARSER to run it again.
"""

import contextlib
import os
import pkgutil
import shutil
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import atheris

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = "1"

from mutate import mutate
from parsers import PARSERS

import b3seg
import b3seg.formats


def instrument() -> None:
    """Every plain function and method of the formats. Numba's kernels must keep their own bytecode."""
    for found in pkgutil.walk_packages(b3seg.formats.__path__, "b3seg.formats."):
        module = import_module(found.name)
        owned = [item for item in vars(module).values() if getattr(item, "__module__", None) == found.name]
        methods = [item for owner in owned if isinstance(owner, type) for item in vars(owner).values()]
        for function in owned + methods:
            if isinstance(function, type(instrument)) and function.__code__.co_filename == module.__file__:
                atheris.instrument_func(function)


def use_scene(path: Path) -> None:
    scene = b3seg.load(path)
    assert len(scene.drawable) == len(scene.sh_rest) == len(scene) and scene.fingerprint
    copy = path.with_name("copy.out")
    scene.save(copy, format="ply")
    assert b3seg.load(copy).fingerprint == scene.fingerprint


def use_cameras(path: Path) -> None:
    for camera in b3seg.load_cameras(path).values():
        assert camera.width > 0 and camera.fx > 0


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in PARSERS:
        raise SystemExit(f"{__doc__}\nPARSER is one of: {', '.join(PARSERS)}")
    name, options = sys.argv[1], sys.argv[2:]
    parser, home = PARSERS[name], Path(__file__).parents[1] / "build" / "fuzz" / name
    (corpus := home / "corpus").mkdir(parents=True, exist_ok=True)
    scratch = home / "scratch"
    os.fsync = lambda _: None  # it would take most of the time
    warnings.simplefilter("error")  # such as NumPy's, on overflow
    warnings.simplefilter("ignore", UserWarning)

    def test(data: bytes) -> None:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        with contextlib.suppress(b3seg.InputError):
            (use_cameras if parser.cameras else use_scene)(parser.write(data, scratch))

    with tempfile.TemporaryDirectory() as folder:
        for number, seed in enumerate(parser.seeds(Path(folder))):
            (corpus / f"seed-{number}").write_bytes(seed)
            (trial := Path(folder) / f"trial-{number}" / scratch.name).mkdir(
                parents=True
            )  # a seed may name it
            # A seed must open. This also compiles the kernels before the clock starts.
            (use_cameras if parser.cameras else use_scene)(parser.write(seed, trial))
    instrument()
    limits = ["-timeout=5", "-rss_limit_mb=1024", f"-artifact_prefix={home}/"]
    inputs = [] if any(not option.startswith("-") for option in options) else [str(corpus)]
    atheris.Setup([sys.argv[0], *limits, *options, *inputs], test, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
