"""From a slice's maps to its features. Stored models depend on every number here."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from mri_train.torch._layers import Description, rescaled

WORKING_SIDE, THUMBNAIL_SIDE = 48, 16


def pooled_maps(pooling: str, maps: Tensor) -> Tensor:
    return maps.flatten(2).amax(2) if pooling == "max" else maps.flatten(2).mean(2)


def shrunk(greys: Tensor, side: int) -> Tensor:
    """adaptive_avg_pool2d, which ONNX has only for whole factors."""
    size = int(greys.shape[2])
    starts = torch.tensor([cell * size // side for cell in range(side)])[:, None]
    ends = torch.tensor([-(-(cell + 1) * size // side) for cell in range(side)])[:, None]
    weights = (((torch.arange(size) >= starts) & (torch.arange(size) < ends)) / (ends - starts)).to(greys)
    return weights @ greys @ weights.t()


def places_along(side: int, like: Tensor) -> Tensor:
    return (torch.arange(side).to(like) * 2 + 1) / side - 1


def gaussian_blur(greys: Tensor, deviation: float) -> Tensor:
    place = torch.arange(WORKING_SIDE).to(greys)
    kernel = (-0.5 * ((place[:, None] - place) / deviation) ** 2).clamp(min=-30).softmax(1)
    return kernel @ greys @ kernel.t()


def less_thresholds(maps: Tensor, count: int, first: float, step: float) -> Tensor:
    return (maps[:, :, None] - (first + step * torch.arange(count).to(maps))[:, None, None]).flatten(1, 2)


def roundness(blurred: Tensor, deviation: float) -> Tensor:
    wide = F.pad(blurred, (1, 1, 1, 1), "replicate")

    def beside(down: int, right: int) -> Tensor:
        return wide[:, :, 1 + down : 1 + down + WORKING_SIDE, 1 + right : 1 + right + WORKING_SIDE]

    across, along = beside(0, 1) + beside(0, -1), beside(1, 0) + beside(-1, 0)
    twist = (beside(1, 1) + beside(-1, -1) - beside(1, -1) - beside(-1, 1)) / 4
    mean, spread = (across + along) / 2 - 2 * blurred, ((across - along) ** 2 / 4 + twist**2 + 1e-12).sqrt()
    return torch.cat([-mean - spread, mean - spread], 1).relu() * (4 * deviation**2)


def amounts_and_places(maps: Tensor) -> list[Tensor]:
    angle = (torch.arange(WORKING_SIDE).to(maps) + 0.5) * (math.pi / WORKING_SIDE)
    waves = (angle[:, None] * torch.arange(3).to(maps)).cos() / WORKING_SIDE
    means = (maps @ waves).transpose(2, 3) @ waves
    return [means[:, :, 0, 0], means[:, :, 1], torch.cat([means[:, :, 0, 1:], means[:, :, 2]], 2)]


def grey_features(slices: Tensor) -> list[Tensor]:
    middle = int(slices.shape[1]) // 2
    whole = rescaled(slices[:, middle : middle + 1])
    blurred = {0: shrunk(whole, WORKING_SIDE)}
    blurred |= {deviation: gaussian_blur(blurred[0], deviation) for deviation in (1, 2, 3, 4, 5, 8)}
    bands = [blurred[fine] - blurred[coarse] for fine, coarse in ((0, 1), (1, 2), (2, 4), (4, 8), (1, 4), (2, 8))]
    contrasts = torch.cat([signed for band in bands for signed in (band, -band)], 1)
    spots = torch.cat([roundness(blurred[deviation], deviation) for deviation in (1, 2, 3, 5)], 1)
    peaks = torch.cat([*(blurred[deviation] for deviation in (1, 2, 3, 5)), spots], 1)
    return [
        shrunk(whole, THUMBNAIL_SIDE),
        *amounts_and_places(less_thresholds(25 * torch.cat([blurred[0], blurred[2]], 1), 15, 2.5, 2.5).sigmoid()),
        *amounts_and_places(less_thresholds(contrasts, 4, 0, 0.09).relu()),
        pooled_maps("max", torch.cat([*(blurred[deviation] for deviation in (0, 1, 2, 4, 8)), contrasts], 1)),
        pooled_maps("max", peaks),
        pooled_maps("mean", less_thresholds(spots, 4, 0, 0.1).relu()),
        *(peaks.amax(axis).reshape(peaks.shape[0], -1, WORKING_SIDE // 2).amax(2) for axis in (2, 3)),
    ]


def middle_of(maps: Tensor) -> Tensor:
    side = int(maps.shape[2])
    return maps[:, :, side // 4 : side - side // 4, side // 4 : side - side // 4]


def slice_features(model: Description, stages: list[Tensor], slices: Tensor) -> Tensor:
    if model["spatial_pooling"] not in ("layout", "focal"):
        return pooled_maps(model["spatial_pooling"], stages[-1])
    side = int(stages[-1].shape[2])
    lean = places_along(side, slices)
    kinds = [
        *(pooled_maps(own, stages[-1]) for own in ("mean", "max")),
        *((stages[-1].mean(axis) * lean).mean(2) for axis in (2, 3)),
        *(pooled_maps(own, maps) for own in ("mean", "max") for maps in stages[:-1]),
        *grey_features(slices),
    ]
    if model["pools_centre"]:
        kinds += [pooled_maps(own, middle_of(maps)) for own in ("mean", "max") for maps in stages[:-1] or stages]
    return torch.cat([kind.flatten(1) for kind in kinds], 1)
