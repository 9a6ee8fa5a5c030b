"""A stored network's tensors under their own names, and the layers that they make."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mri_train._core import Error, grey_scaling

Stored = dict[str, tuple[str, list[int], bytes]]
"""By name, each tensor's type, shape and bytes."""
TYPES = {"F64": np.float64, "F32": np.float32, "F16": np.float16, "I64": np.int64}
STATISTICS = (
    *("running_mean", "running_var", "num_batches_tracked", "covariate_mean", "covariate_scale"),
    *("mean", "gain", "has_masks", "size_mean", "size_gain"),
)


def under(prefix: str, stored: Stored) -> Stored:
    return {name.removeprefix(prefix): tensor for name, tensor in stored.items() if name.startswith(prefix)}


class Layers(nn.Module):
    """Gives stored["a.b.weight"] as self["a.b"].weight. Its methods apply it as one kind of layer."""

    def __init__(self, stored: Stored) -> None:
        super().__init__()
        for name in sorted({name.partition(".")[0] for name in stored}):
            if name not in stored:
                self.add_module(name, Layers(under(name + ".", stored)))
                continue
            kind, shape, content = stored[name]
            if kind not in TYPES:
                raise Error(f"The tensor {name} is of the type {kind}. Save it as one of {', '.join(TYPES)}.")
            tensor = torch.tensor(np.frombuffer(content, TYPES[kind]).reshape(shape))
            tensor = tensor.float() if tensor.is_floating_point() else tensor
            if name in STATISTICS:
                self.register_buffer(name, tensor)
            else:
                self.register_parameter(name, nn.Parameter(tensor))

    def __getitem__(self, path: str) -> "Layers":
        part = self.get_submodule(path)
        assert isinstance(part, Layers)
        return part

    def __contains__(self, name: str) -> bool:
        return hasattr(self, name)

    def tensor(self, name: str) -> Tensor:
        found: Tensor = getattr(self, name)
        return found

    def numbered(self, prefix: str = "", first: int = 0) -> list["Layers"]:
        """The parts called prefix0, prefix1 and so on."""
        parts: list[Layers] = []
        while (name := f"{prefix}{first + len(parts)}") in self:
            parts.append(self[name])
        return parts

    def linear(self, values: Tensor) -> Tensor:
        return F.linear(values, self.tensor("weight").flatten(1), self.tensor("bias"))

    def convolve(self, maps: Tensor, stride: int = 1, padding: int | None = None, depthwise: bool = False) -> Tensor:
        """By default, padded by half its kernel."""
        weight = self.tensor("weight")
        padding = int(weight.shape[-1]) // 2 if padding is None else padding
        groups = int(weight.shape[0]) if depthwise else 1
        return F.conv2d(maps, weight, getattr(self, "bias", None), stride, padding, groups=groups)

    def batch_norm(self, maps: Tensor, epsilon: float = 1e-5) -> Tensor:
        """By its stored statistics, in training too."""
        mean, variance, weight, bias = map(self.tensor, ("running_mean", "running_var", "weight", "bias"))
        return F.batch_norm(maps, mean, variance, weight, bias, eps=epsilon)

    def layer_norm(self, values: Tensor) -> Tensor:
        return F.layer_norm(values, [int(len(self.tensor("weight")))], self.tensor("weight"), self.tensor("bias"), 1e-6)

    def normalised_conv(self, number: int | str, maps: Tensor, stride: int = 1) -> Tensor:
        return self[f"bn{number}"].batch_norm(self[f"conv{number}"].convolve(maps, stride))


Description = dict[str, Any]
"""As in the weights' metadata, under "model"."""


def rescaled(slices: Tensor, mean: float = 0, deviation: float = 1) -> Tensor:
    """Batch.slices with another scaling of their greys."""
    if (mean, deviation) == grey_scaling:
        return slices
    return slices * (grey_scaling[1] / deviation) + (grey_scaling[0] - mean) / deviation


def attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int, allowed: Tensor | None = None) -> Tensor:
    """All are [n, tokens, width]."""
    width = int(queries.shape[2])
    parts = [own.reshape(own.shape[0], -1, heads, width // heads).transpose(1, 2) for own in (queries, keys, values)]
    return F.scaled_dot_product_attention(parts[0], parts[1], parts[2], allowed).transpose(1, 2).flatten(2)
