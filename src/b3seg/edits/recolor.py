"""Paint an object, keeping its shading and texture.

Every splat's colour goes through one affine map. Blending and spherical harmonics are both linear, so the
picture goes through that same map, from every side.
"""

import numpy as np

from b3seg.arrays import Floats, Ints
from b3seg.camera import unit
from b3seg.colors import Color, read_color
from b3seg.edits.studio import Studio
from b3seg.edits.target import selected_rows
from b3seg.scene import Scene
from b3seg.selection import Selection
from b3seg.splats import SH_C0, Splats

_SIDES = ((35, 0), (35, 180), (-35, 90), (-35, 270))  # a tetrahedron
_PIXELS = 128
_LUMA = unit((0.2126, 0.7152, 0.0722))
_DARK = 0.35  # the texture of a darker object is not amplified further, as it is mostly noise
_BLACK = 0.12  # the darkest paint that still shows shading
_CONTRAST = 0.4  # the most that the tone may vary, as a share of its mean
_DIMMEST = 0.75  # of the paint, when it is dimmed to leave room for highlights


def recolor(scene: Splats, selection: Selection, color: Color) -> Scene:
    """The scene with the object's average colour made `color`. Rows keep their numbers.

    Args:
        color: A CSS name, "#rrggbb", or (r, g, b) in 0..1.
    """
    paint = np.array(read_color(color))
    rows, whole = selected_rows(scene, selection), Scene.from_splats(scene)
    part = whole[rows]
    weights, offset, paint = _tone_map(_seen_colours(whole, rows), paint)
    tone = (0.5 + SH_C0 * part.sh_dc).clip(0) @ weights + offset
    sh_dc = (tone[:, None] * paint - 0.5) / SH_C0
    higher = weights.astype(np.float32) @ part.sh_rest
    return whole.with_values(rows, sh_dc=sh_dc, sh_rest=paint.astype(np.float32)[:, None] * higher[:, None])


def _seen_colours(scene: Scene, rows: Ints) -> Floats:
    """[P, 3]: pixels of the object. Its splats would mislead, as the hidden ones can be of any colour."""
    studio = Studio(scene, rows, np.array([0.0, 0, 1]))
    pictures = [studio.shot(*side, studio.size.max() / _PIXELS).picture for side in _SIDES]
    rgb = np.concatenate([picture.rgb.reshape(-1, 3) for picture in pictures])
    alpha = np.concatenate([picture.alpha.ravel() for picture in pictures])
    if not (covered := alpha > alpha.max() / 2).any():
        return (0.5 + SH_C0 * scene.sh_dc[rows]).clip(0, 1)
    return (rgb[covered] / alpha[covered, None]).clip(0, 1)


def _tone_map(colours: Floats, paint: Floats) -> tuple[Floats, float, Floats]:
    """Weights [3], an offset and a paint [3]: the colour c becomes (c @ weights + offset) x paint."""
    mean = colours.mean(axis=0, dtype=np.float64)
    spread = np.cov(colours.T, bias=True)
    # Shading runs along the object's own colour, where luma alone would hardly see it on a blue one.
    weights = unit(unit(mean) + _LUMA)
    # A pattern of equally bright hues would vanish, so the more of it there is, the more it counts.
    variances, directions = np.linalg.eigh(spread)
    missed = 1 - (weights @ spread @ weights + 1e-6) / (variances[2] + 1e-6)
    weights = unit(weights + missed * directions[:, 2] * np.copysign(1, directions[:, 2] @ weights))
    weights /= max(mean @ weights, _DARK, np.sqrt(abs(weights @ spread @ weights)) / _CONTRAST)
    offset = float(1 - mean @ weights)
    paint = paint + max(0, _BLACK - paint.max())
    bright = (np.quantile(colours @ weights, 0.94) + offset) * paint.max()
    return weights, offset, paint * np.clip(1 / bright, _DIMMEST, 1)
