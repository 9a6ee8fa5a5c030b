"""Masks in memory, or beside a Dataset, as the folders that `score` measures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from mri_train import _core
from mri_train._dataset import UNKNOWN, Dataset, Record
from mri_train._tables import as_array


def holds_masks(values: Any) -> bool:
    """One [depth, height, width], or several, whose shapes may differ."""
    if isinstance(values, list | tuple):
        return len(values) > 0 and getattr(values[0], "ndim", 0) == 3
    return getattr(values, "ndim", 0) in (3, 4)


def write_pairs(truth: Any, predicted: Any, spacing: Sequence[float] | None, folder: Path) -> bool:
    """Into `true` and `predicted`, in the order of their names. Returns whether any voxel is not annotated."""
    truths, guesses = (
        [as_array(one) for one in ([own] if getattr(own, "ndim", 0) == 3 else own)] for own in (truth, predicted)
    )
    if [one.shape for one in truths] != [one.shape for one in guesses]:
        raise _core.Error("Each predicted mask must have the shape of its true one.")
    if spacing is not None and (len(spacing) != 3 or min(spacing) <= 0):
        raise _core.Error("spacing is three sizes in mm: between slices, rows and columns.")
    for name, masks in (("true", truths), ("predicted", guesses)):
        for exam, mask in enumerate(masks):
            if not np.array_equal(mask, mask.clip(0, 32767).round()):
                raise _core.Error(
                    f"The {name} mask of exam {exam} must hold whole numbers from 0. Take the argmax first."
                )
            _core.write_with_spacing(folder / name / f"{exam:08}.nii", np.ascontiguousarray(mask, np.int16), spacing)
    drawn = {value for mask in truths for value in np.unique(mask).tolist()}
    return drawn > {0, UNKNOWN} and not any((mask == UNKNOWN).any() for mask in guesses)


def write_truths(data: Dataset, predicted: Path, folder: Path) -> dict[str, Record]:
    """Under the names of the masks in `predicted`, which are their exams' ids. Returns the exams by those."""
    if len(data.series) > 1 and not data.layout.series_are_channels:
        raise _core.Error("This data set has a mask for each series. Choose one with Dataset(series=...).")
    by_id, found = {record.id: record for record in data.records}, {}
    for file in sorted(predicted.glob("*.nii*")):
        name = file.name.removesuffix(".gz").removesuffix(".nii")
        record = by_id.get(name) or by_id.get(unquote(name))  # as `predict` spells it
        if record is None or not record.masks or record.masks[0].depth == 0:
            raise _core.Error(f"{file} is not named after an exam of the data set that has a mask.")
        layout = data.layout
        _core.write_true_mask(
            folder / file.name, record.masks[0], record.mask_files[0], layout.mask_declaration, layout.unknown_in_masks
        )
        found[name] = record
    if not found:
        raise _core.Error(f"{predicted} holds no NIfTI file.")
    return found
