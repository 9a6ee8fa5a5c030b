"""What an epoch costs on cached features, with each kind of target and with ConvNeXt, and what Dice adds to a step."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import timm
import torch
from harness import PROGRAM, fit, measured, mrnet_phantoms


def cached_features(scratch):
    # The features have the same width at any --size, and a small one computes them sooner.
    data = mrnet_phantoms(scratch, 1130, 120, size=32)
    frozen = ["--freeze-encoder", "--augment", 0, "--spatial-pooling", "mean"]
    for pooling in ("max", "attention"):
        run = fit(data, *frozen, "--size", 32, "--pooling", pooling, "--epochs", 6)
        print(f"Cached ResNet-18 features, 1,130 + 120 exams, {pooling}: {run.median('epoch_seconds'):.2f} s an epoch")


def kinds_of_target(scratch):
    generator, lines = np.random.default_rng(0), ["id,path,y,number,grade,time,event,age"]
    for exam in range(130):
        np.save(scratch / f"{exam}.npy", generator.integers(0, 255, (generator.integers(25, 45), 64, 64), np.uint8))
        lines.append(f"{exam},{exam}.npy,{exam % 2},{exam},{exam % 4},{exam % 31},{exam // 3 % 2},{exam % 50}")
    (scratch / "exams.csv").write_text("\n".join(lines))
    (scratch / "slices.csv").write_text("id,slice,y\n" + "".join(f"{i // 20},{i % 20},{i % 2}\n" for i in range(2600)))
    kinds = {"binary": ["--task", "y"], "number": ["--regress", "number"], "grades": ["--ordinal", "grade"]}
    kinds |= {"survival": ["--survival", "time,event"], "covariates": ["--task", "y", "--covariates", "age"]}
    kinds["slice labels"] = ["--task", "y", "--slice-labels", scratch / "slices.csv"]
    common = [scratch / "exams.csv", "--encoder", "small", "--size", 64, "--epochs", 6]
    rounds = [{name: fit(*common, *own).median("epoch_seconds") for name, own in kinds.items()} for _ in range(5)]
    print("An epoch, as a multiple of a binary label's: the median (range) of five rounds")
    for name in list(kinds)[1:]:
        ratios = [one[name] / one["binary"] for one in rounds]
        print(f"  {name}: {np.median(ratios):.3f} ({min(ratios):.2f} to {max(ratios):.2f})")


def dice(scratch):
    generator, lines = np.random.default_rng(0), ["id,path,mask"]
    for exam in range(48):
        mask = generator.integers(0, 3, (generator.integers(25, 45), 64, 64), np.uint8)
        np.save(scratch / f"mask{exam}.npy", mask)
        np.save(scratch / f"scan{exam}.npy", generator.normal(mask))
        lines.append(f"{exam},scan{exam}.npy,mask{exam}.npy")
    (scratch / "masks.csv").write_text("\n".join(lines))
    print("A step of segmentation, where `metrics` is Dice:")
    options = ["--segment", "--size", 64, "--profile", "--cache", scratch / "cache"]
    print(measured([PROGRAM, "fit", scratch / "masks.csv", *options])[0])


def convnext(scratch):
    """The bare step has its slices in memory and channels-last, with fused AdamW, and neither augments nor scores."""
    depth, size, steps = 24, 224, 3
    generator, lines = np.random.default_rng(0), ["id,path,split,y"]
    for exam in range(steps + 1):
        np.save(scratch / f"{exam}.npy", generator.integers(0, 255, (depth if exam else 1, size, size), np.uint8))
        lines.append(f"{exam},{exam}.npy,{'train' if exam else 'valid'},{exam % 2}")
    (scratch / "exams.csv").write_text("\n".join(lines))
    slices = torch.randn(depth, 3, size, size).contiguous(memory_format=torch.channels_last)
    for name in ("convnext_atto", "convnext_tiny"):
        run = fit(
            scratch / "exams.csv",
            "--encoder",
            name,
            "--weights",
            "none",
            "--adjacent",
            "--batch-size",
            1,
            "--epochs",
            3,
        )
        network = timm.create_model(name, num_classes=1).to(memory_format=torch.channels_last)
        optimizer, seconds = torch.optim.AdamW(network.parameters(), 1e-5, fused=True), []
        for _ in range(2 + steps):
            start = time.monotonic()
            with torch.autocast("cpu", enabled=run.precision == "bf16"):
                network(slices).max().float().sigmoid().backward()
            optimizer.step()
            optimizer.zero_grad()
            seconds.append(time.monotonic() - start)
        ours, bare = run.median("train_slices_per_second"), depth / np.median(seconds[2:])
        print(
            f"{name} in {run.precision}, slices a second: {ours:.1f} against timm's {bare:.1f}, {ours / bare:.2f} times"
        )


if __name__ == "__main__":
    for benchmark in (cached_features, kinds_of_target, dice, convnext):
        if sys.argv[1:] and benchmark.__name__ not in sys.argv:
            continue
        with tempfile.TemporaryDirectory() as folder:
            benchmark(Path(folder))
