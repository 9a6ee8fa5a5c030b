"""MRNet's layout, the challenge layouts with their shipped configs, and choosing among a folder's stacks."""

from pathlib import Path

import pytest
from exam_files import depths, inspect, save_npy, save_series, stopping

SAMPLES = Path(__file__).resolve().parents[2] / "data_samples"


@pytest.fixture
def mrnet(tmp_path):
    for split, ids in {"train": ["0000", "0001"], "valid": ["0002", "0003"]}.items():
        for name in ids:
            for depth, plane in enumerate(["axial", "coronal", "sagittal"], 2):
                save_npy(tmp_path / split / plane / f"{name}.npy", depth=depth)
        for task, labels in {"abnormal": (1, 1), "acl": (0, 1), "meniscus": (1, 0)}.items():
            (tmp_path / f"{split}-{task}.csv").write_text(f"{ids[1]},{labels[1]}\n{ids[0]},{labels[0]}\n")
    return tmp_path


def test_mrnet_gives_planes_and_tasks_in_the_order_asked_for(mri, mrnet):
    assert inspect(mri, mrnet)["exams"][0]["labels"] == {"abnormal": 1, "acl": 0, "meniscus": 1}
    report = inspect(mri, mrnet, "-t", "meniscus,acl", "-p", "sagittal,axial")
    assert [exam["split"] for exam in report["exams"]] == ["train", "train", "valid", "valid"]
    assert list(report["exams"][3]["labels"].items()) == [("meniscus", 0), ("acl", 1)]
    assert list(depths(report)["0003"].items()) == [("sagittal", 4), ("axial", 2)]
    assert report["series"]["sagittal"]["planes"] == [{"value": "sagittal", "count": 4}]


def test_mrnet_faults_are_named(mri, mrnet):
    assert "It has: abnormal, acl, meniscus" in mri("inspect", mrnet, "-t", "pcl", status=1).stderr
    assert "It has: axial, coronal, sagittal" in mri("inspect", mrnet, "-p", "sagital", status=1).stderr
    (mrnet / "train/coronal/0001.npy").unlink()
    (mrnet / "valid-acl.csv").write_text("0002,maybe\n0003,1\n0003,0\n")
    missing, maybe, twice = stopping(inspect(mri, mrnet))
    assert "coronal/0001.npy" in missing
    assert 'valid-acl.csv, row 1: exam 0002 has "maybe"' in maybe
    assert "row 3: exam 0003 has the same id as row 2" in twice
    (mrnet / "valid-acl.csv").unlink()
    assert "no valid-acl.csv" in mri("inspect", mrnet, status=1).stderr


def test_rsna_brain_2021(mri, tmp_path):
    series = {"FLAIR": 2, "T1w": 3, "T1wCE": 4, "T2w": 5}
    for case in ("00000", "00002"):
        for name, depth in series.items():
            save_series(tmp_path / "train" / case / name, depth=depth)
    (tmp_path / "train_labels.csv").write_text("BraTS21ID,MGMT_value\n00000,1\n2,0\n")
    report = inspect(mri, tmp_path / "train_labels.csv", "--config", SAMPLES / "rsna_brain_2021.toml")
    assert stopping(report) == []
    assert depths(report) == {"00000": series, "00002": series}
    assert [exam["labels"] for exam in report["exams"]] == [{"MGMT_value": 1}, {"MGMT_value": 0}]


def test_rsna_lumbar_2024(mri, tmp_path):
    rows = [
        (41, 2, "Sagittal T2/STIR"),
        (41, 3, "Axial T2"),
        (41, 4, "Axial T2"),
        (52, 5, "Sagittal T1"),
        (52, 6, "Sagittal T2/STIR"),
    ]
    for study, series, _ in rows:
        save_series(tmp_path / f"train_images/{study}/{series}", depth=series, prefix="")
    listed = "".join(f"{study},{series},{name}\n" for study, series, name in rows)
    (tmp_path / "train_series_descriptions.csv").write_text("study_id,series_id,series_description\n" + listed)
    findings = ",".join(f"spinal_canal_stenosis_{level}" for level in ("l1_l2", "l2_l3", "l3_l4", "l4_l5", "l5_s1"))
    (tmp_path / "train.csv").write_text(
        f"study_id,{findings}\n41,Normal/Mild,Moderate,Severe,,Normal/Mild\n52{',Severe' * 5}\n"
    )
    data = [tmp_path / "train.csv", "--config", SAMPLES / "rsna_lumbar_2024.toml"]

    report = inspect(mri, *data)
    assert stopping(report) == []
    assert depths(report) == {"41": {"Sagittal T2/STIR": 2}, "52": {"Sagittal T2/STIR": 6}}
    assert list(report["exams"][0]["labels"].values()) == [0, 1, 1, None, 0]

    others = ["--series", "Axial T2,Sagittal T1"]
    assert depths(inspect(mri, *data, *others)) == {
        "41": {"Axial T2": 3, "Sagittal T1": None},
        "52": {"Axial T2": None, "Sagittal T1": 5},
    }
    (repeat,) = stopping(inspect(mri, *data, *others, "--repeated-series", "refuse"))
    assert 'exam 41 has series "Axial T2" twice' in repeat


@pytest.fixture
def studies(tmp_path):
    for study in "ab":
        save_series(tmp_path / study, depth=4, prefix="x", SeriesDescription="t1_se")
        save_series(tmp_path / study, depth=5, prefix="y", SeriesDescription="t2_tse")
        save_series(
            tmp_path / study,
            depth=3,
            prefix="z",
            SeriesDescription="localizer",
            ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"],
        )
    (tmp_path / "m.csv").write_text("id,path,select,y\na,a,,1\nb,b,,0\n")
    return tmp_path / "m.csv"


def test_several_stacks_are_listed_and_never_guessed(mri, studies):
    messages = stopping(inspect(mri, studies))
    assert len(messages) == 2
    assert all(words in messages[1] for words in ("exam b", "t1_se", "t2_tse", "--select"))


def test_a_row_overrides_the_choice_for_the_data_set(mri, studies):
    assert depths(inspect(mri, studies, "--select", "description=T2*")) == {"a": {"scan": 5}, "b": {"scan": 5}}
    studies.write_text('id,path,select,y\na,a,,1\nb,b,"description=t1*,plane=axial",0\n')
    assert depths(inspect(mri, studies, "--select", "description=T2*")) == {"a": {"scan": 5}, "b": {"scan": 4}}


def test_one_folder_gives_several_series(mri, studies):
    choice = ["--select", "t2:description=t2*", "--select", "t1:description=t1*"]
    assert depths(inspect(mri, studies, *choice))["b"] == {"t2": 5, "t1": 4}
    assert depths(inspect(mri, studies, *choice, "--series", "t1"))["b"] == {"t1": 4}
    studies.write_text("id,path,select_t1,select_t2,y\na,a,description=t1*,description=t2*,1\n")
    assert depths(inspect(mri, studies)) == {"a": {"t1": 4, "t2": 5}}


def test_the_sample_set_is_sound(mri):
    report = inspect(mri, SAMPLES / "phantoms")
    assert report["problems"] == []
    assert {Path(exam["stacks"]["scan"]["path"]).suffix for exam in report["exams"]} == {".npy", ".gz", ""}
