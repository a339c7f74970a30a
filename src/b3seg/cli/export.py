"""How the commands that end in a result folder write it, and what they then say."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import b3seg
from b3seg.cli.output import Output

if TYPE_CHECKING:
    from b3seg.scene import Scene
    from b3seg.selection import Selection


@dataclass(frozen=True)
class Export:
    folder: Path
    overwrite: bool
    inputs: Sequence[Path | None]
    split_edges: bool = False
    format: str = "ply"
    label_column: bool = False

    def check(self, name: str) -> None:
        """Refuse now, and not after the work, a folder that cannot take the result."""
        from b3seg.report import check_result

        check_result(self.folder, [name], **self._choices())

    def write(self, out: Output, scene: "Scene", selection: "Selection", started: float) -> None:
        from b3seg.report import write_result

        cut_out = b3seg.split_edges(scene, selection) if self.split_edges else None
        result = write_result(self.folder, scene, selection, cut_out=cut_out, **self._choices())
        if losses := scene.losses(self.format):
            out.progress(losses)
        count, seconds = int((selection.mask & scene.drawable).sum()), time.perf_counter() - started
        found = {
            "name": selection.name,
            "file": result.objects[0],
            "splats": count,
            "exported_splats": count if cut_out is None else len(cut_out),
            "confidence": float(selection.confidence),
            "views": len(selection.views),
        }
        size = f"{count:,} splats" + ("" if cut_out is None else f" ({len(cut_out):,} with edges split)")
        files = {name: getattr(result, name) for name in ("rest", "labels", "selection", "preview", "report")}
        labelled = {"labelled": result.labelled} if result.labelled else {}
        facts = {"folder": self.folder, "splats": len(scene), "objects": [found], "files": files | labelled}
        out.done(
            {**facts, "losses": losses, "seconds": seconds, "stage_seconds": dict(selection.seconds)},
            f"{selection.name}: {size}, confidence {selection.confidence:.0%}, in {seconds:.1f} s",
            f"  object   {result.objects[0]}",
            *(f"  {name:<8} {files[name]}" for name in ("rest", "preview", "report")),
            *(f"  {name} {path}" for name, path in labelled.items()),
        )

    def _choices(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("format", "label_column", "overwrite", "inputs")}
