"""The two promises: what a release stored still opens, and what it offered is still there."""

import fcntl
import json
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
from organs import voxels
from released import COMMON, SMALL, STORED, fields_of, interface_of, outputs_of, store
from runs import config, metrics, table
from study import write_study

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "76181f8"
RUNS = [(release, name) for release, runs in STORED.items() for name in runs]
NUMBER = re.compile(r"-?\d+\.\d*(e-?\d+)?")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A folder for each release."""
    folder = tmp_path_factory.mktemp("stored")
    for release in STORED:
        with tarfile.open(ROOT / f"tests/stored_runs/{release}.tar.xz") as archive:
            archive.extractall(folder / release, filter="data")
    return folder


def check_table(new, old):
    assert len(table(new)) == len(table(old))
    for now, then in zip(table(new), table(old), strict=True):
        for name, cell in then.items():
            is_number = NUMBER.fullmatch(cell)
            assert float(now[name]) == pytest.approx(float(cell), abs=1e-4) if is_number else now[name] == cell


def check_predictions(mri, model, folder, name, options, new):
    """`model` gives today what the run `name` in `folder` gave then."""
    masks, maps = folder / f"{name}.masks", sorted(folder.glob(f"{name}.masks/probabilities/*/*"))
    shares = ["--probabilities"] if maps else []
    mri("predict", model, folder / "data/manifest.csv", "--precision", "fp32", *outputs_of(options, new), *shares)
    if "--segment" not in options:
        check_table(f"{new}.csv", folder / f"{name}.csv")
    if not masks.exists():
        return

    def then_and_now(files):
        places = (masks, Path(f"{new}.masks"))
        return (np.concatenate([voxels(place / file).ravel() for file in files]) for place in places)

    then, now = then_and_now([row["mask"] for row in table(masks / "masks.csv")])
    assert np.mean(then == now) > 0.999 and len(set(then)) > 1
    if maps:
        np.testing.assert_allclose(*then_and_now([file.relative_to(masks) for file in maps]), rtol=0, atol=1e-4)


def models_of(run):
    return json.loads((run / "run.json").read_text())["result"]["models"]


def check_run(mri, folder, name, options, tmp_path):
    run, data = shutil.copytree(folder / name, tmp_path / "run"), folder / "data/manifest.csv"
    check_predictions(mri, run, folder, name, options, tmp_path / "new")
    if (export := folder / f"{name}.safetensors").exists():
        check_predictions(mri, export, folder, name, options, tmp_path / "exported")

    (run / "report.html").unlink(missing_ok=True)
    if not (run / "report.json").exists():
        (run / "run.json").write_text((run / "run.json").read_text().replace("/study", str(folder)))
    mri("report", run)
    assert "Methods" in (run / "report.html").read_text()

    def check_losses(lines, expected, keys=("train_loss", "valid_loss")):
        for now, then in zip(lines, expected, strict=True):
            assert fields_of(then) <= fields_of(now)
            assert [now[key] for key in keys] == pytest.approx([then[key] for key in keys], abs=2e-3)

    mri("fit", data, "--config", run / "config.toml", "--report", 0, "--out", tmp_path / "again")
    again = tmp_path / "again"
    assert config(again)["intensity"] == "percentile"
    if config(again)["head"] == "trained":
        # Rounding decides that run's first validation loss: its own release gives 3.01 or 3.07 by the instruction set.
        check_losses(metrics(again), metrics(run), ["train_loss", *(["valid_loss"] if name != "unet" else [])])
        assert [own["kept_epoch"] for own in models_of(again)] == [own["kept_epoch"] for own in models_of(run)]
    # A ridge head is fitted on today's features, by the options that it had.
    free = {"format-version", "report", "threads", "keep", *([] if config(run)["augment"] else ["flip"])}
    # These have no BatchNorm, and an option without effect is written as its default.
    expected = config(run) | ({"norm": "auto"} if {"alexnet", "dinov2"} & set(options) else {})
    shared = config(run).keys() & config(again).keys() - free
    assert {name: config(again)[name] for name in shared} == {name: expected[name] for name in shared}
    # The command that began it goes on with it, whatever the defaults are today.
    assert "finished already" in mri("fit", data, *COMMON, *options, "--resume", "--out", run).stderr
    if (longer := folder / f"{name}.longer.jsonl").exists():
        mri("fit", data, "--config", run / "config.toml", "--resume", "--epochs", 3, "--out", run)
        check_losses(metrics(run), map(json.loads, longer.read_text().splitlines()))


@pytest.mark.long
@pytest.mark.parametrize(("release", "name"), RUNS)
def test_a_stored_run_predicts_reports_repeats_and_resumes(mri, stored, release, name, tmp_path):
    check_run(mri, stored / release, name, STORED[release][name], tmp_path)


def test_stored_folds_predict_without_their_table(mri, stored, tmp_path):
    stored /= "76181f8"
    run = shutil.copytree(stored / "folds-frozen", tmp_path / "run")
    (run / "predictions.csv").unlink()
    said = mri(
        "predict", run, stored / "data/manifest.csv", "--precision", "fp32", "--out", tmp_path / "new.csv"
    ).stderr
    assert "mean of its folds" in said
    check_table(tmp_path / "new.csv", stored / "folds-frozen.csv")


@pytest.mark.long
@pytest.mark.parametrize("release", STORED)
def test_flags_and_fields_are_all_still_there(mri, stored, release):
    now = interface_of(lambda *words: mri(*words, cwd=stored / release).stdout, release)
    then = json.loads((stored / release / "interface.json").read_text())
    assert {"--lr", "-t", "--pooling attention"} < set(then["fit"])
    # The first is a choice that an archive has cut at its hyphen. The others never worked.
    gone = {"--flip left", *(f"--ridge-encoder {name}" for name in ("resunet", "unet", "custom"))}
    then["fit"] = set(then["fit"]) - gone
    assert {name: set(words) - set(now[name]) for name, words in then.items()} == dict.fromkeys(then, set())


@pytest.fixture(scope="module")
def released_program():
    sources = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if sources.returncode:
        pytest.skip(f"this checkout has no commit {RELEASE}")
    folder = ROOT / f"build-{RELEASE}"
    folder.mkdir(exist_ok=True)
    # One build serves all workers and later runs.
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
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
    check_run(mri, tmp_path / "then", "run", options, tmp_path)
