"""Several processes under mpirun, on this machine alone."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from runs import QUICK, column, config, metrics
from safetensors.numpy import load_file
from test_resume import wait_for

FROZEN = [*QUICK, "--norm", "frozen", "--lr", 1e-3, "--threads", 1, "--report", 0, "--resume"]


@pytest.fixture(scope="module")
def mpirun(mri):
    """The launcher of the environment that the program was built in, and its options for two ranks."""
    cache = dict(
        line.split("=", 1)
        for line in (mri.program.parents[1] / "CMakeCache.txt").read_text().splitlines()
        if "=" in line
    )
    launcher = Path(cache["MRI_mpi_LIBRARY:FILEPATH"]).parents[1] / "bin/mpirun"
    return launcher, [
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "btl",
        "self,sm",
        "--mca",
        "pml",
        "ob1",
        "-n",
        2,
        mri.program,
    ]


def ranks_of(process):
    children = [
        int(pid) for file in Path(f"/proc/{process.pid}/task").glob("*/children") for pid in file.read_text().split()
    ]
    assert len(children) == 2
    return children


def assert_alike(run, expected):
    ours, theirs = (load_file(folder / "last.safetensors") for folder in (run, expected))
    assert max(np.abs(ours[name] - theirs[name]).max() for name in theirs) < 1e-4
    assert column(run / "predictions.csv", "lesion_logit") == pytest.approx(
        column(expected / "predictions.csv", "lesion_logit"), abs=1e-4
    )
    for name in ("epoch", "train_loss", "valid_loss"):
        assert [line[name] for line in metrics(run)] == pytest.approx(
            [line[name] for line in metrics(expected)], abs=1e-4
        )


@pytest.mark.parametrize(
    ("each", "whole"),
    [
        (["--batch-size", 3], ["--batch-size", 3, "--accumulate", 2]),
        # 22 exams in five packs, and 9 in two.
        (["--batching", "padded", "--batch-size", 5], ["--batching", "padded", "--batch-size", 10]),
        (["--batch-size", 30], ["--batch-size", 30, "--accumulate", 2]),
    ],
    ids=["packed", "an empty last step", "a rank that never has a pack"],
)
def test_two_ranks_match_one_process(mri, mpirun, tiny, tmp_path, each, whole):
    done = mri(*mpirun[1], "fit", tiny, *FROZEN, *each, "--epochs", 3, "--out", tmp_path / "two", program=mpirun[0])
    assert done.stdout.count("To predict") == done.stderr.count("Epoch 3/3") == 1
    mri("fit", tiny, *FROZEN, *whole, "--epochs", 3, "--out", tmp_path / "one")
    assert_alike(tmp_path / "two", tmp_path / "one")


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core is all there is")
def test_binding_to_one_core_is_warned_of(mri, mpirun, tiny, tmp_path):
    for binding, warns in (("hwthread", True), ("none", False)):
        command = ["--bind-to", binding, *mpirun[1], "fit", tiny, *FROZEN, "--epochs", 1, "--out", tmp_path / binding]
        assert ("--bind-to none" in mri(*command, program=mpirun[0]).stderr) == warns


def test_a_signal_to_mpirun_stops_and_saves(mri, mpirun, tiny, tmp_path):
    options = [*mpirun[1], "fit", tiny, *FROZEN, "--epochs", 100_000, "--out", tmp_path / "run"]
    with mri.start(*options, program=mpirun[0]) as process:
        wait_for(process, "Epoch 1/")
        process.send_signal(signal.SIGUSR1)
        assert "--resume goes on" in process.communicate(timeout=60)[1]


@pytest.mark.long
def test_a_signal_to_one_rank_stops_both_and_one_process_resumes(mri, mpirun, tiny, tmp_path):
    options = ["fit", tiny, *FROZEN, "--batch-size", 1, "--epochs", 15]
    with mri.start(*mpirun[1], *options, "--out", tmp_path / "run", program=mpirun[0]) as process:
        wait_for(process, "Epoch 1/")
        os.kill(ranks_of(process)[1], signal.SIGUSR1)
        assert "--resume goes on" in process.stderr.read()
    shutil.copytree(tmp_path / "run", tmp_path / "again")
    assert "Resuming" in mri(*options, "--out", tmp_path / "run").stderr
    assert config(tmp_path / "run")["accumulate"] == 2
    mri(*mpirun[1], *options, "--out", tmp_path / "again", program=mpirun[0])
    mri(*options, "--accumulate", 2, "--out", tmp_path / "one")
    assert_alike(tmp_path / "run", tmp_path / "one")
    assert_alike(tmp_path / "again", tmp_path / "one")


def test_live_statistics_and_folds_are_shared(mri, mpirun, tiny, tmp_path):
    """Half the validation is done by the rank that writes no weights, so its model must be the same."""
    mri(
        *mpirun[1],
        "fit",
        tiny,
        *QUICK,
        "--batch-size",
        2,
        "--ema",
        0.9,
        "--folds",
        2,
        "--epochs",
        2,
        "--out",
        tmp_path / "run",
        program=mpirun[0],
    )
    mri("predict", tmp_path / "run/fold-1", tiny, "--precision", "fp32", "--out", tmp_path / "all.csv")
    everyone = np.array(column(tmp_path / "all.csv", "lesion_logit"))
    held_out = np.flatnonzero(np.array(column(tmp_path / "run/predictions.csv", "fold")) == 1)
    assert column(tmp_path / "run/fold-1/predictions.csv", "lesion_logit") == pytest.approx(
        everyone[held_out], abs=1e-5
    )


def test_a_dead_or_failing_rank_ends_the_job(mri, mpirun, tiny, tmp_path):
    options = [*mpirun[1], "fit", tiny, *FROZEN, "--epochs", 100_000, "--out", tmp_path / "run"]
    with mri.start(*options, program=mpirun[0]) as process:
        wait_for(process, "Epoch 1/")
        os.kill(ranks_of(process)[1], signal.SIGKILL)
        process.communicate(timeout=60)
    assert process.returncode != 0
    # Only the rank that writes meets this.
    (tmp_path / "run/metrics.jsonl").unlink()
    (tmp_path / "run/metrics.jsonl").mkdir()
    assert "metrics.jsonl" in mri(*options, program=mpirun[0], status=1).stderr
