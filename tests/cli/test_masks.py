"""Masks as annotation tools save them give the voxels of the same mask as plain NIfTI."""

import gzip

import nibabel
import numpy as np
import pytest
from exam_files import inspect, prepared, stopping
from mask_files import box, segmentation, structure_set, write, write_slicer
from nibabel.processing import resample_from_to
from pydicom import uid
from runs import figures, table
from scan_files import affine, noise, save, series

SHAPE = (6, 21, 27)  # whose frames are no whole number of bytes
LIVER, TUMOUR = np.zeros((2, *SHAPE), bool)
LIVER[[0, 1, 4], 3:12, 5:20] = True
TUMOUR[3:5, 14:18, 8:12] = True
BOTH = {(1, "liver"): LIVER, (2, "Tumör"): TUMOUR}
VALUES = LIVER + 2 * TUMOUR
# Coarse enough to be quick, and fine enough that every voxel shows.
FINE = dict(size=64)


class Exams:
    """Exams that share one oblique scan."""

    def __init__(self, mri, folder):
        self.mri, self.folder = mri, folder
        save(folder / "scan", series(noise(SHAPE), FrameOfReferenceUID="1.2.9"))

    def table(self, *masks):
        rows = [f"e{index},scan,train,{mask}\n" for index, mask in enumerate(masks)]
        (self.folder / "m.csv").write_text("id,path,split,mask\n" + "".join(rows))
        return self.folder / "m.csv"

    def nifti(self, values, place=None, name="plain.nii", dtype=np.int16):
        nibabel.Nifti1Image(values.T.astype(dtype), affine() if place is None else place).to_filename(
            self.folder / name
        )
        return self.folder / name

    def check(self, mask, values, *options):
        """Returns the warnings."""
        report, voxels = prepared(self.mri, self.table(mask), ".mask", "--segment", *options, **FINE)
        _, expected = prepared(
            self.mri, self.table(self.nifti(values, name="expected.nii")), ".mask", "--segment", **FINE
        )
        # The scan is not square, so its padding is always background.
        assert np.array_equal(voxels, expected) and set(voxels.ravel()) == {0, *values.ravel()}
        self.notes = " ".join(report["notes"])
        return " ".join(report["warnings"])

    def refusal(self, mask):
        (message,) = stopping(inspect(self.mri, self.table(mask), "--segment"))
        return message


@pytest.fixture
def exams(mri, tmp_path):
    return Exams(mri, tmp_path)


@pytest.mark.parametrize("corner", [(0, 0), (4, 2)], ids=["whole frames", "cropped frames"])
@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_seg(exams, tmp_path, kind, corner):
    assert exams.check(write(tmp_path / "seg.dcm", segmentation(BOTH, kind, corner)), VALUES) == ""
    assert '1 = "liver", 2 = "Tumör"' in exams.notes


@pytest.mark.long
def test_seg_however_it_is_stored(exams, tmp_path):
    made = segmentation(BOTH, "LABELMAP")
    made.compress(uid.RLELossless)
    exams.check(write(tmp_path / "rle/1.dcm", made).parent, VALUES)
    for syntax in (uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian):
        made = segmentation(BOTH)
        made.file_meta.TransferSyntaxUID = syntax
        exams.check(file := write(tmp_path / "seg.dcm", made), VALUES)
    (tmp_path / "seg.dcm.gz").write_bytes(gzip.compress(file.read_bytes()))
    exams.check(tmp_path / "seg.dcm.gz", VALUES)


def test_the_slices_that_a_seg_leaves_out_stay_empty(exams, tmp_path):
    sparse = LIVER & np.isin(np.arange(6), [0, 4])[:, None, None]
    exams.check(write(tmp_path / "seg.dcm", segmentation({(1, "a"): sparse})), sparse * 1)


@pytest.mark.parametrize("kind", ["BINARY", "LABELMAP"])
def test_a_seg_beside_its_scan_is_no_scan(mri, exams, tmp_path, kind):
    write(tmp_path / "scan/seg.dcm", segmentation(BOTH, kind))
    assert len(inspect(mri, tmp_path / "scan")["exams"]) == 1
    exams.check(tmp_path / "scan", VALUES)


@pytest.mark.long
def test_the_smaller_segment_wins_and_classes_choose(exams, tmp_path):
    body = np.ones(SHAPE, bool)
    mask = write(tmp_path / "seg.dcm", segmentation(BOTH | {(3, "BODY"): body}))
    assert "overlap" in exams.check(mask, np.where(VALUES, VALUES, 3))
    assert exams.check(mask, TUMOUR + 2 * LIVER, "--classes", "TUMÖR,liv*") == ""
    assert '"BODY" left out' in exams.notes
    exams.check(mask, 7 * (LIVER | TUMOUR), "--classes", "7=liver|tumör")
    said = exams.mri("inspect", exams.table(mask), "--segment", "--classes", "livre", status=1).stderr
    assert '"livre"' in said and '"liver"' in said


