"""Classes, soft labels and presets."""

import numpy as np
import pytest
import torch
from runs import QUICK, column, config, figures, metrics, rows_of, table, write_table


def test_classes_soft_labels_and_gaps_give_pytorchs_loss(mri, tiny, tmp_path):
    grades, softs = ["Normal", "moderate", "Severe", "Normal", ""], ["0.2", "1", "0,7", "", "0", "0.5"]
    rows = [row | {"grade": grades[i % 5], "soft": softs[i % 6]} for i, row in enumerate(rows_of(tiny))]
    data, run = write_table(tmp_path / "graded.csv", rows), tmp_path / "run"
    mri(
        "fit",
        data,
        *QUICK,
        "--task",
        "grade,soft",
        "--classes",
        "grade:Normal,Moderate,Severe",
        "--epochs",
        1,
        "--out",
        run,
    )

    def columns(names, suffix):
        return torch.tensor(
            [[float(row[f"{name}_{suffix}"] or "nan") for name in names] for row in table(run / "predictions.csv")]
        )

    classes = ["grade_Normal", "grade_Moderate", "grade_Severe"]
    shares, truth = columns(classes, "logit").sigmoid(), columns(classes, "true")
    assert shares.sum(1).tolist() == pytest.approx([1] * 9, abs=1e-5)
    assert columns(classes, "prob").sum(1).tolist() == pytest.approx([1] * 9, abs=1e-5)

    train = [row for row in rows if row["split"] == "train"]
    counts = torch.tensor([sum(row["grade"] == grade for row in train) for grade in grades[:3]])
    graded = ~truth[:, 0].isnan()
    loss = torch.nn.functional.nll_loss(
        shares[graded].log(), truth[graded].argmax(1), counts.sum() / 3 / counts, reduction="sum"
    )
    prevalence = np.mean([float(row["soft"].replace(",", ".")) for row in train if row["soft"]])
    logits, soft = columns(["soft"], "logit"), columns(["soft"], "true")
    known = ~soft.isnan()
    weights = torch.tensor(0.5 / (1 - prevalence)), torch.tensor((1 - prevalence) / prevalence)
    loss += torch.nn.functional.binary_cross_entropy_with_logits(
        logits[known], soft[known], weights[0], reduction="sum", pos_weight=weights[1]
    )
    assert metrics(run)[0]["valid_loss"] == pytest.approx((loss / (graded.sum() + known.sum())).item(), abs=1e-5)

    scores = figures(mri, "evaluate", run, data, "--split", "valid")["labels"]
    assert list(scores) == [*classes, "soft", "grade"]
    assert scores["soft"]["positives"] + scores["soft"]["negatives"] == (known & (soft != 0.5)).sum()


def test_a_stray_class_is_refused_by_row(mri, tiny, tmp_path):
    rows = [
        row | {"grade": "Sevre" if i == 4 else ["Mild", "Moderate", "Severe"][i % 3]}
        for i, row in enumerate(rows_of(tiny))
    ]
    said = mri(
        "fit",
        write_table(tmp_path / "graded.csv", rows),
        *QUICK,
        "--task",
        "grade",
        "--out",
        tmp_path / "run",
        status=1,
    ).stderr
    assert "row 6" in said and "Sevre" in said


@pytest.mark.long
def test_flags_override_the_file_which_overrides_the_preset(mri, tiny, tmp_path):
    (tmp_path / "my.toml").write_text('preset = "mrnet"\nema = 0.5\nwarmup = 3\nencoder-lr = 1e-6\n')
    mri(
        "fit",
        tiny,
        *["--warmup", 2, "--lr", 0.002],
        "--config",
        tmp_path / "my.toml",
        "--preset",
        "strong",
        *QUICK,
        "--epochs",
        3,
        "--lr-scheduler",
        "constant",
        "--out",
        tmp_path / "run",
    )
    assert (
        config(tmp_path / "run").items()
        >= {
            "pooling": "exam-attention",
            "adjacent": True,
            "ema": 0.5,
            "warmup": 2,
            "fit": "common",
            "encoder-lr": 1e-6,
        }.items()
    )
    rates = [line["lr"] for line in metrics(tmp_path / "run")]
    assert 0 < rates[0] < rates[1] < rates[2] == config(tmp_path / "run")["lr"]
    # The saved weights are the averaged ones that were validated.
    mri("predict", tmp_path / "run", tiny, "--split", "valid", "--precision", "fp32", "--out", tmp_path / "again.csv")
    assert column(tmp_path / "again.csv", "lesion_logit") == pytest.approx(
        column(tmp_path / "run/predictions.csv", "lesion_logit"), abs=1e-5
    )

    mri(
        "fit",
        tiny,
        "--config",
        tmp_path / "my.toml",
        "--weights",
        "none",
        "--size",
        64,
        "--epochs",
        1,
        "--out",
        tmp_path / "paper",
    )
    assert (
        config(tmp_path / "paper").items()
        >= {"encoder": "alexnet", "fit": "crop", "spatial-pooling": "mean", "pooling": "max", "ema": 0.5}.items()
    )


def test_signs_unknown_values_and_named_folds_go_through_a_run(mri, tiny, tmp_path):
    grades, sites = ["-1", "1", "0", "9"], ["Oslo", "bern", "oslo", "Bern"]
    rows = [row | {"grade": grades[i % 4], "fold": sites[i // 4 % 4]} for i, row in enumerate(rows_of(tiny))]
    data, run = write_table(tmp_path / "graded.csv", rows), tmp_path / "run"
    done = mri("fit", data, *QUICK, "--task", "grade", "--unknown", 9, "--folds", 2, "--epochs", 1, "--out", run)
    assert '"bern" is 0, "Oslo" is 1' in done.stderr
    trained = [row for row in rows if row["split"] != "test"]
    assert column(run / "predictions.csv", "fold") == [row["fold"].lower() == "oslo" for row in trained]
    # The weights know what 9 means, also in another table.
    scores = figures(mri, "evaluate", run, write_table(tmp_path / "other.csv", trained))["labels"]
    for each in (scores, figures(mri, "score", run / "predictions.csv")["labels"]):
        assert {name: (score["positives"], score["negatives"]) for name, score in each.items() if name != "grade"} == {
            f"grade_{grade}": (8, 16) for grade in grades[:3]
        }
