"""The program's coarse and fine U-Nets."""

import math
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from mri_train.torch._batch import Batch
from mri_train.torch._layers import Description, Layers
from mri_train.torch._pooling import max_by_stack, sum_by_stack
from mri_train.torch._unets import residual_unet

MOST_WINDOWS, WORTH_A_WINDOW = 3, 0.3


def pixels_at(maps: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    some = maps.gather(2, rows[:, None, :, None].expand(-1, int(maps.shape[1]), -1, int(maps.shape[3])))
    return some.gather(3, columns[:, None, None].expand(-1, int(maps.shape[1]), int(some.shape[2]), -1))


def window_around(mass: Tensor, batch: Batch, zoom: int) -> tuple[Tensor, Tensor]:
    """Each slice's first row and column."""
    side = int(mass.shape[1])
    cells = torch.arange(side, device=mass.device).double()
    bump = (((cells[:, None] - cells) * zoom / side).clamp(-0.5, 0.5) * math.pi).cos()
    by_stack = sum_by_stack(mass.flatten(1), batch.owners, batch.depths).reshape(-1, side, side)
    best = (bump @ by_stack.double() @ bump).flatten(1).float().argmax(1)[batch.owners][:, None]
    row = best.div(side, rounding_mode="floor")
    top, left = (
        (cell * zoom + (zoom // 2 - side // 2)).clamp(0, side * (zoom - 1)) for cell in (row, best - row * side)
    )
    return top, left


def cascade(net: Layers, batch: Batch, model: Description) -> Tensor:
    zoom, size = model.get("cascade", 1), int(batch.slices.shape[2])
    if zoom == 1:
        return residual_unet(net, batch, model)[0]
    side, steps = size // zoom, torch.arange(size, device=batch.slices.device)
    reach = model["reach"][min(zoom.bit_length(), len(model["reach"])) - 1 :]
    shrunk = replace(batch, slices=F.avg_pool2d(batch.slices, zoom))
    coarse = residual_unet(net["coarse"], shrunk, model | {"reach": reach})[0]
    left_over = 1 - coarse.softmax(1)[:, :1]
    logits, hint = (F.interpolate(own, [size, size], mode="bilinear") for own in (coarse, left_over))
    seen, is_fine = torch.cat([batch.slices, hint], 1), hint < -1
    for number in range(MOST_WINDOWS):
        peak = max_by_stack(left_over.amax((2, 3)), batch.owners, batch.depths)[batch.owners]
        top, left = window_around(left_over[:, 0] ** 2, batch, zoom)
        window = replace(batch, slices=pixels_at(seen, top + steps[:side], left + steps[:side]))
        rows, columns = (steps - top).clamp(0, side - 1), (steps - left).clamp(0, side - 1)
        wanted = (rows == steps - top) & (peak >= (WORTH_A_WINDOW if number else 0))
        inside = wanted[:, None, :, None] & (columns == steps - left)[:, None, None]
        fine = pixels_at(residual_unet(net["fine"], window, model)[0], rows, columns)
        logits, is_fine = torch.where(inside & ~is_fine, fine, logits), is_fine | inside
        left_over = left_over * (~inside[:, :, ::zoom, ::zoom]).float()
    return logits
