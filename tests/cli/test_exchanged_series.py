"""An exam whose series are in each other's columns is flagged, and no other is."""

import json

import numpy as np
import pytest
from organs import save, write_brains
from runs import table, write_table
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

BRIEF = ["--size", 32, "--epochs", 1, "--report", 0]


def exchanged(rows, one, two):
    one, two = f"path_{one}", f"path_{two}"
    return [row | {"id": f"{row['id']}-{one}-{two}", one: row[two], two: row[one]} for row in rows]


def flags(mri, run, folder, rows):
    mri("predict", run, write_table(folder / "new.csv", rows), "--out", out := folder / f"out{len(rows)}")
    return [row["outside_training"] for row in table(out / "masks.csv" if out.is_dir() else out)]


@pytest.mark.long
def test_channels_of_a_segmentation(mri, tmp_path):
    data = write_brains(tmp_path)
    mri("fit", data, "--segment", *BRIEF, "--out", tmp_path / "run")
    new = [row | {"mask": ""} for row in table(data) if row["split"] != "train"]
    # Each has a grid of its own, so an exchange with the first also changes how all are interpolated.
    pairs = [("t1", "flair"), ("t1", "contrast"), ("flair", "contrast")]
    found = flags(mri, tmp_path / "run", tmp_path, new + [row for pair in pairs for row in exchanged(new, *pair)])
    assert not any("exchanged" in flag for flag in found[:8])
    for place, flag in enumerate(found[8:]):
        assert "series {} and {} that look exchanged".format(*pairs[place // 8]) in flag


@pytest.fixture(scope="module")
def lesions(mri, tmp_path_factory):
    """A lesion is bright in `a` and dark in `b`. `c` is another take of `b`, so nothing tells those two apart."""
    folder, generator, rows = tmp_path_factory.mktemp("lesions"), np.random.default_rng(0), []
    x, y, _ = np.indices((32, 32, 5))
    for exam in range(50):
        # The last ten have none.
        lesion = np.hypot(x - generator.uniform(10, 22), y - generator.uniform(10, 22)) < generator.uniform(3, 7)
        row = {"id": exam, "split": "train" if exam < 16 else "valid", "tear": exam % 2}
        for name, step in (("a", 120), ("b", -120), ("c", -120)):
            scan = generator.normal(300 + step * lesion * (exam < 40), 25).astype(np.int16)
            row[f"path_{name}"] = save(folder / f"{exam}{name}.nii", scan, np.diag([1, 1, 3, 1]))
        rows.append(row)
    mri("fit", write_table(folder / "exams.csv", rows[:20]), "--encoder", "small", *BRIEF, "--out", folder / "run")
    return folder, rows[20:]


def test_series_of_a_classifier(mri, lesions):
    folder, new = lesions
    ordinary = [*new, *exchanged(new, "b", "c"), new[0] | {"id": "short", "path_b": ""}]
    found = flags(mri, folder / "run", folder, ordinary + exchanged(new[:20], "a", "b"))
    assert not any("exchanged" in flag for flag in found[: len(ordinary)])
    assert all("series a and b that look exchanged" in flag for flag in found[len(ordinary) :])


def test_weights_that_know_nothing_of_pairs_still_predict(mri, lesions):
    folder, new = lesions
    with safe_open(folder / "run/best.safetensors", "np") as opened:
        metadata = opened.metadata()
    summary = json.loads(metadata["training_scans"])
    assert [pair["series"] for pair in summary[0].pop("pairs")] == [1, 2] and "pairs" not in summary[1]
    del metadata["mri_train_checksum"]
    weights = folder / "older.safetensors"
    save_file(load_file(folder / "run/best.safetensors"), weights, metadata | {"training_scans": json.dumps(summary)})
    assert "exchanged" not in flags(mri, weights, folder, exchanged(new[:1], "a", "b"))[0]
