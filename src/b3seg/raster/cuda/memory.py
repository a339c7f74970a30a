"""Moving arrays to and from the GPU, and running out of room there."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike
from torch import Tensor

from b3seg import devices
from b3seg.arrays import Floats
from b3seg.errors import InputError


def upload(array: ArrayLike, dtype: DTypeLike = np.float32) -> Tensor:
    """The array is free again at once: the driver takes its own copy of pageable memory."""
    tensor = torch.from_numpy(np.require(array, dtype, ("C", "W", "A")))
    return tensor.to(devices.torch_device("cuda"), non_blocking=True)


def download(tensor: Tensor) -> Floats:
    return tensor.cpu().numpy()


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            "The GPU has too little free memory for one view of this scene. "
            "Close other programs that use it, or use --device cpu."
        ) from error
