"""Every reader and writer, timed beside splat-transform if that and Node 22 are on PATH.

python benchmarks/formats.py [--splats 10000 2000000] [--formats ply spz ...] [--timeout 10]

Each figure comes from a new process that uses the tool's library on a seeded scene of SH degree 3:

- Reading decodes every value of the same cached file. b3seg keeps them all; splat-transform reuses a buffer.
- Writing opens the scene's PLY, encodes it, writes it and syncs it.
- "First" is from starting the process to the end of its first run, so with start-up and imports.
  "Best" is the quickest run alone. A process repeats for two seconds, and at most five times.
- splat-transform is stopped at the timeout, or a little after b3seg's own time if that is longer.
"""

import argparse
import os
import shutil
import struct
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

import b3seg
from b3seg.formats import TARGETS, units

OURS = """
import sys, time, b3seg
while True:
    started = time.perf_counter()
    scene = b3seg.load(sys.argv[1])
    if sys.argv[2:]:
        scene.save(sys.argv[2], format=sys.argv[3], overwrite=True, warn=False)
    elif not scene.sh_rest.flags.writeable:  # still in the file
        scene.sh_rest.copy()
    print(time.perf_counter() - started, flush=True)
    del scene
"""


def scene_of(count: int) -> b3seg.Scene:
    rng = np.random.default_rng(0)
    spreads = [(0, 3, (3,)), (-5, 1, (3,)), (0, 1, (4,)), (0, 3, ()), (0, 0.8, (3,)), (0, 0.05, (3, 15))]
    arrays = (mean + spread * rng.standard_normal((count, *row), np.float32) for mean, spread, row in spreads)
    return b3seg.Scene.from_splats(b3seg.Splats(*arrays))


def write_ksplat(path: Path, scene: b3seg.Scene) -> None:
    """Neither tool writes it: compression level 1, SH degree 2 and one bucket."""
    count = len(scene)
    parts = [
        (scene.means * 32767 / 32 + 32767).astype("<u2"),
        np.hstack([np.exp(scene.log_scales), scene.wxyz]).astype("<f2"),
        units.rgba(scene),
        scene.sh_rest[:, :, :8].reshape(count, 24).astype("<f2"),
    ]
    header = struct.pack("<BB2xIIIIH", 0, 1, 1, 1, count, count, 1).ljust(4096, b"\0")
    section = struct.pack("<IIIIfH2xIIIIH", count, count, count, 1, 64, 12, 0, 0, 1, 0, 2).ljust(1036, b"\0")
    path.write_bytes(header + section + np.hstack([part.view(np.uint8) for part in parts]).tobytes())


def timed(command: list[object], timeout: float) -> tuple[float, float] | None:
    """First and best; None if no run ended in time."""
    started, runs = time.perf_counter(), []
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        (alarm := threading.Timer(timeout, process.kill)).start()
        for line in process.stdout:
            runs.append((time.perf_counter() - started, float(line)))
            if len(runs) == 5 or runs[-1][0] > 2:
                break
        alarm.cancel()
        process.kill()
    if not runs and time.perf_counter() - started < timeout:
        raise SystemExit(f"{command[0]} failed on {command[-1]}")
    return (runs[0][0], min(seconds for _, seconds in runs)) if runs else None


def peer_command() -> list[object] | None:
    if not (node := shutil.which("node")) or not (tool := shutil.which("splat-transform")):
        return None
    package = next(folder for folder in Path(tool).resolve().parents if (folder / "package.json").is_file())
    return [node, Path(__file__).with_name("formats_peer.mjs"), package / "dist" / "index.mjs"]


def row(title: str, ours: list[object], theirs: list[object], timeout: float) -> None:
    first, best = timed([sys.executable, "-c", OURS, *ours], 600)
    cells = [f"{first:.2f}", f"{best:.4f}"]
    if peer := peer_command():
        timeout = max(timeout, round(1.25 * first))
        if other := timed([*peer, *theirs], timeout):
            cells += [
                f"{other[0]:.2f}",
                f"{other[1]:.4f}",
                f"{other[0] / first:.1f}",
                f"{other[1] / best:.1f}",
            ]
        else:
            cells += [f"over {timeout:g}", "", f"over {timeout / first:.1f}", ""]
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--splats", type=int, nargs="+", default=[10_000, 2_000_000])
    parser.add_argument("--formats", nargs="+", choices=[*TARGETS, "ksplat"], default=[*TARGETS, "ksplat"])
    parser.add_argument("--timeout", type=float, default=10, help="seconds for one run of splat-transform")
    options = parser.parse_args()
    columns = ["b3seg first (s)", "best (s)"]
    columns += ["splat-transform first (s)", "best (s)", "Speed-up first", "best"] if peer_command() else []
    with tempfile.TemporaryDirectory() as name:
        folder, source = Path(name), Path(name) / "source.ply"
        for format in options.formats:  # so that no figure includes compiling a kernel
            if format in TARGETS:
                scene_of(70_000).save(source, overwrite=True)  # more than a SOG palette holds
                b3seg.load(source).save(trial := folder / f"{format}{TARGETS[format].ending}", warn=False)
                b3seg.load(trial)
        for count in options.splats:
            print(f"\n| {count:,} splats, {os.cpu_count()} cores | {' | '.join(columns)} |")
            print("|---" * (1 + len(columns)) + "|")
            scene_of(count).save(source, overwrite=True)
            for format in options.formats:
                ending = TARGETS[format].ending if format in TARGETS else ".ksplat"
                ours, theirs = folder / f"ours{ending}", folder / f"theirs{ending}"
                if format in TARGETS:
                    version = 3 if format == "spz" else 4
                    row(f"write {format}", [source, ours, format], [source, theirs, version], options.timeout)
                else:
                    write_ksplat(ours, b3seg.load(source))
                row(f"read {format} ({ours.stat().st_size / 1e6:.1f} MB)", [ours], [ours], options.timeout)
                for path in (ours, theirs, *folder.glob(".b3seg-*")):
                    path.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
