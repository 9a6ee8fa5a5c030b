"""The shape of the RSNA knee challenge: series in slots, and left limbs mirrored."""

from pathlib import Path

import numpy as np
import pytest
import tomllib
from runs import QUICK, column, config, write_table
from scan_files import noise, save, series

pytestmark = pytest.mark.long

SAMPLE = Path(__file__).resolve().parents[2] / "data_samples/rsna_knee_2026.toml"
# Along a row and down a column, and the axis of a stack that runs from right to left.
PLANES = {
    "Sagittal": ([0, 1, 0], [0, 0, -1], 0),
    "Coronal": ([1, 0, 0], [0, 0, -1], 2),
    "Axial": ([1, 0, 0], [0, 1, 0], 2),
}


def save_knee(folder, plane, voxels, **attributes):
    across, down, _ = PLANES[plane]
    place = {"ImageOrientationPatient": across + down, "PixelSpacing": [1, 1]}
    place["ImagePositionPatient"] = lambda index: (3 * index * np.cross(across, down)).tolist()
    save(folder, series(voxels, **place, **attributes))


@pytest.fixture(scope="module")
def run(mri, tmp_path_factory):
    folder, findings, exams, listed = (
        tmp_path_factory.mktemp("knees"),
        tomllib.loads(SAMPLE.read_text())["task"],
        [],
        [],
    )
    for exam in range(10):
        labels = {name: (exam + index) % 2 if exam else "" for index, name in enumerate(findings)}
        exams.append({"StudyInstanceUID": f"1.{exam}", "Report": "Rodilla,\nnormal"} | labels)
        # Each lacks a slot, and has another twice.
        for slot in [*(slot for slot in range(6) if slot != exam % 6), (exam + 1) % 6]:
            plane, name = list(PLANES)[slot // 2], f"2.{len(listed)}"
            voxels = noise((2 + slot % 2, 32, 32), seed=len(listed))
            save_knee(folder / f"train_series/1.{exam}/{name}", plane, voxels, Laterality="LR"[exam % 2])
            listed.append(
                {
                    "StudyInstanceUID": f"1.{exam}",
                    "SeriesInstanceUID": name,
                    "Fluid_Sensitive": slot % 2,
                    "Anatomical_Plane": plane,
                }
            )
    write_table(folder / "train_series.csv", listed)
    data = write_table(folder / "train.csv", exams)
    said = mri(
        "fit",
        data,
        "--config",
        SAMPLE,
        "--weights",
        "none",
        *QUICK[2:],
        "--epochs",
        1,
        "--report",
        0,
        "--out",
        folder / "run",
    ).stderr
    assert "Series Sagittal_0: 8 stacks, depth 2 to 2" in said and "Series Axial_1: 9 stacks, depth 3 to 3" in said
    return folder / "run"


def test_the_sample_follows_the_recipe(run):
    expected = {
        "encoder": "convnext_tiny",
        "adjacent": True,
        "pooling": "exam-attention",
        "ema": 0.99,
        "mirror-left": True,
    }
    assert config(run).items() >= expected.items() and len(config(run)["task"]) == 12


def test_a_left_knee_predicts_as_its_mirror_image(mri, tmp_path):
    rows = []
    for name, mirrored, side in (
        ("right", False, {"Laterality": "R"}),
        ("left", True, {"ImageLaterality": "L"}),
        ("unmarked", True, {}),
        ("other left", False, {"Laterality": "L"}),
    ):
        rows.append({"id": name, "y": int(mirrored)})
        for plane, (_, _, axis) in PLANES.items():
            voxels = noise((3, 32, 32), seed=len(plane))
            save_knee(tmp_path / name / plane, plane, np.flip(voxels, axis) if mirrored else voxels, **side)
            rows[-1][f"path_{plane}"] = f"{name}/{plane}"
    for exam in range(6):
        rows.append({"id": exam, "y": exam % 2} | {f"path_{plane}": f"{exam}.npy" for plane in PLANES})
        np.save(tmp_path / f"{exam}.npy", noise((3, 32, 32), seed=20 + exam))
    options = [*QUICK, "--mirror-left", "--pooling", "layout", "--epochs", 1, "--report", 0]
    mri("fit", write_table(tmp_path / "train.csv", rows[4:]), *options, "--out", tmp_path / "run")
    said = mri(
        "predict",
        tmp_path / "run",
        write_table(tmp_path / "new.csv", rows[:4]),
        "--precision",
        "fp32",
        "--out",
        tmp_path / "out.csv",
    ).stderr
    right, left, unmarked, other = column(tmp_path / "out.csv", "y_logit")
    assert left == pytest.approx(right, abs=1e-6) and other == pytest.approx(unmarked, abs=1e-6)
    assert abs(unmarked - right) > 1e-4 and "no DICOM laterality" in said
