"""Pictures of splats, and the evidence that a mask gives about each of them."""

from b3seg.raster.cpu import Rasteriser
from b3seg.raster.frame import Frame, Picture

__all__ = ["Frame", "Picture", "Rasteriser"]
