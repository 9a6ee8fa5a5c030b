"""Folders of scans without a table: their ids, and predicting on them."""

import shutil

import pytest
from exam_files import depths, inspect, save_npy, save_series
from runs import QUICK, table


@pytest.mark.parametrize(
    "ids",
    [
        {"0000.npy": "0000", "0001.npy": "0001", "0005.npy": "0005"},
        {"site a/12.npy": "12", "site b/3.v2.npy": "3.v2", "site b/-4.npy": "-4"},
        {"p1/anat/t2.npy": "p1", "p2/anat/t2.npy": "p2"},
        {"p1/t1": "p1_t1", "p1/t2": "p1_t2", "p2/t2": "p2_t2"},
        {"dicom/0007": "0007", "dicom/0009": "0009"},
    ],
    ids=lambda ids: next(iter(ids)),
)
def test_ids_come_from_the_scans_own_names(mri, tmp_path, ids):
    for depth, path in enumerate(ids, 2):
        (save_npy if path.endswith(".npy") else save_series)(tmp_path / "export" / path, depth=depth)
    inspect(mri, tmp_path / "export", "--manifest", tmp_path / "m.csv")
    assert depths(inspect(mri, tmp_path / "m.csv")) == {name: {"scan": n} for n, name in enumerate(ids.values(), 2)}


def test_stacks_that_share_a_path_get_ids_that_no_other_has(mri, tmp_path):
    save_series(tmp_path / "a", prefix="x")
    save_series(tmp_path / "a", prefix="y")
    save_series(tmp_path / "a_1")
    assert sorted(depths(inspect(mri, tmp_path))) == ["a_1", "a_2", "a_3"]


@pytest.fixture(scope="module")
def predict(mri, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("folders")
    mri("fit", tiny, *QUICK, "--epochs", 1, "--report", 0, "--out", folder / "run")

    def run(data, *options, status=0):
        done = mri(
            "predict", folder / "run", data, "--precision", "fp32", *options, "--out", folder / "p.csv", status=status
        )
        return done.stderr if status else {row["id"]: float(row["lesion_logit"]) for row in table(folder / "p.csv")}

    return run


def test_a_folder_of_scans_in_three_formats_gives_its_manifests_predictions(predict, tiny, tmp_path):
    expected = pytest.approx(predict(tiny), abs=1e-5)
    assert predict(tiny.parent / "scans") == expected
    assert predict(shutil.make_archive(tmp_path / "scans", "zip", tiny.parent / "scans")) == expected


@pytest.mark.long
def test_a_study_is_one_exam(predict, tmp_path):
    for patient in ("p1", "p2"):
        for name in ("t1", "t2", "scout"):
            save_series(tmp_path / patient / name, SeriesDescription=name)
    assert "--select 'description=t1'" in predict(tmp_path / "p1", status=1)
    assert "2 of 2 exams" in predict(tmp_path, status=1)
    expected = {patient: predict(tmp_path / patient / "t2")["t2"] for patient in ("p1", "p2")}
    assert predict(tmp_path, "--select", "description=t2") == pytest.approx(expected, abs=1e-5)


def test_studies_mixed_in_one_folder_are_told_apart(predict, tmp_path):
    for study in "12":
        save_series(tmp_path / "all", prefix=study, StudyInstanceUID=f"1.{study}")
    logits = predict(tmp_path / "all")
    assert list(logits) == ["all_1", "all_2"] and len(set(logits.values())) == 2


def test_a_damaged_scan_is_not_just_left_out(predict, tmp_path):
    for name in "abc":
        save_npy(tmp_path / f"{name}.npy")
    (tmp_path / "b.npy").write_bytes(b"\x93NUMPY")
    assert "b.npy is truncated" in predict(tmp_path, status=1)
    assert list(predict(tmp_path, "--skip-bad")) == ["a", "c"]
