"""Diffusion volumes and mosaics."""

import struct

import nibabel
import numpy as np
import pytest
from exam_files import inspect, stopping
from pydicom import uid
from scan_files import (
    ACROSS,
    COLUMN_STEP,
    DOWN,
    NORMAL,
    ORIGIN,
    ROW_STEP,
    affine,
    converter,
    dataset,
    decimals,
    enhanced,
    image,
    noise,
    position,
    save,
    series,
)

WEIGHTED = {b: noise(seed=b) for b in (0, 50, 800)}
SYNTAXES = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]


@pytest.fixture
def convert(mri, tmp_path_factory):
    return converter(mri, tmp_path_factory.mktemp("converted"))


def add_private(file, group, creator, element, vr, value):
    # Another creator comes first, so that the block is not the usual one.
    file.private_block(group, "SOMEONE ELSE", create=True).add_new(0xF0, "LO", "x")
    file.private_block(group, creator, create=True).add_new(element, vr, value)


def add_csa(file, **entries):
    data = b"SV10\4\3\2\1" + struct.pack("<II", len(entries), 77)
    for name, values in entries.items():
        data += struct.pack("<64si4siii", name.encode(), len(values), b"FD", 4, len(values), 77)
        for text in (f"{value} \0".encode() for value in values):
            data += struct.pack("<4i", len(text), len(text), 77, len(text)) + text + bytes(-len(text) % 4)
    add_private(file, 0x29, "SIEMENS CSA HEADER", 0x10, "OB", data)


B_VALUE_TAGS = {
    "standard": lambda file, b: file.update({"DiffusionBValue": b}),
    "standard, absent for 0": lambda file, b: b and file.update({"DiffusionBValue": b}),
    "Siemens": lambda file, b: add_private(file, 0x19, "SIEMENS MR HEADER", 0x0C, "IS", b),
    "Siemens' CSA": lambda file, b: add_csa(file, EchoLinePosition=[32], B_value=[b]),
    "Siemens' sequence": lambda file, b: file.update({"SequenceName": f"*ep_b{b}t"}),
    "GE": lambda file, b: add_private(file, 0x43, "GEMS_PARM_01", 0x39, "IS", [b, 8, 0, 0]),
    "GE, offset": lambda file, b: add_private(file, 0x43, "GEMS_PARM_01", 0x39, "IS", [10**9 + b, 8, 0, 0]),
    "Philips": lambda file, b: add_private(file, 0x2001, "Philips Imaging DD 001", 0x03, "FL", b),
    "UIH": lambda file, b: add_private(file, 0x65, "Image Private Header", 0x09, "FD", b * 1.004),
    "Toshiba": lambda file, b: file.update({"ImageComments": f"b={b}(0.0,0.0,1.0)"}),
}


def save_diffusion(folder, order, tag="standard", syntax=uid.ExplicitVRLittleEndian):
    files = [(file, b) for b in order for file in series(WEIGHTED[b], ImageType=["ORIGINAL", "PRIMARY", "DIFFUSION"])]
    for number, (file, b) in enumerate(files):
        file.InstanceNumber, file.file_meta.TransferSyntaxUID = number + 1, syntax
        B_VALUE_TAGS[tag](file, b)
    save(folder, [file for file, _ in files])


@pytest.mark.long
@pytest.mark.parametrize("syntax", SYNTAXES, ids=["explicit", "implicit"])
@pytest.mark.parametrize("tag", B_VALUE_TAGS)
def test_volumes_go_by_their_b_values(convert, tmp_path, tag, syntax):
    save_diffusion(tmp_path, [800, 0, 50], tag, syntax)
    convert(tmp_path).assert_slices(*WEIGHTED.values())
    for b in (0, 800):
        convert(tmp_path, "--select", f"b={b}").assert_slices(WEIGHTED[b])


def test_frames_go_by_their_b_values_and_directions_keep_their_order(convert, tmp_path):
    volumes = [noise(seed=seed) for seed in range(3)]
    groups = [
        (
            index,
            dict(MRDiffusionSequence=dict(DiffusionBValue=b), FrameContentSequence=dict(FrameAcquisitionNumber=time)),
        )
        for time, b in enumerate([1005.0, 995.0, 0.0])
        for index in range(4)
    ]
    save(tmp_path, [enhanced(np.concatenate(volumes), groups)])
    convert(tmp_path).assert_slices(volumes[2], volumes[0], volumes[1])
    convert(tmp_path, "--select", "b=1000").assert_slices(*volumes[:2])
    assert "b=1005" in convert(tmp_path, "--select", "b=500", status=1).stderr


