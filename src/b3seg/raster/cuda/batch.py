"""Launches the kernels for a batch of cameras. Tensors go in and out, and stay on the GPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import Tensor
from triton import cdiv

from b3seg.camera import Camera
from b3seg.raster.cuda import layout
from b3seg.raster.cuda.blend import paint, weigh
from b3seg.raster.cuda.gain import gain
from b3seg.raster.cuda.memory import upload
from b3seg.raster.cuda.project import place
from b3seg.raster.cuda.scene import Resident
from b3seg.raster.cuda.tiles import spread
from b3seg.raster.project import lens_of, pose_of

MAX_ITEMS = 1 << 30  # entries, tiles or views x splats in a batch; kernels count them in 32 bits
_LAUNCHING = Lock()  # two threads would compile a kernel twice, and upset Triton's interpreter


@dataclass(frozen=True)
class Tuning:
    """How the work is cut up, in powers of two. Results depend on it only through rounding."""

    tile: int = 8  # pixels along a side
    chunk: int = 16  # splats that a tile blends at once
    warps: int = 1  # to a tile
    block: int = 128  # splats or entries to a program of the other kernels


class Batch:
    """Some rows of a scene, projected and sorted for cameras of any sizes. Making one waits for the GPU once.

    The footprints of all views are sorted by depth, and then their many entries by a short key, the tile.
    """

    def __init__(
        self,
        scene: Resident,
        rows: Tensor,
        cameras: Sequence[Camera],
        tuning: Tuning,
        setback: Tensor | None = None,
    ) -> None:
        self._scene, self._rows, self._cameras, self._tuning = scene, rows, cameras, tuning
        self._across = cdiv(max(camera.width for camera in cameras), tuning.tile)
        self._down = cdiv(max(camera.height for camera in cameras), tuning.tile)
        self._tiles = len(cameras) * self._across * self._down
        self._cells = len(cameras) * cdiv(len(rows), tuning.block)
        self._constants = {"DISCS": bool(scene.splats.are_discs), "TILE": tuning.tile}
        self._numbers = upload([_numbers(camera) for camera in cameras])
        _check_fits(max(self._tiles, len(cameras) * len(rows)))

        self._allocate(0)
        entries = 0
        if self._cells:
            tallies = self._empty(torch.int64, 2, self._cells)
            self._place(tallies, setback, write=False)
            self._ends = tallies[0].cumsum(0)
            placed, entries = tallies.sum(dim=1).tolist()
        if entries:
            _check_fits(entries)
            self._allocate(placed)
            self._place(self._ends, setback, write=True)
            self._lists = self._sorted(entries)
        self._blank = not entries

    @property
    def splats(self) -> Tensor:
        """[M]: which of the rows each footprint shows."""
        return self._owners % max(1, len(self._rows))

    def colours(self) -> Tensor:
        """[M, 3], for a batch of one view."""
        position = self._numbers[0, layout.POSITION.value :][:3]
        return self._scene.colours(self._rows[self.splats], position)

    def image(self, values: Tensor) -> Tensor:
        """[C + 1, H, W]: the footprints' `values` [M, C] blended, then the depth; for a batch of one view."""
        (camera,), channels = self._cameras, values.shape[1]
        image = self._empty(torch.float32, channels + 1, camera.height, camera.width)
        if self._blank:
            image[:-1], image[-1] = 0, torch.inf
        else:
            self._blend(paint, values.float().contiguous(), image, channels)
        return image

    def sums(self, maps: Tensor | None = None) -> Tensor:
        """[V, N, S]: each row's weight in each view, times `maps` [S, H, W] or, if None, times one."""
        own = self._weighed(maps)
        sums = self._empty(torch.float32, len(self._cameras) * len(self._rows), own.shape[1]).zero_()
        sums.index_copy_(0, self._owners.long(), own.float())
        return sums.view(len(self._cameras), len(self._rows), own.shape[1])

    def gains(self, counts: Tensor, weights: Tensor, scale: float) -> Tensor:
        """[V]: see `Rasteriser.gains`."""
        gains = self._empty(torch.float32, self._cells)
        if self._blank:
            gains.zero_()
        else:
            arrays = self._ends, self._owners, self._weighed(None), counts, weights, gains
            _launch(gain, (self._cells,), *arrays, float(scale), *counts.shape, BLOCK=self._tuning.block)
        views = len(self._cameras)
        return gains.view(self._cells // views, views).sum(dim=0, dtype=torch.float64)

    def _empty(self, dtype: torch.dtype, *shape: int) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self._rows.device)

    def _allocate(self, placed: int) -> None:
        width = layout.DISC_FOOTPRINT if self._scene.splats.are_discs else layout.FOOTPRINT
        self._footprints = self._empty(torch.float32, placed, width.value)
        self._boxes = self._empty(torch.int32, placed, layout.BOX.value)
        self._owners = self._empty(torch.int32, placed)

    def _place(self, tallies: Tensor, setback: Tensor | None, write: bool) -> None:
        splats = self._scene.splats
        _launch(
            place,
            (self._cells,),
            *(self._scene.table, self._rows, setback, self._numbers, tallies),
            *(self._footprints, self._boxes, self._owners),
            *(len(splats), len(self._rows), len(self._cameras), self._across, self._down, int(write)),
            ANTIALIASING=float(splats.antialiasing),
            BLOCK=self._tuning.block,
            **self._constants,
        )

    def _sorted(self, count: int) -> tuple[Tensor, Tensor]:
        """`starts` and `entries`, as the blending kernels take them."""
        order = self._footprints[:, layout.DEPTH.value].contiguous().argsort(stable=True)
        ends = self._boxes[:, layout.AREA.value][order].cumsum(0, dtype=torch.int32)
        # A radix sort takes a pass for each byte of its keys.
        kind = torch.int16 if self._tiles < torch.iinfo(torch.int16).max else torch.int32
        keys, entries = self._empty(kind, count), self._empty(torch.int32, count)
        _launch(
            spread,
            (cdiv(count, self._tuning.block),),
            *(order, ends, self._boxes, self._footprints, keys, entries),
            *(len(order), (len(order) - 1).bit_length(), count, self._across, self._down, self._tiles),
            BLOCK=self._tuning.block,
            **self._constants,
        )
        keys, ranks = keys.sort(stable=True)
        tiles = torch.arange(self._tiles + 1, dtype=kind, device=keys.device)
        return torch.searchsorted(keys, tiles, out_int32=True), entries[ranks]

    def _weighed(self, maps: Tensor | None) -> Tensor:
        sums = self._empty(torch.float64, len(self._owners), 1 if maps is None else len(maps)).zero_()
        if sums.numel():
            self._blend(weigh, None if maps is None else maps.float().contiguous(), sums, sums.shape[1])
        return sums

    def _blend(self, kernel: Any, source: Tensor | None, target: Tensor, layers: int) -> None:
        _launch(
            kernel,
            (self._tiles, max(1, cdiv(layers, layout.LAYERS.value))),
            *(*self._lists, self._footprints, self._numbers, source, target),
            *(layers, self._across, self._down),
            CHUNK=self._tuning.chunk,
            num_warps=self._tuning.warps,
            **self._constants,
        )


def _launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **constants: Any) -> None:
    with _LAUNCHING:
        kernel[grid](*arguments, **constants)


def _numbers(camera: Camera) -> list[float]:
    *axes, position = pose_of(camera)
    rounded = position.astype(np.float32)
    return np.concatenate([*axes, rounded, position - rounded, lens_of(camera)]).tolist()


def _check_fits(items: int) -> None:
    if items > MAX_ITEMS:
        raise torch.OutOfMemoryError(f"A batch cannot hold {items:,} items.")
