"""How time, memory and waiting grow with the number of exams, and how soon a run on cached data starts.

It uses the small encoder, whose short steps leave the loader the least time.
"""

import subprocess
import tempfile
import time
from pathlib import Path

from harness import PROGRAM, fit, measured, mrnet_phantoms


def growth(scratch):
    print("| exams | storage | seconds an epoch | waiting for data | longest pause, ms | anonymous memory, MB |")
    print("| --- | --- | --- | --- | --- | --- |")
    for count in (120, 1200):
        data = mrnet_phantoms(scratch / str(count), count, count // 4, size=64)
        for storage in ("resident", "streamed"):
            run = fit(data, "--encoder", "small", "--size", 64, "--epochs", 4, "--storage", storage)
            print(
                f"| {count} + {count // 4} | {storage} | {run.median('epoch_seconds'):.3f} "
                f"| {100 * run.wait_share():.2f}% | {1000 * run.pause():.1f} | {max(run.anonymous_bytes) / 1e6:.0f} |",
                flush=True,
            )


def long_run(scratch):
    data = mrnet_phantoms(scratch / "long", 48, 16, size=64)
    options = ["--encoder", "small", "--size", 64, "--storage", "streamed"]
    # Packs keep bringing new shapes, and single exams do not, which tells a cache of kernels from a leak.
    for batch, epochs in ((1, 200), (8, 600)):
        memory = fit(data, *options, "--batch-size", batch, "--epochs", epochs).anonymous_bytes
        peaks = [max(memory[len(memory) * part // 6 : len(memory) * (part + 1) // 6]) // 10**6 for part in range(6)]
        print(f"Batch {batch}, peak anonymous MB in each sixth of {epochs} epochs: {peaks}", flush=True)


def start_up(scratch):
    data = mrnet_phantoms(scratch / "start", 1130, 120, size=224)
    for attempt in ("cold", "cached", "cached again"):
        out, start = scratch / attempt, time.perf_counter()
        with subprocess.Popen(
            [PROGRAM, "fit", data, "--epochs", "30", "--cache", scratch / "cache", "--out", out],
            stderr=subprocess.DEVNULL,
        ) as process:
            # The last thing written before the first step.
            while process.poll() is None and not (out / "splits.csv").exists():
                time.sleep(0.01)
            if process.poll() is not None:
                raise SystemExit("fit failed")
            process.kill()
        print(f"First step of the default model on 1,130 + 120 exams, {attempt}: {time.perf_counter() - start:.2f} s")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        growth(Path(scratch))
        long_run(Path(scratch))
        start_up(Path(scratch))
    print(measured([PROGRAM.with_name("planning_benchmark")])[0])


if __name__ == "__main__":
    main()
