"""How images are found, split into stacks, ordered and placed."""

import shutil

import nibabel
import numpy as np
import pytest
from pydicom import uid
from scan_files import (
    ACROSS,
    DOWN,
    NORMAL,
    ORIGIN,
    affine,
    converter,
    decimals,
    enhanced,
    image,
    noise,
    position,
    save,
    series,
)

A, B, C = (noise(seed=seed) for seed in range(3))
SAGITTAL = dict(ImageOrientationPatient=[0, 1, 0, 0, 0, -1], ImagePositionPatient=lambda index: [-4 * index, 0, 0])


@pytest.fixture
def convert(mri, tmp_path_factory):
    return converter(mri, tmp_path_factory.mktemp("converted"))


def test_orders_by_position_and_takes_the_spacing_from_it(convert, tmp_path):
    save(tmp_path, series(A, InstanceNumber=[3, 1, 4, 2].__getitem__, SpacingBetweenSlices=7, SliceThickness=9))
    result = convert(tmp_path)
    result.assert_slices(A)
    np.testing.assert_allclose(result.affine, affine(), atol=1e-4)
    np.testing.assert_allclose(nibabel.load(result.files[0]).get_qform(), affine(), atol=1e-4)


def test_allows_for_rounded_positions(convert, tmp_path):
    voxels, step = noise((20, 4, 4)), 0.83 * NORMAL
    save(tmp_path, series(voxels, ImagePositionPatient=lambda index: decimals((ORIGIN + index * step).round(1))))
    result = convert(tmp_path)
    result.assert_slices(voxels)
    np.testing.assert_allclose(result.affine[:, :3], affine(step)[:, :3], atol=0.01)


def test_keeps_the_shear_of_a_tilted_stack(convert, tmp_path):
    step = 3 * NORMAL + DOWN
    save(tmp_path, series(A, ImagePositionPatient=lambda index: decimals(ORIGIN + index * step)))
    result = convert(tmp_path)
    np.testing.assert_allclose(result.affine, affine(step), atol=1e-4)
    assert "sheared by 18.4 degrees" in result.stderr


def test_a_single_slice_takes_its_stated_thickness(convert, tmp_path):
    save(tmp_path, series(A[:1], NumberOfFrames=0))
    np.testing.assert_allclose(convert(tmp_path).affine, affine(2 * NORMAL), atol=1e-4)


@pytest.mark.parametrize("places", [[0, 1, 3], [0, 1, 3, 4], [0, 1, 2.4, 3.4], [0, 1, *range(3, 60)]])
def test_reports_a_gap_and_where_it_is(convert, tmp_path, places):
    files = save(tmp_path, [image(A[0], ImagePositionPatient=position(place)) for place in places])
    message = convert(tmp_path, status=1).stderr
    assert f"gap of {3 * (places[2] - 1):.2f} mm between slices 2 and 3 ({files[1].name} and {files[2].name}" in message


def test_refuses_slices_that_are_out_of_line(convert, tmp_path):
    save(tmp_path, series(A, ImagePositionPatient=lambda i: decimals(ORIGIN + 3 * i * NORMAL + (i == 2) * 5 * ACROSS)))
    assert "not in line" in convert(tmp_path, status=1).stderr


@pytest.mark.parametrize(
    "second",
    [
        dict(SeriesInstanceUID="1.2.3.5"),
        dict(SeriesNumber=5),
        dict(EchoTime=90),
        dict(EchoNumbers=2),
        dict(ImageType=["ORIGINAL", "PRIMARY", "P"]),
        dict(PixelSpacing=[1, 1]),
        SAGITTAL,
    ],
    ids=lambda second: next(iter(second)),
)
def test_splits_by(convert, tmp_path, second):
    save(tmp_path, series(A) + series(B, **second))
    convert(tmp_path).assert_slices_in_any_order(A, B)


def test_splits_by_size(convert, tmp_path):
    save(tmp_path, series(A) + series(B[:, :10]))
    convert(tmp_path).assert_slices_in_any_order(A, B[:, :10])


def test_numbers_echoes_by_time_and_forgives_its_jitter(convert, tmp_path):
    save(tmp_path, series(A, EchoTime=lambda index: 100 + index % 2 / 4) + series(B, EchoTime=9))
    convert(tmp_path).assert_slices(B, A)
    convert(tmp_path, "--select", "echo=2").assert_slices(A)


