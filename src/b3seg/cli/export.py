"""How the commands that end in a result folder write it, and what they then say."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from b3seg.cli import options as o
from b3seg.cli.groups import Common
from b3seg.export import export

if TYPE_CHECKING:
    from b3seg.scene import Scene
    from b3seg.selection import Selection


@dataclass(frozen=True)
class ResultOptions:
    common: Common
    split_edges: o.SplitEdges = False
    format: o.Format = "ply"
    label_column: o.LabelColumn = False


@dataclass(frozen=True)
class Written:
    """A result, for a program and for a person."""

    facts: dict[str, Any]
    lines: list[str]


@dataclass(frozen=True)
class Export:
    folder: Path
    options: ResultOptions
    inputs: Sequence[Path | None]
    started: float = field(default_factory=time.perf_counter)

    def check(self, names: Sequence[str]) -> None:
        """Refuse now, and not after the work, a folder that cannot take the result."""
        from b3seg.report import check_result

        check_result(self.folder, names, **self._choices())

    def write(self, scene: "Scene", selections: Sequence["Selection"]) -> Written:
        split = self.options.split_edges
        facts = export(self.folder, scene, selections, split_edges=split, **self._choices())
        if losses := scene.losses(self.options.format):
            self.options.common.out.progress(losses)
        facts |= {
            "losses": losses,
            "seconds": time.perf_counter() - self.started,
            "stage_seconds": dict(selections[0].seconds),
        }
        return Written(facts, _summary(facts, split))

    def _choices(self) -> dict[str, Any]:
        own = {name: getattr(self.options, name) for name in ("format", "label_column")}
        return own | {"overwrite": self.options.common.overwrite, "inputs": self.inputs}


def _summary(facts: dict[str, Any], split: bool) -> list[str]:
    def size(found: dict[str, Any]) -> str:
        pieces = f" ({found['exported_splats']:,} with edges split)" if split else ""
        return f"{found['name']}: {found['splats']:,} splats{pieces}, confidence {found['confidence']:.0%}"

    objects, took = facts["objects"], f"in {facts['seconds']:.1f} s"
    if len(objects) == 1:
        lines = [f"{size(objects[0])}, {took}", f"  object   {objects[0]['file']}"]
    else:
        lines = [f"{len(objects)} objects {took}"]
        lines += [f"  {found['label']:<8} {found['file']}  ({size(found)})" for found in objects]
    shown = ("rest", "preview", "report", "labelled")
    lines += [f"  {name:<8} {path}" for name, path in facts["files"].items() if name in shown]
    return lines + [
        others_seen(each["name"], each["others"], "cut out") for each in objects if each["others"]
    ]


def others_seen(name: str, count: int, verb: str) -> str:
    seen = f"{count} other matches were" if count > 1 else "1 other match was"
    return f'About {seen} seen for "{name}". Add --all to {verb} each one.'
