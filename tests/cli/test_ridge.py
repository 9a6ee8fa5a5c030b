"""--head ridge against scikit-learn, the pooling that keeps place, blends, small runs, and export."""

import json
import re
import shutil
import signal

import nibabel
import numpy as np
import pytest
import torch
from runs import QUICK, column, config, figures, metrics, table, write_table
from safetensors import safe_open
from safetensors.numpy import load_file
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from torch.nn.functional import adaptive_avg_pool3d

RIDGE = [*QUICK, "--preset", "quick", "--threads", 1]
EXAMS = 90


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A bright box on one side, early or late in the stack, and of some depth. Patients have one or two exams."""
    folder, generator, rows = tmp_path_factory.mktemp("ridge"), np.random.default_rng(0), []
    for exam in range(EXAMS):
        stack = generator.normal(100, 20, (generator.integers(10, 15), 32, 32))
        side, late, slices = generator.integers(0, 2), generator.integers(0, 2), generator.integers(1, 5)
        stack[:, :2] = 250  # which holds the scaling still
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


def by_scikit_learn(inputs, rows):
    """The validation exams' `late`, with the strength chosen by leaving patients out."""
    known = [exam for exam in range(66) if rows[exam]["late"]]
    truth, patients = (np.array([rows[exam][name] for exam in known]) for name in ("late", "patient"))
    truth, deviation = truth.astype(float), inputs[known].std(0)
    scaled = (inputs - inputs[known].mean(0)) / (deviation + 0.1 * deviation.mean())
    scaled /= np.sqrt(scaled[known].var(0).sum())

    def error(strength):
        held_out = cross_val_predict(Ridge(strength), scaled[known], truth, groups=patients, cv=LeaveOneGroupOut())
        return np.sum((held_out - truth) ** 2)

    return Ridge(min(np.logspace(-3, 2, 11), key=error)).fit(scaled[known], truth).predict(scaled[66:])


@pytest.mark.long
def test_the_head_and_the_reports_simple_models_are_scikit_learns_ridge(mri, data, tmp_path):
    run, rows = tmp_path / "run", table(data)
    options = ["--task", "late", "--pooling", "mean", "--spatial-pooling", "max", "--intensity", "0,400"]
    mri("fit", data, *RIDGE, *options, "--cache", tmp_path / "cache", "--out", run)
    scans = [np.load(data.parent / row["path"]) for row in rows]
    features = load_file(next((tmp_path / "cache").glob("*.features")))["features"].astype(float)
    stacks = np.split(features, np.cumsum([len(scan) for scan in scans])[:-1])
    for file, inputs in {
        "predictions.csv": [own.mean(0) for own in stacks],
        "baselines/ridge-on-features.csv": [[own.mean(0), own.max(0)] for own in stacks],
        "baselines/ridge-on-pixels.csv": [
            adaptive_avg_pool3d(torch.from_numpy(scan)[None], 16).numpy() for scan in scans
        ],
    }.items():
        expected = by_scikit_learn(np.array(inputs, float).reshape(EXAMS, -1), rows)
        assert np.corrcoef(column(run / file, "late_logit"), expected)[0, 1] > 1 - 1e-5, file
    shown = {row["Simple model"]: float(row["Its figure"]) for row in table(run / "tables/simple-models.csv")}
    pixels = figures(mri, "score", run / "baselines/ridge-on-pixels.csv")["labels"]["late"]["auc"]
    assert len(shown) == 2 and shown["Ridge on pixels"] == pytest.approx(pixels, abs=1e-3)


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


def test_a_ridge_has_no_epochs_rates_or_learning_plots(folds):
    assert not {"epochs", "lr", "weight-decay"} & set(config(folds)) and not metrics(folds)
    assert not list(folds.glob("plots/*loss*")) and not re.search("(?i)epoch", (folds / "report.html").read_text())


