"""Whether training learns what is there, and nothing that is not. Times are printed, never asserted."""

import json
import random
import runpy
import shutil
import subprocess
import sys
import time
from statistics import mean, median

import nibabel as nib
import numpy as np
import pytest
from runs import figures, metrics, table, write_table

pytestmark = pytest.mark.slow

SMALL = ["--encoder", "small", "--size", 64]


@pytest.fixture(scope="module")
def planted(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("phantoms")
    subprocess.run([sys.executable, shared / "checks/phantoms.py", folder, "150", "300", "64"], check=True)
    return folder


def test_real_mri(mri, shared, tmp_path):
    manifest, aucs = shared / "data/hippocampus/manifest.csv", []
    for seed in range(3):
        run, start = tmp_path / str(seed), time.perf_counter()
        mri("fit", manifest, "--task", "large", *SMALL, "--spacing", 1, "--epochs", 20, "--seed", seed, "--out", run)
        seconds = time.perf_counter() - start
        for split in ("valid", "test"):
            aucs.append(
                json.loads(mri("evaluate", run, manifest, "--split", split, "--json").stdout)["labels"]["large"]["auc"]
            )
        print(f"hippocampus, seed {seed}: {seconds:.1f} s, valid {aucs[-2]:.3f}, test {aucs[-1]:.3f}")
    assert mean(aucs) >= 0.70


def test_planted_lesions_are_found(mri, planted, tmp_path):
    mri("fit", planted, *SMALL, "--epochs", 15, "--out", tmp_path / "run")
    auc = metrics(tmp_path / "run")[-1]["valid_auc"]["acl"]
    print(f"phantoms, last epoch: {auc:.4f}")
    assert auc >= 0.95


def test_shuffled_labels_are_not_learned(mri, planted, tmp_path):
    data = shutil.copytree(planted, tmp_path / "data")
    for seed, split in enumerate(("train", "valid")):
        file = data / f"{split}-acl.csv"
        ids, labels = zip(*(line.split(",") for line in file.read_text().split()), strict=True)
        shuffled = random.Random(seed).sample(labels, len(labels))
        file.write_text("".join(f"{name},{label}\n" for name, label in zip(ids, shuffled, strict=True)))
    mri("fit", data, *SMALL, "--epochs", 15, "--out", tmp_path / "run")
    auc = metrics(tmp_path / "run")[-1]["valid_auc"]["acl"]
    print(f"shuffled labels, last epoch: {auc:.4f}")
    assert 0.38 <= auc <= 0.62


def last_auc(mri, data, out, *options):
    mri("fit", data, *SMALL, *options, "--report", 0, "--out", out)
    return metrics(out)[-1]["valid_auc"]["acl"]


def test_bf16_learns_as_fp32_does(mri, planted, tmp_path):
    aucs = {
        precision: [
            last_auc(
                mri, planted, tmp_path / f"{precision}{seed}", "--epochs", 15, "--precision", precision, "--seed", seed
            )
            for seed in range(3)
        ]
        for precision in ("fp32", "bf16")
    }
    print(aucs)
    assert abs(mean(aucs["bf16"]) - mean(aucs["fp32"])) <= 0.02


def test_faint_lesions_are_found(mri, shared, tmp_path):
    subprocess.run(
        [sys.executable, shared / "checks/phantoms.py", tmp_path / "data", "150", "300", "64", "80"], check=True
    )
    aucs = [last_auc(mri, tmp_path / "data", tmp_path / str(seed), "--epochs", 20, "--seed", seed) for seed in range(5)]
    print(f"faint lesions, last epoch: {np.round(aucs, 3)}")
    assert median(aucs) >= 0.90


def test_fused_series_beat_each_alone(mri, shared, tmp_path):
    stack, generator, rows = runpy.run_path(shared / "checks/phantoms.py")["stack"], np.random.default_rng(0), []
    for exam in range(350):
        sick, shows = exam % 2, generator.integers(3)
        rows.append({"id": exam, "split": "train" if exam < 200 else "valid", "acl": sick})
        for number, series in enumerate("abc"):
            rows[-1][f"path_{series}"] = f"{exam}{series}.npy"
            np.save(
                tmp_path / f"{exam}{series}.npy",
                stack(generator, generator.integers(8, 20), 64, 160 * sick * (number == shows)),
            )
    data = write_table(tmp_path / "manifest.csv", rows)
    fused, *alone = (
        last_auc(mri, data, tmp_path / series, "--epochs", 15, "--series", series)
        for series in ("a,b,c", "a", "b", "c")
    )
    print(f"fused {fused:.3f}, each alone {np.round(alone, 3)}")
    assert fused >= 0.95 and fused > max(alone)


def test_real_masks(mri, shared, tmp_path):
    manifest, run = shared / "data/hippocampus/manifest.csv", tmp_path / "run"
    mri("fit", manifest, "--segment", "--spacing", 1, "--size", 64, "--epochs", 10, "--out", run)
    ours = mean(
        label["dice"] for label in figures(mri, "evaluate", run, manifest, "--split", "valid")["labels"].values()
    )
    mri("predict", run, manifest, "--split", "valid", "--out", tmp_path / "masks")
    overlaps = []
    for row in (row for row in table(manifest) if row["split"] == "valid"):
        given, written = (
            nib.load(file).get_fdata()
            for file in (manifest.parent / row["mask"], tmp_path / f"masks/{row['id']}.nii.gz")
        )
        overlaps += [
            2 * ((given == n) & (written == n)).sum() / ((given == n).sum() + (written == n).sum()) for n in (1, 2)
        ]
    print(f"Dice on valid: {ours:.4f}, and from the written masks {mean(overlaps):.4f}")
    assert ours >= 0.84 and abs(mean(overlaps) - ours) <= 0.005
