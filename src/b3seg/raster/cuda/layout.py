"""The arrays that the kernels share, and the rendering rules as Triton's constants.

A footprint is one splat as one camera sees it; an entry is one footprint in one tile.
"""

import math

import triton.language as tl

from b3seg.raster import constants, project

# Rows of the scene's table [13, N]: the centre, log2 of the opacity, and three axes of one sigma each.
MEAN, OPACITY, AXES = map(tl.constexpr, (0, 3, 4))
# A camera's numbers: its three axes, its position as a float32 and what that lacks, then `lens_of`.
POSITION, LENS, CAMERA = map(tl.constexpr, (9, 15, 22))
# Columns of a footprint, as in `raster.project`; then those of a disc's tilt. They are read four at a time.
X, Y, UX, UY, VY, LOG_OPACITY, DEPTH = map(tl.constexpr, range(7))
WX, WY, MAX_W = map(tl.constexpr, range(8, 11))
FOOTPRINT, DISC_FOOTPRINT = map(tl.constexpr, (8, 12))
# Columns of a box of tiles. FIRST counts through the tiles of all the views.
FIRST, WIDE, AREA, BOX = map(tl.constexpr, range(4))

LAYERS = tl.constexpr(8)  # the maps or channels of one pass: a side of a tensor core's product

CUT_OFF = tl.constexpr(math.log2(constants.MIN_ALPHA))
DILATION = tl.constexpr(constants.DILATION)
DOT = tl.constexpr(project.HALF_LOG2E / constants.DISC_FLOOR)
HALF_LOG2E = tl.constexpr(project.HALF_LOG2E)
INFINITY = tl.constexpr(math.inf)
MARGIN = tl.constexpr(constants.JACOBIAN_MARGIN)
MAX_ALPHA = tl.constexpr(constants.MAX_ALPHA)
MIN_TRANSMITTANCE = tl.constexpr(constants.MIN_TRANSMITTANCE)
