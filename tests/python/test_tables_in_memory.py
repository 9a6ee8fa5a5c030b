"""Tables that go from Python to the program and back mean what the program's own files do."""

import json
import shutil

import mri_train
import mri_train.torch as mt
import numpy as np
import pandas
import pytest
from runs import table

pytestmark = pytest.mark.filterwarnings("ignore::mri_train.DataWarning")
BRIEF = {"size": 16, "encoder": "small", "epochs": 1, "report": False}
IDS = ["-7", "'-7", "=1", "007", "a;b", "+é", *map(str, range(10, 20))]


@pytest.fixture
def frame(study, monkeypatch):
    monkeypatch.chdir(study.parent)
    return pandas.read_csv(study).assign(
        id=IDS[::-1],
        who_grade=["II", "IV"] * 8,
        scanner_value=["007", "8"] * 8,
        mask_volume=np.arange(16) * 1.5 - 4,
        days=np.arange(16) * 5 % 16 + 1,
    )


def test_columns_of_results_have_the_types_of_their_roles(frame, tmp_path):
    by = ["who_grade", "scanner_value"]
    targets = {"task": "tear", "ordinal": "grade", "classes": "grade:low,mid,high", "survival": "days,cyst"}
    run = mri_train.fit(frame, tmp_path / "run", **targets, regress="mask_volume", times=[5, 7.5], by=by, **BRIEF)
    valid = frame[frame.split == "valid"]
    for columns in (run.predictions, mri_train.predict(run, valid, by=by)):
        texts = {name for name, cells in columns.items() if all(isinstance(cell, str) for cell in cells)}
        assert texts - {"caveats", "outside_training"} == {"id", "patient", "fold", "grade_class", *by}
        assert {"days_survival_5", "days_survival_7.5", "grade_grade"} <= set(columns) - texts
        for name in ("id", *by):
            assert columns[name] == valid[name].tolist()
        assert columns["mask_volume_true"] == valid.mask_volume.tolist()


def test_columns_of_masks_have_the_types_of_their_roles(frame, tmp_path):
    frame = frame.rename(columns={"scanner_value": "dose_ml"})
    run = mri_train.fit(frame, tmp_path / "run", segment=True, by="dose_ml", size=16, epochs=1, report=False)
    columns = mri_train.predict(run, frame[-2:], tmp_path / "masks", by="dose_ml")
    assert columns["id"] == ["'-7", "-7"] and columns["dose_ml"] == ["007", "8"]
    assert all((tmp_path / "masks" / name).exists() for name in columns["mask"])
    assert columns["1_ml"] == [float(row["1_ml"]) for row in table(tmp_path / "masks/masks.csv")]


@pytest.mark.parametrize("missing", [pandas.NA, pandas.NaT, np.float32("nan"), np.ma.masked, None], ids=repr)
def test_whatever_stands_for_missing_is_an_empty_cell(frame, missing):
    columns = frame.to_dict("list")
    for name in ("patient", "tear", "path_b"):
        columns[name][:2] = [missing, missing]
    data = mri_train.Dataset(columns, size=16, task="tear")
    assert data.patients[:3] == [*data.ids[:2], "p2"]
    assert np.isnan(data.labels[:2]).all() and not data.depths[:2, 1].any()


def test_missing_patients_and_truths_of_arrays():
    truth, scores = [0, 1] * 10, np.random.default_rng(0).random(20)
    nobody = pandas.Series([pandas.NA] * 20, dtype="string")
    assert mri_train.score(truth, scores, patients=nobody) == mri_train.score(truth, scores)
    assert mri_train.score([pandas.NA, *truth[1:]], scores) == mri_train.score([np.nan, *truth[1:]], scores)


def test_the_reader_says_which_columns_hold_paths(frame):
    frame = frame.rename(columns={"path_a": "Path A", "path_b": "path-b", "mask": "Mask A"}).assign(path_length=3)
    frame.loc[0, "path-b"] = "NA"
    data = mri_train.Dataset(frame, size=16, series="a,b", regress=["mask_volume", "path_length"], with_masks=True)
    assert data.values.tolist() == frame[["mask_volume", "path_length"]].to_numpy().tolist()
    assert data.depths[:2].tolist() == [[3, 0], [4, 4]] and data.mask_values == [1, 2]
    scores = mri_train.score({"id": [1, 2], "mask_effect_true": [0, 1], "mask_effect_prob": [0.2, 0.6]})
    assert scores["labels"]["mask_effect"]["auc"] == 1


@pytest.mark.long
def test_a_run_records_the_table_that_it_keeps(mri, frame, tmp_path, monkeypatch):
    out, options = tmp_path / "run", BRIEF | {"task": "tear"}
    with pytest.raises(mri_train.Error, match="nothing"):
        mri_train.fit(frame, out, **options | {"task": "nothing"})
    assert not out.exists()
    mri_train.fit(frame, out, **options)
    kept = (out / "exams.csv").read_bytes()
    assert json.loads((out / "run.json").read_text())["data"] == str(out / "exams.csv")
    assert pandas.read_csv(out / "exams.csv").mask_volume.tolist() == frame.mask_volume.tolist()
    for resume in (False, True):
        with pytest.raises(mri_train.Error):
            mri_train.fit(frame.assign(tear=1 - frame.tear), out, **options, resume=resume)
        assert (out / "exams.csv").read_bytes() == kept
    assert len(mri_train.fit(frame, out, **options | {"epochs": 2}, resume=True).history) == 2
    monkeypatch.chdir(tmp_path)
    mri("report", "run")
    assert "<img" in (out / "report.html").read_text(), "its pictures need the scans"
    assert mri_train.Run("run").scores == mri_train.score(out / "predictions.csv")


def test_a_models_valid_exams_are_those_that_its_run_held_out(frame, tmp_path):
    frame = frame.drop(columns="split")
    run = mri_train.fit(frame, tmp_path / "run", task="tear", **BRIEF)
    alone = shutil.copy(run.folder / "best.safetensors", tmp_path)
    # Without its labels the table would be split otherwise, so only the run's own list can say.
    for source, exams in [(run, frame), (run, frame.drop(columns="tear")), (alone, frame)]:
        batches = mt.Loader(mt.load(source).dataset(exams), "valid")
        assert sorted(name for batch in batches for name in batch.ids) == sorted(run.predictions["id"])
