"""Folds, calibration, the report and TensorBoard's files."""

import json
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from calibrations import calibrated
from runs import QUICK, auc_within_folds, column, figures, metrics, rows_of, table, write_table
from safetensors import safe_open
from scipy.special import expit, softmax
from sklearn.metrics import roc_auc_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

LABEL = "<script>alert(1)</script>"
NEGATIVE = r"-[\d.]+(e-\d+)?( \(-[\d.e-]+ to [\d.e-]+\))?"
IDS = ["<script>", "../x", "=1+1", "-2", "@a", "{{ name }}"]


@pytest.fixture(scope="module")
def study(mri, tiny, tmp_path_factory):
    """Three folds over pairs of exams, with ids and a label that must stay text."""
    folder, rows = tmp_path_factory.mktemp("study"), rows_of(tiny)
    for i, row in enumerate(rows):
        row |= {
            "id": f"{IDS[i % 6]}{i}",
            "patient": f"{row['split']}{i // 2}",
            "site": ["=A", "<b>"][i % 2],
            # A few wrong labels, since an AUC of 1 has no interval.
            LABEL: int(row.pop("lesion")) ^ (i % 12 == 0),
        }
    data = write_table(folder / "exams.csv", rows)
    done = mri(
        "fit", data, *QUICK, "--task", LABEL, "--folds", 3, "--by", "site", "--epochs", 3, "--out", folder / "run"
    )
    return folder / "run", data, done


def test_each_exam_but_the_test_ones_is_predicted_once_by_its_fold(mri, study, tmp_path):
    run, data, done = study
    rows = table(run / "predictions.csv")
    assert [row["id"].lstrip("'") for row in rows] == [row["id"] for row in table(data) if row["split"] != "test"]
    assert len({(row["patient"], row["fold"]) for row in rows}) == len({row["patient"] for row in rows})
    assert [(line["fold"], line["epoch"]) for line in metrics(run)] == [
        (fold, epoch) for fold in range(3) for epoch in (1, 2, 3)
    ]
    assert done.stdout.count(": 3 of 3") == 3 and "optimistic" not in done.stdout and "caveats" not in rows[0]
    assert f"evaluate {run} {data} --split test" in done.stdout

    each = []
    for fold in range(3):
        mri("predict", run / f"fold-{fold}", data, "--precision", "fp32", "--out", tmp_path / f"{fold}.csv")
        each.append(
            {
                row["id"]: [float(row[f"{LABEL}_{name}"]) for name in ("logit", "prob")]
                for row in table(tmp_path / f"{fold}.csv")
            }
        )
    for row in (row for fold in run.glob("fold-*") for row in table(fold / "predictions.csv")):
        assert row["caveats"] == "fitted-calibration"
        assert each[int(row["fold"])][row["id"]] == pytest.approx(
            [float(row[f"{LABEL}_{name}"]) for name in ("logit", "prob")], abs=1e-4
        )
    for row in rows:
        assert each[int(row["fold"])][row["id"]][0] == pytest.approx(float(row[f"{LABEL}_logit"]), abs=1e-4)
    mri("predict", run, data, "--precision", "fp32", "--out", tmp_path / "all.csv")
    for row in table(tmp_path / "all.csv"):
        assert np.mean([fold[row["id"]] for fold in each], 0) == pytest.approx(
            [float(row[f"{LABEL}_{name}"]) for name in ("logit", "prob")]
        )


def columns_of(file):
    return [np.array(column(file, name)) for name in ("fold", *(f"{LABEL}_{end}" for end in ("true", "logit", "prob")))]


def test_a_fold_is_calibrated_on_the_others_and_its_weights_on_itself(study):
    fold, truth, logits, probabilities = columns_of(study[0] / "predictions.csv")
    for number in range(3):
        own = fold == number
        assert probabilities[own] == pytest.approx(calibrated(truth[~own], logits[~own])(logits[own]), abs=1e-5)
        with safe_open(study[0] / f"fold-{number}/best.safetensors", "np") as opened:
            (line,) = json.loads(opened.metadata()["calibration"])
        stored = expit(line["slope"] * logits + line["intercept"])
        assert stored == pytest.approx(calibrated(truth[own], logits[own])(logits), abs=1e-5)


