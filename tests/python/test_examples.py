"""The manual's Python, as a reader would run it."""

import mri_train
import nbclient
import nbformat
import nibabel
import numpy as np
import pytest
from manual import ROOT, blocks
from runs import rows_of, table, write_table

pytestmark = pytest.mark.filterwarnings("ignore::mri_train.DataWarning")


@pytest.fixture
def folder(tiny, tmp_path, monkeypatch):
    rows = [{"tear" if name == "lesion" else name: cell for name, cell in row.items()} for row in rows_of(tiny)]
    write_table(tmp_path / "exams.csv", rows)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_example(marker, epochs=2):
    """At a size and a length that take seconds."""
    (code,) = (code for code in blocks("docs/python.md", "python") if marker in code)
    names = {"__name__": "example"}
    exec(code.replace("size=224", "size=32").replace("EPOCHS = 20", f"EPOCHS = {epochs}"), names)
    return code, names


@pytest.mark.long
def test_a_study_with_timm_takes_25_lines(folder):
    code, names = run_example("mri_train.score(truth")
    assert len(code.splitlines()) <= 25 and max(map(len, code.splitlines())) <= 120
    assert names["scores"]["labels"]["tear"]["positives"] == names["data"].labels[names["data"].indices("valid")].sum()


@pytest.mark.long
def test_a_segmentation_with_monai_takes_30_lines(tmp_path, monkeypatch):
    rows = []
    for exam in range(30):
        mask = np.zeros((30, 26, 3 + exam % 20), np.uint8)
        mask[4 + exam % 7 : 20, 5:18] = 1
        for name, values in (
            ("scan", np.random.default_rng(exam).normal(9.0 * mask).astype(np.float32)),
            ("mask", mask),
        ):
            nibabel.Nifti1Image(values, np.diag([1, 1, 4, 1])).to_filename(tmp_path / f"{name}{exam}.nii")
        rows.append({"id": exam, "path": f"scan{exam}.nii", "mask": f"mask{exam}.nii"})
    write_table(tmp_path / "exams.csv", rows)
    monkeypatch.chdir(tmp_path)
    code, _ = run_example("monai", epochs=5)
    assert len(code.splitlines()) <= 30 and max(map(len, code.splitlines())) <= 120
    (row,) = table(tmp_path / "tested/tables/results.csv")
    assert row["Exams with it"] == "6" and float(row["Mean Dice"].split()[0]) > 0.8


@pytest.mark.long
def test_lightning_draws_a_new_epoch_each_time(folder):
    _, names = run_example("LightningModule")
    assert names["trainer"].global_step == 2 * len(names["train"]) and names["train"].batch_sampler.epoch == 2
    assert 0 <= names["trainer"].callback_metrics["auc"] <= 1


@pytest.mark.long
def test_a_run_is_taken_out(folder):
    run = mri_train.fit("exams.csv", "runs/first", encoder="small", size=32, epochs=1, precision="fp32", report=False)
    _, names = run_example("export_onnx")
    logits = dict(zip(run.predictions["id"], run.predictions["tear_logit"], strict=True))
    assert names["logits"][:, 0].tolist() == pytest.approx([logits[name] for name in names["batch"].ids], abs=1e-3)
    assert (folder / "model.onnx").exists()


@pytest.mark.long
def test_the_notebook(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path / "runtime"))
    notebook = nbformat.read(ROOT / "docs/first-study.ipynb", 4)
    nbclient.execute(notebook, cwd=str(tmp_path))
    shown = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))
    assert "10/10" in shown, "the progress of fit"
    assert mri_train.Run(tmp_path / "runs/first").scores["labels"]["lesion"]["auc"] > 0.9
