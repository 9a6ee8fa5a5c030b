"""Phantoms, read back by numpy, nibabel and pydicom."""

import csv

import nibabel
import numpy as np
import pydicom
import pytest
from exam_files import inspect
from scipy.stats import mannwhitneyu

SMALL = ["--train", 4, "--valid", 2, "--size", 16, "--min-depth", 3, "--max-depth", 6]


def load(path):
    if path.suffix == ".npy":
        return np.load(path)
    if path.suffix == ".gz":
        return nibabel.load(path).get_fdata().T
    images = sorted(map(pydicom.dcmread, path.iterdir()), key=lambda image: -image.ImagePositionPatient[0])
    return np.stack([pydicom.pixels.apply_rescale(image.pixel_array, image) for image in images])


def exams_in(folder):
    rows = list(csv.DictReader((folder / "manifest.csv").read_text().splitlines()))
    return rows, [load(folder / row["path"]) for row in rows]


@pytest.mark.long
def test_the_default_set_has_plain_lesions_and_no_shortcut(mri, tmp_path):
    mri("synth", tmp_path)
    rows, stacks = exams_in(tmp_path)
    assert [row["split"] for row in rows] == ["train"] * 120 + ["valid"] * 40
    assert {stack.shape[1:] for stack in stacks} == {(64, 64)}
    assert (min(map(len, stacks)), max(map(len, stacks))) == (12, 32)
    positive = np.array([row["lesion"] == "1" for row in rows])
    peak = np.array([stack.max() / np.percentile(stack, 90) for stack in stacks])
    assert mannwhitneyu(peak[positive], peak[~positive]).statistic == 64 * 96
    assert inspect(mri, tmp_path, size=64)["problems"] == []


@pytest.mark.long
def test_the_seed_alone_decides_the_voxels(mri, tmp_path):
    stacks, prepared = {}, {}
    for form in ("npy", "nifti", "dicom"):
        mri("synth", tmp_path / form, *SMALL, "--format", form)
        stacks[form] = np.concatenate(exams_in(tmp_path / form)[1])
        prepared[form] = [exam["stacks"]["scan"]["fingerprint"] for exam in inspect(mri, tmp_path / form)["exams"]]
    assert np.array_equal(stacks["npy"], stacks["nifti"]) and np.array_equal(stacks["npy"], stacks["dicom"])
    assert prepared["npy"] == prepared["nifti"] == prepared["dicom"]
    mri("synth", tmp_path / "other", *SMALL, "--seed", 1)
    assert not np.array_equal(exams_in(tmp_path / "other")[1][0][0], stacks["npy"][0])


def test_nothing_is_overwritten(mri, tmp_path):
    (tmp_path / "manifest.csv").write_text("mine")
    assert "not an empty folder" in mri("synth", tmp_path, status=1).stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    assert "--max-depth" in mri("synth", tmp_path / "new", "--min-depth", 40, status=1).stderr
