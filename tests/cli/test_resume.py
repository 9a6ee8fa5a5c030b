"""Kills, signals, full disks and damage, each followed by --resume."""

import json
import random
import resource
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from runs import QUICK, column, config, metrics, rows_of, table, write_table
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

# Everything that has a state, several threads, and a checkpoint after each update.
BUSY = [
    *QUICK,
    "--threads",
    2,
    "--batch-size",
    2,
    "--accumulate",
    2,
    "--ema",
    0.9,
    "--drop-series",
    0.1,
    "--train-slices",
    6,
    "--lr-scheduler",
    "plateau",
    "--lr-step",
    1,
    "--checkpoint-minutes",
    0,
    "--resume",
]


def outcome(run):
    files = {
        file.relative_to(run): file.read_bytes()
        for name in ("predictions.csv", "best.safetensors", "last.safetensors")
        for file in run.rglob(name)
    }
    return files, [
        {name: value for name, value in line.items() if "second" not in name and name != "time"}
        for line in metrics(run)
    ]


def wait_for(process, words):
    for line in process.stderr:
        if words in line:
            return
    pytest.fail(f"the run ended without saying {words!r}")


@pytest.fixture(scope="module")
def finished(mri, tiny, tmp_path_factory):
    run = tmp_path_factory.mktemp("resume") / "run"
    mri("fit", tiny, *BUSY, "--epochs", 12, "--out", run)
    return run


