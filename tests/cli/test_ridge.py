"""--head ridge against scikit-learn, the pooling that keeps place, small runs, and export."""

import shutil

import numpy as np
import pytest
from runs import QUICK, column, config, figures, table, write_table
from safetensors import safe_open
from safetensors.numpy import load_file
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

RIDGE = [*QUICK, "--preset", "quick", "--threads", 1]
EXAMS = 90


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A bright box on one side, early or late in the stack, and of some depth. Patients have one or two exams."""
    folder, generator, rows = tmp_path_factory.mktemp("ridge"), np.random.default_rng(0), []
    for exam in range(EXAMS):
        stack = generator.normal(100, 20, (generator.integers(10, 15), 32, 32))
        side, late, slices = generator.integers(0, 2), generator.integers(0, 2), generator.integers(1, 5)
        stack[..., :2] = 250  # which holds the scaling still
        stack[6 * late : 6 * late + slices, 10:20, 4 + 16 * side : 12 + 16 * side] += 90
        np.save(folder / f"{exam}.npy", stack.astype(np.float32))
        row = {
            "id": f"exam{exam}",
            "path": f"{exam}.npy",
            "patient": f"person{exam * 2 // 3}",
            "split": "train" if exam < 66 else "valid",
        }
        labels = {
            "side": side,
            "late": late if exam % 7 else "",
            "slices": slices,
            "grade": slices,
            "corner": "abcd"[2 * side + late],
        }
        months, follow_up = 40 - 8 * slices + exam % 5, 15 + exam * 7 % 50
        rows.append(
            row | labels | {"months": min(months, follow_up), "died": int(months <= follow_up), "age": exam % 11}
        )
    return write_table(folder / "exams.csv", rows)


def test_the_head_is_scikit_learns_ridge_chosen_by_leaving_patients_out(mri, data, tmp_path):
    options = [
        "--task",
        "late",
        "--pooling",
        "mean",
        "--spatial-pooling",
        "max",
        "--cache",
        tmp_path / "cache",
        "--report",
        0,
    ]
    mri("fit", data, *RIDGE, *options, "--out", tmp_path / "run")
    rows, features = table(data), load_file(next((tmp_path / "cache").glob("*.features")))["features"].astype(float)
    ends = np.cumsum([len(np.load(data.parent / row["path"])) for row in rows])
    pooled = np.array([own.mean(0) for own in np.split(features, ends[:-1])])
    known = [exam for exam in range(66) if rows[exam]["late"]]
    truth, patients = (np.array([rows[exam][name] for exam in known]) for name in ("late", "patient"))
    truth, deviation = truth.astype(float), pooled[known].std(0)
    scaled = (pooled - pooled[known].mean(0)) / (deviation + 0.1 * deviation.mean())
    scaled /= np.sqrt(scaled[known].var(0).sum())

    def error(strength):
        return np.sum(
            (cross_val_predict(Ridge(strength), scaled[known], truth, groups=patients, cv=LeaveOneGroupOut()) - truth)
            ** 2
        )

    expected = Ridge(min(np.logspace(-3, 2, 11), key=error)).fit(scaled[known], truth).predict(scaled[66:])
    assert np.corrcoef(column(tmp_path / "run/predictions.csv", "late_logit"), expected)[0, 1] > 1 - 1e-5


@pytest.fixture(scope="module")
def folds(mri, data):
    targets = ["--task", "side,late,corner", "--regress", "slices", "--ordinal", "grade", "--survival", "months,died"]
    mri("fit", data, *RIDGE, *targets, "--covariates", "age", "--folds", 3, "--out", data.parent / "run")
    return data.parent / "run"


def test_side_position_and_amount_are_learned_as_every_kind_of_target(mri, folds):
    scores = figures(mri, "score", folds / "predictions.csv")["labels"]
    assert min(scores["side"]["auc"], scores["late"]["auc"], scores["corner"]["accuracy"]) > 0.95
    assert scores["slices"]["r2"] > 0.8 and scores["grade"]["kappa"] > 0.8 and scores["months"]["concordance"] > 0.8
    assert "ridge regressions" in (folds / "report.html").read_text()


def test_its_config_repeats_it_and_steps_are_warned_of(mri, data, folds, tmp_path):
    said = mri("fit", data, "--config", folds / "config.toml", "--report", 0, "--out", tmp_path / "again").stderr
    assert "no effect" not in said
    assert (tmp_path / "again/predictions.csv").read_text() == (folds / "predictions.csv").read_text()
    options = ["fit", data, *RIDGE, "--task", "side", "--epochs", 2, "--report", 0]
    assert "--epochs has no effect" in mri(*options, "--out", tmp_path / "ridge").stderr
    assert "finished already" in mri(*options, "--resume", "--out", tmp_path / "ridge").stderr
    mri(*options, "--pooling", "attention", "--out", tmp_path / "steps")
    assert (config(tmp_path / "steps")["head"], config(tmp_path / "steps")["epochs"]) == ("trained", 2)


def test_folds_share_one_encoder_which_resuming_restores(mri, data, folds, tmp_path):
    run = shutil.copytree(folds, tmp_path / "run")
    holders = [file.name for file in run.rglob("*.safetensors") if any("encoder." in name for name in load_file(file))]
    assert holders == ["encoder.safetensors"]
    (run / "encoder.safetensors").unlink()
    assert "needs its run's encoder" in mri("evaluate", run, data, status=1).stderr
    mri("fit", data, "--config", run / "config.toml", "--resume", "--out", run)
    assert (run / "encoder.safetensors").read_bytes() == (folds / "encoder.safetensors").read_bytes()


@pytest.mark.parametrize("part", ["", "fold-1"])
def test_an_export_predicts_as_its_run_and_names_no_one(mri, data, folds, part, tmp_path):
    file = tmp_path / "elsewhere/model.safetensors"
    mri("export", folds / part, "--out", file)
    for name, model in (("run", folds / part), ("file", file)):
        mri("predict", model, data, "--precision", "fp32", "--out", tmp_path / f"{name}.csv")
    assert (tmp_path / "file.csv").read_text() == (tmp_path / "run.csv").read_text()
    assert b"exam1" not in file.read_bytes() and b"person" not in file.read_bytes()
    with safe_open(file, "np") as opened:
        assert sum(name.endswith("encoder.conv1.weight") for name in opened.keys()) == 1  # noqa: SIM118
    assert "exists" in mri("export", folds, "--out", file, status=1).stderr
