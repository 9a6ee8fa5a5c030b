"""Decoders on a frozen encoder's maps, and a head on measures of their masks. Stored models depend on every number."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mri_train.torch._batch import Batch
from mri_train.torch._encoders import encode
from mri_train.torch._features import places_along, shrunk, slice_features
from mri_train.torch._heads import layout_of_stacks
from mri_train.torch._layers import Description, Layers, rescaled
from mri_train.torch._pooling import cosines_along_stacks, max_by_stack, sum_by_stack, with_adjacent_slices
from mri_train.torch._unets import with_shares

CELL, SHAPE_MEASURES, MOST_CLASSES_APART = 4, 10, 6


def resized(maps: Tensor, side: int) -> Tensor:
    return maps if int(maps.shape[2]) == side else F.interpolate(maps, (side, side), mode="bilinear")


def encoded(encoder: Layers, batch: Batch, model: Description) -> tuple[list[Tensor], Tensor]:
    """The maps, rounded as the program keeps them, and each stack's layout."""
    side, stages, features = -(-int(batch.slices.shape[2]) // CELL), [], []
    for channel in range(model["channels"]):
        slices = batch.slices[:, channel : channel + 1]
        stages.append(encode(encoder, rescaled(slices, **model["scaling"]), batch.owners, model))
        features.append(slice_features(model, stages[-1], slices))
    greys = F.pixel_unshuffle(resized(batch.slices, CELL * side), CELL)
    across, zeros = places_along(side, greys).expand(side, side), 0 * greys[:, :1]
    within = torch.stack([across, across.t(), across.abs(), across.t().abs()])
    depth = cosines_along_stacks(2, batch.owners, batch.depths)[:, 1:, None, None]
    maps = [torch.cat([greys, zeros + within, zeros + depth], 1)]
    maps += [resized(torch.cat(own, 1), min(side, int(own[0].shape[2]))) for own in zip(*stages, strict=True)]
    layout = layout_of_stacks(torch.cat(features, 1), batch, model["aggregator_sizes"])
    return [own.clamp(-6e4, 6e4).half().float() for own in maps], layout


def decoded(decoder: Layers, maps: list[Tensor], owners: Tensor) -> Tensor:
    widths = [int(own.shape[1]) for own in maps]
    means, gains = (torch.split(decoder.tensor(name)[:, None, None], widths) for name in ("mean", "gain"))
    layers = zip(decoder.numbered("lateral"), maps, means, gains, strict=True)
    *finer, total = (lateral.convolve((own - mean) * gain) for lateral, own, mean, gain in layers)
    for own in reversed(finer):
        total = own + resized(total, int(own.shape[2]))
    for within, across in zip(decoder.numbered("within"), decoder.numbered("across"), strict=True):
        total = total + across.convolve(with_adjacent_slices(within.convolve(total.relu()).relu(), owners))
    return F.pixel_shuffle(decoder["last"].convolve(total.relu()), 2)


def coarse_mask_logits(net: Layers, maps: list[Tensor], batch: Batch) -> Tensor:
    return torch.stack([decoded(own, maps, batch.owners) for own in net.numbered("decoder")]).mean(0)


def volume_shape_and_place(inside: Tensor, batch: Batch) -> list[Tensor]:
    def summed(values: Tensor) -> Tensor:
        return sum_by_stack(values, batch.owners, batch.depths)

    side, area = int(inside.shape[2]), inside.sum((2, 3))
    cell_mm, cells = batch.pixel_mm2.sqrt()[:, None] * int(batch.slices.shape[2]) / side, summed(area)
    ml = cells * cell_mm**2 * batch.slice_mm[:, None] / 1000
    down, along = (inside[:, :, 1:, 1:] - own for own in (inside[:, :, :-1, 1:], inside[:, :, 1:, :-1]))
    outline = summed((down**2 + along**2).sqrt().sum((2, 3)))
    measures = [
        ml,
        (ml + 1e-6) ** (1 / 3),
        2 * cells / (outline + 1) * cell_mm,
        (summed(area**2) / (cells + 1) + 1).sqrt() * cell_mm,
        (max_by_stack(area, batch.owners, batch.depths) + 1).sqrt() * cell_mm,
        outline / (summed((area + 1).sqrt() - 1) + 1),
    ]
    place, line, centres = torch.arange(side).to(inside), places_along(side, inside), []
    for window in (5, 11):
        box = ((place[:, None] - place).abs() <= window // 2) / window
        measures.append(max_by_stack((box @ inside @ box).flatten(2).amax(2), batch.owners, batch.depths))
    depth = cosines_along_stacks(2, batch.owners, batch.depths)[:, 1:, None]
    for amounts, places in ((inside.sum(2), line), (inside.sum(3), line), (area[:, :, None], depth)):
        centre, square = (summed((amounts * own).sum(2)) / (cells + 1) for own in (places, places**2))
        measures.append(((square - centre**2).relu() + 1e-4).sqrt())
        centres.append(centre)
    return measures + centres


def means_in_regions(shares: Tensor, maps: list[Tensor], batch: Batch) -> list[Tensor]:
    side, means = int(maps[0].shape[2]), []
    whole = shrunk(shares.sum(1, keepdim=True) ** 2, side)
    apart = shrunk(shares**2, side) if int(shares.shape[1]) <= MOST_CLASSES_APART else whole
    regions = torch.cat([apart, F.max_pool2d(whole, 7, 1, 3) - whole], 1)
    for own in maps:
        weights = shrunk(regions, int(own.shape[2])).flatten(2)
        sums, totals = (
            sum_by_stack(values.flatten(1), batch.owners, batch.depths)
            for values in (weights @ own.flatten(2).transpose(1, 2), weights.sum(2))
        )
        means.append(
            (sums.reshape(-1, int(regions.shape[1]), int(own.shape[1])) / (totals[:, :, None] + 1e-6)).flatten(1)
        )
    return means


def mask_features(net: Layers, maps: list[Tensor], batch: Batch) -> Tensor:
    logits = coarse_mask_logits(net, maps, batch)
    measures = volume_shape_and_place((3 * logits).softmax(1)[:, 1:], batch)
    return torch.cat([*measures, *means_in_regions(logits.softmax(1)[:, 1:], maps, batch)], 1)


def measured_scores(net: Layers, maps: list[Tensor], layout: Tensor, batch: Batch, model: Description) -> Tensor:
    classes, first = model["mask_classes"], int(layout.shape[1])
    features = torch.cat([layout, mask_features(net, maps, batch)], 1)
    mean, is_there = net.tensor("mean"), (batch.depths > 0).reshape(-1, batch.series, 1)
    centred = (features.reshape(-1, batch.series, int(mean.shape[1])) - mean) * is_there
    centred = torch.cat([centred[:, :, :first], centred[:, :, first:] * net.tensor("has_masks")[:, None]], 2)
    filled = (centred + mean)[:, :, first : first + classes * (1 + SHAPE_MEASURES)]
    sizes = torch.cat([with_shares(filled[:, :, :classes].relu()), filled[:, :, classes:].flatten(1)], 1)
    sizes = ((sizes - net.tensor("size_mean")) * net.tensor("size_gain")).clamp(-4, 4)
    steps = [(1.5 * (sizes + shift)).tanh() for shift in (1, 0, -1)]
    return net["head"].linear(torch.cat([centred.flatten(1), sizes, *steps], 1))