@pytest.mark.long
@pytest.mark.parametrize("kills", [8, pytest.param(50, marks=pytest.mark.slow)])
def test_kills_change_no_byte(mri, phantoms, tmp_path, kills):
    options = ["fit", phantoms, *BUSY, "--folds", 2, "--epochs", kills // 2]
    mri(*options, "--cache", tmp_path / "whole-cache", "--out", tmp_path / "whole")
    seconds = sum(line["epoch_seconds"] for line in metrics(tmp_path / "whole"))
    generator, killed = random.Random(kills), 0
    for attempt in range(kills):
        storage = ["--workers", generator.randint(1, 4), "--storage", generator.choice(["resident", "streamed"])]
        with mri.start(*options, *storage, "--cache", tmp_path / "cache", "--out", tmp_path / "run") as process:
            # The first ones while the cache fills, and the rest in training, which is saving most of the time.
            caching = attempt < kills // 4
            wait_for(process, "Precision" if caching else "Batches")
            time.sleep(generator.uniform(0, 0.1 if caching else 2 * seconds) / kills)
            process.kill()
        killed += process.returncode == -signal.SIGKILL
    mri(*options, "--cache", tmp_path / "cache", "--out", tmp_path / "run")
    assert killed == kills
    assert outcome(tmp_path / "run") == outcome(tmp_path / "whole")
    assert not list((tmp_path / "run").rglob("*.part"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_saves_and_exits(mri, tiny, finished, tmp_path, number):
    options = ["fit", tiny, *BUSY, "--epochs", 12, "--checkpoint-minutes", 10, "--out", tmp_path / "run"]
    with mri.start(*options) as process:
        wait_for(process, "Epoch 1/")
        process.send_signal(number)
        assert "--resume goes on" in process.stderr.read()
    assert process.returncode == 128 + number
    assert "Resuming" in mri(*options).stderr
    assert outcome(tmp_path / "run") == outcome(finished)


@pytest.mark.long
def test_a_finished_run_is_left_alone_or_extended(mri, tiny, finished, tmp_path):
    run = shutil.copytree(finished, tmp_path / "run")
    times = {file: file.stat().st_mtime_ns for file in run.rglob("*")}
    for options in ([*BUSY, "--epochs", 12], ["--config", run / "config.toml", "--resume"]):
        assert "finished already" in mri("fit", tiny, *options, "--out", run).stderr
    assert times == {file: file.stat().st_mtime_ns for file in run.rglob("*")}
    assert "schedule differs" in mri("fit", tiny, *BUSY, "--epochs", 14, "--out", run).stderr
    mri("fit", tiny, *BUSY, "--epochs", 14, "--out", tmp_path / "planned")
    assert outcome(run) == outcome(tmp_path / "planned") and config(run)["epochs"] == 14


def test_changed_options_and_data_are_named(mri, tiny, finished, tmp_path):
    def refusal(data, *options):
        return mri("fit", data, *BUSY, "--epochs", 13, *options, "--out", finished, status=1).stderr

    assert "--seed was 0, and is now 1" in refusal(tiny, "--seed", 1)
    assert "--epochs was 12" in refusal(tiny, "--epochs", 5)
    rows = rows_of(tiny)
    assert "another order" in refusal(write_table(tmp_path / "exams.csv", rows[::-1]))
    np.save(tmp_path / "other.npy", np.random.default_rng(0).integers(0, 255, (3, 32, 32), np.uint8))
    rows[0]["lesion"], rows[1]["path"] = 1 - int(rows[0]["lesion"]), "other.npy"
    said = refusal(write_table(tmp_path / "exams.csv", rows[:-1]))
    for row, words in [(0, "differs in its labels"), (1, "differs in its scans"), (-1, "is gone")]:
        assert f'"{rows[row]["id"]}" {words}' in said


@pytest.mark.long
def test_changed_first_weights_are_refused(mri, tiny, finished, tmp_path):
    first = shutil.copy(finished / "best.safetensors", tmp_path)
    options = ["fit", tiny, *BUSY, "--weights", first, "--freeze-encoder", "--augment", 0, "--out", tmp_path / "run"]
    for epochs in (1, 2):
        mri(*options, "--epochs", epochs)
    save_file({name: np.asarray(tensor + 1) for name, tensor in load_file(first).items()}, first)
    assert "has changed since" in mri(*options, "--epochs", 3, status=1).stderr


@pytest.mark.long
def test_a_damaged_checkpoint_falls_back_and_a_newer_one_is_refused(mri, tiny, finished, tmp_path):
    run, options = shutil.copytree(finished, tmp_path / "run"), ["fit", tiny, *BUSY, "--epochs", 13, "--out"]
    latest = run / "checkpoint.safetensors"
    whole = latest.read_bytes()
    with safe_open(latest, "np") as opened:
        save_file(load_file(latest), latest, opened.metadata() | {"format_version": "2"})
    assert "newer mri-train" in mri(*options, run, status=1).stderr
    latest.write_bytes(whole[:-100] + bytes([whole[-100] ^ 1]) + whole[-99:])
    assert "checkpoint.safetensors is damaged" in mri(*options, run).stderr
    mri(*options, tmp_path / "planned")
    assert outcome(run) == outcome(tmp_path / "planned")
    (run / "run.json").write_text(json.dumps({"format_version": 2}))
    assert "newer mri-train" in mri(*options, run, status=1).stderr


@pytest.mark.long
def test_a_failed_write_names_the_file_and_loses_nothing(mri, tiny, finished, tmp_path):
    run, options = shutil.copytree(finished, tmp_path / "run"), ["fit", tiny, *BUSY, "--epochs", 13, "--out"]
    before = (run / "checkpoint.safetensors").read_bytes()
    said = mri(
        *options, run, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (600_000,) * 2)
    ).stderr
    assert f"Cannot write {run / 'checkpoint.safetensors'}" in said
    assert (run / "checkpoint.safetensors").read_bytes() == before and not list(run.glob(".*.part"))
    mri(*options, run)
    mri(*options, tmp_path / "planned")
    assert outcome(run) == outcome(tmp_path / "planned")


@pytest.mark.long
def test_two_runs_share_a_cache_but_not_a_folder(mri, tiny, finished, tmp_path):
    options = ["fit", tiny, *BUSY, "--epochs", 12, "--cache", tmp_path / "cache", "--out"]
    with mri.start(*options, tmp_path / "a") as first, mri.start(*options, tmp_path / "b") as second:
        wait_for(first, "Epoch 1/")
        first.send_signal(signal.SIGSTOP)
        try:
            assert "Another run is using" in mri(*options, tmp_path / "a", status=1).stderr
        finally:
            first.send_signal(signal.SIGCONT)
        assert (first.wait(), second.wait()) == (0, 0)
    assert outcome(tmp_path / "a") == outcome(tmp_path / "b") == outcome(finished)


def test_a_loss_that_is_not_finite_names_its_step_and_keeps_good_weights(mri, tiny, tmp_path):
    options = ["--lr", 10, "--weight-decay", 100, "--lr-scheduler", "constant", "--batch-size", 1]
    said = mri("fit", tiny, *QUICK, *options, "--out", tmp_path / "run", status=1).stderr
    step, _, exams = said.partition("finite in step ")[2].partition(", with the exams ")
    assert 1 < int(step) < 22 and set(exams.partition(". ")[0].split(", ")) <= {row["id"] for row in table(tiny)}
    assert all(np.isfinite(tensor).all() for tensor in load_file(tmp_path / "run/last.safetensors").values())


def test_a_loader_error_ends_the_run(mri, tiny, tmp_path):
    with mri.start(
        "fit",
        tiny,
        *QUICK,
        "--epochs",
        10_000,
        "--storage",
        "streamed",
        "--cache",
        tmp_path / "cache",
        "--out",
        tmp_path / "run",
    ) as process:
        wait_for(process, "Epoch 1/")
        shutil.rmtree(tmp_path / "cache")
        assert "Cannot map the cache entry" in process.stderr.read()
    assert process.returncode == 1


@pytest.mark.parametrize("version", [1])
def test_a_stored_run_opens_predicts_and_resumes(mri, version, tmp_path):
    """These folders are never made again: they stand for what users have on their disks."""
    folder = shutil.copytree(Path(__file__).parents[1] / f"stored_runs/version-{version}", tmp_path / "stored")
    run, data = folder / "run", folder / "data/manifest.csv"
    mri("predict", run, data, "--split", "valid", "--precision", "fp32", "--out", tmp_path / "new.csv")
    for name in ("lesion_logit", "lesion_prob"):
        assert column(tmp_path / "new.csv", name) == pytest.approx(column(run / "predictions.csv", name), abs=1e-4)
    earlier = metrics(run)
    assert (
        "Resuming in epoch 2, after 1"
        in mri("fit", data, "--config", run / "config.toml", "--resume", "--out", run).stderr
    )
    assert metrics(run)[:1] == earlier
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        assert metrics(run)[1][name] == pytest.approx(expected, abs=1e-3)
    assert (run / "report.html").exists()
