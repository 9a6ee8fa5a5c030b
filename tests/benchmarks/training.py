"""Times whole epochs of `mri-train fit` beside the PyTorch peers, on the same data, network and batch size.

The contestants take turns, round after round. Each one's first epoch warms up and is left out.
"""

import argparse
import json
import statistics
import sys
import tempfile
from operator import truediv
from pathlib import Path

from harness import fit, measured, mrnet_phantoms

PEERS = ["per-exam", "padded", "tuned", "ceiling", "compiled"]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoders", nargs="+", default=["alexnet", "resnet18"], choices=["alexnet", "resnet18"])
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--precisions", nargs="+", default=["auto", "fp32"], choices=["auto", "fp32", "bf16"])
    parser.add_argument("--exams", nargs=2, type=int, default=[24, 8], metavar=("TRAIN", "VALID"))
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--storage", default="auto", choices=["auto", "resident", "streamed"])
    parser.add_argument("--device", default="cpu")
    return parser.parse_args()


def time_ours(data, encoder, precision, args):
    """Returns seconds an epoch, those of its training pass, peak bytes, and the precision that the run chose."""
    model = ["--encoder", encoder, "--weights", "none", "--spatial-pooling", "mean", "--pooling", "max", "--size", 224]
    machine = ["--device", args.device, "--precision", precision, "--storage", args.storage]
    run = fit(data, *model, *machine, "--batch-size", 8, "--epochs", args.epochs)
    print(f"  waiting for data {100 * run.wait_share():.3f}%, longest pause {1000 * run.pause():.1f} ms", flush=True)
    return run.median("epoch_seconds"), run.median("train_seconds"), run.peak_bytes, run.precision


def time_peer(data, encoder, precision, peer, args):
    script = Path(__file__).with_name("pytorch_peers.py")
    options = ["--encoder", encoder, "--precision", precision, "--epochs", args.epochs, "--device", args.device]
    output, peak_bytes, _ = measured([sys.executable, script, peer, data, *options])
    figures = json.loads(output.splitlines()[-1])
    return figures["epoch_seconds"], figures["train_seconds"], peak_bytes


def spread(values):
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def print_table(results):
    # The ceiling rounds its validation up to whole steps, which flatters us, so training is also compared alone.
    print("| | seconds an epoch | mri-train is faster by | in training alone | peak host memory, GB |")
    print("| --- | --- | --- | --- | --- |")
    our_epochs, our_trainings, _ = zip(*results["mri-train"], strict=True)
    for name, runs in results.items():
        epochs, trainings, peaks = zip(*runs, strict=True)
        # Ratios within each round, since a shared machine's speed drifts between them.
        whole, training = list(map(truediv, epochs, our_epochs)), list(map(truediv, trainings, our_trainings))
        print(f"| {name} | {spread(epochs)} | {spread(whole)} | {spread(training)} | {max(peaks) / 1e9:.2f} |")


def contest(data, encoder, precision, args):
    results = {name: [] for name in ["mri-train", *args.peers]}
    for _ in range(args.rounds):
        for name, runs in list(results.items()):
            if name == "mri-train":
                *figures, chosen = time_ours(data, encoder, precision, args)
            else:
                try:
                    figures = time_peer(data, encoder, precision, name, args)
                except SystemExit as failure:  # as when torch.compile finds no compiler
                    print(f"  {name} is left out of the table, since {failure}", flush=True)
                    del results[name]
                    continue
            runs.append(figures)
            # At once, so that a run that is cut short still tells something.
            print(f"  {name}: {figures[0]:.2f} s an epoch", flush=True)

    print(f"\n{encoder}, {chosen}, {args.exams[0]} + {args.exams[1]} exams (per-exam and padded always run fp32)\n")
    print_table(results)
    print(flush=True)
    return chosen


def main():
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        data = mrnet_phantoms(Path(scratch), *args.exams, size=224)
        for encoder in args.encoders:
            done = set()
            for precision in args.precisions:
                if precision not in done:
                    done.add(contest(data, encoder, precision, args))


if __name__ == "__main__":
    main()
