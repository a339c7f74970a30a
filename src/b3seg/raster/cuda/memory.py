"""Moving arrays to and from the GPU."""

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike
from torch import Tensor

from b3seg import devices
from b3seg.arrays import Floats


def upload(array: ArrayLike, dtype: DTypeLike = np.float32) -> Tensor:
    """The array is free again at once: the driver takes its own copy of pageable memory."""
    tensor = torch.from_numpy(np.require(array, dtype, ("C", "W", "A")))
    return tensor.to(devices.torch_device("cuda"), non_blocking=True)


def download(tensor: Tensor) -> Floats:
    return tensor.cpu().numpy()
