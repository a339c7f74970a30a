"""Small scenes, and selections and masks that need no model."""

from dataclasses import replace

import numpy as np
from conftest import random_splats
from scipy import ndimage

from b3seg import Camera, Rasteriser, Scene, Selection, Splats, View
from b3seg.geometry import random_directions
from b3seg.selection import Marks

CAMERA = Camera.look_at((0, -1, -4), (0, 0, 0), (0, -1, 0), width=80, height=60)


def small_scene():
    return Scene.from_splats(random_splats(300))


def right_side(scene, name="Mug"):
    selection = Selection.from_mask(scene, scene.means[:, 0] > 0.2, name)
    picture = Rasteriser(scene).frame(CAMERA).picture(selection.mask)
    posterior = (255 * picture.values).astype(np.uint8)
    views = (
        View(CAMERA, True, np.nan, 0.8, picture.pixels(), picture.values > 0.5, posterior),
        View(CAMERA, False, 12345.6, np.nan, picture.pixels(), None, posterior),
    )
    return replace(selection, views=views, seconds={"find": 1.5, "mask": 0.25})


def graded(scene, probability, name="Mug"):
    """`right_side`, with these probabilities."""
    probability = np.float32(probability)
    counts, pins = np.column_stack([1 + 4 * probability, 5 - 4 * probability]), np.zeros(len(scene), np.int8)
    return replace(right_side(scene, name), marks=Marks.of(probability > 0.5, probability, counts, pins))


def balls(count=3, each=500, floors=(0,)):
    """Red, green and blue balls of radius 0.3, a unit apart and six to a row, on a grey floor; and labels."""
    places = np.array([(k % 6, k // 6, 0.32) for k in range(count)])
    shell = 0.3 * random_directions(np.random.default_rng(0), each)
    x, y = np.mgrid[-1.5 : places[:, 0].max() + 1.5 : 0.08, -1.5 : places[:, 1].max() + 1.5 : 0.08]
    flats = [np.column_stack([x.ravel(), y.ravel(), np.full(x.size, z)]) for z in floors]
    means = np.concatenate([*flats, *(place + shell for place in places)])
    labels = np.repeat(range(count + 1), [len(floors) * x.size] + [each] * count)
    ball = labels[:, None] > 0
    columns = (
        means,
        np.log(np.where(ball, 0.6 / each**0.5, (0.06, 0.06, 0.003))),
        np.tile([1, 0, 0, 0], (len(means), 1)),
        np.full(len(means), 4),
        ball * (3 * np.eye(3)[(labels - 1) % 3] - 1.5),
        np.zeros((len(means), 3, 0)),
    )
    return Scene.from_splats(Splats(*(column.astype(np.float32) for column in columns))), labels


def ring(count, width=160):
    """Cameras round the first three of `balls`."""
    turns = 2 * np.pi * np.arange(count) / count
    eyes = np.column_stack([1 + 4 * np.sin(turns), -4 * np.cos(turns), np.full(count, 2.5)])
    return [Camera.look_at(eye, (1, 0, 0.3), (0, 0, 1), width=width, height=3 * width // 4) for eye in eyes]


def silhouette(scene, mask, camera):
    return Rasteriser.of(scene).frame(camera).blend(mask) > 0.5


def by_colour(image, cues):
    """A mask model for `balls`: the patch of one hue at a cue's first point, or in the middle of its box."""
    hues = np.where(np.ptp(image, axis=2) > 80, image.argmax(axis=2), 3)
    masks = []
    for cue in cues:
        x, y = map(int, cue.on[0] if cue.on else np.reshape(cue.box, (2, 2)).mean(axis=0))
        patches, _ = ndimage.label(hues == hues[y, x])
        masks.append(patches == patches[y, x])
    return masks
