"""gsplat's way to the same sums: draw free colours, and send the maps back as their gradient."""

import numpy as np
import torch

from b3seg.raster.cuda.memory import upload


class Gsplat:
    def __init__(self, splats, cameras):
        import gsplat

        self._draw, first = gsplat.rasterization, cameras[0]
        self._lens = {"width": first.width, "height": first.height, "near_plane": first.near}
        arrays = splats.means, splats.wxyz, np.exp(splats.log_scales), splats.opacities
        self._splats = [upload(array) for array in arrays]
        poses = np.tile(np.eye(4), (len(cameras), 1, 1))
        poses[:, :3] = [np.column_stack([c.world_from_camera, c.position]) for c in cameras]
        self._poses = upload(np.linalg.inv(poses))
        self._lenses = upload([[[c.fx, 0, c.cx], [0, c.fy, c.cy], [0, 0, 1]] for c in cameras])

    @property
    def settings(self):
        """Every `packed` and batch size that is worth a try."""
        batches = sorted({min(len(self._poses), size) for size in (1, 2, 5, 10, 20)})
        return [{"packed": packed, "batch": batch} for packed in (True, False) for batch in batches]

    def sums(self, maps, packed=True, batch=1):
        """[V, N, S], for `maps` [S, H, W]."""
        means, parts = self._splats[0], []
        for poses, lenses in zip(self._poses.split(batch), self._lenses.split(batch), strict=True):
            colours = means.new_zeros(len(poses), len(means), len(maps), requires_grad=True)
            image, _, _ = self._draw(*self._splats, colours, poses, lenses, packed=packed, **self._lens)
            parts += torch.autograd.grad(image, colours, maps.permute(1, 2, 0).expand_as(image))
        return torch.cat(parts) if len(parts) > 1 else parts[0]
