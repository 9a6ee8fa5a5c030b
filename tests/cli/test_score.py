"""`score` against scikit-learn, scipy and direct computation."""

import numpy as np
import pytest
from runs import figures, write_columns
from scipy import special, stats
from sklearn import linear_model, metrics


def sample(seed, count=150, digits=1):
    generator = np.random.default_rng(seed)
    truth = (generator.random(count) < 0.35).astype(int)
    shared = truth + generator.normal(size=count)
    return truth, shared.round(digits), (shared + generator.normal(size=count)).round(digits)


def write(file, truth, logits, **more):
    columns = {"id": range(len(truth)), "x_true": truth, "x_logit": logits, "x_prob": special.expit(logits)} | more
    return write_columns(file, columns)


def components(truth, logits):
    wins = (np.sign(logits[truth == 1][:, None] - logits[truth == 0]) + 1) / 2
    return wins.mean(1), wins.mean(0)


@pytest.mark.parametrize(("seed", "digits"), [(0, 0), (1, 1), (2, 9)])
def test_figures_equal_the_references(mri, tmp_path, seed, digits):
    truth, logits, _ = sample(seed, digits=digits)
    ours = figures(mri, "score", write(tmp_path / "a.csv", truth, logits))["labels"]["x"]
    probabilities, auc = special.expit(logits), metrics.roc_auc_score(truth, logits)
    variance = sum(part.var(ddof=1) / len(part) for part in components(truth, logits))
    reach = stats.norm.ppf(0.975) * np.sqrt(variance) / (auc * (1 - auc))
    expected = {
        "auc": auc,
        "auc_variance": variance,
        "auc_low": special.expit(special.logit(auc) - reach),
        "auc_high": special.expit(special.logit(auc) + reach),
        "average_precision": metrics.average_precision_score(truth, logits),
        "brier": metrics.brier_score_loss(truth, probabilities),
    }
    for name, side in (("sensitivity", 1), ("specificity", 0)):
        right = (probabilities[truth == side] >= ours["threshold"]) == side
        interval = stats.binomtest(right.sum(), len(right)).proportion_ci(method="wilson")
        expected |= {name: right.mean(), f"{name}_low": interval.low, f"{name}_high": interval.high}
    assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    false_rate, true_rate, _ = metrics.roc_curve(truth, logits)
    assert ours["sensitivity"] + ours["specificity"] - 1 == pytest.approx(max(true_rate - false_rate))
    line = linear_model.LogisticRegression(C=np.inf, tol=1e-10).fit(logits[:, None], truth)
    assert (ours["calibration_slope"], ours["calibration_intercept"]) == pytest.approx(
        (line.coef_[0, 0], line.intercept_[0]), abs=1e-5
    )


@pytest.mark.parametrize(("positives", "count", "gap"), [(10, 100, 10), (5, 40, 10), (4, 2000, 30)])
def test_calibration_converges_for_a_good_model_of_a_rare_label(mri, tmp_path, positives, count, gap):
    truth = (np.arange(count) < positives).astype(int)
    logits = np.random.default_rng(0).normal(gap * (truth - 0.5))
    logits[[0, -1]] = logits[[-1, 0]]
    ours = figures(mri, "score", write(tmp_path / "a.csv", truth, logits))["labels"]["x"]
    line = linear_model.LogisticRegression(C=np.inf, tol=1e-12).fit(logits[:, None], truth)
    assert ours["calibration_slope"] == pytest.approx(line.coef_[0, 0], abs=1e-3)


def test_ids_pair_after_a_spreadsheet_has_stripped_their_zeros(mri, tmp_path):
    truth, first, second = sample(3)
    ours = write(tmp_path / "a.csv", truth, first, id=[f"{n:04}" for n in range(150)])
    paired = figures(mri, "score", ours, "--against", write(tmp_path / "b.csv", truth, second))
    assert paired["exams"] == 150 and "leading zeros" in str(paired["caveats"])
    both = write(tmp_path / "c.csv", truth, second, id=["0000", "0", *range(2, 150)])
    assert figures(mri, "score", ours, "--against", both)["exams"] == 1


def test_the_paired_test_is_delongs_and_pairs_by_id(mri, tmp_path):
    truth, first, second = sample(3)
    ours = write(tmp_path / "a.csv", [*truth, 1], [*first, 0], id=[*range(150), "only here"])
    other = write(tmp_path / "b.csv", [0, *truth[::-1]], [0, *second[::-1]], id=["only there", *range(149, -1, -1)])
    result = figures(mri, "score", ours, "--against", other)
    gaps = [one - two for one, two in zip(components(truth, first), components(truth, second), strict=True)]
    z = gaps[0].mean() / np.sqrt(sum(gap.var(ddof=1) / len(gap) for gap in gaps))
    assert result["labels"]["x"]["p_value"] == pytest.approx(2 * stats.norm.sf(abs(z)), abs=1e-12)
    assert result["unmatched"] == {"file": ["only here"], "against": ["only there"]}
    said = mri("score", ours, "--against", other).stderr
    assert "only here" in said and "only there" in said
    assert figures(mri, "score", ours, "--against", ours)["labels"]["x"]["p_value"] == 1
    assert (
        "disagree about exam"
        in mri("score", ours, "--against", write(tmp_path / "c.csv", 1 - truth, second), status=1).stderr
    )


