"""What each `device` means for the rasteriser and the networks. Only a GPU's name loads torch.

"auto" is the CPU throughout: no GPU has run this code yet.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from b3seg.errors import InputError

if TYPE_CHECKING:
    from b3seg.raster import Rasteriser
    from b3seg.splats import Splats

OLDEST_GPU = (8, 0)  # the compute capability that Triton, and TF32, need
OLDEST_TRITON = (3, 5)  # before it, a matrix product needs 16 columns, and the kernels' have 8


def check(device: str) -> None:
    """Refuse a device that this machine lacks."""
    lack = _cuda_lacks() if device == "cuda" else _mps_lacks() if device == "mps" else None
    if lack:
        raise InputError(f"The device {device} needs {lack}, or use --device cpu.")


def torch_device(device: str) -> str:
    """Where tensors live. Triton's interpreter runs the CUDA kernels on the CPU's."""
    return device if device == "mps" or (device == "cuda" and not _interpreted()) else "cpu"


def rasteriser(splats: Splats, device: str) -> Rasteriser:
    if device == "cuda":
        from b3seg.raster.cuda import CudaRasteriser

        return CudaRasteriser.of(splats)
    from b3seg.raster import Rasteriser

    return Rasteriser.of(splats)


@contextmanager
def memory_explained() -> Iterator[None]:
    """Turn a full GPU into a plain message."""
    try:
        yield
    except RuntimeError as error:
        import torch

        # Only CUDA's allocator has a class for it; its driver and Apple's GPU say so in words.
        if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
            raise
        raise InputError(
            "The GPU has too little free memory. Close other programs that use it, or use --device cpu."
        ) from error


def _interpreted() -> bool:
    return os.environ.get("TRITON_INTERPRET") == "1"


def _cuda_lacks() -> str | None:
    import torch

    if not _interpreted():
        if not torch.version.cuda:
            return "a PyTorch built for CUDA. Install one from pytorch.org"
        if not torch.cuda.is_available():
            return "an NVIDIA GPU, and PyTorch finds none. Check the driver with nvidia-smi"
        if torch.cuda.get_device_capability() < OLDEST_GPU:
            name = torch.cuda.get_device_name()
            return f"an Ampere GPU or newer, not a {name}. Choose another with CUDA_VISIBLE_DEVICES"
    if not find_spec("triton"):
        return "Triton, which comes with PyTorch on Linux. Run b3seg there or in WSL"
    return None if _interpreted() else _triton_lacks()


def _triton_lacks() -> str | None:
    import triton
    from triton.runtime import driver

    if tuple(map(int, triton.__version__.split(".")[:2])) < OLDEST_TRITON:
        return f"Triton 3.5 or newer, not {triton.__version__}. Install PyTorch 2.9 or newer"
    try:
        driver.active.get_current_target()  # builds Triton's launcher, the first time
    except Exception as error:
        return f"Triton, which could not start ({error}). Install gcc and Python's headers for it"
    return None


def _mps_lacks() -> str | None:
    import torch

    return None if torch.backends.mps.is_available() else "Apple's GPU, and PyTorch finds none. Use a Mac"
