"""The AUC of an epoch."""

import torch
import torch.distributed
from torch import Tensor

from mri_train._core import Error


class AucMeter:
    """Exact, with ties counting a half. In one process it never reads from the device."""

    def __init__(self) -> None:
        self._parts: list[Tensor] = []

    def add(self, scores: Tensor, labels: Tensor) -> None:
        """Both are [exams, labels] or [exams]. A label counts on its side of 0.5; NaN and 0.5 count on neither."""
        scores, labels = (own.detach().float().reshape(len(own), -1) for own in (scores, labels))
        if scores.shape != labels.shape:
            raise Error(f"The scores are {list(scores.shape)}, and the labels {list(labels.shape)}.")
        self._parts.append(torch.stack([scores, labels]))

    def value(self) -> Tensor:
        """[labels], with NaN for one that lacks a class or has a score of NaN. Each process of a group must call it."""
        if not self._parts:
            raise Error("The meter has had no exams.")
        both = torch.cat(self._parts, 1)
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            everyone = [both] * torch.distributed.get_world_size()
            torch.distributed.all_gather_object(everyone, both.cpu())
            both = torch.cat(everyone, 1).to(both.device)
        scores, labels = both.transpose(1, 2).contiguous()
        positive, negative = labels > 0.5, labels < 0.5
        negatives, ranked = negative.sum(1, keepdim=True), scores.masked_fill(~negative, torch.inf).sort().values
        halves = torch.searchsorted(ranked, scores) + torch.searchsorted(ranked, scores, right=True).minimum(negatives)
        auc: Tensor = (halves * positive).sum(1) / (2 * positive.sum(1) * negatives[:, 0])
        return auc.masked_fill((scores.isnan() & (positive | negative)).any(1), torch.nan)

    def reset(self) -> None:
        self._parts.clear()
