"""The spatial pooling `focal`, the first result of a long run, and `predict --features`."""

import json
import signal

import nibabel
import numpy as np
import pytest
from runs import column, config, figures, table, write_table
from safetensors.numpy import load_file

RIDGE = ["--preset", "quick", "--size", 64, "--precision", "fp32", "--report", 0]
FOCAL = [*RIDGE, "--spatial-pooling", "focal"]


def head_with_spot(generator, label):
    """Fat of varying thickness, twice as bright as the brain, and one spot, which is wider in a positive."""
    across, down, deep = np.indices((64, 64, 3))
    radius, angle = np.hypot(across - 32, down - 32), np.arctan2(across - 32, down - 32)
    fat = abs(radius - 28) < 2 + np.sin(5 * angle + generator.uniform(0, 7))
    x, y, z = *generator.uniform(22, 42, 2), generator.integers(3)
    spot = (np.hypot(across - x, down - y) < 2.5 + 1.5 * label + generator.uniform(0, 1)) & (deep == z)
    scan = np.where(fat, 200, 100 * (radius < 28) + 60 * spot)
    return (scan + generator.normal(0, 12, scan.shape) * (scan > 0)).astype(np.float32), z


@pytest.fixture(scope="module")
def spots(tmp_path_factory):
    folder, generator, rows = tmp_path_factory.mktemp("spots"), np.random.default_rng(0), []
    for exam in range(80):
        scan, where = head_with_spot(generator, exam % 2)
        nibabel.Nifti1Image(scan, np.diag([2, 2, 8, 1])).to_filename(folder / f"{exam}.nii")
        rows.append({"id": exam, "path": f"{exam}.nii", "wide": exam % 2, "where": where})
        rows[-1]["split"] = "train" if exam < 40 else "valid"
    return write_table(folder / "exams.csv", rows)


@pytest.fixture(scope="module")
def run(mri, spots):
    mri("fit", spots, *FOCAL, "--out", spots.parent / "run")
    return spots.parent / "run"


@pytest.mark.long
def test_it_measures_a_spot_beside_brighter_things(mri, spots, run, tmp_path):
    mri("fit", spots, *RIDGE, "--out", tmp_path / "run")
    focal, whole = (figures(mri, "score", own / "predictions.csv")["labels"]["wide"] for own in (run, tmp_path / "run"))
    assert focal["auc"] > 0.97 and focal["brier"] < whole["brier"] / 2


@pytest.mark.long
def test_an_exam_alone_gets_the_validated_score_from_the_features_that_are_written(mri, spots, run, tmp_path):
    outputs = ["--out", tmp_path / "new.csv", "--features", tmp_path / "features.csv"]
    mri("predict", run, spots, "--split", "valid", "--batch-size", 1, "--precision", "fp32", *outputs)
    logits, weights = column(run / "predictions.csv", "wide_logit"), load_file(run / "best.safetensors")
    assert column(tmp_path / "new.csv", "wide_logit") == pytest.approx(logits, abs=1e-3)
    features = np.loadtxt(tmp_path / "features.csv", delimiter=",", skiprows=1)
    assert list(features[:, 0]) == list(range(40, 80))
    head = np.concatenate([weights["head.weight"][0], weights["focal_weight"][0]])
    assert features[:, 1:] @ head + weights["head.bias"] == pytest.approx(logits, abs=1e-2)
    assert "not a table of features" in mri("predict", run, spots, *outputs[:3], spots, status=1).stderr


@pytest.mark.long
def test_the_key_slice_is_that_of_the_spot(mri, spots, run, tmp_path):
    rows = table(spots)[41::4]
    wide = write_table(spots.with_name("wide.csv"), rows)
    mri("predict", run, wide, "--explain", tmp_path / "why", "--out", tmp_path / "new.csv")
    heats = [nibabel.load(next((tmp_path / "why/exams" / row["id"]).rglob("*.nii.gz"))).get_fdata() for row in rows]
    assert sum(heat.max((0, 1)).argmax() == int(row["where"]) for heat, row in zip(heats, rows, strict=True)) >= 9


def test_it_needs_a_ridge_head(mri, spots, tmp_path):
    command = ["fit", spots, "--encoder", "small", "--spatial-pooling", "focal", "--out", tmp_path / "run"]
    assert "--spatial-pooling focal needs --head ridge" in mri(*command, status=1).stderr


@pytest.mark.long
def test_the_first_result_predicts_while_the_run_is_stopped_and_the_run_goes_on(mri, spots, tmp_path):
    run, first = tmp_path / "run", tmp_path / "run/first-result"
    command = ["fit", spots, "--size", 32, "--minutes", 10, "--report", 0, "--out", run]
    command += ["--preset", "auto", "--encoder", "small", "--members", 1]
    with mri.start(*command) as process:
        line = next(line for line in process.stderr if line.startswith("First result"))
        process.send_signal(signal.SIGTERM)
        assert "Stopped" in process.stderr.read()
    assert f"{figures(mri, 'evaluate', first, spots, '--split', 'valid')['labels']['wide']['auc']:.3f}" in line
    assert [config(first)[name] for name in ("head", "spatial-pooling")] == ["ridge", "focal"]
    assert "--resume" in mri(*command, status=1).stderr
    lines = mri(*command, "--resume").stderr.splitlines()
    assert [own["name"] for own in json.loads((run / "run.json").read_text())["candidates"]] == ["ridge", "network"]
    assert max(len(line) for line in lines if line.startswith("Epoch")) <= 80
