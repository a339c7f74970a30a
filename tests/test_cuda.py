"""The CUDA rasteriser without a GPU.

Triton chooses between its interpreter and its compiler as it is imported, so each gets a process.
"""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not find_spec("triton"), reason="Triton is not installed")


def run(*arguments, interpret):
    result = subprocess.run(
        [sys.executable, *arguments],
        cwd=Path(__file__).parent,
        env=os.environ | {"TRITON_INTERPRET": str(int(interpret))},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_checks_and_the_benchmark_pass_in_the_interpreter():
    assert "skipped" not in run("-m", "pytest", "-q", "cuda_checks.py", "cuda_dry_run.py", interpret=True)


def test_every_kernel_compiles_and_keeps_to_its_registers():
    lines = run("cuda_compile.py", "80", "90", interpret=False).splitlines()[2:]
    rows = [line.strip("| ").split(" | ") for line in lines]
    assert {(target, name.split(",")[0]) for target, name, *_ in rows} == {
        (target, name)
        for target in ("sm_80", "sm_90")
        for name in ("place", "spread", "paint", "weigh", "gain")
    }
    # ptxas may spill a value or two by choice, to fit one more warp.
    assert max(int(spilled) for _, _, _, spilled, _ in rows) <= 16
