"""Every option is obeyed, or refused or warned of by name."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from manual import help_of
from runs import QUICK, column, config, metrics, table, write_table
from safetensors import safe_open
from safetensors.numpy import load_file
from study import write_study

# By design these change where or how fast the work is done, and never a result beyond rounding.
CHANGE_NO_RESULT = {
    *("--help", "--device", "--threads", "--workers", "--storage", "--cache", "--checkpoint-minutes"),
    *("--fuse-layers", "--fuse-pooling", "--round-packs", "--cuda-graph"),
}
# Tests of their own show what these do.
COMMANDS = {
    "--out",
    "--config",
    "--resume",
    "--profile",
    "--explain",
    "--dicom",
    "--slice-scores",
    "--features",
    "--masks",
}
# For each option, a value, and after it any other options that the run with and the run without both get.
OF_LAYOUT = {
    "--skip-bad": ["1", "--path-column", "broken"],
    "--select": ["volume=2"],
    "--positive": ["torn"],
    "--negative": ["torn"],
    "--unknown": ["torn"],
    "--by": ["site"],
    "--encoding": ["utf-16le"],
    "--sheet": ["Second"],
    "--id-column": ["accession"],
    "--path-column": ["other"],
    "--patient-column": ["accession"],
    "--split-column": ["later"],
    "--path-pattern": ["scans/{id}b.nii"],
    "--series-table": ["series.csv"],
    "--series-column": ["kind"],
    "--repeated-series": ["first"],
    "--threshold": ["0.123"],
    "--sensitivity": ["0"],
    "--specificity": ["0"],
    "--min-component": ["50"],
    "--times": ["3"],
    "--largest-piece": ["liver"],
    "--mirror": ["1"],
    "--surface-tolerance": ["5"],
    "--crop-to": ["nowhere"],
    "--regions": ["all=1"],
    "--labels": ["nowhere.csv"],
    "--join": ["id=accession"],
}
OF_FIT = OF_LAYOUT | {
    "--rare-classes": ["0"],
    "--preset": ["strong"],
    "--minutes": ["1"],
    "--report": ["1"],
    "--with-masks": ["1"],
    "--mask-series": ["a"],
    "--mask-classes": ["2"],
    "--intensity": ["zscore"],
    "--widths": ["8,8"],
    "--reach": ["2"],
    "--cascade": ["2"],
    "--register": ["1"],
    "--n4": ["1"],
    "--unet-norm": ["batch"],
    "--optimizer": ["muon"],
    "--head": ["ridge"],
    "--ridge-encoder": ["small"],
    "--test-flip": ["1"],
    "--layer-decay": ["0.5"],
    "--dropout": ["0.5"],
    "--drop-path": ["0.5"],
    "--mirror-left": ["1"],
    "--random-gamma": ["0.5"],
    "--bias-field": ["0.5"],
    "--noise": ["0.3"],
    "--blur": ["3"],
    "--low-resolution": ["0.8"],
    "--warp": ["0.1"],
    "--tilt": ["30"],
    "--members": ["2"],
    "--task": ["cyst"],
    "--ordinal": ["stage"],
    "--regress": ["stage"],
    "--survival": ["stage,cyst"],
    "--covariates": ["stage"],
    "--categories": ["stage:1,2,3"],
    "--slice-labels": ["slices.csv"],
    "--series": ["b"],
    "--classes": ["2"],
    "--segment": ["1"],
    "--folds": ["2"],
    "--size": ["24"],
    "--spacing": ["0.5"],
    "--fit": ["crop"],
    "--slice-axis": ["0"],
    "--slice-plane": ["coronal"],
    "--encoder": ["resnet3d"],
    "--adjacent": ["1"],
    "--pooling": ["mean"],
    "--spatial-pooling": ["mean", "--size", "32"],
    "--weights": ["pretrained"],
    "--norm": ["frozen"],
    "--freeze-encoder": ["1"],
    "--batching": ["padded"],
    "--batch-size": ["2"],
    "--slice-budget": ["11"],
    "--epochs": ["1"],
    "--lr": ["0.05"],
    "--encoder-lr": ["0.05"],
    "--lr-scheduler": ["constant"],
    "--gamma": ["0.1", "--lr-scheduler", "step", "--lr-step", "1"],
    "--lr-step": ["1", "--lr-scheduler", "step"],
    "--warmup": ["2"],
    "--weight-decay": ["1"],
    "--clip-norm": ["1e-9"],
    "--ema": ["0.9"],
    "--patience": ["1", "--lr", "0", "--norm", "frozen", "--epochs", "4"],
    "--keep": ["best", "--lr", "0", "--norm", "frozen"],
    "--balance-classes": ["0"],
    "--accumulate": ["2"],
    "--seed": ["1"],
    "--augment": ["0"],
    "--rotation": ["40"],
    "--shift": ["0.3"],
    "--scale": ["0.3"],
    "--move-share": ["0.5"],
    "--contrast": ["0.5"],
    "--flip": ["vertical"],
    "--train-slices": ["2"],
    "--drop-series": ["0.5"],
    "--precision": ["bf16"],
    "--memory": ["0.001", "--size", "128"],
}
COMMON = ["--size=16", "--epochs=2", "--batch-size=4", "--precision=fp32", "--threads=1", "--report=0"]
BASE = [*COMMON, "--task", "tear"]
LABELS = [*BASE, "--encoder", "small"]
BLEND = [*LABELS, "--ridge-encoder", "same", "--members", "2"]
MASKS = [*COMMON, "--segment", "--series", "a", "--lr", "0.02"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    file = write_study(tmp_path_factory.mktemp("options") / "data")
    rows = [
        row
        | {"accession": f"A{row['id']}", "site": "ab"[exam % 2], "later": "valid" if exam < 6 else "train"}
        | {"stage": 1 + exam % 3}
        | {"other_a": row["path_b"], "other_b": row["path_a"], "word": "torn" if exam == 12 else row["tear"]}
        | {"broken_a": row["path_a"] if exam else "gone.nii", "broken_b": row["path_b"]}
        for exam, row in enumerate(table(file))
    ]
    swapped = [{"id": row["id"], "series": name, "path": row[f"other_{name}"]} for row in rows for name in "ab"]
    write_table(file.with_name("series.csv"), swapped)
    marks = [{"id": row["id"], "series": "a", "slice": index, "tear": index} for row in rows for index in (0, 1)]
    write_table(file.with_name("slices.csv"), marks)
    return write_table(file, rows)


def options_of(mri, command):
    return set(re.findall(r"^ {2,10}(?:-\w, +)?(--[\w-]+)", mri(command, help_of(command)).stdout, re.MULTILINE)) - {
        "--help-all"
    }


def result_in(file):
    if file.suffix != ".safetensors":
        return file.read_bytes()
    # Weights also record the options, which is no effect.
    with safe_open(file, "np") as opened:
        return [opened.metadata().get(key) for key in ("calibration", "epoch")], [
            tensor.tobytes() for _, tensor in sorted(load_file(file).items())
        ]


def ignored_in_silence(mri, command, values, folder):
    def attempt(words):
        out = folder / f"{abs(hash(words))}/out"
        done = subprocess.run(
            [mri.program, *command, *words, "--out", out],
            capture_output=True,
            text=True,
            cwd=next(word for word in command if str(word).endswith(".csv")).parent,
            env=os.environ | {"XDG_CACHE_HOME": str(mri.cache)},
        )
        assert done.returncode in (0, 1), done.stderr
        kept = (
            "out",
            "predictions.csv",
            "best.safetensors",
            "last.safetensors",
            "report.html",
            "splits.csv",
            "masks.csv",
            "0.nii.gz",
        )
        files = {file.name: result_in(file) for file in out.parent.rglob("*") if file.name in kept and file.is_file()}
        return files, done.returncode, done.stderr

    pairs = {flag: (tuple(both), (*both, f"{flag}={value}")) for flag, (value, *both) in values.items()}
    runs = sorted({words for pair in pairs.values() for words in pair})
    with ThreadPoolExecutor(2) as pool:
        results = dict(zip(runs, pool.map(attempt, runs), strict=True))
    assert results[()][1] == 0, results[()][2]

    def is_heeded(flag, without, given):
        files, status, said = given
        if status == 1:
            return re.search(rf"^error:.*{flag}(?![\w-])", said, re.MULTILINE | re.DOTALL)
        return (files, status) != without[:2] or re.search(rf"^warning:.*{flag}(?![\w-])", said, re.MULTILINE)

    unheeded = {flag: pair[1] for flag, pair in pairs.items() if not is_heeded(flag, *map(results.get, pair))}
    return {flag: results[words][2].partition("error:")[2] for flag, words in unheeded.items()}


@pytest.mark.long
@pytest.mark.parametrize(
    "base",
    [
        LABELS,
        pytest.param(MASKS, marks=pytest.mark.slow),
        pytest.param([*LABELS, "--freeze-encoder", "--augment", "0"], marks=pytest.mark.slow),
        pytest.param([*BLEND, "--head", "blend"], marks=pytest.mark.slow),
        pytest.param([*BLEND, "--preset", "auto"], marks=pytest.mark.slow),
        pytest.param([*BASE, "--with-masks", "--series", "a", "--lr", "0.02"], marks=pytest.mark.slow),
    ],
    ids=["labels", "masks", "features", "blend", "auto", "with masks"],
)
def test_each_option_of_fit_changes_a_result_or_is_named(mri, data, base, tmp_path):
    assert options_of(mri, "fit") == {*OF_FIT, *CHANGE_NO_RESULT, *COMMANDS} - {
        "--explain",
        "--dicom",
        "--slice-scores",
        "--features",
        "--masks",
    }
    values = OF_FIT | {flag: [OF_FIT[flag][0], "--task", "word"] for flag in ("--positive", "--negative", "--unknown")}
    values = {
        flag: words
        for flag, words in values.items()
        if flag not in base or flag not in ("--segment", "--with-masks", "--freeze-encoder", "--augment")
    }
    if "auto" in base:
        values |= {"--adjacent": ["0"], "--move-share": ["0.2"]}
    if "--ridge-encoder" in base:
        values |= {"--ridge-encoder": ["resnet3d"], "--members": ["3"]}
    if "--segment" in base or "--with-masks" in base:
        values["--optimizer"] = ["adamw"]
    if "--freeze-encoder" in base:
        values["--norm"] = ["live"]
        del values["--memory"]  # A limit, which steps on features stay far below.
    assert ignored_in_silence(mri, ["fit", data, *base], values, tmp_path) == {}


@pytest.mark.long
@pytest.mark.parametrize(
    "base",
    [[*LABELS, "--task", "word", "--unknown", "torn"], pytest.param(MASKS, marks=pytest.mark.slow)],
    ids=["labels", "masks"],
)
def test_each_option_of_predict_changes_a_result_or_is_named(mri, data, base, tmp_path):
    mri("fit", data, *base, "--out", tmp_path / "run")
    values = OF_LAYOUT | {"--split": ["valid"], "--precision": ["bf16"], "--unknown": ["1"]}
    values |= {"--covariate-values": ["age=1"], "--probabilities": ["1"], "--memory": ["0.001", "--batch-size", "99"]}
    values["--split-column"] = ["later", "--split", "valid"]
    # An exam's prediction does not depend on its batch.
    batching = {"--batching", "--batch-size", "--slice-budget"}
    assert options_of(mri, "predict") == {*values, *batching, *CHANGE_NO_RESULT, *COMMANDS} - {
        "--checkpoint-minutes",
        "--cuda-graph",
        "--resume",
        "--profile",
    }
    command = ["predict", tmp_path / "run", data, "--precision", "fp32", "--threads", "1"]
    assert ignored_in_silence(mri, command, values, tmp_path) == {}


@pytest.mark.parametrize(
    ("base", "ignored"),
    [
        (
            MASKS,
            {"--encoder-lr": 0.1, "--task": "tear", "--pooling": "max", "--balance-classes": 0, "--drop-series": 0.1},
        ),
        (
            [*LABELS, "--batching", "padded", "--series", "a"],
            {"--min-component": 5, "--slice-budget": 9, "--gamma": 0.1, "--drop-series": 0.1},
        ),
        ([*LABELS, "--encoder", "resnet3d", "--augment", 0], {"--train-slices": 2, "--rotation": 5}),
        ([*COMMON, "--preset", "strong", "--segment", "--series", "a"], {}),
    ],
)
def test_only_the_ignored_options_are_warned_of(mri, data, base, ignored, tmp_path):
    said = mri(
        "fit", data, *base, *(f"{flag}={value}" for flag, value in ignored.items()), "--out", tmp_path / "run"
    ).stderr
    assert set(re.findall(r"^warning: (--[\w-]+)", said, re.MULTILINE)) == set(ignored)


@pytest.mark.long
def test_resuming_keeps_the_epochs_and_patience_can_rise(mri, data, tmp_path):
    options = ["fit", data, *QUICK, "--task", "tear", "--report", 0, "--resume", "--out"]
    mri(*options, tmp_path / "short", "--epochs", 2)
    assert "finished already" in mri(*options, tmp_path / "short").stderr and len(metrics(tmp_path / "short")) == 2

    stalled = [*options, tmp_path / "stalled", "--lr", 0, "--norm", "frozen"]
    mri(*stalled, "--patience", 1, "--epochs", 9)
    assert "A higher --patience" in mri(*stalled, "--patience", 1).stderr
    assert "Raise --patience" in mri(*stalled, "--patience", 1, "--epochs", 20, status=1).stderr
    assert len(metrics(tmp_path / "stalled")) == 2
    mri(*stalled, "--patience", 3)
    assert len(metrics(tmp_path / "stalled")) == 4 and config(tmp_path / "stalled")["patience"] == 3


@pytest.mark.long
def test_a_run_serves_as_weights_and_its_rates_follow_lr(mri, data, tmp_path):
    (tmp_path / "runs").mkdir()
    mri("fit", data, *LABELS, "--out", tmp_path / "runs/first")
    mri("fit", data, *BASE, "--weights", "runs/first", "--encoder-lr", 0.02, "--out", "second", cwd=tmp_path)
    second = config(tmp_path / "second")
    assert (second["weights"], second["encoder"]) == (str(tmp_path / "runs/first/best.safetensors"), "small")
    said = mri(
        "fit", data, "--config", tmp_path / "second/config.toml", "--lr", 0.5, "--out", tmp_path / "third"
    ).stderr
    assert "keeps the config's rate of 0.02" in said

    # As a pretrained ResNet's run records its default rates.
    (tmp_path / "resnet.toml").write_text('encoder = "resnet18"\nweights = "none"\nlr = 0.001\nencoder-lr = 0.0001\n')
    fourth = ["fit", data, *BASE, "--config", tmp_path / "resnet.toml", "--lr", 0.01, "--out", tmp_path / "fourth"]
    for epochs in (1, 2):
        assert "learning rate 0.01\n" in mri(*fourth, "--resume", "--epochs", epochs).stderr


def test_predict_obeys_a_flag_that_equals_its_default(mri, data, tmp_path):
    mri("fit", data, *LABELS, "--path-column", "broken", "--skip-bad", "--out", tmp_path / "run")
    predict = ["predict", tmp_path / "run", data, "--out", tmp_path / "new.csv"]
    mri(*predict)
    assert "gone.nii" in mri(*predict, "--skip-bad=0", status=1).stderr


@pytest.mark.long
def test_folds_predict_without_their_table_and_one_fold_knows_its_own_exams(mri, data, tmp_path):
    run = tmp_path / "run"
    mri("fit", data, *LABELS, "--folds", 2, "--out", run)
    held_out = {row["id"] for row in table(run / "fold-1/predictions.csv")}
    mri("predict", run / "fold-1", data, "--out", tmp_path / "fold.csv")
    assert all(("trained-on" in row["caveats"]) != (row["id"] in held_out) for row in table(tmp_path / "fold.csv"))
    assert (
        "a model for each fold"
        in mri("fit", data, *BASE, "--weights", run, "--out", tmp_path / "next", status=1).stderr
    )

    mri("predict", run, data, "--out", tmp_path / "with.csv")
    shutil.move(run / "predictions.csv", tmp_path)
    mri("predict", run, data, "--out", tmp_path / "without.csv")
    for name in ("tear_prob", "tear_threshold"):
        assert column(tmp_path / "without.csv", name) == pytest.approx(column(tmp_path / "with.csv", name))
