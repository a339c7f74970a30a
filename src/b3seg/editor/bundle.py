"""Where the page's files are. hatch_build.py makes them from web/ when the package is built."""

from pathlib import Path

from b3seg.errors import InputError

STATIC = Path(__file__).with_name("static")


def check_bundle() -> None:
    if not (STATIC / "index.html").is_file():
        raise InputError(
            "This b3seg was installed without the editor's page, which is built with Node.js. Install "
            "Node.js 18 or newer (https://nodejs.org), and then run this in b3seg's source folder: "
            "pip install --force-reinstall --no-deps ."
        )
