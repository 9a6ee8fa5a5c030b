"""What masks give on real scans in a set time, beside the targets. It needs the machine to itself.

    timed_masks.py DATA [--minutes 15] [--split valid] [--studies NAME...]

DATA is the folder with hippocampus/ and tumours/. The targets are for 15 minutes on two cores, and for `test`.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from statistics import mean

from harness import PROGRAM, measured

# Each study's table, its options, and the targets of its figures.
STUDIES = {
    "hippocampus": ("hippocampus/manifest.csv", ["--segment"], {"Dice": 0.885}),
    "tumours": ("tumours/segmentation.csv", ["--segment"], {"Dice": 0.8}),
    "labels": (
        "hippocampus/manifest.csv",
        ["--task", "large,anterior_dominant", "--with-masks", "--encoder", "resunet"],
        {"large": 0.9, "anterior_dominant": 0.8},
    ),
}


def run_study(name, arguments, run):
    table, options, targets = STUDIES[name]
    data, start = arguments.data / table, time.monotonic()
    measured([PROGRAM, "fit", data, *options, "--preset", "auto", "--minutes", arguments.minutes, "--out", run])
    print(f"{name}: {(time.monotonic() - start) / 60 / arguments.minutes:.2f} of its time (target: 0.75 to 1.25)")
    scores = json.loads(measured([PROGRAM, "evaluate", run, data, "--split", arguments.split, "--json"])[0])["labels"]
    for figure, target in targets.items():
        value = mean(own["dice"] for own in scores.values()) if figure == "Dice" else scores[figure]["auc"]
        print(f"  {figure} on {arguments.split}: {value:.3f} (target: {target})", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--split", choices=["valid", "test"], default="valid")
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    arguments = parser.parse_args()
    for study in arguments.studies:
        with tempfile.TemporaryDirectory() as folder:
            run_study(study, arguments, Path(folder, "run"))
