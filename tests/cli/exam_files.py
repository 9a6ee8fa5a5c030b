"""Small exams, written by numpy and pydicom rather than by the program under test."""

import json
import tempfile
import zlib
from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid


def noise(name, shape=(3, 8, 8)):
    """Voxels that differ from name to name."""
    return np.random.default_rng(zlib.crc32(str(name).encode())).integers(0, 200, shape).astype(np.uint8)


def save_npy(path, voxels=None, depth=3):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, noise(path, (depth, 8, 8)) if voxels is None else voxels)


def save_series(folder, voxels=None, *, depth=3, affine=None, prefix="Image-", **tags):
    """Classic DICOM of voxels[slice, row, column]. The affine takes (column, row, slice) to RAS millimetres."""
    voxels = noise((folder, prefix), (depth, 8, 8)) if voxels is None else voxels
    lps = np.diag([-1, -1, 1, 1]) @ (np.diag([-1.0, -1, 4, 1]) if affine is None else affine)
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    series = uid.generate_uid()
    folder.mkdir(parents=True, exist_ok=True)
    for index, pixels in enumerate(voxels):
        image = Dataset()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        image.SOPClassUID, image.SOPInstanceUID, image.Modality = uid.MRImageStorage, uid.generate_uid(), "MR"
        image.StudyInstanceUID, image.SeriesInstanceUID = uid.generate_uid(entropy_srcs=[str(folder.parent)]), series
        image.ImageType = ["ORIGINAL", "PRIMARY", "M"]
        image.ImageOrientationPatient = [f"{x:.7f}" for x in (lps[:3, :2] / spacing[:2]).T.ravel()]
        image.ImagePositionPatient = [f"{x:.5f}" for x in (lps @ [0, 0, index, 1])[:3]]
        image.PixelSpacing = [f"{spacing[1]:.6f}", f"{spacing[0]:.6f}"]
        image.set_pixel_data(pixels.astype(np.uint16), "MONOCHROME2", 16, generate_instance_uid=False)
        for keyword, value in tags.items():
            setattr(image, keyword, value)
        image.save_as(folder / f"{prefix}{index + 1}.dcm", enforce_file_format=True)


def inspect(mri, data, *options, size=8):
    return json.loads(mri("inspect", data, "--json", "--size", size, *options).stdout)


def prepared(mri, data, suffix, *options, size):
    """The report on one exam, and the voxels of its cached stack or mask, which must take a byte each."""
    with tempfile.TemporaryDirectory() as cache:
        report = inspect(mri, data, "--cache", cache, *options, size=size)
        assert stopping(report) == []
        (file,), (exam,) = Path(cache).glob(f"*{suffix}"), report["exams"]
        depth = exam["stacks"]["scan"]["depth"]
        return report, np.fromfile(file, np.uint8, depth * size * size, offset=512).reshape(depth, size, size)


def stopping(report):
    """The messages of the problems that would stop fit."""
    return [problem["message"] for problem in report["problems"] if problem["stops_fit"]]


def depths(report):
    return {
        exam["id"]: {name: stack and stack["depth"] for name, stack in exam["stacks"].items()}
        for exam in report["exams"]
    }
