"""Units, value mappings, and headers that bend their standard but leave no doubt."""

import gzip
import struct
import subprocess
import sys
import unicodedata

import nibabel
import numpy as np
import pytest
from exam_files import inspect, prepared
from pydicom import uid
from scan_files import affine, converter, dataset, enhanced, image, noise, save, series

A, B = noise(seed=1), noise(seed=2)
# Of the NRRD and MetaImage files below, in millimetres.
PLACE = np.array([[-0.5, 0, 0, 10], [0, -0.75, 0, 20], [0, 0, 3, 30], [0, 0, 0, 1]])


@pytest.fixture
def convert(mri, tmp_path_factory):
    return converter(mri, tmp_path_factory.mktemp("converted"))


def save_nrrd(file, array, *fields, encoding="raw"):
    sizes = " ".join(map(str, array.shape[::-1]))
    lines = ["NRRD0004", "type: ushort", f"dimension: {array.ndim}", f"sizes: {sizes}", *fields, "endian: little"]
    data = gzip.compress(array.tobytes()) if encoding == "gzip" else array.tobytes()
    if file.suffix == ".nhdr":
        file.with_suffix(".raw").write_bytes(data)
        lines, data = [*lines, f"data file: {file.stem}.raw"], b""
    file.write_bytes("\n".join([*lines, f"encoding: {encoding}", "", ""]).encode() + data)
    return file


def in_space(directions, *more):
    return ["space: LPS", f"space directions: {directions}", *more]


@pytest.mark.long
@pytest.mark.parametrize(
    ("unit", "per_mm"), [("mm", 1), ("", 1), ("um", 1e3), ("µm", 1e3), ("Microns", 1e3), ("cm", 0.1), ("m", 1e-3)]
)
def test_lengths_become_millimetres(convert, tmp_path, unit, per_mm):
    x, y, z, *origin = np.array([0.5, 0.75, 3, -10, -20, 30]) * per_mm
    units = " ".join([f'"{unit}"'] * 3)
    fields = in_space(f"({x},0,0) (0,{y},0) (0,0,{z})", "space origin: ({},{},{})".format(*origin))
    save_nrrd(tmp_path / "a.nrrd", A, *fields, f"space units: {units}")
    np.testing.assert_allclose(convert(tmp_path / "a.nrrd").affine, PLACE, atol=1e-5)

    save_nrrd(
        tmp_path / "b.nrrd",
        A[..., None],
        f"spacings: nan {x} {y} {z}",
        "kinds: list domain domain domain",
        f'units: "s" {units}',
    )
    np.testing.assert_allclose(nibabel.load(convert(tmp_path / "b.nrrd").files[0]).header.get_zooms(), [0.5, 0.75, 3])

    header = (
        f"ObjectType = Image\nNDims = 3\nDimSize = 26 22 4\nDistanceUnits = {unit or '?'}\nElementType = MET_USHORT\n"
        f"TransformMatrix = 1 0 0 0 1 0 0 0 1\nElementSpacing = {x} {y} {z}\nOffset = {' '.join(map(str, origin))}\n"
    )
    (tmp_path / "a.mha").write_bytes(f"{header}ElementDataFile = LOCAL\n".encode() + A.tobytes())
    np.testing.assert_allclose(convert(tmp_path / "a.mha").affine, PLACE, atol=1e-5)


def test_a_unit_that_is_no_length_is_refused(convert, tmp_path):
    save_nrrd(tmp_path / "a.nrrd", A, *in_space("(1,0,0) (0,1,0) (0,0,1)", 'space units: "mm" "mm" "ppm"'))
    assert 'the unit "ppm"' in convert(tmp_path, status=1).stderr


@pytest.mark.parametrize(("name", "encoding"), [("a.nrrd", "raw"), ("a.nrrd", "gzip"), ("a.nhdr", "raw")])
@pytest.mark.parametrize(("axis", "kind"), [(3, "time"), (0, "time"), (3, "domain"), (3, None)])
def test_a_nrrd_axis_without_a_direction_counts_volumes(convert, tmp_path, axis, kind, name, encoding):
    directions, kinds = ["(0.5,0,0)", "(0, 0.75, 0)", "(0,0,3)"], ["domain"] * 3
    directions.insert(axis, "none")
    kinds.insert(axis, kind)
    fields = in_space(
        " ".join(directions), "space origin: (-10,-20,30)", *([f"kinds: {' '.join(kinds)}"] if kind else [])
    )
    result = convert(save_nrrd(tmp_path / name, np.stack([A, B], 3 - axis), *fields, encoding=encoding))
    result.assert_slices(A, B)
    np.testing.assert_allclose(result.affine, PLACE)