@pytest.mark.parametrize(
    ("tag", "values"),
    [
        ("TemporalPositionIdentifier", [1, 2, 10]),
        ("AcquisitionNumber", [1, 2, 10]),
        ("AcquisitionTime", ["095959.5", "100000", "100001"]),
        ("TriggerTime", [0, 40, 100]),
    ],
)
def test_orders_time_points_against_the_instance_numbers(convert, tmp_path, tag, values):
    numbers = np.random.default_rng(0).permutation(12).reshape(3, 4).tolist()
    volumes = zip((A, B, C), values, numbers, strict=True)
    save(tmp_path, sum((series(v, InstanceNumber=n.__getitem__, **{tag: value}) for v, value, n in volumes), []))
    convert(tmp_path).assert_slices(A, B, C)
    convert(tmp_path, "--select", "volume=3").assert_slices(C)


def test_falls_back_on_instance_numbers_for_volumes(convert, tmp_path):
    save(tmp_path, series(A, InstanceNumber=lambda i: 7 - 2 * i) + series(B, InstanceNumber=lambda i: 8 - 2 * i))
    convert(tmp_path).assert_slices(A, B)


@pytest.mark.parametrize(
    ("group", "creator", "element", "vr"),
    [(0x19, "SIEMENS MR HEADER", 0x0C, "IS"), (0x43, "GEMS_PARM_01", 0x2F, "SS"), (0x2001, "Philips", 0x03, "FL")],
)
def test_private_tags_outrank_scrambled_instance_numbers(convert, tmp_path, group, creator, element, vr):
    first = series(A, InstanceNumber=[1, 4, 5, 8].__getitem__)
    second = series(B, InstanceNumber=[2, 3, 6, 7].__getitem__)
    for value, images in enumerate([first, second]):
        for each in images:
            each.private_block(group, creator, create=True).add_new(element, vr, value)
            each.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    save(tmp_path, first + second)
    convert(tmp_path).assert_slices_in_any_order(A, B)


def test_interleaved_acquisitions_are_one_stack(convert, tmp_path):
    save(tmp_path, series(A, AcquisitionNumber=lambda index: 1 + index % 2))
    convert(tmp_path).assert_slices(A)


@pytest.mark.parametrize("tag", ["TemporalPositionIdentifier", "AcquisitionNumber"])
@pytest.mark.parametrize("shift", [0.1, 0.5, 4])
def test_volumes_that_moved_are_not_woven_together(convert, tmp_path, tag, shift):
    moved = series(B, ImagePositionPatient=lambda index: position(index + shift), **{tag: 2})
    save(tmp_path, series(A, **{tag: 1}) + moved)
    if tag == "AcquisitionNumber" and shift != 0.1:
        # Scanners also number the passes or slabs of one stack so.
        assert [nibabel.load(file).shape[2] for file in convert(tmp_path).files] == [8]
    else:
        convert(tmp_path).assert_slices(A, B)


@pytest.mark.parametrize("lost", [0, 2])
def test_a_time_point_that_lacks_a_slice_has_a_gap(convert, tmp_path, lost):
    second = series(B, TemporalPositionIdentifier=2)
    del second[lost]
    save(tmp_path, series(A, TemporalPositionIdentifier=1) + second)
    result = convert(tmp_path, status=1)
    result.assert_slices(A)
    assert "volume 2 has a gap" in result.stderr


def test_never_guesses_which_volume_an_image_belongs_to(convert, tmp_path):
    save(tmp_path / "tied", series(A) + series(B))
    assert "nothing says which volume" in convert(tmp_path / "tied", status=1).stderr
    save(tmp_path / "short", series(A) + series(B[:3], InstanceNumber=lambda index: index + 5))
    result = convert(tmp_path / "short", status=1)
    assert "has a gap" in result.stderr and not result.files


def test_a_copy_counts_once_whatever_the_uids_say(convert, tmp_path):
    files = save(tmp_path / "a", series(A, SOPInstanceUID="1.2.3.4.5"))
    shutil.copy(files[1], tmp_path / "a/IM1 (copy)")
    save(tmp_path / "b", series(A[:2]))
    convert(tmp_path).assert_slices(A)


def test_folders_part_series_that_an_anonymiser_made_alike(convert, tmp_path):
    save(tmp_path / "a", series(A))
    save(tmp_path / "b", series(B))
    convert(tmp_path).assert_slices_in_any_order(A, B)


