"""Out-of-fold results of the bare command on tasks of different natures, beside `--preset quick`.

    accuracy.py DATA [--minutes 2 5 15] [--studies NAME...]

DATA is the folder with hippocampus/ and tumours/. The figures are AUCs, the accuracy of classes, and Pearson's r.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import PROGRAM, measured
from studies import STUDIES, WITH_MASKS, write_table


def fitted(data, targets, options):
    """Each target's figure, and the seconds, from an empty cache."""
    named = [word for name, option in targets.items() for word in (option, name)]
    with tempfile.TemporaryDirectory() as scratch:
        run, start = Path(scratch, "run"), time.monotonic()
        measured([PROGRAM, "fit", data, *named, *options, "--cache", Path(scratch, "cache"), "--out", run])
        seconds = time.monotonic() - start
        scores = json.loads(measured([PROGRAM, "score", run / "predictions.csv", "--json"])[0])
    figures = {name: own.get("accuracy", own.get("auc", own.get("pearson"))) for name, own in scores["labels"].items()}
    print(*options, {name: round(figures[name], 3) for name in targets}, f"{seconds:.0f} s", file=sys.stderr)
    return [figures[name] for name in targets], seconds


def main(arguments, scratch):
    recipes = {"`quick`": ["--preset", "quick", "--folds", 5]}
    recipes |= {f"{minutes:g} minutes": ["--minutes", minutes] for minutes in arguments.minutes}
    print(f"| study | target | {' | '.join(recipes)} |\n" + "| --- " * (2 + len(recipes)) + "|")
    everything = []
    for study in arguments.studies:
        rows, targets = (STUDIES | WITH_MASKS)[study](arguments.data.resolve(), scratch)
        data = write_table(scratch / "exams.csv", rows)
        figures, seconds = zip(*(fitted(data, targets, options) for options in recipes.values()), strict=True)
        for name, own in zip(targets, np.transpose(figures), strict=True):
            print(f"| {study} | {name} | {' | '.join(f'{figure:.3f}' for figure in own)} |")
            everything.append(own)
        print(f"| {study} | seconds | {' | '.join(f'{own:.0f}' for own in seconds)} |", flush=True)
    print(f"| all | mean | {' | '.join(f'{own:.3f}' for own in np.mean(everything, 0))} |")
    leads = np.array(everything)[:, -1] - np.array(everything)[:, 0]
    print(
        f"Against `quick`: {leads.mean():+.3f} on average (target: +0.04), {leads.min():+.3f} at worst (target: -0.02)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, nargs="+", default=[2, 5, 15])
    parser.add_argument("--studies", nargs="+", choices=STUDIES | WITH_MASKS, default=list(STUDIES))
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