@pytest.mark.long
def test_the_interval_covers_the_truth(mri, tmp_path):
    truth = np.tile(np.repeat([0, 1], 100), 2000)
    logits = np.random.default_rng(0).normal(truth * np.sqrt(2) * stats.norm.ppf(0.8))
    file = write(tmp_path / "a.csv", truth, logits, repeat=np.repeat(range(2000), 200))
    repeats = [
        repeat["labels"]["x"] for repeat in figures(mri, "score", file, "--by", "repeat")["by"]["repeat"].values()
    ]
    coverage = np.mean([one["auc_low"] <= 0.8 <= one["auc_high"] for one in repeats])
    print(f"coverage {coverage:.4f}")
    assert len(repeats) == 2000 and 0.93 <= coverage <= 0.97


@pytest.mark.parametrize("copies", [4, 140])
def test_repeating_each_patients_exam_adds_no_certainty(mri, tmp_path, copies):
    truth, first, second = sample(4)

    def scored(times):
        files = [
            write(
                tmp_path / f"{i}.csv",
                np.tile(truth, times),
                np.tile(logits, times),
                patient=[f"p{n}" for n in range(150)] * times,
            )
            for i, logits in enumerate((first, second))
        ]
        return figures(mri, "score", files[0], "--against", files[1])["labels"]["x"]

    once, repeated = scored(1), scored(copies)
    ends = [name for name in once if name.endswith(("_low", "_high"))]
    assert [repeated[name] for name in ends] == pytest.approx([once[name] for name in ends], abs=0.015)


def test_a_threshold_from_validation_is_kept(mri, tmp_path):
    valid, test = (write(tmp_path / f"{seed}.csv", *sample(seed, digits=9)[:2]) for seed in (5, 6))
    chosen, own = (figures(mri, "score", file) for file in (valid, test))
    kept = figures(mri, "score", test, "--validation", valid)
    assert kept["labels"]["x"]["threshold"] == chosen["labels"]["x"]["threshold"] != own["labels"]["x"]["threshold"]
    assert own["caveats"] and not kept["caveats"]


def test_another_tools_table_as_a_spreadsheet_saves_it(mri, tmp_path):
    (tmp_path / "a.csv").write_bytes(
        "\ufeffID;Tear True;Tear Prob\r\na;yes;0,9\r\nb;no;0,3\r\n\r\nc;1;0,3\r\nd;NA;\r\ne;0;0\r\n".encode()
    )
    assert figures(mri, "score", tmp_path / "a.csv")["labels"]["Tear"]["auc"] == 0.875


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id,x_true,x_prob\na,1,90\n", 'row 2 has "90"'),
        ("id,x_true,x_prob\na,1,0.5\na,0,0.5\n", "earlier row"),
        ("id,x_true,x_logit\na,1,\n", "no prediction"),
        ("id,x_true,x_prob\na,maybe,0.5\n", "maybe"),
        ("id,x_true\na,1\n", "x_prob"),
        ("id,x\na,1\n", "_true"),
    ],
)
def test_a_bad_table_gets_a_message(mri, tmp_path, text, words):
    (tmp_path / "a.csv").write_text(text)
    assert words in mri("score", tmp_path / "a.csv", status=1).stderr


