"""SEG and RTSTRUCT files that highdicom and rt-utils write and read back. Both come from PyPI."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
from exam_files import prepared, save_series
from pydicom.sr.codedict import codes
from scipy import ndimage

pytestmark = pytest.mark.slow

SHAPE = (12, 192, 192)
NAMES = ["organ", "lesion", "vessel"]


@pytest.fixture(scope="module")
def peers(tmp_path_factory):
    folder, wanted = tmp_path_factory.mktemp("peers"), Path(__file__).parents[2] / "environments/mask-peers.txt"
    subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, "-r", wanted], check=True)
    sys.path.append(str(folder))
    return importlib.import_module("highdicom"), importlib.import_module("rt_utils")


@pytest.fixture(params=[0, 0.3], ids=["axial", "oblique"])
def exam(request, tmp_path):
    """The slices of a scan that is prepared just as it is stored, and ragged blobs with holes on some of them."""
    turn = np.eye(4)
    turn[1:3, 1:3] = [[np.cos(request.param), -np.sin(request.param)], [np.sin(request.param), np.cos(request.param)]]
    turn[:3, 3] = 12.3, -45.6, 7.8
    known = dict.fromkeys(["PatientID", "PatientName", "StudyID", "AccessionNumber"], "1")
    known |= dict(PatientBirthDate="", PatientSex="", StudyDate="20200101", StudyTime="12", SliceThickness=3)
    generator = np.random.default_rng(0)
    scan = generator.integers(0, 1000, SHAPE)
    save_series(
        tmp_path / "scan", scan, affine=turn @ np.diag([-0.7, -0.7, 3.3, 1]), FrameOfReferenceUID="1.2.9", **known
    )
    field = ndimage.gaussian_filter(generator.normal(size=(3, *SHAPE)), (0, 1, 5, 5))
    values = np.where(field.max(0) > field.std(), field.argmax(0) + 1, 0).astype(np.uint8)
    values[[0, 5, 6]] = 0
    return [pydicom.dcmread(tmp_path / f"scan/Image-{index + 1}.dcm") for index in range(SHAPE[0])], values


def ours(mri, folder, *options):
    (folder / "m.csv").write_text("id,path,mask\na,scan,mask.dcm\n")
    return prepared(mri, folder / "m.csv", ".mask", "--segment", *options, size=SHAPE[1])[1]


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_seg_equals_highdicoms(mri, peers, exam, tmp_path, kind):
    (highdicom, _), (slices, values) = peers, exam
    segments = [
        highdicom.seg.SegmentDescription(number + 1, name, codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
        for number, name in enumerate(NAMES)
    ]
    pixels = np.stack([values == n for n in (1, 2, 3)], 3) * 0.6 + 0.1 if kind == "FRACTIONAL" else values
    made = highdicom.seg.Segmentation(
        slices, pixels, kind, segments, highdicom.UID(), 9, highdicom.UID(), 1, "a", "b", "c", "d"
    )
    made.save_as(tmp_path / "mask.dcm")
    shares = highdicom.seg.segread(tmp_path / "mask.dcm").get_pixels_by_source_instance(
        [each.SOPInstanceUID for each in slices], assert_missing_frames_are_empty=True
    )
    theirs = (shares >= 0.5) @ [1, 2, 3]
    assert theirs.any() and np.array_equal(ours(mri, tmp_path), theirs)


@pytest.mark.parametrize("style", [dict(), dict(approximate_contours=False), dict(use_pin_hole=True)], ids=str)
def test_rtstruct_agrees_with_rt_utils(mri, peers, exam, tmp_path, style):
    builder = peers[1].RTStructBuilder
    made = builder.create_new(str(tmp_path / "scan"))
    for number, name in enumerate(NAMES):
        # rt-utils cannot read back the contour of a lone pixel.
        region = exam[1] == number + 1
        region &= ndimage.convolve(region.astype(int), np.ones((1, 3, 3), int), mode="constant") > 1
        made.add_roi(np.moveaxis(region, 0, 2), name=name, **style)
    made.save(str(tmp_path / "mask.dcm"))
    read = builder.create_from(str(tmp_path / "scan"), str(tmp_path / "mask.dcm"))
    for name in NAMES:
        one, two = ours(mri, tmp_path, "--classes", name) == 1, np.moveaxis(read.get_roi_mask_by_name(name), 2, 0)
        dice = 2 * (one & two).sum() / (one.sum() + two.sum())
        print(f"{name}: Dice {dice:.5f} on {two.sum()} voxels")
        assert dice >= 0.99
