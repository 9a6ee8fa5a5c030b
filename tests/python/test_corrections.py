"""--register and --n4, as the prepared stacks show them."""

import mri_train
import nibabel
import numpy as np
import pytest
import SimpleITK
from scipy import ndimage
from scipy.spatial.transform import Rotation

SHAPE, SPACING = (64, 64, 40), 2.0


@pytest.fixture(scope="module")
def tissues():
    """0 is air, and a head holds three tissues in folds."""
    folds = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), 2.5)
    places = (np.moveaxis(np.indices(SHAPE), 0, -1) - np.divide(SHAPE, 2)) / [26, 22, 16]
    return (1 + np.digitize(folds / folds.std(), [-0.5, 0.5])) * (np.linalg.norm(places, axis=-1) < 1)


def scan(file, values, move=None):
    affine = np.diag([-SPACING, -SPACING, SPACING, 1])
    affine[:3, 3] = [63, 63, -39]
    noisy = values + np.random.default_rng(list(file.name.encode())).normal(0, 3, SHAPE)
    nibabel.Nifti1Image(abs(noisy).astype(np.float32), affine if move is None else move @ affine).to_filename(file)
    return file


def test_register_undoes_5_mm_and_5_degrees(tissues, tmp_path):
    move = np.eye(4)
    move[:3, :3], move[:3, 3] = Rotation.from_rotvec([2, -2.3, 4], degrees=True).as_matrix(), [3, -3.5, 2]
    first, second = (np.array(greys, float)[tissues] for greys in ([0, 60, 130, 200], [0, 220, 90, 150]))
    table = {
        "id": ["still", "moved"],
        "path_t1": [scan(tmp_path / "t1.nii", first), scan(tmp_path / "other.nii", first)],
        "path_t2": [scan(tmp_path / "t2.nii", second), scan(tmp_path / "moved.nii", second, move)],
        "split": ["train", "train"],
        "y": [0, 1],
    }
    options = {"size": 64, "spacing": SPACING, "intensity": "0,255", "cache": tmp_path / "cache"}
    warned = [own["exam"] for own in mri_train.inspect(table, **options)["problems"] if "line up" in own["message"]]
    assert warned == ["moved"]
    ours = mri_train.Dataset(table, register=True, **options)[1].stacks[1]
    wanted = mri_train.Dataset(table, **options)[0].stacks[1]
    # Each corner fits better than it would a voxel off, which bounds the rotation too.
    for corner in np.ndindex(2, 2, 2):
        part = tuple(
            slice(side * half // 2, side * (half + 1) // 2) for side, half in zip(wanted.shape, corner, strict=True)
        )
        off = [np.abs(ours - np.roll(wanted, step, axis))[part].mean() for axis in range(3) for step in (-1, 1)]
        assert np.abs(ours - wanted)[part].mean() < 0.5 * min(off)


@pytest.mark.long
def test_n4_agrees_with_simpleitks(tissues, tmp_path):
    x, y, _ = np.indices(SHAPE) / 32 - 1
    file = scan(tmp_path / "a.nii", np.array([0.0, 110, 150, 200])[tissues] * np.exp(0.3 * x - 0.25 * y * y))
    image, n4 = SimpleITK.ReadImage(file), SimpleITK.N4BiasFieldCorrectionImageFilter()
    n4.Execute(SimpleITK.Shrink(image, [2] * 3), SimpleITK.Shrink(SimpleITK.OtsuThreshold(image, 0, 1), [2] * 3))
    SimpleITK.WriteImage(image / SimpleITK.Exp(n4.GetLogBiasFieldAsImage(image)), tmp_path / "b.nii")
    table = {"id": ["a", "b"], "path": [file, tmp_path / "b.nii"], "split": ["train", "train"], "y": [0, 1]}
    options = {"size": 64, "spacing": SPACING, "intensity": "0,400", "cache": tmp_path / "cache"}
    plain = mri_train.Dataset(table, **options)
    before, theirs, ours = (
        own.stacks[0] * 0.226 + 0.449 for own in (plain[0], plain[1], mri_train.Dataset(table, n4=True, **options)[0])
    )
    head = theirs > 0.15
    assert np.std(np.log(ours[head] / theirs[head])) < 0.02 < 0.1 < np.std(np.log(before[head] / theirs[head]))
