"""Scans in zip archives, in .npz and gzipped."""

import gzip
import shutil
import struct
import zipfile

import nibabel
import numpy as np
import pytest
from exam_files import depths, inspect
from pydicom import uid
from scan_files import affine, converter, enhanced, noise, save, series

A, B = noise(seed=1), noise((3, 22, 26), seed=2)


@pytest.fixture
def convert(mri, tmp_path_factory):
    return converter(mri, tmp_path_factory.mktemp("converted"))


@pytest.fixture
def export(tmp_path):
    """Two series in a folder, and a zip of it."""
    save(tmp_path / "export/t1", series(A))
    frames = enhanced(B, [(index, {}) for index in range(3)], SeriesNumber=5)
    frames.compress(uid.RLELossless)
    save(tmp_path / "export/t2", [frames])
    shutil.make_archive(tmp_path / "scans", "zip", tmp_path / "export")
    return tmp_path / "scans.zip"


def test_a_zip_reads_like_the_folder_that_it_holds(mri, convert, export, tmp_path):
    result = convert(export)
    result.assert_slices(A, B)
    np.testing.assert_allclose(result.affine, affine(), atol=1e-4)
    convert(export / "t2").assert_slices(B)
    assert "not in its archive" in convert(export / "t3", status=1).stderr
    inspect(mri, export, "--manifest", tmp_path / "m.csv")
    assert sorted(stacks["scan"] for stacks in depths(inspect(mri, tmp_path / "m.csv")).values()) == [3, 4]


def test_an_archive_beside_its_contents_is_passed_over(convert, export, tmp_path):
    result = convert(tmp_path)
    result.assert_slices(A, B)
    assert "scans.zip" in result.stderr and "unpack" in result.stderr
    shutil.rmtree(tmp_path / "export")
    convert(tmp_path).assert_slices(A, B)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_nifti_in_a_zip_among_odd_names(convert, tmp_path, name, method):
    nibabel.Nifti1Image(np.stack([A.T, A.T + 1, A.T + 2], 3), affine()).to_filename(tmp_path / name)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", method) as archive:
        archive.writestr(f"Knöchel\\{name}", (tmp_path / name).read_bytes())
        for other in ("__MACOSX/x.nii", "b/._x.nii", "../x.nii"):
            archive.writestr(other, "no scan")
    convert(tmp_path / "a.zip").assert_slices(A, A + 1, A + 2)


@pytest.mark.parametrize("ending", [".dcm.gz", ".gz", ""])
def test_gzipped_slices_join_the_plain_ones(convert, tmp_path, ending):
    for file in save(tmp_path, series(A))[:3]:
        packed = gzip.compress(file.read_bytes())
        file.unlink()
        (last := file.with_name(file.name + ending)).write_bytes(packed)
    convert(tmp_path).assert_slices(A)
    last.write_bytes(packed[:-20])
    assert f"{last} is truncated" in convert(tmp_path, status=1).stderr


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_npz(convert, tmp_path, write):
    write(tmp_path / "a.npz", image=A, label=B, spacing=[1, 1, 3], name="knee")
    convert(tmp_path / "a.npz").assert_voxels(A, B)
    convert(tmp_path / "a.npz", "--select", "description=label").assert_voxels(B)
    convert(tmp_path / "a.npz/image.npy").assert_voxels(A)


@pytest.mark.parametrize("kind", ["tar", "gztar", "bztar", "xztar"])
def test_other_archives_get_the_remedy(mri, convert, export, tmp_path, kind):
    archive = shutil.make_archive(tmp_path / "other", kind, tmp_path / "export")
    assert "Unpack them first" in convert(archive, status=1).stderr
    assert "Unpack them first" in mri("inspect", archive, status=1).stderr


def test_damage_to_a_zip_is_named(convert, tmp_path):
    np.savez(tmp_path / "a.npz", image=A)
    whole = (tmp_path / "a.npz").read_bytes()
    for damaged in (whole[:-30], whole[:1000] + bytes([whole[1000] ^ 1]) + whole[1001:]):
        (tmp_path / "a.npz").write_bytes(damaged)
        result = convert(tmp_path / "a.npz", status=1)
        assert "a.npz" in result.stderr and "damaged" in result.stderr and not result.files


@pytest.mark.parametrize(("files", "size", "words"), [(1, 2**31, "limit"), (20, 2**30, "limit"), (1, 200, "size")])
def test_a_zip_cannot_expand_past_what_it_states_or_the_limits(convert, tmp_path, files, size, words):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for index in range(files):
            archive.writestr(f"{index}.dcm", bytes(100_000))
    stated = struct.pack("<I", 100_000)
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes().replace(stated, struct.pack("<I", size)))
    assert words in convert(tmp_path / "a.zip", status=1).stderr


@pytest.mark.slow
def test_a_gzipped_file_cannot_expand_past_the_limit(convert, tmp_path):
    (tmp_path / "a.dcm.gz").write_bytes(gzip.compress(bytes(2**26)) * 1000)
    assert "limit of 1 GiB" in convert(tmp_path, status=1).stderr