def test_a_mask_of_another_frame_of_reference_is_warned_of(exams, tmp_path):
    for frame, warned in [("1.2.9", False), ("1.2.8", True)]:
        mask = write(tmp_path / "seg.dcm", segmentation(BOTH, FrameOfReferenceUID=frame))
        assert ("FrameOfReferenceUID" in exams.check(mask, VALUES)) == warned


def test_contours_take_the_centres_within_and_on_them(exams, tmp_path):
    angles = np.linspace(0, 2 * np.pi, 3000, endpoint=False)  # over the 64 KiB that explicit VR can hold

    def circle(radius):
        return [(13 + radius * np.cos(angle), 10 + radius * np.sin(angle), 2) for angle in angles]

    rows, columns = np.indices(SHAPE[1:])
    distance, expected = np.hypot(columns - 13, rows - 10), np.zeros(SHAPE, int)
    expected[2] = 5 * ((distance > 3.3) & (distance < 7.4))
    expected[3, 2:6, 4:9] = expected[4, 2:6, 4:9] = 9
    expected[5] = 9 * ((columns >= 2) & (rows >= 3) & (columns + rows <= 15))
    structures = {
        (5, "ring"): [circle(7.4), circle(3.3)],
        (9, "rest"): [
            *[box((3.5, 8.5), (1.5, 5.5), 3)] * 2,
            box((4, 8), (2, 5), 4),
            [(2, 3, 5), (12, 3, 5), (2, 13, 5)],
        ],
    }
    made = structure_set(structures)
    made.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    assert exams.check(write(tmp_path / "rt.dcm", made), expected) == ""
    with pytest.warns(UserWarning, match="64 kByte"):
        exams.check(write(tmp_path / "rt.dcm", structure_set(structures)), expected)
    assert '5 = "ring", 9 = "rest"' in exams.notes


def test_contours_drawn_on_other_slices(exams, tmp_path):
    def contours(*outlines):
        return write(tmp_path / "rt.dcm", structure_set({(1, "a"): outlines}))

    expected = np.zeros(SHAPE, int)
    expected[:, 2:6, 4:9] = 1
    assert "1.2 mm off the scan's slices" in exams.check(
        contours(*(box((4, 8), (2, 5), z) for z in (0.4, 2.4, 4.4))), expected
    )
    assert "spans 6 mm" in exams.refusal(contours([(2, 2, 1), (9, 2, 1), (9, 9, 3)]))
    assert "up to 43.5 mm" in exams.refusal(contours(box((4, 8), (2, 5), 20)))


@pytest.mark.long
def test_slicers_layers(exams, tmp_path):
    inner = np.zeros(SHAPE, bool)
    inner[1, 5:8, 7:10] = True
    segments = [
        dict(Name="liver", Layer=0, LabelValue=1),
        dict(Name="b", Layer=0, LabelValue=2),
        dict(Name="cyst", Layer=1, LabelValue=1),
    ]
    mask = write_slicer(tmp_path / "a.seg.nrrd", [VALUES, inner], segments, corner=(3, 2, 0))
    exams.check(mask, np.where(inner, 3, VALUES))
    assert '1 = "liver", 2 = "b", 3 = "cyst"' in exams.notes
    exams.check(write_slicer(mask, [LIVER, TUMOUR], [dict(Name="old"), dict(Name="style")]), VALUES)
    flat = [dict(Name="x", LabelValue=4), dict(Name="y", LabelValue=8)]
    exams.check(write_slicer(mask, [4 * VALUES], flat), 4 * VALUES)


def shifted(voxels):
    return affine() @ nibabel.affines.from_matvec(np.eye(3), voxels)


def test_a_mask_cropped_or_padded_on_its_scans_grid(exams):
    assert exams.check(exams.nifti(VALUES[:5, 3:18, 5:20], shifted([5, 3, 0])), VALUES) == ""
    turned = nibabel.load(exams.nifti(np.pad(VALUES, 2), shifted([-2, -2, -2]))).as_reoriented(
        [[2, -1], [0, 1], [1, -1]]
    )
    turned.to_filename(exams.folder / "turned.nii")
    assert exams.check(exams.folder / "turned.nii", VALUES) == ""


def test_a_mask_on_another_grid_is_resampled_as_nibabel_does(exams):
    plain = nibabel.load(exams.nifti(np.pad(VALUES, 3), shifted([-3, -3, -3])))
    upright = nibabel.processing.resample_to_output(plain, 0.37, order=0)
    upright.to_filename(exams.folder / "upright.nii")
    expected = np.asarray(resample_from_to(upright, (SHAPE[::-1], affine()), order=0).dataobj).T
    assert "another grid" in exams.check(exams.folder / "upright.nii", expected)


