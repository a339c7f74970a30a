"""`benchmarks/gpu.py` on a tiny scene. `test_cuda.py` runs this in Triton's interpreter."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import random_splats
from PIL import Image

from b3seg import Camera, Scene, Splats
from b3seg.raster import reference

sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))
import gpu

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def rasterization(means, quats, scales, opacities, colors, viewmats, Ks, width, height, near_plane, packed):
    """gsplat's function by its documented conventions, on our reference."""
    arrays = means, scales.log(), quats, opacities.logit(), 0 * means, means[..., None][..., :0]
    splats, images = Splats(*map(np.asarray, arrays)), []
    for view, ((fx, _, cx), (_, fy, cy), _), own in zip(viewmats.numpy(), Ks.tolist(), colors, strict=True):
        camera = Camera(
            width, height, fx, fy, cx, cy, -view[:3, 3] @ view[:3, :3], view[:3, :3].T, near_plane
        )
        images.append(
            torch.einsum("nhw,nd->hwd", torch.tensor(reference.weights(splats, camera)).float(), own)
        )
    return torch.stack(images), None, {}


def write_benchmark(folder, splats, truth):
    (folder / "masks" / "start").mkdir(parents=True)
    Scene.from_splats(splats).save(folder / "scene.ply")
    view = {"img_name": "start", "width": 32, "height": 32, "fx": 32, "fy": 32, "position": [0, 0, -3]}
    (folder / "cameras.json").write_text(json.dumps([view | {"rotation": np.eye(3).tolist()}]))
    Image.fromarray(np.pad(np.ones((8, 8), bool), 12)).save(folder / "masks" / "start" / "ball.png")
    np.savez(folder / "labels.npz", labels=truth.astype(np.uint8), names=["rest", "ball"])


def test_the_kernels_are_timed_and_compared(tmp_path, monkeypatch, capsys):
    write_benchmark(tmp_path / "scenes" / "tiny", random_splats(20), np.arange(20) < 9)
    monkeypatch.setitem(sys.modules, "gsplat", SimpleNamespace(rasterization=rasterization, __version__="0"))
    monkeypatch.setattr(gpu, "TUNINGS", gpu.TUNINGS[-1:])
    small = "--scenes tiny --sizes 7 --views 2 --repeats 1 --only kernels tunings".split()
    assert gpu.main(["--data", str(tmp_path), *small]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("DRY RUN")
    assert sum(line.endswith("| 1e-3 | yes |") for line in lines) == 4
    assert sum("speed-up" in line for line in lines) == sum("16/16/4" in line for line in lines) == 2
