"""The splats under a stroke of the brush."""

import numpy as np
from PIL import Image, ImageDraw

from b3seg.arrays import Ints
from b3seg.editor.commands import Brush
from b3seg.raster import Rasteriser
from b3seg.splats import Splats


def brushed(scene: Splats, stroke: Brush) -> Ints:
    """The rows whose centres it covers: down to its radius below the surface, or all the way through."""
    camera, points, radius = stroke.view.camera, np.array(stroke.points), stroke.radius
    size = camera.width, camera.height
    low = np.floor(points.min(axis=0) - radius).clip(0, size).astype(int)
    high = np.ceil(points.max(axis=0) + radius).clip(0, size).astype(int)
    width, height = (high - low).tolist()
    if not (width and height):
        return np.zeros(0, np.int32)
    canvas = Image.new("1", (width, height))
    pen = ImageDraw.Draw(canvas)
    pen.line((points - low).ravel().tolist(), 1, round(2 * radius))
    for point in points - low:
        pen.circle(point.tolist(), radius, 1)

    window = camera.cropped((*low, *high), width, height)
    raster = Rasteriser.of(scene).within(window)
    pixels, depths = window.project(raster.means)
    inside = np.flatnonzero(((pixels >= 0) & (pixels < (width, height))).all(axis=1) & (depths > camera.near))
    x, y = pixels[inside].astype(int).T
    covered = np.asarray(canvas)[y, x]
    if not stroke.through:
        covered = covered & (
            depths[inside] <= raster.frame(window).picture().depth[y, x] * (1 + radius / camera.fx)
        )
    return raster.rows[inside[covered]]
