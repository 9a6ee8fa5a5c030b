"""The reports of a test set and of any tool's tables, and a model's card."""

import re
import shutil

import numpy as np
import pandas
import pytest
from pages import lead_of, says, tables_on, with_interval
from runs import QUICK, column, figures, rows_of, table, write_columns, write_table
from scipy.special import expit, logit, softmax
from sklearn.metrics import roc_auc_score


@pytest.fixture(scope="module")
def study(mri, tiny, tmp_path_factory):
    """The test exams are older. One of them cannot be read, and one has no truth."""
    folder, rows = tmp_path_factory.mktemp("study"), rows_of(tiny)
    for place, row in enumerate(rows):
        split = "test" if place >= 20 else "train" if place < 14 else "valid"
        row |= {"split": split, "id": f"secret{place}", "patient": f"MRN{place // 2}", "sex": "FM"[place // 2 % 2]}
        row |= {"age": place + (60 if split == "test" else 30), "lesion": ["no", "Yes"][place % 2]}
    rows[-1]["lesion"] = ""
    data = write_table(folder / "exams.csv", rows)
    mri("fit", data, *QUICK, "--task", "lesion", "--epochs", 2, "--report", 0, "--out", folder / "run")
    return folder / "run", write_table(data, [*rows, rows[-2] | {"id": "lost", "path": folder / "gone.nii"}]), rows


@pytest.fixture(scope="module")
def tested(mri, study):
    run, data, _ = study
    options = ["evaluate", run, data, "--split", "test", "--skip-bad", "--by", "sex"]
    scored = figures(mri, *options, "--out", run.parent / "tested")
    assert scored == figures(mri, *options)
    return run.parent / "tested", scored


def test_a_test_sets_report_has_the_figures_of_evaluate(mri, tested):
    folder, scored = tested
    page, own = (folder / "report.html").read_text(), scored["labels"]["lesion"]
    headline = [number for key in ("auc", "sensitivity", "specificity") for number in with_interval(own, key)]
    says(lead_of(page)[0], *headline, own["positives"], own["negatives"])
    for tables in (tables_on(page), {file.stem: table(file) for file in (folder / "tables").iterdir()}):
        for head, cell in list((tables["results"][0] | tables["calls"][0]).items())[2:]:
            says(cell, *with_interval(own, head.lower().replace(" ", "_").removesuffix("_for_new_exams")))
    forest = re.findall(
        '<text x="(?:4|556)".*?>(.*?)</text>', (folder / "plots/subgroups-auc-lesion-by-sex.svg").read_text()
    )
    for place, part in enumerate([scored, *scored["by"]["sex"].values()]):
        own = part["labels"]["lesion"]
        says(
            " ".join(forest[1 + 2 * place : 3 + 2 * place]),
            own["positives"] + own["negatives"],
            *with_interval(own, "auc"),
        )
    assert figures(mri, "score", folder)["labels"] == scored["labels"] and page.count('class="viewer"') == 6


def test_it_says_who_was_tested_and_how_they_differ(study, tested):
    rows, tables = study[2], {file.stem: table(file) for file in (tested[0] / "tables").iterdir()}
    assert [(row["Exams"], row["Left out"]) for row in tables["flow"]][:5] == [
        ("38", ""),
        ("", "1"),
        ("", "20"),
        ("17", ""),
        ("", "1"),
    ]
    assert [(row["Exam"], "gone.nii" in row["Reason"]) for row in tables["exclusions"]] == [("lost", True)]
    assert [list(row.values())[1:] for row in tables["coding"]] == [
        ["no", "negative", "8"],
        ["Yes", "positive", "8"],
        ["an empty cell", "unknown", "1"],
    ]
    by_outcome = {row["Count"]: row for row in tables["cohort-by-lesion"]}
    ages = [row["age"] for row in rows[20:] if row["lesion"] == "Yes"]
    says(by_outcome["age, median (range)"]["positive"], np.median(ages), min(ages), max(ages))
    before, now = ([row["age"] for row in rows if row["split"] == split] for split in ("train", "test"))
    gap = (np.mean(now) - np.mean(before)) / np.sqrt((np.var(now, ddof=1) + np.var(before, ddof=1)) / 2)
    (age,) = (row for row in tables["shift"] if row["Characteristic"] == "age")
    says(" ".join(age.values()), np.mean(before), np.std(before, ddof=1), np.mean(now), np.std(now, ddof=1), gap)
    assert "They differ most in “age”" in (tested[0] / "report.html").read_text()
    where = {row["CLAIM 2024"] + "/" + row["TRIPOD+AI"]: row["Where"] for row in tables["checklist"]}
    assert (where["/16, 20c"], where["44/18a, 18b"]) == ("Against the training exams", "Open: for the authors")


def test_a_report_overwrites_nothing(mri, study, tested):
    for command in (["evaluate", *study[:2]], ["score", study[0]]):
        assert "Choose another --out" in mri(*command, "--out", tested[0], status=1).stderr


@pytest.mark.long
def test_an_exports_card_tells_all_but_who(mri, study, tmp_path):
    run, file = shutil.copytree(study[0], tmp_path / "run"), tmp_path / "knees.safetensors"
    own = figures(mri, "score", run)["labels"]["lesion"]
    write_table(
        run / "predictions.csv", [row | {"outside_training": "a cut mask"} for row in table(run / "predictions.csv")]
    )
    mri("export", run, "--out", file)
    shutil.rmtree(run)
    card = mri("inspect", file).stdout
    says(re.search("lesion: AUC.*", card)[0], *with_interval(own, "auc"), 6)
    says(re.search("lesion: a probability.*", card)[0], own["threshold"])
    for words in ("series scan", "32 x 32", "20 MRI exams of 10 patients", "lesion positive: 50%", "for 2 epochs"):
        assert words in card
    assert figures(mri, "inspect", file)["figures"][0]["value"] == own["auc"]
    assert not re.search(b"secret|MRN", file.read_bytes())
    assert "--size has no effect" in mri("inspect", file, "--size", 8).stderr
    mri("evaluate", file, study[1], "--split", "test", "--skip-bad", "--out", tmp_path / "tested")
    assert "We trained on 14 exams" in (tmp_path / "tested/report.html").read_text()


def test_an_export_names_no_fold(mri, study, tmp_path):
    data = write_table(
        tmp_path / "exams.csv",
        [row | {"split": "", "ward": f"MRN{place // 2 % 2}"} for place, row in enumerate(study[2][:16])],
    )
    mri(
        "fit",
        data,
        *QUICK,
        "--task",
        "lesion",
        "--epochs",
        1,
        "--folds",
        "ward",
        "--report",
        0,
        "--out",
        tmp_path / "run",
    )
    mri("export", tmp_path / "run", "--out", file := tmp_path / "model.safetensors")
    assert b"MRN" not in file.read_bytes() and "one ward at a time." in mri("inspect", file).stdout


def scores_of(generator, exams, *strengths):
    truth = generator.random(exams) < 0.3
    patients = generator.integers(exams // 2, size=exams)
    common = {"id": np.arange(exams), "patient": patients, "y_true": truth.astype(int)}
    return [common | {"y_prob": expit(own * truth + generator.normal(-1, 1.3, exams))} for own in strengths]


def test_decision_curves_and_intervals_of_calibration_agree_with_their_peers(mri, peer, tmp_path):
    (columns,) = scores_of(np.random.default_rng(0), 400, 1.5)
    columns["y_prob"] = columns["y_prob"].round(2).clip(0.01, 0.99)  # so that some lie on a threshold
    own = figures(mri, "score", write_columns(tmp_path / "a.csv", columns), "--out", tmp_path / "report")["labels"]["y"]
    file = tmp_path / "report/tables/decision-curve.csv"
    curves = peer("dcurves").dca(pandas.DataFrame(columns), "y_true", ["y_prob"], thresholds=column(file, "Threshold"))
    for ours, theirs in (("By the model", "y_prob"), ("Treat all", "all")):
        assert column(file, ours) == pytest.approx(list(curves[curves.model == theirs].net_benefit), abs=5.1e-5)

    models, clusters = (
        peer("statsmodels.api"),
        {"cov_type": "cluster", "cov_kwds": {"groups": columns["patient"]}, "use_t": True},
    )
    line = models.Logit(columns["y_true"], models.add_constant(logit(columns["y_prob"]))).fit(disp=0, **clusters)
    for key, value, ends in zip(("intercept", "slope"), line.params, line.conf_int(), strict=True):
        assert with_interval(own, f"calibration_{key}") == pytest.approx((value, *ends), abs=1e-5)
    mean = models.OLS((columns["y_prob"] - columns["y_true"]) ** 2, np.ones(400)).fit(**clusters)
    assert with_interval(own, "brier") == pytest.approx((*mean.params, *mean.conf_int()[0]), abs=0.003)


@pytest.mark.long
def test_several_tables_are_ranked_on_the_exams_that_all_have(mri, peer, tmp_path):
    tables = scores_of(np.random.default_rng(1), 300, 1.5, 0.3, 2.6, 1.4, 1.1)
    files = [write_columns(tmp_path / f"tool, {place}.csv", own) for place, own in enumerate(tables)]
    write_table(files[2], table(files[2])[10:])
    others = [word for file in files[1:] for word in ("--against", file)]
    scored = figures(mri, "score", files[0], *others, "--out", tmp_path / "report")
    aucs = {
        str(file): roc_auc_score(own["y_true"][10:], own["y_prob"][10:])
        for file, own in zip(files, tables, strict=True)
    }
    ranked = scored["ranking"]["y"]
    assert [(own["rank"], own["name"]) for own in ranked] == list(
        enumerate(sorted(aucs, key=aucs.get, reverse=True), 1)
    )
    assert scored["exams"] == 290 and scored["unmatched"] == {"file": [str(exam) for exam in range(10)], "against": []}
    tested = [own for own in ranked if own["name"] != str(files[0])]
    corrected = peer("statsmodels.stats.multitest").multipletests([own["p_value"] for own in tested], method="holm")[1]
    assert [own["p_holm"] for own in tested] == pytest.approx(corrected) and len(set(corrected)) > 2
    first = write_table(tmp_path / "first.csv", table(files[0])[10:])
    for own in tested:
        pair = figures(mri, "score", first, "--against", own["name"])["labels"]["y"]
        assert (own["auc"], own["p_value"]) == pytest.approx((aucs[own["name"]], pair["p_value"]))
    page = (tmp_path / "report/report.html").read_text()
    for row, own in zip(tables_on(page)["ranking"], ranked, strict=True):
        numbers = [*with_interval(own, "auc"), *with_interval(own, "auc_difference"), own["p_value"], own["p_holm"]]
        says(" ".join(list(row.values())[4:]), *numbers)
    assert f"worse than {files[2]}." in lead_of(page)[1] and "Holm" in mri("score", files[0], *others).stdout


def test_a_lower_error_and_a_higher_dice_rank_first(mri, tmp_path):
    generator, ids = np.random.default_rng(2), np.arange(40)
    for kind, make in {
        "age": lambda noise: {"age_true": ids, "age_value": ids + generator.normal(0, 10 * noise, 40)},
        "liver": lambda noise: {"liver_dice": 1 - noise * generator.random(40)},
    }.items():
        files = [write_columns(tmp_path / f"{kind}{noise}.csv", {"id": ids} | make(noise)) for noise in (0.3, 0.9, 0.1)]
        scored = figures(mri, "score", files[0], "--against", files[1], "--against", files[2], "--out", tmp_path / kind)
        assert [own["name"] for own in scored["ranking"][kind]] == [str(files[place]) for place in (2, 0, 1)]
        page = (tmp_path / kind / "report.html").read_text()
        assert "it ranks 2 of 3" in page and "conformal" not in page


def test_ranks_and_words_follow_the_paired_test(mri, tmp_path):
    """The first draws lesions better, and also in most healthy exams, where the other has no Dice to lose."""
    generator, sick = np.random.default_rng(4), np.arange(170) < 100
    files = [
        write_columns(
            tmp_path / f"{name}.csv",
            {
                "id": range(170),
                "a_dice": np.where(sick, (good + generator.random(170) / 20).astype(str), healthy),
                "a_true_ml": sick * 1,
            },
        )
        for name, good, healthy in (("eager", 0.9, "0"), ("shy", 0.45, ""))
    ]
    shy, eager = figures(mri, "score", files[0], "--against", files[1], "--out", tmp_path / "report")["ranking"]["a"]
    assert shy["name"] == str(files[1]) and shy["dice"] < eager["dice"] and shy["dice_difference"] < 0
    assert "ranks 2 of 2, and is significantly worse" in (tmp_path / "report/report.html").read_text()

    one_class = [write_columns(tmp_path / name, {"id": "pq", "y_true": [1, 1], "y_prob": [0.2, 0.7]}) for name in "ab"]
    mri("score", one_class[0], "--against", one_class[1], "--out", tmp_path / "none")
    assert "allow no test" in (tmp_path / "none/report.html").read_text()


def test_grades_are_grades_in_every_table(mri, tmp_path):
    generator, truth = np.random.default_rng(5), np.eye(3)[np.arange(90) % 3]
    columns = {"id": range(90)}
    for grade, own in enumerate(softmax(truth + generator.normal(size=(90, 3)), 1).T):
        columns |= {f"g_{grade}_true": truth[:, grade], f"g_{grade}_prob": own}
    a, b = (write_columns(tmp_path / name, columns) for name in "ab")
    first, second = figures(mri, "score", a, "--ordinal", "g", "--against", b)["ranking"]["g"]
    assert (first["rank"], first["kappa"]) == (second["rank"], second["kappa"])
    fewer = write_columns(tmp_path / "c", {name: own for name, own in columns.items() if "_2_" not in name})
    assert list(figures(mri, "score", a, "--against", fewer)["ranking"]) == ["g_0", "g_1"]


@pytest.mark.long
def test_a_report_of_ten_thousand_exams_leaves_room_for_its_pictures(mri, tmp_path):
    """The pictures take a byte for each of their 8 million pixels, and their overlays a third of that."""
    generator, exams = np.random.default_rng(3), 10_000
    (columns,) = scores_of(generator, exams, 1)
    for name in "abcdef":
        truth = generator.normal(size=exams)
        columns |= {f"{name}_true": truth, f"{name}_value": truth + generator.normal(size=exams)}
    columns |= {"site": generator.integers(20, size=exams), "ward": generator.integers(500, size=exams)}
    mri("score", write_columns(tmp_path / "a.csv", columns), "--by", "site,ward", "--out", tmp_path / "report")
    assert (tmp_path / "report/report.html").stat().st_size < 4e6
    assert len(table(tmp_path / "report/tables/results-by-ward.csv")) == 500


@pytest.mark.slow
def test_the_pictures_of_deep_stacks_of_noise_take_at_most_the_rest(mri, tmp_path):
    generator, rows = np.random.default_rng(6), []
    for exam in range(10):
        rows.append({"id": exam, "y": exam % 2, "split": "train" if exam < 4 else "valid"})
        for series in "abc":
            np.save(tmp_path / f"{exam}{series}.npy", generator.integers(0, 255, (40, 160, 160), np.uint8))
            rows[-1][f"path_{series}"] = f"{exam}{series}.npy"
    options = ["--encoder", "small", "--size", 160, "--epochs", 1]
    mri("fit", write_table(tmp_path / "exams.csv", rows), *options, "--out", tmp_path / "run")
    print(size := (tmp_path / "run/report.html").stat().st_size)
    assert 6e6 < size < 11e6