@pytest.mark.long
def test_its_config_repeats_it_and_steps_are_warned_of(mri, data, folds, tmp_path):
    said = mri("fit", data, "--config", folds / "config.toml", "--report", 0, "--out", tmp_path / "again").stderr
    assert "no effect" not in said
    assert (tmp_path / "again/predictions.csv").read_text() == (folds / "predictions.csv").read_text()
    options = ["fit", data, *RIDGE, "--task", "side", "--epochs", 2, "--report", 0]
    assert "--epochs has no effect" in mri(*options, "--out", tmp_path / "ridge").stderr
    assert "finished already" in mri(*options, "--resume", "--out", tmp_path / "ridge").stderr
    mri(*options, "--pooling", "attention", "--out", tmp_path / "steps")
    assert (config(tmp_path / "steps")["head"], config(tmp_path / "steps")["epochs"]) == ("trained", 2)


@pytest.mark.long
def test_folds_share_one_encoder_which_resuming_restores(mri, data, folds, tmp_path):
    run = shutil.copytree(folds, tmp_path / "run")
    holders = [file.name for file in run.rglob("*.safetensors") if any("encoder." in name for name in load_file(file))]
    assert holders == ["encoder.safetensors"]
    (run / "encoder.safetensors").unlink()
    assert "needs its run's encoder" in mri("evaluate", run, data, status=1).stderr
    mri("fit", data, "--config", run / "config.toml", "--resume", "--out", run)
    assert (run / "encoder.safetensors").read_bytes() == (folds / "encoder.safetensors").read_bytes()


@pytest.mark.long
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


@pytest.mark.long
def test_a_difference_between_series_is_learned_beneath_larger_ones_between_exams(mri, tmp_path):
    generator, rows = np.random.default_rng(1), []
    for exam in range(50):
        stack = gaussian_filter(generator.normal(100, 300, (4, 32, 32)), (0, 2, 2))
        row, left = generator.integers(0, 26, 2)
        np.save(tmp_path / f"{exam}a.npy", stack)
        stack[2, row : row + 6, left : left + 6] += 10 if exam % 2 else -10
        np.save(tmp_path / f"{exam}b.npy", stack)
        rows.append({"id": exam, "path_a": f"{exam}a.npy", "path_b": f"{exam}b.npy", "y": exam % 2})
    data = write_table(tmp_path / "exams.csv", rows)
    mri("fit", data, *RIDGE, "--intensity", "-100,300", "--folds", 2, "--report", 0, "--out", tmp_path / "run")
    assert figures(mri, "score", tmp_path / "run/predictions.csv")["labels"]["y"]["auc"] > 0.95


AUTO = [*QUICK, "--threads", 1, "--preset", "auto", "--ridge-encoder", "small", "--test-flip"]
BLEND = [*AUTO, "--task", "side,corner", "--regress", "slices", "--covariates", "age", "--epochs", 4, "--members", 2]


@pytest.fixture(scope="module")
def blend(mri, data):
    said = mri("fit", data, *BLEND, "--out", data.parent / "blend").stderr
    assert "No flips" in said and "no effect" not in said
    return data.parent / "blend"


@pytest.mark.long
def test_a_blend_predicts_from_its_export_what_it_validated(mri, data, blend, tmp_path):
    scores = figures(mri, "score", blend / "predictions.csv")["labels"]
    assert scores["side"]["auc"] > 0.95 and scores["slices"]["r2"] > 0.8
    assert load_file(blend / "best.safetensors")["weight"][1].max() > 0
    candidates = json.loads((blend / "run.json").read_text())["candidates"]
    assert [own["name"] for own in candidates] == ["ridge", "network"] and candidates[0]["score"] > 0.9
    assert sum(own["weight"] for own in candidates) == pytest.approx(1, abs=1e-4)
    assert [
        [row["Candidate"], *map(float, list(row.values())[1:])] for row in table(blend / "tables/candidates.csv")
    ] == [pytest.approx([own[key] for key in ("name", "seconds", "score", "weight")], abs=0.051) for own in candidates]
    assert "2 such networks" in (blend / "report.html").read_text() and not list(blend.glob("network-*/*.safetensors"))
    mri("export", blend, "--out", tmp_path / "model.safetensors")
    few = write_table(data.with_name("few.csv"), table(data)[66:69])
    options = ["--precision", "fp32", "--threads", 1, "--explain", tmp_path / "why"]
    mri("predict", tmp_path / "model.safetensors", few, *options, "--out", tmp_path / "new.csv")
    for name in ("side_logit", "slices_value"):
        validated = column(blend / "predictions.csv", name)[:3]
        assert column(tmp_path / "new.csv", name) == pytest.approx(validated, abs=1e-3)
    assert nibabel.load(tmp_path / "why/exams/exam66/side.nii.gz").get_fdata().max() > 0.5


