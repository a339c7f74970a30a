"""The rendering rules of 3D Gaussian Splatting, and the layout of the fast path."""

DILATION = 0.3  # px^2, added to the diagonal of every projected covariance
DISC_FLOOR = 0.5  # px^2; a 2DGS disc never looks smaller than a dot of this variance
JACOBIAN_MARGIN = 0.15  # of the picture's size; further out, the projection is linearised at this margin
MIN_ALPHA = 1 / 255
MAX_ALPHA = 0.99
MIN_TRANSMITTANCE = 1e-4

BLOCK = 4  # a block of 4 x 4 pixels is one vector
LANES = BLOCK * BLOCK
TILE_BLOCKS = 8  # a tile of 8 x 8 blocks is one 64-bit set
TILE = TILE_BLOCKS * BLOCK
