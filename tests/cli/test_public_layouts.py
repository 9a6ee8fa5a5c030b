"""BIDS, nnU-Net and Decathlon folders, and the formats that public data comes in."""

import json

import nibabel
import numpy as np
import pytest
from organs import save
from PIL import Image
from runs import config, figures, table
from test_incomplete_masks import GRID, SMALL, discs


def put(file, values):
    file.parent.mkdir(parents=True, exist_ok=True)
    save(file, values, GRID)


def test_an_nnunet_folder_brings_channels_names_regions_and_its_ignored_value(mri, tmp_path):
    for case in range(7):
        scan, mask = discs(case)
        mask[:, :, 1] = 3 if case % 2 else mask[:, :, 1]
        part = "Tr" if case < 6 else "Ts"
        put(tmp_path / f"raw/images{part}/c_{case}_0000.nii.gz", discs(50 + case)[0])
        put(tmp_path / f"raw/images{part}/c_{case}_0001.nii.gz", scan)
        if part == "Tr":
            put(tmp_path / f"raw/labelsTr/c_{case}.nii.gz", mask)
    labels = {"background": 0, "whole": [1, 2], "core": 2, "ignore": 3}
    described = {"channel_names": {"0": "T1", "1": "T2"}, "labels": labels, "file_ending": ".nii.gz"}
    (tmp_path / "raw/dataset.json").write_text(json.dumps(described))
    mri("fit", tmp_path / "raw", *SMALL, "--epochs", 1, "--out", tmp_path / "run")
    assert config(tmp_path / "run")["series"] == ["t1", "t2"]
    assert list(figures(mri, "evaluate", tmp_path / "run", tmp_path / "raw")["labels"]) == ["1", "core", "whole"]
    mri("predict", tmp_path / "run", tmp_path / "raw", "--split", "test", "--out", tmp_path / "masks")
    assert [row["id"] for row in table(tmp_path / "masks/masks.csv")] == ["c_6"]
    (tmp_path / "raw/dataset.json").write_text('{"labels": 3')
    assert "dataset.json is not" in mri("inspect", tmp_path / "raw", status=1).stderr


def test_a_bids_tree_has_sessions_runs_tables_and_masks(mri, tmp_path):
    root = tmp_path / "bids"
    for subject in range(6):
        for session in (1, 2):
            folder, name = f"sub-{subject}/ses-{session}/anat", f"sub-{subject}_ses-{session}"
            scan, mask = discs(2 * subject + session)
            put(root / folder / f"{name}_run-2_T1w.nii.gz", scan if subject % 2 else scan[:, :, :5])
            put(root / folder / f"{name}_run-10_T1w.nii.gz", scan[:, :, :5] if subject % 2 else scan)
            put(root / f"derivatives/drawn/{folder}/{name}{'_run-2' * (subject % 2)}_label-lesion_mask.nii.gz", mask)
            put(root / f"derivatives/prep/{folder}/{name}_desc-brain_mask.nii.gz", np.ones_like(mask))
            if subject > 0:
                put(root / folder / f"{name}_FLAIR.nii.gz", 2000 - scan)
        (root / f"sub-{subject}/sub-{subject}_sessions.tsv").write_text("session_id\tworse\nses-1\t0\nses-2\t1\n")
    (root / "participants.tsv").write_text(
        "participant_id\tdx\n" + "".join(f"sub-{n}\t{n % 2 if n else 'n/a'}\n" for n in range(6))
    )
    (root / "dataset_description.json").write_text("{}")
    found = figures(mri, "inspect", root, "--with-masks", "--size", 24)
    totals = {name: sum(own["positive"] for own in splits.values()) for name, splits in found["labels"].items()}
    assert totals == {"dx": 6, "worse": 6, "1": 12, "2": 12}
    mri("fit", root, *SMALL, "--epochs", 1, "--out", tmp_path / "run")
    assert config(tmp_path / "run")["series"] == ["t1w", "flair"]
    assert len({(row["patient"], row["split"]) for row in table(tmp_path / "run/splits.csv")}) == 6
    assert "depth 6 to 6" in mri("fit", root, *SMALL, "--epochs", 1, "--out", tmp_path / "again").stderr


def converted(mri, path, out):
    mri("convert", path, "--out", out)
    (file,) = out.iterdir()
    return nibabel.load(file)


@pytest.mark.parametrize(("name", "kind"), [("a.mgz", np.uint8), ("a.mgh", np.int16), ("a.mgz", np.float32)])
def test_mgh_equals_nibabels(mri, tmp_path, name, kind):
    oblique = np.array([[-0.8, 0.6, 0, 14], [0, 0, 2, -5], [-0.6, -0.8, 0, 19], [0, 0, 0, 1.0]])
    values = np.random.default_rng(0).integers(0, 250, (9, 12, 5)).astype(kind)
    nibabel.MGHImage(values, oblique).to_filename(tmp_path / name)
    ours = converted(mri, tmp_path / name, tmp_path / "out")
    assert np.array_equal(ours.get_fdata(), values) and np.allclose(ours.affine, oblique, atol=1e-4)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:400])
    assert "truncated" in mri("convert", tmp_path / name, "--out", tmp_path / "no", status=1).stderr


@pytest.mark.parametrize(
    ("pattern", "kind"), [("I-{}.png", np.uint16), ("c_41_{}.tif", np.uint8), ("{}.jpg", np.uint8)]
)
def test_pictures_are_stacked_by_their_numbers(mri, tmp_path, pattern, kind):
    (tmp_path / "in").mkdir()
    files = [tmp_path / "in" / pattern.format(number) for number in range(1, 13)]
    for file, pixels in zip(files, np.random.default_rng(0).integers(0, np.iinfo(kind).max, (12, 10, 14)), strict=True):
        Image.fromarray(pixels.astype(kind)).save(file)
    expected = np.array([Image.open(file) for file in files])
    assert np.array_equal(converted(mri, tmp_path / "in", tmp_path / "out").get_fdata(), expected)
    sound = files[4].read_bytes()
    for spoil, said in (
        (lambda: files[4].write_bytes(sound[: len(sound) * 3 // 4]), "truncated|damaged"),
        (lambda: Image.fromarray(np.full((10, 14, 3), (200, 10, 10), np.uint8)).save(files[4]), "colour"),
        (files[4].unlink, "gap"),
    ):
        spoil()
        done = mri("convert", tmp_path / "in", "--out", tmp_path / said, status=1)
        assert any(word in done.stderr for word in said.split("|"))


def test_hdf5_gets_a_remedy(mri, tmp_path):
    (tmp_path / "a.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(500))
    said = mri("convert", tmp_path / "a.h5", "--out", tmp_path / "out", status=1).stderr
    assert "HDF5" in said and "numpy.save" in said
