"""Following from exact first labels. Only the last tests run the networks."""

import weakref
from dataclasses import replace

import numpy as np
import pytest
from conftest import iou, rows_of
from sequences import OBJECT, PLOTS, TWIN, Plot, Pose, Stage, small_stage

import b3seg
from b3seg import Scene, Selection
from b3seg.splats import SH_C0


@pytest.fixture(scope="module")
def stage(table):
    return small_stage(table)


def followed(frames, name="object", **choices):
    """Each later frame's result, with its labels."""
    (scene, labels), *later = frames
    first = replace(Selection.from_mask(scene, labels == OBJECT, name), up=np.array([0, 0, 1.0]))
    tracker = b3seg.Tracker(scene, first, **{"max_views": 0, **choices})
    return [(tracker.step(scene), labels) for scene, labels in later]


def assert_followed(results, least=0.97):
    for frame, labels in results:
        if (labels == OBJECT).any():
            assert frame.selection and iou(frame.selection.mask, labels == OBJECT) > least
        else:
            assert (frame.selection, frame.method) == (None, "lost")


def subset(frame, rows):
    return Scene.from_splats(frame[0])[rows], frame[1][rows]


def relit(frame, gain):
    return replace(frame[0], sh_dc=gain * (frame[0].sh_dc + 0.5 / SH_C0) - 0.5 / SH_C0), frame[1]


@pytest.mark.parametrize("title", PLOTS)
def test_it_keeps_to_the_object_past_its_twin(stage, title):
    numbers = range(9) if title == "sudden leaps" else range(6, 14)
    results = followed([stage.frame(PLOTS[title], number) for number in numbers])
    assert_followed(results, 0.85 if title == "dancing" else 0.95)
    assert {frame.method for frame, _ in results} - {"lost"} == {"rows" if title == "rows kept" else "motion"}


@pytest.mark.parametrize(
    "plot",
    [
        Plot(lambda n: Pose(x=2 * n) if n < 2 else None, lambda _: Pose(x=4)),
        Plot(lambda n: Pose(x=2 * n), lambda _: Pose(x=3, y=1.3)),
        Plot(lambda n: Pose(x=0.45 * n**2), lambda n: Pose(x=0.45 * n**2 - 2.2)),
        Plot(lambda n: Pose(x=0.2 * n), lambda n: Pose(x=0.5, y=1.3) if n > 1 else None),
        Plot(lambda n: Pose(x=6 * (n > 1), yaw=170 * (n > 1), tilt=80 * (n > 1))),
    ],
    ids=["its twin stands where it was going", "fast", "chased", "a twin appears", "it is thrown"],
)
def test_hard_plots(stage, plot):
    assert_followed(followed([stage.frame(plot, number) for number in range(4)]))


def test_the_posterior_and_corrections_go_with_their_splats(stage):
    (first, labels), (second, _) = (stage.frame(PLOTS["rows kept"], number) for number in (0, 1))
    start = Selection.from_mask(first, labels == OBJECT)
    rng, count = np.random.default_rng(0), len(start.rows)
    figures = {"probability": rng.uniform(0.6, 1, count), "counts": rng.uniform(1, 9, (count, 2))}
    start = replace(
        start, marks=replace(start.marks, **{k: v.astype(np.float32) for k, v in figures.items()})
    )
    start = start.corrected(add=start.rows[:50])
    for order, method in ((np.arange(len(second)), "rows"), (rng.permutation(len(second)), "motion")):
        frame = b3seg.Tracker(first, start).step(Scene.from_splats(second)[order])
        assert frame.method == method
        frame.selection.check_scene(frame.scene)
        for name in ("probability", "counts", "corrections"):
            same = getattr(frame.selection, name) == getattr(start, name)[order]
            assert same[start.mask[order]].mean() > 0.97, name


def test_equal_counts_sorted_by_place_are_not_taken_by_row(stage):
    frames = [stage.frame(PLOTS["rows kept"], number) for number in range(3)]
    results = followed([subset(frame, np.lexsort((frame[0].means * 8).round().T)) for frame in frames])
    assert_followed(results)
    assert all(frame.method == "motion" for frame, _ in results)


def test_copies_that_swap_their_rows_are_told_apart(stage):
    first, second = (stage.frame(PLOTS["rows kept"], number) for number in (0, 1))
    assert_followed(followed([first, subset(second, np.argsort(-second[1].astype(int) % 3, kind="stable"))]))


def test_a_part_stays_a_part(stage):
    head = np.zeros(len(stage.rest) + len(stage.own), np.int8)
    head[len(stage.rest) :] = stage.splats.means[stage.own, 2] > 0.8
    plot, rng = (
        Plot(lambda n: Pose(x=0.3 * max(n - 2, 0), yaw=9 * max(n - 2, 0)), rows="kept"),
        np.random.default_rng(0),
    )
    frames = [(stage.frame(plot, number)[0], head) for number in range(7)]
    assert_followed(followed([subset(frame, rng.permutation(len(head))[999:]) for frame in frames]), 0.93)


