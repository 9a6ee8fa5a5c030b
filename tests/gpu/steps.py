"""What the jobs of `gpu-check` share: their data, the steps that suit any run on labels, and the summary."""

import argparse
import csv
import json
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np

# Slurm's default between SIGTERM and SIGKILL.
SECONDS_TO_STOP = 30
# Of logits, as a share of their norm. 16-bit rounding moves them by about 0.01, and fp32's by 1e-5.
ROUNDED, EXACT = 0.1, 1e-3


def parse_arguments(jobs):
    parser = argparse.ArgumentParser()
    parser.add_argument("job", choices=jobs)
    parser.add_argument("program", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--scans", type=Path, help="the hippocampus set's folder; default: phantoms")
    parser.add_argument("--encoder", help="for auto, if it has no other's weights to choose from")
    parser.add_argument("--small", action="store_true", help="few pixels and epochs, for a CPU")
    parser.add_argument("--figures", type=Path, help="a JSON file for each step's result")
    return parser.parse_args()


def rows_of(table):
    with open(table, newline="") as opened:
        return list(csv.DictReader(opened))


def write_table(table, rows):
    with open(table, "w", newline="") as opened:
        writer = csv.DictWriter(opened, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return table


def require(condition, figures):
    if not condition:
        raise AssertionError(figures)
    return figures


class Job:
    PLAIN_CPU = ("--device", "cpu", "--fuse-layers", 0, "--fuse-pooling", 0)

    def __init__(self, args, rehearses_on_few=True):
        self.args, self.scratch, self.run = args, args.scratch, args.scratch / "run"
        self.common = ["--device", args.device, "--cache", args.scratch / "cache"]
        self.table, self.label = (args.scans / "manifest.csv", "large") if args.scans else self.make_phantoms()
        if args.small and rehearses_on_few:
            self.keep_few_exams()
        self.fit = ["fit", self.table, "--task", self.label]

    def make_phantoms(self):
        """With masks of their brighter voxels."""
        folder = self.scratch / "phantoms"
        subprocess.run([self.args.program, "synth", folder, "--format", "npy"], check=True)
        rows = rows_of(folder / "manifest.csv")
        for row in rows:
            scan, row["mask"] = np.load(folder / row["path"]), f"{row['id']}-mask.npy"
            np.save(folder / row["mask"], (scan > scan.mean()).astype(np.uint8))
        return write_table(folder / "masked.csv", rows), "lesion"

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
        dropped = [line for line in lines if re.search("Going on with the plain path|has no pictures", line)]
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
        return self.finished()

    def finished(self):
        require((self.run / "report.html").exists(), "there is no report")
        scored = subprocess.run(
            [self.args.program, "score", self.run / "predictions.csv", "--json"], stdout=subprocess.PIPE
        )
        require(scored.returncode == 0, "its predictions cannot be scored")
        return f"validation AUC {json.loads(scored.stdout)['labels'][self.label]['auc']:.3f}"

    def keep_few_exams(self):
        """For a rehearsal, in which the exams' number proves nothing."""
        rows = [
            row | {column: self.table.parent / row[column] for column in ("path", "mask")}
            for split, count in (("train", 30), ("valid", 12))
            for row in [row for row in rows_of(self.table) if row["split"] == split][:count]
        ]
        self.table = write_table(self.scratch / "few.csv", rows)

    def predict_as_validated(self):
        gap = self.logit_gap(self.predict("predicted.csv"), self.run / "predictions.csv")
        return require(gap < ROUNDED, f"logits differ from the run's own by {gap:.1e}")

    def predict_as_the_plain_cpu(self):
        fp32 = ["--precision", "fp32"]
        gap = self.logit_gap(self.predict("fp32.csv", *fp32), self.predict("cpu.csv", *fp32, *self.PLAIN_CPU))
        return require(gap < EXACT, f"fp32 logits differ by {gap:.1e}")

    def explain(self):
        scan, folder = self.table.parent / rows_of(self.table)[0]["path"], self.scratch / "explained"
        self.mri("predict", self.run, scan, "--out", self.scratch / "one.csv", "--explain", folder)
        slices = rows_of(folder / "slices.csv")
        require((folder / slices[0]["heat_map"]).exists(), "there is no heat map")
        total = sum(float(row["share"]) for row in slices)
        return require(abs(total - 1) < 1e-3, f"the shares of {len(slices)} slices add up to {total:.4f}")

    def predictions(self):
        return [self.predict_as_validated, self.predict_as_the_plain_cpu, self.explain]

    def check_masks(self, run):
        masks = self.scratch / "masks"
        self.mri("predict", run, self.table, "--split", "valid", "--out", masks)
        rows = rows_of(run / "predictions.csv")
        written = len([file for file in masks.iterdir() if file.suffix != ".csv"])
        dice = np.mean([float(cell) for row in rows for name, cell in row.items() if name.endswith("_dice") and cell])
        return require(written == len(rows) and dice > 0.6, f"Dice {dice:.3f}, and {written} masks written")

    def take(self, title, steps):
        """Prints a line for each step, and returns the exit status."""
        args, results = self.args, {}
        for step in steps:
            start = time.monotonic()
            try:
                passed, text = True, step()
            except (AssertionError, OSError, LookupError) as failure:
                passed, text = False, str(failure)
            seconds = round(time.monotonic() - start, 1)
            results[step.__name__.replace("_", " ")] = {"passed": passed, "result": text, "seconds": seconds}
            if args.figures:
                args.figures.write_text(json.dumps(results, indent=1))
        print(f"\n{title} on {args.device}, on {'the hippocampus set' if args.scans else 'phantoms'}")
        for name, step in results.items():
            print(f"{'ok' if step['passed'] else 'FAILED':8}{name} ({step['seconds']} s): {step['result']}")
        return int(not all(step["passed"] for step in results.values()))
