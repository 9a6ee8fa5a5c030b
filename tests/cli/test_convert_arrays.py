"""NIfTI, NRRD, MetaImage and .npy, against nibabel, SimpleITK and numpy."""

import gzip
import os
import struct
import subprocess
import sys

import nibabel
import numpy as np
import pytest
import SimpleITK
from scan_files import ACROSS, DOWN, NORMAL, ORIGIN, affine, converter, noise

VOXELS = noise((7, 6, 5), np.int16, -500, 500)
ITK_NAMES = ["a.nrrd", "a.nhdr", "a.mha", "a.mhd"]


@pytest.fixture
def convert(mri, tmp_path_factory):
    return converter(mri, tmp_path_factory.mktemp("converted"))


def patch(file, offset, layout, *values):
    data = bytearray(file.read_bytes())
    struct.pack_into(layout, data, offset, *values)
    file.write_bytes(data)


def save_nifti(file, voxels=VOXELS):
    nibabel.Nifti1Image(voxels, affine()).to_filename(file)
    return file


def save_itk(file, compress=False):
    image = SimpleITK.GetImageFromArray(VOXELS.T)
    image.SetSpacing([0.5, 0.75, 3])
    image.SetOrigin(ORIGIN)
    image.SetDirection(np.column_stack([ACROSS, DOWN, NORMAL]).ravel())
    SimpleITK.WriteImage(image, file, compress)
    return file


def test_npy_of_every_real_type_byte_order_and_layout(convert, tmp_path):
    expected = []
    for code in "?bBhHiIqQefdg":
        for order in "<>":
            for layout in "CF":
                array = (VOXELS / 4 if code in "efdg" else VOXELS).astype(np.dtype(code).newbyteorder(order), layout)
                np.save(tmp_path / f"{len(expected):02}.npy", array)
                expected.append(array.astype(float))
    convert(tmp_path).assert_voxels(*expected)


@pytest.mark.parametrize("version", [(2, 0), (3, 0)])
def test_npy_versions(convert, tmp_path, version):
    with open(tmp_path / "a.npy", "wb") as file:
        np.lib.format.write_array(file, VOXELS, version)
    convert(tmp_path).assert_voxels(VOXELS)


def test_npy_shapes(convert, tmp_path):
    for name, array in dict(a=VOXELS[0], b=VOXELS[None], c=VOXELS[..., None], d=np.ones((2, 3, 4, 5))).items():
        np.save(tmp_path / name, array)
    np.save(tmp_path / "e", VOXELS * 1j)
    result = convert(tmp_path, status=1)
    result.assert_voxels(VOXELS[:1], VOXELS, VOXELS)
    assert "d.npy has the shape (2, 3, 4, 5)" in result.stderr and "e.npy does not hold plain real" in result.stderr


@pytest.mark.long
@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image, nibabel.Nifti1Pair, nibabel.Nifti2Pair])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("ending", ["", ".gz"])
def test_nifti_of_each_kind_scaled_and_4d(convert, tmp_path, kind, order, ending):
    file = tmp_path / f"a{kind.valid_exts[0]}{ending}"
    image = kind(noise((7, 6, 5, 3)) / 3 - 90, affine(), kind.header_class(endianness=order))
    image.set_data_dtype(np.int16)
    image.to_filename(file)
    assert nibabel.load(file).dataobj.slope != 1 and nibabel.load(file).header.endianness == order
    for path in (file, tmp_path):
        result = convert(path)
        result.assert_voxels(*np.moveaxis(nibabel.load(file).get_fdata(), 3, 0))
        np.testing.assert_allclose(result.affine, affine(), atol=1e-4)


def test_nifti_of_every_type(convert, tmp_path):
    arrays = [VOXELS.astype(code) for code in "bBhHiIlLfd"]
    for index, array in enumerate(arrays):
        nibabel.Nifti1Image(array, affine(), dtype=array.dtype).to_filename(tmp_path / f"{index}.nii")
    convert(tmp_path).assert_voxels(*arrays)


