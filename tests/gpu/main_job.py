"""What a researcher does, through the program: `fit` with a stop and a resume, predict, --explain and segmentation,
with the default network (fit), a ridge head (ridge), a blend (blend) or --preset auto (auto). It prints a line for each
step, and exits with 1 if one failed."""

import json
import re
import sys
import time

import numpy as np
from steps import ROUNDED, Job, parse_arguments, require, rows_of, write_table


class DefaultNetwork(Job):
    def __init__(self, args):
        super().__init__(args, rehearses_on_few=False)
        self.fit += ["--size", 32, "--epochs", 3] if args.small else ["--epochs", 30]

    def resume(self):
        figures = super().resume()
        epochs = [json.loads(line) for line in (self.run / "metrics.jsonl").read_text().splitlines()]
        require([line["epoch"] for line in epochs] == list(range(1, len(epochs) + 1)), "epochs are missing or repeated")
        first, last = epochs[0], epochs[-1]
        return require(
            last["train_loss"] < first["train_loss"],
            f"{len(epochs)} epochs, the last of {last['epoch_seconds']:.2f} s; training loss from "
            f"{first['train_loss']:.3f} to {last['train_loss']:.3f}, {figures}",
        )

    def segment(self):
        length = ["--size", 32, "--epochs", 2] if self.args.small else ["--size", 64, "--epochs", 5]
        self.mri("fit", self.table, "--segment", *length, "--out", self.scratch / "segmenter")
        return self.check_masks(self.scratch / "segmenter")

    def segment_from_incomplete_masks(self):
        """With regions and a rule for pieces. The device's masks and their confidence must be the CPU's."""
        folder, rows = self.scratch / "incomplete", []
        folder.mkdir()
        for exam in range(8):
            z, y, x = np.indices((6, 32, 32))
            radius = np.hypot(x - 12 - exam, y - 16)
            mask = (radius < 10).astype(np.uint8) + (radius < 5)
            np.save(folder / f"{exam}.npy", np.random.default_rng(exam).normal(1.0 + mask, 0.1))
            np.save(folder / f"{exam}m.npy", np.where(z % 2, 255, mask).astype(np.uint8))
            rows.append(
                {"id": exam, "path": f"{exam}.npy", "mask": f"{exam}m.npy", "split": ["train", "valid"][exam > 5]}
            )
        table, run = write_table(folder / "exams.csv", rows), folder / "run"
        masks = ["--segment", "--unknown", 255, "--regions", "all=1|2", "--min-component", 5]
        self.mri("fit", table, *masks, "--size", 32, "--widths", "16,16", "--epochs", 10, "--report", 0, "--out", run)
        figures = []
        for name, options in (("device", []), ("cpu", self.PLAIN_CPU)):
            self.mri("predict", run, table, "--precision", "fp32", *options, "--out", folder / name)
            rows = rows_of(folder / name / "masks.csv")
            figures.append([[float(row[column]) for column in ("2_dice", "all_dice", "confidence")] for row in rows])
        dice, gap = np.mean(figures[0], 0)[1], np.abs(np.subtract(*figures)).max()
        return require(dice > 0.6 and gap < 0.01, f"Dice {dice:.3f}; figures differ from the CPU's by {gap:.1e}")

    def fit_in_little_memory(self):
        """Less than a default step takes, so that the memory trial must meet the limit and make room for the graph."""
        # A CPU's default precision, and with it the memory of a step, depends on the CPU.
        limit = [0.1, "--precision", "fp32"] if self.args.small else [3]
        room = ["--memory", *limit, "--slice-budget", "auto"]
        output = self.mri(*self.fit, *room, "--epochs", 1, "--report", 0, "--out", self.scratch / "cramped")
        split = re.search(r"Memory: .*", output)
        require(split, "the step was not split")
        return split[0]

    def main(self):
        steps = [
            self.stop,
            self.resume,
            *self.predictions(),
            self.segment,
            self.segment_from_incomplete_masks,
            self.fit_in_little_memory,
        ]
        return self.take("The main job", steps)


class RidgeHead(Job):
    def __init__(self, args):
        super().__init__(args)
        self.fit += ["--preset", "quick", *(["--size", 32] if args.small else [])]

    def fit_the_head(self):
        self.mri(*self.fit, "--out", self.run)
        return self.finished()

    def fit_as_the_plain_cpu(self):
        """The head's penalties are chosen from the features, so rounding may move it further than it moves those."""
        runs = self.scratch / "fp32", self.scratch / "cpu"
        for run, options in zip(runs, ([], self.PLAIN_CPU), strict=True):
            self.mri(*self.fit, "--precision", "fp32", *options, "--report", 0, "--out", run)
        gap = self.logit_gap(*(run / "predictions.csv" for run in runs))
        return require(gap < ROUNDED, f"fp32 logits differ by {gap:.1e}")

    def measure_masks(self):
        run = self.scratch / "measured"
        self.mri(*self.fit, "--with-masks", "--epochs", 1 if self.args.small else 5, "--out", run)
        self.mri(
            "predict",
            run,
            self.table,
            "--split",
            "valid",
            "--out",
            run / "again.csv",
            "--masks",
            self.scratch / "found",
        )
        gap = self.logit_gap(run / "predictions.csv", run / "again.csv")
        return require(gap < ROUNDED, f"predict's logits differ from validation's by {gap:.1e}")

    def main(self):
        steps = [self.fit_the_head, *self.predictions(), self.fit_as_the_plain_cpu, self.measure_masks]
        return self.take("A ridge head", steps)


class Blend(Job):
    def __init__(self, args):
        super().__init__(args)
        self.fit += ["--head", "blend", "--members", 2]
        self.fit += ["--size", 32, "--epochs", 2] if args.small else ["--size", 112, "--epochs", 10]

    def main(self):
        return self.take("A blend", [self.stop, self.resume, *self.predictions()])


class Automatic(Job):
    def fit_in_time(self, *command, run):
        minutes, start = 0.3 if self.args.small else 2, time.monotonic()
        self.mri(*command, "--preset", "auto", "--minutes", minutes, "--out", run)
        taken = (time.monotonic() - start) / 60
        choices = ", ".join(re.findall(r"(?m)^(?:head|encoder|size|epochs) = \S+", (run / "config.toml").read_text()))
        # A rehearsal has hardly the time to start.
        return require(self.args.small or taken < 1.5 * minutes, f"{taken:.1f} of {minutes} minutes; {choices}")

    def fit_labels(self):
        encoder = ["--with-masks=0", *(["--encoder", self.args.encoder] if self.args.encoder else [])]
        return f"{self.fit_in_time(*self.fit, *encoder, run=self.run)}; {self.finished()}"

    def segment(self):
        run = self.scratch / "segmenter"
        small = ["--size", 32, "--epochs", 8] if self.args.small else []
        return f"{self.fit_in_time('fit', self.table, '--segment', *small, run=run)}; {self.check_masks(run)}"

    def main(self):
        return self.take("--preset auto", [self.fit_labels, self.predict_as_validated, self.explain, self.segment])


JOBS = {"fit": DefaultNetwork, "ridge": RidgeHead, "blend": Blend, "auto": Automatic}

if __name__ == "__main__":
    arguments = parse_arguments(JOBS)
    sys.exit(JOBS[arguments.job](arguments).main())
