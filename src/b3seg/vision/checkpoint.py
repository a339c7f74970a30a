"""A model's settings and weights, without transformers. Weights are mapped, so only those used are read."""

from __future__ import annotations

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any
from zipfile import is_zipfile

import torch
from safetensors import safe_open
from torch import Tensor

from b3seg.errors import InputError
from b3seg.vision import hub
from b3seg.vision.layers import Norm


@dataclass(frozen=True)
class Checkpoint:
    name: str
    kind: str  # what the model is taken for, in messages
    config: dict[str, Any]
    tensors: dict[str, Tensor]
    prefix: str = ""

    @classmethod
    def open(cls, name: str, kind: str) -> Checkpoint:
        folder = hub.fetch(name)
        tensors: dict[str, Tensor] = {}
        with hub.explained(name, kind):
            for path in hub.weight_files(folder):
                if path.suffix == ".safetensors":
                    with safe_open(path, "pt") as file:
                        tensors |= {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
                else:
                    tensors |= torch.load(path, "cpu", weights_only=True, mmap=is_zipfile(path))
        return cls(name, kind, hub.read_json(folder / "config.json"), tensors)

    def __truediv__(self, part: str) -> Checkpoint:
        return replace(self, prefix=f"{self.prefix}{part}.")

    def settings(self, path: str, defaults: dict[str, Any], only: dict[str, Any] | None = None) -> Any:
        """A section of config.json, which may leave out `defaults`, and must agree with `only`."""
        section = self.config
        for part in path.split("."):
            section = section.get(part) or {}
        for key, value in (only or {}).items():
            if section.get(key, value) != value:
                raise self.misfit(f"its {key} is {section[key]}, not {value}")
        return SimpleNamespace(**defaults | {k: section[k] for k in defaults if section.get(k) is not None})

    def mapped(self, key: str, *shape: int) -> Tensor:
        """A tensor as stored. While it lives, so does the mapping of its whole file."""
        tensor = self.tensors.get(self.prefix + key)
        if tensor is None or tensor.shape != shape:
            raise self.misfit(f"weights such as {self.prefix + key} are missing or of another shape")
        return tensor

    def tensor(self, key: str, *shape: int) -> Tensor:
        return self.mapped(key, *shape).to(torch.float32, copy=True)

    def layer(self, key: str, *shape: int) -> tuple[Tensor, Tensor]:
        """A layer's weight and bias in float32. The weight is not copied."""
        return self.mapped(f"{key}.weight", *shape).float(), self.tensor(f"{key}.bias", shape[0])

    def norm(self, key: str, width: int, eps: float = 1e-5) -> Norm:
        return Norm(self.tensor(f"{key}.weight", width), self.tensor(f"{key}.bias", width), eps)

    def misfit(self, reason: str) -> InputError:
        return hub.misfit(self.name, self.kind, reason)
