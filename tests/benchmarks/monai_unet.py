"""One 3D U-Net of MONAI's, fed by our loader and by MONAI's own cached one with padding.

    monai_unet.py MANIFEST [--epochs 8] [--size 96]

Both get the same first weights, loss, rates and exams a step, and no augmentation. Their epochs take turns, to
meet the same machine. Dice is on the prepared grid of each.
"""

import argparse
import copy
import sys
import time
from pathlib import Path
from statistics import median

import mri_train
import mri_train.torch as mt
import torch
from monai import data, losses, networks, transforms
from studies import table

EXAMS_A_STEP, MULTIPLE = 4, 4


def theirs(manifest, split, size):
    keys = ["image", "label"]
    prepare = transforms.Compose(
        [
            transforms.LoadImaged(keys, ensure_channel_first=True),
            transforms.Transposed(keys, (0, 3, 2, 1)),
            transforms.Resized(keys, (-1, size, size), mode=("area", "nearest-exact")),
            transforms.ScaleIntensityRangePercentilesd("image", 1, 99, -1, 2),
            transforms.DivisiblePadd(keys, MULTIPLE, method="end"),
        ]
    )
    rows = [row for row in table(manifest) if row["split"] == split]
    files = [{"image": manifest.parent / row["path"], "label": manifest.parent / row["mask"]} for row in rows]
    exams = EXAMS_A_STEP if split == "train" else 1
    cached = data.CacheDataset(files, prepare, progress=False)
    loader = data.DataLoader(cached, batch_size=exams, shuffle=True, collate_fn=transforms.PadListDataCollate("end"))
    return lambda: ((batch["image"].as_tensor(), batch["label"].as_tensor()[:, 0]) for batch in loader)


def ours(manifest, split, size):
    exams = mri_train.Dataset(manifest, size=size, segment=True, fit="scale")
    packing = {"batch_size": EXAMS_A_STEP, "batching": "bucketed"} if split == "train" else {"slice_budget": 1}
    loader = mt.Loader(exams, split, augment=False, **packing)
    return lambda: ((dense.volumes, dense.masks) for dense in (batch.dense(MULTIPLE) for batch in loader))


class Learner:
    def __init__(self, net, source, arguments):
        self.net, self.seconds = copy.deepcopy(net), []
        self.train, self.valid = (source(arguments.manifest, split, arguments.size) for split in ("train", "valid"))
        self.optimizer = torch.optim.AdamW(self.net.parameters(), 3e-3)
        self.schedule = torch.optim.lr_scheduler.CosineAnnealingLR(self.optimizer, arguments.epochs)

    def run_epoch(self):
        loss = losses.DiceCELoss(include_background=False, to_onehot_y=True, softmax=True, batch=True)
        start = time.perf_counter()
        for volumes, masks in self.train():
            self.optimizer.zero_grad()
            loss(self.net(volumes), masks[:, None]).backward()
            self.optimizer.step()
        self.schedule.step()
        self.seconds.append(time.perf_counter() - start)

    def dice(self):
        meter = mt.DiceMeter()
        with torch.no_grad():
            for volumes, masks in self.valid():
                meter.add(self.net.eval()(volumes), masks)
        return meter.value().mean().item()


def main(arguments):
    torch.manual_seed(0)
    mt.keep_freed_memory()
    net = networks.nets.UNet(3, 1, 2, (16, 32, 64, 96), ((1, 2, 2), 2, 2), num_res_units=2)
    learners = {"MONAI's loader": Learner(net, theirs, arguments), "Ours": Learner(net, ours, arguments)}
    for epoch in range(arguments.epochs):
        for learner in learners.values():
            learner.run_epoch()
        print(f"Epoch {epoch + 1}:", *(f"{own.seconds[-1]:.1f} s" for own in learners.values()), file=sys.stderr)
    for name, learner in learners.items():
        print(f"{name}: {median(learner.seconds):.1f} s an epoch, Dice {learner.dice():.3f}")
    slow, fast = (median(learner.seconds) for learner in learners.values())
    print(f"Ours is {slow / fast:.2f} times as fast (target: 1.3)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--size", type=int, default=96)
    main(parser.parse_args())
