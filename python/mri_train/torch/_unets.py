"""The program's U-Nets."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mri_train.torch._batch import Batch
from mri_train.torch._encoders import encode
from mri_train.torch._layers import Description, Layers, rescaled
from mri_train.torch._pooling import between_neighbours, mean_by_stack, sum_by_stack

MOST_PAIRED = 6


def enlarged(maps: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(maps, [int(side) for side in like.shape[2:]])


def classify_pixels(head: Layers, maps: Tensor) -> Tensor:
    return head.linear(maps.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def plain_unet(net: Layers, slices: Tensor) -> Tensor:
    def twice(level: Layers, maps: Tensor) -> Tensor:
        return level.normalised_conv(2, level.normalised_conv(1, maps).relu()).relu()

    skipped: list[Tensor] = []
    for level in net.numbered("down", 1):
        skipped.append(twice(level, F.max_pool2d(skipped[-1], 2) if skipped else slices))
    maps = skipped.pop()
    for level in net.numbered("up", 1):
        maps = twice(level, torch.cat([enlarged(maps, skipped[-1]), skipped.pop()], 1))
    return classify_pixels(net["head"], maps)


def normalised_by_stack(norm: Layers, maps: Tensor, batch: Batch) -> Tensor:
    def mean_of_stack(values: Tensor) -> Tensor:
        return mean_by_stack(values.mean((2, 3)), batch.owners, batch.depths)[batch.owners][:, :, None, None]

    centred = maps - mean_of_stack(maps)
    gain = norm.tensor("weight")[:, None, None] / (mean_of_stack(centred * centred) + 1e-5).sqrt()
    return centred * gain + norm.tensor("bias")[:, None, None]


def residual_unet(net: Layers, batch: Batch, model: Description) -> tuple[Tensor, Tensor]:
    """The logits of the masks, and the coarsest maps."""

    def unit(
        layer: Layers, maps: Tensor, stride: int = 1, level: int | None = None, residual: Tensor | None = None
    ) -> Tensor:
        reach = 0 if level is None else model["reach"][min(level, len(model["reach"]) - 1)]
        maps = layer["conv"].convolve(between_neighbours(maps, batch.owners, reach) if reach else maps, stride)
        maps = normalised_by_stack(layer["norm"], maps, batch) if "norm" in layer else layer["bn"].batch_norm(maps)
        return (maps if residual is None else maps + residual).relu()

    levels = [unit(net["stem"], batch.slices, level=0)]
    for down in net.numbered("down", 1):
        maps = unit(down["halve"], levels[-1], 2)
        levels.append(unit(down["across"], unit(down["within"], maps), level=len(levels), residual=maps))
    if model["encoder"] != "resunet":
        colours = rescaled(batch.slices, **model["scaling"])
        if "series_to_colours" in net:
            colours = F.conv2d(colours, net.tensor("series_to_colours")[:, :, None, None])
        for maps in encode(net["encoder"], colours, batch.owners, model):
            levels.append(unit(net[f"stage{len(levels)}"], maps))
    maps = levels[-1]
    for level in reversed(range(len(levels) - 1)):
        maps = enlarged(net[f"up{level}.narrow"].convolve(maps), levels[level]) + levels[level]
        maps = unit(net[f"up{level}.join"], maps, level=level or None, residual=maps if level else None)
    return classify_pixels(net["up0.head"], maps), levels[-1]


def measurements_of(mask_logits: Tensor, batch: Batch) -> Tensor:
    """[exams, any]: the volumes of the classes, and their shares of each other."""

    logits, classes = mask_logits.detach().flatten(2), int(mask_logits.shape[1]) - 1
    counts = (logits[:, 1:] == logits.amax(1, keepdim=True)).float().sum(2)
    voxel_ml = (batch.pixel_mm2 * batch.slice_mm / 1000).masked_fill(batch.depths == 0, torch.nan)
    ml = sum_by_stack(counts, batch.owners, batch.depths) * voxel_ml[:, None]
    return with_shares(ml.reshape(-1, batch.series, classes))


def with_shares(ml: Tensor) -> Tensor:
    """From [exams, series, classes]."""

    def share(part: Tensor, rest: Tensor) -> Tensor:
        return (part + 1e-6) / (part + rest + 2e-6)

    series, classes = int(ml.shape[1]), int(ml.shape[2])
    totals = ml.sum(2, keepdim=True)
    parts = [ml, totals] if classes > 1 else [ml]
    if classes > MOST_PAIRED:
        parts.append(share(ml, totals - ml))
    if series <= MOST_PAIRED:
        parts += [share(ml[:, :-gap], ml[:, gap:]) for gap in range(1, series)]
    if classes <= MOST_PAIRED:
        parts += [share(ml[:, :, :-gap], ml[:, :, gap:]) for gap in range(1, classes)]
    return torch.cat([part.flatten(1) for part in parts], 1)
