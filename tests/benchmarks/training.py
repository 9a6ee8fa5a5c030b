"""Times whole epochs of `mri-train fit` beside the PyTorch peers, on the same data, network and batch size.

The contestants take turns, round after round. Each one's first epoch warms up and is left out.
"""

import argparse
import json
import math
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass
from operator import truediv
from pathlib import Path

import numpy as np
from harness import fit, measured, mrnet_phantoms

PEERS = ["per-exam", "padded", "tuned", "ceiling", "compiled"]
FAST_PATHS = ["fuse-layers", "fuse-pooling", "round-packs", "cuda-graph"]


@dataclass
class Model:
    encoder: str
    norm: str
    planes: tuple = ("sagittal",)
    pretrained: bool = False


MODELS = {
    "default": Model("resnet18", "frozen", ("sagittal", "coronal", "axial"), pretrained=True),
    "alexnet": Model("alexnet", "live"),
    "resnet18": Model("resnet18", "live"),
}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", "--encoders", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--without", nargs="*", choices=FAST_PATHS, help="also time ours without each; default: all")
    parser.add_argument("--precisions", nargs="+", default=["auto", "fp32"], choices=["auto", "fp32", "bf16"])
    parser.add_argument("--exams", nargs=2, type=int, metavar=("TRAIN", "VALID"), help="default: 3 steps and 1")
    parser.add_argument("--batch-size", type=int, help="default: 8, or 2 for three series, which a CPU's memory holds")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--weights", default="auto", help="of the default model")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--storage", default="auto", choices=["auto", "resident", "streamed"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--limit", type=float, default=math.inf, help="seconds after which a peer is left out")
    parser.add_argument("--figures", type=Path, help="a JSON file for every round's figures")
    args = parser.parse_args()
    args.without = FAST_PATHS if args.without == [] else args.without or []
    return args


def as_one_plane(data, planes):
    """The peers read one plane, so they get each exam's stacks end to end: the same slices in every step."""
    if len(planes) == 1:
        return data
    joined = data.with_name("joined")
    for first in data.glob(f"*/{planes[0]}/*.npy"):
        target = joined / first.relative_to(data)
        target.parent.mkdir(parents=True, exist_ok=True)
        np.save(target, np.concatenate([np.load(first.parents[1] / plane / first.name) for plane in planes]))
    for labels in data.glob("*.csv"):
        shutil.copy(labels, joined)
    return joined


def spread(values):
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def table_of(results):
    # The ceiling rounds its validation up to whole steps, which flatters us, so training is also compared alone.
    yield "| | seconds an epoch | mri-train is faster by | in training alone | peak host memory, GB |"
    yield "| --- | --- | --- | --- | --- |"
    our_epochs, our_trainings, _ = zip(*results["mri-train"], strict=True)
    for name, runs in results.items():
        epochs, trainings, peaks = zip(*runs, strict=True)
        # Ratios within each round, since a shared machine's speed drifts between them.
        whole, training = list(map(truediv, epochs, our_epochs)), list(map(truediv, trainings, our_trainings))
        yield f"| {name} | {spread(epochs)} | {spread(whole)} | {spread(training)} | {max(peaks) / 1e9:.2f} |"


class Contest:
    """One model on its own data. Each timing is seconds an epoch, those of its training pass, and peak bytes."""

    def __init__(self, model, scratch, args):
        self.model, self.args = model, args
        self.batch_size = args.batch_size or 8 // len(model.planes)
        self.exams = args.exams or (3 * self.batch_size, self.batch_size)
        self.data = mrnet_phantoms(scratch, *self.exams, args.size, model.planes)
        self.peers_data = as_one_plane(self.data, model.planes) if args.peers else None
        self.shared = ["--encoder", model.encoder, "--norm", model.norm, "--batch-size", self.batch_size]
        self.shared += ["--epochs", args.epochs, "--device", args.device]
        self.chosen_precision = None

    def time_ours(self, precision, *more):
        model = ["--weights", self.args.weights if self.model.pretrained else "none", "--size", self.args.size]
        model += ["--spatial-pooling", "mean", "--pooling", "max"]
        run = fit(self.data, *model, *self.shared, "--precision", precision, "--storage", self.args.storage, *more)
        print(f"  waiting for data {100 * run.wait_share():.3f}%, longest pause {1000 * run.pause():.1f} ms")
        self.chosen_precision = run.precision
        return run.median("epoch_seconds"), run.median("train_seconds"), run.peak_bytes

    def time_peer(self, precision, peer):
        command = [sys.executable, Path(__file__).with_name("pytorch_peers.py"), peer, self.peers_data]
        output, peak_bytes, _ = measured([*command, *self.shared, "--precision", precision], self.args.limit)
        figures = json.loads(output.splitlines()[-1])
        return figures["epoch_seconds"], figures["train_seconds"], peak_bytes

    def run(self, precision):
        ours = {"mri-train": []} | {f"--{path} 0": [f"--{path}", 0] for path in self.args.without}
        results = {name: [] for name in [*ours, *self.args.peers]}
        for _ in range(self.args.rounds):
            for name, runs in list(results.items()):
                if name in ours:
                    runs.append(self.time_ours(precision, *ours[name]))
                else:
                    try:
                        runs.append(self.time_peer(precision, name))
                    except SystemExit as failure:  # as when torch.compile finds no compiler
                        print(f"  {name} is left out of the table, since {failure}", flush=True)
                        del results[name]
                        continue
                # At once, so that a run that is cut short still tells something.
                print(f"  {name}: {runs[-1][0]:.2f} s an epoch", flush=True)
        return results


def main():
    args = parse_arguments()
    tables = {}
    for name in args.models:
        with tempfile.TemporaryDirectory() as scratch:
            contest, done = Contest(MODELS[name], Path(scratch), args), set()
            for precision in args.precisions:
                if precision in done:
                    continue
                results = contest.run(precision)
                done.add(contest.chosen_precision)
                title = f"{name}, {contest.chosen_precision}, {contest.exams[0]} + {contest.exams[1]} exams"
                tables[f"{title}, batch {contest.batch_size}"] = results
                if args.figures:
                    columns = ["epoch_seconds", "train_seconds", "peak_bytes"]
                    args.figures.write_text(json.dumps({"columns": columns, "rounds": tables}, indent=1))
    for title, results in tables.items():
        note = " (per-exam and padded always run fp32)" if {"per-exam", "padded"} & set(results) else ""
        print(f"\n{title}{note}\n", *table_of(results), sep="\n")


if __name__ == "__main__":
    main()
