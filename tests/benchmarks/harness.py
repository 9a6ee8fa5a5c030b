"""Making data for the training benchmarks, and measuring a run."""

import csv
import json
import math
import os
import re
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

PROGRAM = Path(os.environ.get("MRI_TRAIN", Path(__file__).resolve().parents[2] / "build/bin/mri-train"))


def mrnet_phantoms(scratch, train, valid, size, planes=("sagittal",)):
    """8-bit phantoms in MRNet's layout, with the mean depth of its stacks. The first plane decides the label."""
    root = scratch / "mrnet"
    options = ["--train", train, "--valid", valid, "--size", size, "--min-depth", 17, "--max-depth", 44]
    for seed, plane in enumerate(planes):
        source = scratch / plane
        measured([PROGRAM, "synth", source, "--format", "npy", "--seed", seed, *options])
        with open(source / "manifest.csv") as manifest:
            for number, row in enumerate(csv.DictReader(manifest)):
                folder = root / row["split"] / plane
                folder.mkdir(parents=True, exist_ok=True)
                (source / row["path"]).rename(folder / f"{number:04d}.npy")
                if seed == 0:
                    with open(root / f"{row['split']}-acl.csv", "a") as labels:
                        labels.write(f"{number:04d},{row['lesion']}\n")
    return root


def mpirun(ranks):
    """The launcher that ./run installed, kept to this machine's shared memory."""
    return [
        os.environ["MRI_MPIRUN"],
        "--allow-run-as-root",
        "--mca",
        "btl",
        "self,sm",
        "--mca",
        "pml",
        "ob1",
        "-n",
        ranks,
    ]


def anonymous_bytes(pid):
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return 1024 * int(fields.get("RssAnon", "0").split()[0])


def measured(command, limit=math.inf):
    """Runs a command for at most `limit` seconds; returns its output, its peak resident bytes, and its anonymous ones
    ten times a second."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        anonymous, deadline = [], time.monotonic() + limit
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            anonymous.append(anonymous_bytes(process.pid))
            time.sleep(0.1)
            if time.monotonic() > deadline:
                process.kill()
                process.wait()
                raise SystemExit(f"it took over {limit} s")
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} failed:\n{errors.read()}")
        # A fast path that was dropped makes the figure another one.
        for line in errors:
            if "Going on with the plain path" in line:
                print(f"  {line}", end="", flush=True)
        return output.read(), 1024 * ended[2].ru_maxrss, anonymous


@dataclass
class Run:
    epochs: list
    precision: str
    peak_bytes: int
    anonymous_bytes: list

    def median(self, field):
        return statistics.median(line[field] for line in self.epochs[1:])

    def wait_share(self):
        return max(line["data_wait_seconds"] / line["epoch_seconds"] for line in self.epochs[1:])

    def pause(self):
        """The longest time between two epochs."""
        return max(line["epoch_seconds"] - line["train_seconds"] - line["valid_seconds"] for line in self.epochs[1:])


def fit(data, *options, launcher=()):
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "run")
        command = [
            *launcher,
            PROGRAM,
            "fit",
            data,
            *options,
            "--report",
            0,
            "--cache",
            data.parent / "cache",
            "--out",
            out,
        ]
        _, peak, anonymous = measured(command)
        epochs = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
        precision = re.search(r'^precision = "(\w+)"', (out / "config.toml").read_text(), re.MULTILINE)[1]
        return Run(epochs, precision, peak, anonymous)
