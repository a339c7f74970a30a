"""The paper's claims: where each holds, and a counter-example where it does not. See docs/equations.md."""

import math
import pkgutil
import re
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from conftest import random_splats
from scipy import stats

from b3seg import geometry, posterior
from b3seg.belief import Belief, Reading, Shot
from b3seg.camera import Camera
from b3seg.raster import Rasteriser, reference
from b3seg.settings import Settings
from b3seg.track import Track

UP = np.array([0.0, 0.0, 1.0])
FRONT = Camera.look_at((0, -4, 0), (0, 0, 0), UP, width=64, height=64)
AWAY = Camera.look_at((0, -4, 0), (0, -8, 0), UP, width=64, height=64)
GUARANTEE = 1 - 1 / math.e
ROUNDING = 1e-7  # nats, at counts up to millions
CASES = 4000

for_beta_and_dirichlet = pytest.mark.parametrize("classes", [2, 3, 6])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def random_counts(rng, classes, prior):
    """Evidence over many orders of magnitude. Some is zero, as for splats that the masks agree on."""
    shape = CASES, classes
    return prior + rng.lognormal(0, 3, shape) * (rng.random(shape) < 0.7)


def random_cameras(rng, count):
    """From near and far, and aimed off centre, so that some show much more than others."""
    eyes = geometry.random_directions(rng, count) * rng.uniform(1.5, 12, (count, 1))
    return [Camera.look_at(eye, rng.normal(0, 0.7, 3), UP, width=40, height=40) for eye in eyes]


def eig(counts, visibility):
    """Eq. 11 for one splat."""
    return posterior.expected_gain(np.array([counts], float), np.array([visibility], float))[0]


def ig(counts, evidence):
    """Eq. 9 for each splat."""
    return posterior.entropy(np.array(counts)) - posterior.entropy(np.add(counts, evidence))


def predicted(counts, visibility):
    """Eq. 10: evidence that leaves the mean where it is."""
    return posterior.mean(counts) * visibility[:, None]


def averaged_over_labels(counts, visibility, value):
    """The mean of `value(evidence)` if each splat falls wholly in one class, as often as its mean says."""
    chances, classes = posterior.mean(counts).T, np.eye(counts.shape[1])
    return sum(p * value(visibility[:, None] * one) for p, one in zip(chances, classes, strict=True))


def accuracy_bound(counts):
    """Eq. 18 for each splat."""
    return 1 - posterior.predictive_entropy(counts) / 2


def two_clumps():
    """A scene that `FRONT` sees clearly, and which of its splats make the left clump."""
    splats, left = random_splats(40), np.arange(40) < 20
    means = 0.4 * splats.means + np.outer(np.where(left, -1, 1), (1, 0, 0))
    plain = {"log_scales": np.full((40, 3), -2.5, np.float32), "opacity_logits": np.zeros(40, np.float32)}
    return Rasteriser(replace(splats, means=means.astype(np.float32), **plain)), left


