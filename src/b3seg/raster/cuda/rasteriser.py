"""`Rasteriser` and `Frame` on the GPU, with NumPy arrays going in and out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from b3seg.arrays import Bools, Floats, Ints
from b3seg.camera import Camera
from b3seg.devices import memory_explained
from b3seg.raster.cpu import Rasteriser
from b3seg.raster.cuda.batch import Batch, Tuning
from b3seg.raster.cuda.memory import download, upload
from b3seg.raster.cuda.scene import Resident
from b3seg.raster.frame import Frame, Picture
from b3seg.splats import Splats


class CudaRasteriser(Rasteriser):
    """It shares the CPU rasteriser's arrays, which the search reads, and picks its subsets from them."""

    tuning = Tuning()

    def __init__(self, splats: Splats) -> None:
        vars(self).update(vars(Rasteriser.of(splats)))
        self._scene = Resident(splats)

    @cached_property
    def _index(self) -> Tensor:
        return upload(self.rows, np.int32)

    def subset(self, rows: Ints) -> Rasteriser:
        part = super().subset(rows)
        vars(part).pop("_index", None)
        return part

    def batch(self, cameras: Sequence[Camera], setback: Floats | None = None) -> Batch:
        shift = None if setback is None else upload(np.broadcast_to(setback, len(self)))
        return Batch(self._scene, self._index, cameras, self.tuning, shift)

    def frame(self, camera: Camera, setback: Floats | None = None) -> Frame:
        return CudaFrame(self, camera, setback)

    @memory_explained()
    def visibilities(self, cameras: Sequence[Camera]) -> Floats:
        return self._in_batches(cameras, lambda batch: batch.sums()[..., 0])

    @memory_explained()
    def gains(self, cameras: Sequence[Camera], counts: Floats, weights: Floats, scale: float = 1) -> Floats:
        _check_rows(self, counts, weights)
        arrays = upload(counts), upload(weights)
        return self._in_batches(cameras, lambda batch: batch.gains(*arrays, scale))

    def _in_batches(self, cameras: Sequence[Camera], work: Callable[[Batch], Tensor]) -> Floats:
        """All the cameras at once; or half as many at a time, whenever memory runs out."""
        results, size = list[Any](), len(cameras)
        while cameras:
            try:
                results.extend(download(work(self.batch(cameras[:size]))))
                cameras = cameras[size:]
            except torch.OutOfMemoryError:
                if not (size := min(size, len(cameras)) // 2):
                    raise
        return np.array(results)


class CudaFrame(Frame):
    @memory_explained()
    def __init__(self, raster: CudaRasteriser, camera: Camera, setback: Floats | None) -> None:
        super().__init__(camera)
        self._raster, self._batch = raster, raster.batch([camera], setback)

    @memory_explained()
    def picture(self, values: Floats | Bools | None = None) -> Picture:
        colours = self._batch.colours()
        columns = [colours, colours.new_ones(len(colours), 1)]
        columns += [] if values is None else [self._shown(values)]
        return Picture.of(download(self._batch.image(torch.cat(columns, dim=1))))

    @memory_explained()
    def blend(self, values: Floats | Bools) -> Floats:
        image = download(self._batch.image(self._shown(values))[:-1])
        return image[0] if values.ndim == 1 else np.moveaxis(image, 0, -1)

    @memory_explained()
    def visibility(self) -> Floats:
        return download(self._batch.sums()[0, :, 0])

    @memory_explained()
    def _sums(self, maps: Floats | Bools) -> Floats:
        return download(self._batch.sums(upload(maps, bool if maps.dtype == bool else np.float32))[0])

    def _shown(self, values: Floats | Bools) -> Tensor:
        """[M, C]: the footprints' share of per-splat values."""
        _check_rows(self._raster, values)
        return upload(values[:, None] if values.ndim == 1 else values)[self._batch.splats]


def _check_rows(raster: Rasteriser, *arrays: Floats | Bools) -> None:
    """A read past an array's end would spoil the GPU for the rest of the process."""
    if any(len(array) != len(raster) for array in arrays):
        raise IndexError(f"Per-splat arrays must have {len(raster)} rows.")
