import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from conftest import random_splats

from b3seg import posterior, threads
from b3seg.camera import Camera
from b3seg.errors import InputError
from b3seg.raster import Rasteriser, cpu, reference
from b3seg.raster.gain import total_gain
from b3seg.scene import Scene
from b3seg.splats import Splats

OUTSIDE = Camera.look_at((1, -2.5, 0.7), (0, 0, 0), (0, 0, 1), width=75, height=50)
CAMERAS = {
    "outside": OUTSIDE,
    "inside": Camera.look_at((0.1, 0, 0), (1, 1, 0), (0, 0, 1), fov_degrees=100, width=64, height=64),
    "off-centre": OUTSIDE.cropped((40, -5, 70, 30), 97, 41),
    "one pixel": OUTSIDE.resized(1, 1),
}


def random_mask(camera):
    return np.random.default_rng(1).random((camera.height, camera.width)) < 0.4


def assert_matches_reference(splats, camera):
    weights, mask = reference.weights(splats, camera), random_mask(camera)
    expected = np.stack([weights[:, mask].sum(1), weights[:, ~mask].sum(1)], axis=1)
    found = Rasteriser(splats).frame(camera).evidence(mask)
    assert found.shape == expected.shape
    assert np.abs(found - expected).sum() <= 1e-3 * expected.sum()


@pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)
@pytest.mark.parametrize("count", [0, 1, 600])
def test_evidence_matches_reference(count, camera):
    assert_matches_reference(random_splats(count), camera)


@pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)
def test_needles_discs_and_giants_match_reference(camera):
    splats = random_splats(200, seed=2)
    splats.log_scales[:60, 0] = 1
    splats.log_scales[:60, 1:] = -9
    splats.log_scales[60:120, 2] = -np.inf
    splats.log_scales[120:124] = 3
    splats.opacity_logits[120:124] = -3
    splats.opacity_logits[124:140] = np.inf
    assert_matches_reference(splats, camera)


@pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)
@pytest.mark.parametrize("antialiasing", [0.1, 0.3, 2])
def test_antialiased_splats_match_reference(antialiasing, camera):
    splats = replace(random_splats(200), antialiasing=antialiasing)
    splats.log_scales[:20, 2] = splats.log_scales[20:30, :2] = -np.inf
    assert_matches_reference(Scene.from_splats(splats)[5:], camera)


@pytest.mark.parametrize("antialiasing", [0.1, 0.3])
def test_antialiased_splats_keep_their_light_when_zoomed_out(antialiasing):
    splats = random_splats(300)
    splats.log_scales[:], splats.opacity_logits[:], splats.means[:, 1] = np.log(0.01), 0, 0
    splats.means[:] = np.random.default_rng(0).uniform(-2, 2, (300, 3)) * (1, 0, 1)
    camera = Camera.look_at((0, -50, 0), (0, 0, 0), (0, 0, 1), fov_degrees=6, width=800, height=800)

    def light(splats, side):
        """Covered area of the plane, over what the splats' opacities and sizes add up to."""
        small = camera.resized(side, side)
        covered = Rasteriser(splats).frame(small).visibility().sum() * (50 / small.fx) ** 2
        return covered / (300 * 0.5 * 2 * np.pi * 0.01**2)

    smooth = replace(splats, antialiasing=antialiasing)
    assert [light(smooth, side) for side in (800, 200, 100)] == pytest.approx([1, 1, 1], abs=0.1)
    assert light(splats, 100) > 5


@pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)
def test_2dgs_discs_match_reference(camera):
    splats = random_splats(250)
    splats.log_scales[:, 2] = splats.log_scales[:5, 1] = -np.inf
    splats.log_scales[5:20, :2] += 3
    splats.opacity_logits[5:20] = -2
    assert splats.are_discs
    assert_matches_reference(splats, camera)


def floor(thickness):
    """One half-clear splat in the plane z = 0, with a standard deviation of 1."""
    columns = [[0, 0, 0]], [[0, 0, thickness]], [[1, 0, 0, 0]], [0], [[0, 0, 0]], np.zeros((1, 3, 0))
    return Splats(*(np.array(column, np.float32) for column in columns))


@pytest.mark.parametrize("thickness", [-np.inf, -20])
def test_a_disc_close_up_is_in_perspective_and_ends_at_the_horizon(thickness):
    camera = Camera.look_at((0, -1.5, 0.3), (0, 0, 0.3), (0, 0, 1), fov_degrees=90, width=200, height=200)
    alpha = Rasteriser(floor(thickness)).subset(np.arange(1)).frame(camera).picture().alpha
    for x, y in [(100, 120), (30, 190), (150, 112)]:
        on_floor = camera.unproject((x + 0.5, y + 0.5), 0.3 * camera.fy / (y + 0.5 - camera.cy))
        assert alpha[y, x] == pytest.approx(0.5 * np.exp(-0.5 * on_floor @ on_floor), rel=1e-3)
    assert not alpha[:100].any()


