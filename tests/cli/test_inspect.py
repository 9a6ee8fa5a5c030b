"""What `inspect` shows, and what it leaves in the cache."""

import csv
import itertools
import os

import nibabel
import numpy as np
import pytest
import SimpleITK
from exam_files import depths, inspect, noise, save_npy, save_series, stopping
from scipy.spatial.transform import Rotation


@pytest.mark.long
def test_one_scan_prepares_the_same_from_dicom_and_from_any_order_of_nifti_axes(mri, tmp_path):
    voxels = noise("scan", (5, 30, 22)).astype(np.int16) * 7
    affine = np.eye(4)
    sagittal = np.array([[0, 0, -3.3], [-0.7, 0, 0], [0, -0.46875, 0]])
    affine[:3, :3] = Rotation.from_euler("xyz", [9, -14, 6], degrees=True).as_matrix() @ sagittal
    save_series(tmp_path / "dicom", voxels, affine=affine)
    paths = ["dicom"]
    for order, signs in itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)):
        paths.append(f"{len(paths)}.nii")
        nibabel.Nifti1Image(voxels.T, affine).as_reoriented(np.array([order, signs]).T).to_filename(
            tmp_path / paths[-1]
        )
    nibabel.Nifti1Image(voxels.T[::-1], affine).to_filename(tmp_path / "mirrored.nii")
    (tmp_path / "m.csv").write_text("id,path\n" + "".join(f"{path},{path}\n" for path in [*paths, "mirrored.nii"]))
    for options in ([], ["--spacing", 0.9], ["--fit", "crop"]):
        *same, mirrored = (
            exam["stacks"]["scan"]["fingerprint"]
            for exam in inspect(mri, tmp_path / "m.csv", *options, size=16)["exams"]
        )
        assert len(same) == 49 and len(set(same)) == 1 and mirrored != same[0]


def test_an_array_is_cached_as_stored(mri, tmp_path):
    voxels = noise("array", (3, 8, 8))
    save_npy(tmp_path / "a.npy", np.asfortranarray(voxels))
    inspect(mri, tmp_path / "a.npy", "--cache", tmp_path / "cache")
    (entry,) = (tmp_path / "cache").glob("*.stack")
    assert np.array_equal(np.fromfile(entry, np.uint8, voxels.size, offset=512), (voxels - voxels.min()).ravel())


def test_changes_to_a_folder_or_to_a_header_s_data_file_are_seen(mri, tmp_path):
    def fingerprints():
        return [exam["stacks"]["scan"]["fingerprint"] for exam in inspect(mri, tmp_path / "m.csv")["exams"]]

    save_series(tmp_path / "dicom", depth=4)
    nibabel.Nifti1Pair(noise("pair", (8, 8, 3)), np.eye(4)).to_filename(tmp_path / "pair.img")
    (tmp_path / "m.csv").write_text("id,path\na,dicom\nb,pair.hdr\n")
    before = fingerprints()
    for file in (tmp_path / "dicom/Image-2.dcm", tmp_path / "pair.img"):
        times = file.stat()
        file.write_bytes(file.read_bytes()[:-2] + b"\xfe\x00")
        os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert set(fingerprints()).isdisjoint(before)
    (tmp_path / "dicom/Image-4.dcm").unlink()
    assert depths(inspect(mri, tmp_path / "m.csv"))["a"] == {"scan": 3}


def test_every_problem_shows_in_one_pass(mri, tmp_path):
    rows = [f"{exam},{exam}.npy,{'train' if exam < 30 else 'valid'},{exam % 2},0" for exam in range(40)]
    for exam in range(40):
        save_npy(tmp_path / f"{exam}.npy", depth=3 + exam % 2 * 5 + exam % 3)
    save_npy(tmp_path / "0.npy", np.full((3, 8, 8), 7.5))
    (tmp_path / "1.npy").write_bytes((tmp_path / "1.npy").read_bytes()[:-9])
    save_npy(tmp_path / "4.npy", np.load(tmp_path / "2.npy").astype(np.float32))
    save_npy(tmp_path / "31.npy", np.load(tmp_path / "5.npy"))
    (tmp_path / "m.csv").write_text("\n".join(["id,path,split,tear,never", *rows]))

    problems = inspect(mri, tmp_path / "m.csv")["problems"]
    assert [(problem["kind"], problem["exam"], problem["stops_fit"]) for problem in problems] == [
        ("blank", "0", True), ("scan", "1", True), ("leak", "5", True), ("leak", "31", True), ("duplicate", "4", False),
        ("label", None, False), ("label", None, False), ("shortcut", None, False),
    ]  # fmt: skip
    assert 'The depth alone predicts label "tear" (AUC 1.00)' in problems[-1]["message"]
    text = mri("inspect", tmp_path / "m.csv", "--size", 8).stdout
    assert all(problem["message"] in text for problem in problems)


