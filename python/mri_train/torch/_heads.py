"""From the features of slices to the scores of exams, and from those to a model's outputs."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from mri_train.torch._batch import Batch
from mri_train.torch._layers import Description, Layers, attend
from mri_train.torch._pooling import (
    cosines_along_stacks,
    max_by_stack,
    mean_by_stack,
    softmax_within_stacks,
    sum_by_stack,
)

Aggregator = Callable[[Layers, Tensor, Batch, list[int]], Tensor]
OFFSET_GAIN, MOST_DEVIATIONS = 4, 6


def by_exam(batch: Batch) -> tuple[Tensor, Tensor]:
    """Owners and depths, with each exam as one stack."""
    return batch.owners.div(batch.series, rounding_mode="floor"), batch.depths.reshape(-1, batch.series).sum(1)


def project(head: Layers, *pooled: Tensor) -> Tensor:
    return head.linear(torch.cat(pooled, 1).reshape(-1, int(head.tensor("weight").shape[1])))


def maximum(head: Layers, features: Tensor, batch: Batch, sizes: list[int]) -> Tensor:
    return project(head, max_by_stack(features, batch.owners, batch.depths))


def mean(head: Layers, features: Tensor, batch: Batch, sizes: list[int]) -> Tensor:
    return project(head, mean_by_stack(features, batch.owners, batch.depths))


def mean_and_max(head: Layers, features: Tensor, batch: Batch, sizes: list[int]) -> Tensor:
    return mean(head, features, batch, sizes) + maximum(head["maxima"], features, batch, sizes)


def integral(features: Tensor, batch: Batch, unit: int) -> Tensor:
    return sum_by_stack(features, batch.owners, batch.depths) * (batch.slice_mm / unit)[:, None]


def summed(head: Layers, features: Tensor, batch: Batch, sizes: list[int]) -> Tensor:
    return project(head, integral(features, batch, sizes[0]))


def layout_of_stacks(features: Tensor, batch: Batch, sizes: list[int]) -> Tensor:
    waves = cosines_along_stacks(sizes[1], batch.owners, batch.depths)
    under_waves = mean_by_stack((waves[:, :, None] * features[:, None]).flatten(1), batch.owners, batch.depths)
    highest = max_by_stack(features, batch.owners, batch.depths)
    return torch.cat([integral(features, batch, sizes[0]), highest, under_waves], 1)


def layout(head: Layers, features: Tensor, batch: Batch, sizes: list[int]) -> Tensor:
    return project(head, layout_of_stacks(features, batch, sizes))


def attention(head: Layers, features: Tensor, batch: Batch, sizes: list[int]) -> Tensor:
    scores = head["score"].linear(head["content"].linear(features).tanh() * head["gate"].linear(features).sigmoid())
    series, outputs = batch.owners % batch.series, int(scores.shape[1])
    if "preference" in head:
        shares = softmax_within_stacks(scores + head.tensor("preference")[series], *by_exam(batch))
    else:
        shares = softmax_within_stacks(scores, batch.owners, batch.depths)
    votes = F.linear(features, head.tensor("weight").reshape(outputs * batch.series, -1)).reshape(
        -1, outputs, batch.series
    )
    votes = votes.gather(2, series[:, None, None].expand(-1, outputs, 1))[:, :, 0]
    return sum_by_stack(shares * votes, *by_exam(batch)) + head.tensor("bias")


def transformer(head: Layers, features: Tensor, batch: Batch, sizes: list[int]) -> Tensor:
    tokens = (
        head["content"].linear(head["norm"].layer_norm(features))
        + head["place"].linear(cosines_along_stacks(sizes[3], batch.owners, batch.depths))
        + head.tensor("series")[batch.owners % batch.series]
    )
    exams = by_exam(batch)[0]
    for layer in head.numbered("layer"):
        queries, keys, values = torch.split(layer["qkv"].linear(layer["norm1"].layer_norm(tokens))[None], sizes[0], 2)
        tokens = tokens + layer["output"].linear(attend(queries, keys, values, sizes[1], exams[:, None] == exams)[0])
        tokens = tokens + layer["contract"].linear(F.gelu(layer["expand"].linear(layer["norm2"].layer_norm(tokens))))
    return project(head, *(reduce(tokens, batch.owners, batch.depths) for reduce in (mean_by_stack, max_by_stack)))


AGGREGATORS: dict[str, Aggregator] = {
    "max": maximum,
    "mean": mean,
    "sum": summed,
    "mean-max": mean_and_max,
    "layout": layout,
    "attention": attention,
    "exam-attention": attention,
    "transformer": transformer,
}


def pooled_by_stack(features: Tensor, batch: Batch, model: Description) -> Tensor:
    """What a linear head sees of each stack. Another kind of head has the mean and the maximum in its place."""
    name, sizes = model["aggregator"], model["aggregator_sizes"]
    if name in ("sum", "layout"):
        return integral(features, batch, sizes[0]) if name == "sum" else layout_of_stacks(features, batch, sizes)
    reductions = {"max": [max_by_stack], "mean": [mean_by_stack]}.get(name, [mean_by_stack, max_by_stack])
    return torch.cat([reduce(features, batch.owners, batch.depths) for reduce in reductions], 1)


def aggregate(net: Layers, features: Tensor, batch: Batch, model: Description) -> Tensor:
    return AGGREGATORS[model["aggregator"]](net["head"], features, batch, model["aggregator_sizes"])


def log_odds(scores: Tensor) -> Tensor:
    """Of each class against the rest."""
    place = torch.arange(int(scores.shape[1]), device=scores.device)
    return scores - (scores[:, None] - 1e30 * (place == place[:, None])).logsumexp(2)


def grade_shares(score: Tensor, offsets: Tensor) -> Tensor:
    """The log-probabilities of a cumulative logit model."""
    count = int(len(offsets))
    start = torch.tensor([math.log(cut / (count + 1 - cut)) for cut in range(1, count + 1)]).to(score)
    steps = torch.cat([start[:1] + offsets[:1], (start[1:] - start[:-1]) * offsets[1:].clamp(-8, 8).exp()])
    margins, within = score - steps.cumsum(0), (1 - (-steps[1:].double()).exp()).log().to(score)
    return F.pad(-F.softplus(-margins), (1, 0)) - F.pad(F.softplus(margins), (0, 1)) + F.pad(within, (1, 1))


def outputs_of(net: Layers, scores: Tensor, inputs: Tensor, model: Description) -> list[Tensor]:
    """Each target's. `inputs` are the covariates, and after them any measurements of masks."""
    if known := model["covariates"] + model["measurements"]:
        layer = net["outputs"]
        scaled = (inputs[:, -known:] - layer.tensor("covariate_mean")) * layer.tensor("covariate_scale")
        scaled = scaled.masked_fill(scaled.isnan(), 0)
        measured = torch.arange(known, device=scores.device) >= model["covariates"]
        scaled = torch.where(measured, scaled.clamp(-MOST_DEVIATIONS, MOST_DEVIATIONS), scaled)
        scores = scores + F.linear(scaled, layer.tensor("covariate_weight"), layer.tensor("covariate_bias"))
    outputs, first = [], 0
    for number, group in enumerate(model["outputs"]):
        count = 1 if group["share_a_score"] else group["count"]
        own, first = scores[:, first : first + count], first + count
        if group["share_a_score"]:
            offsets = OFFSET_GAIN * net["outputs"].tensor(f"offsets{number}")
            own = grade_shares(own, offsets) if group["exclusive"] else own + offsets
        outputs.append(log_odds(own) if group["exclusive"] else own)
    return outputs