@pytest.mark.parametrize(("qform_code", "sform_code"), [(1, 0), (0, 1), (1, 1), (1, 2), (2, 1)])
def test_chooses_between_the_forms_as_nibabel_does(convert, tmp_path, qform_code, sform_code):
    image = nibabel.Nifti1Image(VOXELS, None)
    image.set_sform(affine(3 * NORMAL + DOWN), sform_code)
    image.set_qform(affine(-2 * NORMAL), qform_code)
    image.to_filename(tmp_path / "a.nii")
    result = convert(tmp_path)
    np.testing.assert_allclose(result.affine, nibabel.load(tmp_path / "a.nii").affine, atol=1e-4)
    assert ("disagree" in result.stderr) == bool(qform_code and sform_code)


def test_analyze_has_a_spacing_but_no_orientation(convert, tmp_path):
    nibabel.AnalyzeImage(VOXELS, affine()).to_filename(tmp_path / "a.img")
    result = convert(tmp_path / "a.hdr")
    result.assert_voxels(VOXELS)
    assert nibabel.load(result.files[0]).header.get_zooms() == (0.5, 0.75, 3)
    assert "orientation is unknown" in result.stderr


def test_a_slope_of_zero_means_no_scaling(convert, tmp_path):
    patch(save_nifti(tmp_path / "a.nii"), 112, "<ff", 0, 50)
    convert(tmp_path).assert_voxels(VOXELS)


def test_micrometres_become_millimetres(convert, tmp_path):
    patch(save_nifti(tmp_path / "a.nii"), 123, "B", 3)
    np.testing.assert_allclose(convert(tmp_path).affine[:3], affine()[:3] / 1000, atol=1e-7)


def test_reads_gzip_of_several_members_and_checks_the_sum(convert, tmp_path):
    plain, file = save_nifti(tmp_path / "plain.nii").read_bytes(), tmp_path / "a.nii.gz"
    file.write_bytes(gzip.compress(plain[:500]) + gzip.compress(plain[500:]))
    convert(file).assert_voxels(VOXELS)
    patch(file, -8, "I", 0)
    assert "corrupt" in convert(file, status=1).stderr


@pytest.mark.parametrize("name", ["a.npy", "a.nii", "a.nrrd", "a.mha"])
def test_counts_non_finite_voxels(convert, tmp_path, name):
    voxels = VOXELS.astype(np.float32)
    voxels[1, 2, :3] = np.nan, np.inf, -np.inf
    if name == "a.npy":
        np.save(tmp_path / name, voxels)
    elif name == "a.nii":
        save_nifti(tmp_path / name, voxels)
    else:
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(voxels.T), tmp_path / name)
    result = convert(tmp_path)
    result.assert_voxels(np.nan_to_num(voxels, posinf=0, neginf=0))
    assert "3 non-finite" in result.stderr and "set to 0" in result.stderr


@pytest.mark.parametrize("name", ITK_NAMES)
@pytest.mark.parametrize("compress", [False, True])
def test_nrrd_and_metaimage(convert, tmp_path, name, compress):
    save_itk(tmp_path / name, compress)
    result = convert(tmp_path)
    result.assert_voxels(VOXELS)
    np.testing.assert_allclose(result.affine, affine(), atol=1e-4)
    assert result.stderr == ""


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
@pytest.mark.parametrize("vector", [False, True])
def test_4d_nrrd_and_metaimage(convert, tmp_path, name, vector):
    volumes = noise((2, 5, 6, 7))
    image = SimpleITK.GetImageFromArray(np.moveaxis(volumes, 0, 3) if vector else volumes, isVector=vector)
    SimpleITK.WriteImage(image, tmp_path / name)
    convert(tmp_path).assert_slices(*volumes)


