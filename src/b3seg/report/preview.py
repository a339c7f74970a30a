"""preview.png: the objects in place, the scene without them, and each alone."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from PIL import Image
from scipy import ndimage

from b3seg import threads
from b3seg.arrays import Bytes, Floats, Ints
from b3seg.camera import Camera, perpendicular, unit
from b3seg.geometry import Ball
from b3seg.raster import Frame, Rasteriser
from b3seg.report.pictures import GAP, Tile, colour_of, grid, numbered, outline, stack, tint
from b3seg.selection import Selection, labels_of
from b3seg.splats import Splats

FEW = 3  # objects; more are shown smaller, and from one side
_SIDE = 340  # pixels of each view of an object alone
_WIDTH, _HEIGHT = 2 * _SIDE + GAP, 520
_TURNS = ("Alone, as seen", "From the right", "From behind", "From the left")
_SAMPLES = 20_000
_ABOVE = math.radians(40)  # of the view of several


def preview(
    splats: Splats, selections: Sequence[Selection], cut_outs: Sequence[Splats] | None = None
) -> Image.Image:
    """The selections must be `exportable`. Any `cut_outs` are shown as the objects alone."""
    raster, first, count = Rasteriser.of(splats), selections[0], len(selections)
    extents = [_extent(splats, each.rows, _SAMPLES // min(count, 5)) for each in selections]
    seen = [next((view.camera for view in each.views if view.used), None) for each in selections]
    up = unit(first.up if first.up is not None else seen[0].up if seen[0] else (0, -1, 0))
    sides = [_four_sides(points, up, camera) for points, camera in zip(extents, seen, strict=True)]
    if count == 1:
        wider = sides[0][0].cropped((-_SIDE, -_SIDE, 2 * _SIDE, 2 * _SIDE), _SIDE, _SIDE)
        camera = _framed(seen[0] or wider, extents[0])
        stage = raster.within(camera)
    else:
        camera, stage = _cutaway(raster, extents, [own[0] for own in sides], up)
    labels = labels_of(selections)[stage.rows]
    in_place = _marked(stage.frame(camera), labels, count)
    if count > 1:
        in_place = numbered(in_place, [_crown(camera, points) for points in extents])
    without = stage.subset(np.flatnonzero(labels == 0)).frame(camera).picture().pixels()
    total = sum(len(each.rows) for each in selections)
    top = [(in_place, f"In place: {total:,} splats"), (without, "Without " + ("them" if count > 1 else "it"))]

    columns = count if count in (5, 6) else 4 if count <= 8 else 6
    side = (2 * _WIDTH + 2 * GAP) // columns - GAP

    def tiles(index: int) -> list[Tile]:
        own = selections[index]
        alone = raster.subset(own.rows) if cut_outs is None else Rasteriser(cut_outs[index])
        cameras = sides[index][: 4 if count <= FEW else 1]
        pictures = [_on_backdrop(alone, camera.resized(side, side)) for camera in cameras]
        if count == 1:
            return list(zip(pictures, _TURNS, strict=True))
        return [
            (numbered(pictures[0], [(18, 18)], index), own.name),
            *zip(pictures[1:], _TURNS[1:], strict=False),
        ]

    bottom = [tile for own in threads.run(tiles, range(count)) for tile in own]
    return stack([grid(top, columns=2), grid(bottom, columns)])


def _marked(frame: Frame, labels: Ints, count: int) -> Bytes:
    """The picture with each object tinted and outlined in its colour."""
    picture = frame.picture(labels > 0)
    if count == 1:
        return outline(tint(picture.pixels(), picture.values, strength=0.3), picture.values > 0.5)
    palette = np.array([(0, 0, 0), *map(colour_of, range(count))], np.float32)
    sums = frame.blend(np.column_stack([palette[labels], labels > 0]))
    sums = ndimage.uniform_filter(sums, 5, axes=(0, 1))  # so that the colours reach the outline
    colours = (sums[..., :3] / np.maximum(sums[..., 3:], 1e-3)).clip(0, 255)
    pixels = picture.pixels()
    pixels = tint(pixels, 1 - picture.values, pixels.mean(axis=2, keepdims=True), 0.75)  # a greyer rest
    return outline(tint(pixels, picture.values, colours, 0.5), picture.values > 0.5, colours)


def _cutaway(
    raster: Rasteriser, extents: Sequence[Floats], fronts: Sequence[Camera], up: Floats
) -> tuple[Camera, Rasteriser]:
    """A view of several objects from above, and its splats. Ceilings and tree tops would hide them."""
    boxes = [_bounds(points) for points in extents]
    ball = reduce(Ball.joined, (Ball(box.mean(axis=0), math.dist(*box) / 2) for box in boxes))
    front = _level(-np.sum([camera.forward for camera in fronts], axis=0), up)
    eye = ball.centre + 3 * max(ball.radius, 1e-6) * (math.cos(_ABOVE) * front + math.sin(_ABOVE) * up)
    camera = Camera.look_at(eye, ball.centre, up, fov_degrees=70, width=_WIDTH, height=_HEIGHT)
    camera = _framed(camera, np.concatenate(extents), room=1.25)
    stage, top = raster.within(camera), max((points @ up).max() for points in extents)
    return camera, stage.subset(np.flatnonzero(stage.means @ up.astype(np.float32) < top + 0.1 * ball.radius))


def _crown(camera: Camera, points: Floats) -> tuple[float, float]:
    """A spot just above an object in the picture."""
    (left, top), (right, _) = _bounds(camera.project(points)[0])
    return np.clip((left + right) / 2, 12, _WIDTH - 12), np.clip(top - 12, 12, _HEIGHT - 12)


def _level(direction: Floats, up: Floats) -> Floats:
    level = direction - (direction @ up) * up
    return unit(level) if np.linalg.norm(level) > 1e-6 else perpendicular(up)


def _extent(splats: Splats, rows: Ints, count: int) -> Floats:
    """Points [M, 3] that show where the object is: a sample of its Gaussians, the denser the more opaque."""
    rng = np.random.default_rng(0)
    weights = splats.opacities[rows].astype(np.float64) + 1e-6
    picked = rng.choice(rows, count, p=weights / weights.sum())
    # The middle axis, so that neither a needle nor a flat disc misleads.
    sizes = np.exp(np.median(splats.log_scales[picked], axis=1, keepdims=True))
    return splats.means[picked] + rng.normal(size=(count, 3)) * sizes


def _bounds(points: Floats) -> Floats:
    """The low and high corners [2, C] of points [M, C], strays left out."""
    return np.percentile(points, [0.2, 99.8], axis=0)


def _four_sides(points: Floats, up: Floats, seen: Camera | None) -> list[Camera]:
    """Cameras a quarter turn apart, a little above the object and all at one scale."""
    centre = _bounds(points).mean(axis=0)
    radius = max(float(np.percentile(np.linalg.norm(points - centre, axis=1), 99.5)), 1e-6)
    towards = unit(seen.position - centre) if seen else perpendicular(up)
    front = _level(towards, up)
    right = np.cross(up, front)
    tilt = np.clip(math.asin(np.clip(towards @ up, -1, 1)), math.radians(12), math.radians(35))
    cameras = [
        Camera.look_at(centre + 4 * radius * (math.cos(tilt) * side + math.sin(tilt) * up), centre, up)
        for side in (front, right, -front, -right)
    ]
    boxes = np.array([_bounds(camera.project(points)[0]) for camera in cameras])  # [4, 2, 2]
    half = max(0.62 * (boxes[:, 1] - boxes[:, 0]).max(), 1)
    return [
        camera.cropped((x - half, y - half, x + half, y + half), _SIDE, _SIDE)
        for camera, (x, y) in zip(cameras, boxes.mean(axis=1), strict=True)
    ]


def _framed(camera: Camera, points: Floats, room: float = 2.6) -> Camera:
    """A window of the camera's picture that holds the object, closer in if the object is small there."""
    size, shape = np.array([camera.width, camera.height]), np.array([_WIDTH, _HEIGHT])
    pixels, depth = camera.project(points)
    ahead = pixels[depth > camera.near]
    low, high = np.clip(_bounds(ahead), 0, size) if len(ahead) else (0 * size, size)
    # Scales are the camera's pixels to one of ours.
    tight = max(((high - low) / shape).max(), 1e-3)
    scale = min(room * tight, max((size / shape).min(), 1.1 * tight))
    half = scale * shape / 2
    margin = np.minimum(half, size / 2)
    x, y = np.clip((low + high) / 2, margin, size - margin)
    return camera.cropped((x - half[0], y - half[1], x + half[0], y + half[1]), _WIDTH, _HEIGHT)


def _on_backdrop(raster: Rasteriser, camera: Camera) -> Bytes:
    """A render on a soft mid grey, against which both black and white objects stand out."""
    picture = raster.frame(camera).picture()
    ramp = np.linspace(-1, 1, camera.width) ** 2
    backdrop = 0.52 - 0.08 * (ramp[:, None] + ramp)
    colour = picture.rgb + ((1 - picture.alpha) * backdrop)[..., None]
    return np.rint(255 * np.clip(colour, 0, 1)).astype(np.uint8)
