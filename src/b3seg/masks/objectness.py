"""How much a mask looks like one whole object, whatever it is called."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from b3seg.arrays import Bools, Bytes, Floats
from b3seg.belief import Shot
from b3seg.camera import perpendicular
from b3seg.geometry import Ball
from b3seg.lazy import lazy
from b3seg.masks import shapes
from b3seg.vision.cue import STRIDE, Masks

BACKDROP = (0.5, 0.5, 0.5)


@dataclass(frozen=True, eq=False)
class Relief:
    """A shot's picture, with depth and coverage on the grid of SAM's masks."""

    shot: Shot
    image: Bytes
    depth: Floats
    alpha: Floats

    @classmethod
    def of(cls, shot: Shot) -> "Relief":
        picture = shot.frame.picture()
        depth = picture.depth[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE].copy()
        return cls(shot, picture.pixels(BACKDROP), depth, shapes.shrunk(picture.alpha, STRIDE))

    def ball_of(self, mask: Bools) -> Ball | None:
        """The ball that fills the box of a mask on the same grid. None over empty space."""
        depths = self.depth[mask & np.isfinite(self.depth)]
        if not len(depths):
            return None
        z = float(np.quantile(depths, 0.35))  # things stand in front of their background
        camera, (x0, y0, x1, y1) = self.shot.camera, shapes.box_of(mask, STRIDE)
        half = max((x1 - x0) / camera.fx, (y1 - y0) / camera.fy) / 2
        return Ball(camera.unproject(((x0 + x1) / 2, (y0 + y1) / 2), z), half * z)

    @lazy
    def offsets(self) -> Floats:
        """[h, w, 3]: from the camera to each cell; NaN over empty space."""
        camera, cells = (
            self.shot.camera,
            (np.moveaxis(np.indices(self.depth.shape)[::-1], 0, -1) + 0.5) * STRIDE,
        )
        depth = np.where(np.isfinite(self.depth), self.depth, np.nan)
        return camera.unproject(cells, depth) - camera.position

    def wall(self, up: Floats) -> Bools:
        """The cells of the bare wall, if one fills much of the picture, runs out of it and closes it off."""
        solid, found = np.isfinite(self.depth), np.zeros(self.depth.shape, bool)
        if solid.mean() < 0.3:
            return found
        east, turns = perpendicular(up), np.linspace(0, np.pi, 60, endpoint=False)[:, None]
        normals = np.cos(turns) * east + np.sin(turns) * np.cross(up, east)
        gaps = (
            normals
            @ self.offsets[solid].T
            / (2 * STRIDE * np.median(self.depth[solid]) / self.shot.camera.fx)
        )
        steps = (gaps[:, ::3] - np.median(gaps[:, ::9], axis=1, keepdims=True) + 50).clip(0, 99).astype(int)
        counts = np.array([np.bincount(row, minlength=100)[1:-1] for row in steps])
        turn, step = np.unravel_index((counts[:, 1:] + counts[:, :-1]).argmax(), (len(counts), 97))
        plane = np.median(gaps[turn, ::9]) - 48 + step
        beyond = (gaps[turn] - plane) * np.sign(plane)
        found[solid] = np.abs(beyond) < 1.5
        colours = self.image[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE].astype(np.float32) + 10
        shades = np.log(colours / np.median(colours[found], axis=0)) if found.any() else 0 * colours
        found &= (np.abs(shades.mean(axis=2)) < 0.35) & (np.ptp(shades, axis=2) < 0.15)
        hides_all = np.count_nonzero(beyond > 6) < 0.25 * found.sum()  # unlike the plain side of a thing
        return found & (found.mean() > 0.1 and shapes.edge_share(found) > 0.04 and hides_all)

    def ground(self, up: Floats, masks: Bools) -> Floats:
        """[M]: the share of each mask that lies in the level surface which fills most of the picture."""
        camera, solid = self.shot.camera, np.isfinite(self.depth)
        if not solid.any():
            return np.zeros(len(masks))
        cell = STRIDE * np.median(self.depth[solid]) / camera.fx
        heights = self.offsets[solid] @ up / cell
        heights -= np.median(heights)
        counts, edges = np.histogram(heights, 200, (-100, 100))
        counts = ndimage.uniform_filter1d(counts.astype(float), 3) * 3
        if counts.max() < 0.15 * len(heights):
            return np.zeros(len(masks))
        gaps = np.abs(heights - edges[counts.argmax()] - 0.5)
        areas = masks.sum(axis=(1, 2))
        return (masks[:, solid] & (gaps < 0.035 * np.sqrt(areas)[:, None])).sum(axis=1) / areas

    def silhouettes(self, things: Sequence[tuple[Ball, Floats]]) -> Bools:
        """Rough masks of the first clumps of splats that are in plain sight and of a fair size."""
        camera, side, found = self.shot.camera, len(self.depth), []
        for ball, points in things:
            pixel, z = camera.project(ball.centre)
            if z <= camera.near or np.abs(pixel / camera.width - 0.5).max() > 0.5:
                continue
            if not 0.05 < ball.radius * camera.fx / z / camera.width < 0.8:
                continue
            pixels, z = camera.project(points)
            x, y = (pixels / STRIDE).clip(0, side - 1).astype(int).T
            shown = z < self.depth[y, x] + 0.7 * ball.radius
            if shown.mean() > 0.4:
                dots = np.zeros((side, side), bool)
                dots[y[shown], x[shown]] = True
                width = 1 + 2 * int(max(1, 0.06 * np.ptp(x), 0.06 * np.ptp(y)))
                found.append(ndimage.minimum_filter(ndimage.maximum_filter(dots, width), width))
                if len(found) == 24:
                    break
        return np.array(found, bool).reshape(-1, side, side)


def objectness(masks: Masks, relief: Relief, silhouettes: Bools, up: Floats, whole: bool = True) -> Floats:
    """[M] log-odds. The weights are a rounded softmax regression; docs/method.md says on what."""
    small = masks.logits > 0
    area = small.mean(axis=(1, 2))
    outlines = (small & ~ndimage.minimum_filter(small, 3, axes=(1, 2))).sum(axis=(1, 2)) / np.sqrt(2) + 1
    blur = (
        (np.abs(masks.logits) < 1).sum(axis=(1, 2)) + 1
    ) / outlines  # unlike stability, fair to thin things
    drawn = (
        8 * masks.quality
        + 3 * masks.stability
        - 1.4 * np.log(blur)
        + 0.7 * shapes.overlaps(small, small).sum(axis=1)  # other readings nearly agree
        + 10 * (small * relief.alpha).mean(axis=(1, 2)) / area  # not empty space
        - 4 * relief.ground(up, small)
        - 12 * np.sqrt([shapes.edge_share(mask) for mask in small])
    )
    complete = (
        0.6 * np.log(area)
        + 0.9 * np.log(small.any(axis=1).mean(axis=1) * small.any(axis=2).mean(axis=1))  # wings count too
        + 0.5 * np.log1p(shapes.nested(small).sum(axis=0))  # other readings are its parts
        + 2.5 * shapes.overlaps(small, silhouettes).max(axis=1, initial=0)
    )
    if whole:
        return drawn + complete
    has_owner = (shapes.nested(small) & (area > 2 * area[:, None]) & (masks.finish > 0.8)).any(axis=1)
    return drawn + 0.3 * complete + 2.5 * has_owner


def scattered(masks: Masks) -> Floats:
    """[M] log-odds against the masks that are in several pieces, where one object is wanted."""
    return np.array([5 * (1 - shapes.pieces(mask, 1)[0].sum() / mask.sum()) for mask in masks.logits > 0])


def laden(masks: Masks, relief: Relief, up: Floats) -> Floats:
    """[M] from 0 to 1: whether each mask is another, as well drawn, plus something that rests on that."""
    heights = relief.offsets @ up
    small = (masks.logits > 0) & np.isfinite(heights)
    areas, found = small.sum(axis=(1, 2)), np.zeros(len(masks))
    for bare, full in np.argwhere(shapes.nested(small, 1.1) & (areas[:, None] > 0.25 * areas)):
        load = heights[small[full] & ~small[bare]]
        if np.median(load) > np.quantile(heights[small[bare]], 0.3):
            found[full] = max(found[full], 1 - (masks.finish[full] - masks.finish[bare] - 0.05) / 0.05)
    return found.clip(0, 1)
