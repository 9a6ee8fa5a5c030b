"""Reading what a run leaves."""

import csv
import json


def metrics(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def table(file):
    with open(file, newline="") as opened:
        return list(csv.DictReader(opened))


def column(file, name):
    return [float(row[name]) for row in table(file)]
