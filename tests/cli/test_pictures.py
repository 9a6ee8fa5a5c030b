"""The report's pictures show what was scored, under a true caption."""

import base64
import html
import io
import json
import re

import nibabel as nib
import numpy as np
import pytest
from PIL import Image
from runs import QUICK, write_table


def exhibits_of(run):
    return json.loads((run / "report.json").read_text())


@pytest.mark.parametrize(("pooling", "method"), [("max", "Grad-CAM"), ("layout", "the input's gradient")])
def test_the_caption_names_the_overlays_method(mri, tiny, tmp_path, pooling, method):
    mri("fit", tiny, *QUICK, "--spatial-pooling", pooling, "--epochs", 1, "--out", tmp_path / "run")
    assert re.search(r"The heat map \(([^,)]+)", html.unescape((tmp_path / "run/report.html").read_text()))[1] == method


def test_report_draws_the_pictures_that_a_killed_run_lacks(mri, tiny, tmp_path):
    run = tmp_path / "run"
    mri("fit", tiny, *QUICK, "--epochs", 1, "--out", run)
    whole = exhibits_of(run)
    (run / "report.json").write_text(json.dumps(whole | {"cases": [], "lacks_pictures": True}))
    mri("report", run)
    assert len(whole["cases"]) == 6 and exhibits_of(run) == whole


def values_of(uri):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))).convert("L"))


@pytest.mark.long
def test_a_picture_shows_the_mask_that_was_scored(mri, tmp_path):
    """Each mask has a box and a speck. The speck is learned, and then removed as too small."""
    generator, rows = np.random.default_rng(0), []
    for exam in range(16):
        mask = np.zeros((32, 32, 5), np.uint8)
        x, y = generator.integers(1, 5, 2)
        mask[x : x + 12, y : y + 9] = 1
        mask[22:28, 20:26, generator.integers(5)] = 1
        turn = np.c_[generator.permutation(3), generator.choice([-1, 1], 3)]
        for name, values in (("scan", generator.normal(60 + 120 * mask, 5).astype(np.float32)), ("mask", mask)):
            image = nib.Nifti1Image(values, np.diag([1.0, 1, 4, 1])).as_reoriented(turn)
            nib.save(image, tmp_path / f"{name}{exam}.nii")
        split = "train" if exam < 10 else "valid"
        rows.append({"id": exam, "path": f"scan{exam}.nii", "mask": f"mask{exam}.nii", "split": split})
    data, run = write_table(tmp_path / "exams.csv", rows), tmp_path / "run"
    grid = ["--spacing", 1, "--size", 32, "--precision", "fp32"]
    mri("fit", data, "--segment", *grid, "--min-component", 100, "--augment", 0, "--epochs", 12, "--out", run)
    mri("predict", run, data, "--split", "valid", "--precision", "fp32", "--out", tmp_path / "masks")

    cases = exhibits_of(run)["cases"]
    assert len(cases) == 6
    for case in cases:
        files = [tmp_path / f"mask{case['id']}.nii", tmp_path / f"masks/{case['id']}.nii.gz"]
        (series,) = case["view"]["series"]
        shown = series["key"]
        assert [own["place"][:12] for own in series["slices"]] == [f"slice {number} of 5" for number in range(1, 6)]
        across = np.argmin(nib.load(files[0]).shape)
        given, scored = (np.moveaxis(np.asarray(nib.load(file).dataobj), across, 0) for file in files)
        differing = (given != scored).sum((1, 2))
        assert differing[shown] == differing.max() and scored[shown].sum() > 50
        for file, picture in zip(files, series["slices"][shown]["layers"], strict=True):
            image = nib.load(file)
            one_slice = image.slicer[(slice(None),) * across + (slice(shown, shown + 1),)]
            # The patient's right is on the left, and anterior at the top.
            expected = np.asarray(nib.as_closest_canonical(one_slice).dataobj)[::-1, ::-1, 0].T
            assert np.array_equal(values_of(picture), expected)
