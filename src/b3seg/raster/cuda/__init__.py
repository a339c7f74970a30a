"""The CUDA rasteriser, in Triton. Importing it loads torch."""

from b3seg.raster.cuda.rasteriser import CudaRasteriser

__all__ = ["CudaRasteriser"]
