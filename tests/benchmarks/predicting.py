"""Times a Predictor on 100 volumes in memory, beside a call of predict() and a command for each."""

import csv
import tempfile
import time
from pathlib import Path

from harness import PROGRAM, measured

VOLUMES, COMMANDS = 100, 5


def main():
    with tempfile.TemporaryDirectory() as scratch:
        data, cache = Path(scratch, "data"), ["--cache", Path(scratch, "cache")]
        measured([PROGRAM, "synth", data, "--train", VOLUMES - 20, "--valid", 20, "--size", 64])
        with open(data / "manifest.csv") as manifest:
            scans = [data / row["path"] for row in csv.DictReader(manifest)]
        for name, options in {
            "small": ["--encoder", "small", "--epochs", 1],
            "resnet18": ["--preset", "quick"],
        }.items():
            run = Path(scratch, name)
            measured([PROGRAM, "fit", data, *options, "--size", 64, "--folds", 5, "--report", 0, *cache, "--out", run])
            printed = measured([PROGRAM.with_name("predictor_benchmark"), run, Path(scratch, f"{name}-cache"), *scans])[
                0
            ]
            once, call = map(float, printed.split())
            start = time.perf_counter()
            for scan in scans[:COMMANDS]:
                measured([PROGRAM, "predict", run, scan, *cache, "--out", Path(scratch, "one.csv")])
            command = 1000 * (time.perf_counter() - start) / COMMANDS
            print(
                f"{name}, five folds: {once:.1f} ms a volume with one load; {call:.1f} ms with predict() for each "
                f"({call / once:.1f} times); {command:.0f} ms with the command for each ({command / once:.0f} times)"
            )


if __name__ == "__main__":
    main()