def test_one_nrrd_slice_in_space(convert, tmp_path):
    result = convert(
        save_nrrd(tmp_path / "a.nrrd", A[0], *in_space("(0.5,0,0) (0,0.75,0)", "space origin: (-10,-20,30)"))
    )
    result.assert_slices(A[:1])
    np.testing.assert_allclose(result.affine, PLACE @ np.diag([1, 1, 1 / 3, 1]))


def nifti_bytes():
    made = nibabel.Nifti1Image(A.T, affine())
    made.set_qform(affine(), 1)
    return bytearray(made.to_bytes())


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize(("stated", "actual"), [(348, 348), (0, 348), (348, 352), (0, 352)])
def test_the_length_tells_where_the_voxels_start(convert, tmp_path, stated, actual, name):
    data = nifti_bytes()
    struct.pack_into("<f", data, 108, stated)
    del data[actual:352]
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    convert(tmp_path).assert_slices(A)


@pytest.mark.parametrize("filling", [0, np.nan])
def test_an_unusable_sform_gives_way_to_the_qform(convert, tmp_path, filling):
    data = nifti_bytes()
    struct.pack_into("<12f", data, 280, *[filling] * 12)
    (tmp_path / "a.nii").write_bytes(data)
    result = convert(tmp_path)
    np.testing.assert_allclose(result.affine, affine(), atol=1e-4)
    assert "its qform is used" in result.stderr


def test_decimal_commas(convert, tmp_path):
    for file, each in zip(save(tmp_path, files := series(A, RescaleSlope="1.5")), files, strict=True):
        data = file.read_bytes()
        for tag in ("PixelSpacing", "ImagePositionPatient", "ImageOrientationPatient"):
            text = "\\".join(map(str, each[tag].value)).encode()
            assert text in data
            data = data.replace(text, text.replace(b".", b","))
        file.write_bytes(data.replace(b"DS\4\0001.5", b"DS\4\0001,5"))
    result = convert(tmp_path)
    result.assert_slices(A * 1.5)
    np.testing.assert_allclose(result.affine, affine(), atol=1e-4)


def mapping(slope, intercept):
    return dict(RealWorldValueSlope=slope, RealWorldValueIntercept=intercept)


@pytest.mark.parametrize(
    ("rescale", "mappings", "expected", "warned"),
    [
        ((None, None), [mapping(0.25, -100)], A * 0.25 - 100, False),
        ((1, 0), [mapping(0.25, -100)], A * 0.25 - 100, False),
        ((2, 1), [mapping(2.0, 1.0)], A * 2.0 + 1, False),
        ((2, 1), [mapping(0.25, 0)], A * 2.0 + 1, True),
        ((None, None), [mapping(0.25, 0), mapping(4.0, 0)], A, True),
        ((None, None), [dict(RealWorldValueLUTData=[0.0, 1.0])], A, True),
    ],
)
def test_real_world_values_are_applied_once_or_warned_of(convert, tmp_path, rescale, mappings, expected, warned):
    items = [dataset(**each) for each in mappings]
    save(tmp_path, series(A, RescaleSlope=rescale[0], RescaleIntercept=rescale[1], RealWorldValueMappingSequence=items))
    result = convert(tmp_path)
    result.assert_slices(expected)
    assert ("RealWorldValueMappingSequence" in result.stderr) == warned


def test_each_frame_has_its_own_real_world_values(convert, tmp_path):
    save(tmp_path, [enhanced(A, [(i, dict(RealWorldValueMappingSequence=mapping(i + 0.5, 3.0))) for i in range(4)])])
    convert(tmp_path).assert_slices(A * (np.arange(4) + 0.5)[:, None, None] + 3)


