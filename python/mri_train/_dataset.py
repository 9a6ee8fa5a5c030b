"""Data sets, and the plans that pack their exams."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mri_train import _core
from mri_train._calls import watched
from mri_train._options import PathLike, as_typed
from mri_train._own_grid import classes_on_own_grid
from mri_train._tables import Table, as_array, as_file

SPLITS = ("train", "valid", "test", "all")
UNKNOWN = 255
NO_AUGMENTATION = {"augment": "0"}


@dataclass(frozen=True)
class Layout:
    """What all exams of a data set share."""

    series: list[str]
    series_are_channels: bool
    """With one mask for several series, an exam is one stack, and they are its channels."""
    mask_values: list[int]
    mask_names: list[str]
    mask_declaration: list[str]
    unknown_in_masks: list[float]
    slice_label_names: list[str]
    preparation: Mapping[str, Any]
    keeps_values: bool
    """Some series is a quantitative map, whose greys mean the same in every exam."""


@dataclass(frozen=True)
class Record:
    """All that is known of an exam without reading its voxels. A series that it lacks has a stack of depth 0."""

    index: int
    id: str
    patient: str
    split: str
    fold: int | None
    labels: list[float]
    values: list[float]
    covariates: list[float]
    stacks: list[_core.Stack] = field(repr=False)
    masks: list[_core.Stack] = field(repr=False)
    mask_files: list[Path] = field(repr=False)
    annotated: list[bool]
    """By class: whether its masks say anything of it."""
    slice_labels: list[list[float]] = field(repr=False)
    layout: Layout = field(repr=False)

    @property
    def depths(self) -> list[int]:
        return [stack.depth for stack in self.stacks[: 1 if self.layout.series_are_channels else None]]

    def greys(self, series: int) -> NDArray[np.float32]:
        stack, size = self.stacks[series], self.layout.preparation["size"]
        if stack.depth == 0:
            return np.zeros((0, size, size), np.float32)
        scale, offset, outside = stack.transform(NO_AUGMENTATION, [0] * 4)[-3:]
        return stack.read().astype(np.float32) * np.float32(scale) + np.float32(offset + outside)

    def classes(self, series: int) -> NDArray[np.uint8] | None:
        if not self.masks or self.masks[series].depth == 0:
            return None
        stored = self.masks[series].read()
        classes = np.where(stored < 0, UNKNOWN, 0).astype(np.uint8)
        for number, value in enumerate(self.layout.mask_values, 1):
            classes[stored == value] = number
        return classes


@dataclass(eq=False)
class Exam:
    """One exam with its voxels. A transform of your own may replace `stacks` and `masks`, if it keeps their depths."""

    stacks: list[NDArray[np.float32]]
    """By series: [depth, size, size], normalised as ImageNet's networks expect. Depth 0 where the exam lacks one."""
    masks: list[NDArray[np.uint8] | None]
    """Likewise: 0, 1 + the place in Dataset.mask_values, or 255 for not annotated. None where there is no mask."""
    record: Record

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def labels(self) -> NDArray[np.float32]:
        return np.array(self.record.labels, np.float32)


