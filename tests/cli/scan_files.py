"""Small DICOM files written with pydicom, and the means to check what `convert` makes of them."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmwrite, uid

# Oblique about all three axes: the directions of a row, a column and the normal, in LPS.
ACROSS, DOWN, NORMAL = np.array([[2, 2, -1], [-1, 2, 2], [2, -1, 2]]) / 3
ORIGIN = np.array([-31.25, 12.625, 40.125])
ROW_STEP, COLUMN_STEP, SLICE_STEP = 0.75, 0.5, 3.0


def noise(shape=(4, 22, 26), dtype=np.uint16, low=0, high=4096, seed=0):
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


def decimals(values):
    return [f"{value:.6f}" for value in values]


def position(index):
    return decimals(ORIGIN + index * SLICE_STEP * NORMAL)


def affine(step=SLICE_STEP * NORMAL):
    """For (column, row, slice), in RAS."""
    lps = np.column_stack([ACROSS * COLUMN_STEP, DOWN * ROW_STEP, step, ORIGIN])
    return np.vstack([np.diag([-1, -1, 1]) @ lps, [0, 0, 0, 1]])


def dataset(**attributes):
    made = Dataset()
    made.update({name: value for name, value in attributes.items() if value is not None})
    return made


def image(pixels, index=0, **attributes):
    """An attribute that is given as None is left out."""
    bits = 8 * pixels.itemsize
    standard = dict(
        SOPClassUID=uid.MRImageStorage,
        SOPInstanceUID=uid.generate_uid(),
        StudyInstanceUID="1.2.3",
        SeriesInstanceUID="1.2.3.4",
        SeriesNumber=4,
        SeriesDescription="t2",
        Modality="MR",
        ImageType=["ORIGINAL", "PRIMARY", "M"],
        PatientName="Quixote^Alonso",
        PatientBirthDate="19470929",
        PatientID="MRN884211",
        InstanceNumber=index + 1,
        ImagePositionPatient=position(index),
        ImageOrientationPatient=decimals([*ACROSS, *DOWN]),
        PixelSpacing=[ROW_STEP, COLUMN_STEP],
        SliceThickness=2,
        Rows=pixels.shape[-2],
        Columns=pixels.shape[-1],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=bits,
        BitsStored=bits,
        HighBit=bits - 1,
        PixelRepresentation=int(pixels.dtype.kind == "i"),
        PixelData=pixels.tobytes(),
    )
    made = dataset(**standard | attributes)
    made.file_meta = FileMetaDataset()
    made.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return made


def series(voxels, **attributes):
    """An attribute may be a function of the slice's index."""
    return [
        image(pixels, index, **{name: value(index) if callable(value) else value for name, value in attributes.items()})
        for index, pixels in enumerate(voxels)
    ]


def enhanced(frames, groups, **attributes):
    """`groups` holds, for each frame, its index along the normal and {sequence: {attribute: value}}."""

    def group(sequences):
        return dataset(**{name: [dataset(**inner)] for name, inner in sequences.items()})

    shared = dict(
        PlaneOrientationSequence=dict(ImageOrientationPatient=decimals([*ACROSS, *DOWN])),
        PixelMeasuresSequence=dict(PixelSpacing=[ROW_STEP, COLUMN_STEP]),
    )
    return image(
        frames,
        SOPClassUID=uid.EnhancedMRImageStorage,
        NumberOfFrames=len(frames),
        SharedFunctionalGroupsSequence=[group(shared)],
        PerFrameFunctionalGroupsSequence=[
            group(dict(PlanePositionSequence=dict(ImagePositionPatient=position(index))) | more)
            for index, more in groups
        ],
        **dict.fromkeys(["ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"]),
        **attributes,
    )


def save(folder, images):
    """Under names whose order says nothing, with no extension. Returns the files in the order of `images`."""
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / f"IM{number}" for number in np.random.default_rng(1).permutation(len(images))]
    for file, each in zip(files, images, strict=True):
        dcmwrite(file, each, enforce_file_format=True)
    return files


@dataclass
class Converted:
    files: list[Path]  # in the order of the listing
    stdout: str
    stderr: str

    @property
    def affine(self):
        return nibabel.load(self.files[0]).affine

    def assert_voxels(self, *expected):
        assert len(self.files) == len(expected), self.stdout + self.stderr
        for file, voxels in zip(self.files, expected, strict=True):
            np.testing.assert_allclose(nibabel.load(file).get_fdata(), voxels, rtol=1e-6, atol=1e-4)

    def assert_slices(self, *expected):
        """Each is an array of (slice, row, column)."""
        self.assert_voxels(*(np.transpose(voxels) for voxels in expected))

    def assert_slices_in_any_order(self, *expected):
        written = [nibabel.load(file).get_fdata().T.tolist() for file in self.files]
        assert sorted(written) == sorted(voxels.tolist() for voxels in expected)


def converter(mri, root):
    """The body of a `convert` fixture: each call writes to a new folder under `root`."""
    counter = itertools.count()

    def run(path, *options, status=0):
        done = mri("convert", path, "--out", root / str(next(counter)), *options, status=status)
        return Converted([Path(line.split("\t")[0]) for line in done.stdout.splitlines()], done.stdout, done.stderr)

    return run
