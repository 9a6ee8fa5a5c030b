"""What --preset auto must still reach on real scans in a few epochs, and the largest scans.

`./run bench timed_masks` has the targets for a whole run.
"""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from organs import dice, save, voxels
from runs import figures, rows_of, table, write_table

sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))
from harness import measured

pytestmark = pytest.mark.slow
BRIEFLY = ["--preset", "auto", "--epochs", 3]


def test_the_hippocampus_is_segmented(mri, shared, tmp_path):
    data = shared / "data/hippocampus/manifest.csv"
    mri("fit", data, "--segment", *BRIEFLY, "--out", tmp_path / "run")
    mri("predict", tmp_path / "run", data, "--split", "valid", "--out", tmp_path / "masks")
    pairs = [
        (voxels(tmp_path / "masks" / row["mask"]), voxels(data.parent / "masks" / row["mask"]))
        for row in table(tmp_path / "masks/masks.csv")
    ]
    scores = [np.mean([dice(ours == value, truth == value) for ours, truth in pairs]) for value in (1, 2)]
    print(f"valid Dice {np.round(scores, 4)}, mean {np.mean(scores):.4f}")
    assert len(pairs) == 55 and np.mean(scores) >= 0.84


def test_its_masks_teach_its_labels(mri, shared, tmp_path):
    data = shared / "data/hippocampus/manifest.csv"
    taught = ["--task", "large,anterior_dominant", "--with-masks", "--encoder", "resunet"]
    mri("fit", data, *taught, *BRIEFLY, "--out", tmp_path / "run")
    bare = write_table(
        tmp_path / "bare.csv", [{name: cell for name, cell in row.items() if name != "mask"} for row in rows_of(data)]
    )
    scores = figures(mri, "evaluate", tmp_path / "run", bare, "--split", "valid")["labels"]
    print({name: [round(own[f"auc{end}"], 3) for end in ("", "_low", "_high")] for name, own in scores.items()})
    assert scores["large"]["auc"] >= 0.8 and scores["anterior_dominant"]["auc"] >= 0.7


def test_a_scan_of_512_by_512_by_300_stays_within_its_memory(mri, tmp_path):
    rows = []
    for exam, split in enumerate(("train", "valid")):
        mask = np.zeros((512, 512, 300), np.uint8)
        mask[150:350, 200:330, 90 + exam : 200] = 1
        mask[200:260, 230:280, 120:160] = 2
        scan = np.random.default_rng(exam).integers(0, 100, mask.shape, np.int16) + 100 * mask
        names = {
            name: save(tmp_path / f"{name}{exam}.nii", own, np.diag([0.8, 0.8, 1, 1]))
            for name, own in (("path", scan), ("mask", mask))
        }
        rows.append({"id": exam, "split": split, **names})
    data, common = write_table(tmp_path / "exams.csv", rows), ["--memory", 12, "--cache", tmp_path / "cache"]
    fit = ["fit", data, "--segment", "--size", 512, "--epochs", 1, *common, "--out", tmp_path / "run"]
    slabs = re.search(r"--train-slices \d+", mri(*fit, status=1).stderr)[0].split()
    for command in (
        [*fit, *slabs],
        ["predict", tmp_path / "run", tmp_path / "path1.nii", *common, "--out", tmp_path / "masks"],
    ):
        peak = measured([mri.program, *command])[1] / 1e9
        print(f"{command[0]}, {' '.join(slabs)}: {peak:.1f} GB")
        assert peak <= 12
    assert voxels(next((tmp_path / "masks").glob("*.nii.gz"))).shape == (512, 512, 300)