@pytest.mark.long
def test_a_blend_has_a_report_where_only_some_folds_trained_all_networks(mri, data, tmp_path):
    run = tmp_path / "run"
    mri("fit", data, *AUTO, "--task", "side", "--epochs", 2, "--members", 2, "--folds", 2, "--report", 0, "--out", run)
    shutil.rmtree(run / "network-2", ignore_errors=True)
    shutil.copytree(run / "network-1/fold-0", run / "network-2/fold-0")
    mri("report", run)
    assert "2 such networks" in (run / "report.html").read_text()


@pytest.mark.long
def test_nothing_in_a_blend_depends_on_the_validation_exams_targets(mri, data, blend, tmp_path):
    rows = table(data)
    rows[66:] = [
        row | {name: other[name] for name in ("side", "corner", "slices")}
        for row, other in zip(rows[66:], rows, strict=False)
    ]
    other = write_table(data.with_name("other.csv"), rows)
    said = mri("fit", other, "--config", blend / "config.toml", "--report", 0, "--out", tmp_path / "run").stderr
    assert "no effect" not in said
    ours, theirs = (load_file(run / "best.safetensors") for run in (blend, tmp_path / "run"))
    assert all(np.array_equal(tensor, theirs[name]) for name, tensor in ours.items())


@pytest.mark.long
def test_a_blend_that_is_stopped_resumes_to_the_same_result(mri, data, blend, tmp_path):
    command = ["fit", data, *BLEND, "--resume", "--out", tmp_path / "run"]
    with mri.start(*command) as process:
        next(line for line in process.stderr if "Network 1" in line)
        process.send_signal(signal.SIGTERM)
        assert "Stopped" in process.stderr.read()
    mri(*command)
    assert (tmp_path / "run/predictions.csv").read_text() == (blend / "predictions.csv").read_text()
    (tmp_path / "run/best.safetensors").unlink()
    assert "Network" not in mri(*command).stderr and (tmp_path / "run/best.safetensors").exists()
    longer = ["fit", data, "--config", blend / "config.toml", "--epochs", 5, *command[-3:]]
    assert "cannot be extended" in mri(*longer, status=1).stderr


def test_flips_stay_where_sides_tell_nothing(mri, data, tmp_path):
    options = ["--task", "late", "--epochs", 1, "--members", 1, "--report", 0]
    assert "Flips stay" in mri("fit", data, *AUTO, *options, "--out", tmp_path / "run").stderr


@pytest.mark.long
def test_without_time_auto_is_a_ridge_head_on_the_body(mri, tmp_path):
    generator, rows = np.random.default_rng(2), []
    for exam in range(30):
        scan = np.abs(generator.normal(0, 2, (100, 100, 3)))
        scan[30:70, 25:75] += generator.normal(100, 10, (40, 50, 3))
        nibabel.save(nibabel.Nifti1Image(scan.astype(np.float32), np.diag([2, 2, 6, 1.0])), tmp_path / f"{exam}.nii")
        rows.append({"id": exam, "path": f"{exam}.nii", "y": exam % 2})
    data, run = write_table(tmp_path / "exams.csv", rows), tmp_path / "run"
    mri("fit", data, "--preset", "auto", "--minutes", 0.01, "--report", 0, "--out", run)
    chosen = config(run)
    assert (chosen["head"], chosen["encoder"]) == ("ridge", "resnet18") and 100 < chosen["size"] * chosen[
        "spacing"
    ] < 125
    said = mri("fit", data, "--config", run / "config.toml", "--out", tmp_path / "again").stderr
    assert "no effect" not in said and table(tmp_path / "again/predictions.csv") == table(run / "predictions.csv")
