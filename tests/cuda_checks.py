"""The CUDA rasteriser against the reference and the CPU's.

`test_cuda.py` runs these in Triton's interpreter, and `benchmarks/gpu.py` on a GPU.
"""

from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import iou, random_splats

import b3seg
from b3seg import Camera, InputError, Rasteriser, Scene, devices, posterior
from b3seg.raster import reference
from b3seg.raster.cuda import CudaRasteriser, batch
from b3seg.raster.cuda.batch import Tuning
from b3seg.raster.cuda.gain import gain
from b3seg.raster.cuda.memory import download, upload

INTERPRETED = devices.torch_device("cuda") == "cpu"
OUTSIDE = Camera.look_at((1, -2.5, 0.7), (0, 0, 0), (0, 0, 1), width=75, height=50)
INSIDE = Camera.look_at((0.1, 0, 0), (1, 1, 0), (0, 0, 1), fov_degrees=100, width=64, height=64)
CAMERAS = [
    OUTSIDE,
    replace(INSIDE, near=0.2),
    OUTSIDE.cropped((40, -5, 70, 30), 57, 41),
    OUTSIDE.resized(1, 1),
]

# Kernels work out NaN and infinity in lanes that they then leave out.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(autouse=True)
def few_programs(monkeypatch):
    """The interpreter's time goes by the number of blocks, not by their size."""
    if INTERPRETED:
        monkeypatch.setattr(CudaRasteriser, "tuning", Tuning(tile=32, chunk=128, block=512))


def close(found, expected):
    return found.shape == expected.shape and np.abs(found - expected).sum() <= 1e-3 * np.abs(expected).sum()


def random_mask(camera):
    return np.random.default_rng(1).random((camera.height, camera.width)) < 0.4


def needles_and_giants():
    splats = random_splats(200, seed=2)
    splats.log_scales[:60] = 1, -9, -9
    splats.log_scales[60:120, 2] = -np.inf
    splats.log_scales[120:124], splats.opacity_logits[120:124] = 3, -3
    splats.opacity_logits[124:140] = np.inf
    return splats


def antialiased():
    splats = replace(random_splats(200), antialiasing=0.1)
    splats.log_scales[:20, 2] = splats.log_scales[20:30, :2] = -np.inf
    return splats


def discs():
    splats = random_splats(200)
    splats.log_scales[:, 2] = splats.log_scales[:5, 1] = -np.inf
    splats.log_scales[5:20, :2] += 3
    splats.opacity_logits[5:20] = -2
    return splats


def spoilt():
    splats = random_splats(100, sh_degree=1)
    splats.means[0], splats.means[1, 0], splats.wxyz[2] = np.nan, np.inf, 0
    splats.log_scales[3], splats.log_scales[4] = np.nan, np.inf
    splats.opacity_logits[5], splats.sh_dc[6], splats.opacity_logits[7] = np.nan, np.nan, -np.inf
    splats.sh_rest[8:50] = np.nan
    return splats


def twins():
    """Splats at one depth are drawn in the order of their rows."""
    splats = random_splats(200)
    splats.means[100:] = splats.means[:100]
    return splats


@pytest.mark.parametrize("make", [needles_and_giants, antialiased, discs, spoilt, twins])
def test_a_batch_of_views_matches_reference(make):
    splats = make()
    for found, camera in zip(CudaRasteriser(splats).visibilities(CAMERAS), CAMERAS, strict=True):
        assert close(found, reference.weights(splats, camera).sum(axis=(1, 2)))


@pytest.mark.parametrize("make", [needles_and_giants, discs])
def test_the_real_tuning_matches_reference(make):
    splats, camera = Scene.from_splats(make())[::3], OUTSIDE.resized(19, 13)
    raster, mask, weights = CudaRasteriser(splats), random_mask(camera), reference.weights(splats, camera)
    raster.tuning = Tuning()
    frame = raster.frame(camera)
    assert close(frame.evidence(mask), np.stack([weights[:, mask].sum(1), weights[:, ~mask].sum(1)], axis=1))
    assert close(frame.picture().alpha, weights.sum(axis=0))


