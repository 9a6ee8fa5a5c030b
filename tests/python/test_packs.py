"""Batches for a network of one's own, against each exam taken alone."""

import subprocess
import sys

import mri_train
import mri_train.torch as mt
import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score


@pytest.fixture(scope="module")
def data(tiny):
    return mri_train.Dataset(tiny, size=32)


def stacks_of(loader):
    return {name: batch.slices[batch.owners == owner] for batch in loader for owner, name in enumerate(batch.ids)}


@pytest.mark.parametrize("batching", ["packed", "bucketed", "padded"])
def test_a_pass_holds_each_exam_as_it_is_alone(data, batching):
    loader = mt.Loader(data, "all", batch_size=4, batching=batching)
    assert sorted(name for batch in loader for name in batch.ids) == sorted(data.ids)
    stacks = stacks_of(loader)
    for exam in data:
        np.testing.assert_allclose(stacks[exam.id][:, 0], exam.stacks[0], atol=1e-5)
    for batch in loader:
        np.testing.assert_array_equal(batch.labels, data.labels[batch.indices])


def test_augmentation_depends_on_seed_epoch_and_exam_alone(data):
    loader = mt.Loader(data, batch_size=4)
    first, second = stacks_of(loader), stacks_of(loader)
    otherwise_packed = stacks_of(mt.Loader(data, batch_size=7, workers=1))
    other_seed = stacks_of(mt.Loader(data, batch_size=4, seed=1))
    for name, stack in first.items():
        assert torch.allclose(stack, otherwise_packed[name], atol=1e-4)
        assert not torch.allclose(stack, second[name], atol=0.1) and not torch.allclose(
            stack, other_seed[name], atol=0.1
        )


def test_masks_move_with_their_slices(study):
    data = mri_train.Dataset(study, size=16, segment=True, series="a")
    flips = dict.fromkeys(("rotation", "shift", "scale", "contrast"), 0) | {"flip": "horizontal"}
    flipped = []
    for batch in mt.Loader(data, batch_size=3, augment=flips):
        for owner, index in enumerate(batch.indices):
            slices, masks = batch.slices[batch.owners == owner, 0], batch.masks[batch.owners == owner]
            flipped.append(not np.allclose(slices, data[index].stacks[0], atol=1e-4))
            columns = slice(None, None, -1 if flipped[-1] else 1)
            np.testing.assert_allclose(slices, data[index].stacks[0][:, :, columns], atol=1e-4)
            np.testing.assert_array_equal(masks, data[index].masks[0][:, :, columns])
    assert any(flipped) and not all(flipped)


def test_a_data_loader_of_ones_own_gives_the_same_batches(study):
    data = mri_train.Dataset(study, size=16, task="tear")
    sampler = mt.batch_sampler(data, batch_size=3)
    own = torch.utils.data.DataLoader(data, batch_sampler=sampler, collate_fn=mt.collate_fn, num_workers=1)
    for theirs, ours in zip(own, mt.Loader(data, batch_size=3, augment=False), strict=True):
        assert theirs.ids == ours.ids and torch.equal(theirs.owners, ours.owners)
        assert torch.allclose(theirs.slices, ours.slices, atol=1e-5)


@pytest.mark.parametrize("ranks", [2, 3, 8])
def test_processes_share_the_exams_in_as_many_steps(data, ranks):
    samplers = [mt.batch_sampler(data, batch_size=3, rank=rank, world_size=ranks) for rank in range(ranks)]
    for _ in range(20):
        shares = [list(sampler) for sampler in samplers]
        assert {len(share) for share in shares} == {len(samplers[0])} and all(map(all, shares))
        assert sorted(exam for share in shares for pack in share for exam in pack) == data.indices("train")


RANK = """
import sys, torch, mri_train, mri_train.torch as mt
torch.distributed.init_process_group("gloo", f"file://{sys.argv[2]}", rank=int(sys.argv[3]), world_size=2)
network, meter = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1)), mt.AucMeter()
for batch in mt.Loader(mri_train.Dataset(sys.argv[1], size=32), batch_size=3):
    mt.pool(network(batch.slices.mean((2, 3))), batch).sum().backward()
    meter.add(torch.tensor(batch.indices), batch.labels)
print(meter.value().item())
"""


@pytest.mark.long
def test_a_process_group_is_found(data, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    command = [sys.executable, "-c", RANK, tiny, tmp_path / "group"]
    ranks = [subprocess.Popen([*command, rank], stdout=subprocess.PIPE) for rank in "01"]
    expected = roc_auc_score(data.labels[data.indices("train"), 0], data.indices("train"))
    assert [float(rank.communicate(timeout=120)[0]) for rank in ranks] == pytest.approx([expected] * 2)


@pytest.mark.parametrize(("how", "reduce"), [("max", torch.amax), ("mean", torch.mean), ("sum", torch.sum)])
def test_pooling_and_its_gradient_are_those_of_each_stack_alone(study, how, reduce):
    data = mri_train.Dataset(study, size=16, task="tear")
    batch = next(iter(mt.Loader(data, "valid", batch_size=6, batching="padded")))
    features = (torch.randn(len(batch.slices), 5) - 3).requires_grad_()
    stacks = [reduce(features[batch.owners == owner], 0) for owner in range(12)]
    expected, pooled = torch.stack(stacks).reshape(6, 10) * (3 if how == "sum" else 1), mt.pool(features, batch, how)
    assert batch.unpadded is not None and torch.allclose(pooled, expected)
    assert torch.allclose(*(torch.autograd.grad(own.square().sum(), features)[0] for own in (pooled, expected)))


def test_the_meter_counts_ties_and_leaves_out_unknown_labels():
    generator, meter = np.random.default_rng(0), mt.AucMeter()
    labels = generator.integers(0, 2, (90, 3)).astype(float)
    scores, labels[:20, 1], labels[:, 2] = (labels + generator.normal(size=labels.shape)).round(), np.nan, 1
    for rows in np.split(np.arange(90), [7, 50]):
        meter.add(torch.tensor(scores[rows]), torch.tensor(labels[rows]))
    expected = [roc_auc_score(labels[:, 0], scores[:, 0]), roc_auc_score(labels[20:, 1], scores[20:, 1]), np.nan]
    np.testing.assert_allclose(meter.value(), expected, rtol=1e-6)