def left_half(camera):
    return np.tile(np.arange(camera.width) < camera.width // 2, (camera.height, 1))


def counts_after(raster, camera, masks):
    belief = Belief(raster, 1)
    for mask in masks:
        belief.update(Reading(Shot(raster, camera), None, mask))
    return belief.counts(raster.rows)


# The entropy and the label


@for_beta_and_dirichlet
def test_entropy_matches_scipy(rng, classes):
    counts = random_counts(rng, classes, 0.01)[:200].astype(np.float32)  # as a belief holds them
    expected = [stats.dirichlet.entropy(row) for row in counts.astype(float)]
    if classes == 2:
        assert expected == pytest.approx(stats.beta.entropy(*counts.astype(float).T), abs=1e-6)
    assert posterior.entropy(counts) == pytest.approx(expected, abs=ROUNDING)


@pytest.mark.parametrize(("seed", "prior"), list(enumerate([0.01, 1, 1, 1, 100, 1e6])))
def test_label_is_flashsplats_optimum(seed, prior):
    rng, splats = np.random.default_rng(seed), random_splats(8, seed)
    splats = replace(splats, log_scales=splats.log_scales + 2)  # large enough to hide each other
    raster, cameras = Rasteriser(splats), random_cameras(rng, 3)
    masks = rng.random((3, 5, 5)).repeat(8, axis=1).repeat(8, axis=2) < 0.5
    track = Track(Belief(raster, prior), Settings.of("paper"), exact=False, whole=False, single=False)
    for camera, mask in zip(cameras, masks, strict=True):
        track.record(track.measure(Reading(Shot(raster, camera), None, mask, weight=rng.lognormal(0, 2))))
    marks = track.finished(UP)
    label = marks.whole(marks.chosen)

    weights = np.hstack([reference.weights(splats, camera).reshape(8, -1) for camera in cameras])
    pixels = masks.ravel()
    assert np.array_equal(label, weights @ pixels > weights @ ~pixels)  # Eq. 3
    losses = np.abs(np.array([label, *product([0, 1], repeat=8)]) @ weights - pixels).sum(axis=1)  # Eq. 2
    assert losses[0] == pytest.approx(losses.min(), abs=1e-9)


# Lemma 1


@for_beta_and_dirichlet
def test_eig_is_never_negative(rng, classes):
    counts, visibility = random_counts(rng, classes, 1), rng.lognormal(0, 3, CASES)
    gain = posterior.expected_gain(counts, visibility)
    assert gain.min() > -ROUNDING
    assert (posterior.expected_gain(counts, 2 * visibility) > gain - ROUNDING).all()
    gains = Rasteriser(random_splats(300)).gains([AWAY, *random_cameras(rng, 5)], counts[:300], np.ones(300))
    assert gains[0] == 0 < gains[1:].min()


def test_eig_is_negative_for_counts_under_one():
    assert eig([0.5, 100], 50) == pytest.approx(-0.18, abs=0.005)  # though a + b >= 2
    raster = Rasteriser(random_splats(300))
    for prior, best in ((1, FRONT), (0.01, AWAY)):
        gains = raster.gains([FRONT, AWAY], Belief(raster, prior).counts(raster.rows), np.ones(300))
        assert [FRONT, AWAY][gains.argmax()] is best


def test_a_contrary_mask_raises_entropy_and_eig():
    assert ig([101, 1], [0, 100]) == pytest.approx(-1.69, abs=0.005)
    assert eig([30, 300], 10) > 1.2 * eig([3, 300], 10)
    (raster, _), mask = two_clumps(), left_half(FRONT)
    before, after = (counts_after(raster, FRONT, [mask] * 20 + [~mask] * more) for more in (0, 1))
    assert posterior.entropy(after).sum() > posterior.entropy(before).sum()
    assert raster.gains([FRONT], after, np.ones(40)) > raster.gains([FRONT], before, np.ones(40))


# Lemma 2


@for_beta_and_dirichlet
def test_returns_diminish_from_counts_of_two(rng, classes):
    counts, (earlier, visibility) = random_counts(rng, classes, 2), rng.lognormal(0, 3, (2, CASES))

    def gain_after(evidence):
        return posterior.expected_gain(counts + evidence, visibility)

    assert (gain_after(predicted(counts, earlier)) < gain_after(0) + ROUNDING).all()
    assert (averaged_over_labels(counts, earlier, gain_after) < gain_after(0) + ROUNDING).all()


def test_returns_grow_from_the_papers_prior():
    assert [eig([1, 1], 1), eig([1.5, 1.5], 1)] == pytest.approx([0.048, 0.077], abs=0.0005)
    assert eig([2, 200], 10) > 4 * eig([1, 100], 10)  # one small count is enough
    assert eig([1.5, 1.5, 1.5], 1) > eig([1, 1, 1], 1)
    assert eig([2, 1], 0.03) == pytest.approx(eig([1, 2], 0.03))  # so this is the mean over both masks:
    assert eig([2, 1], 0.03) > 5 * eig([1, 1], 0.03)
    # Entropy turns convex in a + b last where the other count is large, at 1.883.
    bends = [eig([a, 1000 * a], a) - eig([1.001 * a, 1001 * a], a) for a in (1.87, 1.89)]
    assert bends[0] < 0 < bends[1]


# The greedy guarantee


def total_eig(counts, visibilities, evidence, steps, choose):
    """Eq. 16, at its highest over the views that `choose(gains)` offers at each step. Views may recur."""
    if not steps:
        return 0
    gains = posterior.expected_gain(counts, visibilities).sum(axis=1)
    return max(
        gains[view] + total_eig(counts + evidence(counts, view), visibilities, evidence, steps - 1, choose)
        for view in choose(gains)
    )


def share_of_optimum(counts, visibilities, steps, pick=np.argmax, real=None):
    """What a policy gains, over the best of all sequences. `real` [V, N, K] replaces Eq. 10's evidence."""

    def evidence(now, view):
        return predicted(now, visibilities[view]) if real is None else real[view]

    case = counts, visibilities, evidence, steps
    return total_eig(*case, lambda gains: [pick(gains)]) / total_eig(*case, lambda gains: range(len(gains)))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("prior", "masks"), [(2, False), (1, False), (1, True)])
