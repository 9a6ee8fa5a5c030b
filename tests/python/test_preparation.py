"""What a Dataset and a Loader do with no option given."""

import mri_train
import mri_train.torch as mt
import nibabel
import numpy as np
import pytest
from exam_files import save_series
from runs import write_table

STILL = {"rotation": 0, "shift": 0, "scale": 0}


def write_squares(folder, pixels, splits):
    """A square of 24 mm in 32 pixels of each of these sizes."""
    folder.mkdir()
    rows = []
    for exam, (pixel, split) in enumerate(zip(pixels, splits, strict=True)):
        scan, half = np.random.default_rng(exam).uniform(10, 20, (32, 32, 2)), round(12 / pixel)
        scan[16 - half : 16 + half, 16 - half : 16 + half] += 500
        nibabel.Nifti1Image(scan, np.diag([pixel, pixel, 9, 1])).to_filename(folder / f"{exam}.nii")
        rows.append({"id": exam, "path": f"{exam}.nii", "split": split, "label": exam % 2})
    return write_table(folder / "exams.csv", rows)


def areas_of(data):
    return [(exam.stacks[0][0] > 0.2).sum() for exam in data]


def test_all_scans_get_the_spacing_of_the_training_scans(tmp_path):
    data = mri_train.Dataset(write_squares(tmp_path / "a", [1, 2, 1.5, 2.4], ["train"] * 3 + ["valid"]), size=64)
    assert data.preparation["spacing"] == 1 and areas_of(data) == pytest.approx([24 * 24] * 4, rel=0.05)
    others = write_squares(tmp_path / "b", [1, 1, 4], ["train", "train", "valid"])
    with pytest.warns(mri_train.DataWarning, match="sees only its middle 64 mm"):
        assert areas_of(mri_train.Dataset(others, **data.preparation)) == pytest.approx([24 * 24] * 3, rel=0.05)


@pytest.mark.parametrize(
    ("tags", "is_map"),
    [
        ({"Modality": "CT"}, True),
        ({"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"]}, True),
        ({"SeriesDescription": "MOLLI T1 map"}, True),
        ({"SeriesDescription": "t2_tse CT spine"}, False),
    ],
)
def test_a_map_is_known_by_its_header_and_keeps_its_values_in_training(tmp_path, tags, is_map):
    picture = np.random.default_rng(0).integers(100, 200, (3, 16, 16))
    for gain in (1, 2, 3):
        save_series(tmp_path / f"{gain}/series", picture * gain + gain, **tags)
    rows = [{"id": gain, "path": f"{gain}/series", "split": "train", "label": gain % 2} for gain in (1, 2, 3)]
    rows[0]["split"] = "valid"
    data = mri_train.Dataset(write_table(tmp_path / "exams.csv", rows), size=16)
    mean, deviation = 0.449, 0.226
    greys = np.array([exam.stacks[0].mean() * deviation + mean for exam in data])
    assert greys / greys[0] == pytest.approx([1, 2, 3] if is_map else [1, 1, 1], rel=0.01)
    (batch,) = mt.Loader(data, batch_size=2, augment=STILL)
    assert np.allclose(batch.slices[:3, 0], data[int(batch.indices[0])].stacks[0], atol=1e-3) == is_map


def test_the_loader_flips_nothing(tiny):
    data = mri_train.Dataset(tiny, size=32)
    for batch in mt.Loader(data, augment=STILL | {"contrast": 0}):
        for owner, exam in enumerate(batch.indices):
            np.testing.assert_allclose(batch.slices[batch.owners == owner, 0], data[int(exam)].stacks[0], atol=1e-3)
