"""Whether intervals cover the truth and tests keep their level, in simulated studies of awkward sizes."""

import numpy as np
import pytest
from runs import figures, write_columns
from scipy import special, stats

pytestmark = pytest.mark.slow

STUDIES = 2000
AT_ONCE = 250
SENSITIVITY = 0.8

# Exams of each patient, the share of positives, whether a patient's exams share a label, and the true AUC.
AWKWARD = {
    "10 patients of 3 exams": ([3] * 10, 0.5, True, 0.8),
    "10 patients of 3 exams, labelled one by one": ([3] * 10, 0.5, False, 0.8),
    "30 patients of one exam and 3 of 15": ([1] * 30 + [15] * 3, 0.5, True, 0.8),
    "30 of one and 3 of 15, labelled one by one": ([1] * 30 + [15] * 3, 0.5, False, 0.8),
    "5 positives in 100": ([1] * 100, 0.05, True, 0.8),
    "5 positives in 100, and a patient with two exams": ([1] * 98 + [2], 0.05, True, 0.9),
}
ORDINARY = {
    "100 exams": ([1] * 100, 0.5, True, 0.8),
    "15 positives in 100": ([1] * 100, 0.15, True, 0.9),
    "50 patients of 2 exams": ([2] * 50, 0.4, True, 0.8),
    "60 patients of 1 to 4 exams": ([1, 2, 3, 4] * 15, 0.5, False, 0.8),
}


def simulate(generator, sizes, share, by_patient, auc):
    """[studies, exams] of truths, and of two equally good models' scores. A patient's scores correlate by 0.7."""
    patient = np.repeat(range(len(sizes)), sizes)
    units = len(sizes) if by_patient else len(patient)
    truth = generator.permuted(np.tile(np.arange(units) < round(share * units), (AT_ONCE, 1)), axis=1)
    truth = truth[:, patient] if by_patient else truth

    def noise():
        own = generator.normal(size=(AT_ONCE, len(sizes)))[:, patient]
        return np.sqrt(0.7) * own + np.sqrt(0.3) * generator.normal(size=truth.shape)

    # Positives lie above 0 with the chance SENSITIVITY.
    common = (truth - 1) * np.sqrt(2) * stats.norm.ppf(auc) + stats.norm.ppf(SENSITIVITY) + noise() / np.sqrt(2)
    return patient, truth.astype(int), [common + noise() / np.sqrt(2) for _ in range(2)]


