"""Patients that only ids, paths or DICOM headers show, and shortcuts to outcomes."""

import re
import shutil

import numpy as np
import pytest
from exam_files import inspect, noise, save_npy, save_series, stopping
from lifelines.utils import concordance_index
from runs import table, write_table
from study import write_study

BRIEF = ["--encoder", "small", "--size", 16, "--precision", "fp32", "--threads", 1, "--epochs", 1, "--report", 0]
# Twelve patients with two visits each.
VISITS = [(patient, visit) for patient in range(12) for visit in (1, 2)]
PAIRS = [{2 * patient, 2 * patient + 1} for patient in range(12)]
SINGLES = [{exam} for exam in range(24)]


def groups(exams):
    """The places of each patient's exams."""
    found = {}
    for place, exam in enumerate(exams):
        found.setdefault(exam["patient"], set()).add(place)
    return list(found.values())


def messages(report):
    return "\n".join(problem["message"] for problem in report["problems"])


def named(folder, name, path):
    rows = []
    for number, (patient, visit) in enumerate(VISITS):
        words = {"n": number, "p": patient, "v": visit, "when": ["baseline", "followup"][visit - 1]}
        save_npy(folder / path.format(**words))
        rows.append({"id": name.format(**words), "path": path.format(**words), "y": patient % 2})
    return rows


@pytest.mark.parametrize(
    ("name", "path", "expected"),
    [
        ("sub-{p:02}_ses-{v}", "{n}.npy", PAIRS),
        ("e{n}", "sub-{p:02}/ses-{v}/anat/t1.npy", PAIRS),
        ("e{n}", "flat/sub-P{p}_run-{v}_T1w.npy", PAIRS),
        ("e{n}", "002_S_{p:04}/{n}.npy", PAIRS),
        ("patient{p:03}_frame{v:02}", "{n}.npy", PAIRS),
        ("OAS2_{p:04}_MR{v}", "{n}.npy", PAIRS),
        ("K{p}-{when}", "{n}.npy", PAIRS),
        ("e{n}", "K{p}/visit{v}/t1.npy", PAIRS),
        ("e{n}", "visit{v}/K{p}.npy", PAIRS),
        ("scan_{n}", "sub-cortical/{n}.npy", SINGLES),
        ("e{n}", "class{v}/patient{p}.npy", SINGLES),
        ("site{p}_session{n}", "batch{p}/mr{n}.npy", SINGLES),
    ],
)
def test_ids_and_paths_show_patients(mri, tmp_path, name, path, expected):
    report = inspect(mri, write_table(tmp_path / "exams.csv", named(tmp_path, name, path)))
    assert groups(report["exams"]) == expected and report["problems"] == []
    assert all(len({report["exams"][exam]["split"] for exam in own}) == 1 for own in expected)


def test_a_table_has_the_last_word_and_a_given_split_is_checked(mri, tmp_path):
    rows = named(tmp_path, "sub-{p:02}_ses-{v}", "{n}.npy")

    def report(change, *options):
        changed = [row | change(place) for place, row in enumerate(rows)]
        return inspect(mri, write_table(tmp_path / "exams.csv", changed), *options)

    assert groups(report(lambda place: {"patient": f"x{place}"})["exams"]) == SINGLES
    assert groups(report(lambda place: {}, "--patient-column", "id")["exams"]) == SINGLES
    half_named = report(lambda place: {"patient": "" if place % 2 else f"x{place}"})["exams"]
    assert groups(half_named) == PAIRS and half_named[1]["patient"] == "x0"
    parted = stopping(report(lambda place: {"split": "train" if place < 15 else "valid"}))
    assert len(parted) == 2 and 'its patient "sub-07" is also in valid' in parted[0]


def test_the_manifest_of_bids_trees_has_their_participants(mri, tmp_path):
    for site in "ab":
        named(tmp_path / "bids" / site, "", "sub-{p:02}/ses-{v}/anat/sub-{p:02}_ses-{v}_T1w.npy")
        (tmp_path / "bids" / site / "dataset_description.json").write_text("{}")
    inspect(mri, tmp_path / "bids/a", "--manifest", tmp_path / "a.csv")
    assert [row["patient"] for row in table(tmp_path / "a.csv")] == [f"sub-{patient:02}" for patient, _ in VISITS]
    inspect(mri, tmp_path / "bids", "--manifest", tmp_path / "both.csv")
    assert groups(table(tmp_path / "both.csv")) == [{2 * patient, 2 * patient + 1} for patient in range(24)]


