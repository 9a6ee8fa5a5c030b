"""Which exams each process gets in each step."""

from collections.abc import Iterator

import torch.distributed

from mri_train._core import Error
from mri_train._dataset import Dataset, plan

EPOCHS_TO_COUNT = 16


class BatchSampler:
    """Yields lists of indices into a Dataset: every exam once an epoch, in as many steps in every epoch and process.

    Each pass over "train" begins the next epoch, unless set_epoch() named one. Other splits keep one order.
    Under DistributedDataParallel, each process gets its share.
    """

    def __init__(
        self,
        data: Dataset,
        split: str = "train",
        *,
        fold: int | None = None,
        batch_size: int | None = None,
        slice_budget: int | None = None,
        batching: str = "packed",
        seed: int = 0,
        shuffle: bool | None = None,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        self.exams = data.indices(split, fold)
        if not self.exams:
            raise Error(f'The data set has no exams in split "{split}".')
        if (rank is None) != (world_size is None) or not 0 <= (rank or 0) < (1 if world_size is None else world_size):
            raise Error("Give both rank and world_size or neither, and a rank from 0 to below world_size.")
        self.batching, self.seed = batching, seed
        self.shuffle = split == "train" if shuffle is None else shuffle
        self.epoch = 0
        """Of the next pass, from 0."""
        self._batch_size, self._slice_budget, self._rank, self._world_size = batch_size, slice_budget, rank, world_size
        self._depths = data.depths[self.exams].tolist()
        # Trainers ask for the length once, and would cut a longer epoch short.
        self._steps = max(len(self._plan(epoch)) for epoch in range(EPOCHS_TO_COUNT if self.shuffle else 1))

    @property
    def sampler(self) -> "BatchSampler":
        """Where Lightning looks for set_epoch()."""
        return self

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        ranks = self._place()[1]
        if ranks > len(self.exams):
            raise Error(f"{ranks} processes cannot share {len(self.exams)} exams.")
        return min(-(-self._steps // ranks), len(self.exams) // ranks)

    def __iter__(self) -> Iterator[list[int]]:
        rank, ranks = self._place()
        packs, wanted = self._plan(self.epoch), len(self) * ranks
        self.epoch += self.shuffle
        # A process with a step fewer would leave the others waiting, and repeating exams would count them twice.
        while len(packs) < wanted:
            fullest = max(packs, key=len)
            packs.append([fullest.pop() for _ in range(len(fullest) // 2)])
        while len(packs) > wanted:
            packs.remove(lightest := min(packs, key=self._slices))
            for exam in lightest:
                min(packs, key=self._slices).append(exam)
        for pack in packs[rank::ranks]:
            yield [self.exams[place] for place in pack]

    def _slices(self, pack: list[int]) -> int:
        return sum(sum(self._depths[place]) for place in pack)

    def _plan(self, epoch: int) -> list[list[int]]:
        return plan(
            self._depths,
            batch_size=self._batch_size,
            slice_budget=self._slice_budget,
            batching=self.batching,
            seed=self.seed,
            epoch=1 + epoch if self.shuffle else 1,
        )

    def _place(self) -> tuple[int, int]:
        """Asked anew each time, since Lightning forms its group after the loaders are made."""
        if self._rank is not None and self._world_size is not None:
            return self._rank, self._world_size
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_rank(), torch.distributed.get_world_size()
        return 0, 1


batch_sampler = BatchSampler
