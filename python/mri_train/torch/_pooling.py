"""Operations along the slices of a pack, which stop at each stack's edge. No shape here depends on a value."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from mri_train._core import Error
from mri_train.torch._batch import Batch


def sum_by_stack(values: Tensor, owners: Tensor, depths: Tensor) -> Tensor:
    # The last row gathers blank slices.
    zeros = values.new_zeros(depths.shape[0] + 1, values.shape[1])
    return zeros.scatter_add(0, owners[:, None].expand_as(values), values)[:-1]


def mean_by_stack(values: Tensor, owners: Tensor, depths: Tensor) -> Tensor:
    return sum_by_stack(values, owners, depths) / depths.clamp(min=1)[:, None]


def max_by_stack(values: Tensor, owners: Tensor, depths: Tensor) -> Tensor:
    # Starting from 0 would tie with a feature of 0, and take a share of its gradient.
    lowest = values.new_full((depths.shape[0] + 1, values.shape[1]), torch.finfo(torch.float32).min)
    maxima = lowest.scatter_reduce(0, owners[:, None].expand_as(values), values, "amax")[:-1]
    return maxima.masked_fill(depths[:, None] == 0, 0)


def softmax_within_stacks(scores: Tensor, owners: Tensor, depths: Tensor) -> Tensor:
    raised = (scores - max_by_stack(scores.detach(), owners, depths)[owners]).exp()
    return raised / sum_by_stack(raised, owners, depths)[owners]


def cosines_along_stacks(count: int, owners: Tensor, depths: Tensor) -> Tensor:
    """[slices, count]: of 0, 1, 2 and more half waves."""
    place = torch.ones_like(owners).cumsum(0) - (depths.cumsum(0) - depths)[owners]
    angle = (place.float() - 0.5) * math.pi / depths[owners]
    return (angle[:, None] * torch.arange(count, device=owners.device)).cos()


def neighbours(maps: Tensor, owners: Tensor, reach: int, beyond: Tensor) -> Tensor:
    """The channels of the slice `reach` before, of the slice itself, and of the one after."""
    wide, wide_owners = F.pad(maps, (0, 0, 0, 0, 0, 0, reach, reach)), F.pad(owners + 1, (reach, reach))
    before, after = (
        torch.where((wide_owners[rows] == owners + 1)[:, None, None, None], wide[rows], beyond)
        for rows in (slice(-2 * reach), slice(2 * reach, None))
    )
    return torch.cat([before, maps, after], 1)


def between_neighbours(maps: Tensor, owners: Tensor, reach: int = 1) -> Tensor:
    return neighbours(maps, owners, reach, maps.new_zeros(()))


def with_adjacent_slices(slices: Tensor, owners: Tensor) -> Tensor:
    return neighbours(slices, owners, 1, slices)


def pool(features: Tensor, batch: Batch, how: Literal["max", "mean", "sum"] = "max") -> Tensor:
    """From [slices, width] to [exams, series * width], in float32. Blank slices have no say, and a missing series is 0.

    "sum" weighs each slice by its spacing in millimetres, so that thick slices and thin ones give the same amount.
    """
    reductions = {"max": max_by_stack, "mean": mean_by_stack, "sum": sum_by_stack}
    if how not in reductions:
        raise Error(f"pool takes one of {', '.join(reductions)}, not {how!r}.")
    if features.ndim != 2 or len(features) != len(batch.owners):
        raise Error(f"pool needs features of [{len(batch.owners)} slices, width], not {list(features.shape)}.")
    pooled = reductions[how](features.float(), batch.owners, batch.depths)
    return (pooled * batch.slice_mm[:, None] if how == "sum" else pooled).reshape(len(batch), -1)
