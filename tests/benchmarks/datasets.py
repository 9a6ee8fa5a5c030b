"""Times opening a cached data set, and shows how `inspect` grows with the number of exams.

./run bench datasets [cached] [growth] [prepare]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = Path(os.environ.get("MRI_TRAIN", Path(__file__).resolve().parents[2] / "build/bin/mri-train"))


def measure(*arguments):
    """Wall seconds and peak resident megabytes of one command."""
    start = time.perf_counter()
    child = subprocess.Popen([PROGRAM, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"mri-train {arguments[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def phantoms(folder, form, exams, size, depths):
    counts = ["--train", exams - exams // 10, "--valid", exams // 10]
    measure(
        "synth", folder, "--format", form, *counts, "--size", size, "--min-depth", depths[0], "--max-depth", depths[1]
    )
    return folder


def inspect(folder, size, *options):
    return measure("inspect", folder, "--size", size, "--cache", folder / "cache", *options)


def cached(root):
    """A hit reads no voxels, so its cost depends on the number of files and not on their size."""
    print("1,130 exams of 17 to 61 slices, all cached; the whole of `inspect`, median of 5")
    for form in ("npy", "dicom"):
        folder = phantoms(root / form, form, 1130, 8, (17, 61))
        inspect(folder, 8)
        print(f"  {form:6} {statistics.median(inspect(folder, 8)[0] for _ in range(5)):.3f} s")


def growth(root):
    print("`inspect --json` on stacks of 8 x 8 x 2 to 4, in the three formats")
    print(
        f"  {'exams':>6} {'first run, s':>13} {'cached, s':>10} {'bare scans, s':>14} {'peak, MB':>9} {'bare, MB':>9}"
    )
    for exams in (1000, 3000, 10_000):
        folder = phantoms(root / str(exams), "mixed", exams, 8, (2, 4))
        (first, memory), (second, _) = (inspect(folder, 8, "--json") for _ in range(2))
        bare, bare_memory = measure("inspect", folder / "scans", "--size", 8, "--cache", folder / "bare", "--json")
        print(f"  {exams:6} {first:13.2f} {second:10.2f} {bare:14.2f} {memory:9.0f} {bare_memory:9.0f}")


def prepare(root):
    print("Filling the cache from 60 arrays of 256 x 256 x 17 to 61")
    folder = phantoms(root / "large", "npy", 60, 256, (17, 61))
    for size in (256, 224):
        print(f"  --size {size}: {60 / inspect(folder, size)[0]:.0f} stacks/s")


if __name__ == "__main__":
    suites = {suite.__name__: suite for suite in (cached, growth, prepare)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(suites)}; default: all")
    names = parser.parse_args().suites or list(suites)
    if not set(names) <= set(suites):
        parser.error(f"choose from {', '.join(suites)}")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            suites[name](Path(scratch))