class Dataset:
    """Exams whose stacks are read, checked, prepared and cached, as `mri-train fit` would have them.

    `data` is a manifest, a folder in MRNet's layout, a DataFrame or a dict of columns. The options are those under
    "Data" and "Preparation" in `fit --help`, with `cache` and `threads`. Paths in a table in memory start at the
    working folder.
    """

    def __init__(self, data: Table, *, _model_config: str = "", _weights: PathLike = "", **options: object) -> None:
        typed = as_typed(options)
        with as_file(data, typed, _model_config) as file:
            opened = watched(lambda log: _core.open_dataset(file, typed, _model_config, _weights, log))
        self.layout = Layout(**{name: opened[name] for name in Layout.__dataclass_fields__})
        self.records = [Record(index, **exam, layout=self.layout) for index, exam in enumerate(opened["exams"])]
        self.series: list[str] = opened["series"]
        self.label_names: list[str] = opened["label_names"]
        """The columns of `labels`. A target with classes has one for each."""
        self.value_names: list[str] = opened["value_names"]
        """The columns of `values`: numbers, and the times and events of survival."""
        self.mask_values: list[int] = opened["mask_values"]
        self.skipped: dict[str, str] = opened["skipped"]
        """By id, why `skip_bad` left an exam out."""
        self.ids = [record.id for record in self.records]
        self.patients = [record.patient for record in self.records]
        self.labels = np.array([record.labels for record in self.records], np.float32)
        """[exams, labels], with NaN for unknown."""
        self.values = np.array([record.values for record in self.records], np.float64)
        self.depths = np.array([record.depths for record in self.records], np.int64)
        """[exams, series]"""
        self.folds = sorted({record.fold for record in self.records if record.fold is not None})

    @property
    def preparation(self) -> dict[str, Any]:
        """The options that prepare other exams as these were: `Dataset(other, **data.preparation)`."""
        others = ("series", "covariates", "categories")
        return {name.replace("-", "_"): own for name, own in self.layout.preparation.items() if name not in others}

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: int) -> Exam:
        record, series = self.records[index], range(len(self.series))
        return Exam([record.greys(own) for own in series], [record.classes(own) for own in series], record)

    def __repr__(self) -> str:
        return f"<Dataset of {len(self)} exams, series {self.series}, targets {self.label_names + self.value_names}>"

    def write_mask(self, id: str, probabilities: ArrayLike, file: PathLike, series: str | None = None) -> Path:
        """Writes an exam's likeliest classes as NIfTI, on its scan's own grid and with the data set's own values.

        `probabilities` is [1 + classes, depth, size, size] on the prepared grid, with the background first. It may be
        logits, and may have the blank slices of Batch.dense() at its end. Probabilities may leave the background out.
        """
        if str(id) not in self.ids:
            raise _core.Error(f"The data set has no exam {id!r}.")
        if series not in self.series and (series or len(self.series) > 1 and not self.layout.series_are_channels):
            raise _core.Error(f"Say which series the mask lies on, with series= one of {', '.join(self.series)}.")
        stack = self.records[self.ids.index(str(id))].stacks[self.series.index(series) if series else 0]
        shares, target = as_array(probabilities).astype(np.float32), Path(file).expanduser()
        if shares.ndim != 4 or not 0 < stack.depth <= shares.shape[1] or shares.shape[2:] != (stack.size, stack.size):
            raise _core.Error(
                f"Exam {id} needs [classes, {stack.depth}, {stack.size}, {stack.size}], not {list(shares.shape)}."
            )
        shares = shares[:, : stack.depth]
        if not np.isfinite(shares).all():
            raise _core.Error(f"The probabilities of exam {id} are not all finite.")
        # Without masks to count the classes by, probabilities that do not sum to 1 lack the background.
        is_short = (
            len(shares) == len(self.mask_values)
            if self.mask_values
            else len(shares) == 1 or not np.allclose(shares.sum(0), 1, atol=0.05)
        )
        if is_short and shares.min() >= 0 and shares.max() <= 1:
            shares = np.concatenate([1 - shares.sum(0, keepdims=True), shares])
        values = [0, *(self.mask_values or range(1, max(2, len(shares))))]
        if len(shares) != len(values):
            raise _core.Error(f"Give {len(values)} classes, with the background first, and not {len(shares)}.")
        if not target.name.endswith((".nii", ".nii.gz")) or target.exists():
            raise _core.Error(f"{target} must be a new file that ends in .nii or .nii.gz.")
        _core.write_on_scan(
            target, np.ascontiguousarray(np.array(values, np.int16)[classes_on_own_grid(shares, stack)]), stack
        )
        return target

    def indices(self, split: str = "all", fold: int | None = None) -> list[int]:
        """The exams of "train", "valid", "test" or "all". With `folds`, `fold` is the one that is "valid"."""
        if split not in SPLITS:
            raise _core.Error(f"split is one of {', '.join(SPLITS)}, not {split!r}.")
        if fold not in self.folds and (fold is not None or self.folds and split in ("train", "valid")):
            raise _core.Error(f"fold must be one of {self.folds}." if self.folds else "fold needs Dataset(folds=N).")
        return [
            record.index
            for record in self.records
            if split in ("all", "valid" if fold is not None and record.fold == fold else record.split)
        ]


def plan(
    depths: Iterable[int | Sequence[int]],
    *,
    batch_size: int | None = None,
    slice_budget: int | None = None,
    batching: str = "packed",
    seed: int = 0,
    epoch: int = 1,
) -> list[list[int]]:
    """One epoch's steps, as indices into `depths`, which gives each exam's slices, or those of each of its series.

    Every exam is in exactly one step. The result depends on the arguments alone.
    """
    if min(seed, epoch) < 0:
        raise _core.Error("The seed and the epoch cannot be negative.")
    typed = as_typed({"batch_size": batch_size, "slice_budget": slice_budget, "batching": batching})
    return _core.plan([np.ravel(own).tolist() for own in depths], typed, seed, epoch)
