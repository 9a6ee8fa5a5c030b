"""The sample apps."""

import json

import nibabel as nib
import numpy as np
import pytest
from exam_files import save_npy
from runs import QUICK, column, metrics, table, write_table

pytestmark = pytest.mark.long


@pytest.fixture
def sample(mri):
    return lambda name, *arguments: mri(*arguments, program=mri.program.with_name(f"sample_{name}")).stdout


def test_mrnet(sample, tmp_path):
    for split, ids in (("train", range(6)), ("valid", range(1130, 1134))):
        for plane in ("axial", "coronal", "sagittal"):
            for i in ids:
                save_npy(tmp_path / f"MRNet-v1.0/{split}/{plane}/{i:04d}.npy", depth=2 + i % 3)
            (tmp_path / f"MRNet-v1.0/{split}/{plane}/.DS_Store").write_bytes(b"\0\0\0\1Bud1")
        for task in ("abnormal", "acl", "meniscus"):
            (tmp_path / f"MRNet-v1.0/{split}-{task}.csv").write_text("".join(f"{i:04d},{i % 2}\n" for i in ids))
    said = sample("mrnet", tmp_path / "MRNet-v1.0", tmp_path / "run", 1, 32)
    assert said.splitlines() == [
        f"{task}: AUC {auc:g}" for task, auc in metrics(tmp_path / "run")[0]["valid_auc"].items()
    ]


@pytest.mark.parametrize("contrasts", [(), (2,)])
def test_decathlon(sample, tmp_path, contrasts):
    task, generator = tmp_path / "Task05, Prostate", np.random.default_rng(0)
    training = [{"image": f"./imagesTr/p_{i}.nii.gz", "label": f"./labelsTr/p_{i}.nii.gz"} for i in range(6)]
    for exam in training:
        for key, values in (
            ("image", generator.random((16, 16, 4, *contrasts))),
            ("label", generator.integers(0, 3, (16, 16, 4))),
        ):
            (task / exam[key]).parent.mkdir(parents=True, exist_ok=True)
            nib.save(nib.Nifti1Image(values.astype(np.float32), np.eye(4)), task / exam[key])
    (task / "imagesTr/._p_0.nii.gz").write_bytes(b"\0\5\x16\7")
    labels, modality = {"0": "background", "1": "PZ", "2": "TZ"}, dict(enumerate(["T2", "ADC"][: 1 + len(contrasts)]))
    (task / "dataset.json").write_text(json.dumps({"labels": labels, "modality": modality, "training": training}))
    assert [line.split()[:2] for line in sample("decathlon", task, tmp_path / "out", 16, 1).splitlines()] == [
        ["PZ:", "Dice"],
        ["TZ:", "Dice"],
    ]


def test_own_loop(sample, phantoms):
    assert float(sample("own_loop", phantoms).split()[-1]) > 0.9


def test_custom_encoder(mri, sample, phantoms, tmp_path):
    run = tmp_path / "run"
    auc = float(sample("custom_encoder", phantoms, run).split()[-1])
    best = max(metrics(run), key=lambda line: (line["valid_auc"]["lesion"], -line["valid_loss"]))
    assert auc == pytest.approx(best["valid_auc"]["lesion"], abs=1e-5) and auc > 0.9
    logits, truth = (np.array(column(run / "predictions.csv", f"lesion_{name}")) for name in ("logit", "true"))
    assert best["valid_accuracy"] == pytest.approx(np.mean((logits > 0) == truth))
    assert best["valid_loss"] == pytest.approx(
        np.mean(np.logaddexp(0, logits) - (0.05 + 0.9 * truth) * logits), abs=1e-5
    )
    assert "custom encoder" in mri("evaluate", run, phantoms, status=1).stderr


def test_score_dicom(mri, sample, tiny, tmp_path):
    mri("fit", tiny, *QUICK, "--epochs", 3, "--report", 0, "--out", tmp_path / "run")
    folder = next(path for row in table(tiny) if (path := tiny.parent / row["path"]).is_dir())
    mri("predict", tmp_path / "run", folder, "--out", tmp_path / "one.csv")
    assert float(sample("score_dicom", tmp_path / "run", folder).split()[1]) == pytest.approx(
        column(tmp_path / "one.csv", "lesion_prob")[0], abs=1e-5
    )


def test_score_volumes_equals_predict_and_writes_nothing(mri, tiny, tmp_path):
    mri("fit", tiny, *QUICK, "--epochs", 3, "--report", 0, "--out", tmp_path / "run")
    mri("predict", tmp_path / "run", tiny, "--out", tmp_path / "all.csv")
    (empty := tmp_path / "empty").mkdir()
    scans = [tiny.parent / row["path"] for row in table(tiny)]
    places = dict.fromkeys(("XDG_CACHE_HOME", "HOME", "TMPDIR"), str(empty))
    program = mri.program.with_name("sample_score_volumes")
    said = mri(tmp_path / "run", *scans, program=program, cwd=empty, env=places).stdout
    assert [float(line.split()[-1]) for line in said.splitlines()] == pytest.approx(
        column(tmp_path / "all.csv", "lesion_prob"), abs=1e-4
    )
    assert not list(empty.iterdir())


def test_own_candidate_joins_the_blend_is_saved_and_predicts(mri, sample, tmp_path):
    """The label is in the number of slices, which the toy counts."""
    rows = [{"id": exam, "path": f"{exam}.npy", "deep": exam % 2} for exam in range(60)]
    for row in rows:
        save_npy(tmp_path / row["path"], depth=3 + row["id"] // 2 % 3 + 3 * row["deep"])
    run, data = tmp_path / "run", write_table(tmp_path / "exams.csv", rows)
    sample("own_candidate", data, run, tmp_path / "new.csv")
    candidates = {own["name"]: own for own in json.loads((run / "run.json").read_text())["candidates"]}
    assert list(candidates) == ["ridge", "network", "depth"]
    assert candidates["depth"]["score"] == 1 and candidates["depth"]["weight"] > 0.3
    assert sum(own["weight"] for own in candidates.values()) == pytest.approx(1, abs=1e-4)
    again = {row["id"]: float(row["deep_logit"]) for row in table(tmp_path / "new.csv")}
    for row in table(run / "predictions.csv"):
        assert again[row["id"]] == pytest.approx(float(row["deep_logit"]), abs=1e-3)
    assert "depth" in mri("predict", run, data, "--out", tmp_path / "other.csv", status=1).stderr
