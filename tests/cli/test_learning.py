"""Whether training learns what is there, and nothing that is not. Times are printed, never asserted."""

import json
import random
import shutil
import subprocess
import sys
import time
from statistics import mean

import pytest
from runs import metrics

pytestmark = pytest.mark.slow

SMALL = ["--encoder", "small", "--size", 64]


@pytest.fixture(scope="module")
def phantoms(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("phantoms")
    subprocess.run([sys.executable, shared / "checks/phantoms.py", folder, "150", "300", "64"], check=True)
    return folder


def test_real_mri(mri, shared, tmp_path):
    manifest, areas = shared / "data/hippocampus/manifest.csv", []
    for seed in range(3):
        run, start = tmp_path / str(seed), time.perf_counter()
        mri("fit", manifest, "--task", "large", *SMALL, "--spacing", 1, "--epochs", 20, "--seed", seed, "--out", run)
        seconds = time.perf_counter() - start
        for split in ("valid", "test"):
            areas.append(
                json.loads(mri("evaluate", run, manifest, "--split", split, "--json").stdout)["labels"]["large"]["auc"]
            )
        print(f"hippocampus, seed {seed}: {seconds:.1f} s, valid {areas[-2]:.3f}, test {areas[-1]:.3f}")
    assert mean(areas) >= 0.70


def test_planted_lesions_are_found(mri, phantoms, tmp_path):
    mri("fit", phantoms, *SMALL, "--epochs", 15, "--out", tmp_path / "run")
    area = metrics(tmp_path / "run")[-1]["valid_auc"]["acl"]
    print(f"phantoms, last epoch: {area:.4f}")
    assert area >= 0.95


def test_shuffled_labels_are_not_learned(mri, phantoms, tmp_path):
    data = shutil.copytree(phantoms, tmp_path / "data")
    for seed, split in enumerate(("train", "valid")):
        file = data / f"{split}-acl.csv"
        ids, labels = zip(*(line.split(",") for line in file.read_text().split()), strict=True)
        shuffled = random.Random(seed).sample(labels, len(labels))
        file.write_text("".join(f"{name},{label}\n" for name, label in zip(ids, shuffled, strict=True)))
    mri("fit", data, *SMALL, "--epochs", 15, "--out", tmp_path / "run")
    area = metrics(tmp_path / "run")[-1]["valid_auc"]["acl"]
    print(f"shuffled labels, last epoch: {area:.4f}")
    assert 0.38 <= area <= 0.62
