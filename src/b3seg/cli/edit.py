"""`b3seg edit`: the editor in the browser."""

from contextlib import closing
from pathlib import Path
from threading import Thread
from typing import Annotated

from typer import Option

import b3seg
from b3seg.cli import options as o
from b3seg.cli.groups import CameraOptions, ModelOptions, grouped
from b3seg.cli.output import Output
from b3seg.editor.bundle import check_bundle


@grouped
def edit(
    scene: o.SceneFile,
    camera: CameraOptions,
    models: ModelOptions,
    selection: Annotated[
        Path | None, o.option(help="A selection.npz whose objects to list.", metavar="FILE")
    ] = None,
    output: Annotated[
        Path | None,
        o.option(
            "--output", "-o", help="For the saved work and exports; by default ./SCENE-edit.", metavar="DIR"
        ),
    ] = None,
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="By default, any free one.", show_default=False)
    ] = 0,
    no_browser: Annotated[bool, o.flag("--no-browser", help="Only print the address.")] = False,
    level: o.Level = None,
    as_json: o.AsJson = False,
    quiet: o.Quiet = False,
) -> None:
    """Select, correct, edit and export objects in the browser. Work is saved as you go.

    \bExamples:
    b3seg edit room.ply
    b3seg edit room.ply --selection bear/selection.npz
    b3seg edit room.ply --port 8080 --no-browser
    """
    import webbrowser

    check_bundle()
    from b3seg.editor.server import Server, listen
    from b3seg.editor.session import Session
    from b3seg.editor.storage import folder_for

    out, viewpoint, choices = Output(as_json, quiet), camera.read(), models.read()
    usual = Path(f"{scene.resolve().stem.removesuffix('.compressed')}-edit")
    with listen(port) as listener:
        splats = b3seg.load(scene, level=level)
        out.progress(f"Opening {len(splats):,} splats")
        folder = output or folder_for(splats, usual)
        if not output and folder != usual and usual.exists():
            out.progress(f"{usual} belongs to another scene of this name, and is left as it is")
        session = Session(
            splats,
            b3seg.Segmenter(splats, up=viewpoint.up, **choices),
            folder,
            selections=b3seg.load_selections(selection, splats) if selection else (),
            up=viewpoint.up,
            camera=viewpoint.camera(splats),
            seed=models.seed,
        )
        with closing(session):
            server = Server(session, listener)
            out.progress(
                f"Work is saved in {folder.absolute()} as you go. Press Ctrl-C to stop. The editor is at"
            )
            if as_json:
                out.done({"url": server.url, "folder": folder})
            else:
                print(server.url, flush=True)
            if not no_browser:  # a browser in a terminal does not return
                Thread(target=webbrowser.open, args=[server.single_use_url], daemon=True).start()
            server.serve_forever()