def test_picture_blend_and_sums_match_reference():
    splats, rng = random_splats(400, sh_degree=4), np.random.default_rng(0)
    weights, frame = reference.weights(splats, OUTSIDE), CudaRasteriser(splats).frame(OUTSIDE)
    values, maps = rng.normal(size=(400, 9)), rng.normal(size=(9, 50, 75))
    picture = frame.picture(values[:, 0] > 0)
    for found, per_splat in [
        (picture.rgb, reference.colours(splats, OUTSIDE)),
        (picture.alpha, np.ones(400)),
        (picture.values, values[:, 0] > 0),
        (frame.blend(values), values),
    ]:
        assert close(found, np.tensordot(weights, per_splat, (0, 0)))
    assert close(frame.sums(maps), np.einsum("nhw,shw->ns", weights, maps))


def test_a_subset_with_setback_is_drawn_as_on_the_cpu():
    splats, rng = spoilt(), np.random.default_rng(0)
    splats.log_scales[:] += 1
    setback, whole = rng.random(50), CudaRasteriser(splats)
    whole.frame(OUTSIDE.resized(1, 1))  # its subsets must not keep its rows
    found, expected = (
        raster.subset(np.arange(100)[::-2]).frame(OUTSIDE, setback).picture()
        for raster in (whole, Rasteriser(splats))
    )
    assert close(found.rgb, expected.rgb)
    assert 0.1 < np.isfinite(expected.depth).mean() < 0.9
    assert np.isclose(found.depth, expected.depth).mean() > 0.999


def test_a_scene_far_from_the_origin_keeps_its_precision():
    splats, shift = random_splats(100), np.array([3e5, -2e5, 1e5])
    splats.means[:] += shift.astype(np.float32)
    camera, mask = replace(OUTSIDE, position=OUTSIDE.position + shift + 0.013), random_mask(OUTSIDE)
    found, expected = (
        np.array(b3seg.evidence(splats, camera, mask, device=each)) for each in ("cuda", "cpu")
    )
    assert close(found, expected)


@pytest.mark.parametrize("count", [0, 5])
def test_nothing_in_view(count):
    raster, away = CudaRasteriser(random_splats(count, sh_degree=1)), replace(OUTSIDE, near=100)
    frame = raster.frame(away)
    assert not frame.picture().rgb.any()
    assert np.isinf(frame.picture().depth).all()
    assert np.array_equal(frame.blend(np.ones(count)), np.zeros((50, 75)))
    assert np.array_equal(frame.evidence(random_mask(away)), np.zeros((count, 2)))
    assert np.array_equal(raster.gains([away] * 2, np.ones((count, 2)), np.ones(count)), [0, 0])


def test_gains_are_the_cpus():
    splats, rng = random_splats(600), np.random.default_rng(0)
    cameras = [camera.fitted(30) for camera in CAMERAS]
    counts, weights = 1 + rng.lognormal(0, 3, (600, 3)), rng.normal(size=600).clip(0)
    found, expected = (
        kind(splats).gains(cameras, counts, weights, 9) for kind in (CudaRasteriser, Rasteriser)
    )
    assert found == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("size", [1e-3, 1, 1e3, 1e8])
def test_the_gain_holds_in_float32_for_any_counts(size, classes):
    rng, shares = np.random.default_rng(0), (0.01, 1, 1000)
    counts = (size * rng.uniform(1, 9, (3 * 128, classes))).astype(np.float32)
    seen, gains = counts.sum(axis=1) * np.repeat(shares, 128), upload(np.zeros(3))
    arrays = upload([128, 256, 384], np.int64), upload(np.arange(384), np.int32), upload(seen, np.float64)
    gain[(3,)](*arrays, upload(counts), upload(np.ones(384)), gains, 1.0, 384, classes, BLOCK=128)
    # Past a million the reference itself cancels, and the gain no longer depends on the size.
    shrink = min(1, 1e6 / size)
    expected = posterior.expected_gain(counts * shrink, seen * shrink).reshape(3, 128).sum(axis=1)
    assert download(gains) == pytest.approx(expected, rel=1e-4)