def studies(folder, id_of):
    for exam in range(24):
        save_series(folder / f"export/{exam:02}/t2", depth=2, PatientID=id_of(exam), SeriesDescription="t2")
    rows = [{"id": f"e{exam:02}", "path": f"export/{exam:02}", "y": exam // 2 % 2} for exam in range(24)]
    return write_table(folder / "exams.csv", rows)


def test_one_patient_id_stays_in_one_fold_and_in_no_file(mri, tmp_path):
    data = studies(tmp_path, lambda exam: f"MRN-77{exam // 2}")
    shutil.make_archive(tmp_path / "zipped", "zip", tmp_path / "export/03")
    data.write_text(data.read_text().replace("export/03", "zipped.zip"))
    out = tmp_path / "out"
    done = mri("fit", data, *BRIEF[:-2], "--folds", 2, "--cache", out / "cache", "--out", out / "run")
    exams = table(out / "run/splits.csv")
    assert groups(exams) == PAIRS and all(len({exams[exam]["fold"] for exam in own}) == 1 for own in PAIRS)
    assert "24 MRI exams of 12 patients" in (out / "run/report.html").read_text()
    assert {exam["patient"] for exam in exams} == {f"patient of e{2 * patient:02}" for patient in range(12)}
    assert "MRN-" not in done.stdout + done.stderr
    assert not any(b"MRN-" in file.read_bytes() for file in out.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    ("id_of", "expected"),
    [
        (lambda exam: "4711", SINGLES),
        (lambda exam: "Anonymous" if exam < 4 else f"ANON{exam // 2}", SINGLES[:4] + PAIRS[2:]),
    ],
    ids=["everyone", "some"],
)
def test_an_anonymisers_patient_id_is_noticed(mri, tmp_path, id_of, expected):
    data = studies(tmp_path, id_of)
    for report in (inspect(mri, data), inspect(mri, tmp_path / "export")):
        assert groups(report["exams"]) == expected and stopping(report) == []
        assert "the same DICOM PatientID, as an anonymiser" in messages(report)
    assert inspect(mri, data, "--patient-column", "id")["problems"] == []


def test_a_patient_id_that_may_be_either_stops_the_run(mri, tmp_path):
    data = studies(tmp_path, lambda exam: "4711" if exam < 10 else str(exam))
    assert "10 of the 24 exams" in mri("fit", data, *BRIEF, "--out", tmp_path / "run", status=1).stderr


def test_a_run_that_parted_a_patient_keeps_its_split(mri, tmp_path):
    data = write_table(tmp_path / "exams.csv", named(tmp_path, "sub-{p:02}_ses-{v}", "{n}.npy"))
    run = tmp_path / "run"
    # Without the option in its files, this is a run that knew only the table's patients.
    mri("fit", data, *BRIEF, "--patient-column", "id", "--out", run)
    for file in (run / "config.toml", run / "run.json"):
        file.write_text(re.sub(r'(patient-column"?(?: =|:) (?:"\\)?")id', r"\1patient", file.read_text()))
    splits, held_out = table(run / "splits.csv"), [row["id"] for row in table(run / "predictions.csv")]
    assert any(len({splits[exam]["split"] for exam in own}) == 2 for own in PAIRS)
    said = mri("fit", data, "--config", run / "config.toml", "--resume", "--epochs", 2, "--out", run).stderr
    assert "keeps its splits, which may leak" in said and table(run / "splits.csv") == splits
    mri("predict", run, data, "--split", "valid", "--out", tmp_path / "again.csv")
    assert [row["id"] for row in table(tmp_path / "again.csv")] == held_out


@pytest.mark.parametrize("target", [["--survival", "days,dead"], ["--regress", "days"]], ids=["survival", "number"])
def test_a_series_that_only_the_sick_have(mri, tmp_path, target):
    generator, rows = np.random.default_rng(0), []
    for exam in range(40):
        for series in "ab":
            save_npy(tmp_path / f"{exam}{series}.npy", noise((exam, series)))
        days = generator.uniform(10, 300) + 250 * (exam % 2)
        paths = {"path_a": f"{exam}a.npy", "path_b": "" if exam % 2 else f"{exam}b.npy"}
        rows.append({"id": exam, **paths, "days": round(days), "dead": int(exam % 5 > 0)})
    data = write_table(tmp_path / "exams.csv", rows)
    events = [row["dead"] or target[0] == "--regress" for row in rows]
    expected = concordance_index([row["days"] for row in rows], np.arange(40) % 2, events)
    words = f'series b is missing, alone, predicts "days" (concordance {expected:.2f})'
    assert words in messages(inspect(mri, data, *target))
    done = mri("fit", data, *BRIEF, *target, "--out", tmp_path / "run")
    assert words in done.stderr and "series are missing predicts" in done.stdout
    shuffled = [row | {"days": days} for row, days in zip(rows, generator.permutation(40) + 1, strict=True)]
    assert inspect(mri, write_table(data, shuffled), *target)["problems"] == []


def test_labels_of_exams_centred_on_their_masks_carry_the_caveat(mri, tmp_path):
    data = write_study(tmp_path / "data")
    mri("fit", data, *BRIEF, "--task", "tear", "--series", "a", "--crop-to", "mask", "--out", tmp_path / "run")
    mri("predict", tmp_path / "run", data, "--out", tmp_path / "new.csv")
    for file in (tmp_path / "run/predictions.csv", tmp_path / "new.csv"):
        assert all("centred-on-truth" in row["caveats"] for row in table(file))