@pytest.mark.parametrize("name", AWKWARD | ORDINARY)
def test_intervals_cover_and_tests_keep_their_level(mri, tmp_path, name):
    design, generator, studies = (AWKWARD | ORDINARY)[name], np.random.default_rng(0), []
    for _ in range(STUDIES // AT_ONCE):
        patient, truth, models = simulate(generator, *design)
        for model, scores in enumerate(models):
            columns = {"id": range(len(patient)), "patient": [f"p{number}" for number in patient]}
            for study in range(AT_ONCE):
                columns |= {f"s{study}_true": truth[study], f"s{study}_logit": scores[study].round(6)}
            write_columns(tmp_path / f"{model}.csv", columns)
        result = figures(mri, "score", tmp_path / "0.csv", "--against", tmp_path / "1.csv", "--threshold", 0.5)
        assert ("Too few patients" in str(result["caveats"])) if name in AWKWARD else result["caveats"] == []
        studies += result["labels"].values()
    specificity = stats.norm.cdf(np.sqrt(2) * stats.norm.ppf(design[3]) - stats.norm.ppf(SENSITIVITY))
    coverage = {
        figure: float(np.mean([one[f"{figure}_low"] <= truth <= one[f"{figure}_high"] for one in studies]))
        for figure, truth in (("auc", design[3]), ("sensitivity", SENSITIVITY), ("specificity", specificity))
    }
    alarms = np.mean([one["p_value"] is not None and one["p_value"] < 0.05 for one in studies])
    print(f"{name}: false alarms {alarms:.4f}, coverage {coverage}")
    assert len(studies) == STUDIES and alarms <= 0.07 and min(coverage.values()) >= 0.92


def by_study(mri, file, count, columns):
    study = np.repeat(range(STUDIES), count)
    write_columns(file, {"id": range(len(study)), "study": study} | {k: np.ravel(v) for k, v in columns.items()})
    return [one["labels"] for one in figures(mri, "score", file, "--by", "study")["by"]["study"].values()]


@pytest.mark.parametrize("signal", [0, 1.2, 2.5])
def test_the_interval_holds_for_folds_that_trained_on_each_other(mri, tmp_path, signal):
    generator, truth, fold = np.random.default_rng(0), np.arange(60) % 2, np.arange(60) // 2 % 5
    features = generator.normal(size=(STUDIES, 60, 50))
    features[..., 0] += signal * truth
    scores, true_auc = np.zeros((STUDIES, 60)), np.zeros(STUDIES)
    for held in range(5):
        weights = np.einsum("sef,e->sf", features[:, fold != held], truth[fold != held] - 0.5)
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        scores[:, fold == held] = np.einsum("sef,sf->se", features[:, fold == held], weights)
        true_auc += stats.norm.cdf(signal * weights[:, 0] / np.sqrt(2)) / 5
    columns = {"fold": np.tile(fold, STUDIES), "x_true": np.tile(truth, STUDIES), "x_logit": scores}
    studies = by_study(mri, tmp_path / "a.csv", 60, columns)
    order = sorted(range(STUDIES), key=str)
    covered = [
        one["x"]["auc_low"] <= true_auc[i] <= one["x"]["auc_high"] for i, one in zip(order, studies, strict=True)
    ]
    plain = [
        abs(one["x"]["auc"] - true_auc[i]) <= 1.96 * np.sqrt(one["x"]["auc_variance"])
        for i, one in zip(order, studies, strict=True)
    ]
    print(f"folds, AUC {true_auc.mean():.2f}: coverage {np.mean(covered):.4f}, and {np.mean(plain):.4f} unwidened")
    assert np.mean(covered) >= 0.92


@pytest.mark.parametrize(("shares", "exams"), [([1, 1, 1], 1), ([6, 3, 1], 1), ([1, 1, 1], 3)])
def test_the_intervals_of_classes_cover(mri, tmp_path, shares, exams):
    generator, count, shares = np.random.default_rng(0), 120, np.array(shares) / sum(shares)
    calls = np.array([[0.8, 0.15, 0.05], [0.2, 0.6, 0.2], [0.1, 0.2, 0.7]])
    joint = shares[:, None] * calls
    # A patient's exams share their class, and mostly their call.
    truth = generator.choice(3, (STUDIES, count // exams), p=shares).repeat(exams, 1)
    luck = generator.random((STUDIES, count // exams)).repeat(exams, 1)
    luck = np.where(generator.random(truth.shape) < 0.7, luck, generator.random(truth.shape))
    called = (luck[..., None] > calls.cumsum(1)[truth]).sum(-1)
    probabilities = special.softmax(np.eye(3)[called], axis=-1)
    columns = {"patient": [f"p{n}" for n in np.arange(truth.size) // exams]}
    for k in range(3):
        columns |= {f"y_{k}_true": (truth == k).astype(int), f"y_{k}_prob": probabilities[..., k]}
    chance = joint.sum(0) @ shares
    expected = {
        "accuracy": joint.trace(),
        "balanced_accuracy": calls.trace() / 3,
        "macro_f1": np.mean(2 * joint.diagonal() / (joint.sum(0) + shares)),
        "kappa": (joint.trace() - chance) / (1 - chance),
    }
    studies = [one["y"] for one in by_study(mri, tmp_path / "a.csv", count, columns)]
    coverage = {
        name: float(np.mean([one[f"{name}_low"] <= value <= one[f"{name}_high"] for one in studies]))
        for name, value in expected.items()
    }
    print(f"classes {shares.round(2)}, {exams} a patient: {coverage}")
    assert min(coverage.values()) >= 0.92 and max(coverage.values()) <= 0.995