@pytest.mark.parametrize(
    ("sequence", "tag", "values"),
    [
        ("MREchoSequence", "EffectiveEchoTime", [5.0, 10.0]),
        ("FrameContentSequence", "TemporalPositionIndex", [1, 2]),
        ("FrameContentSequence", "StackID", ["1", "2"]),
        ("MRDiffusionSequence", "DiffusionBValue", [0.0, 800.0]),
        ("MRImageFrameTypeSequence", "ComplexImageComponent", ["MAGNITUDE", "PHASE"]),
    ],
)
def test_splits_shuffled_frames_by_their_groups(convert, tmp_path, sequence, tag, values):
    order = [(0, 2), (1, 1), (1, 3), (0, 0), (0, 1), (1, 0), (0, 3), (1, 2)]
    frames = np.array([(A, B)[volume][index] for volume, index in order])
    save(tmp_path, [enhanced(frames, [(index, {sequence: {tag: values[volume]}}) for volume, index in order])])
    result = convert(tmp_path)
    result.assert_slices(A, B)
    np.testing.assert_allclose(result.affine, affine(), atol=1e-4)


def test_without_geometry_only_frames_and_locations_give_an_order(convert, tmp_path):
    bare = dict(ImagePositionPatient=None, ImageOrientationPatient=None)
    save(tmp_path / "frames", [image(A, NumberOfFrames=4, **bare)])
    save(tmp_path / "located", series(A[::-1], SliceLocation=lambda index: -2 * index, **bare))
    for name in ("frames", "located"):
        result = convert(tmp_path / name)
        result.assert_slices(A)
        assert "orientation is unknown" in result.stderr
        assert nibabel.load(result.files[0]).header["sform_code"] == 0
    save(tmp_path / "files", series(A, **bare))
    assert "order is unknown" in convert(tmp_path / "files", status=1).stderr


def test_finds_images_among_everything_else(convert, tmp_path):
    save(tmp_path / "a/b/c", series(A)[:2])
    save(tmp_path / "a/d", series(A)[2:])
    colour = image(noise((4, 12), np.uint8), Columns=4, SamplesPerPixel=3, PhotometricInterpretation="RGB")
    report = image(A[0], SOPClassUID=uid.BasicTextSRStorage, PixelData=None)
    scattered_ct = [image(A[0], index, Modality="CT", SeriesNumber=9) for index in (0, 1, 5)]
    save(tmp_path, [colour, report, *scattered_ct])
    (tmp_path / "README.txt").write_text("Exported for research.")
    (tmp_path / "a/d/._IM0.dcm").write_bytes(b"\0\5\x16\7")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    result = convert(tmp_path)
    result.assert_slices(A)
    assert all(words in result.stderr for words in ("in colour", "without an image", "CT stack", "README.txt"))


@pytest.mark.parametrize("name", ["IM7", "1.2.840.5"])
def test_an_empty_file_named_like_the_slices_is_a_lost_one(convert, tmp_path, name):
    files = save(tmp_path, series(A))
    for index, file in enumerate(files):
        file.rename(tmp_path / (name[:-1] + str(index)))
    (tmp_path / "done").touch()
    convert(tmp_path).assert_slices(A)
    (tmp_path / name).touch()
    assert f"{name} is truncated" in convert(tmp_path, status=1).stderr


def test_writes_localisers_however_their_slices_lie(convert, tmp_path):
    save(tmp_path, [image(A[0], index, SeriesDescription="3-pl Loc") for index in (0, 1, 5)])
    assert convert(tmp_path).stdout.count(", localiser") == 3


@pytest.mark.parametrize(("text", "name"), [("../../Knöchel/x", "4_Kn_chel_x.nii.gz"), ("", "4.nii.gz")])
def test_names_are_safe_and_say_nothing_of_the_patient(convert, tmp_path, text, name):
    save(tmp_path, series(A, SpecificCharacterSet="ISO_IR 100", SeriesDescription=text))
    result = convert(tmp_path)
    assert [file.name for file in result.files] == [name]
    assert f'"{text}"' in result.stdout
    written = result.stdout + result.stderr + str(nibabel.load(result.files[0]).header)
    assert not any(secret in written for secret in ("Quixote", "19470929", "MRN884211"))


def test_never_overwrites(mri, tmp_path):
    save(tmp_path / "in", series(A))
    (tmp_path / "4_t2.nii.gz").write_text("precious")
    assert "exists already" in mri("convert", tmp_path / "in", "--out", tmp_path, status=1).stderr
    assert (tmp_path / "4_t2.nii.gz").read_text() == "precious"
