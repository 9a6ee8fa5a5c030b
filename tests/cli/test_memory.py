"""The largest scans stay within the memory that a run is given."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from organs import save, voxels
from runs import write_table

sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))
from harness import measured

pytestmark = pytest.mark.slow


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