def test_the_test_split_is_scored_at_the_validation_threshold(mri, study, tmp_path):
    run, data, _ = study
    pooled, test = (
        figures(mri, "score", run / "predictions.csv", "--by", "site"),
        figures(mri, "evaluate", run, data, "--split", "test"),
    )
    assert test["labels"][LABEL]["threshold"] == pooled["labels"][LABEL]["threshold"]
    assert all("too few patients" in caveat.lower() for caveat in test["caveats"])
    assert set(test["by"]["site"]) == {"=A", "<b>"}
    assert "trained on" in mri("evaluate", run, data, "--split", "valid").stderr
    rows = [row for row in table(run / "predictions.csv") if row["site"] == "<b>"]
    expected = auc_within_folds(*columns_of(write_table(tmp_path / "site.csv", rows))[:3])
    assert pooled["by"]["site"]["<b>"]["labels"][LABEL]["auc"] == pytest.approx(expected)


def test_predict_warns_of_known_exams_and_patients(mri, study, tmp_path):
    run, data, _ = study
    assert "trained on 31 of" in mri("predict", run, data, "--out", tmp_path / "all.csv").stderr
    np.save(tmp_path / "later.npy", np.random.default_rng(0).random((3, 32, 32)))
    later = write_table(tmp_path / "later.csv", [{"id": "later", "path": "later.npy", "patient": "train0"}])
    assert "name a patient" in mri("predict", run, later, "--out", tmp_path / "new.csv").stderr


