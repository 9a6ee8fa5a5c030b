"""Masks that tools number, name or crop in different ways, in `score`, `inspect`, `fit` and `evaluate`."""

import nibabel
import numpy as np
import pytest
import torch
from exam_files import inspect, stopping
from mask_files import write_slicer
from monai.metrics import compute_hausdorff_distance, compute_surface_dice
from organs import dice, save, voxels
from runs import figures, table, write_table
from scan_files import affine, noise

SHAPE = (6, 20, 24)  # slices, rows, columns
LIVER, TUMOUR = np.zeros((2, *SHAPE), bool)
LIVER[1:4, 3:12, 5:20] = True
TUMOUR[3:5, 14:18, 8:12] = True
VALUES = LIVER + 2 * TUMOUR


def nifti(file, values):
    file.parent.mkdir(exist_ok=True)
    save(file, values.T.astype(np.int16), affine())
    return file


def slicer(file, corner=(0, 0, 0), **segments):
    file.parent.mkdir(exist_ok=True)
    values = sum(number * inside for number, inside in enumerate(segments.values(), 1))
    fields = [dict(Name=name, LabelValue=number) for number, name in enumerate(segments, 1)]
    return write_slicer(file, [values], fields, corner)


def dices(mri, folder, *options):
    scores = figures(mri, "score", folder / "ours", folder / "truth", *options)["labels"]
    return {name: own["dice"] for name, own in scores.items()}


def write_exams(folder, masks, **columns):
    """The last two are for validation."""
    rows = []
    for exam, mask in enumerate(masks):
        scan = nifti(folder / f"scans/{exam}.nii", noise(SHAPE, high=50, seed=exam) + 300 * LIVER)
        rows.append({"id": exam, "path": scan, "split": "train" if exam < len(masks) - 2 else "valid", "mask": mask})
    return write_table(folder / "exams.csv", [row | {k: v[row["id"]] for k, v in columns.items()} for row in rows])


def masks_of(folder, arrays):
    return [nifti(folder / f"masks/{exam}.nii", values) for exam, values in enumerate(arrays)]


def counts(report, split):
    return {name: list(splits[split].values()) for name, splits in report["labels"].items()}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_one_slice_has_monais_surface_in_two_dimensions(mri, tmp_path, axis):
    x, y = np.indices((40, 36))
    discs = {"ours": np.hypot(x - 20, y - 18) < 12, "truth": np.hypot(x - 22, y - 17) < 15}
    for name, disc in discs.items():
        (tmp_path / name).mkdir()
        spacing = np.insert([0.8, 1.1], axis, 5)
        save(tmp_path / name / "0.nii", np.expand_dims(disc, axis).astype(np.uint8), np.diag([*spacing, 1]))
    found = figures(mri, "score", tmp_path / "ours", tmp_path / "truth")["labels"]["1"]
    pair = [torch.from_numpy(disc)[None, None] for disc in discs.values()]
    common = {"include_background": True, "spacing": (0.8, 1.1)}
    assert found["surface_dice"] == pytest.approx(compute_surface_dice(*pair, [1], **common).item(), abs=1e-4)
    assert found["hd95"] == pytest.approx(compute_hausdorff_distance(*pair, percentile=95, **common).item(), abs=1e-4)


def test_score_pairs_segments_by_their_names(mri, tmp_path):
    for exam in range(2):
        slicer(tmp_path / f"truth/{exam}.seg.nrrd", liver=LIVER, tumour=TUMOUR)
    slicer(tmp_path / "ours/0.seg.nrrd", liver=LIVER, tumour=TUMOUR)
    slicer(tmp_path / "ours/1.seg.nrrd", Tumour=TUMOUR, liver=LIVER)
    for folder in ("ours", "truth"):
        slicer(tmp_path / folder / "empty.seg.nrrd", liver=0 * LIVER)
    assert dices(mri, tmp_path) == {"liver": 1, "Tumour": 1}


def test_score_asks_which_value_a_name_has(mri, tmp_path):
    slicer(tmp_path / "truth/7.seg.nrrd", liver=LIVER, tumour=TUMOUR)
    for exam in (7, 8):
        nifti(tmp_path / f"ours/{exam}.nii.gz", VALUES)
    assert dices(mri, tmp_path) == {"1": 1, "2": 1}
    slicer(tmp_path / "truth/8.seg.nrrd", tumour=TUMOUR, liver=LIVER)
    assert "--classes 1=liver,2=tumour" in mri("score", tmp_path / "ours", tmp_path / "truth", status=1).stderr
    assert dices(mri, tmp_path, "--classes", "1=liver,2=tumour") == {"liver": 1, "tumour": 1}


