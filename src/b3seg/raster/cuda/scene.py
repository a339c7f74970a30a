"""A scene's arrays on the GPU. They go up once, when first needed, and serve every subset."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize

from b3seg.raster.cuda.layout import MEAN
from b3seg.raster.cuda.memory import upload
from b3seg.raster.project import sh_basis
from b3seg.splats import SH_C0, Splats


@dataclass(frozen=True, eq=False)
class Resident:
    splats: Splats

    @cached_property
    def table(self) -> Tensor:
        """[13, N], as `layout` describes it. Rows that cannot be drawn have no opacity."""
        splats = self.splats
        w, xyz = normalize(upload(splats.wxyz), eps=1e-30)[:, None].split([1, 3], dim=2)
        world = torch.eye(3, device=w.device)[None]
        turn = 2 * torch.linalg.cross(xyz, world)
        axes = (world + w * turn + torch.linalg.cross(xyz, turn)) * upload(splats.log_scales).exp()[..., None]
        return torch.cat([upload(splats.means).T, upload(splats.opacities).log2()[None], axes.flatten(1).T])

    @cached_property
    def _harmonics(self) -> tuple[Tensor, Tensor]:
        return 0.5 + SH_C0 * upload(self.splats.sh_dc), upload(self.splats.sh_rest)

    def colours(self, rows: Tensor, position: Tensor) -> Tensor:
        """[R, 3]: some rows' colours as seen from a point."""
        base, rest = self._harmonics
        colours = base[rows]
        if bands := rest.shape[2]:
            x, y, z = normalize(
                self.table[MEAN.value : MEAN.value + 3, rows] - position[:, None], 2, 0, 1e-30
            )
            basis = [x] * 24
            sh_basis.py_func(x, y, z, bands, basis)  # the CPU's polynomials, on tensors
            colours += (rest[rows] * torch.stack(basis[:bands], dim=1)[:, None]).sum(dim=2)
        return colours.where((colours > 0) & (colours < 1e30), 0)  # a NaN band must not spread
