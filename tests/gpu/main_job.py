"""What a researcher does first, through the program: the default fit with a stop and a resume, predict, --explain and
segmentation. It prints a line for each step, and exits with 1 if one failed."""

import argparse
import csv
import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

# Slurm's default between SIGTERM and SIGKILL.
SECONDS_TO_STOP = 30
# Of logits, as a share of their norm. 16-bit rounding moves them by about 0.01, and fp32's by 1e-5.
ROUNDED, EXACT = 0.1, 1e-3


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--scans", type=Path, help="the hippocampus set's folder; default: phantoms")
    parser.add_argument("--weights", default="auto")
    parser.add_argument("--small", action="store_true", help="few pixels and epochs, for a CPU")
    parser.add_argument("--figures", type=Path, help="a JSON file for each step's result")
    return parser.parse_args()


def rows_of(table):
    with open(table, newline="") as opened:
        return list(csv.DictReader(opened))


def require(condition, figures):
    if not condition:
        raise AssertionError(figures)
    return figures


class MainJob:
    def __init__(self, args):
        self.args, self.scratch, self.run = args, args.scratch, args.scratch / "run"
        self.common = ["--device", args.device, "--cache", args.scratch / "cache"]
        self.table, self.label = (args.scans / "manifest.csv", "large") if args.scans else self.make_phantoms()
        self.fit = ["fit", self.table, "--task", self.label, "--weights", args.weights]
        self.fit += ["--size", 32, "--epochs", 3] if args.small else []

    def make_phantoms(self):
        """With masks of their brighter voxels."""
        folder = self.scratch / "phantoms"
        subprocess.run([self.args.program, "synth", folder, "--format", "npy"], check=True)
        rows = rows_of(folder / "manifest.csv")
        for row in rows:
            scan, row["mask"] = np.load(folder / row["path"]), f"{row['id']}-mask.npy"
            np.save(folder / row["mask"], (scan > scan.mean()).astype(np.uint8))
        with open(folder / "masked.csv", "w", newline="") as opened:
            writer = csv.DictWriter(opened, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return folder / "masked.csv", "lesion"

    def mri(self, command, *arguments, status=0, watch=None):
        """Shows the program's output as it comes, and returns it. `watch` sees the process and each line."""
        words = list(map(str, [self.args.program, command, *self.common, *arguments]))
        print("$", *words, flush=True)
        lines = []
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            for line in process.stdout:
                print(line, end="", flush=True)
                lines.append(line.strip())
                if watch:
                    watch(process, line)
        require(process.returncode == status, f"exit status {process.returncode} after {lines[-1:]}")
        dropped = [line for line in lines if "Going on with the plain path" in line]
        require(not dropped, " ".join(dropped))
        return "\n".join(lines)

    def logit_gap(self, table, expected):
        ours, theirs = (
            {row["id"]: float(row[f"{self.label}_logit"]) for row in rows_of(file)} for file in (table, expected)
        )
        gap = np.linalg.norm([ours[exam] - logit for exam, logit in theirs.items()])
        return gap / np.linalg.norm(list(theirs.values()))

    def predict(self, name, *options):
        self.mri("predict", self.run, self.table, "--split", "valid", "--out", self.scratch / name, *options)
        return self.scratch / name

    def stop(self):
        signalled = []

        def stop_after_an_epoch(process, line):
            if not signalled and re.match(r"Epoch 1/.*valid loss", line):
                process.send_signal(signal.SIGUSR1)
                signalled.append(time.monotonic())

        self.mri(*self.fit, "--out", self.run, status=128 + signal.SIGUSR1, watch=stop_after_an_epoch)
        seconds = time.monotonic() - signalled[0]
        return require(seconds < SECONDS_TO_STOP, f"saved and ended {seconds:.1f} s after the signal")

    def resume(self):
        require("Resuming" in self.mri(*self.fit, "--out", self.run, "--resume"), "it began afresh")
        epochs = [json.loads(line) for line in (self.run / "metrics.jsonl").read_text().splitlines()]
        require([line["epoch"] for line in epochs] == list(range(1, len(epochs) + 1)), "epochs are missing or repeated")
        require((self.run / "report.html").exists(), "there is no report")
        first, last = epochs[0], epochs[-1]
        return require(
            last["train_loss"] < first["train_loss"],
            f"{len(epochs)} epochs, the last of {last['epoch_seconds']:.2f} s; training loss from "
            f"{first['train_loss']:.3f} to {last['train_loss']:.3f}, last validation AUC "
            f"{last['valid_auc'][self.label]:.3f}",
        )

    def predict_as_validated(self):
        gap = self.logit_gap(self.predict("predicted.csv"), self.run / "predictions.csv")
        return require(gap < ROUNDED, f"logits differ from the run's own by {gap:.1e}")

    def predict_as_the_plain_cpu(self):
        plain = ["--device", "cpu", "--fuse-layers", 0, "--fuse-pooling", 0]
        fp32 = ["--precision", "fp32"]
        gap = self.logit_gap(self.predict("fp32.csv", *fp32), self.predict("cpu.csv", *fp32, *plain))
        return require(gap < EXACT, f"fp32 logits differ by {gap:.1e}")

    def explain(self):
        scan, folder = self.table.parent / rows_of(self.table)[0]["path"], self.scratch / "explained"
        self.mri("predict", self.run, scan, "--out", self.scratch / "one.csv", "--explain", folder)
        slices = rows_of(folder / "slices.csv")
        require((folder / slices[0]["heat_map"]).exists(), "there is no heat map")
        total = sum(float(row["share"]) for row in slices)
        return require(abs(total - 1) < 1e-3, f"the shares of {len(slices)} slices add up to {total:.4f}")

    def segment(self):
        run, masks = self.scratch / "segmenter", self.scratch / "masks"
        length = ["--size", 32, "--epochs", 2] if self.args.small else ["--size", 64, "--epochs", 5]
        self.mri("fit", self.table, "--segment", *length, "--out", run)
        self.mri("predict", run, self.table, "--split", "valid", "--out", masks)
        rows = rows_of(run / "predictions.csv")
        written = len([file for file in masks.iterdir() if file.suffix != ".csv"])
        dice = np.mean([float(cell) for row in rows for name, cell in row.items() if name.endswith("_dice") and cell])
        return require(written == len(rows) and dice > 0.6, f"Dice {dice:.3f}, and {written} masks written")

    def fit_in_little_memory(self):
        """Less than a default step takes, so that the memory trial must meet the limit and make room for the graph."""
        # A CPU's default precision, and with it the memory of a step, depends on the CPU.
        limit = [0.1, "--precision", "fp32"] if self.args.small else [3]
        room = ["--memory", *limit, "--slice-budget", "auto"]
        output = self.mri(*self.fit, *room, "--epochs", 1, "--report", 0, "--out", self.scratch / "cramped")
        return require(re.search(r"Memory: .*", output), "the step was not split")[0]


def main():
    args = parse_arguments()
    job, results = MainJob(args), {}
    steps = [job.stop, job.resume, job.predict_as_validated, job.predict_as_the_plain_cpu, job.explain, job.segment]
    for step in [*steps, job.fit_in_little_memory]:
        start = time.monotonic()
        try:
            passed, text = True, step()
        except (AssertionError, OSError, LookupError) as failure:
            passed, text = False, str(failure)
        seconds = round(time.monotonic() - start, 1)
        results[step.__name__.replace("_", " ")] = {"passed": passed, "result": text, "seconds": seconds}
        if args.figures:
            args.figures.write_text(json.dumps(results, indent=1))
    print(f"\nThe main job on {args.device}, on {'the hippocampus set' if args.scans else 'phantoms'}")
    for name, step in results.items():
        print(f"{'ok' if step['passed'] else 'FAILED':8}{name} ({step['seconds']} s): {step['result']}")
    return int(not all(step["passed"] for step in results.values()))


if __name__ == "__main__":
    sys.exit(main())