def test_predictive_values_and_wanted_operating_points(mri, tmp_path):
    truth, first, second = sample(7, digits=9)
    file = write(tmp_path / "a.csv", truth, first, y_true=truth, y_logit=second)
    ours = figures(mri, "score", file, "--threshold", "0.4,y:0.7")["labels"]
    for label, calls in (("x", special.expit(first) >= 0.4), ("y", special.expit(second) >= 0.7)):
        for name, side in (("ppv", 1), ("npv", 0)):
            interval = stats.binomtest(sum(truth[calls == side] == side), sum(calls == side)).proportion_ci(
                method="wilson"
            )
            assert [ours[label][name + end] for end in ("", "_low", "_high")] == pytest.approx(
                [metrics.precision_score(truth, calls, pos_label=side), *interval]
            )
    ours = figures(mri, "score", file, "--sensitivity", 0.9, "--specificity", "y=0.95")["labels"]
    false_rate, true_rate, _ = metrics.roc_curve(truth, first, drop_intermediate=False)
    assert ours["x"]["sensitivity"] >= 0.9
    assert ours["x"]["specificity"] == pytest.approx(1 - min(false_rate[true_rate >= 0.9]))
    false_rate, true_rate, _ = metrics.roc_curve(truth, second, drop_intermediate=False)
    assert ours["y"]["specificity"] >= 0.95
    assert ours["y"]["sensitivity"] == pytest.approx(max(true_rate[false_rate <= 0.05]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--sensitivity", 90], "from 0 to 1"),
        (["--threshold", "z:0.5"], "no label"),
        (["--threshold", "0,1"], "decimal point"),
        (["--sensitivity", 0.9, "--specificity", 0.9], "second rule"),
        (["--threshold", 0.5, "--validation", "a.csv"], "not both"),
    ],
)
def test_a_bad_rule_for_thresholds_gets_a_message(mri, tmp_path, options, words):
    write(tmp_path / "a.csv", *sample(0)[:2])
    assert words in mri("score", "a.csv", *options, status=1, cwd=tmp_path).stderr


def test_validation_on_the_same_exams_or_patients_is_warned_of(mri, tmp_path):
    truth, first, second = sample(8)
    patients = [f"p{n}" for n in range(150)]
    file = write(tmp_path / "a.csv", truth, first, patient=patients)
    assert (
        "150 of these same exams" in mri("score", file, "--validation", write(tmp_path / "b.csv", truth, second)).stderr
    )
    later = write(tmp_path / "c.csv", truth, second, id=range(200, 350), patient=[name.upper() for name in patients])
    assert "the patients of 150" in mri("score", file, "--validation", later).stderr


def test_few_patients_get_students_test_and_a_warning(mri, tmp_path):
    generator, truth = np.random.default_rng(0), np.repeat([0, 1], 6)
    first, second = truth + generator.normal(size=(2, 12))
    result = figures(
        mri, "score", write(tmp_path / "a.csv", truth, first), "--against", write(tmp_path / "b.csv", truth, second)
    )
    gaps = [one - two for one, two in zip(components(truth, first), components(truth, second), strict=True)]
    t = gaps[0].mean() / np.sqrt(sum(gap.var(ddof=1) / len(gap) for gap in gaps))
    assert t != 0 and result["labels"]["x"]["p_value"] == pytest.approx(2 * stats.t.sf(abs(t), 11), abs=1e-12)
    assert "6 positive exams of 6 patients" in str(result["caveats"])
    perfect = figures(mri, "score", write(tmp_path / "c.csv", truth, truth))["labels"]["x"]
    assert 0.5 < perfect["auc_low"] < 0.9 and perfect["auc"] == perfect["auc_high"] == 1


@pytest.mark.parametrize("declared", [False, True])
def test_the_figures_of_classes_equal_scikit_learns(mri, tmp_path, declared):
    generator, names = np.random.default_rng(0), np.array(["none", "very_low", "very_high", "absent"])
    truth = generator.choice(3, 200, p=[0.6, 0.3, 0.1])
    # What goes into a softmax, as another tool may call its logits.
    logits = 2 * np.eye(4)[truth] + generator.normal(size=(200, 4)) + generator.normal(size=(200, 1))
    probabilities = special.softmax(logits, 1)
    called = (probabilities * [1, 2, 6, 1]).argmax(1) if declared else probabilities.argmax(1)
    columns = {"id": range(200), "grade_left_true": truth % 2, "grade_left_prob": generator.random(200)}
    for k, name in enumerate(names):
        parts = {"true": (truth == k).astype(int), "logit": logits[:, k], "prob": probabilities[:, k]}
        columns |= {f"grade_{name}_{part}": values for part, values in parts.items()}
    file = write_columns(tmp_path / "a.csv", columns | ({"grade_class": names[called]} if declared else {}))
    ours = figures(mri, "score", file)["labels"]["grade"]
    with pytest.warns(UserWarning, match="classes not in y_true"):
        balanced = metrics.balanced_accuracy_score(truth, called)
    expected = {
        "accuracy": metrics.accuracy_score(truth, called),
        "balanced_accuracy": balanced,
        "macro_f1": metrics.f1_score(truth, called, average="macro"),
        "kappa": metrics.cohen_kappa_score(truth, called),
        "auc": np.mean([metrics.roc_auc_score(truth == k, probabilities[:, k]) for k in range(3)]),
    }
    assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert all(ours[f"{name}_low"] < ours[name] < ours[f"{name}_high"] for name in expected)
    assert ours["classes"] == list(names) and ours["confusion"] == metrics.confusion_matrix(truth, called).tolist()
    assert f"kappa {expected['kappa']:.3f}" in mri("score", file).stdout
