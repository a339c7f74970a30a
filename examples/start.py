"""What the examples share: their arguments, and a new folder to write in."""

import argparse
from pathlib import Path

import b3seg
from b3seg.demo import tabletop


def start(name: str, *prompts: str) -> tuple[Path, b3seg.Scene, list[str]]:
    """A new folder, and the scene and prompts of the command line: by default the demo scene and these."""
    parser = argparse.ArgumentParser()
    parser.add_argument("scene", nargs="?", help="a splat file; by default the demo scene")
    parser.add_argument("prompts", nargs="*", default=list(prompts), help="what to look for, each in quotes")
    parser.add_argument("-o", "--output", type=Path, default=Path(name), help=f"by default {name}")
    given = parser.parse_args()
    if given.output.exists():
        parser.error(f"{given.output} exists. Delete it, or name a new folder with -o.")
    try:
        scene = b3seg.load(given.scene) if given.scene else b3seg.Scene.from_splats(tabletop().splats)
    except b3seg.InputError as error:
        parser.error(str(error))
    given.output.mkdir(parents=True)
    print(f"Writing in {given.output}")
    return given.output, scene, given.prompts
