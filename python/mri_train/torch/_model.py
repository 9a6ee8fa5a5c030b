"""A trained run as a module."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mri_train._core import Error, describe_run, read_models
from mri_train._dataset import Dataset
from mri_train._options import PathLike
from mri_train._tables import Table
from mri_train.torch._batch import Batch
from mri_train.torch._layers import Layers, under
from mri_train.torch._networks import check_known, mask_logits_of, stack_features_of, target_outputs_of
from mri_train.torch._pooling import with_adjacent_slices

MIRRORED_AXES = {None: [], "horizontal": [3], "vertical": [2]}


def decoded(outputs: Tensor, weights: list[float], offset: float, least: float) -> Tensor:
    value = outputs[:, : len(weights)] @ torch.tensor(weights).to(outputs)[:, None] + offset
    return value if math.isnan(least) else value.clamp_min(least)


class Model(nn.Module):
    """What load() gives. BatchNorm always uses its stored statistics, and nothing is dropped at random."""

    def __init__(self, run: Path) -> None:
        super().__init__()
        stored, self._source = read_models(run), run.absolute()
        self.metadata: list[dict[str, str]] = [fold["metadata"] for fold in stored]
        self.facts: dict[str, Any] = describe_run(run)
        self.description: dict[str, Any] = json.loads(self.metadata[0]["model"])
        self._decodings = [fold["decodings"] for fold in stored]
        check_known(self.description)
        self._refuse_what_would_differ()
        self.label_names: list[str] = self.facts["labels"]
        """The columns of probabilities()."""
        self.columns = [f"{label}_logit" for label in self.label_names] + [own[0] for own in self._decodings[0]]
        """The columns of the output, by their names in predictions.csv."""
        self.size: int = self.facts["preparation"]["size"]
        self.series: list[str] = self.facts["preparation"]["series"]
        folds = [Layers(fold["tensors"]) for fold in stored]
        owner = "member0" if self.description["blended"] else ""
        encoders = [under(f"{owner}.encoder.".lstrip("."), fold["tensors"]) for fold in stored]
        for fold, encoder in zip(folds, encoders, strict=True):
            if encoder and all(tensor is encoders[0][name] for name, tensor in encoder.items()):
                fold[owner].add_module("encoder", folds[0][owner]["encoder"])
        self._share_an_encoder = bool(encoders[0]) and all(
            fold[owner]["encoder"] is folds[0][owner]["encoder"] for fold in folds
        )
        self.folds = nn.ModuleList(folds)
        self._folds = folds

    @property
    def channels(self) -> int:
        """Of the slices that it takes. It adds adjacent ones itself."""
        return len(self.series) if self.facts["series_are_channels"] else 1

    def dataset(self, data: Table, **options: object) -> Dataset:
        """Exams, with or without labels, prepared as this model's were. The options say where things are."""
        return Dataset(data, _model_config=self.metadata[0]["config"], _weights=self._source, **options)

    def forward(self, batch: Batch) -> Tensor:
        """[exams, columns], as the mean over the folds. For a segmentation, masks()."""
        return self.masks(batch) if self.facts["segments"] else self.outputs(batch)[0]

    def probabilities(self, batch: Batch) -> Tensor:
        """[exams, labels], calibrated as the run's own. For a segmentation, the softmax of masks()."""
        return self.masks(batch).exp() if self.facts["segments"] else self.outputs(batch)[1]

    def features(self, batch: Batch) -> Tensor:
        """[exams, features], as the columns of `predict --features`: by series, with NaN for a missing one.

        Folds that trained their encoders apart follow each other. Those that share one are averaged.
        """
        batch = self._as_trained(batch)
        shared = self._share_an_encoder
        folds = self._folds[:1] if shared and not self.description["decoders"] else self._folds
        each = torch.stack([stack_features_of(fold, batch, self.description) for fold in folds])
        each = (each.mean(0, keepdim=True) if shared else each).masked_fill((batch.depths == 0)[:, None], torch.nan)
        return each.reshape(len(each), len(batch), -1).transpose(0, 1).flatten(1)

    def masks(self, batch: Batch) -> Tensor:
        """[slices, 1 + classes, size, size] log-probabilities for batch.without_blanks(), before pieces are removed."""
        if not self.facts["segments"] and not self.description["mask_classes"]:
            raise Error("This model has learned no masks.")
        batch, passes = self._as_trained(batch), []
        for axes in [[], MIRRORED_AXES[self.facts["mirror"]]] if self.facts["mirror"] else [[]]:
            seen = replace(batch, slices=batch.slices.flip(axes)) if axes else batch
            for fold in self._folds:
                shares = mask_logits_of(fold, seen, self.description).log_softmax(1)
                passes.append(shares.flip(axes) if axes else shares)
        return torch.stack(passes).logsumexp(0) - math.log(len(passes))

    def outputs(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Both forward() and probabilities(), from one pass."""
        batch, columns, probabilities = self._as_trained(batch), [], []
        encodings: dict[Layers, Any] = {}
        for fold, metadata, decodings in zip(self._folds, self.metadata, self._decodings, strict=True):
            targets = target_outputs_of(fold, batch, self.description, encodings)
            labels, outcomes = (targets[own] for own in self._split(len(targets)))
            labels += [decoded(own, *how[1:]) for own, how in zip(outcomes, decodings, strict=True)]
            columns.append(torch.cat(labels, 1))
            probabilities.append(self._calibrated(columns[-1], metadata))
        return torch.stack(columns).mean(0), torch.stack(probabilities).mean(0)

    def _split(self, targets: int) -> tuple[slice, slice]:
        first_outcome = targets - len(self._decodings[0])
        return slice(first_outcome), slice(first_outcome, None)

    def _calibrated(self, columns: Tensor, metadata: dict[str, str]) -> Tensor:
        lines = json.loads(metadata.get("calibration", "[]")) or [{"slope": 1, "intercept": 0}] * len(self.label_names)
        parts, first = [columns[:, :0]], 0
        for group in self.description["outputs"][self._split(len(self.description["outputs"]))[0]]:
            own, first = slice(first, first + group["count"]), first + group["count"]
            joint = "softmax_slope" in lines[own][0]
            slope, intercept = (
                torch.tensor([line[name] for line in lines[own]]).to(columns)
                for name in ("softmax_slope" if joint else "slope", "intercept")
            )
            if joint:
                parts.append((intercept - slope * F.softplus(-columns[:, own])).softmax(1))
            elif group["exclusive"]:
                parts.append((-F.softplus(-intercept - slope * columns[:, own])).softmax(1))
            else:
                parts.append((intercept + slope * columns[:, own]).sigmoid())
        return torch.cat(parts[1:] or parts, 1)

    def _refuse_what_would_differ(self) -> None:
        if self.facts["preparation"].get("crop-to"):
            raise Error(
                "This run centres its scans by --crop-to, which only the program does. Use mri_train.predict()."
            )
        if self.facts["mirror"] not in MIRRORED_AXES:
            raise Error(f"This run mirrors along {self.facts['mirror']}, which only the program does.")

    def _as_trained(self, batch: Batch) -> Batch:
        if batch.layout is not None:
            ignored = [] if self.description["covariates"] else ["covariates", "categories"]
            ignored += ["series"] if len(self.series) == 1 == len(batch.layout.series) else []
            given = batch.layout.preparation
            differences = [
                f"{name} is {given[name]!r}, not {wanted!r}"
                for name, wanted in self.facts["preparation"].items()
                if name not in ignored and given[name] != wanted
            ]
            if len(self.series) > 1 and batch.layout.series_are_channels != self.facts["series_are_channels"]:
                differences.append("its series are laid out otherwise")
            if differences:
                raise Error(
                    f"The batch is not prepared as the model's were: {'; '.join(differences)}. Use model.dataset()."
                )
        batch, channels = batch.without_blanks(), int(batch.slices.shape[1])
        if channels == 1 and self.channels == 1 and self.description["channels"] == 3:
            return replace(batch, slices=with_adjacent_slices(batch.slices, batch.owners))
        if channels != self.description["channels"]:
            raise Error(f"The batch has {channels} channels, and the model takes {self.description['channels']}.")
        return batch


def load(run: PathLike) -> Model:
    """A run folder, one of its weight files or an export, with all its folds, in evaluation mode."""
    return Model(Path(run).expanduser()).eval()
