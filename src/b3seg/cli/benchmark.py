"""`b3seg eval`."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument

from b3seg.cli import options as o
from b3seg.cli.groups import Common, ModelOptions, grouped
from b3seg.cli.output import strict_json

if TYPE_CHECKING:
    from b3seg.evaluate import Evaluation
    from b3seg.report.staging import Destination

_RESULTS, _SHEET, _MASKS = "results.json", "contact-sheet.png", "masks"
_PREDICTED = ".predicted"  # in the folder of masks, which otherwise looks like one of true masks


@grouped
def evaluate(
    folder: Annotated[
        Path,
        Argument(metavar="DIR", help="A scene with cameras.json and masks/, or one of LERF-Mask or 3D-OVS."),
    ],
    *,
    scene: Annotated[
        Path | None,
        o.option(help="A scene file or a trainer's output folder, if not DIR's own.", metavar="PATH"),
    ] = None,
    setting: Annotated[
        Literal["start", "alone", "box", "click"],
        o.option(help="What is given: text and the start view, text alone, a box, or a click."),
    ] = "start",
    prompt: Annotated[
        list[str] | None, o.option(help="Only this prompt. Repeatable.", metavar="TEXT")
    ] = None,
    output: Annotated[
        Path | None,
        o.option("--output", "-o", help="Where to write the scores, masks and pictures.", metavar="DIR"),
    ] = None,
    common: Common,
    models: ModelOptions,
) -> None:
    """Measure accuracy and time on a labelled scene.

    \bExamples:
    b3seg eval scenes/sofa -o results/
    b3seg eval scenes/patio --setting box --prompt "skull" --json
    b3seg eval lerf_mask/teatime --scene output/teatime -o results/
    """
    from b3seg.evaluate import evaluate
    from b3seg.report.staging import Destination

    out, choices, prompts = common.out, models.read(), prompt or ()
    summary = output and Destination(output, [_RESULTS, _SHEET], common.overwrite, [scene])
    views: Mapping[str, Destination] = {}
    if summary:
        summary.check()
        views = _mask_folders(folder, summary.folder / _MASKS, prompts, common)
    evaluation = evaluate(
        folder,
        setting=setting,
        scene=scene,
        level=common.level,
        prompts=prompts,
        seed=models.seed,
        progress=out.progress,
        **choices,
    )
    header, rows = evaluation.table()
    out.table(rows, header)
    if summary:
        _write(evaluation, summary, views)
        out.progress(f"Wrote the results in {output}")
    else:
        out.progress("Add -o DIR for the masks and a contact sheet of these results.")
    out.done(evaluation.as_dict())


def _mask_folders(
    benchmark: Path, root: Path, prompts: Sequence[str], common: Common
) -> dict[str, "Destination"]:
    """Each view's checked folder. A mask takes the file name of its true mask, as scoring scripts expect."""
    from b3seg.evaluate.layout import has_own_layout, read_layout
    from b3seg.report.staging import Destination

    files, folders = read_layout(benchmark).mask_files, {}
    true_root = next(path.parents[1] for views in files.values() for path in views.values())
    foreign = (root.parent / "cameras.json").exists() and not (root / _PREDICTED).exists()
    if has_own_layout(root.parent) or (root.exists() and (foreign or root.samefile(true_root))):
        common.out.progress(f"{root} is a benchmark's folder of true masks, so no masks will be written.")
        return {}
    for view in dict.fromkeys(view for views in files.values() for view in views):
        truths = {prompt: views[view] for prompt, views in files.items() if view in views}
        names = [path.name for prompt, path in truths.items() if prompt in prompts or not prompts]
        # An earlier run's masks of other prompts would be scored as this one's.
        earlier = [path.name for path in truths.values()]
        folders[view] = Destination(root / view, names, common.overwrite, list(truths.values()), earlier)
        folders[view].check()
    return folders


def _write(evaluation: "Evaluation", summary: "Destination", views: Mapping[str, "Destination"]) -> None:
    """Nothing moves into place until every file is written. The folders then do in turn, the summary last."""
    from PIL import Image

    with ExitStack() as stack:
        draft = stack.enter_context(summary.staged())
        (draft / _RESULTS).write_text(strict_json(evaluation.as_dict(), indent=2) + "\n", encoding="utf-8")
        evaluation.contact_sheet().save(draft / _SHEET)
        for view, destination in views.items():
            draft = stack.enter_context(destination.staged())
            for trial in evaluation.trials:
                if scored := trial.score.views.get(view):
                    name = evaluation.benchmark.mask_files[trial.prompt][view].name
                    Image.fromarray(scored.rendered).convert("L").save(draft / name)
    if views and (summary.folder / "cameras.json").exists():
        (summary.folder / _MASKS / _PREDICTED).touch()
