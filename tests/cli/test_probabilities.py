"""Probabilities and calls of classes, cross-fitting without folds, and the floor of numbers."""

import json

import numpy as np
import pytest
from calibrations import blocks_of, calibrated, cross_fitted, youden
from runs import QUICK, column, figures, table, write_columns, write_table
from safetensors import safe_open
from scipy import special
from sklearn import metrics


def class_columns(names, truth, **parts):
    columns = {"id": [f"e{exam}" for exam in range(len(truth))]}
    for k, name in enumerate(names):
        columns |= {f"{name}_true": (truth == k).astype(int)} | {f"{name}_{end}": parts[end][:, k] for end in parts}
    return columns


@pytest.fixture
def classes():
    """Truths, and what goes into a softmax."""
    generator = np.random.default_rng(0)
    truth = generator.choice(3, 90, p=[0.5, 0.3, 0.2])
    return truth, 2 * np.eye(3)[truth] + generator.normal(size=(90, 3)) + 2 * generator.normal(size=(90, 1))


NAMES = ["y_a", "y_b", "y_c"]


@pytest.mark.parametrize("form", ["raw", "logarithms", "log-odds", "declared", "folds", "unnamed"])
def test_the_logits_of_classes_go_through_one_softmax(mri, tmp_path, classes, form):
    truth, logits = classes
    shares, names = special.softmax(logits, 1), ["cat", "dog", "fox"] if form == "unnamed" else NAMES
    given = {"logarithms": np.log(shares), "log-odds": special.logit(shares)}.get(form, logits)
    more = {"declared": {"y_class": np.array(list("abc"))[shares.argmax(1)]}, "folds": {"fold": np.arange(90) % 3}}
    columns = class_columns(names, truth, logit=given) | more.get(form, {})
    result = figures(mri, "score", write_columns(tmp_path / "a.csv", columns))
    for k, name in enumerate(names):
        assert result["labels"][name]["brier"] == pytest.approx(metrics.brier_score_loss(truth == k, shares[:, k]))
        if form != "folds":
            assert result["labels"][name]["auc"] == pytest.approx(metrics.roc_auc_score(truth == k, shares[:, k]))
    assert ("one softmax" in str(result["caveats"])) == (form == "unnamed")
    if form != "unnamed":
        assert result["labels"]["y"]["confusion"] == metrics.confusion_matrix(truth, shares.argmax(1)).tolist()


def test_labels_that_can_go_together_keep_a_sigmoid_each(mri, tmp_path, classes):
    truth, logits = classes
    columns = class_columns(NAMES, truth, logit=logits)
    columns["y_b_true"] = np.arange(90) % 2
    result = figures(mri, "score", write_columns(tmp_path / "a.csv", columns))["labels"]
    assert result["y_a"]["brier"] == pytest.approx(metrics.brier_score_loss(truth == 0, special.expit(logits[:, 0])))


def test_the_figures_of_each_class_are_those_of_the_confusion_matrix(mri, tmp_path, classes):
    truth, shares = classes[0], special.softmax(classes[1], 1)
    file = write_columns(tmp_path / "a.csv", class_columns(NAMES, truth, prob=shares))
    result = figures(mri, "score", file)
    for k, name in enumerate(NAMES):
        own, pair = result["labels"][name], (truth == k, shares.argmax(1) == k)
        assert own["threshold"] is None and own["sensitivity"] == pytest.approx(metrics.recall_score(*pair))
        assert own["specificity"] == pytest.approx(metrics.recall_score(*pair, pos_label=0))
        assert own["ppv"] == pytest.approx(metrics.precision_score(*pair))
    assert result["caveats"] == []
    asked = figures(mri, "score", file, "--sensitivity", "y_c:1")
    assert asked["labels"]["y_c"]["sensitivity"] == 1 > result["labels"]["y_c"]["sensitivity"]
    assert asked["labels"]["y_a"] == result["labels"]["y_a"] and "very exams" in str(asked["caveats"])


