"""The figures of numbers, grades and survival, against scikit-learn, SciPy and lifelines."""

import numpy as np
import pytest
from lifelines.statistics import logrank_test
from lifelines.utils import concordance_index
from runs import figures, write_columns
from scipy import stats
from sklearn import metrics

EXACT = {"abs": 1e-6, "rel": 1e-6}


def study(count, seed, noise=1.0):
    """Rounded, so that truths, times and risks all have ties. A seed's truths are the same for any noise."""
    generator = np.random.default_rng(seed)
    hidden = generator.normal(size=count)
    time, follow_up = generator.exponential(np.exp(-hidden) * 8), generator.uniform(0, 20, count)
    seen = (hidden + noise * np.random.default_rng([seed, int(100 * noise)]).normal(size=count)).round(1)
    grade = np.digitize(hidden, [-0.8, 0, 0.8])
    columns = {"id": np.arange(count), "patient": np.arange(count) // 2, "site": np.resize(list("aab"), count)}
    columns |= {"age_true": (60 + 10 * hidden).round(), "age_value": 61 + 7 * seen}
    columns |= {"age_low": 50 + 7 * seen, "age_high": 72 + 7 * seen}
    columns |= {"os_true": np.minimum(time, follow_up).round(), "os_event": (time < follow_up) * 1, "os_risk": seen}
    shares = np.exp(-((seen[:, None] - [-1.5, -0.45, 0.42, 1.5]) ** 2))
    for index, name in enumerate(["none", "mild", "moderate", "severe"]):
        columns |= {f"g_{name}_true": (grade == index) * 1, f"g_{name}_prob": shares[:, index] / shares.sum(1)}
    return columns, grade, shares.argmax(1)


def references(columns, grade, called, rows):
    own = {name: values[rows] for name, values in columns.items()}
    true, value = own["age_true"], own["age_value"]
    return {
        ("age", "mae"): metrics.mean_absolute_error(true, value),
        ("age", "rmse"): metrics.root_mean_squared_error(true, value),
        ("age", "r2"): metrics.r2_score(true, value),
        ("age", "pearson"): stats.pearsonr(true, value)[0],
        ("age", "bias"): np.mean(value - true),
        ("age", "coverage"): np.mean((own["age_low"] <= true) & (true <= own["age_high"])),
        ("os", "concordance"): concordance_index(own["os_true"], -own["os_risk"], own["os_event"]),
        ("g", "kappa"): metrics.cohen_kappa_score(grade[rows], called[rows], weights="quadratic"),
    }


@pytest.mark.parametrize("seed", range(3))
def test_figures_agree_with_the_references(mri, tmp_path, seed):
    columns, grade, called = study(150, seed)
    scored = figures(mri, "score", write_columns(tmp_path / "t.csv", columns), "--ordinal", "g", "--by", "site")
    for labels, rows in [
        (scored["labels"], np.full(150, True)),
        (scored["by"]["site"]["b"]["labels"], columns["site"] == "b"),
    ]:
        for (name, key), expected in references(columns, grade, called, rows).items():
            assert labels[name][key] == pytest.approx(expected, **EXACT), key
            assert labels[name][f"{key}_low"] < expected < labels[name][f"{key}_high"]
    assert scored["labels"]["g"]["confusion"] == metrics.confusion_matrix(grade, called).tolist()
    time, event, high = columns["os_true"], columns["os_event"], columns["os_risk"] > np.sort(columns["os_risk"])[74]
    expected = logrank_test(time[high], time[~high], event[high], event[~high]).p_value
    assert scored["labels"]["os"]["logrank_p"] == pytest.approx(expected, rel=1e-6)
    unordered = figures(mri, "score", tmp_path / "t.csv")["labels"]["g"]["kappa"]
    assert unordered == pytest.approx(metrics.cohen_kappa_score(grade, called))


def test_against_is_a_paired_jackknife_over_patients(mri, tmp_path):
    ours, other = study(60, 0, 0.5), study(60, 0, 2)
    files = [write_columns(tmp_path / f"{index}.csv", one[0]) for index, one in enumerate((ours, other))]
    labels = figures(mri, "score", files[0], "--against", files[1], "--ordinal", "g")["labels"]
    subsets = [ours[0]["patient"] != patient for patient in range(-1, 30)]
    first, second = ([references(*one, rows) for rows in subsets] for one in (ours, other))
    for name, key in [("age", "mae"), ("os", "concordance"), ("g", "kappa")]:
        whole, *without = (one[name, key] - two[name, key] for one, two in zip(first, second, strict=True))
        deviation = np.sqrt(np.sum((np.array(without) - whole) ** 2) * 29 / 30)
        assert labels[name][f"other_{key}"] == pytest.approx(second[0][name, key], **EXACT)
        assert labels[name][f"{key}_difference_high"] == pytest.approx(whole + stats.t.ppf(0.975, 29) * deviation)
        assert labels[name]["p_value"] == pytest.approx(2 * stats.t.sf(abs(whole) / deviation, 29), **EXACT)

    other[0]["age_true"][3] += 1
    said = mri("score", files[0], "--against", write_columns(files[1], other[0]), status=1).stderr
    assert 'disagree about exam "3": age_true' in said


@pytest.mark.long
def test_intervals_cover_the_true_figures(mri, tmp_path):
    """400 studies of 100 exams are the groups of one table."""
    columns, grade, called = study(40_000, 1)
    columns["study"] = columns["id"] // 100
    scored = figures(mri, "score", write_columns(tmp_path / "t.csv", columns), "--by", "study", "--ordinal", "g")
    for (name, key), truth in references(columns, grade, called, slice(None)).items():
        own = [one["labels"][name] for one in scored["by"]["study"].values()]
        assert 0.91 <= np.mean([one[f"{key}_low"] <= truth <= one[f"{key}_high"] for one in own]) <= 0.99, key


@pytest.mark.long
def test_what_is_undefined_is_null_and_small_units_keep_their_digits(mri, tmp_path):
    columns = {"id": "abc", "adc_true": [8e-4, 9e-4, ""], "adc_value": [7e-4] * 3}
    columns |= {"os_true": [1, 2, 3], "os_event": [0, 0, 0], "os_risk": [1, 2, 3]}
    file = write_columns(tmp_path / "t.csv", columns)
    labels = figures(mri, "score", file)["labels"]
    assert (labels["adc"]["pearson"], labels["adc"]["coverage"], labels["os"]["concordance"]) == (None, None, None)
    assert "mae 0.00015 " in mri("score", file).stdout
    for name, cell in [("os_true", -1), ("os_event", 2), ("os_risk", ""), ("os_risk", "inf")]:
        said = mri("score", write_columns(file, columns | {name: [1, cell, 1]}), status=1).stderr
        assert "row 3" in said and name in said
