"""Exams laid end to end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mri_train._core import Error, grey_scaling
from mri_train._dataset import UNKNOWN, Exam, Layout, Record

BLACK = -grey_scaling[0] / grey_scaling[1]


@dataclass(eq=False)
class Dense:
    """A batch as 3D networks take it. Blank slices at the end of each stack are black, and background."""

    volumes: Tensor
    """[exams, series, depth, size, size]"""
    masks: Tensor | None
    """[exams, depth, size, size], as Batch.masks. An exam without a mask is 255, which is not annotated."""
    real: Tensor
    """[exams, depth]: whether any series has a slice there."""
    annotated: Tensor | None = None
    """As Batch.annotated."""


@dataclass(eq=False)
class Batch:
    """One step's exams. Stack `exam * series + s` is series `s` of that exam, and one more stack owns blank slices."""

    slices: Tensor
    """[slices, channels, size, size], normalised as ImageNet's networks expect."""
    owners: Tensor
    """[slices]: each slice's stack."""
    depths: Tensor
    """[exams * series]; 0 for a missing series."""
    series: int
    covariates: Tensor
    """[exams, inputs]. For each covariate: its number or a 0 or 1 for each category, and then whether it is missing."""
    slice_mm: Tensor
    """[exams * series]: from one slice to the next; 1 where the file gives no sizes."""
    pixel_mm2: Tensor
    """Likewise, the area that a pixel shows."""
    labels: Tensor = field(default_factory=Tensor)
    """[exams, labels], with NaN for unknown."""
    values: Tensor = field(default_factory=Tensor)
    """[exams, values], likewise."""
    ids: list[str] = field(default_factory=list)
    indices: list[int] = field(default_factory=list)
    """Of the exams, in their Dataset."""
    masks: Tensor | None = None
    """[slices, size, size]: 0, 1 + the place in Dataset.mask_values, or 255 for not annotated."""
    has_mask: Tensor | None = None
    """[exams * series]"""
    slice_labels: Tensor | None = None
    """[slices, slice labels], with NaN for unknown."""
    unpadded: Tensor | None = None
    """The places of the slices that are not blank. None if none is, as in every packed batch."""
    layout: Layout | None = field(default=None, repr=False)
    annotated: Tensor | None = None
    """[exams, classes]: whether the masks say anything of the class."""
    deepest: int | None = None
    """The highest of `depths`, which is known without asking the device."""

    def __len__(self) -> int:
        return len(self.depths) // self.series

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "Batch":
        return self._each(lambda tensor: tensor.to(device, non_blocking=non_blocking))

    def pin_memory(self) -> "Batch":
        return self._each(Tensor.pin_memory)

    def without_blanks(self) -> "Batch":
        """The same exams, as a packed batch holds them."""
        if self.unpadded is None:
            return self
        by_slice = {name: getattr(self, name) for name in ("slices", "owners", "masks", "slice_labels")}
        kept: dict[str, Any] = {name: rows[self.unpadded] for name, rows in by_slice.items() if rows is not None}
        return replace(self, unpadded=None, **kept)

    def dense(self, multiple: int = 1) -> Dense:
        """Padded to the deepest stack, and on to a multiple of that. Bucketed batches need the least."""
        if multiple < 1:
            raise Error("multiple must be 1 or more.")
        if self.masks is not None and self.series > 1:
            raise Error("dense() has one mask an exam, and these series have one each. Choose one with series=.")
        packed, stacks = self.without_blanks(), len(self.depths)
        depth = -(-(self.deepest or int(self.depths.max())) // multiple) * multiple
        places = (
            torch.arange(len(packed.owners), device=self.depths.device)
            - (self.depths.cumsum(0) - self.depths)[packed.owners]
        )

        def padded(rows: Tensor, blank: float) -> Tensor:
            return rows.new_full((stacks, depth, *rows.shape[1:]), blank).index_put_((packed.owners, places), rows)

        masks = None if packed.masks is None else padded(packed.masks, 0)
        if masks is not None and self.has_mask is not None:
            masks = masks.masked_fill(~self.has_mask[:, None, None, None], UNKNOWN)
        volumes = padded(packed.slices, BLACK).transpose(1, 2).reshape(len(self), -1, depth, *self.slices.shape[2:])
        real = torch.arange(depth, device=self.depths.device) < self.depths.view(-1, self.series).amax(1, keepdim=True)
        return Dense(volumes.contiguous(), masks, real, self.annotated)

    def _each(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        changed: dict[str, Any] = {name: change(own) for name, own in vars(self).items() if isinstance(own, Tensor)}
        return replace(self, **changed)


def lay_out(records: Sequence[Record], padded: bool) -> tuple[Batch, list[tuple[Record, int, slice]]]:
    """A batch with no slices yet, and for each stack its exam, its series and its rows."""
    layout = records[0].layout
    depths = [depth for record in records for depth in record.depths]
    series = len(depths) // len(records)
    room = [max(depths) if padded and depth else depth for depth in depths]
    starts, total = np.cumsum([0, *room]).tolist(), sum(room)
    owners = np.full(total, len(depths))
    slice_labels = np.full((total, len(layout.slice_label_names)), np.nan, np.float32)
    sizes, places = np.zeros((2, len(depths)), np.float32), []
    for owner, depth in enumerate(depths):
        record, own, rows = records[owner // series], owner % series, slice(starts[owner], starts[owner] + depth)
        if depth == 0:
            continue
        places.append((record, own, rows))
        owners[rows] = owner
        sizes[:, owner] = record.stacks[own].slice_mm or 1, (record.stacks[own].pixel_mm or 1) ** 2
        if record.slice_labels and record.slice_labels[own]:
            slice_labels[rows] = np.reshape(record.slice_labels[own], (depth, -1))

    def by_exam(name: str) -> Tensor:
        return torch.tensor([getattr(record, name) for record in records], dtype=torch.float32)

    batch = Batch(
        slices=Tensor(),
        owners=torch.from_numpy(owners),
        depths=torch.tensor(depths),
        series=series,
        covariates=by_exam("covariates"),
        slice_mm=torch.from_numpy(sizes[0]),
        pixel_mm2=torch.from_numpy(sizes[1]),
        labels=by_exam("labels"),
        values=by_exam("values"),
        ids=[record.id for record in records],
        indices=[record.index for record in records],
        slice_labels=torch.from_numpy(slice_labels) if layout.slice_label_names else None,
        unpadded=torch.from_numpy(np.flatnonzero(owners < len(depths))) if total > sum(depths) else None,
        layout=layout,
        deepest=max(depths),
    )
    if layout.mask_values:
        batch.has_mask = torch.tensor([mask.depth > 0 for record in records for mask in record.masks[:series]])
        batch.annotated = by_exam("annotated").bool()
    return batch, places


def channels_of(record: Record, series: int) -> range:
    """The series that make one stack's channels."""
    return range(len(record.stacks)) if record.layout.series_are_channels else range(series, series + 1)


def collate_fn(exams: Sequence[Exam]) -> Batch:
    """Packs a Dataset's exams, for a DataLoader of your own with batch_sampler(). It does not augment."""
    batch, places = lay_out([exam.record for exam in exams], padded=False)
    exam_of = {id(exam.record): exam for exam in exams}
    stacks, masks = [], []
    for record, series, rows in places:
        exam = exam_of[id(record)]
        first = torch.as_tensor(exam.stacks[series])
        if len(first) != rows.stop - rows.start:
            raise Error(f"A stack of exam {record.id} has {len(first)} slices, not {rows.stop - rows.start}.")
        own = [torch.as_tensor(exam.stacks[channel]) for channel in channels_of(record, series)]
        stacks.append(torch.stack([one if len(one) else torch.full_like(first, BLACK) for one in own], 1))
        mask = exam.masks[series]
        masks.append(torch.zeros_like(first, dtype=torch.uint8) if mask is None else torch.as_tensor(mask))
    batch.slices = torch.cat(stacks)
    if batch.has_mask is not None:
        batch.masks = torch.cat(masks)
    return batch
