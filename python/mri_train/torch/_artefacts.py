"""The augmentations that follow the affine one, as the program's batching/src/render/artefacts.cpp has them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mri_train._core import grey_scaling

ARTEFACTS = ("random-gamma", "bias-field", "noise", "blur", "low-resolution", "warp", "tilt")
CHANCE, CHANCE_OF_TILT = 0.3, 0.5


def centres(count: int, like: Tensor) -> Tensor:
    """Of so many pixels, from -1 to 1."""
    return (torch.arange(count, device=like.device) * 2 + 1) / count - 1


class Artefacts:
    """Of one stack. Each draws from its own stream, so turning one off leaves the others as they were."""

    def __init__(self, most: Mapping[str, float], key: Sequence[int]) -> None:
        self.most, self.key = most, key

    def draw(self, name: str, channel: int = 0) -> tuple[float, np.random.Generator]:
        """Its strength, which is 0 for most stacks."""
        random = np.random.default_rng([*self.key, channel, ARTEFACTS.index(name)])
        return random.uniform(0, self.most.get(name, 0)) * (random.random() < CHANCE), random

    def apply(self, slices: Tensor, masks: Tensor | None, thickness: float) -> None:
        """In place. `thickness` is from slice to slice, in pixels."""
        for grid in (self.warped(slices), self.tilted(slices, thickness)):
            if grid is None:
                continue
            for values, mode in (
                (slices.transpose(0, 1), "bilinear"),
                (masks if masks is None else masks[None], "nearest"),
            ):
                if values is not None:
                    values.copy_(
                        F.grid_sample(values[None].float(), grid[None], mode, "border", align_corners=False)[0]
                    )
        for channel in range(slices.shape[1]):
            self.degrade(slices[:, channel], channel)

    def warped(self, slices: Tensor) -> Tensor | None:
        reach, random = self.draw("warp")
        if reach == 0:
            return None
        places = centres(slices.shape[-1], slices)
        x, y = (own + 2 * reach * smooth_field(slices, 2, random) for own in (places, places[:, None]))
        return torch.stack([x, y, centres(len(slices), slices)[:, None, None].expand_as(x)], 3)

    def tilted(self, slices: Tensor, thickness: float) -> Tensor | None:
        most, random = math.radians(self.most.get("tilt", 0)), self.draw("tilt")[1]
        if most == 0 or len(slices) == 1 or random.random() >= CHANCE_OF_TILT:
            return None
        half_depth, places = thickness * len(slices) / slices.shape[-1], centres(slices.shape[-1], slices)
        within, z = [places, places[:, None]], centres(len(slices), slices)[:, None, None] * half_depth
        for axis, angle in enumerate(random.uniform(-most, most, 2).tolist()):
            cos, sin = math.cos(angle), math.sin(angle)
            within[axis], z = cos * within[axis] - sin * z, sin * within[axis] + cos * z
        return torch.stack([own.expand(z.shape) for own in (*within, z / half_depth)], 3)

    def degrade(self, slices: Tensor, channel: int) -> None:
        """[depth, size, size]"""
        draws = [self.draw(name, channel) for name in ("bias-field", "random-gamma", "blur", "low-resolution", "noise")]
        if not any(strength for strength, _ in draws):
            return
        (bias, of_bias), (gamma, of_gamma), (blur, _), (loss, _), (noise, of_noise) = draws
        (mean, deviation), size = grey_scaling, slices.shape[-1]
        grey = slices * deviation + mean
        if bias:
            grey = grey * (bias * smooth_field(slices, 1, of_bias)).exp()
        if gamma:
            grey = grey.sign() * grey.abs() ** math.exp(gamma if of_gamma.random() < 0.5 else -gamma)
        if blur:
            places = centres(size, slices)
            matrix = (((places[:, None] - places) * size / 2 / max(blur, 0.05)).square() / -2).softmax(1)
            grey = matrix @ grey @ matrix.T
        if loss:
            small = F.interpolate(grey[None], max(2, round(size * (1 - loss))), mode="bilinear")
            grey = F.interpolate(small, size, mode="bilinear")[0]
        if noise:
            generator = torch.Generator(grey.device).manual_seed(int(of_noise.integers(2**62)))
            grey = grey + noise * torch.randn(grey.shape, generator=generator, device=grey.device)
        slices.copy_((grey - mean) / deviation)


def smooth_field(slices: Tensor, cycles: int, random: np.random.Generator) -> Tensor:
    """[depth, size, size] within 1 of 0: a product of waves along the three axes."""
    places = centres(slices.shape[-1], slices)
    across, down, deep = (
        (along * random.uniform(0, cycles * math.pi) + random.uniform(0, 2 * math.pi)).sin()
        for along in (places, places, torch.linspace(-1, 1, len(slices), device=slices.device))
    )
    return deep[:, None, None] * down[:, None] * across