@pytest.mark.parametrize("named", [False, True])
def test_a_cropped_truth_does_not_hide_what_was_predicted_outside_it(mri, tmp_path, named):
    slicer(tmp_path / "truth/7.seg.nrrd", (8, 14, 3), tumour=TUMOUR)
    if named:
        slicer(tmp_path / "ours/7.seg.nrrd", (5, 3, 1), tumour=LIVER | TUMOUR)
    else:
        nifti(tmp_path / "ours/7.nii.gz", LIVER | TUMOUR)
    assert dices(mri, tmp_path) == {"1": pytest.approx(dice(LIVER | TUMOUR, TUMOUR))}


def test_score_takes_255_for_1_in_binary_masks_only(mri, tmp_path):
    moved = np.roll(LIVER, 2, 2)
    for exam, (ours, truth) in enumerate([(1, 255), (255, 255), (255, 1)]):
        nifti(tmp_path / f"ours/{exam}.nii", ours * moved)
        nifti(tmp_path / f"truth/{exam}.nii", truth * LIVER)
    assert dices(mri, tmp_path) == {"1": pytest.approx(dice(moved, LIVER))}
    assert set(dices(mri, tmp_path, "--classes", "1,255")) == {"1", "255"}
    nifti(tmp_path / "truth/0.nii", LIVER + 255 * TUMOUR)
    assert set(dices(mri, tmp_path)) == {"1", "255"}


@pytest.mark.parametrize(("truth", "words"), [([127, 255], "--classes 1,2,127,255"), ([3, 4], "share no class")])
def test_score_refuses_folders_that_number_all_classes_differently(mri, tmp_path, truth, words):
    nifti(tmp_path / "ours/0.nii", VALUES)
    nifti(tmp_path / "truth/0.nii", np.array([0, *truth])[VALUES])
    assert words in mri("score", tmp_path / "ours", tmp_path / "truth", status=1).stderr


def test_binary_masks_are_one_class_from_training_to_evaluation(mri, tmp_path):
    data = write_exams(tmp_path, masks_of(tmp_path, [value * LIVER for value in (1, 255) * 3]))
    options = ["--segment", "--size", 32, "--precision", "fp32", "--report", 0, "--epochs", 12]
    assert "warning" not in mri("fit", data, *options, "--out", tmp_path / "run").stderr
    rows = table(tmp_path / "run/predictions.csv")
    assert [name for name in rows[0] if name.endswith("_true_ml")] == ["1_true_ml"]
    ml = LIVER.sum() * abs(np.linalg.det(affine())) / 1000
    assert [float(row["1_true_ml"]) for row in rows] == pytest.approx([ml, ml], rel=1e-5)
    # On its own, this exam's class would be 255.
    one = write_table(tmp_path / "one.csv", table(data)[5:])
    mri("predict", tmp_path / "run", one, "--precision", "fp32", "--out", tmp_path / "out")
    found = dice(voxels(tmp_path / "out/5.nii.gz") == 1, LIVER.T)
    assert float(table(tmp_path / "out/masks.csv")[0]["1_dice"]) == pytest.approx(found) and found > 0.5


def test_a_binary_mask_among_masks_of_several_classes_is_refused(mri, tmp_path):
    data = write_exams(tmp_path, masks_of(tmp_path, [VALUES, VALUES, 255 * LIVER, VALUES]))
    assert "--classes 1,2,255" in mri("fit", data, "--segment", "--out", tmp_path / "run", status=1).stderr
    report = inspect(mri, data, "--segment", "--classes", "1,2,255")
    assert stopping(report) == [] and counts(report, "valid")["255"] == [1, 1, 0]


