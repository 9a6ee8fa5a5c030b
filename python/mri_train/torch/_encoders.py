"""The program's encoders. Each gives its maps at every scale, from the finest."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from mri_train.torch._layers import Description, Layers, attend
from mri_train.torch._pooling import between_neighbours


def small(net: Layers, slices: Tensor, owners: Tensor, model: Description) -> list[Tensor]:
    maps = first = F.max_pool2d(net.normalised_conv(1, slices, 2).relu(), 3, 2, 1)
    for number, stride in enumerate((2, 2, 1, 1), 2):
        maps = net.normalised_conv(number, maps, stride).relu()
    return [torch.cat([F.max_pool2d(first, 4, 4, ceil_mode=True), maps], 1)]


def alexnet(net: Layers, slices: Tensor, owners: Tensor, model: Description) -> list[Tensor]:
    maps = F.max_pool2d(net["features.0"].convolve(slices, 4, 2).relu(), 3, 2)
    maps = F.max_pool2d(net["features.3"].convolve(maps).relu(), 3, 2)
    for number in (6, 8, 10):
        maps = net[f"features.{number}"].convolve(maps).relu()
    return [F.max_pool2d(maps, 3, 2)]


def resnet(net: Layers, slices: Tensor, owners: Tensor, model: Description) -> list[Tensor]:
    def convolved(block: Layers, number: int, maps: Tensor, stride: int) -> Tensor:
        across_slices = model["encoder"] == "resnet3d"
        return block.normalised_conv(number, between_neighbours(maps, owners) if across_slices else maps, stride)

    maps, stages = F.max_pool2d(convolved(net, 1, slices, 2).relu(), 3, 2, 1), list[Tensor]()
    for stage in net.numbered("layer", 1):
        for place, block in enumerate(stage.numbered()):
            stride, residual = 2 if stages and place == 0 else 1, maps
            if "downsample" in block:
                residual = block["downsample.1"].batch_norm(block["downsample.0"].convolve(maps, stride))
            strides = (1, stride, 1) if "conv3" in block else (stride, 1)
            for number, own in enumerate(strides, 1):
                maps = convolved(block, number, maps, own)
                maps = (maps + residual if number == len(strides) else maps).relu()
        stages.append(maps)
    return stages


def convnext(net: Layers, slices: Tensor, owners: Tensor, model: Description) -> list[Tensor]:
    def normalised(norm: Layers, maps: Tensor) -> Tensor:
        return norm.layer_norm(maps.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)

    maps, stages = normalised(net["stem.1"], net["stem.0"].convolve(slices, 4, 0)), []
    for stage in net["stages"].numbered():
        if "downsample" in stage:
            maps = stage["downsample.1"].convolve(normalised(stage["downsample.0"], maps), 2, 0)
        for block in stage["blocks"].numbered():
            cells = block["norm"].layer_norm(block["conv_dw"].convolve(maps, depthwise=True).permute(0, 2, 3, 1))
            cells = block.tensor("gamma") * block["mlp.fc2"].linear(F.gelu(block["mlp.fc1"].linear(cells)))
            maps = maps + cells.permute(0, 3, 1, 2)
        stages.append(maps)
    return [*stages[:-1], normalised(net["head.norm"], maps)]


def efficientnet(net: Layers, slices: Tensor, owners: Tensor, model: Description) -> list[Tensor]:
    as_tensorflow, strides = model["encoder_sizes"][0], model["encoder_sizes"][6::6]

    def convolved(block: Layers, name: str, norm: int, maps: Tensor, stride: int = 1) -> Tensor:
        padding = int(block[name].tensor("weight").shape[-1]) // 2
        if as_tensorflow and stride == 2 and int(maps.shape[2]) % 2 == 0:
            maps, padding = F.pad(maps, (padding - 1, padding) * 2), 0
        maps = block[name].convolve(maps, stride, padding, depthwise=name == "conv_dw")
        return block[f"bn{norm}"].batch_norm(maps, 1e-3 if as_tensorflow else 1e-5)

    def branch(block: Layers, maps: Tensor, stride: int) -> Tensor:
        if "conv" in block:
            return F.silu(convolved(block, "conv", 1, maps, stride))
        if "conv_exp" in block:
            return convolved(block, "conv_pwl", 2, F.silu(convolved(block, "conv_exp", 1, maps, stride)))
        expands = "conv_pwl" in block
        maps = F.silu(convolved(block, "conv_pw", 1, maps)) if expands else maps
        maps = F.silu(convolved(block, "conv_dw", 1 + expands, maps, stride))
        gates = block["se.conv_expand"].linear(F.silu(block["se.conv_reduce"].linear(maps.mean((2, 3))))).sigmoid()
        return convolved(block, "conv_pwl" if expands else "conv_pw", 2 + expands, maps * gates[:, :, None, None])

    maps, stages = F.silu(convolved(net, "conv_stem", 1, slices, 2)), []
    for number, stage in enumerate(net["blocks"].numbered()):
        if number > 0 and strides[number] == 2:
            stages.append(maps)
        for place, block in enumerate(stage.numbered()):
            stride = strides[number] if place == 0 else 1
            added = branch(block, maps, stride)
            maps = maps + added if stride == 1 and int(added.shape[1]) == int(maps.shape[1]) else added
    return [*stages, F.silu(convolved(net, "conv_head", 2, maps))]


def dinov2(net: Layers, slices: Tensor, owners: Tensor, model: Description) -> list[Tensor]:
    patch, heads, trained_side = 14, 6, 37
    side, positions = int(slices.shape[2]) // patch, net["embeddings"].tensor("position_embeddings")
    learned = positions[:, 1:].reshape(1, trained_side, trained_side, -1).permute(0, 3, 1, 2)
    patches = net["embeddings.patch_embeddings.projection"].convolve(slices, patch, 0)
    patches = (patches + F.interpolate(learned, (side, side), mode="bicubic")).flatten(2).transpose(1, 2)
    first = net["embeddings"].tensor("cls_token") + positions[:, :1]
    tokens = torch.cat([first.expand_as(patches[:, :1]), patches], 1)
    for layer in net["encoder.layer"].numbered():
        normal = layer["norm1"].layer_norm(tokens)
        queries, keys, values = (
            layer[f"attention.attention.{name}"].linear(normal) for name in ("query", "key", "value")
        )
        attended = layer["attention.output.dense"].linear(attend(queries, keys, values, heads))
        tokens = tokens + layer["layer_scale1"].tensor("lambda1") * attended
        wide = F.gelu(layer["mlp.fc1"].linear(layer["norm2"].layer_norm(tokens)))
        tokens = tokens + layer["layer_scale2"].tensor("lambda1") * layer["mlp.fc2"].linear(wide)
    return [net["layernorm"].layer_norm(tokens[:, 1:]).transpose(1, 2).reshape(-1, int(tokens.shape[2]), side, side)]


ENCODERS: dict[str, Callable[[Layers, Tensor, Tensor, Description], list[Tensor]]] = {
    "small": small,
    "alexnet": alexnet,
    "dinov2": dinov2,
    **dict.fromkeys(("resnet18", "resnet34", "resnet50", "resnet3d"), resnet),
    **{f"convnext_{size}": convnext for size in ("atto", "femto", "pico", "nano", "tiny", "small")},
    **dict.fromkeys(("efficientnet_b0", "tf_efficientnetv2_s"), efficientnet),
}


def encode(net: Layers, slices: Tensor, owners: Tensor, model: Description) -> list[Tensor]:
    if model["channels"] == 1 and model["encoder"] not in ("small", "resnet3d"):
        slices = slices.expand(-1, 3, -1, -1)
    return ENCODERS[model["encoder"]](net, slices, owners, model)
