"""What --preset auto must still reach on real scans in a few epochs.

`./run bench timed_masks` has the targets for a whole run.
"""

import numpy as np
import pytest
from organs import dice, voxels
from runs import figures, rows_of, table, write_table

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
