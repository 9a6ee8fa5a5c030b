"""Pooling at the round spots of each stack. Stored models depend on every number here."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mri_train.torch._batch import Batch
from mri_train.torch._features import places_along, shrunk
from mri_train.torch._layers import Description, rescaled
from mri_train.torch._pooling import cosines_along_stacks, max_by_stack, mean_by_stack, sum_by_stack

CELL, DEVIATIONS = 4, (1, 1.75, 3, 5, 8)


def line_filters(place: Tensor, deviation: Tensor | float, barred: Tensor | float = 0) -> list[Tensor]:
    """Matrices that blur, and take the first and the second derivative."""
    apart = (place[:, None] - place) / deviation
    blur = ((-0.5 * apart**2).clamp(min=-25) - 1e4 * barred).softmax(1)
    return [blur, *(blur * (factor - (blur * factor).sum(1, keepdim=True)) for factor in (apart, apart**2))]


def spots_in(greys: Tensor, step: Tensor, owners: Tensor) -> Tensor:
    side, spots = int(greys.shape[1]), []
    thinness = ((3 - step) / 1.5).clamp(0, 1)[:, None, None, None]
    place, barred = torch.ones_like(step).cumsum(0), (owners[:, None] != owners).float()
    for deviation in DEVIATIONS:
        blur, slope, curve = line_filters(torch.arange(side).to(greys), deviation)
        deep = line_filters(place, (2 * deviation / step).clamp(min=0.3)[:, None], barred)
        smooth, bent = ((own @ greys.flatten(1)).reshape(-1, side, side) for own in (deep[0], deep[2]))
        down, along, twist = curve @ smooth @ blur.t(), blur @ smooth @ curve.t(), slope @ smooth @ slope.t()
        mean, spread, through = (down + along) / 2, ((down - along) ** 2 / 4 + twist**2).sqrt(), blur @ bent @ blur.t()
        flat = torch.stack([-mean - spread, mean - spread], 1).relu()
        solid = torch.minimum(flat, torch.stack([-through, through], 1).relu())
        spots.append(F.max_pool2d(flat + thinness * (solid - flat), 2))
    return torch.cat(spots, 1)


def peaks_of(maps: Tensor, batch: Batch) -> Tensor:
    return max_by_stack(maps.flatten(2).amax(2), batch.owners, batch.depths)


def against_peak(maps: Tensor, batch: Batch) -> Tensor:
    return maps / (peaks_of(maps, batch)[batch.owners][:, :, None, None] + 1e-4)


def difference_from_next_series(greys: Tensor, batch: Batch) -> Tensor:
    def mean(values: Tensor) -> Tensor:
        return mean_by_stack(values.flatten(1).mean(1, keepdim=True), batch.owners, batch.depths)[owners][:, :, None]

    owners, depths, cells = batch.owners, batch.depths, int(greys.shape[1]) // 2
    following = owners - owners % batch.series + (owners + 1) % batch.series
    others, starts = torch.where(depths[following] > 0, following, owners), depths.cumsum(0) - depths
    place = torch.ones_like(owners).cumsum(0) - 1 - starts[owners]
    paired = greys[starts[others] + (2 * place + 1) * depths[others] // (2 * depths[owners])]
    own, other = greys - mean(greys), paired - mean(paired)
    rest = own - other * mean(own * other) / (mean(other**2) + 1e-8)
    blur = line_filters(torch.arange(cells).to(greys), cells / 12)[0]
    return blur @ shrunk(rest[:, None] ** 2, cells) @ blur.t()


def priors_for(greys: Tensor, batch: Batch, model: Description) -> list[Tensor]:
    cells = int(greys.shape[1]) // 2
    line = places_along(cells, greys)
    middle, near = (
        ((line**2 + line[:, None] ** 2) / -0.72).exp(),
        (-32 * (line[:, None] - line) ** 2).clamp(min=-25).exp(),
    )
    blur, body = near / near.sum(1).max(), (10 * shrunk(greys[:, None], cells) - 0.5).clamp(0, 1)
    inner = (blur @ body @ blur.t()).clamp(min=1e-2) ** 3
    if not model["compares_series"]:
        return [inner * middle, inner**2]
    return [inner * middle, inner**2, against_peak(difference_from_next_series(greys, batch) * middle, batch)]


def focal_features(model: Description, stages: list[Tensor], batch: Batch) -> Tensor:
    """[stacks, features]"""

    def total(maps: Tensor) -> Tensor:
        return sum_by_stack(maps.sum((2, 3)), batch.owners, batch.depths)

    size, middle = int(batch.slices.shape[2]), int(batch.slices.shape[1]) // 2
    cells, whole = -(-size // CELL), rescaled(batch.slices[:, middle : middle + 1])
    greys = shrunk(whole, 2 * cells)[:, 0]
    step = torch.maximum(batch.slice_mm[batch.owners] / model["pixel_mm"], 0.5 * size / batch.depths[batch.owners])
    spots, priors = spots_in(greys, step, batch.owners), priors_for(greys, batch, model)
    believed = torch.cat([prior * spots for prior in priors], 1).clamp(min=1e-8)
    strong = against_peak(believed, batch).clamp(min=1e-4) ** 4
    weights, sharp = (own / (total(own)[batch.owners][:, :, None, None] + 1e-3) for own in (strong, strong**2))
    line, along_stack = (
        places_along(cells, greys),
        cosines_along_stacks(2, batch.owners, batch.depths)[:, 1:, None, None],
    )
    measures = [
        peaks_of(believed, batch),
        total(sharp * torch.cat([spots] * len(priors), 1)),
        *((total(believed**power) * batch.slice_mm[:, None]) ** (1 / power) for power in (4, 2)),
        *(total(sharp * place) for place in (line, line[:, None], line.abs(), along_stack)),
    ]
    parts = [torch.stack(measures, 2)]
    for maps in [F.pixel_unshuffle(shrunk(whole, CELL * cells), CELL), *(stages[:-1] or stages)]:
        side = int(maps.shape[2])
        own = shrunk(weights, side).flatten(2) * (cells / side) ** 2
        pooled = (own - own.mean(2, keepdim=True)) @ maps.flatten(2).transpose(1, 2)
        sums = sum_by_stack(pooled.flatten(1), batch.owners, batch.depths)
        parts.append(sums.reshape(-1, int(own.shape[1]), int(maps.shape[1])))
    return torch.cat(parts, 2).flatten(1)
