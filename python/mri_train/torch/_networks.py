"""One fold's whole network, put together as its description says."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from mri_train._core import Error
from mri_train.torch._batch import Batch
from mri_train.torch._encoders import ENCODERS, encode
from mri_train.torch._features import pooled_maps, slice_features
from mri_train.torch._heads import AGGREGATORS, aggregate, by_exam, outputs_of
from mri_train.torch._layers import Description, Layers, rescaled
from mri_train.torch._pooling import max_by_stack
from mri_train.torch._unets import measurements_of, plain_unet, residual_unet


def check_known(model: Description) -> None:
    if model["encoder"] not in (*ENCODERS, "unet", "resunet"):
        raise Error(f'The model has the encoder "{model["encoder"]}", which only the program that defines it can run.')
    if model["aggregator"] not in (*AGGREGATORS, ""):
        raise Error(f'The model pools by "{model["aggregator"]}", which only the program that defines that can run.')
    for own in model["tuned"]:
        check_known(own)


def features_of(encoder: Layers, batch: Batch, model: Description) -> Tensor:
    stages = encode(encoder, rescaled(batch.slices, **model["scaling"]), batch.owners, model)
    return slice_features(model["spatial_pooling"], stages, batch.slices)


def scores_of(net: Layers, features: Tensor, batch: Batch, model: Description) -> Tensor:
    scores = aggregate(net, features, batch, model)
    for member, own in zip(net.numbered("tuned"), model["tuned"], strict=True):
        tuned = aggregate(member, features_of(member["encoder"], batch, own), batch, own)
        scores = scores + tuned * net.tensor("tuned_weight") / len(model["tuned"])
    if model["slice_outputs"]:
        highest = max_by_stack(net["slice_head"].linear(features), *by_exam(batch))
        for label, output in enumerate(model["slice_outputs"]):
            if (place := output["adds_to"]) >= 0:
                scores = scores + F.pad(highest[:, label : label + 1], (place, int(scores.shape[1]) - 1 - place))
    return scores


def mask_logits_of(net: Layers, batch: Batch, model: Description) -> Tensor:
    if model["encoder"] == "unet":
        return plain_unet(net, batch.slices)
    return torch.stack([residual_unet(own, batch, model)[0] for own in net.numbered("member") or [net]]).mean(0)


def target_outputs_of(
    net: Layers, batch: Batch, model: Description, encoded: Callable[[Layers], Tensor]
) -> list[Tensor]:
    """`encoded` is features_of(), which folds with one encoder need only once."""
    if not model["mask_classes"]:
        return outputs_of(net, scores_of(net, encoded(net["encoder"]), batch, model), batch.covariates, model)
    mask_logits, coarsest = residual_unet(net, batch, model)
    scores = aggregate(net, pooled_maps(model["spatial_pooling"], coarsest), batch, model)
    inputs = measurements_of(mask_logits, batch)
    return outputs_of(net, scores, torch.cat([batch.covariates, inputs], 1) if model["covariates"] else inputs, model)
