import numpy as np

from b3seg.report.pictures import (
    ACCENT,
    GAP,
    LABEL_HEIGHT,
    PAPER,
    colour_of,
    grid,
    numbered,
    outline,
    stack,
    tint,
)

BLACK = np.zeros((20, 30, 3), np.uint8)
MASK = np.pad(np.ones((10, 10), bool), ((5, 5), (10, 10)))


def test_tint_changes_only_the_mask():
    tinted = tint(BLACK, MASK, (200, 100, 0), 0.5)
    assert (tinted[MASK] == (100, 50, 0)).all() and not tinted[~MASK].any()


def test_outline_marks_only_the_edge():
    marked = outline(BLACK, MASK)
    assert tuple(marked[10, 9]) == ACCENT
    assert not marked[10, 15].any() and not marked[10, 2].any()


def test_grids_wrap_clip_labels_and_stack():
    sheet = grid([(BLACK, "a very long label\n熊")] * 3, columns=2)
    assert sheet.size == (3 * GAP + 60, 3 * GAP + 2 * (20 + LABEL_HEIGHT))
    assert (np.asarray(sheet)[:, GAP + 30 : 2 * GAP + 30] == PAPER).all()
    assert stack([sheet, sheet]).size == (sheet.width, 2 * sheet.height - GAP)


def test_numbers_at_one_place_do_not_hide_each_other():
    picture = numbered(np.zeros((40, 80, 3), np.uint8), [(20, 20), (20, 20)])
    assert all((picture == colour_of(index)).all(axis=2).sum() > 200 for index in (0, 1))
