"""A set of 3D Gaussians as plain arrays, in the units of an Inria PLY."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from b3seg.arrays import Bools, Floats
from b3seg.lazy import lazy

SH_C0 = 0.28209479177387814
SH_COEFFICIENTS = (0, 3, 8, 15, 24)  # in each channel of `sh_rest`, by degree
ARRAYS = ("means", "log_scales", "wxyz", "opacity_logits", "sh_dc", "sh_rest")  # the per-splat fields
FLAT = -20.0  # the log scale of an axis with no thickness; compressed PLY stores -inf as this


@dataclass(frozen=True, eq=False, repr=False)
class Splats:
    """N Gaussians. Every array is float32, in row order, and must not be changed afterwards."""

    means: Floats  # [N, 3]
    log_scales: Floats  # [N, 3], log of the standard deviations; -inf is a flat axis
    wxyz: Floats  # [N, 4], not necessarily of unit length
    opacity_logits: Floats  # [N]; +-inf are valid
    sh_dc: Floats  # [N, 3]; the base colour is 0.5 + SH_C0 * sh_dc
    sh_rest: Floats  # [N, 3, K] with K in SH_COEFFICIENTS; may be a strided view of a mapped file
    # How the scene was trained to be drawn. 0: plain 3DGS, which widens every splat by 0.3 px^2. Otherwise
    # the variance in px^2 to widen by, with the opacity lowered to match: 0.1 in Mip-Splatting.
    antialiasing: float = 0.0

    def __len__(self) -> int:
        return len(self.means)

    @property
    def sh_degree(self) -> int:
        return round((self.sh_rest.shape[2] + 1) ** 0.5) - 1

    @cached_property
    def are_discs(self) -> bool:
        """Whether this is a 2DGS scene: no splat has any thickness along its third axis."""
        thickness, most = self.log_scales[:, 2], FLAT + 0.01
        return len(self) > 0 and not (thickness[0] > most or (thickness > most).any())

    @lazy
    def drawable(self) -> Bools:
        """[N], False for rows with a NaN, an infinite centre, size or colour, or a zero quaternion."""
        ones = np.ones(3, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            length = np.einsum("ij,ij->i", self.wxyz, self.wxyz)
            total = self.means @ ones + self.sh_dc @ ones + np.exp(2 * self.log_scales) @ ones + length
        return np.isfinite(total) & (length > 0) & ~np.isnan(self.opacity_logits)

    @cached_property
    def opacities(self) -> Floats:
        """[N] in 0..1; zero for rows that cannot be drawn."""
        with np.errstate(over="ignore"):
            return np.where(self.drawable, 1 / (1 + np.exp(-self.opacity_logits)), np.float32(0))

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the rows and their order. Higher SH bands are left out, so they need not be read."""
        digest = hashlib.sha256()
        for column in (self.means, self.log_scales, self.wxyz, self.opacity_logits, self.sh_dc):
            digest.update(np.ascontiguousarray(column, "<f4").reshape(-1).data)
        return digest.hexdigest()