@pytest.mark.parametrize("kept", [[OBJECT], [OBJECT, TWIN]])
def test_performers_without_a_set(stage, kept):
    frames = [
        stage.frame(replace(PLOTS["tumbling"], twin=lambda n: Pose(x=3, y=1.7, tilt=9 * n)), n)
        for n in range(6, 12)
    ]
    results = followed([subset(frame, np.isin(frame[1], kept)) for frame in frames])
    assert_followed(results)
    assert results[-1][0].selection.up.tolist() == [0, 0, 1]


@pytest.mark.parametrize(("scale", "offset"), [(1e-3, 0), (1e3, 0), (1, 3000)])
def test_any_units_and_origin(stage, scale, offset):
    def placed(scene, labels):
        sizes = scene.log_scales + np.float32(np.log(scale))
        return replace(scene, means=scene.means * np.float32(scale) + offset, log_scales=sizes), labels

    assert_followed(followed([placed(*stage.frame(PLOTS["sudden leaps"], n)) for n in range(3, 6)]))


def test_broken_rows_and_an_empty_frame(stage):
    frames = [stage.frame(PLOTS["resampled"], number) for number in range(4)]
    for scene, labels in frames:
        scene.means[:20], scene.means[20:30], scene.log_scales[30:40], scene.sh_dc[40:50] = (
            np.nan,
            1e38,
            np.inf,
            np.nan,
        )
        labels[:50] = 0
    frames[2] = subset(frames[2], slice(0))
    assert_followed(followed(frames))


def test_a_single_splat_can_be_followed(stage):
    scene, _ = stage.frame(PLOTS["rows kept"], 0)
    frame = b3seg.Tracker(scene, Selection.from_mask(scene, [len(stage.rest) + 99]), max_views=0).step(scene)
    assert frame.selection.rows.tolist() == [len(stage.rest) + 99]


def test_follow_takes_a_folder_or_a_live_source(stage, tmp_path):
    frames = [stage.frame(PLOTS["resampled"], number) for number in range(3)]
    for number, (scene, _) in zip((9, 10, 11), frames, strict=True):
        Scene.from_splats(scene).save(tmp_path / f"f{number}.ply")
    first = Selection.from_mask(frames[0][0], frames[0][1] == OBJECT)
    for source in (tmp_path, (scene for scene, _ in frames)):
        assert_followed(zip(b3seg.follow(source, first), (labels for _, labels in frames), strict=True))


def test_earlier_frames_are_let_go(stage):
    scene, labels = stage.frame(PLOTS["resampled"], 0)
    tracker, scenes = b3seg.Tracker(scene, Selection.from_mask(scene, labels == OBJECT)), []
    for number in range(1, 4):
        scenes.append(weakref.ref(tracker.step(stage.frame(PLOTS["resampled"], number)[0]).scene))
    assert [scene() is None for scene in scenes] == [True, True, False]


def test_what_cannot_be_followed_is_refused(stage):
    (first, labels), (second, _) = (stage.frame(PLOTS["resampled"], number) for number in (0, 1))
    selection = Selection.from_mask(first, labels == OBJECT)
    for call, words in (
        (lambda: b3seg.Tracker(second, selection), "another scene"),
        (lambda: b3seg.Tracker(first, Selection.from_mask(first, [])), "empty"),
        (lambda: b3seg.Tracker(first, selection).step("frame.ply"), "must be a Scene"),
        (lambda: list(b3seg.follow([], selection)), "no frame"),
        (lambda: list(b3seg.follow([first, 3], selection)), "path or a Scene"),
    ):
        with pytest.raises(b3seg.InputError, match=words):
            call()


def test_nothing_is_searched_for_while_nothing_new_is_there(stage):
    frames = [stage.frame(PLOTS["leaving and returning"], number) for number in range(6, 10)]
    results = followed(frames, "rubber duck")
    assert_followed(results)
    assert not any(frame.searched for frame, _ in results)


@pytest.mark.models
def test_the_words_find_it_and_not_its_twin_after_the_lights_dim(table):
    stage = Stage(table.splats, rows_of(table, "rubber duck"), (0, 0, 1))
    plot = Plot(lambda n: Pose(x=0.2 * n), lambda _: Pose(x=-2, y=1))
    frames = [stage.frame(plot, 0), *(relit(stage.frame(plot, number), 0.55) for number in (1, 2))]
    results = followed(frames, "rubber duck", max_views=2)
    assert [(frame.method, frame.searched) for frame, _ in results] == [("text", True), ("motion", False)]
    assert_followed(results, 0.9)


@pytest.mark.models
def test_views_decide_on_a_part_that_appears(table):
    stage = Stage(table.splats, rows_of(table, "rubber duck"), (0, 0, 1))
    first, second = (stage.frame(PLOTS["resampled"], number) for number in (0, 1))
    results = followed(
        [subset(first, (first[1] != OBJECT) | (first[0].means[:, 2] < 1)), second], max_views=2
    )
    assert results[0][0].method == "views" and results[0][0].selection.views
    assert_followed(results)
