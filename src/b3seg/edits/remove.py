"""Take an object out of a scene, and leave no sign that it was there."""

from dataclasses import dataclass, field

import numpy as np

from b3seg.arrays import Bools, Floats, Ints
from b3seg.camera import unit
from b3seg.edits.removal.chart import chart_of
from b3seg.edits.removal.damage import damage_of
from b3seg.edits.removal.ghost import ghosts
from b3seg.edits.removal.patch import Patch, patch_of
from b3seg.edits.removal.site import Site, sites
from b3seg.edits.removal.support import owners, supports
from b3seg.edits.target import selected_rows
from b3seg.ground import guess_up
from b3seg.scene import Scene
from b3seg.selection import Selection
from b3seg.splats import ARRAYS, SH_C0, Splats


def remove(scene: Splats, selection: Selection, *, patch: bool = True) -> Scene:
    """The scene without an object and its leftovers: the kept rows in order, then any new ones.

    Args:
        patch: Also fill the hole that the object leaves in the surfaces beside it, and lift its shadow.
    """
    rows = selected_rows(scene, selection)
    changes = _Changes(Scene.from_splats(scene), selection.mask.copy())
    up = guess_up(scene) if selection.up is None else unit(selection.up)
    step = len(scene) // 10_000 + 1
    centre = np.median(scene.means[np.append(step * np.flatnonzero(scene.drawable[::step]), rows[0])], axis=0)
    subtracted = selection.corrections < 0
    for site in sites(scene, rows, selection.mask):
        surfaces = supports(site, up, centre - site.ball.centre)
        owner = owners(surfaces, site.around.means)
        spared = subtracted[site.rows]
        ghost = ghosts(site, surfaces, owner) & ~spared
        changes.gone[site.rows[ghost]] = True
        for number in range(len(surfaces) if patch else 0):
            chart = chart_of(site, surfaces, number, owner, ~ghost & ~(spared & (owner < 0)))
            if damage := damage_of(chart):
                changes.add(site, patch_of(site, chart, damage))
    return changes.applied()


@dataclass(eq=False)
class _Changes:
    scene: Scene
    gone: Bools
    tints: list[tuple[Ints, Floats]] = field(default_factory=list)  # rows and their new `sh_dc`
    added: list[tuple[Ints, dict[str, Floats]]] = field(default_factory=list)  # parents and new values

    def add(self, site: Site, patch: Patch) -> None:
        scene, centre, radius = self.scene, site.ball.centre, site.ball.radius
        self.gone[site.rows[patch.dropped]] = True
        tinted, parents, typical = (site.rows[rows] for rows in (patch.tinted, patch.parents, patch.typical))
        self.tints.append((tinted, _tinted(scene.sh_dc[tinted], patch.tints)))
        copies = {
            "means": centre + radius * patch.copies,
            "sh_dc": _tinted(scene.sh_dc[parents], patch.copy_tints),
        }
        self.added.append((parents, copies))

        backing = {name: getattr(patch.backing, name) for name in ARRAYS}
        backing["means"] = centre + radius * backing["means"]
        backing["log_scales"] = backing["log_scales"] + np.log(radius)
        if scene.are_discs:
            backing["log_scales"][:, 2] = scene.log_scales[typical[0], 2]
        backing["sh_rest"] = np.nan_to_num(scene[typical].sh_rest, posinf=0, neginf=0).mean(
            axis=0, dtype=float
        )
        self.added.append((np.full(len(patch.backing), typical[0]), backing))

    def applied(self) -> Scene:
        scene = self.scene
        for rows, sh_dc in self.tints:
            scene = scene.with_values(rows, sh_dc=sh_dc)
        for parents, values in self.added:
            scene = scene.with_copies(parents, **values)
        return scene[np.concatenate([~self.gone, np.ones(len(scene) - len(self.gone), bool)])]


def _tinted(sh_dc: Floats, tints: Floats) -> Floats:
    """A colour below black is drawn as black, so a lighter one starts from there."""
    return np.where(tints > 0.01, np.maximum(sh_dc, -0.5 / SH_C0), sh_dc) + tints / SH_C0
