"""What `predict --dicom` writes, judged by dciodvfy, highdicom and Orthanc."""

import json
import socket
import subprocess
import time
import urllib.request

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from runs import table, write_table
from scan_files import ACROSS, DOWN, decimals, enhanced, noise, save, series
from scipy.ndimage import gaussian_filter

NAMES = ["Läsion", "very bright"]
CORPUS = [
    "canon_ax_triple_oblique",
    "ge_ax_oblique_t1",
    "ge_sag_oblique_implicit",
    "hitachi_shoulder_oblique",
    "philips_cor_implicit",
    "philips_enhanced_anat",
    "siemens_enhanced_anat",
    "siemens_mosaic_sag",
]


def blobs(shape, seed):
    smooth = gaussian_filter(noise(shape, seed=seed).astype(float), (0.5, 2, 2))
    return np.digitize(smooth, np.quantile(smooth, [0.6, 0.85])).astype(np.uint16)


@pytest.fixture(scope="module")
def run(mri, tmp_path_factory):
    """It marks the bright parts of any scan, in two classes."""
    folder, rows = tmp_path_factory.mktemp("dicom"), []
    for exam in range(12):
        mask = blobs((4, 24, 24), exam).T
        for name, values in (("scan", 100 + 900 * mask), ("mask", mask)):
            nibabel.Nifti1Image(values, np.diag([1, 1, 3, 1])).to_filename(folder / f"{name}{exam}.nii")
        rows.append({"id": exam, "path": f"scan{exam}.nii", "mask": f"mask{exam}.nii", "tear": exam % 2, "age": exam})
    targets = ["--task", "tear", "--regress", "age", "--with-masks", "--mask-classes", f"1={NAMES[0]},2={NAMES[1]}"]
    network = ["--encoder", "resunet", "--widths", "8,8", "--size", 24, "--fit", "scale", "--precision", "fp32"]
    learning = ["--epochs", 12, "--batch-size", 1, "--augment", 0, "--report", 0]
    mri("fit", write_table(folder / "exams.csv", rows), *targets, *network, *learning, "--out", folder / "knees")
    return folder / "knees"


def predicted(mri, run, folder, paths):
    data = write_table(folder / "exams.csv", [{"id": name, "path": path} for name, path in paths.items()])
    outputs = ["--out", folder / "scores.csv", "--masks", folder / "masks", "--dicom", folder / "back"]
    return mri("predict", run, data, "--select", "volume=1", "--precision", "fp32", *outputs).stderr


