"""The list of commands, and how each way of ending becomes a message and an exit status."""

import atexit
import io
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated, NoReturn

import typer

from b3seg.cli import batch, benchmark, convert, edit, edits, info, look, models, refine, segment, sequence
from b3seg.cli.output import Output
from b3seg.explain import explained

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["--help", "-h"]})
app.command()(segment.segment)
app.command(context_settings={"allow_extra_args": True})(segment.demo)  # to explain a prompt without quotes
app.command()(refine.refine)
app.command()(edit.edit)
for handler in (edits.remove, edits.recolor, edits.move, edits.mesh, look.render):
    app.command(context_settings={"allow_extra_args": True})(handler)
app.command(cls=batch.BatchCommand)(batch.batch)
app.command()(sequence.sequence)
app.command()(info.info)
app.command()(convert.convert)
app.command("eval")(benchmark.evaluate)
app.command()(models.download_models)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"b3seg {version('b3seg')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", metavar="", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Cut an object out of a 3D Gaussian Splatting scene with a few words or a click.

    \bExamples:
    b3seg demo
    b3seg segment room.ply "stuffed bear" -o bear/

    Exit status: 0 done, 2 bad input or usage, 3 object not found.
    """


def run() -> NoReturn:
    """The program. It ends without waiting for a model that is still loading, or for torch's teardown."""
    status = main()
    atexit._run_exitfuncs()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):  # a closed pipe
            stream.flush()
    os._exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a legacy code page lacks most characters
    out = Output(as_json="--json" in arguments)  # not from the parser, whose own errors need it
    with _stoppable() as signals:
        try:
            status = typer.main.get_command(app).main(arguments or ["--help"], "b3seg", standalone_mode=False)
        except BaseException as error:
            # After a signal any error will do: compiled code and imports dress KeyboardInterrupt as others.
            if not signals:
                out.failed("error", _explain(error))
                return 2
            status = 130
    if signals and status:
        out.failed("interrupted", "Interrupted.")
        return 128 + signals[0]
    return status or 0


def _explain(error: BaseException) -> str:
    """The message for an error that the user can mend. A bug is raised again, to keep its traceback."""
    if isinstance(error, typer.TyperException):
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "b3seg"
        return f"{error.format_message().rstrip('.')}. See {command} --help."
    if (message := explained(error)) is not None:
        return message
    raise error


@contextmanager
def _stoppable() -> Iterator[list[int]]:
    """Make SIGTERM unwind as Ctrl-C does, so that drafts are removed. Yields the signals received."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
