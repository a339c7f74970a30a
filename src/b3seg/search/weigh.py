"""Which reading is the object: rival masks are kept until several views agree on one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from b3seg import lanes
from b3seg.arrays import Floats
from b3seg.belief import Reading, Shot
from b3seg.camera import Camera, unit
from b3seg.geometry import Ball
from b3seg.masks import shapes
from b3seg.search.layout import Layout
from b3seg.search.look import Look
from b3seg.views.vantage import DISTANCE, STAGE, Place, facing, ring, turned_to, unveiling
from b3seg.vision.cue import SIZE

Looker = Callable[[Shot, Look | None], Look | None]

MARGIN = 1.65  # a look's width over its object's
DISAGREEMENT = 10.0  # log-odds for two masks that share nothing
MISSING = 0.6  # SAM drops a part more often than it adds one, so a smaller mask is the weaker objection
VETO = 7.0  # the most that one look can count against a mask
RIVALS = 3
SAME = 0.85  # IoU in 3D


def shot_of(layout: Layout, ball: Ball, source: Camera, up: Floats) -> Shot:
    stage = layout.raster.around(ball.centre, STAGE * ball.radius)
    return Shot(stage, turned_to(ball, source, up, SIZE), setback=unveiling(stage, ball.radius / MARGIN))


def widened(
    look: Look, looker: Looker, layout: Layout, source: Camera, up: Floats, whole: bool = True
) -> Look:
    """The look again from further off, while there are signs that it shows only a part of the object."""
    for _ in range(3):
        if (ball := look.likely_ball()) is None:
            break
        cut, frame = shapes.edge_share(look.likely) > 0.01, look.relief.ball_of(np.ones_like(look.likely))
        thing = layout.thing_round(ball) if whole else None
        if thing and frame and thing.radius > 0.8 * frame.radius:
            place = Ball(thing.centre, 1.5 * thing.radius)
        elif frame and (cut or (whole and look.overflows)):
            place = Ball(ball.centre, max(2.2 * ball.radius, 2 * frame.radius))
        else:
            break
        wider = looker(shot_of(layout, place, source, up), look)
        if wider is None or wider.presence < look.presence - 2:
            break
        beyond, lacking = (table[0, 0] for table in differences(wider, look))
        if not _holds(beyond, lacking) or not (cut or 0.2 < beyond < 0.93):
            break  # it found something else, nothing more, or a far larger neighbour
        look, whole = wider, whole and cut  # a mere hint is followed once
    return look


def second_looks(first: Look, looker: Looker, layout: Layout, up: Floats) -> list[Look]:
    """The first look, and two from other sides."""
    if (ball := first.likely_ball()) is None:
        return [first]
    seen_from = [unit(first.relief.shot.camera.position - ball.centre)]
    sides, place = ring(up, layout.side(up)), Place(layout.raster, Ball(ball.centre, 1.2 * ball.radius))
    for _ in range(2):
        turns = sides @ np.transpose(seen_from)
        # Near enough to show the same splats, far enough to be a second opinion.
        awkward = np.maximum(0.35 - turns[:, 0], 0) + np.maximum(turns.max(axis=1) - 0.9, 0)
        fair = sides[awkward <= np.sort(awkward)[2]]
        seen_from.append(fair[place.gains(fair, up, seen_from).argmax()])
    frame = Ball(ball.centre, MARGIN * ball.radius)
    stage = layout.raster.around(frame.centre, STAGE * frame.radius)
    near, setback = DISTANCE * frame.radius - 1.7 * ball.radius, unveiling(stage, ball.radius)
    _ = first.lifted

    def look_from(side: Floats) -> Look | None:
        camera = replace(facing(frame, side, up, SIZE), near=near)  # cuts away the neighbours
        if look := looker(Shot(stage, camera, setback=setback), first):
            _ = look.lifted
        return look

    return [first, *filter(None, lanes.run(look_from, seen_from[1:]))]


def differences(a: Look, b: Look) -> tuple[Floats, Floats]:
    """[A, B] twice: the share of two masks' union that only the first has, and that only the second has.

    They are compared over the splats that both pictures show.
    """
    (rows_a, shown_a, shares_a), (rows_b, shown_b, shares_b) = a.lifted, b.lifted
    _, in_a, in_b = np.intersect1d(rows_a, rows_b, True, return_indices=True)
    weights = np.minimum(shown_a[in_a], shown_b[in_b])
    inside_a, inside_b = (shares_a[in_a] > 0.5).astype(np.float32), (shares_b[in_b] > 0.5).astype(np.float32)
    both = (weights[:, None] * inside_a).T @ inside_b
    only_a, only_b = (weights @ inside_a)[:, None] - both + 1e-6, weights @ inside_b - both + 1e-6
    return only_a / (both + only_a + only_b), only_b / (both + only_a + only_b)


def _holds(beyond: float, lacking: float) -> bool:
    """From the `differences` of two masks: whether the first holds most of the second."""
    return lacking <= 0.3 * (1 - beyond)


def verdict(
    looks: Sequence[Look], anchors: Sequence[Look], clicked: bool = False
) -> tuple[list[Reading], tuple[list[Reading], ...]]:
    """The mask of the `anchors` with the most support in all the looks, and its match in each of them.

    Also the same for its best rivals within and round it, smallest first. If `clicked`, a later look's mask
    must hold most of the first look's best, which is known to lie under the click.
    """
    tables = {(a, b): differences(a, b) for a in anchors for b in looks if a is not b}

    def support(anchor: Look, index: int) -> tuple[float, list[tuple[Look, int]]]:
        score, matches = float(anchor.scores[index]), [(anchor, index)]
        if clicked and anchor is not looks[0]:
            beyond, lacking = (table[index, 0] for table in tables[anchor, looks[0]])
            score -= 100 * (not _holds(beyond, lacking))
        for other in looks:
            if other is not anchor:
                missing, extra = (table[index] for table in tables[anchor, other])
                offers = other.scores - DISAGREEMENT * (MISSING * missing + extra)
                score += max(offers.max(), -VETO)
                if (missing + extra)[offers.argmax()] < 1 - SAME:
                    matches.append((other, int(offers.argmax())))
        return score, matches

    ranked = sorted((support(a, i) for a in anchors for i in range(len(a.scores))), key=lambda pair: -pair[0])
    anchor, winner = ranked[0][1][0]
    small = anchor.masks.logits > 0
    areas, shared = small.sum(axis=(1, 2)), (small & small[winner]).sum(axis=(1, 2))
    options = {matches[0][1]: matches for _, matches in ranked if matches[0][0] is anchor}
    nested = [i for i in options if shared[i] > 0.8 * min(areas[i], areas[winner])]
    rivals = sorted(shapes.distinct(small, nested, 0.7)[1 : 1 + RIVALS], key=lambda i: areas[i])
    first, *others = ([look.reading(i) for look, i in options[index]] for index in (winner, *rivals))
    return first, tuple(others)
