"""Compile every launch that the CUDA rasteriser makes, with no GPU, and print what each kernel needs.

    TRITON_INTERPRET=0 python tests/cuda_compile.py 80 90

The rasteriser's own calls run on the CPU's tensors, so the types are those of real launches.
"""

import re
import subprocess
import sys
from dataclasses import replace
from tempfile import NamedTemporaryFile
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch
import triton
from conftest import random_splats
from triton.backends.compiler import GPUTarget

from b3seg import Camera, devices
from b3seg.raster.cuda import CudaRasteriser

CAMERA = Camera.look_at((0, -3, 0), (0, 0, 0), (0, 0, 1), width=32, height=32)


def use_everything():
    plain, discs = random_splats(300), random_splats(300)
    discs.log_scales[:, 2] = -np.inf
    ones = np.ones(300)
    for raster in map(CudaRasteriser, (plain, discs)):
        frame = raster.frame(CAMERA)
        frame.picture(), frame.evidence(np.ones((32, 32), bool))
        raster.gains([CAMERA.resized(512, 512)] * 20, np.ones((300, 2)), ones)
    CudaRasteriser(replace(plain, antialiasing=0.1)).frame(CAMERA, ones)


def compiled(capability):
    kernels, run = {}, triton.JITFunction.run

    def compile_only(self, *args, **options):
        kernel = run(self, *args, **options | {"warmup": True})
        variant = ["discs"] * options.get("DISCS", False) + ["antialiased"] * bool(
            options.get("ANTIALIASING")
        )
        kernels[kernel] = ", ".join(
            [kernel.name, *variant, *["visibility"] * (kernel.name == "weigh" and args[4] is None)]
        )

    gpu = SimpleNamespace(
        get_current_device=lambda: capability,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
    )
    triton.runtime.driver.set_active(gpu)
    with (
        patch.object(triton.JITFunction, "run", compile_only),
        patch.object(devices, "torch_device", lambda device: "cpu"),
        patch.object(torch, "empty", torch.ones),  # no kernel runs, so these stand for its results
    ):
        use_everything()
    return kernels


def needs(kernel):
    """Registers, and bytes of stack, which is where they spill."""
    with NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        usage = subprocess.check_output(
            [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True
        )
    return re.search(r"REG:(\d+) STACK:(\d+)", usage).groups()


if __name__ == "__main__":
    print("| Target | Kernel | Registers | Spilled bytes | Shared bytes |\n|---|---|--:|--:|--:|")
    for capability in map(int, sys.argv[1:]):
        for kernel, name in compiled(capability).items():
            print(f"| sm_{capability} | {name} | {' | '.join(needs(kernel))} | {kernel.metadata.shared} |")
