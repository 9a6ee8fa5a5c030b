"""Times `score` on a million rows, beside reading the table with numpy and scoring it with scikit-learn."""

import tempfile
import time
from pathlib import Path

import numpy as np
from harness import PROGRAM, measured
from sklearn.metrics import average_precision_score, roc_auc_score

ROWS = 1_000_000


def main():
    generator = np.random.default_rng(0)
    truth = generator.integers(0, 2, ROWS)
    columns = [np.arange(ROWS), truth, 1 / (1 + np.exp(-generator.normal(truth)))]
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "predictions.csv")
        for exams in (1, 4):
            table = np.column_stack([*columns, columns[0] // exams])
            np.savetxt(file, table, "%.12g", ",", header="id,a_true,a_prob,patient", comments="")
            start = time.perf_counter()
            measured([PROGRAM, "score", file, "--json"])
            middle = time.perf_counter()
            read = np.loadtxt(file, delimiter=",", skiprows=1)
            for figure in (roc_auc_score, average_precision_score):
                figure(read[:, 1], read[:, 2])
            print(
                f"Exams a patient: {exams}. {middle - start:.1f} s for every figure and interval; "
                f"scikit-learn {time.perf_counter() - middle:.1f} s for AUC and average precision alone"
            )


if __name__ == "__main__":
    main()
