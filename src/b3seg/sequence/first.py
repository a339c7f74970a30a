"""Which of several copies the words mean in the first frame, when a view is given too."""

import numpy as np

from b3seg.camera import Camera
from b3seg.geometry import Ball
from b3seg.raster import Rasteriser
from b3seg.scene import Scene
from b3seg.selection import Selection
from b3seg.sequence.memory import Memory
from b3seg.sequence.networks import Networks
from b3seg.sequence.palette import TWIN
from b3seg.sequence.recovery import stage

MIDDLE = 0.15  # the spread of a view's middle, over its longer side
CLEARLY = 1.5  # times as much of it must a copy fill
AS_SURE = 0.85  # of the first confidence; a thing that merely has the same colours gets less


def central(scene: Scene, selection: Selection, camera: Camera, networks: Networks) -> Selection:
    """The copy that fills most of the middle of the view. The words alone fit every copy equally."""
    own = Memory(scene, selection)
    copies = [Ball(place.centre, own.ball.radius) for place in own.lookalikes if place.likeness > TWIN]
    if not copies:
        return selection
    small = camera.fitted(128)
    y, x = np.indices((small.height, small.width), np.float32) + 0.5
    middle = np.exp(-(np.hypot(x - small.width / 2, y - small.height / 2) ** 2) / (2 * (128 * MIDDLE) ** 2))
    shown = Rasteriser.of(scene).frame(small).sums(middle[None])[:, 0]
    filled = [shown[ball.holds(scene.means)].sum() for ball in copies]
    if max(filled) <= CLEARLY * shown[own.ball.holds(scene.means)].sum():
        return selection
    lead = copies.pop(int(np.argmax(filled)))
    rows = stage(scene, lead, [ball.centre for ball in copies])
    other = networks.named(scene, rows[~selection.mask[rows]], selection.name, camera, selection.up)
    if other and other.confidence > AS_SURE * selection.confidence:
        return other if Memory(scene, other).ball.resembles(lead, 0.7) else selection
    return selection