@pytest.mark.parametrize("distance", [1, 20])
def test_a_disc_exactly_edge_on_is_a_dot(distance):
    camera = Camera.look_at((0, -distance, 0), (0, 0, 0), (0, 0, 1), width=41, height=41)
    alpha = Rasteriser(floor(-np.inf)).frame(camera).picture().alpha
    assert alpha[20, 20] == pytest.approx(0.5, rel=1e-3)
    assert alpha.sum() == pytest.approx(0.5 * np.pi, rel=0.02)


def test_enormous_splats_render_in_bounded_memory(monkeypatch):
    splats, camera = random_splats(20_000), OUTSIDE.resized(4096, 8)
    splats.log_scales[:], splats.opacity_logits[:] = 5, 3
    raster, mask = Rasteriser(splats), random_mask(camera)
    expected = raster.frame(camera).evidence(mask)
    monkeypatch.setattr(cpu, "MAX_ENTRIES", 100_000)
    tracemalloc.start()
    try:
        found = raster.frame(camera).evidence(mask)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 6e6  # the entries of this one row of tiles, and their sums, come to 41 MB
    assert np.array_equal(found, expected)
    assert found.sum() == pytest.approx(mask.size, rel=0.01)


@pytest.mark.parametrize("sh_degree", range(5))
def test_picture_matches_reference(sh_degree):
    splats = random_splats(400, sh_degree=sh_degree)
    values = np.random.default_rng(0).random((400, 2))
    weights = reference.weights(splats, OUTSIDE)
    frame = Rasteriser(splats).frame(OUTSIDE)
    picture = frame.picture(values[:, 0])
    for found, per_splat in [
        (picture.rgb, reference.colours(splats, OUTSIDE)),
        (picture.alpha, np.ones(400)),
        (picture.values, values[:, 0]),
        (frame.blend(values), values),
    ]:
        error = np.abs(found - np.tensordot(weights, per_splat, (0, 0)))
        assert error.mean() < 1e-5
        assert error.max() < 0.01  # a splat may fall on either side of the alpha cut-off


def test_depth_is_where_half_the_light_is_stopped():
    splats = random_splats(400)
    depths = OUTSIDE.project(splats.means)[1]
    order = np.argsort(depths)
    stopped = reference.weights(splats, OUTSIDE)[order].cumsum(0) > 0.5
    expected = np.where(stopped[-1], depths[order][stopped.argmax(0)], np.inf)
    assert 0.1 < np.isfinite(expected).mean() < 0.9
    assert np.isclose(Rasteriser(splats).frame(OUTSIDE).picture().depth, expected).mean() > 0.999


def test_rows_that_cannot_be_drawn_change_nothing():
    splats = random_splats(300, sh_degree=1)
    splats.means[0], splats.means[1, 0], splats.wxyz[2] = np.nan, np.inf, 0
    splats.log_scales[3], splats.log_scales[4] = np.nan, np.inf
    splats.opacity_logits[5], splats.sh_dc[6], splats.opacity_logits[7] = np.nan, np.nan, -np.inf
    splats.sh_rest[8:50] = np.nan
    raster = Rasteriser(splats)
    picture = raster.frame(OUTSIDE).picture().rgb
    assert np.isfinite(picture).all()
    assert np.array_equal(picture, raster.subset(np.arange(8, 300)).frame(OUTSIDE).picture().rgb)
    assert not raster.frame(OUTSIDE).visibility()[:8].any()


@pytest.mark.parametrize(("workers", "entries"), [(2, cpu.MAX_ENTRIES), (5, cpu.MAX_ENTRIES), (3, 1000)])
def test_threads_and_bands_do_not_change_a_bit(monkeypatch, workers, entries):
    splats, camera = random_splats(90_000), OUTSIDE.resized(200, 150)
    splats = replace(splats, log_scales=splats.log_scales - 2)

    def results():
        frame = Rasteriser(splats).frame(camera)
        return frame.picture().rgb, frame.evidence(random_mask(camera))

    monkeypatch.setattr(threads, "WORKERS", 1)
    expected = results()
    monkeypatch.setattr(threads, "WORKERS", workers)
    monkeypatch.setattr(cpu, "MAX_ENTRIES", entries)
    assert all(map(np.array_equal, results(), expected))


def test_wrong_sizes_are_refused():
    raster = Rasteriser(random_splats(5))
    with pytest.raises(InputError, match=r"\(50, 75\)"):
        raster.frame(OUTSIDE).evidence(np.zeros((75, 50), bool))
    with pytest.raises(InputError, match="16384"):
        raster.frame(OUTSIDE.resized(20_000, 10))


@pytest.mark.parametrize("classes", [2, 5])
def test_the_gain_kernel_matches_the_plain_formula(classes):
    rng = np.random.default_rng(classes)
    counts, visibility = 10 ** rng.uniform(-3, 4, (200, classes)), np.float32(10 ** rng.uniform(-3, 3, 200))
    visibility[::7] = 0
    weights, plain = rng.random(200), posterior.expected_gain(counts, 3 * visibility.astype(float))
    each = [total_gain(counts, weights * alone, visibility, 3.0) for alone in np.eye(200)]
    assert np.allclose(each, weights * plain, rtol=1e-6, atol=1e-8)
    assert total_gain(counts, weights, visibility, 3.0) == pytest.approx(weights @ plain)
