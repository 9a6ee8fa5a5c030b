"""The two promises: what a release stored still opens, and what it offered is still there."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import nibabel
import numpy as np
import pytest
from released import SMALL, STORED, fields_of, interface_of, store
from runs import metrics, table
from study import write_study

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "76181f8"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(ROOT / f"tests/stored_runs/{RELEASE}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def check_table(new, old):
    assert len(table(new)) == len(table(old))
    for now, then in zip(table(new), table(old), strict=True):
        for name, cell in then.items():
            number = name.endswith(("_logit", "_prob", "_dice")) and cell
            assert float(now[name]) == pytest.approx(float(cell), abs=1e-4) if number else now[name] == cell


def check_run(mri, folder, name, tmp_path):
    run, data = shutil.copytree(folder / name, tmp_path / "run"), folder / "data/manifest.csv"
    masks = folder / f"{name}.masks"
    mri("predict", run, data, "--precision", "fp32", "--out", tmp_path / "new")
    if masks.exists():
        voxels = [
            [np.asarray(nibabel.load(place / row["mask"]).dataobj).ravel() for row in table(masks / "masks.csv")]
            for place in (masks, tmp_path / "new")
        ]
        then, now = map(np.concatenate, voxels)
        assert np.mean(then == now) > 0.999 and len(set(then)) > 1
    else:
        check_table(tmp_path / "new", folder / f"{name}.csv")

    (run / "report.html").unlink()
    mri("report", run)
    assert "Methods" in (run / "report.html").read_text()

    def check_losses(lines, expected):
        for now, then in zip(lines, expected, strict=True):
            assert fields_of(then) <= fields_of(now)
            assert [now[key] for key in ("train_loss", "valid_loss")] == pytest.approx(
                [then[key] for key in ("train_loss", "valid_loss")], abs=2e-3
            )

    mri("fit", data, "--config", run / "config.toml", "--report", 0, "--out", tmp_path / "again")
    check_losses(metrics(tmp_path / "again"), metrics(run))
    mri("fit", data, "--config", run / "config.toml", "--resume", "--epochs", 3, "--out", run)
    check_losses(metrics(run), map(json.loads, (folder / f"{name}.longer.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("name", STORED)
def test_a_stored_run_predicts_reports_repeats_and_resumes(mri, stored, name, tmp_path):
    check_run(mri, stored, name, tmp_path)


def test_stored_folds_predict_without_their_table(mri, stored, tmp_path):
    run = shutil.copytree(stored / "folds-frozen", tmp_path / "run")
    (run / "predictions.csv").unlink()
    said = mri(
        "predict", run, stored / "data/manifest.csv", "--precision", "fp32", "--out", tmp_path / "new.csv"
    ).stderr
    assert "mean of its folds" in said
    check_table(tmp_path / "new.csv", stored / "folds-frozen.csv")


def test_flags_and_fields_are_all_still_there(mri, stored):
    now = interface_of(lambda *words: mri(*words, cwd=stored).stdout)
    then = json.loads((stored / "interface.json").read_text())
    assert {"--lr", "-t", "--pooling attention"} < set(then["fit"])
    # The archive has this choice cut at its hyphen.
    then["fit"][then["fit"].index("--flip left")] = "--flip left-right"
    assert {name: set(words) - set(now[name]) for name, words in then.items()} == dict.fromkeys(then, set())


@pytest.fixture(scope="module")
def released_program(tmp_path_factory):
    if os.environ.get("MRI_RELEASED_TRAIN"):
        return Path(os.environ["MRI_RELEASED_TRAIN"])
    folder = tmp_path_factory.mktemp("released")
    sources = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if sources.returncode:
        pytest.skip(f"this checkout has no commit {RELEASE}")
    subprocess.run(["tar", "-x"], input=sources.stdout, cwd=folder, check=True)
    subprocess.run([folder / "run", "build", "mri-train"], env=os.environ | {"MRI_ENV": "cpu"}, check=True)
    return folder / "build/bin/mri-train"


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        *(
            ["--encoder", name, "--weights", "none", "--size", 70, "--lr", 1e-6]
            for name in ("alexnet", "resnet18", "resnet34", "resnet50", "resnet3d", "dinov2")
        ),
        [*SMALL, "--pooling", "mean", "--spatial-pooling", "mean", "--batching", "padded"],
        [*SMALL, "--task", "grade", "--folds", 2, "--ema", 0.9],
    ],
    ids=lambda options: "-".join(map(str, options[1:4])),
)
def test_any_run_of_the_released_program(mri, released_program, options, tmp_path):
    write_study(tmp_path / "then/data")
    store(
        lambda *words: mri(*words, program=released_program, cwd=tmp_path / "then"), tmp_path / "then", "run", options
    )
    check_run(mri, tmp_path / "then", "run", tmp_path)