@pytest.mark.parametrize(
    ("dtype", "outside", "tags"),
    [
        (np.int16, [-32768], {"PixelPaddingValue": ("SS", -32768)}),
        (np.int16, [-2000], {"PixelPaddingValue": ("US", 63536)}),
        (np.uint16, [65535], {"PixelPaddingValue": ("US", 65535)}),
        (np.int16, [-3000, -2500], {"PixelPaddingValue": ("SS", -2000), "PixelPaddingRangeLimit": ("SS", -3000)}),
    ],
)
def test_padding_is_as_dark_as_the_background_and_sets_no_scale(mri, convert, tmp_path, dtype, outside, tags):
    plain = noise((2, 16, 16), dtype, 100, 200)
    plain[:, :8] = 20
    padded = plain.copy()
    padded[:, :4] = np.resize(outside, 16)
    files = series(padded, PixelSpacing=[1, 1], RescaleIntercept=-1024)
    for file in files:
        for name, (vr, value) in tags.items():
            file.add_new(name, vr, value)
    save(tmp_path / "padded", files)
    save(tmp_path / "plain", series(plain, PixelSpacing=[1, 1], RescaleIntercept=-1024))
    ours, expected = (prepared(mri, tmp_path / name, ".stack", size=16)[1] for name in ("padded", "plain"))
    assert np.array_equal(ours, expected)
    convert(tmp_path / "padded").assert_slices(padded - 1024.0)


@pytest.mark.parametrize("tags", [["SeriesInstanceUID"], ["SeriesInstanceUID", "StudyInstanceUID"]])
def test_slices_with_uids_of_their_own_form_their_series(convert, tmp_path, tags):
    fresh = {tag: lambda _: uid.generate_uid() for tag in tags}
    files = save(tmp_path, series(A, **fresh) + series(B, SeriesNumber=5, **fresh))
    convert(tmp_path).assert_slices_in_any_order(A, B)
    files[0].write_bytes(files[0].read_bytes()[:-9])
    result = convert(tmp_path, status=1)
    result.assert_slices(B)
    assert "truncated" in result.stderr


def test_such_slices_with_a_gap_have_both_causes_named(mri, tmp_path):
    save(tmp_path / "a", [image(A[0], index, SeriesInstanceUID=uid.generate_uid()) for index in (0, 1, 3)])
    (tmp_path / "m.csv").write_text("id,path,y\na,a,1\n")
    message = inspect(mri, tmp_path / "m.csv")["problems"][0]["message"]
    assert "SeriesInstanceUID" in message and "gap of 6.00 mm" in message


@pytest.mark.parametrize(
    ("description", "pattern"),
    [
        ("T2 SCHÄDEL", "*schädel*"),
        ("T2 SCHÄDEL", "t2 sch?del"),
        ("ГОЛОВА T1", "голова*"),
        ("ΕΓΚΈΦΑΛΟΣ", "εγκέφαλος"),
        ("KAFA İÇİ KALIN", "kafa içi kalın"),
        ("FUSS", "fuß"),
        (unicodedata.normalize("NFD", "Épaule"), "éPAULE"),
    ],
)
def test_selectors_ignore_case_in_any_alphabet(convert, tmp_path, description, pattern):
    named = series(A, SpecificCharacterSet="ISO_IR 192", SeriesDescription=description)
    save(tmp_path, named + series(B, SeriesNumber=5, SeriesDescription="T2 SCHADELS"))
    convert(tmp_path, "--select", f"description={pattern}").assert_slices(A)


def test_one_series_gets_one_plane_or_a_warning(mri, tmp_path):
    cube, sagittal = noise((8, 8, 8)), np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
    placing = dict(ImageOrientationPatient=[0, 1, 0, 0, 0, -1], ImagePositionPatient=lambda index: [-index, 0, 0])
    save(tmp_path / "a", series(cube, PixelSpacing=[1, 1], **placing))
    nibabel.Nifti1Image(cube.T, sagittal).to_filename(tmp_path / "b.nii")
    nibabel.as_closest_canonical(nibabel.Nifti1Image(cube.T, sagittal)).to_filename(tmp_path / "c.nii")
    (tmp_path / "m.csv").write_text("id,path,split,y\na,a,train,0\nb,b.nii,train,1\nc,c.nii,train,0\n")
    (warning,) = inspect(mri, tmp_path / "m.csv")["warnings"]
    assert warning.startswith("exam c: It is cut in the axial plane") and "--slice-plane sagittal" in warning
    for plane in ("axial", "coronal", "sagittal"):
        report = inspect(mri, tmp_path / "m.csv", "--slice-plane", plane)
        assert report["warnings"] == [] and report["series"]["scan"]["planes"] == [{"value": plane, "count": 3}]
        assert len({exam["stacks"]["scan"]["fingerprint"] for exam in report["exams"]}) == 1
    both = mri("inspect", tmp_path / "m.csv", "--slice-plane", "axial", "--slice-axis", 2, status=1)
    assert "Give one of them" in both.stderr


@pytest.mark.long
def test_the_cases_from_bug_reports(mri, shared):
    done = subprocess.run(
        [sys.executable, shared / "checks/scan_cases.py", mri.program], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
