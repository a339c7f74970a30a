"""Write a result folder, and give the facts that a program wants about it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import b3seg

if TYPE_CHECKING:
    from b3seg.scene import Scene
    from b3seg.selection import Selection


def export(
    folder: Path, scene: Scene, selections: Sequence[Selection], *, split_edges: bool, **choices: Any
) -> dict[str, Any]:
    """`choices` are those of `write_result`."""
    from b3seg.report import exportable, write_result
    from b3seg.upward import up_of

    others = [each.others for each in selections]
    selections = exportable(scene, selections)
    up = up_of(scene, selections[0], None)
    # Each goes in as a copy, which takes with it any arrays that were made for the whole scene.
    boxes = [box_facts(scene, replace(each, up=up)) for each in selections]
    cut_outs = [b3seg.split_edges(scene, replace(each)) for each in selections] if split_edges else None
    result = write_result(folder, scene, selections, cut_out=cut_outs, **choices)
    objects = [
        {
            "name": each.name,
            "label": index + 1,
            "file": result.objects[index],
            "splats": len(each.rows),
            "exported_splats": len(cut_outs[index] if cut_outs else each.rows),
            "confidence": float(each.confidence),
            "views": len(each.views),
            "others": others[index],
            **boxes[index],
        }
        for index, each in enumerate(selections)
    ]
    files = {name: path for name, path in vars(result).items() if isinstance(path, Path)}
    return {"folder": folder, "splats": len(scene), "objects": objects, "files": files}


def box_facts(scene: Scene, selection: Selection) -> dict[str, Any]:
    box = {name: array.tolist() for name, array in vars(b3seg.oriented_box(scene, selection)).items()}
    return {"centre": box["centre"], "box": box}
