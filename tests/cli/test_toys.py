"""A target, an encoder and an aggregator that each come in one file of tests/toys, and in no other."""

import json
from functools import partial

import numpy as np
import pytest
from runs import column, figures, metrics, table, write_table
from safetensors import safe_open
from sklearn.metrics import mean_absolute_error, roc_auc_score

TOYS = ["--encoder", "patches", "--pooling", "rms", "--spatial-pooling", "mean", "--amount", "ml"]
OPTIONS = [*TOYS, "--size", 16, "--precision", "fp32", "--augment", 0, "--batch-size", 4, "--threads", 1]


@pytest.fixture(scope="module")
def toys(mri):
    return partial(mri, program=mri.program.with_name("mri-train-with-toys"))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The amount is 100 plus 10 for each bright row, and unknown for some exams."""
    folder, generator, rows = tmp_path_factory.mktemp("amounts"), np.random.default_rng(0), []
    for exam in range(60):
        bright = int(generator.integers(2, 14))
        stack = generator.integers(0, 40, (2 + exam % 4, 16, 16), np.uint8)
        stack[:, :bright] += 200
        np.save(folder / f"{exam}.npy", stack)
        amount, split = "" if exam % 11 == 10 else 100 + 10 * bright, "valid" if exam % 3 == 0 else "train"
        rows.append({"id": exam, "path": folder / f"{exam}.npy", "split": split, "ml": amount, "big": int(bright > 7)})
    return write_table(folder / "exams.csv", rows)


def error_in(file):
    known = [row for row in table(file) if row["ml_true"]]
    return mean_absolute_error(*([float(row[name]) for row in known] for name in ("ml_true", "ml_guess")))


def metadata_of(file):
    with safe_open(file, "np") as opened:
        return opened.metadata()


@pytest.mark.long
def test_toys_train_save_predict_and_score(mri, toys, data, tmp_path):
    run, new = tmp_path / "run", tmp_path / "new.csv"
    toys("fit", data, *OPTIONS, "--epochs", 12, "--out", run)
    errors = [line["valid_error"]["ml"] for line in metrics(run)]
    # Guessing the middle errs by 30. The lowest error is the best epoch's.
    assert error_in(run / "predictions.csv") == pytest.approx(min(errors)) and min(errors) < 10 < max(errors)
    assert figures(toys, "score", run / "predictions.csv")["labels"]["ml"]["error"] == pytest.approx(min(errors))
    assert figures(toys, "evaluate", run, data, "--split", "valid", "--precision", "fp32")["labels"]["ml"][
        "error"
    ] == pytest.approx(min(errors), abs=1e-3)
    assert (run / "plots/amounts-ml.svg").exists() and "squared error" in (run / "report.html").read_text()
    assert table(run / "tables/outcomes.csv")[0]["Value"] == f"{min(errors):.3f}"

    # The weights alone say what the model is, whatever the registry says by now.
    later = partial(toys, env={"MRI_TOY_LATER_RELEASE": "1"})
    later("predict", run / "best.safetensors", data, "--split", "valid", "--precision", "fp32", "--out", new)
    assert column(new, "ml_guess") == pytest.approx(column(run / "predictions.csv", "ml_guess"), abs=1e-3)
    later("fit", data, "--config", run / "config.toml", "--resume", "--epochs", 13, "--out", run)
    later("fit", data, *OPTIONS, "--epochs", 1, "--out", tmp_path / "later")
    sizes = [
        json.loads(metadata_of(one / "last.safetensors")["model"])["encoder_sizes"] for one in (run, tmp_path / "later")
    ]
    assert sizes == [[16], [32]]
    assert "amount" in mri("predict", run, data, "--out", new, status=1).stderr


def test_a_toy_beside_a_label_takes_its_scale_from_outside_each_fold(toys, data, tmp_path):
    run = tmp_path / "run"
    rows = [row | {"fold": int(row["id"]) % 2} for row in table(data)]
    rows[0]["ml"] = 400
    toys(
        "fit",
        write_table(tmp_path / "exams.csv", rows),
        *OPTIONS,
        "--task",
        "big",
        "--folds",
        2,
        "--epochs",
        12,
        "--out",
        run,
    )
    for fold in (0, 1):
        others = [float(row["ml"]) for row in rows if row["fold"] != fold and row["ml"] != ""]
        stored = json.loads(metadata_of(run / f"fold-{fold}/best.safetensors")["outcomes"])
        assert stored == [[(min(others) + max(others)) / 2, max(others) - min(others)]]
        own = [float(row["ml_guess"]) for row in table(run / "predictions.csv") if row["fold"] == str(fold)]
        assert own == column(run / f"fold-{fold}/predictions.csv", "ml_guess")
    toys("predict", run, data, "--out", tmp_path / "new.csv")
    scores = figures(toys, "score", tmp_path / "new.csv")["labels"]
    assert scores["ml"]["error"] == pytest.approx(error_in(tmp_path / "new.csv")) and scores["ml"]["error"] < 20
    expected = roc_auc_score(*(column(tmp_path / "new.csv", name) for name in ("big_true", "big_prob")))
    assert scores["big"]["auc"] == pytest.approx(expected) and expected > 0.9


def test_a_toy_names_a_bad_cell(toys, data, tmp_path):
    rows = table(data)
    rows[3]["ml"] = "lots"
    said = toys("fit", write_table(tmp_path / "exams.csv", rows), *OPTIONS, "--out", tmp_path / "run", status=1).stderr
    assert 'row 5: exam 3 has "lots" for an amount' in said
