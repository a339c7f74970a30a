"""`b3seg segment` and `b3seg demo`."""

import itertools
import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context

import b3seg
from b3seg.cli import options as o
from b3seg.cli.export import Export, ResultOptions, Written
from b3seg.cli.groups import POINTING, CameraOptions, Common, ModelOptions, Pointing, grouped
from b3seg.cli.job import Job, give_up, read_prompt
from b3seg.cli.masks import MaskFolder
from b3seg.errors import InputError, NotFound
from b3seg.settings import UNNAMED

_DEMO = "b3seg-demo"


@grouped
def segment(
    scene: o.SceneFile,
    prompts: Annotated[
        list[str] | None, Argument(metavar="PROMPT...", help="For each object, a few words in quotes.")
    ] = None,
    *,
    output: Annotated[
        Path | None, o.option("--output", "-o", help="By default, named after the objects.", metavar="DIR")
    ] = None,
    every: Annotated[bool, o.flag("--all", help="Cut out every instance, each to its own file.")] = False,
    take: Annotated[
        Literal["smaller", "larger"] | None, o.option(help="Take the next smaller or larger reading.")
    ] = None,
    result: ResultOptions,
    pointing: Pointing,
    masks: Annotated[
        Path | None,
        o.option(help="Your own PNGs, named after the views of --cameras.", metavar="DIR", panel=POINTING),
    ] = None,
    camera: CameraOptions,
    models: ModelOptions,
) -> None:
    """Cut objects out of a scene.

    Writes each object, rest.ply, labels.npy, selection.npz, preview.png and report.html.

    \bExamples:
    b3seg segment room.ply "stuffed bear" -o bear/
    b3seg segment room.ply "mug" "apple" --cameras cameras.json --view start
    b3seg segment patio.sog "red chair" --all
    b3seg segment room.ply --cameras cameras.json --click 412,230
    b3seg segment room.ply --cameras cameras.json --masks masks/
    """
    texts = [read_prompt(prompt) for prompt in prompts or ()]
    ways = bool(texts) + pointing.given + (masks is not None)
    if not ways:
        raise InputError('Say what to cut out: a prompt such as "red mug", or --click, --box or --mask.')
    if ways > 1:
        raise InputError("Give exactly one of: prompts; clicks, a box or both; a mask; a folder of masks.")
    if every and not texts:
        raise InputError(
            '--all finds every instance of what some words name. Give a prompt, such as "chair".'
        )
    if take and (every or masks or len(texts) > 1):
        raise InputError("--take is for one object, from one prompt or click. Leave it out.")
    viewpoint = camera.read()
    if camera.size and not viewpoint.given:
        raise InputError("--size is in a camera's pixels. Name it with --cameras, or type it in with --eye.")
    request = {**pointing.read(viewpoint), "seed": models.seed}
    own_masks = None if masks is None else _mask_folder(masks, camera)
    job = Job(texts, request, models.read(), viewpoint, every, take, own_masks)

    from b3seg.report import file_stems

    folder = output or Path(file_stems([" ".join(texts) or UNNAMED])[0])
    inputs = [scene, camera.cameras, pointing.mask, *(job.masks.cameras if job.masks else ())]
    _cut_out(scene, job, Export(folder, result, inputs))


def demo(
    context: Context,
    prompt: Annotated[
        str | None, Argument(metavar="PROMPT", help="Another object on the table to cut out.")
    ] = None,
    output: Annotated[
        Path | None,
        o.option("--output", "-o", help="By default b3seg-demo, or the next free name.", metavar="DIR"),
    ] = None,
    overwrite: o.Overwrite = False,
    as_json: o.AsJson = False,
    quiet: o.Quiet = False,
    preset: o.PresetName = "default",
    device: o.DeviceName = "auto",
    seed: o.Seed = 0,
) -> None:
    """Make a small table-top scene and cut an object out of it.

    The models download on first use; nothing else does.

    \bExamples:
    b3seg demo
    b3seg demo "mug" -o mug/
    """
    from PIL import Image

    from b3seg.demo import PROMPT, tabletop
    from b3seg.report import check_result
    from b3seg.report.staging import Destination

    common = Common(None, overwrite, as_json, quiet)
    out, text = common.out, PROMPT if prompt is None else read_prompt(prompt, context.args)
    folder = output or (Path(_DEMO) if overwrite else _free_name(_DEMO))
    scene, picture = folder / "scene.ply", folder / "scene.png"
    check_result(folder, [text], overwrite=overwrite)
    with Destination(folder, [scene.name, picture.name], overwrite).staged() as draft:
        out.progress("Making the scene")
        table = tabletop()
        b3seg.Scene.from_splats(table.splats).save(draft / scene.name)
        pixels = b3seg.Rasteriser(table.splats).frame(table.camera).picture().pixels()
        Image.fromarray(pixels).save(draft / picture.name)
    out.progress(f"The scene is {scene}, pictured in {picture}")
    job = Job([text], {"camera": table.camera, "seed": seed}, o.choices(context))
    _cut_out(scene, job, Export(folder, ResultOptions(common), [scene]))


def _mask_folder(folder: Path, camera: CameraOptions) -> MaskFolder:
    if camera.cameras is None or camera.view or camera.size:
        raise InputError("--masks goes by the names of the views. Give --cameras, and no --view or --size.")
    return MaskFolder.open(folder, b3seg.load_cameras(camera.cameras))


def _free_name(name: str) -> Path:
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return Path(next(name for name in names if not os.path.lexists(name)))


def _cut_out(path: Path, job: Job, export: Export) -> None:
    common, out = export.options.common, export.options.common.out
    export.check(job.names)
    scene = job.open(path, common.level)
    found, missing = job.run(scene, out)
    written = export.write(scene, found) if found else Written({}, [])
    if not missing:
        return out.done(written.facts, *written.lines)
    if not common.as_json:
        out.done({}, *written.lines)
    names = {"missing": [name for name, _ in missing]} if len(job.texts) > 1 else {}
    message = "\n".join([*(str(error) for _, error in missing), *job.quoting_hint])
    closest = [picture for _, error in missing for picture in error.closest]
    give_up(NotFound(message, closest), export.folder, export.inputs, out, **names, **written.facts)
