"""The AUC and the Dice of an epoch."""

import torch
import torch.distributed
from torch import Tensor

from mri_train._core import Error
from mri_train._dataset import UNKNOWN
from mri_train.torch._batch import Batch, Dense


def of_all_processes(parts: list[Tensor]) -> Tensor:
    """Joined along their second axis, which counts exams."""
    if not parts:
        raise Error("The meter has had no exams.")
    own = torch.cat(parts, 1)
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return own
    everyone = [own] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(everyone, own.cpu())
    return torch.cat(everyone, 1).to(own.device)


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
        scores, labels = of_all_processes(self._parts).transpose(1, 2).contiguous()
        positive, negative = labels > 0.5, labels < 0.5
        negatives, ranked = negative.sum(1, keepdim=True), scores.masked_fill(~negative, torch.inf).sort().values
        halves = torch.searchsorted(ranked, scores) + torch.searchsorted(ranked, scores, right=True).minimum(negatives)
        auc: Tensor = (halves * positive).sum(1) / (2 * positive.sum(1) * negatives[:, 0])
        return auc.masked_fill((scores.isnan() & (positive | negative)).any(1), torch.nan)

    def reset(self) -> None:
        self._parts.clear()


class DiceMeter:
    """The mean Dice of stacks, on the prepared grid. In one process it never reads from the device."""

    def __init__(self) -> None:
        self._parts: list[Tensor] = []

    def add(self, scores: Tensor, truth: Batch | Dense | Tensor) -> None:
        """`scores` are logits or probabilities, with the background first along their second axis.

        They are for each slice of a Batch, or for each exam of a Dense or of bare masks. Blank slices and voxels of
        255 do not count.
        """
        masks = truth if isinstance(truth, Tensor) else truth.masks
        if masks is None or scores.ndim < 3 or scores.shape[1] < 2 or scores[:, 0].shape != masks.shape:
            raise Error(
                f"Scores of {list(scores.shape)} need a background, and masks of that shape without its classes."
            )
        known = masks != UNKNOWN
        if isinstance(truth, Dense):
            known &= truth.real[:, :, None, None]
        classes = torch.arange(1, scores.shape[1], device=scores.device)[:, None]
        ours, theirs = (
            (own.flatten(1)[:, None] == classes) & known.flatten(1)[:, None] for own in (scores.argmax(1), masks)
        )
        counts = torch.stack([2 * (ours & theirs).sum(2), ours.sum(2) + theirs.sum(2)])
        if isinstance(truth, Batch) and truth.has_mask is not None and truth.annotated is not None:
            counts = counts.new_zeros(2, len(truth.depths) + 1, len(classes)).index_add_(1, truth.owners, counts)[
                :, :-1
            ]
            counts = counts * (truth.has_mask[:, None] & truth.annotated.repeat_interleave(truth.series, 0))
        elif isinstance(truth, Dense) and truth.annotated is not None:
            counts = counts * truth.annotated
        self._parts.append(counts)

    def value(self) -> Tensor:
        """[classes]. A stack in which neither mask has a class is left out of it. Each process must call it."""
        counts = of_all_processes(self._parts)
        return (counts[0] / counts[1]).nanmean(0)

    def reset(self) -> None:
        self._parts.clear()
