from dataclasses import dataclass

import typer

from b3seg.cli.groups import CameraOptions, ModelOptions, grouped


@dataclass
class Nested:
    camera: CameraOptions
    models: ModelOptions
    times: int = 1


def test_nested_groups_become_options_and_are_put_back_together():
    app, calls = typer.Typer(), []

    @app.command()
    @grouped
    def command(name: str, nested: Nested, loud: bool = False) -> None:
        calls.append((name, nested.camera.read().up, nested.models.read()["max_views"], nested.times, loud))

    app(["mug", "--up", "z", "--max-views", "3", "--loud"], standalone_mode=False)
    assert calls == [("mug", (0, 0, 1), 3, 1, True)]
