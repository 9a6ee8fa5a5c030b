"""What an epoch costs on cached features and with each kind of target, and what Dice adds to a step."""

import sys
import tempfile
from pathlib import Path

import numpy as np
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


if __name__ == "__main__":
    for benchmark in (cached_features, kinds_of_target, dice):
        if sys.argv[1:] and benchmark.__name__ not in sys.argv:
            continue
        with tempfile.TemporaryDirectory() as folder:
            benchmark(Path(folder))
