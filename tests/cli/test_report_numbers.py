"""Reads every number of a report back, and holds it against `score` and the run's files."""

import json
import re
import shutil
from types import SimpleNamespace

import nibabel
import numpy as np
import pytest
from pages import NUMBER, lead_of, says, tables_on, text_of, with_interval
from runs import auc_within_folds, config, figures, metrics, table, write_table
from sklearn.metrics import roc_auc_score

COMMON = ["--size", 16, "--precision", "fp32", "--device", "cpu", "--threads", 1, "--by", "site", "--epochs", 2]
TARGETS = ["--task", "tear,kind", "--ordinal", "grade", "--regress", "change", "--survival", "months,died"]
LEARNER = ["--encoder", "small", *TARGETS, "--covariates", "age"]
DESIGNS = {
    "folds": [*LEARNER, "--folds", 3],
    "split": [*LEARNER, "--freeze-encoder", "--augment", 0],
    "masks": ["--segment", "--folds", 3, "--lr", 0.02],
}
# Each column that `score` has too, by its key there.
KEYS = {
    **{name: name.lower() for name in ("AUC", "Brier", "Sensitivity", "Specificity", "PPV", "NPV", "Kappa")},
    **{
        name: name.lower().replace(" ", "_")
        for name in ("Average precision", "Calibration slope", "Calibration intercept", "Macro F1")
    },
    **{"Accuracy": "accuracy", "Balanced accuracy": "balanced_accuracy", "Mean AUC": "auc", "Exams": "exams"},
    **{"Threshold": "threshold", "Threshold for new exams": "threshold", "Exams with it": "exams"},
    **{"Mean Dice": "dice", "HD95 in mm": "hd95", "Surface Dice": "surface_dice"},
    **{"Error of volume in ml": "volume_error", "Bias of volume in ml": "volume_bias"},
    **{f"{name} of lesions": f"lesion_{name.lower()}" for name in ("Recall", "Precision", "F1")},
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Each site is one fold, and `change` is mostly below 0."""
    folder, generator, rows = tmp_path_factory.mktemp("numbers"), np.random.default_rng(0), []
    for exam in range(72):
        bright, depth = int(generator.integers(2, 14)), int(generator.integers(2, 5))
        voxels = generator.integers(0, 80, (16, 16, depth), np.uint8)
        voxels[:bright] += 150
        for name, values in (("scan", voxels), ("mask", (voxels > 170).astype(np.uint8))):
            nibabel.Nifti1Image(values, np.diag([1, 1, 3, 1])).to_filename(folder / f"{exam}{name}.nii")
        blurred = np.clip(bright + generator.normal(0, 3, 3), 2, 13).astype(int)
        row = {"id": f"e{exam}", "patient": f"p{exam // 2}", "path": f"{exam}scan.nii", "mask": f"{exam}mask.nii"}
        row |= {"site": "xyz"[exam // 2 % 3], "fold": exam // 2 % 3, "split": "valid" if exam >= 36 else "train"}
        row |= {"tear": int(blurred[0] > 7), "kind": "abc"[(blurred[1] - 2) // 4], "grade": (blurred[2] - 2) // 4}
        row |= {"change": round(generator.normal(-bright), 2), "months": int(generator.integers(1, 40))}
        rows.append(row | {"died": int(exam % 4 > 0), "age": int(generator.integers(20, 80)), "depth": depth})
    return folder, rows


@pytest.fixture(params=DESIGNS)
def report(request, mri, data):
    design, (folder, rows) = request.param, data
    absent = {"fold" if design == "split" else "split", "" if design == "masks" else "mask"}
    file = write_table(folder / f"{design}.csv", [{k: v for k, v in row.items() if k not in absent} for row in rows])
    if not (run := folder / design).exists():
        mri("fit", file, *COMMON, *DESIGNS[design], "--out", run)
    return SimpleNamespace(
        design=design,
        run=run,
        data=file,
        exams=rows,
        rows=table(run / "predictions.csv"),
        page=(run / "report.html").read_text(),
        tables={file.stem: table(file) for file in (run / "tables").iterdir()},
        scored=figures(mri, "score", run / "predictions.csv", "--by", "site,fold"),
    )


def check_scores(report, name, row):
    row, labels = dict(row), report.scored["labels"]
    target, _, site = row.pop(next(key for key in ("Label", "Outcome", "Class") if key in row)).partition(", ")
    if "Fold" in row:
        fold = row.pop("Fold")
        labels, own = report.scored["by"]["fold"][fold]["labels"], [one for one in report.rows if one["fold"] == fold]
        says(row.pop("Exams"), len(own))
        says(row.pop("Patients"), len({one["patient"] for one in own}))
        says(row.pop("Kept epoch"), *epochs_of(report)[int(fold)])
    elif name.endswith("by-site"):
        labels = report.scored["by"]["site"][site or row.pop("site")]["labels"]
    own = labels[target]
    if "Figure" in row:
        says(row.pop("Value"), *with_interval(own, row.pop("Figure")))
    if "Positive / all" in row:
        says(row.pop("Positive / all"), own["positives"], own["positives"] + own["negatives"])
    for head, cell in row.items():
        bare = name == "folds" and head in ("Sensitivity", "Specificity")
        says(cell, *with_interval(own, KEYS[head])[: 1 if bare else 3])


def epochs_of(report):
    models = json.loads((report.run / "run.json").read_text())["result"]["models"]
    return [(model["kept_epoch"], model["epochs_run"]) for model in models]


def check_comparisons(mri, report, rows):
    files = {None: "covariates-alone.csv"}
    files |= {f"Ridge on {one}": f"baselines/ridge-on-{one.split()[-1]}.csv" for one in ("pixels", "frozen features")}
    for model in {row.get("Simple model") for row in rows}:
        paired = figures(mri, "score", report.run / "predictions.csv", "--against", report.run / files[model])["labels"]
        for row in (row for row in rows if row.get("Simple model") == model):
            own, key = paired[row["Target"]], row["Figure"]
            values = [own[key], own[f"other_{key}"], *with_interval(own, f"{key}_difference")]
            values += [] if model else [own["p_value"]]
            assert own[key] == report.scored["labels"][row["Target"]][key]
            says(" ".join(list(row.values())[2:]), *values)
            if not model and own["p_value"] is not None:
                says(re.search(rf"<p>For {row['Target']}, the scans add(.*?)\.</p>", report.page)[1], *values)


def truths(exams, label):
    name, _, value = label.partition("_")
    return np.array([int(str(exam[name]) == (value or "1")) for exam in exams])


def check_baselines(report, rows):
    fold = np.array([exam["fold"] if report.design == "folds" else exam["split"] == "valid" for exam in report.exams])
    judged, depths = fold >= (report.design == "split"), np.array([exam["depth"] for exam in report.exams])
    for row in rows:
        says(row["The model"], *with_interval(report.scored["labels"][row["Label"]], "auc"))
        truth = truths(report.exams, row["Label"])
        signs = {own: 1 if roc_auc_score(truth[fold != own], depths[fold != own]) >= 0.5 else -1 for own in set(fold)}
        scores = depths * [signs[own] for own in fold]
        value, low, high = re.findall(NUMBER, row["Depth alone"])
        says(value, auc_within_folds(fold[judged], truth[judged], scores[judged]))
        assert float(low) < float(value) < float(high)
        assert (row["Size alone"], row["Scanner alone"]) == (row["Depth alone"], "no two scanners")


def spread(values):
    return np.median(values), min(values), max(values)


def check_cohort(report, rows, outcome=""):
    def is_in(exam, head):
        if outcome:
            return str(exam[outcome]) == {"negative": "0", "censored": "0", "positive": "1", "event": "1"}.get(
                head, head
            )
        return {"Training": "train", "Validation": "valid"}.get(head) in (None, exam["split"])

    for row in rows:
        name, *_ = row.values()
        for head, cell in list(row.items())[1:]:
            exams = [exam for exam in report.exams if is_in(exam, head)]
            if name in ("Exams", "Patients"):
                says(cell, len({exam["id" if name == "Exams" else "patient"] for exam in exams}))
            elif name.endswith("median (range)"):
                says(cell, *spread([exam[name.partition(",")[0].replace("Slices", "depth")] for exam in exams]))
            else:
                counted = truths(exams, name.removesuffix(" positive").replace(": ", "_"))
                says(cell, counted.sum(), 100 * counted.mean())


def check_time(report, rows):
    stages, lines = json.loads((report.run / "time.json").read_text()), metrics(report.run)
    train, valid, epochs, waited = (
        sum(line[f"{part}_seconds"] for line in lines) for part in ("train", "valid", "epoch", "data_wait")
    )
    whole = sum(stages.values())
    parts = [stages["data"], stages["planning"], stages.get("features"), train, valid, epochs - train - valid]
    parts += [stages["models"] - epochs, stages["scoring"], stages.get("simple_models"), stages["report"], whole]
    for row, seconds in zip(rows, filter(None, parts), strict=True):
        says(f"{row['Seconds']} {row['Share']}", seconds, 100 * seconds / whole)
    slices = sum(line["train_slices_per_second"] * line["train_seconds"] for line in lines)
    says(re.search(r"<h3>(\d+ slices a second.*?)</h3>", report.page)[1], slices / train, waited)
    # The clock ran from before the first file until the last stage was recorded.
    first, last = ((report.run / name).stat().st_mtime for name in ("config.toml", "time.json"))
    assert whole >= last - first - 0.05 and rows[-1]["Stage"] == "The whole run"


def test_every_cell_of_every_table(mri, report):
    for name, rows in report.tables.items():
        assert rows
        if name.startswith("confusion-"):
            target = name.removeprefix("confusion-")
            matrix = np.array([list(row.values())[1:] for row in rows], int)
            assert matrix.tolist() == report.scored["labels"][target]["confusion"]
            calls = [row for row in report.tables["calls"] if row["Label"].startswith(f"{target}_")]
            for row, sensitivity in zip(calls, matrix.diagonal() / matrix.sum(1), strict=True):
                says(row["Sensitivity"].split()[0], sensitivity)
        elif name in ("covariates", "simple-models"):
            check_comparisons(mri, report, rows)
        elif name.startswith("cohort-by-"):
            check_cohort(report, rows, name.removeprefix("cohort-by-"))
        elif name == "coding":
            for row in rows:
                says(
                    row["Exams"],
                    72
                    if row["Column"] == "mask"
                    else sum(str(exam[row["Column"]]) == row["Value"] for exam in report.exams),
                )
        elif name == "flow":
            says(
                " ".join(cell for row in rows for cell in row.values()),
                *([72, 36, 36] if report.design == "split" else [72]),
            )
        elif name in ("checklist", "decision-curve"):
            continue  # test_other_reports.py has these
        elif name == "stacks":
            says(" ".join(rows[0].values()), 72, *spread([exam["depth"] for exam in report.exams]), 16, 1, 3)
        elif check := {"baselines": check_baselines, "cohort": check_cohort, "time": check_time}.get(name):
            check(report, rows)
        else:
            for row in rows:
                check_scores(report, name, row)

    # The page has the same cells, rounded.
    on_page, in_files = (
        tables_on(report.page),
        [[cell for row in rows for cell in row.values()] for rows in report.tables.values()],
    )
    assert set(on_page) == set(report.tables) - {"flow"}
    for name, rows in on_page.items():
        for shown, exact in zip(rows, report.tables[name], strict=True):
            for head in set(shown) - {"Figure"}:
                for one, other in zip(*(re.findall(NUMBER, row[head]) for row in (shown, exact)), strict=True):
                    last = max(10.0 ** -len(own.partition(".")[2]) for own in (one, other))
                    assert float(one) == pytest.approx(float(other), rel=0.05 if "e" in other else 0, abs=0.56 * last)
    assert report.design == "masks" or any(re.fullmatch(r"-[\d.]+", cell) for cells in in_files for cell in cells)


def test_the_numbers_in_its_sentences_and_captions(report):
    def sentence(pattern):
        return text_of(re.search(pattern, report.page, re.DOTALL)[0])

    says(sentence("We used.*?patients"), 72, 36)
    if report.design == "split":
        says(sentence("Validated on.*?exams") + " " + sentence("We trained on.*?,"), 36, 36, 36)
    else:
        says(sentence("Cross-validated over.*?exams") + " " + sentence("We cross-validated.*?,"), 3, 72, 72, 3)
    says(sentence(r"(was|were) kept: .*?\."), *np.ravel(epochs_of(report)))
    options = config(report.run)
    for words, names in (
        (r"for \d+ epochs", ["epochs"]),
        ("learning rate .*?,", ["lr"]),
        ("weight decay .*?,", ["weight-decay"]),
        (r"seed \d+", ["seed"]),
        (r"\d+ . \d+ pixels", ["size", "size"]),
    ):
        says(sentence(words), *(options[name] for name in names))
    assert sentence("<pre>.*</pre>") == (report.run / "config.toml").read_text().strip()

    for said in lead_of(report.page)[:5]:
        own = report.scored["labels"][re.match(r"For (?:the masks of class )?(\w+)", said)[1]]
        keys = [
            name.lower()
            for name in re.findall(r"\b(AUC|sensitivity|specificity|accuracy|kappa|MAE|concordance|Dice)\b", said)
        ]
        says(
            " ".join(re.findall(r"\S+ \(.*?\)", said)), *(number for key in keys for number in with_interval(own, key))
        )

    captions = re.findall(r'title="(.*?)">.*?<b>(.*?)</b><br>(.*?)</figcaption>', report.page)
    assert len(captions) == (9 if report.design == "masks" else 6)
    for verdict, exam, detail in captions:
        (row,) = (row for row in report.rows if row["id"] == exam)
        if report.design == "masks":
            says(f"{verdict} {detail}", float(row["1_dice"]), 1, float(row["1_true_ml"]), float(row["1_ml"]))
            continue
        label = detail.partition(":")[0]
        if named := re.search(r"truly (\w+), called (\w+) (.*)", detail):
            assert row[f"{label}_{named[1]}_true"] == "1" and (verdict == "Wrong") == (named[1] != named[2])
            if report.design == "folds":
                says(named[3], float(row[f"{label}_{named[2]}_prob"]))
            continue
        assert ("labelled positive" in detail) == (row[f"{label}_true"] == "1") == (verdict == "Missed")
        if report.design == "folds":
            says(detail, float(row[f"{label}_prob"]))


def test_the_numbers_in_its_legends(report):
    legends = [text_of(text) for text in re.findall('<text x="84".*?</text>', report.page)]
    expected, labels = {}, report.scored["labels"]
    if report.design != "masks":
        expected = {f"{name}, AUC": [own["auc"]] for name, own in labels.items() if "positives" in own}
        gaps = np.array([float(row["change_value"]) - float(row["change_true"]) for row in report.rows])
        risks, reach = np.array([float(row["months_risk"]) for row in report.rows]), 1.959964 * gaps.std(ddof=1)
        expected |= {
            "Bias": [labels["change"]["bias"]],
            "95% limits of agreement": [gaps.mean() - reach, gaps.mean() + reach],
            "Lower risk": [sum(risks <= np.median(risks))],
            "Higher risk": [sum(risks > np.median(risks)), labels["months"]["logrank_p"]],
        }
    plain = ("training", "validation", "By the model", "Treat all", "Treat none", "class 1")
    for legend in (one for one in legends if not one.endswith(plain) and one not in labels):
        (start,) = (start for start in expected if legend.startswith(start))
        says(legend.removeprefix(start), *expected.pop(start))
    assert legends and not expected


@pytest.mark.parametrize("report", ["folds", "split"], indirect=True)
def test_each_threshold_for_new_exams_is_the_one_that_predict_uses(mri, report, tmp_path):
    mri("predict", report.run, report.data, "--out", tmp_path / "new.csv")
    new = table(tmp_path / "new.csv")[0]
    for row in report.tables["calls"] + report.tables["calls-by-site"]:
        label, cell = row["Label"].partition(",")[0], row["Threshold for new exams"]
        if label == "tear":
            says(cell, float(new["tear_threshold"]))
        else:
            assert (cell, new[f"{label}_threshold"]) == ("likeliest class", "")


@pytest.mark.parametrize("report", ["split"], indirect=True)
def test_time_adds_up_over_a_resume_and_says_when_it_is_of_the_epochs_alone(mri, report, tmp_path):
    run = shutil.copytree(report.run, tmp_path / "run")
    mri("fit", report.data, "--config", run / "config.toml", "--resume", "--epochs", 3, "--out", run)
    before, after = (json.loads((folder / "time.json").read_text()) for folder in (report.run, run))
    assert all(after[stage] > seconds for stage, seconds in before.items())
    (run / "time.json").unlink()
    mri("report", run)
    last = table(run / "tables/time.csv")[-1]
    assert "other stages were not timed" in last["Stage"]
    says(last["Seconds"], sum(line["epoch_seconds"] for line in metrics(run)))
