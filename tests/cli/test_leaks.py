"""Leaks and shortcuts that `inspect`, `fit` and `predict` must notice, and clean data on which they must not."""

import json
import shutil

import nibabel as nib
import numpy as np
import pytest
from exam_files import inspect, noise, save_npy, stopping
from runs import QUICK, figures, metrics, table, write_table
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

BRIEF = [*QUICK, "--epochs", 1, "--report", 0]


@pytest.fixture(scope="module")
def exams(tmp_path_factory):
    """Rows for 40 stacks of noise, two of each patient."""
    folder, rows = tmp_path_factory.mktemp("noise"), []
    for i in range(40):
        save_npy(folder / f"{i}.npy", noise(i, (3, 32, 32)))
        rows.append({"id": f"exam{i}", "path": folder / f"{i}.npy", "patient": f"secret{i // 2}", "y": i // 2 % 2})
    return rows


def with_splits(rows, **ranges):
    return [rows[i] | {"split": split} for split, places in ranges.items() for i in places]


def messages(report):
    return "\n".join(problem["message"] for problem in report["problems"])


def without_metadata(weights, copy):
    with safe_open(weights, "np") as opened:
        kept = {"format_version": "1", "config": opened.metadata()["config"]}
    save_file(load_file(weights), copy, kept)
    return copy


@pytest.fixture(scope="module")
def first(mri, exams, tmp_path_factory):
    """A run that trained on exams 0 to 10, which leaves out the other exam of patient 5."""
    folder = tmp_path_factory.mktemp("first")
    data = write_table(folder / "exams.csv", with_splits(exams, train=range(11), valid=range(12, 16)))
    mri("fit", data, *BRIEF, "--out", folder / "run")
    return folder / "run"


@pytest.mark.long
def test_weights_that_trained_on_held_out_exams(mri, exams, first, tmp_path):
    weights = shutil.copy(first / "best.safetensors", tmp_path)
    assert b"secret" not in (first / "best.safetensors").read_bytes()
    renamed = [row | {"id": f"new{i}", "patient": f"other{i // 2}"} for i, row in enumerate(exams)]
    data = write_table(
        tmp_path / "exams.csv", with_splits(renamed, train=range(16, 40), valid=range(8, 16), test=range(4))
    )
    options = ["--weights", weights, "--size", 24]
    said = mri("fit", data, *BRIEF, *options, "--out", tmp_path / "second").stderr
    found = messages(inspect(mri, data, "--weights", weights))
    for text in (said, found):
        assert "trained on 4 of the exams in valid" in text and "trained on 4 of the exams in test" in text
    moved = shutil.copy(tmp_path / "second/predictions.csv", tmp_path / "moved.csv")
    assert "were trained on 4 of these exams" in mri("score", moved).stderr
    assert "were trained on 4 of" in mri("evaluate", tmp_path / "second", data, "--split", "test").stderr

    # The second run never trained on exams 0 to 11 itself.
    again = ["--weights", tmp_path / "second/best.safetensors"]
    assert "trained on 4 of the exams in test" in messages(inspect(mri, data, *again))
    assert "trained on 28 of the exams in the folds" in messages(inspect(mri, data, *again, "--folds", 2))


def test_weights_that_saw_only_training_exams_raise_no_alarm(mri, exams, first, tmp_path):
    data = write_table(tmp_path / "exams.csv", with_splits(exams, train=range(20), valid=range(20, 40)))
    done = mri("fit", data, *BRIEF, "--weights", first / "best.safetensors", "--out", tmp_path / "run")
    assert "warning" not in done.stderr and "first weights" not in done.stdout


@pytest.mark.long
def test_weights_without_a_list_are_known_by_their_run_folder(mri, exams, first, tmp_path):
    run = shutil.copytree(first, tmp_path / "run")
    data = write_table(tmp_path / "exams.csv", with_splits(exams, train=range(16, 40), valid=range(8)))
    weights = without_metadata(first / "best.safetensors", run / "best.safetensors")
    assert "trained on 8 of the exams in valid" in messages(inspect(mri, data, "--weights", weights))
    alone = shutil.copy(weights, tmp_path)
    assert "no list of its scans" in messages(inspect(mri, data, "--weights", alone))
    assert "no telling" in mri("evaluate", alone, data).stderr
    assert "trained on 8 of" in mri("evaluate", shutil.copy(first / "last.safetensors", tmp_path), data).stderr


@pytest.mark.parametrize(
    ("clean", "other"),
    [("{:04}", "{}"), ("p{}", "P{}"), ("p {}", "p\u00a0{}"), ("{}", "{}.0"), ("\u00e9-{:02}", "\u00c9_{}\u200b")],
)
def test_one_patient_in_two_spellings(mri, exams, tmp_path, clean, other):
    def report(spell, **splits):
        rows = [row | {"patient": spell(i).format(i // 2)} for i, row in enumerate(exams)]
        return inspect(mri, write_table(tmp_path / "exams.csv", with_splits(rows, **splits) or rows))

    tidy, mixed = report(lambda i: clean), report(lambda i: other if i % 6 == 1 else clean)
    assert tidy["problems"] == [] and "spelt in several ways" in messages(mixed)
    assert mixed["exams"] == tidy["exams"]
    parted = report(lambda i: other if i == 15 else clean, train=range(15), valid=range(15, 40))
    assert len(stopping(parted)) == 2 and "is also in valid" in stopping(parted)[0]


def test_different_patients_stay_apart(mri, exams, tmp_path):
    names = ["1-23", "12-3", "123", "1230", "-123", "a123", "1.23", "1.230"]
    rows = [row | {"patient": name} for row, name in zip(exams, names, strict=False)]
    assert [exam["patient"] for exam in inspect(mri, write_table(tmp_path / "exams.csv", rows))["exams"]] == names


@pytest.mark.long
def test_an_unused_column_that_repeats_like_a_patients(mri, exams, tmp_path):
    generator = np.random.default_rng(0)
    columns = {
        "MRN": np.arange(20),
        "Hospital no": generator.integers(10**6, 10**7, 20),
        "code": [f"KX{n}" for n in generator.integers(1000, 9999, 20)],
        "PatientAge": np.arange(20) + 30,
        "years": generator.integers(20, 90, 20),
        "bmi": generator.normal(25, 3, 20).round(1),
        "scanned": [f"2020-03-{day + 1:02}" for day in range(20)],
        "born": np.arange(20) + 1950,
        "centre": np.resize(["A1", "B2", "C3"], 20),
    }
    rows = [row | {name: values[i // 2] for name, values in columns.items()} for i, row in enumerate(exams)]
    assert inspect(mri, write_table(tmp_path / "named.csv", rows))["problems"] == []
    data = write_table(tmp_path / "exams.csv", [{k: v for k, v in row.items() if k != "patient"} for row in rows])
    assert [problem["message"].split('"')[1] for problem in inspect(mri, data)["problems"]] == list(columns)[:3]
    assert inspect(mri, data, "--patient-column", "MRN")["problems"] == []
    assert '--patient-column "MRN"' in mri("fit", data, *BRIEF, "--out", tmp_path / "run").stderr


@pytest.mark.long
def test_a_series_that_only_negatives_lack(mri, exams, tmp_path):
    def data(has_second):
        rows = [
            {"id": i, "path_a": exams[i]["path"], "path_b": exams[20 + i]["path"] if has_second(i) else "", "y": i % 2}
            for i in range(20)
        ]
        return write_table(tmp_path / "exams.csv", rows)

    assert inspect(mri, data(lambda i: i % 4 < 2))["problems"] == []
    words = 'series b is missing, alone, predicts label "y" (AUC 1.00)'
    assert words in messages(inspect(mri, data(lambda i: i % 2)))
    done = mri("fit", tmp_path / "exams.csv", *QUICK, "--epochs", 1, "--out", tmp_path / "run")
    assert words in done.stderr and "series are missing predicts" in done.stdout
    assert table(tmp_path / "run/tables/baselines.csv")[0]["Missing series alone"].startswith("1.000")


def test_validation_without_labels_keeps_the_last_epoch(mri, exams, tmp_path):
    rows = with_splits(exams, train=range(12), valid=range(12, 16))
    data = write_table(tmp_path / "exams.csv", [row | {"y": ""} if row["split"] == "valid" else row for row in rows])
    assert "is known for no exam in valid" in messages(inspect(mri, data))
    done = mri("fit", data, *QUICK, "--epochs", 3, "--patience", 1, "--out", tmp_path / "run")
    assert "No validation exam has a known label" in done.stderr and "Kept epoch: 3 of 3" in done.stdout
    assert len(metrics(tmp_path / "run")) == 3 and "chose the best" not in done.stdout


def test_exams_unlike_the_training_scans_are_flagged(mri, tmp_path):
    def scan(name, shape=(32, 32, 8), spacing=(1, 1, 4), order=(0, 1, 2), power=3):
        voxels = np.random.default_rng(len(list(tmp_path.iterdir()))).random(shape) ** power
        nib.save(
            nib.Nifti1Image(voxels.astype(np.float32), np.diag([*spacing, 1])[[*order, 3]]), tmp_path / f"{name}.nii"
        )
        return f"{name}.nii"

    rows = [{"id": i, "path_a": scan(f"a{i}"), "path_b": scan(f"b{i}"), "y": i % 2} for i in range(20)]
    mri("fit", write_table(tmp_path / "exams.csv", rows), *BRIEF, "--out", tmp_path / "run")
    changes = {
        "": {},
        "sagittal plane": {"order": (2, 0, 1)},
        "pixels of 0.5 mm": {"shape": (64, 64, 8), "spacing": (0.5, 0.5, 4)},
        "slice spacing of 9 mm": {"spacing": (1, 1, 9)},
        "field of view of 80 mm": {"shape": (80, 80, 8)},
        "depth of 30": {"shape": (32, 32, 30)},
        "mean intensity": {"power": 0.5},
    }
    new = [
        {"id": f"n{i}", "path_a": scan(f"c{i}", **how), "path_b": scan(f"d{i}")}
        for i, how in enumerate(changes.values())
    ]
    data = write_table(tmp_path / "new.csv", [*new, {"id": "short", "path_a": scan("e"), "path_b": ""}])
    weights = shutil.copy(tmp_path / "run/best.safetensors", tmp_path)
    assert "7 of these exams lie outside" in mri("predict", weights, data, "--out", tmp_path / "out.csv").stderr
    flags = [row["outside_training"] for row in table(tmp_path / "out.csv")]
    assert flags[0] == "" and all(words in flag for words, flag in zip([*changes, "no series b"], flags, strict=True))
    assert [flag.count("(training") for flag in flags[1::2]] == [1] * 4
    with safe_open(weights, "np") as opened:
        assert json.loads(opened.metadata()["training_scans"])[0]["planes"] == ["axial"]


def assert_no_alarm(mri, data, folder, *options):
    assert "warning" not in mri("fit", data, *BRIEF, *options, "--out", folder / "run").stderr
    assert "warning" not in mri("predict", folder / "run", data, "--split", "test", "--out", folder / "new.csv").stderr
    assert {row["outside_training"] for row in table(folder / "new.csv")} == {""}
    return [problem["message"] for problem in figures(mri, "inspect", data, "--size", 32, *options)["problems"]]


@pytest.mark.long
def test_the_phantoms_raise_no_alarm(mri, tmp_path):
    mri(
        "synth",
        tmp_path / "data",
        "--train",
        30,
        "--valid",
        10,
        "--test",
        100,
        "--size",
        32,
        "--max-depth",
        12,
        "--min-depth",
        4,
    )
    assert assert_no_alarm(mri, tmp_path / "data/manifest.csv", tmp_path) == []


@pytest.mark.slow
def test_the_hippocampus_raises_no_alarm(mri, shared, tmp_path):
    data = shared / "data/hippocampus/manifest.csv"
    # The crops' size does tell a little of this label, with an AUC of 0.65.
    (problem,) = assert_no_alarm(mri, data, tmp_path, "--task", "anterior_dominant")
    assert problem.startswith("The size alone")
