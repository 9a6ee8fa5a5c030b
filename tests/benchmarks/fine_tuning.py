"""The bare command beside a pretrained ResNet-18 that is fine-tuned the way of the `tuned` peer, on the tumours.

    fine_tuning.py DATA [--epochs 6]

DATA is the folder with tumours/. Both learn from `train` and are scored on the other exams. The peer gets credit for
its best epoch, and its clock starts once the scans are in memory.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
import timm
import torch
import torch.nn.functional as F
from harness import PROGRAM, measured
from pytorch_peers import random_affines, tuned_parts, warp
from studies import table, write_table

EXAMS_A_STEP, RATE = 4, 3e-4


def slices_of(row):
    scans = [nibabel.load(file).get_fdata() for name, file in row.items() if name.startswith("path") and file]
    return torch.cat([torch.tensor(scan / np.percentile(scan, 99)).permute(2, 1, 0) for scan in scans]).float()[:, None]


def fine_tune(rows, epochs):
    """The accuracy and the seconds so far, after each epoch."""
    settings = argparse.Namespace(norm="live", encoder="resnet18", precision="auto", device=torch.device("cpu"))
    _, _, autocast = tuned_parts(settings)
    torch.manual_seed(0)
    stacks, labels = (
        list(map(slices_of, rows)),
        torch.tensor(np.unique([row["tumour"] for row in rows], return_inverse=True)[1]),
    )
    train, valid = (
        torch.tensor([place for place, row in enumerate(rows) if row["split"] == own]) for own in ("train", "valid")
    )
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, in_chans=1, num_classes=3)
    network.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), RATE, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * len(train.split(EXAMS_A_STEP)))

    def logits_of(exams):
        owner = torch.repeat_interleave(torch.tensor([len(stacks[exam]) for exam in exams]))
        slices = torch.cat([stacks[exam] for exam in exams])
        if network.training:
            slices = warp(slices, random_affines(len(exams), settings.device)[owner])
        with autocast:
            features = network.forward_features((slices - 0.449) / 0.226).mean((2, 3)).float()
        places = owner[:, None].expand_as(features)
        return network.fc(torch.zeros(len(exams), 512).scatter_reduce(0, places, features, "amax", include_self=False))

    start = time.monotonic()
    for _ in range(epochs):
        network.train()
        for exams in train[torch.randperm(len(train))].split(EXAMS_A_STEP):
            optimizer.zero_grad()
            F.cross_entropy(logits_of(exams), labels[exams]).backward()
            optimizer.step()
            schedule.step()
        network.eval()
        with torch.no_grad():
            called = torch.cat([logits_of(exams) for exams in valid.split(EXAMS_A_STEP)]).argmax(1)
        yield (called == labels[valid]).float().mean().item(), time.monotonic() - start


def main(arguments, scratch):
    file = arguments.data.resolve() / "tumours/manifest.csv"
    rows = [
        row
        | {name: own and file.parent / own for name, own in row.items() if name.startswith("path")}
        | {"split": "train" if row["split"] == "train" else "valid"}
        for row in table(file)
    ]
    history = []
    for accuracy, seconds in fine_tune(rows, arguments.epochs):
        history.append((accuracy, seconds))
        print(f"peer, epoch {len(history)}: accuracy {accuracy:.3f} after {seconds:.0f} s", flush=True)
    best, needed = max(history, key=lambda own: own[0])
    options, start = ["--task", "tumour", "--minutes", needed / 5 / 60, "--cache", scratch / "cache"], time.monotonic()
    measured([PROGRAM, "fit", write_table(scratch / "exams.csv", rows), *options, "--out", scratch / "run"])
    seconds = time.monotonic() - start
    scores = json.loads(measured([PROGRAM, "score", scratch / "run/predictions.csv", "--json"])[0])["labels"]
    print(f"ours: accuracy {scores['tumour']['accuracy']:.3f} in {seconds:.0f} s, with the cache and the report")
    print(f"That is {seconds / needed:.2f} of the peer's time to its best of {best:.3f} (target: 0.2)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--epochs", type=int, default=6)
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