def test_inspect_counts_the_masks_that_hold_each_class(mri, tmp_path):
    masks = masks_of(tmp_path, [VALUES, LIVER, 0 * LIVER, VALUES, 2 * TUMOUR])
    data = write_exams(tmp_path, [*masks, ""], tumour=[0, 1, 1, 1, 0, 1])
    report = inspect(mri, data, "--segment")
    assert counts(report, "train") == {"1": [3, 1, 0], "2": [2, 2, 0]}
    assert counts(report, "valid") == {"1": [0, 1, 1], "2": [1, 0, 1]}
    assert "Label 2 positive negative unknown train 2 2 0" in " ".join(mri("inspect", data, "--segment").stdout.split())
    report = inspect(mri, data, "--with-masks", "--task", "tumour", "--mask-classes", "1=liver,2=tumour,3=cyst")
    assert counts(report, "train") == {
        "tumour": [3, 1, 0],
        "liver": [3, 1, 0],
        "mask_tumour": [2, 2, 0],
        "cyst": [0, 4, 0],
    }


def test_inspect_counts_each_series_own_masks(mri, tmp_path):
    whole, part = masks_of(tmp_path, [VALUES, LIVER])
    scans = [nifti(tmp_path / f"{seed}.nii", noise(SHAPE, seed=seed)) for seed in range(2)]
    row = {"id": 0, "split": "train", "path_ed": scans[0], "path_es": scans[1], "mask_ed": whole, "mask_es": part}
    report = inspect(mri, write_table(tmp_path / "exams.csv", [row]), "--segment")
    held = {name: own[0] for name, own in counts(report, "train").items()}
    assert held == {"ed_1": 1, "ed_2": 1, "es_1": 1, "es_2": 0}


def write_headers(folder):
    """Scans whose qform and sform are as registration tools, templates and microscopes leave them."""
    moved = nibabel.affines.from_matvec(np.eye(3), [10, -5, 3]) @ affine()
    sheared = affine() @ nibabel.affines.from_matvec([[1, 0.2, 0], [0, 1, 0], [0, 0, 1]])
    forms = {
        "template": ((affine(), 4), (affine(), 4)),
        "registered": ((affine(), 1), (moved, 2)),
        "sheared": ((affine() @ np.diag([1, 1, -1, 1]), 1), (sheared, 3)),
        "qform": ((affine(), 2), (None, 0)),
        "sform": ((None, 0), (affine(), 5)),
        "neither": ((None, 0), (None, 0)),
        "microns": ((np.diag([1e3, 1e3, 1e3, 1]) @ affine(), 1), (None, 0)),
    }
    folder.mkdir()
    for seed, (name, (qform, sform)) in enumerate(forms.items()):
        kind = nibabel.Nifti2Image if name == "template" else nibabel.Nifti1Image
        header = kind.header_class(endianness=">" if name == "registered" else "<")
        image = kind(noise(SHAPE, seed=50 + seed).T, None, header)
        image.header.set_zooms((0.5, 0.75, 3))
        image.header.set_xyzt_units("micron" if name == "microns" else "mm")
        image.set_qform(*qform)
        image.set_sform(*sform)
        image.to_filename(folder / f"{name}.nii")
    return write_table(folder / "new.csv", [{"id": name, "path": f"{name}.nii"} for name in forms])


@pytest.mark.parametrize("segments", [True, False], ids=["masks and probabilities", "heat maps"])
def test_what_is_predicted_has_its_scans_qform_and_sform(mri, tmp_path, segments):
    data = write_exams(tmp_path, masks_of(tmp_path, [LIVER] * 4), tear=[0, 1, 0, 1])
    options = ["--segment"] if segments else ["--task", "tear", "--encoder", "small"]
    mri("fit", data, *options, "--size", 32, "--epochs", 1, "--report", 0, "--out", tmp_path / "run")
    new, out = write_headers(tmp_path / "new"), tmp_path / "out"
    # So that predicting finds them in the cache.
    mri("predict", tmp_path / "run", new, "--out", tmp_path / "first")
    more = ["--out", out, "--probabilities"] if segments else ["--out", tmp_path / "out.csv", "--explain", out]
    mri("predict", tmp_path / "run", new, *more)
    for row in table(new):
        given, name = nibabel.load(new.parent / row["path"]).header, row["id"]
        for file in [f"{name}.nii.gz", f"probabilities/1/{name}.nii.gz"] if segments else [f"exams/{name}/tear.nii.gz"]:
            found = nibabel.load(out / file).header
            assert (found["qform_code"], found["sform_code"]) == (given["qform_code"], given["sform_code"]), name
            assert found.get_xyzt_units()[0] == given.get_xyzt_units()[0]
            np.testing.assert_allclose(found.get_qform(), given.get_qform(), atol=1e-4)
            np.testing.assert_allclose(found.get_sform(), given.get_sform(), atol=1e-4)
