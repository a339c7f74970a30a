"""How the scene as a whole has moved between two frames, as it does when each is reconstructed on its own."""

import numpy as np

from b3seg import geometry
from b3seg.sequence.cloud import Cloud, thinned
from b3seg.sequence.motion import Rigid
from b3seg.sequence.nearest import Grid, Vicinity
from b3seg.sequence.palette import Palette
from b3seg.sequence.register import Fit, Registration, rated, settled
from b3seg.splats import Splats

STAYED = 0.85  # the share of the scene that, if it fits closely, ends the search
LEAST_SHARE = 0.4  # that must fit roughly, or the scene is taken to have stayed
ENOUGH = 30_000


def world_motion(before: Cloud, after: Cloud, scene: Splats, guess: Rigid) -> Rigid:
    """From a sample of one frame without the object, and a sample of the later `scene`."""
    if min(len(before), len(after)) < 30:
        return guess
    sample = before.sample(1000)
    # The median, which a far shell of sky does not move.
    radius = 2 * float(np.median(geometry.distances(sample.points, np.median(sample.points, axis=0))))
    if not radius > 0:
        return guess
    few, reach = sample.first(500), radius / 100

    def closely(motion: Rigid) -> Fit:
        grid = Grid(Cloud.of(scene, Vicinity(motion(few.points), reach).rows(scene.means)), reach)
        return rated(few, grid, settled(few, grid, motion))

    if (fit := closely(guess)).share > STAYED:
        return fit.rigid
    before, after = (each[thinned(np.arange(len(each)), ENOUGH / len(each))] for each in (before, after))
    starts = [guess, Rigid(), Palette(before).pose_in(after, np.ones(len(after)))]
    moved = Registration(sample, after, radius / 2).rigid(starts)
    return closely(moved.rigid).rigid if moved.share > LEAST_SHARE else guess