def test_more_tiles_than_a_short_key_holds():
    splats, camera = random_splats(50), OUTSIDE.resized(2048, 1024)
    raster = CudaRasteriser(splats)
    raster.tuning = Tuning(block=1 << 14) if INTERPRETED else Tuning()
    starts, entries = map(download, raster.batch([camera])._lists)
    covered = Rasteriser(splats).frame(camera).blend(np.ones(50)).reshape(128, 8, 256, 8).any(axis=(1, 3))
    listed = np.diff(starts).reshape(128, 256) > 0
    assert (listed >= covered).all()
    assert listed.sum() < 1.01 * covered.sum()  # tiles that only a box's corner touches are left out
    assert starts[-1] < 0.9 * len(entries)


def test_running_out_of_memory_shrinks_the_batch_and_then_says_so(monkeypatch):
    raster, cameras = CudaRasteriser(random_splats(40)), [camera.fitted(8) for camera in CAMERAS[:3]]
    expected, make, sizes = raster.visibilities(cameras), raster.batch, []

    def cramped(cameras):
        sizes.append(len(cameras))
        if len(cameras) > 1:
            raise torch.OutOfMemoryError
        return make(cameras)

    monkeypatch.setattr(raster, "batch", cramped)
    assert close(raster.visibilities(cameras), expected)
    assert sizes == [3, 1, 1, 1]
    monkeypatch.undo()
    monkeypatch.setattr(batch, "MAX_ITEMS", 10)
    for call in (lambda: raster.frame(OUTSIDE), lambda: raster.visibilities(cameras)):
        with pytest.raises(InputError, match=r"too little free memory.*--device cpu"):
            call()


def test_no_cameras_give_no_gains():
    assert CudaRasteriser(random_splats(5)).gains([], np.ones((5, 2)), np.ones(5)).shape == (0,)


def test_arrays_of_the_wrong_size_never_reach_a_kernel():
    raster = CudaRasteriser(random_splats(5))
    frame = raster.frame(OUTSIDE.fitted(8))
    with pytest.raises(InputError, match="mask has shape"):
        frame.evidence(np.zeros((9, 9), bool))
    with pytest.raises(IndexError, match="5 rows"):
        frame.blend(np.ones(4))
    with pytest.raises(IndexError, match="5 rows"):
        raster.gains([OUTSIDE], np.ones((4, 2)), np.ones(5))


def red_things(image, cues):
    return [image[..., 0] > image[..., 2] + 30.0] * len(cues)


def test_a_whole_segmentation_is_the_cpus(monkeypatch):
    if INTERPRETED:
        monkeypatch.setattr(CudaRasteriser, "tuning", Tuning(tile=64, chunk=64, block=1024))
    splats, ball = random_splats(160), np.arange(160) < 80
    splats.means[ball] *= 0.25
    splats.means[~ball] *= 2, 2, 0.01
    splats.means[~ball, 2] -= 0.6
    splats.log_scales[:], splats.opacity_logits[:] = -3, 2
    splats.sh_dc[:] = np.where(ball[:, None], (2, -1, -1), (-1, -1, 2))
    camera = Camera.look_at((0, -3, 1.5), (0, 0, 0), (0, 0, 1), width=64, height=64)
    mask = Rasteriser(splats).frame(camera).blend(ball) > 0.5
    choices = {"up": (0, 0, 1), "mask_model": red_things, "max_views": 1, "candidates": 3}
    segmenters = [b3seg.Segmenter(splats, device=device, **choices) for device in ("cuda", "cpu")]
    found, expected = (segmenter.segment(mask=mask, camera=camera) for segmenter in segmenters)
    assert "table" in vars(CudaRasteriser.of(splats)._scene)
    assert iou(found.mask, expected.mask) >= 0.99
    assert iou(found.mask, ball) > 0.8
    assert found.views[-1].eig == pytest.approx(expected.views[-1].eig, rel=1e-3)
