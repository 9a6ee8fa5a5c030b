"""Decoders on a frozen encoder, and a ridge head on the masks that they predict."""

import json
import signal

import nibabel
import numpy as np
import pytest
from organs import dice, voxels, write_brains, write_hearts
from runs import column, config, figures, table, write_table
from safetensors.numpy import load_file

pytestmark = pytest.mark.long

MEASURE = ["--preset", "quick", "--with-masks", "--encoder", "small", "--size", 48, "--epochs", 1]
MEASURE += ["--precision", "fp32", "--threads", 1]


@pytest.fixture(scope="module")
def hearts(tmp_path_factory):
    """Only every other training exam has masks. `emptied` is the share of its blood that the left ventricle ejects."""
    file = write_hearts(tmp_path_factory.mktemp("hearts"), 50)
    rows = table(file)
    for exam, row in enumerate(rows):
        full, left = ((voxels(file.parent / row[f"mask_{phase}"]) == 3).sum() for phase in ("ed", "es"))
        row |= {"emptied": 1 - left / full, "split": "train" if exam < 36 else "valid"}
        if exam < 36 and exam // 2 % 2:
            row |= {"mask_ed": "", "mask_es": ""}
    return write_table(file, rows)


TARGETS = ["--task", "weak", "--regress", "emptied"]


@pytest.fixture(scope="module")
def run(mri, hearts):
    mri("fit", hearts, *TARGETS, *MEASURE, "--out", hearts.parent / "run")
    return hearts.parent / "run"


def test_it_learns_masks_and_what_they_measure(mri, run):
    scores = figures(mri, "score", run / "predictions.csv")["labels"]
    assert scores["weak"]["auc"] > 0.95 and scores["emptied"]["r2"] > 0.8
    assert np.mean(column(run / "masks.csv", "ed_3_dice")) > 0.85
    assert [own["name"] for own in json.loads((run / "run.json").read_text())["candidates"]] == ["masks"]
    assert "Three small decoders" in (run / "report.html").read_text()


def test_an_export_predicts_what_was_validated_from_a_table_without_masks(mri, hearts, run, tmp_path):
    rows = table(hearts)[36:]
    new = write_table(
        hearts.with_name("new.csv"), [{name: row[name] for name in ("id", "path_ed", "path_es")} for row in rows]
    )
    mri("export", run, "--out", tmp_path / "model.safetensors")
    outputs = ["--out", tmp_path / "new.csv", "--masks", tmp_path / "masks", "--features", tmp_path / "features.csv"]
    mri("predict", tmp_path / "model.safetensors", new, "--precision", "fp32", *outputs)
    for name in ("weak_logit", "emptied_value"):
        assert column(tmp_path / "new.csv", name) == pytest.approx(column(run / "predictions.csv", name), abs=1e-3)
    written = [voxels(tmp_path / f"masks/ed/{row['id']}.nii.gz") == 3 for row in rows]
    overlaps = [dice(own, voxels(hearts.parent / row["mask_ed"]) == 3) for own, row in zip(written, rows, strict=True)]
    assert overlaps == pytest.approx(column(run / "masks.csv", "ed_3_dice"), abs=1e-3)
    assert column(tmp_path / "features.csv", "ed_3_ml") == pytest.approx(column(run / "masks.csv", "ed_3_ml"), rel=0.1)


def test_validation_masks_and_targets_reach_no_weight_and_a_stopped_run_ends_alike(mri, hearts, run, tmp_path):
    rows = table(hearts)
    for row in rows[36:]:
        row |= {"weak": 1 - int(row["weak"]), "emptied": 0.5, "mask_ed": row["mask_es"], "mask_es": ""}
    other = write_table(hearts.with_name("other.csv"), rows)
    command = ["fit", other, "--config", run / "config.toml", "--report", 0, "--resume", "--out", tmp_path / "run"]
    with mri.start(*command) as process:
        next(line for line in process.stderr if line.startswith("Series es"))
        process.send_signal(signal.SIGTERM)
        assert "Stopped" in process.stderr.read()
    assert "no effect" not in mri(*command).stderr
    ours, theirs = (load_file(own / "best.safetensors") for own in (run, tmp_path / "run"))
    assert ours.keys() == theirs.keys() and all(np.array_equal(own, theirs[name]) for name, own in ours.items())
    assert "finished already" in mri(*command).stderr


def test_series_on_other_grids_are_the_channels_of_one_mask(mri, tmp_path):
    file = write_brains(tmp_path, 30)
    rows = [row | {"two": int(exam % 4 == 0)} for exam, row in enumerate(table(file))]
    mri("fit", write_table(file, rows), *MEASURE, "--report", 0, "--out", tmp_path / "run")
    assert min(np.mean(column(tmp_path / "run/masks.csv", f"{value}_dice")) for value in (1, 2)) > 0.7
    assert figures(mri, "evaluate", tmp_path / "run", file, "--split", "test")["labels"]["two"]["auc"] == 1


def test_the_bare_command_takes_folds_and_masks_and_finds_nothing_in_noise(mri, tmp_path):
    """Only the positives have masks, and those mark nothing that a scan shows."""
    generator, rows = np.random.default_rng(0), []
    for exam in range(120):
        mask = np.zeros((16, 16, 2), np.uint8)
        mask[4:10, 5:12] = 1
        for name, values in (("scan", generator.normal(100, 20, mask.shape).astype(np.float32)), ("mask", mask)):
            nibabel.Nifti1Image(values, np.diag([2, 2, 5, 1])).to_filename(tmp_path / f"{exam}{name}.nii")
        row = {"id": exam, "path": f"{exam}scan.nii", "mask": f"{exam}mask.nii" if exam % 2 else ""}
        rows.append(row | {"sick": exam % 2})
    data, run = write_table(tmp_path / "exams.csv", rows), tmp_path / "run"
    command = ["fit", data, "--minutes", 0.1, "--size", 32, "--report", 0, "--resume", "--out", run]
    mri(*command)
    assert [config(run)[name] for name in ("folds", "with-masks", "head", "encoder")] == [5, True, "ridge", "resnet18"]
    # Three standard errors.
    assert abs(figures(mri, "score", run / "predictions.csv")["labels"]["sick"]["auc"] - 0.5) < 0.16
    assert "finished already" in mri(*command).stderr


def test_the_help_fits_one_screen(mri):
    lines = mri("fit", "--help").stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    everything = mri("fit", "--help-all").stdout
    assert all(word.partition("=")[0] in everything for line in lines for word in line.split() if word[:2] == "--")
