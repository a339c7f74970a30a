"""The solid that is left when all that some pictures see through is carved out of a block."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from b3seg import threads
from b3seg.arrays import Floats
from b3seg.edits.studio import Shot, Studio
from b3seg.raster import Rasteriser
from b3seg.scene import Scene
from b3seg.threads import kernel

PIXELS = 1.5  # to a voxel's side
# Elevation in degrees, and the number of pictures round it. Two look almost straight down a vase.
RINGS = ((0, 10), (25, 10), (50, 7), (72, 4), (87, 2), (-35, 6), (-90, 1))
SKIN = 0.75  # voxels added all round, so that a sheet with no thickness still holds some
_RAMP = 1.5  # voxels from the surface to where the field is +-1
_BORDER = 3
_FIRMER = 2.5  # added to the opacity logits
_PIT = 5  # pixels; a narrower dip in the depth is taken for a gap between splats
_SLAB = 8  # layers of voxels that stay in the cache through all the pictures


def shots_of(studio: Studio, voxel: float) -> list[Shot]:
    angles = [(tilt, 360 * (k + 0.37 * ring) / n) for ring, (tilt, n) in enumerate(RINGS) for k in range(n)]
    splats = Scene.from_splats(studio.raster.splats)
    firm = Rasteriser(splats.with_values(slice(None), opacity_logits=splats.opacity_logits + _FIRMER))

    def shot(side: tuple[float, float]) -> Shot:
        plain = studio.shot(*side, voxel / PIXELS)
        if side[0] < 0:
            return plain
        # Training leaves smooth surfaces half transparent, and the plain depth falls through them.
        depth = ndimage.grey_opening(firm.frame(plain.camera).picture().depth, (_PIT, _PIT))
        depth[np.isinf(plain.picture.depth)] = np.inf
        return replace(plain, picture=replace(plain.picture, depth=depth))

    return threads.run(shot, angles)


def carve(studio: Studio, shots: Sequence[Shot], voxel: float) -> tuple[Floats, Floats]:
    """A field [X, Y, Z] that is negative inside, and the 4 x 4 transform from its indices to the world."""
    shape = (studio.size / voxel).astype(int) + 2 * _BORDER + 1
    placement = np.eye(4)
    placement[:3, :3] = voxel * studio.axes.T
    placement[:3, 3] = studio.centre - placement[:3, :3] @ (shape - 1) / 2
    views = threads.run(lambda shot: _view(shot, studio.axes[2], placement, voxel), shots)
    most, second = np.full((2, *shape), -1, np.float32)

    def work(x: int) -> None:
        for depth, mapping in views:
            _carve_slab(depth, mapping, x, most, second)

    threads.run(work, range(0, shape[0], _SLAB))
    # It takes two pictures to empty a voxel: one alone may be looking through a chink between splats.
    return np.pad(second[1:-1, 1:-1, 1:-1], 1, constant_values=1), placement


def _view(shot: Shot, up: Floats, placement: Floats, voxel: float) -> tuple[Floats, Floats]:
    """How deep each pixel is clear, and the mapping from indices to pixels and depth. Depth is in ramps."""
    depth = ndimage.minimum_filter(shot.picture.depth, 3) - np.float32(SKIN * voxel)
    if shot.mapping[2, :3] @ up > 0.01:
        # A capture has no underside where it stood. Seen from below it is hollow, so only its outline counts.
        depth[np.isfinite(depth)] = -np.inf
    mapping = shot.mapping @ placement
    mapping[2] /= _RAMP * voxel
    return depth / np.float32(_RAMP * voxel), mapping.astype(np.float32)


@kernel
def _carve_slab(depth: Floats, mapping: Floats, first: int, most: Floats, second: Floats) -> None:
    """Keep each voxel's two highest clearances, from -1 (well behind the surface) to 1 (well before it)."""
    (height, width), one = depth.shape, np.float32(1)
    for x in range(first, min(first + _SLAB, len(most))):
        for y in range(most.shape[1]):
            u0 = mapping[0, 0] * x + mapping[0, 1] * y + mapping[0, 3]
            v0 = mapping[1, 0] * x + mapping[1, 1] * y + mapping[1, 3]
            d0 = mapping[2, 0] * x + mapping[2, 1] * y + mapping[2, 3]
            for z in range(most.shape[2]):
                if second[x, y, z] >= one:
                    continue
                u, v, d = u0 + mapping[0, 2] * z, v0 + mapping[1, 2] * z, d0 + mapping[2, 2] * z
                column, row = math.floor(u), math.floor(v)
                clear = 1.0
                if 0 <= column < width - 1 and 0 <= row < height - 1:
                    a, b = depth[row, column] - d, depth[row, column + 1] - d
                    c, e = depth[row + 1, column] - d, depth[row + 1, column + 1] - d
                    if max(a, b, c, e) <= second[x, y, z]:
                        continue
                    upper = _clipped(a) + (u - column) * (_clipped(b) - _clipped(a))
                    lower = _clipped(c) + (u - column) * (_clipped(e) - _clipped(c))
                    clear = upper + (v - row) * (lower - upper)
                second[x, y, z] = max(second[x, y, z], min(most[x, y, z], clear))
                most[x, y, z] = max(most[x, y, z], clear)


@kernel
def _clipped(value: float) -> float:
    return min(max(value, -1.0), 1.0)
