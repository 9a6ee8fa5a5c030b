"""`score` on tables with folds: no exam's label may help its own fold."""

import numpy as np
import pytest
from calibrations import calibrated
from runs import figures, write_columns
from scipy import special
from sklearn import metrics


@pytest.fixture
def study():
    """Four folds of unequal size, whose models have scales of their own."""
    generator = np.random.default_rng(0)
    fold = np.repeat(range(4), [20, 30, 40, 50])
    truth = (generator.random(len(fold)) < 0.4).astype(int)
    return fold, truth, (truth + generator.normal(size=len(fold))) * (1 + fold / 2) + fold / 2


def scored(mri, folder, fold, truth, logits, *options, **more):
    columns = {"id": range(len(fold)), "fold": fold, "x_true": truth, "x_logit": logits} | more
    return figures(mri, "score", write_columns(folder / "a.csv", columns), *options)


def within_folds(fold, truth, logits):
    parts = [fold == one for one in set(fold)]
    pairs = [truth[part].sum() * (1 - truth[part]).sum() for part in parts]
    return np.average([metrics.roc_auc_score(truth[part], logits[part]) for part in parts], weights=pairs)


def test_exams_are_compared_within_folds_of_any_name(mri, tmp_path, study):
    fold, truth, logits = study
    for names in (fold, fold + 1.0, np.array(["Oslo", "Rome", "Bern", "Riga"])[fold]):
        result = scored(mri, tmp_path, names, truth, logits)
        assert result["labels"]["x"]["auc"] == pytest.approx(within_folds(*study), abs=1e-12)
        assert result["folds"] == 4 and result["caveats"] == []
    shifted = scored(mri, tmp_path, fold, truth, logits + 3 * fold)["labels"]["x"]
    for name in ("auc", "auc_low", "average_precision"):
        assert shifted[name] == pytest.approx(result["labels"]["x"][name], abs=1e-12)


def test_a_folds_threshold_comes_from_the_other_folds(mri, tmp_path, study):
    fold, truth, logits = study
    result, called = scored(mri, tmp_path, *study, "--by", "fold"), np.zeros(len(fold), bool)
    for one in range(4):
        threshold = result["by"]["fold"][str(one)]["labels"]["x"]["threshold"]
        calls, outside = special.expit(logits) >= threshold, fold != one
        false_rate, true_rate, _ = metrics.roc_curve(truth[outside], logits[outside])
        youden = metrics.balanced_accuracy_score(truth[outside], calls[outside], adjusted=True)
        assert youden == pytest.approx(max(true_rate - false_rate))
        called[~outside] = calls[~outside]
    assert result["labels"]["x"]["sensitivity"] == pytest.approx(metrics.recall_score(truth, called))
    assert result["labels"]["x"]["npv"] == pytest.approx(metrics.precision_score(truth, called, pos_label=0))


def test_probabilities_that_a_fold_calibrated_itself_are_replaced(mri, tmp_path, study):
    fold, truth, logits = study
    own, fair = np.zeros(len(fold)), np.zeros(len(fold))
    for inside in (fold == one for one in range(4)):
        own[inside] = calibrated(truth[inside], logits[inside])(logits[inside])
        fair[inside] = calibrated(truth[~inside], logits[~inside])(logits[inside])
    result = scored(mri, tmp_path, *study, x_prob=own)
    assert result["labels"]["x"]["brier"] == pytest.approx(metrics.brier_score_loss(truth, fair), abs=1e-6)
    assert "calibrated on their own folds" in str(result["caveats"])
    assert scored(mri, tmp_path, *study, x_prob=fair) == result | {"caveats": []}
    raw = scored(mri, tmp_path, *study, x_prob=special.expit(logits))["labels"]["x"]
    assert raw["brier"] == pytest.approx(metrics.brier_score_loss(truth, special.expit(logits)))


def test_each_table_of_a_comparison_keeps_its_own_folds(mri, tmp_path, study):
    fold, truth, logits = study
    other = {"id": range(len(fold)), "fold": np.arange(len(fold)) % 3, "x_true": truth, "x_logit": logits}
    result = scored(mri, tmp_path, *study, "--against", write_columns(tmp_path / "b.csv", other))["labels"]["x"]
    assert result["other_auc"] == pytest.approx(within_folds(other["fold"], truth, logits))
    assert result["auc_difference"] == pytest.approx(within_folds(*study) - result["other_auc"])


def test_the_variance_is_the_jackknifes_over_patients(mri, tmp_path, study):
    fold, truth, logits = study
    patient, logits = np.arange(len(fold)) // 5, logits.round()
    ours = scored(mri, tmp_path, fold, truth, logits, patient=[f"p{n}" for n in patient])["labels"]["x"]
    without = [within_folds(*(part[patient != one] for part in (fold, truth, logits))) for one in range(28)]
    assert ours["auc_variance"] == pytest.approx(np.sum((np.array(without) - ours["auc"]) ** 2) * 27 / 28)


def test_doubtful_folds_are_named(mri, tmp_path, study):
    fold, truth, logits = study
    alone = scored(mri, tmp_path, range(len(fold)), truth, logits)
    assert alone["labels"]["x"]["auc"] == pytest.approx(metrics.roc_auc_score(truth, logits))
    assert "No fold has both classes" in str(alone["caveats"])
    assert "leaves out 20 exams" in str(scored(mri, tmp_path, fold, truth * (fold > 0), logits)["caveats"])
    patients = ["P007", *(f"q{n}" for n in range(138)), "p7"]
    assert "in several folds" in str(scored(mri, tmp_path, *study, patient=patients)["caveats"])
