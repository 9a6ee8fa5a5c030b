"""The Python package beside its peers: a timm network's epoch, and the first pass over a DICOM data set."""

import csv
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import mri_train
import mri_train.torch as mt
import timm
import torch
from harness import measured, mrnet_phantoms
from training import spread

SIZE, BATCH_SIZE, EPOCHS, ROUNDS = 224, 4, 3, 3


def timm_epoch(folder):
    """The manual's loop, with the `tuned` peer's layout, optimiser, precision and allocator."""
    mt.keep_freed_memory()
    data = mri_train.Dataset(folder, size=SIZE, cache=Path(folder).with_name("cache"))
    encoder = timm.create_model("resnet18", in_chans=1, num_classes=0).to(memory_format=torch.channels_last)
    head = torch.nn.Linear(encoder.num_features, 1)
    optimizer = torch.optim.AdamW([*encoder.parameters(), *head.parameters()], 1e-5, fused=True)
    loaders, seconds = {split: mt.Loader(data, split, batch_size=BATCH_SIZE) for split in ("train", "valid")}, []
    for _ in range(EPOCHS):
        start = time.perf_counter()
        for split, loader in loaders.items():
            encoder.train(training := split == "train")
            for batch in loader:
                with torch.set_grad_enabled(training):
                    with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
                        features = encoder(batch.slices)
                    logits = head(mt.pool(features, batch, "max"))
                if training:
                    optimizer.zero_grad()
                    torch.nn.functional.binary_cross_entropy_with_logits(logits, batch.labels).backward()
                    optimizer.step()
        seconds.append(time.perf_counter() - start)
    print(json.dumps({"epoch_seconds": statistics.median(seconds[1:])}))


def epochs(scratch):
    data, ratios = mrnet_phantoms(scratch, 3 * BATCH_SIZE, BATCH_SIZE, SIZE), []
    peer = [Path(__file__).with_name("pytorch_peers.py"), "tuned", data, "--encoder", "resnet18"]
    peer += ["--batch-size", BATCH_SIZE, "--epochs", EPOCHS]
    for _ in range(ROUNDS):
        ours, theirs = (
            json.loads(measured([sys.executable, *command])[0])["epoch_seconds"]
            for command in ([__file__, "timm_epoch", data], peer)
        )
        print(f"  {ours:.2f} s against {theirs:.2f} s", flush=True)
        ratios.append(theirs / ours)
    print(f"An epoch of timm's ResNet-18 on the Loader is {spread(ratios)} times as fast as `tuned`")


def first_pass(scratch):
    """Both read, scale, resize and cache each series, on all cores."""
    from monai import data, transforms

    manifest, ratios = mri_train.synth(scratch / "dicom", train=24, valid=8, size=384, format="dicom"), []
    with open(manifest) as opened:
        paths = [str(manifest.parent / row["path"]) for row in csv.DictReader(opened)]
    steps = [
        transforms.LoadImage(reader="PydicomReader", ensure_channel_first=True),
        transforms.ScaleIntensityRangePercentiles(1, 99, 0, 1),
        transforms.Resize((SIZE, SIZE, -1), mode="trilinear"),
    ]
    for number in range(ROUNDS):
        start = time.perf_counter()
        exams = mri_train.Dataset(manifest, size=SIZE, cache=scratch / f"ours{number}")
        slices = sum(len(batch.slices) for batch in mt.Loader(exams, "all"))
        middle = time.perf_counter()
        cached = data.PersistentDataset(paths, transforms.Compose(steps), scratch / f"theirs{number}")
        assert slices == sum(stack.shape[-1] for stack in data.DataLoader(cached, num_workers=torch.get_num_threads()))
        ratios.append((time.perf_counter() - middle) / (middle - start))
    print(f"The first pass over {len(paths)} DICOM series is {spread(ratios)} times as fast as MONAI's")


if __name__ == "__main__":
    if sys.argv[1:2] == ["timm_epoch"]:
        timm_epoch(sys.argv[2])
    for benchmark in (epochs, first_pass):
        if not sys.argv[1:] or benchmark.__name__ in sys.argv:
            with tempfile.TemporaryDirectory() as folder:
                benchmark(Path(folder))
