"""Two runs side by side against one alone, with the default threads and with all cores taken by each."""

import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import fit, mrnet_phantoms

RECIPES = {
    "small, an exam a step": ["--encoder", "small", "--size", 32, "--batch-size", 1, "--epochs", 8],
    "resnet18": ["--encoder", "resnet18", "--weights", "none", "--size", 32, "--epochs", 2],
}


def seconds_for(runs, data, options):
    began = time.perf_counter()
    with ThreadPoolExecutor(runs) as pool:
        list(pool.map(lambda _: fit(data, "--device", "cpu", *options), range(runs)))
    return time.perf_counter() - began


def main():
    every_core = ["--threads", len(os.sched_getaffinity(0))]
    with tempfile.TemporaryDirectory() as scratch:
        data = mrnet_phantoms(Path(scratch), 48, 8, size=32)
        for name, options in RECIPES.items():
            seconds_for(1, data, options)
            for title, threads in (("default", []), ("every core", every_core)):
                one, two = (
                    statistics.median(seconds_for(runs, data, options + threads) for _ in range(3)) for runs in (1, 2)
                )
                print(f"{name}, {title}: one takes {one:.1f} s, and two {two / one:.2f} times that", flush=True)


if __name__ == "__main__":
    main()
