"""Folds, calibration, the report and TensorBoard's files."""

import json
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from runs import QUICK, column, figures, metrics, rows_of, table, write_table
from safetensors import safe_open
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

LABEL = "<script>alert(1)</script>"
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
    assert "also chose the best epoch" in done.stdout
    assert "also chose the best epoch" in mri("score", run / "predictions.csv").stderr

    each = []
    for fold in range(3):
        mri("predict", run / f"fold-{fold}", data, "--precision", "fp32", "--out", tmp_path / f"{fold}.csv")
        each.append(
            {
                row["id"]: [float(row[f"{LABEL}_{name}"]) for name in ("logit", "prob")]
                for row in table(tmp_path / f"{fold}.csv")
            }
        )
    for row in rows:
        assert each[int(row["fold"])][row["id"]] == pytest.approx(
            [float(row[f"{LABEL}_{name}"]) for name in ("logit", "prob")], abs=1e-4
        )
    mri("predict", run, data, "--precision", "fp32", "--out", tmp_path / "all.csv")
    for row in table(tmp_path / "all.csv"):
        assert np.mean([fold[row["id"]] for fold in each], 0) == pytest.approx(
            [float(row[f"{LABEL}_{name}"]) for name in ("logit", "prob")]
        )


def test_each_fold_is_calibrated_by_platts_method(study):
    for fold in study[0].glob("fold-*"):
        truth, logits, probabilities = (
            np.array(column(fold / "predictions.csv", f"{LABEL}_{name}")) for name in ("true", "logit", "prob")
        )
        with safe_open(fold / "best.safetensors", "np") as opened:
            (line,) = json.loads(opened.metadata()["calibration"])
        assert probabilities == pytest.approx(expit(line["slope"] * logits + line["intercept"]), abs=1e-12)
        residuals = (
            np.where(truth == 1, (truth.sum() + 1) / (truth.sum() + 2), 1 / ((1 - truth).sum() + 2)) - probabilities
        )
        assert residuals.sum() == pytest.approx(0, abs=1e-6)
        assert line["slope"] == 1e-3 or residuals @ logits == pytest.approx(0, abs=1e-6)


def test_the_test_split_is_scored_at_the_validation_threshold(mri, study):
    run, data, _ = study
    pooled, test = (
        figures(mri, "score", run / "predictions.csv", "--by", "site"),
        figures(mri, "evaluate", run, data, "--split", "test"),
    )
    assert test["labels"][LABEL]["threshold"] == pooled["labels"][LABEL]["threshold"]
    assert test["caveats"] == [] and set(test["by"]["site"]) == {"=A", "<b>"}
    assert "trained on" in mri("evaluate", run, data, "--split", "valid").stderr
    rows = [row for row in table(run / "predictions.csv") if row["site"] == "<b>"]
    expected = roc_auc_score(*([float(row[f"{LABEL}_{name}"]) for row in rows] for name in ("true", "prob")))
    assert pooled["by"]["site"]["<b>"]["labels"][LABEL]["auc"] == pytest.approx(expected)


def test_predict_warns_of_known_exams_and_patients(mri, study, tmp_path):
    run, data, _ = study
    assert "trained on 31 of" in mri("predict", run, data, "--out", tmp_path / "all.csv").stderr
    np.save(tmp_path / "later.npy", np.random.default_rng(0).random((3, 32, 32)))
    later = write_table(tmp_path / "later.csv", [{"id": "later", "path": "later.npy", "patient": "train0"}])
    assert "name a patient" in mri("predict", run, later, "--out", tmp_path / "new.csv").stderr


def test_a_fold_column_is_used_and_checked(mri, tiny, tmp_path):
    def fit(rows, folds, status):
        return mri(
            "fit",
            write_table(tmp_path / "exams.csv", rows),
            *QUICK,
            "--folds",
            folds,
            "--epochs",
            1,
            "--keep",
            "last",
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
    assert "chose the best epoch" not in fit(rows, 2, 0).stdout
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
    assert all(address.startswith("data:") for address in page.addresses)
    assert (page.tags.count("svg"), page.tags.count("img")) == (6, 12)
    score = figures(mri, "score", run / "predictions.csv")["labels"][LABEL]
    for words in [
        f"{score['auc']:.3f} ({score['auc_low']:.3f} to",
        "Classification of MRI exams.",
        "Depth alone",
        "By site",
        "also chose the best epoch",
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
    by_depth = roc_auc_score(
        column(run / "predictions.csv", f"{LABEL}_true"),
        [stack["depth"] for exam in exams for stack in exam["stacks"].values()],
    )
    assert f"{max(by_depth, 1 - by_depth):.3f} (" in page.text


def test_the_area_under_the_drawn_curve_is_the_auc(study):
    line = ElementTree.parse(study[0] / "plots/roc.svg").find(".//{*}polyline")
    points = np.array([point.split(",") for point in line.get("points").split()], float)
    x, y = ((points - points[0]) / (points[-1] - points[0])).T
    truth, probability = (column(study[0] / "predictions.csv", f"{LABEL}_{name}") for name in ("true", "prob"))
    assert np.trapezoid(y, x) == pytest.approx(roc_auc_score(truth, probability), abs=1e-3)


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
    assert "script" not in page.tags and LABEL in page.text and "<b>" in page.text
    mri("predict", run, data, "--explain", tmp_path / "a/b", "--out", tmp_path / "new.csv")
    assert {file.name for file in tmp_path.iterdir()} == {"a", "new.csv"} and len(list(tmp_path.glob("a/*"))) == 1
    assert len(list(tmp_path.glob("a/b/exams/*/*.nii.gz"))) == 37
    for file in [*run.rglob("*.csv"), tmp_path / "new.csv", tmp_path / "a/b/slices.csv"]:
        for row in table(file):
            assert all(name.endswith("_logit") or not cell.startswith(tuple("=+-@")) for name, cell in row.items()), (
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


@pytest.mark.slow
def test_chromium_renders_the_page_without_a_complaint(mri, study, tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    # The page's policy forbids every request, and the console reports any attempt.
    options = [
        "--headless",
        "--no-sandbox",
        "--enable-logging=stderr",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path}",
        "--dump-dom",
    ]
    done = mri(*options, study[0] / "report.html", program="chromium")
    assert "Worst mistakes" in done.stdout and "CONSOLE" not in done.stderr
    (tmp_path / "leaky.html").write_text(
        (study[0] / "report.html").read_text().replace("<main>", '<main><img src="other.png">')
    )
    assert "CONSOLE" in mri(*options, tmp_path / "leaky.html", program="chromium").stderr
