"""`b3seg batch`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option
from typer.core import TyperCommand

from b3seg import devices
from b3seg.batch.job import Recipe, Row
from b3seg.cli import options as o
from b3seg.cli.arguments import names_scene, split_arguments
from b3seg.cli.export import ResultOptions
from b3seg.cli.groups import ModelOptions, grouped
from b3seg.cli.job import read_prompt
from b3seg.cli.output import Output
from b3seg.errors import InputError

if TYPE_CHECKING:
    from b3seg.batch.run import Batch, Runner

_RAY = "On Ray"
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")


class BatchCommand(TyperCommand):
    """Lets --ray stand alone, which Typer does not."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        filled = list(args)
        for index, (word, following) in enumerate(zip(args, [*args[1:], "-"], strict=False)):
            if word == "--ray" and (
                following.startswith("-") or _names_table(following) or names_scene(following)
            ):
                filled[index] = "--ray=local"
        return super().parse_args(ctx, filled)


@grouped
def batch(
    arguments: Annotated[
        list[str],
        Argument(
            metavar="TABLE | SCENES PROMPTS", help="A CSV table, or scenes and patterns and then prompts."
        ),
    ],
    *,
    output: Annotated[Path, o.option("--output", "-o", help="The folder for all results.", metavar="DIR")],
    prompts: Annotated[
        list[str] | None,
        o.option("--prompt", help="A prompt; every argument is then a scene. Repeatable.", metavar="TEXT"),
    ] = None,
    every: Annotated[bool, o.flag("--all", help="Cut out every instance, unless the row says no.")] = False,
    no_rest: Annotated[
        bool, o.flag("--no-rest", help="Leave out each job's rest.ply, to save space.")
    ] = False,
    result: ResultOptions,
    up: o.Up = None,
    ray: Annotated[
        str | None,
        o.option(
            "--ray",
            help="A cluster's HOST:PORT or auto; alone, this machine.",
            metavar="[ADDRESS]",
            panel=_RAY,
        ),
    ] = None,
    workers: Annotated[
        int | None,
        Option(min=1, max=10_000, metavar="N", help="By default, as many as fit.", rich_help_panel=_RAY),
    ] = None,
    cores: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Of each worker; by default about 4.", rich_help_panel=_RAY),
    ] = None,
    models: ModelOptions,
) -> None:
    """Cut objects out of many scenes.

    A table has the columns scene and prompt, and may have cameras, view and all.

    Each job gets a folder as from segment, and is listed in results.csv and index.html.

    Running it again does only what is missing or changed; --overwrite does everything again.

    \bExamples:
    b3seg batch jobs.csv -o out/
    b3seg batch "scans/*.ply" "mug" "red chair" -o out/
    b3seg batch jobs.csv -o out/ --ray head-node:6379
    """
    from b3seg.batch.run import run_batch
    from b3seg.batch.store import Store

    started, common, out = time.perf_counter(), result.common, result.common.out
    runner = _runner(ray, workers, cores, models.device)
    models.context.params.pop("device")  # `read` would check it, but on Ray this machine needs no GPU
    shape = result.split_edges, result.format, result.label_column, not no_rest
    recipe = Recipe(models.read(), models.device, models.seed, o.read_up(up), common.level, *shape)
    rows, tables = _rows(arguments, prompts or [], every, out)
    done = run_batch(rows, recipe, Store(output, common.overwrite), runner, out.progress, tables)
    _conclude(done, output, time.perf_counter() - started, out)


def _runner(address: str | None, workers: int | None, cores: int | None, device: str) -> "Runner":
    from b3seg.batch import actors, cluster, local

    if address is not None:
        cluster.check_address(address)
        return actors.OnRay(address, workers, cores).run
    if workers or cores:
        raise InputError("--workers and --cores are for Ray. Add --ray, or leave them out.")
    devices.check(device)
    return local.in_process


def _rows(arguments: list[str], prompts: list[str], every: bool, out: Output) -> tuple[list[Row], list[Path]]:
    """With the table that they come from, if any."""
    from b3seg.batch.table import read_table

    first = arguments[0]
    if len(arguments) == 1 and not prompts and (_names_table(first) or not names_scene(first)):
        return read_table(Path(first), out.progress, every), [Path(first)]
    if _names_table(first):
        raise InputError(f"{first} is a table, which has its own scenes and prompts. Give it alone.")
    scenes, given = (arguments, prompts) if prompts else split_arguments(arguments)
    if not (texts := [" ".join(read_prompt(text).split()) for text in given]):
        raise InputError('Say what to cut out, after the scenes: b3seg batch "*.ply" "red mug" -o out/')
    out.progress("Prompts: " + ", ".join(f'"{text}"' for text in texts))
    return [Row(scene, text, every=every) for scene in scenes for text in texts], []


def _names_table(text: str) -> bool:
    return text.lower().endswith(_TABLES)


def _conclude(done: "Batch", folder: Path, seconds: float, out: Output) -> None:
    from b3seg.batch import summary
    from b3seg.batch.store import INDEX, RESULTS

    counts, files = summary.counts(done.outcomes), {"results": folder / RESULTS, "index": folder / INDEX}
    del counts["pending"]
    jobs = [
        summary.facts(job, outcome)
        | {"objects": [each | {"file": folder / job.name / each["file"]} for each in outcome.objects]}
        for job, outcome in done.outcomes.items()
    ]
    facts = {
        "folder": folder,
        "files": files,
        "counts": counts,
        "ran": done.ran,
        "seconds": seconds,
        "jobs": jobs,
    }
    tally = ", ".join(f"{count:,} {summary.WORDS[status]}" for status, count in counts.items() if count)
    lines = [
        f"{tally}; {done.ran:,} run in {seconds:.1f} s",
        *(f"  {n:<8} {path}" for n, path in files.items()),
    ]
    failures = [job for job in jobs if job["status"] == "error"] or [j for j in jobs if j["status"] != "done"]
    if not failures:
        return out.done(facts, *lines)
    if not out.as_json:
        out.done({}, *lines)
    message = f"{tally}; see {files['results']}. The first: {failures[0]['message']}"
    out.failed("error" if counts["error"] else "not-found", message, **facts)
    raise Exit(2 if counts["error"] else 3)
