"""Batches from the cache: read ahead on threads, and scaled and augmented on the device."""

import ctypes
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mri_train._core import Error
from mri_train._dataset import NO_AUGMENTATION, Dataset
from mri_train._options import as_typed
from mri_train.torch._artefacts import ARTEFACTS, Artefacts
from mri_train.torch._batch import Batch, channels_of, lay_out
from mri_train.torch._pooling import with_adjacent_slices
from mri_train.torch._sampler import BatchSampler

AUGMENTATIONS = ("rotation", "shift", "scale", "contrast", "flip", "move-share", *ARTEFACTS)
# A transform is affine_grid's theta, and then the scale and offset of stored values, and the value outside the slice.
THETA, GREYS = slice(0, 6), slice(6, 9)
# A batch of stored values, [slices, channels, 9] transforms, and each stack's rows, artefacts and thickness in pixels.
Unrendered = tuple[Batch, Tensor, list[tuple[slice, Artefacts, float]]]


class Loader:
    """Yields the Batches of one epoch in each pass.

    "train" is shuffled and augmented as by `mri-train fit`. `augment` is True, False, or values for its options, as in
    {"bias_field": 0.3}. With `adjacent`, each slice has three channels: itself between its
    neighbours. `transform` comes last, and takes and gives a Batch on the device. The other options are
    BatchSampler's. Batches depend on the seed and the epoch, and never on `workers`.
    """

    def __init__(
        self,
        data: Dataset,
        split: str = "train",
        *,
        device: torch.device | str = "cpu",
        augment: bool | Mapping[str, object] | None = None,
        adjacent: bool = False,
        transform: Callable[[Batch], Batch] | None = None,
        workers: int = 2,
        **sampling: Any,
    ) -> None:
        self.data, self.device, self.adjacent, self.workers = data, torch.device(device), adjacent, workers
        self.transform, self.batch_sampler = transform, BatchSampler(data, split, **sampling)
        augment = split == "train" if augment is None else augment
        self._augmentation = as_typed(augment) if isinstance(augment, Mapping) else {} if augment else NO_AUGMENTATION
        if isinstance(augment, Mapping) and (others := sorted(set(self._augmentation) - set(AUGMENTATIONS))):
            raise Error(f"Loader cannot augment by {', '.join(others)}. It has {', '.join(AUGMENTATIONS)}.")
        if data.layout.keeps_values and self._augmentation is not NO_AUGMENTATION:
            self._augmentation.setdefault("contrast", "0")
        if adjacent and data.layout.series_are_channels and len(data.series) > 1:
            raise Error("adjacent needs the channels that the series have taken.")
        if workers < 1:
            raise Error("workers must be 1 or more.")

    def set_epoch(self, epoch: int) -> None:
        """Names the epoch of the next pass, from 0, as a run that resumes must."""
        self.batch_sampler.set_epoch(epoch)

    def __len__(self) -> int:
        return len(self.batch_sampler)

    def __iter__(self) -> Iterator[Batch]:
        epoch = self.batch_sampler.epoch
        ahead: deque[Future[Unrendered]] = deque()
        with ThreadPoolExecutor(self.workers, "mri_train") as threads:
            for pack in self.batch_sampler:
                ahead.append(threads.submit(self._read, pack, epoch))
                if len(ahead) > self.workers:
                    yield self._render(*ahead.popleft().result())
            while ahead:
                yield self._render(*ahead.popleft().result())

    def _read(self, pack: list[int], epoch: int) -> Unrendered:
        """numpy fills the arrays, as torch's threads would contend with the network's."""
        batch, places = lay_out([self.data.records[exam] for exam in pack], self.batch_sampler.batching != "packed")
        count, size = len(batch.owners), self.data.layout.preparation["size"]
        channels = len(channels_of(*places[0][:2]))
        stored = np.zeros((count, channels, size, size), np.int16)
        transforms = np.zeros((count, channels, 9), np.float32)
        masks = None if batch.has_mask is None else np.zeros((count, size, size), np.uint8)
        artefacts = []
        for record, series, rows in places:
            key = [self.batch_sampler.seed, 1 + epoch, record.index, series]
            first = record.stacks[series].transform(self._augmentation, key)
            if most := {name: float(self._augmentation[name]) for name in ARTEFACTS if name in self._augmentation}:
                pixel, step = record.stacks[series].pixel_mm, record.stacks[series].slice_mm
                artefacts.append((rows, Artefacts(most, key), step / pixel if pixel and step else 1))
            for channel, own in enumerate(channels_of(record, series)):
                # A missing series is black.
                transforms[rows, channel] = [*first[THETA], 0, 0, first[-1]]
                if (stack := record.stacks[own]).depth > 0:
                    stored[rows, channel] = stack.read()
                    transforms[rows, channel, GREYS] = stack.transform(self._augmentation, key)[GREYS]
            if masks is not None and (classes := record.classes(series)) is not None:
                masks[rows] = classes
            xx, xy, _, yx, yy, _ = first[THETA]
            batch.pixel_mm2.numpy()[batch.owners.numpy()[rows.start]] *= abs(xx * yy - xy * yx)
        batch.slices, batch.masks = torch.from_numpy(stored), None if masks is None else torch.from_numpy(masks)
        if self.device.type != "cuda":
            return batch, torch.from_numpy(transforms), artefacts
        with torch.cuda.device(self.device):
            return batch.pin_memory(), torch.from_numpy(transforms).pin_memory(), artefacts

    def _render(self, batch: Batch, transforms: Tensor, artefacts: list[tuple[slice, Artefacts, float]]) -> Batch:
        batch, transforms = batch.to(self.device, non_blocking=True), transforms.to(self.device, non_blocking=True)
        scale, offset, outside = transforms[:, :, GREYS, None, None].unbind(2)
        # A loop may draw its batches under autocast, which would round the grid.
        with torch.autocast(self.device.type, enabled=False):
            slices = torch.addcmul(offset, batch.slices, scale)
            if self._augmentation is not NO_AUGMENTATION:
                grid = F.affine_grid(transforms[:, 0, THETA].reshape(-1, 2, 3), list(slices.shape), align_corners=False)
                slices = F.grid_sample(slices, grid, align_corners=False)
                if batch.masks is not None:
                    batch.masks = F.grid_sample(batch.masks[:, None].float(), grid, "nearest", align_corners=False)[
                        :, 0
                    ].byte()
            batch.slices = slices.add_(outside)
            for rows, own, thickness in artefacts:
                own.apply(batch.slices[rows], None if batch.masks is None else batch.masks[rows], thickness)
        if self.adjacent:
            batch.slices = with_adjacent_slices(batch.slices, batch.owners)
        if self.transform is not None and not isinstance(batch := self.transform(batch), Batch):
            raise Error("transform must return the Batch.")
        return batch


def keep_freed_memory() -> None:
    """Tells glibc to keep freed memory for the next step, which makes large batches faster on a CPU.

    It changes the whole process's allocator, so nothing calls it unasked.
    """
    trim_threshold, most_mappings = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, -1)
    ctypes.CDLL(None).mallopt(most_mappings, 0)
