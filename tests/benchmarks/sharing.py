"""A run alone, beside a second one, and beside a busy program on each core: by default, and with all threads."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import fit, mrnet_phantoms

CORES = len(os.sched_getaffinity(0))
RECIPES = {
    "small, an exam a step": ["--encoder", "small", "--size", 32, "--batch-size", 1, "--epochs", 4],
    "resnet18": ["--encoder", "resnet18", "--weights", "none", "--size", 32, "--epochs", 1],
}


def seconds_for(runs, data, options):
    began = time.perf_counter()
    with ThreadPoolExecutor(runs) as pool:
        list(pool.map(lambda _: fit(data, "--device", "cpu", *options), range(runs)))
    return time.perf_counter() - began


def seconds_beside_busy_programs(data, options):
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(CORES)]
    try:
        return seconds_for(1, data, options)
    finally:
        for program in busy:
            program.kill()
            program.wait()


def main():
    with tempfile.TemporaryDirectory() as scratch:
        data = mrnet_phantoms(Path(scratch), 48, 8, size=32)
        for name, options in RECIPES.items():
            seconds_for(1, data, options)
            for title, threads in (("default", []), ("all threads", ["--threads", CORES])):
                one, two = (
                    statistics.median(seconds_for(runs, data, options + threads) for _ in range(3)) for runs in (1, 2)
                )
                crowded = seconds_beside_busy_programs(data, options + threads)
                print(
                    f"{name}, {title}: {one:.1f} s alone; two {two / one:.1f} times that, crowded {crowded / one:.1f}"
                )


if __name__ == "__main__":
    main()