def test_big_endian_nrrd_in_ras_with_a_list_axis(convert, tmp_path):
    (tmp_path / "a.nrrd").write_bytes(
        b"NRRD0005\ntype: short\ndimension: 4\nspace: RAS\nsizes: 7 6 5 2\nkinds: space space space list\n"
        b"space directions: (0,2,0) (-1,0,0) (0,0,3) none\nspace origin: (4,5,6)\nendian: big\nencoding: raw\n\n"
        + np.stack([VOXELS, -VOXELS], 3).astype(">i2").tobytes("F")
    )
    result = convert(tmp_path)
    result.assert_voxels(VOXELS, -VOXELS)
    np.testing.assert_allclose(result.affine[:3], [[0, -1, 0, 4], [2, 0, 0, 5], [0, 0, 3, 6]], atol=1e-6)


def test_big_endian_scaled_metaimage_without_directions(convert, tmp_path):
    (tmp_path / "a.mha").write_bytes(
        b"ObjectType = Image\nNDims = 3\nDimSize = 7 6 5\nElementType = MET_SHORT\nElementByteOrderMSB = True\n"
        b"ElementToIntensityFunctionSlope = 2\nElementToIntensityFunctionOffset = -3\nElementDataFile = LOCAL\n"
        + VOXELS.astype(">i2").tobytes("F")
    )
    result = convert(tmp_path)
    result.assert_voxels(VOXELS * 2 - 3)
    assert "orientation is unknown" in result.stderr


def test_itk_does_not_speak_on_stderr(convert, tmp_path):
    file = save_itk(tmp_path / "a.mha")
    file.write_bytes(file.read_bytes().replace(b"ElementType", b"ElementTypo"))
    assert len(convert(file, status=1).stderr.splitlines()) == 1


@pytest.mark.long
@pytest.mark.parametrize("name", ["a.npy", "a.nii", "a.nii.gz", "a.hdr", *ITK_NAMES, "z.nrrd", "z.mha", "z.mhd"])
def test_refuses_a_truncated_file_by_name(convert, tmp_path, name):
    if name == "a.npy":
        np.save(tmp_path / name, VOXELS)
    elif name in ("a.nii", "a.nii.gz", "a.hdr"):
        nibabel.save(nibabel.Nifti1Image(np.stack([VOXELS, VOXELS], 3), affine()), tmp_path / name)
    else:
        save_itk(tmp_path / name, compress=name.startswith("z"))
    for file in list(tmp_path.iterdir()):
        whole = file.read_bytes()
        for size in (0, 20, len(whole) // 2, len(whole) - 2):
            file.write_bytes(whole[:size])
            result = convert(tmp_path / name, status=1)
            assert str(file.with_suffix("")) in result.stderr and not result.files
            assert len(result.stderr.splitlines()) == 1
        file.write_bytes(whole)


@pytest.mark.parametrize("name", ["a.npy", "a.nii", "a.nrrd", "a.mha"])
@pytest.mark.parametrize(("side", "word"), [(30000, "limit"), (2000, "limit"), (1000, "truncated")])
def test_a_vast_claim_is_refused_by_its_header(convert, tmp_path, name, side, word):
    file = tmp_path / name
    if name == "a.npy":
        with open(file, "wb") as out:
            np.lib.format.write_array_header_1_0(out, dict(descr="<f8", fortran_order=False, shape=(side,) * 3))
    elif name == "a.nii":
        patch(save_nifti(file), 42, "<hhh", side, side, side)
    else:
        file.write_bytes(save_itk(file).read_bytes().replace(b" 7 6 5", b" %d %d %d" % (side, side, side)))
    message = convert(file, status=1).stderr
    assert str(file) in message and word in message


@pytest.mark.long
def test_the_scanner_corpus(mri, shared):
    command = f"'{mri.program}' convert {{input}} --out {{out}}"
    check = [sys.executable, shared / "checks/read_corpus.py", shared / "data/scanner_corpus", command]
    done = subprocess.run(check, capture_output=True, text=True, env={"PATH": os.defpath})
    assert done.returncode == 0 and "0 declined, 0 refused, 0 crashed, 0 misread" in done.stdout, (
        done.stdout + done.stderr
    )