@pytest.fixture(scope="module")
def made(mri, run, tmp_path_factory):
    folder, voxels = tmp_path_factory.mktemp("made"), 100 + 900 * blobs((5, 22, 27), 99)
    turned = decimals([*DOWN, *ACROSS])  # so that the slices run against the normal
    stacks = {
        "oblique": lambda **own: series(voxels, **own),
        "reversed": lambda **own: series(voxels, ImageOrientationPatient=turned, **own),
        "enhanced": lambda **own: [enhanced(voxels, [(index, {}) for index in (3, 0, 4, 1, 2)], **own)],
    }
    for number, (name, make) in enumerate(stacks.items()):
        uids = {
            f"{kind}UID": f"1.2.826.{number}.{part}"
            for part, kind in enumerate(("StudyInstance", "SeriesInstance", "FrameOfReference"), 1)
        }
        save(folder / name, make(SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Jörg", PatientID=name, **uids))
    predicted(mri, run, folder, {name: folder / name for name in stacks})
    return folder


def errors_in(installed, file):
    done = subprocess.run([installed("dciodvfy"), file], capture_output=True, text=True, errors="replace")
    assert done.stderr.count("Segmentation") or done.stderr.count("EnhancedSR"), done.stderr
    return [line for line in done.stderr.splitlines() if line.startswith("Error")]


def check_exam(peer, installed, folder, name):
    highdicom, back = peer("highdicom"), folder / "back" / name
    assert errors_in(installed, back / "seg.dcm") == errors_in(installed, back / "report.dcm") == []
    seg, mask = highdicom.seg.segread(back / "seg.dcm"), nibabel.load(folder / f"masks/{name}.nii.gz")
    assert [seg.get_segment_description(number).segment_label for number in (1, 2)] == NAMES
    volume, ours = seg.get_volume(combine_segments=True), np.asarray(mask.dataobj)
    to_mask = np.linalg.inv(mask.affine) @ np.diag([-1, -1, 1, 1]) @ volume.affine
    places = nibabel.affines.apply_affine(to_mask, np.indices(volume.array.shape).reshape(3, -1).T)
    assert np.abs(places - places.round()).max() < 0.02 and volume.array.size == ours.size
    assert np.array_equal(ours[tuple(places.round().astype(int).T)], volume.array.ravel()) and ours.max() == 2

    report, (row,) = (
        highdicom.sr.srread(back / "report.dcm"),
        (row for row in table(folder / "scores.csv") if row["id"] == name),
    )
    groups = report.content.get_volumetric_roi_measurement_groups()
    assert [group.tracking_identifier for group in groups] == NAMES
    for value, group in enumerate(groups, 1):
        (measured,) = group.get_measurements()
        ml = (ours == value).sum() * abs(np.linalg.det(mask.affine)) / 1000
        assert (measured.name.meaning, measured.unit.value, measured.value) == (
            "Volume",
            "ml",
            pytest.approx(ml, rel=1e-4),
        )
        assert group.referenced_segment.referenced_sop_instance_uid == seg.SOPInstanceUID
    numbers = {
        (group.tracking_identifier, own.name.meaning): own.value
        for group in report.content.get_image_measurement_groups()
        for own in group.get_measurements()
    }
    assert numbers["tear", "probability"] == pytest.approx(float(row["tear_prob"]))
    assert numbers["age", "value"] == pytest.approx(float(row["age_value"]))
    assert all(own.SeriesDescription.startswith("RESEARCH ONLY: knees") for own in (seg, report))
    assert b"not for diagnosis" in (back / "report.dcm").read_bytes()
    return seg


@pytest.mark.parametrize("name", ["oblique", "reversed", "enhanced"])
def test_a_seg_holds_the_very_voxels_of_the_mask_on_its_sources_frames(peer, installed, made, name):
    seg = check_exam(peer, installed, made, name)
    sources = {
        own.SOPInstanceUID: own
        for own in map(pydicom.dcmread, (file for file in (made / name).rglob("*") if file.is_file()))
    }
    assert seg.PatientName == "Müller^Jörg"
    for frame in seg.PerFrameFunctionalGroupsSequence:
        link = frame.DerivationImageSequence[0].SourceImageSequence[0]
        source = sources[link.ReferencedSOPInstanceUID]
        assert (seg.StudyInstanceUID, seg.FrameOfReferenceUID) == (source.StudyInstanceUID, source.FrameOfReferenceUID)
        if name == "enhanced":
            source = source.PerFrameFunctionalGroupsSequence[link.ReferencedFrameNumber - 1].PlanePositionSequence[0]
        assert frame.PlanePositionSequence[0].ImagePositionPatient == pytest.approx(source.ImagePositionPatient)


def test_so_it_does_on_real_series(mri, peer, installed, run, shared, tmp_path):
    predicted(mri, run, tmp_path, {name: shared / "data/scanner_corpus" / name / "input" for name in CORPUS})
    for name in CORPUS:
        check_exam(peer, installed, tmp_path, name)


def test_other_scans_get_a_named_mask_for_slicer(mri, run, tmp_path):
    turned = np.array([[0, 0.5, 0, 3], [-0.75, 0, 0.3, 1], [0, 0, 3, -8], [0, 0, 0, 1]])
    turned[:3, :3] = np.linalg.qr(turned[:3, :3])[0] * [0.75, 0.5, 3]
    nibabel.Nifti1Image(100 + 900 * blobs((4, 22, 26), 5).T, turned).to_filename(tmp_path / "scan.nii")
    assert "--dicom writes no report for 1 exam" in predicted(mri, run, tmp_path, {"one": tmp_path / "scan.nii"})
    (file,) = (tmp_path / "back/one").iterdir()
    named, plain = (SimpleITK.ReadImage(own) for own in (file, tmp_path / "masks/one.nii.gz"))
    assert file.name == "mask.seg.nrrd" and [named.GetMetaData(f"Segment{place}_Name") for place in (0, 1)] == NAMES
    assert (
        np.array_equal(*map(SimpleITK.GetArrayFromImage, (named, plain)))
        and SimpleITK.GetArrayFromImage(named).max() == 2
    )
    for ask in ("GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(named, ask)() == pytest.approx(getattr(plain, ask)(), abs=1e-4)
    again = ["predict", run, tmp_path / "scan.nii", "--out", tmp_path / "again.csv", "--dicom", tmp_path / "back"]
    assert "Choose another --dicom" in mri(*again, status=1).stderr


def test_one_unfit_header_costs_no_other_exam_its_results(mri, run, made, tmp_path):
    save(tmp_path / "odd", series(100 + 900 * blobs((3, 22, 27), 7), PatientName="Müller".encode("latin-1")))
    said = predicted(mri, run, tmp_path, {"odd": tmp_path / "odd", "sound": made / "oblique"})
    assert "no DICOM for exam odd" in said and "character set" in said and len(table(tmp_path / "scores.csv")) == 2
    assert sorted(file.name for file in tmp_path.glob("back/*/*")) == ["mask.seg.nrrd", "report.dcm", "seg.dcm"]


@pytest.fixture
def orthanc(installed, tmp_path):
    """Asks an archive of this test's own, which answers only on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    folders = dict.fromkeys(("StorageDirectory", "IndexDirectory"), str(tmp_path / "archive"))
    settings = {
        "HttpPort": port,
        "DicomServerEnabled": False,
        "RemoteAccessAllowed": False,
        "AuthenticationEnabled": False,
    }
    (tmp_path / "orthanc.json").write_text(json.dumps(settings | folders))
    server = subprocess.Popen([installed("Orthanc"), tmp_path / "orthanc.json"], stderr=subprocess.DEVNULL)
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path, data=None):
        request = urllib.request.Request(f"http://127.0.0.1:{port}/{path}", data, {"Content-Type": "application/dicom"})
        return json.load(without_proxy.open(request, timeout=30))

    try:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield ask
    finally:
        server.terminate()
        server.wait()


def test_an_archive_files_both_under_the_sources_study(orthanc, made):
    for name in ("oblique", "enhanced"):
        files = [file for folder in (made / name, made / "back" / name) for file in folder.rglob("*") if file.is_file()]
        (study,) = {orthanc("instances", file.read_bytes())["ParentStudy"] for file in files}
        assert sorted(own["MainDicomTags"]["Modality"] for own in orthanc(f"studies/{study}/series")) == [
            "MR",
            "SEG",
            "SR",
        ]
    assert len(orthanc("patients")) == len(orthanc("studies")) == 2
