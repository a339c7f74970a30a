"""Generated captures: a ball on a striped floor, with the hole and the shadow that a real one would have."""

import numpy as np

import b3seg
from b3seg.splats import ARRAYS, SH_C0, Splats

ABOVE = b3seg.Camera.look_at((0, -2, 9), (0, 0, 0), (0, 0, 1), fov_degrees=25, width=96, height=96)


def splats(means, colours, scales, logit=4.0):
    count = len(means)
    columns = means, np.log(scales), (1, 0, 0, 0), logit, (np.asarray(colours) - 0.5) / SH_C0, 0.01
    shapes = (3,), (3,), (4,), (), (3,), (3, 3)
    pairs = zip(columns, shapes, strict=True)
    return Splats(*(np.broadcast_to(column, (count, *shape)).astype(np.float32) for column, shape in pairs))


def floor(hole=0.0, shadow=0.0, bend=0.0, half=3.5):
    steps = np.arange(-half, half, 0.05)
    x, y = (grid.ravel() for grid in np.meshgrid(steps, steps))
    away = np.hypot(x, y)
    light = (1 + 0.04 * x) * (1 - shadow * np.exp(-np.square((away - 0.7).clip(0) / 0.4)))
    colours = np.outer(light * (1 + 0.25 * np.sin(x * 4 * np.pi)), (0.6, 0.5, 0.35))
    means = np.stack([x, y, bend * away**2], axis=1)
    return splats(means[away >= hole], colours[away >= hole], (0.04, 0.04, 0.004))


def ball(centre=(0, 0, 1), radius=1.0, colour=(0.9, 0.1, 0.1), count=3000):
    directions = b3seg.camera.unit(np.random.default_rng(count).normal(size=(count, 3)))
    return splats(centre + radius * directions, colour, np.full(3, 2.5 * radius / count**0.5))


def together(selected, *others):
    """A scene, and the selection of its first part."""
    parts = selected, *others
    scene = b3seg.Scene.from_splats(
        Splats(*(np.concatenate([getattr(p, name) for p in parts]) for name in ARRAYS))
    )
    return scene, b3seg.Selection.from_mask(scene, np.arange(len(scene)) < len(selected))


def psnr(first, second, camera=ABOVE):
    return -10 * np.log10(np.square(b3seg.render(first, camera) - b3seg.render(second, camera)).mean())
