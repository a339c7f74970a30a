"""The CPU rasteriser: project, list by tile, blend. Results do not depend on the thread count."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from b3seg import threads
from b3seg.arrays import Bools, Floats, Ints
from b3seg.camera import Camera
from b3seg.raster import blend, discs, gain, project, tiles
from b3seg.raster.constants import DILATION, DISC_FLOOR, TILE
from b3seg.raster.frame import Frame, Picture
from b3seg.splats import Splats

MAX_ENTRIES = 1 << 24  # tile entries held at once; past it, a picture is made in bands


class Rasteriser:
    """Splats made ready to draw. Per-splat arrays going in or out are indexed like `rows`.

    Another device overrides `frame`, `visibilities` and `gains`.
    """

    def __init__(self, splats: Splats) -> None:
        self.splats = splats
        self.rows: Ints = np.arange(len(splats), dtype=np.int32)
        self.means: Floats = np.require(splats.means, np.float32, ("C", "W", "A"))
        self.opacities = splats.opacities
        self.shapes = np.empty((len(splats), 8), np.float32)
        self.areas = np.empty(len(splats), np.float32)  # product of the two largest standard deviations
        self.reach = np.empty(len(splats), np.float32)  # radius of the visible part; -1 if there is none
        # The two axes of each disc, one standard deviation long; none unless the splats are discs.
        self.axes = np.empty((len(splats), 2 * splats.are_discs, 3), np.float32)
        threads.run(self._prepare, threads.slices(len(splats)))

    @classmethod
    def of(cls, splats: Splats) -> Rasteriser:
        """One per set of splats, which lives as long as they do."""
        if (key := f"_{cls.__name__.lower()}") not in vars(splats):
            vars(splats)[key] = cls(splats)
        return vars(splats)[key]

    def _prepare(self, part: slice) -> None:
        with np.errstate(over="ignore"):
            scales = np.exp(self.splats.log_scales[part])
        wxyz = np.require(self.splats.wxyz[part], np.float32, ("C", "W", "A"))
        outputs = self.shapes[part], self.areas[part], self.reach[part], self.axes[part]
        project.shape(scales, wxyz, self.opacities[part], *outputs)

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, rows: Ints) -> Rasteriser:
        part = copy.copy(self)
        for name in ("rows", "means", "opacities", "shapes", "areas", "reach", "axes"):
            setattr(part, name, getattr(self, name).take(rows, axis=0))
        return part

    def around(self, centre: Floats, radius: float) -> Rasteriser:
        """The splats in a ball."""
        point = np.array(centre, np.float64)

        def near(part: slice) -> Ints:
            return project.near(self.means[part], self.reach[part], point, float(radius), part.start)

        return self.subset(np.concatenate(threads.run(near, threads.slices(len(self)))))

    def within(self, camera: Camera) -> Rasteriser:
        """The splats that may show in a camera's picture."""
        return self.subset(self.in_view(camera))

    def in_view(self, camera: Camera) -> Ints:
        pose, lens = project.pose_of(camera), project.lens_of(camera)
        widening = DISC_FLOOR if self.splats.are_discs else float(self.splats.antialiasing) or DILATION

        def cull(part: slice) -> Ints:
            return project.cull(self.means[part], self.reach[part], pose, lens, widening, part.start)

        return np.concatenate(threads.run(cull, threads.slices(len(self))))

    def frame(self, camera: Camera, setback: Floats | None = None) -> Frame:
        """Project and sort. `setback` [N] sorts each splat as if it lay that much deeper."""
        return CpuFrame(self, camera, setback)

    def visibilities(self, cameras: Sequence[Camera]) -> Floats:
        """[V, N]: `Frame.visibility` for each camera."""
        return np.array(threads.run(lambda camera: self.frame(camera).visibility(), cameras))

    def gains(self, cameras: Sequence[Camera], counts: Floats, weights: Floats, scale: float = 1) -> Floats:
        """[V]: each camera's EIG, given the splats' pseudo-counts [N, K] and what each matters [N].

        A pixel counts as `scale` observations.
        """
        given = np.ascontiguousarray(counts, np.float64), np.ascontiguousarray(weights, np.float64)

        def of(camera: Camera) -> float:
            return gain.total_gain(*given, self.frame(camera).visibility(), float(scale))

        return np.array(threads.run(of, cameras))


@dataclass(frozen=True)
class _Band:
    """Sorted entries of a rectangle of tiles."""

    top: int
    left: int
    starts: Ints  # [rows, across + 1]
    entries: Ints