@pytest.mark.long
def test_a_fold_column_is_used_and_checked(mri, tiny, tmp_path):
    def fit(rows, folds, status):
        return mri(
            "fit",
            write_table(tmp_path / "exams.csv", rows),
            *QUICK,
            "--folds",
            folds,
            "--epochs",
            2,
            "--keep",
            "best",
            "--report",
            0,
            "--out",
            tmp_path / "run",
            status=status,
        )

    rows = [row | {"fold": 1 + i // 2 % 2} for i, row in enumerate(rows_of(tiny))]
    assert "Pass --folds 2" in fit(rows, 3, 1).stderr
    assert (
        'patient "same" is in fold'
        in fit([row | {"patient": "same"} if i < 4 else row for i, row in enumerate(rows)], 2, 1).stderr
    )
    rare = [row | {"lesion": int(i < 2)} for i, row in enumerate(rows_of(tiny))]
    assert re.search("3 folds: 2 positive.* 29 negative", fit(rare, 3, 1).stderr)
    assert "chose the best epoch" in fit(rows, 2, 0).stdout
    moved = shutil.copy(tmp_path / "run/predictions.csv", tmp_path / "moved.csv")
    plain = write_table(tmp_path / "plain.csv", [row | {"caveats": ""} for row in table(moved)])
    assert "chose the best epoch" in mri("score", moved).stderr
    assert "Of the other table: These figures come" in str(figures(mri, "score", plain, "--against", moved)["caveats"])
    assert column(tmp_path / "run/predictions.csv", "fold") == [row["fold"] for row in rows if row["split"] != "test"]


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(file.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_is_offline_and_holds_the_figures(mri, study):
    run, data, _ = study
    page = Page(run / "report.html")
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert (page.tags.count("svg"), page.tags.count("img")) == (8, 6)
    score = figures(mri, "score", run / "predictions.csv")["labels"][LABEL]
    for words in [
        f"{score['auc']:.2f} ({score['auc_low']:.2f} to",
        "Classification of MRI exams.",
        "Depth alone",
        "by site",
        "cross-validated on 31 exams in 3 folds",
        "The last epoch was kept",
        "libtorch",
        'encoder = "small"',
    ]:
        assert words in page.text
    assert {ElementTree.parse(file).getroot().tag for file in (run / "plots").iterdir()} == {
        "{http://www.w3.org/2000/svg}svg"
    }

    exams = [
        exam
        for exam in figures(mri, "inspect", data, "--task", LABEL, "--size", 32)["exams"]
        if exam["split"] != "test"
    ]
    fold, truth, *_ = columns_of(run / "predictions.csv")
    depths = np.array([stack["depth"] for exam in exams for stack in exam["stacks"].values()])
    signs = np.array([1 if roc_auc_score(truth[fold != own], depths[fold != own]) >= 0.5 else -1 for own in fold])
    (baselines,) = table(run / "tables/baselines.csv")
    assert baselines["Depth alone"].startswith(f"{auc_within_folds(fold, truth, signs * depths):.3f} (")


def test_each_table_is_a_csv_file_too(study):
    run, data, _ = study
    page, files = Page(run / "report.html"), list((run / "tables").iterdir())
    assert len(files) == page.tags.count("table") + 1 == 15  # the flow is drawn
    fold, truth, logits, _ = columns_of(run / "predictions.csv")
    assert [(int(row["Exams"]), row["AUC"][:5]) for row in table(run / "tables/folds.csv")] == [
        (sum(fold == own), f"{roc_auc_score(truth[fold == own], logits[fold == own]):.3f}") for own in range(3)
    ]
    cohort = {row["Count"]: row for row in table(run / "tables/cohort.csv")}
    assert list(cohort["Exams"].values())[1:] == ["31", "6", "37"] and cohort["site: <b>"]["All"] == "18 (49%)"
    assert cohort["Patients"]["All"] == str(len({row["patient"] for row in table(data)}))
    assert cohort[f"{LABEL} positive"]["In the folds"] == f"{truth.sum():.0f} ({truth.mean():.0%})"


def test_the_area_under_the_drawn_curve_is_the_auc(study):
    plot = ElementTree.parse(study[0] / "plots/roc.svg")
    points, band = (
        np.array([point.split(",") for point in plot.find(f".//{{*}}{shape}").get("points").split()], float)
        for shape in ("polyline", "polygon")
    )
    (x, y), (band_x, band_y) = (((drawn - points[0]) / (points[-1] - points[0])).T for drawn in (points, band))
    auc = auc_within_folds(*columns_of(study[0] / "predictions.csv")[:3])
    assert np.trapezoid(y, x) == pytest.approx(auc, abs=1e-3)
    top = slice(0, band_x.argmax() + 1)
    assert -np.trapezoid(band_y[top.stop :], band_x[top.stop :]) < auc < np.trapezoid(band_y[top], band_x[top])


def test_predict_calls_each_exam_at_the_wanted_threshold(mri, study, tmp_path):
    run, data, _ = study
    file = tmp_path / "new.csv"
    mri("predict", run, data, "--split", "test", "--sensitivity", 0.75, "--out", file)
    (threshold,) = set(column(file, f"{LABEL}_threshold"))
    assert column(file, f"{LABEL}_call") == [value >= threshold for value in column(file, f"{LABEL}_prob")]
    validated = [columns_of(fold / "predictions.csv") for fold in run.glob("fold-*")]
    positives = np.concatenate([probabilities[truth == 1] for _, truth, _, probabilities in validated])
    assert sum(positives >= threshold) == np.ceil(0.75 * len(positives))
    scored = figures(mri, "score", file)
    assert scored["labels"][LABEL]["threshold"] == threshold and "very exams" not in str(scored["caveats"])
    lone = run / "fold-0/last.safetensors"
    assert "Give the run folder" in mri("evaluate", lone, data, "--specificity", 0.9, status=1).stderr


def test_calibrating_classes_leaves_their_auc_alone(mri, tiny, tmp_path):
    rows = [row | {"grade": "abc"[i % 3]} for i, row in enumerate(rows_of(tiny))]
    data, run = write_table(tmp_path / "exams.csv", rows), tmp_path / "run"
    options = ["--task", "grade,lesion", "--epochs", 2, "--keep", "last", "--specificity", "lesion:1"]
    mri("fit", data, *QUICK, *options, "--out", run)
    file = shutil.copy(run / "predictions.csv", tmp_path / "moved.csv")
    scored = figures(mri, "score", file)["labels"]
    assert {name: scored[name]["auc"] for name in metrics(run)[-1]["valid_auc"]} == pytest.approx(
        metrics(run)[-1]["valid_auc"]
    )
    truth, logits, probabilities = (
        np.array([column(file, f"grade_{name}_{end}") for name in "abc"]).T for end in ("true", "logit", "prob")
    )
    assert [row["grade_class"] for row in table(file)] == ["abc"[k] for k in probabilities.argmax(1)]
    with safe_open(run / "best.safetensors", "np") as opened:
        *lines, lesion = json.loads(opened.metadata()["calibration"])
    slope, raw = lines[0]["softmax_slope"], np.log(expit(logits))
    assert probabilities == pytest.approx(softmax(slope * raw + [line["intercept"] for line in lines], 1))
    assert probabilities == pytest.approx(calibrated(truth, logits)(logits), abs=1e-5)
    negatives = [float(row["lesion_prob"]) for row in table(file) if row["lesion_true"] == "0"]
    assert lesion["threshold"] > max(negatives)
    assert table(run / "tables/calls.csv")[3]["Threshold for new exams"] == f"{lesion['threshold']:.3f}"
    assert [
        [int(cell) for cell in list(row.values())[1:]] for row in table(run / "tables/confusion-grade.csv")
    ] == scored["grade"]["confusion"]


def test_report_writes_the_same_page_with_or_without_the_scans(mri, study, tmp_path):
    run = shutil.copytree(study[0], tmp_path / "run")
    for lost in (["report.html"], ["report.html", "report.json"]):
        for name in lost:
            (run / name).unlink()
        mri("report", run)
        assert (run / "report.html").read_text() == (study[0] / "report.html").read_text()
    assert "not a finished run" in mri("report", tmp_path, status=1).stderr


def test_users_text_stays_text(mri, study, tmp_path):
    run, data, _ = study
    page = Page(run / "report.html")
    assert page.tags.count("script") == 1 and LABEL in page.text and "<b>" in page.text
    mri("predict", run, data, "--explain", tmp_path / "a/b", "--out", tmp_path / "new.csv")
    assert {file.name for file in tmp_path.iterdir()} == {"a", "new.csv"} and len(list(tmp_path.glob("a/*"))) == 1
    assert len(list(tmp_path.glob("a/b/exams/*/*.nii.gz"))) == 37
    for file in [*run.rglob("*.csv"), tmp_path / "new.csv", tmp_path / "a/b/slices.csv"]:
        for row in table(file):
            assert all(re.fullmatch(NEGATIVE, cell) or not cell.startswith(tuple("=+-@")) for cell in row.values()), (
                file
            )
    assert min(column(tmp_path / "new.csv", f"{LABEL}_logit")) < 0
    plain = [row | {"id": row["id"].lstrip("'")} for row in table(run / "predictions.csv")]
    paired = figures(mri, "score", run / "predictions.csv", "--against", write_table(tmp_path / "plain.csv", plain))
    assert paired["exams"] == 31 and paired["labels"][LABEL]["auc_difference"] == 0


def test_tensorboard_reads_the_events(study):
    fold = study[0] / "fold-1"
    events = EventAccumulator(str(fold)).Reload()
    for name in ("train_loss", "valid_loss", "lr", "train_slices_per_second"):
        assert [event.value for event in events.Scalars(name)] == pytest.approx([line[name] for line in metrics(fold)])
    assert [(event.step, event.value) for event in events.Scalars(f"valid_auc/{LABEL}")] == [
        (line["epoch"], pytest.approx(line["valid_auc"][LABEL])) for line in metrics(fold)
    ]