@pytest.mark.long
def test_a_table_that_was_calibrated_on_itself_is_cross_fitted(mri, tmp_path, classes):
    truth, logits = classes[0], special.logit(special.softmax(3 * classes[1], 1))
    columns = class_columns(NAMES, truth, logit=logits, prob=calibrated(np.eye(3)[truth], logits)(logits))
    sick = np.arange(90) % 3 // 2
    scores = 3 * (sick + np.random.default_rng(1).normal(size=90))
    own = calibrated(sick, scores)(scores)
    columns |= {"x_true": sick, "x_logit": scores, "x_prob": own, "caveats": ["fitted-calibration"] * 90}
    file = write_columns(tmp_path / "a.csv", columns)
    result = figures(mri, "score", file)
    probabilities, calls = cross_fitted(blocks_of(columns["id"], sick), sick, scores)
    expected = {
        "auc": metrics.roc_auc_score(sick, scores),
        "brier": metrics.brier_score_loss(sick, probabilities),
        "sensitivity": metrics.recall_score(sick, calls),
        "specificity": metrics.recall_score(sick, calls, pos_label=0),
        "threshold": youden(sick, own),
    }
    assert {name: result["labels"]["x"][name] for name in expected} == pytest.approx(expected, abs=1e-5)
    probabilities, calls = cross_fitted(blocks_of(columns["id"], truth), np.eye(3)[truth], logits)
    assert result["labels"]["y"]["confusion"] == metrics.confusion_matrix(truth, calls).tolist()
    brier = metrics.brier_score_loss(truth == 0, probabilities[:, 0])
    assert result["labels"]["y_a"]["brier"] == pytest.approx(brier, abs=1e-5) and result["caveats"] == []

    rows = table(file)
    backwards = figures(mri, "score", write_table(tmp_path / "b.csv", rows[::-1]))["labels"]["x"]
    assert backwards == pytest.approx(result["labels"]["x"])
    # A patient's other exams must not calibrate one, so with a single patient nothing can.
    alone = figures(mri, "score", write_table(tmp_path / "c.csv", [row | {"patient": "p"} for row in rows]))["labels"]
    assert alone["x"]["brier"] == pytest.approx(metrics.brier_score_loss(sick, special.expit(scores)))
    assert alone["x"]["sensitivity"] is None
    bare = [{name: cell for name, cell in row.items() if name != "x_logit"} for row in rows]
    assert "calibrated on these very exams" in mri("score", write_table(tmp_path / "d.csv", bare)).stderr


def test_a_number_that_is_never_negative_in_training_is_never_predicted_so(mri, tmp_path):
    generator, rows = np.random.default_rng(0), []
    for exam in range(60):
        np.save(tmp_path / f"{exam}.npy", generator.integers(0, 255, (2, 16, 16), np.uint8))
        # Test exams lie beyond the training range of the covariate.
        dose = exam % 10 if exam < 55 else -20
        amount = max(0, dose - 2) + generator.random() / 4
        cells = {"dose": dose, "amount": amount, "change": amount - 1, "split": "train" if exam < 40 else "valid"}
        rows.append({"id": exam, "path": f"{exam}.npy"} | cells | ({"split": "test"} if exam >= 55 else {}))
    data, run, new = write_table(tmp_path / "exams.csv", rows), tmp_path / "run", tmp_path / "new.csv"
    options = ["--regress", "amount,change", "--covariates", "dose", "--size", 16, "--epochs", 1, "--report", 0]
    mri("fit", data, *QUICK[:2], *QUICK[4:], *options, "--out", run)
    mri("predict", run, data, "--out", new)
    for file in (run / "predictions.csv", run / "covariates-alone.csv", new):
        value, low, high = (np.array(column(file, f"amount_{end}")) for end in ("value", "low", "high"))
        assert value.min() == 0 and low == pytest.approx(np.maximum(0, 2 * value - high))
        value, low, high = (np.array(column(file, f"change_{end}")) for end in ("value", "low", "high"))
        assert value.min() < -1 and low == pytest.approx(2 * value - high)
    with safe_open(run / "best.safetensors", "np") as opened:
        assert [own[2:] for own in json.loads(opened.metadata()["outcomes"])] == [[0], []]