def test_greedy_is_near_the_optimum(rng, classes, prior, masks):
    """Only the first case is guaranteed."""
    for seed in range(4):
        raster, cameras = Rasteriser(random_splats(60, seed)), random_cameras(rng, 6)
        truth = np.eye(classes)[raster.means[:, :classes].argmax(axis=1)]
        real = [
            frame.sums(frame.blend(truth).argmax(axis=-1) == np.arange(classes)[:, None, None])
            for frame in map(raster.frame, cameras)
        ]
        case = np.full((60, classes), float(prior)), raster.visibilities(cameras), 3
        greedy, worst = (
            share_of_optimum(*case, pick, real if masks else None) for pick in (np.argmax, np.argmin)
        )
        assert worst < GUARANTEE < greedy


def test_greedy_can_miss_the_guarantee():
    """One view shows a splat that is known already. The other shows four new ones, faintly."""
    counts = np.array([[10.0, 10.0]] + [[1.0, 1.0]] * 4)
    visibilities = np.array([[1, 0, 0, 0, 0], [0, 0.25, 0.25, 0.25, 0.25]])
    assert share_of_optimum(counts, visibilities, 4) == pytest.approx(0.45, abs=0.005)


# EIG against the real gain


@for_beta_and_dirichlet
def test_eig_is_under_the_expected_gain(rng, classes):
    counts, visibility = random_counts(rng, classes, 1), rng.lognormal(0, 3, CASES)
    expected = averaged_over_labels(counts, visibility, lambda evidence: ig(counts, evidence))
    assert (posterior.expected_gain(counts, visibility) < expected + ROUNDING).all()
    assert [eig([1, 1], 100), ig([1, 1], [100, 0])] == pytest.approx([1.59, 3.63], abs=0.005)


def test_eig_errs_by_less_than_the_mask_surprises(rng):
    counts, visibility = random_counts(rng, 2, 1), rng.lognormal(0, 3, CASES)
    evidence = rng.dirichlet([0.3, 0.3], CASES) * visibility[:, None]
    error = np.abs(ig(counts, evidence) - posterior.expected_gain(counts, visibility))
    assert (error < np.abs(evidence - predicted(counts, visibility))[:, 0] + ROUNDING).all()


def test_eig_misses_the_gain_of_a_settled_splat():
    shares = [eig([a, 1], 100) / ig([a, 1], [100, 0]) for a in (100, 1000, 10000)]
    assert shares == pytest.approx([0.17, 0.03, 0.003], rel=0.1)
    assert eig([1000, 1], 100) < eig([50, 50], 10)  # so it can rank two views the wrong way round
    assert ig([1000, 1], [100, 0]) > max(ig([50, 50], [inside, 10 - inside]) for inside in range(11))


# The accuracy bound


@for_beta_and_dirichlet
def test_entropy_bounds_the_models_accuracy(rng, classes):
    counts = random_counts(rng, classes, 0.01)
    assert (posterior.mean(counts).max(axis=1) > accuracy_bound(counts) - 1e-12).all()
    assert accuracy_bound(np.array([5.0, 5.0] + [0.0] * (classes - 2))) == pytest.approx(0.5)  # it is tight


def test_the_bound_cannot_tell_wrong_masks_from_right():
    (raster, left), mask = two_clumps(), left_half(FRONT)
    for masks, accuracy in (([mask] * 20, 1), ([~mask] * 20, 0)):
        counts = counts_after(raster, FRONT, masks)
        assert accuracy_bound(counts).mean() > 0.9
        assert ((counts[:, 0] > counts[:, 1]) == left).mean() == accuracy


def test_the_bound_follows_pixels_and_unseen_splats():
    raster, _ = two_clumps()
    large, half = FRONT.resized(512, 512), FRONT.cropped((0, 0, 32, 64), 256, 512)

    def bound(camera, mask):
        return accuracy_bound(counts_after(raster, camera, [mask])).mean()

    assert bound(FRONT, left_half(FRONT)) < 0.8 < 0.9 < bound(large, left_half(large))
    assert 0.7 < bound(half, np.ones((512, 256), bool)) <= 0.75  # the right clump is out of sight


def test_the_page_is_current():
    page = (Path(__file__).parents[1] / "docs" / "equations.md").read_text(encoding="utf-8")
    functions = re.findall(r"`([a-z]+(?:\.\w+)+)`", page)
    assert len(functions) > 15
    for name in functions:
        assert pkgutil.resolve_name(f"b3seg.{name}")
    tests = {name for name in globals() if name.startswith("test_")}
    assert tests ^ set(re.findall(r"`(test_\w+)`", page)) == {"test_the_page_is_current"}
