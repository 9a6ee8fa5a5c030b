"""What needs only numpy, against pydicom's and nibabel's files, scikit-learn and the program."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import mri_train
import nibabel
import numpy as np
import pandas
import pytest
import SimpleITK
from exam_files import noise, save_series
from runs import figures, table
from sklearn.metrics import roc_auc_score


def test_the_core_loads_no_pytorch():
    script = "import mri_train, sys; print(open('/proc/self/maps').read(), *sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "_core" in loaded and "torch" not in loaded and "pandas" not in loaded


def test_a_dicom_folder_is_read_with_its_geometry(tmp_path):
    voxels, affine = noise("dicom", (3, 5, 7)), np.array([[0, 0, 4, 9], [-0.5, 0, 0, 8], [0, -2, 0, 7], [0, 0, 0, 1]])
    save_series(tmp_path / "säule", voxels, affine=affine, RescaleSlope=2, RescaleIntercept=-5)
    volume = mri_train.read(tmp_path / "säule")
    np.testing.assert_array_equal(volume.array, 2.0 * voxels - 5)
    np.testing.assert_allclose(volume.affine, affine[:, [2, 1, 0, 3]], atol=1e-5)
    assert volume.spacing == pytest.approx((4, 2, 0.5))


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_volume_files_are_read_as_simpleitk_wrote_them(tmp_path, suffix):
    voxels = noise(suffix, (3, 5, 7))
    image = SimpleITK.GetImageFromArray(voxels)
    image.SetSpacing((0.5, 0.75, 4))
    SimpleITK.WriteImage(image, tmp_path / f"scan{suffix}")
    volume = mri_train.read(tmp_path / f"scan{suffix}")
    np.testing.assert_array_equal(volume.array, voxels)
    np.testing.assert_allclose(volume.affine[:3, :3], [[0, 0, -0.5], [0, -0.75, 0], [4, 0, 0]])


def test_slices_come_first_whichever_axis_the_file_has_them_on(tmp_path):
    voxels = noise("axis", (3, 5, 7))
    np.save(tmp_path / "scan.npy", voxels)
    nibabel.Nifti1Image(voxels, np.diag([5, 1, 1, 1])).to_filename(tmp_path / "scan.nii")
    plain, placed = mri_train.read(tmp_path / "scan.npy"), mri_train.read(tmp_path / "scan.nii")
    np.testing.assert_array_equal(plain.array, voxels)
    assert not plain.has_spacing and placed.has_spacing and placed.spacing == (5, 1, 1)
    x, y, z, _ = placed.affine @ [2, 3, 4, 1]
    assert placed.array[2, 3, 4] == voxels[int(x / 5), int(y), int(z)]


def test_errors_are_the_programs(mri, tmp_path):
    (tmp_path / "exams.csv").write_text("id,path,tear\n1,nowhere.nii,1\n")
    with pytest.raises(mri_train.Error) as raised:
        mri_train.Dataset(tmp_path / "exams.csv")
    assert str(raised.value) in mri("fit", tmp_path / "exams.csv", "--out", tmp_path / "run", status=1).stderr
    for options, words in [({"epochs": 3}, "no option --epochs"), ({"size": "big"}, "size"), ({"size": -1}, "size")]:
        with pytest.raises(mri_train.Error, match=words):
            mri_train.Dataset(tmp_path / "exams.csv", **options)
    with pytest.raises(mri_train.Error, match="nowhere"):
        mri_train.read(tmp_path / "nowhere")


def test_inspect_gives_the_programs_json(mri, study):
    assert mri_train.inspect(study, size=16)["exams"] == figures(mri, "inspect", study, "--size", 16)["exams"]


def test_a_data_set_holds_scaled_stacks(tmp_path):
    """A tenth of each stack is 0 and a tenth 255, so intensity scaling is division by 255."""
    stacks = [np.random.default_rng(depth).integers(-32, 288, (depth, 16, 16)).clip(0, 255) for depth in (2, 5, 3)]
    paths = [tmp_path / f"{exam}.npy" for exam in range(3)]
    for path, stack in zip(paths, stacks, strict=True):
        np.save(path, stack.astype(np.uint8))
    columns = {"id": ["007", "b,c", "é"], "path": paths, "split": ["train", "train", "valid"], "tear": [1, 0, None]}
    data = mri_train.Dataset(columns, size=16)
    assert data.ids == columns["id"] and data.indices("valid") == [2] and data.depths.tolist() == [[2], [5], [3]]
    np.testing.assert_array_equal(data.labels, [[1], [0], [np.nan]])
    for exam, stack in zip(pickle.loads(pickle.dumps(data)), stacks, strict=True):
        np.testing.assert_allclose(exam.stacks[0], (stack / 255 - 0.449) / 0.226, atol=1e-5)


def test_a_data_frame_serves_as_its_file_does(study, monkeypatch):
    from_file = mri_train.Dataset(study, size=16, task=["tear", "grade"])
    monkeypatch.chdir(study.parent)
    frame = pandas.read_csv(study).set_index("id").astype({"tear": float})
    from_frame = mri_train.Dataset(frame, size=16, task=["tear", "grade"])
    assert from_frame.ids == from_file.ids and from_frame.label_names == from_file.label_names
    np.testing.assert_array_equal(from_frame.labels, from_file.labels)
    np.testing.assert_array_equal(from_frame[3].stacks[1], from_file[3].stacks[1])


def test_folds_are_those_of_fit(study, tmp_path):
    options = {"size": 16, "task": "tear", "folds": 2}
    data = mri_train.Dataset(study, **options)
    run = mri_train.fit(study, tmp_path / "run", **options, encoder="small", epochs=1, report=False)
    for fold in data.folds:
        held_out = [row["id"] for row in table(run.folder / "splits.csv") if row["fold"] == str(fold)]
        assert [data.ids[exam] for exam in data.indices("valid", fold)] == held_out
        assert sorted(data.indices("train", fold) + data.indices("valid", fold)) == list(range(16))
    with pytest.raises(mri_train.Error, match="fold must be"):
        data.indices("train")


def test_a_plan_holds_each_exam_once_within_its_budget():
    depths = np.random.default_rng(0).integers(5, 40, 200)
    packs = mri_train.plan(depths, slice_budget=100)
    assert sorted(exam for pack in packs for exam in pack) == list(range(200))
    assert max(depths[pack].sum() for pack in packs) <= 100 and len(packs) <= 1.05 * depths.sum() / 100 + 1
    assert packs == mri_train.plan(depths, slice_budget=100) != mri_train.plan(depths, slice_budget=100, epoch=2)


def test_arrays_are_scored_as_by_scikit_learn():
    generator = np.random.default_rng(0)
    truth = generator.integers(0, 2, (80, 2)).astype(float)
    logits, truth[:9, 1] = (truth + generator.normal(size=truth.shape)).round(1), np.nan
    scores = mri_train.score(truth, logits, kind="logit", names=["tear", "cyst"])["labels"]
    assert scores["tear"]["auc"] == pytest.approx(roc_auc_score(truth[:, 0], logits[:, 0]))
    assert scores["cyst"]["auc"] == pytest.approx(roc_auc_score(truth[9:, 1], logits[9:, 1]))
    numbers = mri_train.score(logits[:, 0], logits.sum(1), kind="value")["labels"]["label"]
    assert numbers["pearson"] == pytest.approx(np.corrcoef(logits[:, 0], logits.sum(1))[0, 1])
    for arguments in [(truth, logits), (truth, logits[1:])]:  # logits are no probabilities
        with pytest.raises(mri_train.Error):
            mri_train.score(*arguments)


def test_ctrl_c_stops_a_long_call(tmp_path):
    """The signal comes from another thread, which runs only if the call has released the interpreter."""

    def interrupt():
        while not any(tmp_path.rglob("*.npy")):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    # A shell's background job starts with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        mri_train.synth(tmp_path / "many", train=100_000, format="npy")
    for thread in threading.enumerate():
        if thread.name == "mri_train":
            thread.join()
    assert len(list(tmp_path.rglob("*.npy"))) < 100_000


@pytest.mark.long
def test_fit_predict_and_evaluate_give_what_the_program_does(mri, study, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(study.parent)
    frame, events = pandas.read_csv(study), []
    with pytest.warns(mri_train.DataWarning, match="Without --task"):
        run = mri_train.fit(frame, tmp_path / "a run", size=16, encoder="small", epochs=2, watch=events.append)
    assert {event["kind"] for event in events} == {"note", "warning", "progress"}
    assert any(event["kind"] == "progress" and event["done"] == event["total"] > 0 for event in events)
    assert [own["name"] for own in run.result["candidates"]] == ["network"]
    assert run.result["models"][0]["epochs_run"] == 2
    said = capsys.readouterr()
    assert str(run.report) in said.out and "2/2" in said.err and len(run.history) == 2
    assert run.scores == figures(mri, "score", run.folder / "predictions.csv")
    assert mri_train.evaluate(run, study, split="valid") == figures(mri, "evaluate", run, study, "--split", "valid")
    predicted = mri_train.predict(run, frame[frame.split == "valid"])
    assert predicted["id"] == run.predictions["id"] == [str(exam) for exam in range(10, 16)]
    assert predicted["tear_logit"] == pytest.approx(run.predictions["tear_logit"], abs=1e-4)
    with pytest.raises(mri_train.Error, match="--epoch"):
        mri_train.fit(study, tmp_path / "other", epoch=2)
