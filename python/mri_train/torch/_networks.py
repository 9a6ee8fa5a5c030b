"""One fold's whole network, put together as its description says."""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mri_train._core import Error
from mri_train.torch._batch import Batch
from mri_train.torch._cascade import cascade
from mri_train.torch._encoders import ENCODERS, encode
from mri_train.torch._features import pooled_maps, slice_features
from mri_train.torch._focal import focal_features
from mri_train.torch._heads import AGGREGATORS, aggregate, by_exam, outputs_of, pooled_by_stack
from mri_train.torch._layers import Description, Layers, rescaled
from mri_train.torch._measured_masks import coarse_mask_logits, encoded, mask_features, measured_scores, resized
from mri_train.torch._pooling import max_by_stack
from mri_train.torch._unets import measurements_of, plain_unet, residual_unet


def parts_of(model: Description) -> list[Description]:
    """The members of a blend and of the blends within it, or else the model itself."""
    return [part for own in model["blended"] for part in parts_of(own)] or [model]


def check_known(whole: Description) -> None:
    for model in parts_of(whole):
        for what, name, known in (
            ("candidate", model["kind"], [""]),
            ("encoder", model["encoder"], [*ENCODERS, "unet", "resunet"]),
            ("pooling", model["aggregator"], [*AGGREGATORS, ""]),
        ):
            if name not in known:
                raise Error(f'The model has the {what} "{name}", which only the program that defines it can run.')


def features_of(encoder: Layers, batch: Batch, model: Description) -> tuple[Tensor, Tensor | None]:
    """Those of each slice, and any focal ones of each stack."""
    if model["channels"] == 1 and int(batch.slices.shape[1]) == 3:
        batch = replace(batch, slices=batch.slices[:, 1:2])
    stages = encode(encoder, rescaled(batch.slices, **model["scaling"]), batch.owners, model)
    focal = focal_features(model, stages, batch) if model["spatial_pooling"] == "focal" else None
    return slice_features(model, stages, batch.slices), focal


def stack_features_of(net: Layers, batch: Batch, model: Description) -> Tensor:
    """[stacks, features]. A blend has those of its ridge head."""
    if model["blended"]:
        return stack_features_of(net["member0"], batch, model["blended"][0])
    if model["decoders"]:
        maps, layout = encoded(net["encoder"], batch, model)
        return torch.cat([mask_features(net, maps, batch), layout], 1)
    if model["encoder"] in ("unet", "resunet"):
        raise Error(
            "features() is not for a U-Net. mri_train.measure() gives the features of the masks that it writes."
        )
    features, focal = features_of(net["encoder"], batch, model)
    pooled = pooled_by_stack(features, batch, model)
    return pooled if focal is None else torch.cat([pooled, focal], 1)


def scores_of(net: Layers, batch: Batch, model: Description, encodings: dict[Layers, Any]) -> Tensor:
    if model["blended"]:
        members = zip(net.numbered("member"), model["blended"], strict=True)
        each = torch.stack([scores_of(member, batch, own, encodings) for member, own in members])
        return (each * net.tensor("weight")[:, None]).sum(0) + net.tensor("bias")
    if net["encoder"] not in encodings:
        encodings[net["encoder"]] = features_of(net["encoder"], batch, model)
    features, focal = encodings[net["encoder"]]
    scores = aggregate(net, features, batch, model)
    if focal is not None:
        scores = scores + F.linear(
            focal.reshape(-1, int(net.tensor("focal_weight").shape[1])), net.tensor("focal_weight")
        )
    if model["fills_missing_series"]:
        scores = scores + (batch.depths == 0).reshape(-1, batch.series).float() @ net.tensor("missing_scores")
    if model["slice_outputs"]:
        highest = max_by_stack(net["slice_head"].linear(features), *by_exam(batch))
        for label, output in enumerate(model["slice_outputs"]):
            if (place := output["adds_to"]) >= 0:
                scores = scores + F.pad(highest[:, label : label + 1], (place, int(scores.shape[1]) - 1 - place))
    return scores


def mask_logits_of(net: Layers, batch: Batch, model: Description) -> Tensor:
    if model["encoder"] == "unet":
        return plain_unet(net, batch.slices)
    if model["decoders"]:
        maps, _ = encoded(net["encoder"], batch, model)
        return resized(coarse_mask_logits(net, maps, batch), int(batch.slices.shape[2]))
    return torch.stack([cascade(own, batch, model) for own in net.numbered("member") or [net]]).mean(0)


def target_outputs_of(net: Layers, batch: Batch, model: Description, encodings: dict[Layers, Any]) -> list[Tensor]:
    """`encodings` keeps each encoder's features of the batch, which folds with one encoder need only once."""
    if not model["mask_classes"]:
        return outputs_of(net, scores_of(net, batch, model, encodings), batch.covariates, model)
    if model["decoders"]:
        if net["encoder"] not in encodings:
            encodings[net["encoder"]] = encoded(net["encoder"], batch, model)
        maps, layout = encodings[net["encoder"]]
        return outputs_of(net, measured_scores(net, maps, layout, batch, model), batch.covariates, model)
    mask_logits, coarsest = residual_unet(net, batch, model)
    scores = aggregate(net, pooled_maps(model["spatial_pooling"], coarsest), batch, model)
    inputs = measurements_of(mask_logits, batch)
    return outputs_of(net, scores, torch.cat([batch.covariates, inputs], 1) if model["covariates"] else inputs, model)