@pytest.mark.parametrize("tag", ["InversionTime", "FlipAngle"])
def test_other_contrasts_go_by_their_values_too(convert, tmp_path, tag):
    late, early = noise(seed=1), noise(seed=2)
    save(tmp_path, series(late, **{tag: 90}) + series(early, InstanceNumber=lambda index: 5 + index, **{tag: 15}))
    convert(tmp_path).assert_slices(early, late)


def test_exams_that_disagree_on_a_b_value_are_named(mri, tmp_path):
    save_diffusion(tmp_path / "a", [800, 0])
    save_diffusion(tmp_path / "b", [0, 800])
    volumes = np.stack([WEIGHTED[b].T for b in (0, 50, 800)], 3)
    nibabel.Nifti1Image(volumes, affine()).to_filename(tmp_path / "c.nii.gz")
    (tmp_path / "c.bval").write_text("0 50 800\n")
    (tmp_path / "m.csv").write_text("id,path,split,y\na,a,train,0\nb,b,train,1\nc,c.nii.gz,train,0\n")
    (warning,) = inspect(mri, tmp_path / "m.csv", "--select", "volume=2")["warnings"]
    assert warning.startswith("exam c: It has the b-value 50") and "--select b=800" in warning
    report = inspect(mri, tmp_path / "m.csv", "--select", "b=800")
    assert report["warnings"] == [] and len({e["stacks"]["scan"]["fingerprint"] for e in report["exams"]}) == 1
    (tmp_path / "c.bval").write_text("0 50 900\n")
    assert "no stack with b=800" in stopping(inspect(mri, tmp_path / "m.csv", "--select", "b=800"))[0]


def tiled(voxels, across, down):
    tiles = np.zeros((across * down, *voxels.shape[1:]), voxels.dtype)
    tiles[: len(voxels)] = voxels
    return np.block([list(row) for row in tiles.reshape(down, across, *voxels.shape[1:])])


def siemens_mosaic(voxels, **attributes):
    """Of three tiles by three."""
    corner = ORIGIN - ACROSS * COLUMN_STEP * voxels.shape[2] - DOWN * ROW_STEP * voxels.shape[1]
    return image(
        tiled(voxels, 3, 3),
        ImageType=["ORIGINAL", "PRIMARY", "M", "MOSAIC"],
        ImagePositionPatient=decimals(corner),
        SpacingBetweenSlices=3,
        **attributes,
    )


@pytest.mark.parametrize("syntax", SYNTAXES, ids=["explicit", "implicit"])
@pytest.mark.parametrize("sign", [1, -1])
def test_siemens_mosaics_run_along_their_stated_normal(convert, tmp_path, sign, syntax):
    volumes = [noise((5, 6, 8), seed=seed) for seed in range(2)]
    files = [siemens_mosaic(voxels, InstanceNumber=number) for number, voxels in enumerate(volumes)]
    for file in files:
        file.file_meta.TransferSyntaxUID = syntax
        add_csa(file, NumberOfImagesInMosaic=[5], SliceNormalVector=list(sign * NORMAL))
    save(tmp_path, files)
    result = convert(tmp_path)
    result.assert_slices(*(voxels[::sign] for voxels in volumes))
    expected = affine() @ nibabel.affines.from_matvec(np.eye(3), [0, 0, 0 if sign > 0 else -4])
    np.testing.assert_allclose(result.affine, expected, atol=1e-4)
    assert result.stderr == ""


def test_a_mosaic_without_its_csa_header_says_what_is_assumed(convert, tmp_path):
    voxels = noise((5, 6, 8))
    file = siemens_mosaic(voxels)
    add_private(file, 0x19, "SIEMENS MR HEADER", 0x0A, "US", 5)
    save(tmp_path, [file])
    result = convert(tmp_path)
    result.assert_slices(voxels)
    assert "without its CSA header" in result.stderr


@pytest.mark.parametrize("syntax", SYNTAXES, ids=["explicit", "implicit"])
def test_uih_mosaics_place_each_tile(convert, tmp_path, syntax):
    voxels = noise((5, 6, 8))
    file = image(tiled(voxels, 3, 2), ImageType=["ORIGINAL", "PRIMARY", "M", "VFRAME"], ImagePositionPatient=None)
    file.file_meta.TransferSyntaxUID = syntax
    add_private(file, 0x65, "Image Private Header", 0x50, "DS", 5)
    tiles = [dataset(ImagePositionPatient=position(4 - tile)) for tile in range(5)]
    add_private(file, 0x65, "Image Private Header", 0x51, "SQ", tiles)
    save(tmp_path, [file])
    result = convert(tmp_path)
    result.assert_slices(voxels[::-1])
    np.testing.assert_allclose(result.affine, affine(), atol=1e-4)
