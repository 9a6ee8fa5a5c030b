"""Reading what a run leaves."""

import csv
import json

import numpy as np
import tomllib

QUICK = ["--encoder", "small", "--size", 32, "--precision", "fp32", "--device", "cpu"]


def metrics(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def table(file):
    with open(file, newline="") as opened:
        return list(csv.DictReader(opened))


def column(file, name):
    return [float(row[name]) for row in table(file)]


def write_table(file, rows):
    with open(file, "w", newline="") as opened:
        writer = csv.DictWriter(opened, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return file


def write_columns(file, columns):
    with open(file, "w", newline="") as opened:
        csv.writer(opened).writerows([columns, *zip(*columns.values(), strict=True)])
    return file


def rows_of(manifest):
    """A manifest's rows, with paths that hold from any folder."""
    return [row | {"path": manifest.parent / row["path"]} for row in table(manifest)]


def auc_within_folds(fold, truth, scores):
    """Pair by pair."""
    pairs = (fold[:, None] == fold) & (truth[:, None] > truth)
    return (np.sign(scores[:, None] - scores)[pairs].mean() + 1) / 2


def config(run):
    return tomllib.loads((run / "config.toml").read_text())


def figures(mri, *command):
    return json.loads(mri(*command, "--json").stdout)
