"""Numbers, grades, survival, covariates and slice labels, from a table to predictions and a report."""

import json
import re

import nibabel
import numpy as np
import pytest
from lifelines import KaplanMeierFitter
from runs import column, config, figures, metrics, table, write_table
from safetensors import safe_open
from sklearn.linear_model import LogisticRegression
from test_ranks import mpirun  # noqa: F401

BASE = ["--encoder", "small", "--size", 16, "--precision", "fp32", "--threads", 1, "--spatial-pooling", "mean"]
BRIEF = [*BASE, "--epochs", 1, "--report", 0]
TARGETS = ["--task", "big", "--regress", "ml", "--ordinal", "grade", "--classes", "low,mid,high"]
MIX = [*TARGETS, "--survival", "months,died", "--covariates", "age,sex", "--times", "6,12"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Every target follows the count of bright rows, and `aged` the age alone. Each has unknown cells."""
    folder, generator, rows, slices = tmp_path_factory.mktemp("outcomes"), np.random.default_rng(0), [], []
    for exam in range(120):
        bright, age = int(generator.integers(2, 14)), generator.normal(60, 10)
        row = {"id": f"{exam:03d}", "patient": f"p{exam % 100}", "site": "xy"[exam % 2]}
        for series in "ab":
            voxels = generator.integers(0, 40, (16, 16, 3 + exam % 3), np.uint8)
            if series == "a":
                voxels[:bright] += 200
            else:
                marked = generator.integers(voxels.shape[2])
                voxels[4:12, 4:12, marked] += 200
                slices += [
                    {"id": exam, "series": "b", "slice": index, "spot": int(index == marked)}
                    for index in range(voxels.shape[2])
                ]
            # Half are stored from the head down, so their slices are turned round in preparation.
            affine = np.diag([1, 1, 3 if exam % 2 else -3, 1])
            nibabel.Nifti1Image(voxels, affine).to_filename(folder / f"{exam}{series}.nii")
            row[f"path_{series}"] = folder / f"{exam}{series}.nii"
        time = generator.exponential(12 * np.exp(-0.5 * (bright - 8) - 0.05 * (age - 60)))
        cells = {"big": int(bright > 7), "ml": 1000 + 100 * bright + generator.normal(0, 30), "age": age}
        cells |= {"grade": ["low", "mid", "high"][(bright - 2) // 4], "sex": "FMm"[exam % 3]}
        cells |= {"months": min(time, 30), "died": int(time < 30), "aged": int(age + generator.normal(0, 8) > 60)}
        rows.append(row | {name: "" if exam % 17 == i else cell for i, (name, cell) in enumerate(cells.items())})
    write_table(folder / "slices.csv", slices[: len(slices) // 2])
    write_table(folder / "all-slices.csv", slices)
    return write_table(folder / "exams.csv", rows)


@pytest.fixture(scope="module")
def run(mri, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed") / "run"
    more = ["--slice-labels", data.with_name("slices.csv"), "--folds", 3, "--by", "site", "--augment", 0]
    mri("fit", data, *BASE, *MIX, *more, "--epochs", 12, "--out", folder)
    return folder


def edited(data, folder, row, **cells):
    rows = table(data)
    rows[row] |= cells
    return write_table(folder / "edited.csv", rows)


def test_a_mix_of_targets_is_learned_and_reported(mri, run):
    scored = figures(mri, "score", run / "predictions.csv", "--by", "site")
    labels = scored["labels"]
    assert labels["big"]["auc"] > 0.9 and labels["grade"]["kappa"] > 0.8 and labels["grade"]["ordered"]
    assert labels["ml"]["pearson"] > 0.9 and labels["ml"]["mae"] < 120 and 0.86 <= labels["ml"]["coverage"] <= 0.95
    assert labels["months"]["concordance"] > 0.75 and scored["by"]["site"]["x"]["labels"]["ml"]["pearson"] > 0.9
    for plot in ("predicted-ml", "bland-altman-ml", "kaplan-meier-months"):
        assert (run / f"plots/{plot}.svg").exists()
    page = (run / "report.html").read_text()
    assert "log-rank p" in page and "Confusion matrix of grade" in page
    assert set(re.findall(r"For (\w+), the scans add to", page)) == {"big", "grade", "ml", "months"}


def test_folds_are_stratified_for_each_kind(run):
    rows = [row for row in table(run / "predictions.csv") if row["ml_true"] and row["months_event"]]
    fold, ml, event = (np.array([float(row[name]) for row in rows]) for name in ("fold", "ml_true", "months_event"))
    for members in (ml < np.quantile(ml, 0.25), ml > np.median(ml), event == 0):
        assert np.ptp(np.bincount(fold[members].astype(int))) <= 3


def test_an_interval_comes_from_the_other_patients_of_its_fold(mri, data, run, tmp_path):
    def radius(rows):
        errors = sorted(abs(float(row["ml_value"]) - float(row["ml_true"])) for row in rows if row["ml_true"])
        return errors[int(np.ceil(0.9 * (len(errors) + 1) - 1e-9)) - 1]

    rows = table(run / "predictions.csv")
    for row in rows:
        peers = [other for other in rows if other["fold"] == row["fold"] and other["patient"] != row["patient"]]
        assert float(row["ml_high"]) - float(row["ml_value"]) == pytest.approx(radius(peers))
    mri("predict", run, data, "--out", tmp_path / "new.csv")
    widths = np.subtract(*(column(tmp_path / "new.csv", name) for name in ("ml_high", "ml_low")))
    assert widths == pytest.approx(2 * radius(rows))


def test_the_weights_alone_predict_and_hold_the_scaling_of_their_training_exams(mri, data, run, tmp_path):
    weights, new = run / "fold-1/best.safetensors", tmp_path / "new.csv"
    said = mri("predict", weights, data, "--precision", "fp32", "--times", "0,12,99", "--out", new).stderr
    assert "--times 99 is past the longest follow-up" in said
    predicted = {row["id"]: row for row in table(new)}
    for row in table(run / "fold-1/predictions.csv"):
        own = predicted[row["id"]]
        for name in ("ml_value", "months_risk", "months_survival_12", "grade_mid_logit"):
            assert float(own[name]) == pytest.approx(float(row[name]), rel=1e-4, abs=1e-4)
        assert (own["months_survival_0"], own["months_survival_99"]) == ("1", "")
        assert float(row["months_survival_6"]) > float(row["months_survival_12"])
    held_out = {row["id"] for row in table(run / "fold-1/predictions.csv")}
    ages = [float(row["age"]) for row in table(data) if row["age"] and row["id"] not in held_out]
    with safe_open(weights, "np") as opened:
        assert opened.get_tensor("outputs.covariate_mean")[0] == pytest.approx(np.mean(ages))
        assert opened.get_tensor("outputs.covariate_scale")[0] == pytest.approx(1 / np.std(ages))
    assert config(run)["categories"] == ["sex:f", "sex:m"]


def test_grades_keep_their_order(run):
    rows = [row for row in table(run / "predictions.csv") if row["fold"] == "0"]
    low, high = (np.array([float(row[f"grade_{name}_logit"]) for row in rows]) for name in ("low", "high"))
    # Both ends are one score against two thresholds.
    assert np.ptp(low + high) < 1e-3 and (low + high)[0] < 0


def test_slices_are_scored_and_explained_as_the_scan_numbers_them(mri, data, run, tmp_path):
    few, scores = write_table(tmp_path / "few.csv", table(data)[100:]), tmp_path / "scores.csv"
    mri("predict", run, few, "--slice-scores", scores, "--out", tmp_path / "new.csv")
    one = write_table(tmp_path / "one.csv", table(data)[:1])
    mri("predict", run, one, "--explain", tmp_path / "why", "--out", tmp_path / "new.csv")
    truth = {(int(row["id"]), row["slice"]) for row in table(data.with_name("all-slices.csv")) if row["spot"] == "1"}
    for exam in range(100, 120):
        own = [row for row in table(scores) if row["id"] == str(exam) and row["series"] == "b"]
        assert (exam, max(own, key=lambda row: float(row["spot_score"]))["slice"]) in truth
    assert {"ml", "months", "grade_high", "big"} <= {row["label"] for row in table(tmp_path / "why/slices.csv")}
    labels = data.with_name("slices.csv")
    assert (
        "Choose another"
        in mri("predict", run, few, "--slice-scores", labels, "--out", tmp_path / "n.csv", status=1).stderr
    )


def test_the_covariates_alone_are_a_logistic_regression_that_noise_does_not_beat(mri, data, tmp_path):
    options = ["--task", "aged", "--covariates", "age", "--series", "b", "--balance-classes", 0, "--folds", 3]
    mri("fit", data, *BASE, *options, "--epochs", 3, "--out", tmp_path / "run")
    assert "For aged, the scans add nothing" in (tmp_path / "run/report.html").read_text()
    alone = table(tmp_path / "run/covariates-alone.csv")
    age, y = (np.array([float(row[name] or "nan") for row in table(data)]) for name in ("age", "aged"))
    train = np.array([row["fold"] != "2" for row in alone])
    inputs = np.stack([np.nan_to_num((age - np.nanmean(age[train])) / np.nanstd(age[train])), 2 * np.isnan(age)], 1)
    known = train & ~np.isnan(y)
    expected = LogisticRegression(C=1 / 1.02, tol=1e-8).fit(inputs[known], y[known]).decision_function(inputs[~train])
    assert [float(row["aged_logit"]) for row in alone if row["fold"] == "2"] == pytest.approx(expected, abs=0.02)


def test_without_a_signal_survival_is_the_kaplan_meier_curve(mri, data, tmp_path):
    options = ["--survival", "months,died", "--times", "2,8,20", "--lr", 0, "--series", "b"]
    mri("fit", data, *BRIEF, *options, "--out", tmp_path / "run")
    predicted = table(tmp_path / "run/predictions.csv")
    train = [
        row for row in table(data) if row["months"] and row["died"] and row["id"] not in {p["id"] for p in predicted}
    ]
    curve = KaplanMeierFitter().fit(*([float(row[name]) for row in train] for name in ("months", "died")))
    for time in (2, 8, 20):
        ours = np.mean(column(tmp_path / "run/predictions.csv", f"months_survival_{time}"))
        assert ours == pytest.approx(curve.predict(time), abs=0.05)


@pytest.mark.long
def test_a_mix_resumes_and_runs_in_two_processes_and_any_batching(mri, mpirun, data, tmp_path):  # noqa: F811
    options = [*BASE, *MIX, "--slice-labels", data.with_name("slices.csv"), "--norm", "frozen", "--lr", 1e-3]
    options += ["--lr-scheduler", "constant", "--keep", "last", "--report", 0, "--resume"]
    mri("fit", data, *options, "--accumulate", 2, "--epochs", 2, "--out", tmp_path / "one")
    for epochs in (1, 2):
        mri(*mpirun[1], "fit", data, *options, "--epochs", epochs, "--out", tmp_path / "two", program=mpirun[0])
    mri(
        "predict",
        tmp_path / "two",
        data,
        "--split",
        "valid",
        "--batching",
        "padded",
        "--precision",
        "fp32",
        "--out",
        tmp_path / "padded.csv",
    )
    for name in ("ml_value", "months_risk", "grade_low_logit", "big_logit"):
        expected = pytest.approx(column(tmp_path / "one/predictions.csv", name), rel=1e-3, abs=1e-3)
        assert column(tmp_path / "two/predictions.csv", name) == expected == column(tmp_path / "padded.csv", name)
    assert set(metrics(tmp_path / "two")[-1]) >= {"valid_mae", "valid_concordance", "valid_auc"}
    changed = edited(data, tmp_path, 30, age=99)
    assert "differs" in mri("fit", changed, *options, "--epochs", 3, "--out", tmp_path / "two", status=1).stderr
    assert json.loads(mri("inspect", data, "--config", tmp_path / "two/config.toml", "--json").stdout)["exams"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"months": -3}, 'row 32: exam 030 has "-3" in column "months"'),
        ({"died": 2}, 'row 32: exam 030 has "2" in column "died"'),
        ({"ml": "lots"}, 'row 32: exam 030 has "lots" in column "ml"'),
        ({"ml": "1,250"}, "decimals or thousands"),
        ({"grade": "huge"}, 'row 32: exam 030 has "huge" in column "grade"'),
        ({"age": ">89"}, 'row 32: exam 030 has ">89" in column "age"'),
    ],
)
def test_a_bad_cell_is_named(mri, data, tmp_path, cells, message):
    assert (
        message
        in mri("fit", edited(data, tmp_path, 30, **cells), *BRIEF, *MIX, "--out", tmp_path / "run", status=1).stderr
    )


def test_new_exams_need_covariates_like_those_of_training(mri, data, run, tmp_path):
    def predict(file, status=0):
        return mri("predict", run, file, "--out", tmp_path / "new.csv", status=status).stderr

    assert 'row 7: exam 005 has "x" in column "sex", a category not seen' in predict(
        edited(data, tmp_path, 5, sex="x"), 1
    )
    assert "age 720 (training:" in predict(edited(data, tmp_path, 5, age=720))
    without = [{name: cell for name, cell in row.items() if name != "sex"} for row in table(data)]
    assert '"sex"' in predict(write_table(tmp_path / "without.csv", without), 1)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--task", "age"], 1, "--regress .* --ordinal .* --classes"),
        (["--task", "decade"], 0, "warning: .*--regress .* --ordinal .* --classes"),
        (["--task", "share"], 0, "warning: .*soft labels.*--regress"),
        (["--ordinal", "decade"], 0, "Label decade_5"),
        (["--ordinal", "grade"], 1, "their order"),
        (["--ordinal", "ml"], 1, "--regress learns"),
        (["--regress", "ml", "--covariates", "ml"], 1, "also to be predicted"),
        (["--regress", "ml", "--covariates", "decade", "--categories", "decade:5,6,7"], 0, "decade: 5, 6, 7"),
        (["--regress", "one"], 1, "all have the value 1"),
        (["--survival", "months"], 1, "TIME,EVENT"),
    ],
)
def test_a_column_of_numbers_is_never_misread_in_silence(mri, data, tmp_path, options, status, message):
    rows = [row | {"decade": 5 + i % 3, "share": (20 + i % 60) / 100, "one": 1} for i, row in enumerate(table(data))]
    said = mri("fit", write_table(tmp_path / "t.csv", rows), *BRIEF, *options, "--out", tmp_path / "run", status=status)
    assert re.search(message, said.stderr), said.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [row | {"slice": int(row["slice"]) + 1} for row in rows], "row 4: exam 0 has .* count from 0"),
        (lambda rows: [row for row in rows if row["spot"] == "1"], "list the negative ones too"),
        (lambda rows: rows + rows[:1], "repeats an earlier slice"),
    ],
)
def test_a_bad_table_of_slices_is_refused(mri, data, tmp_path, change, message):
    labels = write_table(tmp_path / "slices.csv", change(table(data.with_name("slices.csv"))))
    said = mri(
        "fit", data, *BRIEF, "--task", "big", "--slice-labels", labels, "--out", tmp_path / "run", status=1
    ).stderr
    assert re.search(message, said), said
