"""What an epoch costs on cached features, and what Dice adds to a step of segmentation."""

import tempfile
from pathlib import Path

import numpy as np
from harness import PROGRAM, fit, measured, mrnet_phantoms


def cached_features(scratch):
    # The features have the same width at any --size, and a small one computes them sooner.
    data = mrnet_phantoms(scratch, 1130, 120, size=32)
    for pooling in ("max", "attention"):
        run = fit(data, "--preset", "quick", "--size", 32, "--pooling", pooling, "--epochs", 6)
        print(f"Cached ResNet-18 features, 1,130 + 120 exams, {pooling}: {run.median('epoch_seconds'):.2f} s an epoch")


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


if __name__ == "__main__":
    for benchmark in (cached_features, dice):
        with tempfile.TemporaryDirectory() as folder:
            benchmark(Path(folder))