def test_counts_and_padding(mri, tmp_path):
    for name, depth in zip("abcd", (2, 2, 8, 5), strict=True):
        save_series(
            tmp_path / name, noise(name, (depth, 6, 10)), affine=np.diag([-0.5, -0.75, 4, 1]), Manufacturer="Acme"
        )
    (tmp_path / "m.csv").write_text(
        "id,path,patient,split,y\na,a,p,train,1\nb,b,p,train,0\nc,c,q,train,\nd,d,r,valid,1\n"
    )
    report = inspect(mri, tmp_path / "m.csv", "--batch-size", 3)
    assert report["splits"]["train"] == {"exams": 3, "patients": 2}
    assert report["labels"]["y"]["train"] == {"positive": 1, "negative": 1, "unknown": 1}
    counts = {
        key: {item["value"]: item["count"] for item in report["series"]["scan"][key]}
        for key in ("depths", "sizes", "spacings", "scanners")
    }
    assert counts == {
        "depths": {2: 2, 5: 1, 8: 1},
        "sizes": {"10 x 6": 4},
        "spacings": {"0.5 x 0.75 x 4 mm": 4},
        "scanners": {"Acme": 4},
    }
    assert {mode: cost["fraction"] for mode, cost in report["padding"].items()} == {
        "packed": 0,
        "bucketed": 0.5,
        "padded": 0.5,
    }


@pytest.fixture
def export(tmp_path):
    """Two patients: one with a folder for each series, one with all files in one folder."""
    first = {"PatientName": "Secretname^Ann", "PatientBirthDate": "19571103", "PatientID": "MRN-4471"}
    second = first | {"PatientID": "MRN-9902"}
    save_series(tmp_path / "export/1/a", depth=4, SeriesDescription="=t1, sag", **first)
    save_series(tmp_path / "export/1/b", depth=5, SeriesDescription="t2", **first)
    save_series(
        tmp_path / "export/1/c", SeriesDescription="localizer", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], **first
    )
    save_series(tmp_path / "export/2", depth=6, prefix="x", SeriesDescription="t2", **second)
    save_series(tmp_path / "export/2", depth=7, prefix="y", SeriesDescription="t2", **second)
    (tmp_path / "export/readme.txt").write_text("not a scan")
    return tmp_path / "export"


def test_a_bare_tree_gives_a_manifest_that_reads_back(mri, export, tmp_path):
    (tmp_path / "work").mkdir()
    manifest = tmp_path / "work/m.csv"
    found = inspect(mri, export, "--manifest", manifest)
    assert sorted(stacks["scan"] for stacks in depths(found).values()) == [4, 5, 6, 7]
    assert "Localisers left out: 1." in found["notes"]

    rows = list(csv.DictReader(manifest.read_text().splitlines()))
    assert rows[0]["path"] == "../export/1/a"
    assert rows[0]["patient"] == rows[1]["patient"] != rows[2]["patient"] == rows[3]["patient"]
    manifest.write_text(manifest.read_text().replace(",\n", ",1\n"))
    again = inspect(mri, manifest)
    assert stopping(again) == [] and depths(again) == depths(found) and list(again["labels"]) == ["label"]
    assert "already exists" in mri("inspect", export, "--manifest", manifest, status=1).stderr


def test_nothing_that_is_written_names_a_patient(mri, export, tmp_path):
    damaged = export / "1/b/Image-3.dcm"
    damaged.write_bytes(damaged.read_bytes()[:-30])
    out = tmp_path / "out"
    out.mkdir()
    runs = [mri("inspect", export, "--cache", out, *more) for more in (["--json"], ["--manifest", out / "m.csv"])]
    runs.append(mri("inspect", out / "m.csv", "--cache", out))
    assert "Image-3.dcm" in runs[-1].stdout and len(list(out.glob("*.stack"))) >= 3
    written = [file.read_bytes() for file in out.iterdir()] + [(run.stdout + run.stderr).encode() for run in runs]
    for secret in (b"Secretname", b"19571103", b"MRN-"):
        assert not any(secret in text for text in written)


def test_the_contact_sheet_shows_prepared_slices(mri, tmp_path):
    voxels = np.zeros((2, 10, 20), np.uint8)
    voxels[0, :, :10] = voxels[1, :5] = 90
    save_npy(tmp_path / "a.npy", voxels)
    mri("inspect", tmp_path / "a.npy", "--size", 20, "--contact-sheet", tmp_path / "sheet.png")
    sheet = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(tmp_path / "sheet.png", SimpleITK.sitkFloat32))
    expected = np.pad(voxels, ((0, 0), (5, 5), (0, 0))) / 90 * 170
    assert np.allclose([sheet[:, :20], sheet[:, 22:42]], expected, atol=1.5)


def test_crop_size_predicts_the_hippocampus_label(mri, shared):
    report = inspect(mri, shared / "data/hippocampus/manifest.csv", "--task", "large", "--spacing", 1, size=64)
    assert stopping(report) == [] and len(report["exams"]) == 260
    (shortcut,) = report["problems"]
    assert 'The size alone predicts label "large"' in shortcut["message"]