@pytest.mark.long
def test_geometry_that_differs_is_told_by_how_much(exams):
    assert "0.15 mm, or 0.3 voxels" in exams.check(exams.nifti(VALUES, shifted([0.3, 0, 0])), VALUES)
    assert "6 mm, or 2 voxels" in exams.refusal(exams.nifti(VALUES, shifted([0, 0, 2])))
    assert "give it the image's header" in exams.refusal(exams.nifti(VALUES, np.eye(4))).lower()
    message = exams.refusal(exams.nifti(VALUES[:5], shifted([0, 0, 11])))
    assert "100% of its labelled voxels lie outside its image, by up to 30 mm" in message
    lower = np.concatenate([VALUES[1:], 0 * VALUES[:1]]) * (np.arange(6) < 4)[:, None, None]
    assert "30.9% of its labelled voxels" in exams.check(exams.nifti(VALUES[:5], shifted([0, 0, -1])), lower)


def test_values_a_hair_off_whole_numbers(exams):
    exams.check(exams.nifti(np.array([-0.02, 0.95, 2.08])[VALUES], dtype=np.float32), VALUES)
    assert "It holds 0.75" in exams.refusal(exams.nifti(VALUES * 0.75, dtype=np.float32))


@pytest.mark.parametrize("column", [30, 31, 32])
def test_a_thin_class_survives_on_every_slice(mri, tmp_path, column):
    values = np.zeros((3, 48, 48), np.uint8)
    values[:, 6:42, 6:42] = 1
    values[0, 9:39, column] = values[1, 9:39, 30] = values[2, 9:39, 31] = 2
    for name, voxels in dict(scan=noise(values.shape), mask=values).items():
        nibabel.Nifti1Image(voxels.T, np.diag([-1, -1, 3, 1])).to_filename(tmp_path / f"{name}.nii")
    (tmp_path / "m.csv").write_text("id,path,mask\na,scan.nii,mask.nii\n")
    report, voxels = prepared(mri, tmp_path / "m.csv", ".mask", "--segment", size=16)
    assert np.array_equal(voxels, values.reshape(3, 16, 3, 16, 3).max((2, 4)))
    assert "class 2 is thinner" in report["warnings"][0]


@pytest.mark.long
def test_segments_go_by_name_from_training_to_evaluation(mri, tmp_path):
    rows = []
    for exam in range(6):
        save(tmp_path / f"scan{exam}", series(noise(SHAPE, high=50, seed=exam) + (300 * VALUES).astype(np.uint16)))
        named = [("tumour, left", TUMOUR), ("Liver" if exam else "liver", LIVER)][:: 1 if exam % 2 else -1]
        write(tmp_path / f"{exam}.dcm", segmentation({(n + 1, name): voxels for n, (name, voxels) in enumerate(named)}))
        rows.append(f"{exam},scan{exam},{exam}.dcm,{'train' if exam < 4 else 'valid'}\n")
    (tmp_path / "m.csv").write_text("id,path,mask,split\n" + "".join(rows))
    options = ["--segment", "--size", 32, "--precision", "fp32", "--report", 0, "--flip", "none"]
    done = mri("fit", tmp_path / "m.csv", *options, "--epochs", 25, "--out", tmp_path / "run")
    assert '1 = "Liver", 2 = "tumour, left"' in done.stderr
    validated = table(tmp_path / "run/predictions.csv")[1]
    assert float(validated["Liver_dice"]) > 0.8
    # On its own, this exam's file would make the tumour class 1.
    (tmp_path / "one.csv").write_text("id,path,mask,split\n" + rows[5])
    scores = figures(mri, "evaluate", tmp_path / "run", tmp_path / "one.csv", "--precision", "fp32")["labels"]
    assert {name: score["dice"] for name, score in scores.items()} == pytest.approx(
        {name: float(validated[f"{name}_dice"]) for name in ("Liver", "tumour, left")}
    )


def test_names_and_bare_values_that_cannot_be_matched_are_refused(mri, exams, tmp_path):
    one = write(tmp_path / "1.dcm", segmentation(BOTH))
    two = write(tmp_path / "2.dcm", segmentation({(2, "liver"): LIVER}))
    # A scan each, since exams that share their voxels are refused.
    rows = ["id,path,split,mask\n"]
    for index, mask in enumerate((one, two, exams.nifti(VALUES))):
        save(tmp_path / f"scan{index}", series(noise(SHAPE, seed=index), FrameOfReferenceUID="1.2.9"))
        rows.append(f"e{index},scan{index},train,{mask}\n")
    data = tmp_path / "three.csv"
    data.write_text("".join(rows))
    assert '"liver" is 1 or 2' in mri("inspect", data, "--segment", status=1).stderr
    assert stopping(inspect(mri, data, "--segment", "--classes", "liver,tumör")) == []
    assert "taken by their values" in mri("inspect", data, "--segment", "--classes", "1,2").stderr