class CpuFrame(Frame):
    def __init__(self, raster: Rasteriser, camera: Camera, setback: Floats | None = None) -> None:
        super().__init__(camera)
        self._raster = raster
        self._pose, lens = project.pose_of(camera), project.lens_of(camera)
        flat, antialiasing = raster.splats.are_discs, float(raster.splats.antialiasing)
        self._rows = raster.in_view(camera)
        self._parts = threads.slices(len(self._rows))
        self._footprints = np.empty((len(self._rows), project.FOOTPRINT), np.float32)
        self._boxes = np.empty((len(self._rows), 4), np.int16)
        self._tilts = np.empty((len(self._rows), discs.TILT), np.float32) if flat else None

        def place(part: slice) -> Ints:
            inputs = self._rows[part], raster.means, raster.shapes
            outputs = self._footprints[part], self._boxes[part]
            if self._tilts is None:
                project.project(*inputs, self._pose, lens, antialiasing, *outputs)
            else:
                discs.project(*inputs, raster.axes, self._pose, lens, *outputs, self._tilts[part])
            if setback is not None:
                self._footprints[part, project.DEPTH] += setback[self._rows[part]]
            return tiles.count(self._boxes[part], -(-camera.width // TILE), -(-camera.height // TILE))

        self._counts = np.stack(threads.run(place, self._parts), axis=-1)  # [down, across, parts]
        self._windows = list(_windows(self._counts.sum(axis=2)))
        self._whole = self._band(*self._windows[0]) if len(self._windows) == 1 else None

    def picture(self, values: Floats | Bools | None = None) -> Picture:
        splats, rows = self._raster.splats, self._raster.rows[self._rows]
        columns = np.ones((len(rows), 4 if values is None else 5), np.float32)
        if values is not None:
            columns[:, 4] = values[self._rows]
        threads.run(
            lambda p: project.shade(
                rows[p], splats.means, splats.sh_dc, splats.sh_rest, self._pose, columns[p]
            ),
            self._parts,
        )
        return Picture.of(self._run(columns, None)[0])

    def blend(self, values: Floats | Bools) -> Floats:
        columns = values.take(self._rows, axis=0).astype(np.float32, order="C")
        image, _ = self._run(columns[:, None] if values.ndim == 1 else columns, None)
        return image[0] if values.ndim == 1 else np.moveaxis(image[:-1], 0, -1)

    def _sums(self, maps: Floats | Bools) -> Floats:
        return self._run(None, np.array(maps, np.float32, order="C"))[1]

    def _run(self, values: Floats | None, maps: Floats | None) -> tuple[Floats, Floats]:
        size = self.camera.height, self.camera.width
        values = np.empty((0, 0), np.float32) if values is None else values
        maps = np.empty((0, *size), np.float32) if maps is None else maps
        image = np.empty((values.shape[1] + 1, *size), np.float32)
        totals = np.zeros((len(self._raster), len(maps)), np.float32)

        def add(band: _Band) -> None:
            sums = np.zeros((len(band.entries), len(maps)), np.float32)
            shared = band.entries, self._footprints, self._boxes, self._tilts, values, maps, image, sums
            jobs = [(band.top + y, band.left, starts, *shared) for y, starts in enumerate(band.starts)]
            threads.run(lambda job: blend.blend_row(*job), jobs)
            blend.gather(band.entries, sums, self._rows, totals)

        for window in self._windows:
            add(self._whole or self._band(*window))
        return image, totals

    def _band(self, rows: slice, columns: slice) -> _Band:
        counts, corner = self._counts[rows, columns], (rows.start, columns.start)
        ends = counts.cumsum().reshape(counts.shape)
        cursors = ends - counts
        starts = np.hstack([cursors[:, :, 0], ends[:, -1:, -1]])
        entries = np.empty(ends[-1, -1, -1], np.int64)

        def fill(index: int) -> None:
            part = self._parts[index]
            own = cursors[:, :, index].copy()
            tiles.fill(self._boxes[part], self._footprints[part], part.start, *corner, own, entries)

        def sort(row: Ints) -> None:
            for start, end in pairwise(row.tolist()):
                entries[start:end].sort()

        threads.run(fill, range(len(self._parts)))
        threads.run(sort, starts)
        return _Band(*corner, starts, entries)


def _windows(counts: Ints) -> Iterator[tuple[slice, slice]]:
    """Cut tiles [down, across], in reading order, into rectangles of one tile or `MAX_ENTRIES` at most."""
    down, across = counts.shape
    if counts.sum() > MAX_ENTRIES:
        fullest = int(counts.sum(axis=1).max())
        down = max(1, MAX_ENTRIES // fullest)
        if fullest > MAX_ENTRIES:
            across = max(1, MAX_ENTRIES // int(counts.max()))
    for top in range(0, counts.shape[0], down):
        for left in range(0, counts.shape[1], across):
            yield slice(top, top + down), slice(left, left + across)
