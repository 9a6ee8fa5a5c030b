"""Two processes of one core each beside one process of one core, at the same global batch, on this machine alone."""

import statistics
import tempfile
from pathlib import Path

from harness import fit, mpirun, mrnet_phantoms


def main():
    with tempfile.TemporaryDirectory() as scratch:
        data = mrnet_phantoms(Path(scratch), 64, 16, size=64)
        options = ["--encoder", "resnet18", "--weights", "none", "--size", 64, "--device", "cpu", "--epochs", 3]
        options += ["--threads", 1, "--batch-size", 4, "--accumulate", 2]
        ratios = []
        for _ in range(3):
            one, two = (fit(data, *options, launcher=mpirun(ranks)).median("epoch_seconds") for ranks in (1, 2))
            print(f"seconds an epoch: one process {one:.2f}, two {two:.2f}", flush=True)
            ratios.append(one / two)
    print(f"Two are {statistics.median(ratios):.2f} times as fast ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
