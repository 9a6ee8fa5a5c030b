"""A small study with something of every kind: series, words for labels, classes, masks and spare columns."""

import nibabel
import numpy as np
from runs import write_table


def write_study(folder, exams=16, size=16):
    """Returns its manifest."""
    generator, rows = np.random.default_rng(0), []
    (folder / "scans").mkdir(parents=True)
    for exam in range(exams):
        for series in "ab":
            voxels = generator.integers(0, 255, (size + 4, size, 3 + exam % 3), np.uint8)
            for name, values in [(series, voxels), ("mask", voxels // 100)][: 2 if series == "a" else 1]:
                nibabel.Nifti1Image(values, np.diag([1, 1, 3, 1])).to_filename(folder / f"scans/{exam}{name}.nii")
        paths = {name: f"scans/{exam}{name.removeprefix('path_')}.nii" for name in ("path_a", "path_b", "mask")}
        labels = {"tear": int(exam % 5 < 2), "cyst": exam // 2 % 2, "grade": ["low", "mid", "high"][exam % 3]}
        rows.append({"id": exam, "patient": f"p{exam}", "split": "valid" if exam >= 10 else "train"} | paths | labels)
    return write_table(folder / "manifest.csv", rows)
