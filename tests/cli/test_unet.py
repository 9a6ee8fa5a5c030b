"""The residual U-Net on hearts and brains: --preset auto, series as channels, --with-masks and --crop-to."""

import re
import shutil

import nibabel as nib
import numpy as np
import pytest
from organs import dice, save, voxels, write_brains, write_hearts
from runs import column, config, figures, metrics, table, write_table
from safetensors.numpy import load_file, save_file
from scipy import ndimage

pytestmark = pytest.mark.long

FAST = ["--precision", "fp32", "--threads", 1]
SMALL = [*FAST, "--widths", "16,16,32"]


def changed(data, file, change):
    """A copy of a table beside it, with `change` applied to each row."""
    return write_table(data.with_name(file), [change(row) for row in table(data)])


def without_masks(row):
    return {name: cell for name, cell in row.items() if not name.startswith("mask")}


@pytest.fixture(scope="module")
def hearts(tmp_path_factory):
    return write_hearts(tmp_path_factory.mktemp("hearts"))


@pytest.fixture(scope="module")
def heart_run(mri, hearts):
    run = hearts.parent / "run"
    options = ["--segment", "--series", "ed", "--classes", "1=right,2=muscle,3=left", "--by", "site", *SMALL]
    return run, mri("fit", hearts, *options, "--preset", "auto", "--epochs", 6, "--out", run).stderr


@pytest.fixture(scope="module")
def brain_run(mri, tmp_path_factory):
    data = write_brains(tmp_path_factory.mktemp("brains"))
    mri(
        "fit",
        data,
        "--segment",
        *SMALL,
        "--preset",
        "auto",
        "--epochs",
        6,
        "--members",
        2,
        "--mirror",
        "--out",
        data.parent / "run",
    )
    return data.parent / "run", data


def test_auto_suits_thick_slices_and_classes_with_sides(mri, hearts, heart_run, tmp_path):
    run, said = heart_run
    chosen = config(run)
    assert (chosen["flip"], chosen["reach"]) == ("none", ["0", "1", "1"])
    assert 4 < chosen["spacing"] < 5 and "slice-plane" not in chosen
    assert all(re.search(rf"^Chose.* --{name} .*: \w", said, re.MULTILINE) for name in ("size", "warp"))
    assert "trained with flips" in mri("predict", run, hearts, "--mirror", "--out", tmp_path / "no", status=1).stderr

    mri("predict", run, hearts, "--split", "valid", *FAST, "--out", tmp_path / "masks")
    for row, validated in zip(table(tmp_path / "masks/masks.csv"), table(run / "predictions.csv"), strict=True):
        written = nib.load(tmp_path / "masks" / row["mask"])
        ours, truth = written.get_fdata() == 3, voxels(hearts.parent / f"{row['id'][1:]}ed_mask.nii") == 3
        assert float(row["left_dice"]) == float(validated["left_dice"]) == pytest.approx(dice(ours, truth))
        assert float(row["left_ml"]) == pytest.approx(ours.sum() * np.prod(written.header.get_zooms()) / 1000)
        assert float(row["left_dice"]) > 0.85 and ndimage.label(ours)[1] == 1
    assert len(table(run / "tables/results-by-site.csv")) == 6
    assert set(figures(mri, "evaluate", run, hearts, "--split", "test", *FAST)["by"]["site"]) == {"a", "b"}


def test_the_config_of_a_timed_run_repeats_it_and_the_same_command_resumes_it(mri, hearts, tmp_path):
    command = [
        "fit",
        hearts,
        "--segment",
        "--series",
        "ed",
        *FAST,
        "--preset",
        "auto",
        "--minutes",
        0.08,
        "--report",
        0,
    ]
    assert "Chose --epochs" in mri(*command, "--out", tmp_path / "first").stderr
    assert "finished already" in mri(*command, "--resume", "--out", tmp_path / "first").stderr
    assert (
        "Chose"
        not in mri("fit", hearts, "--config", tmp_path / "first/config.toml", "--out", tmp_path / "again").stderr
    )
    first, again = (load_file(tmp_path / name / "best.safetensors") for name in ("first", "again"))
    assert all(np.array_equal(first[name], again[name]) for name in first)


def test_series_become_channels_by_their_geometry(mri, brain_run):
    run, data = brain_run
    assert (config(run)["flip"], config(run)["mirror"]) == ("horizontal", True)
    scores = figures(mri, "evaluate", run, data, "--split", "test", *FAST)["labels"]
    assert min(scores[name]["dice"] for name in "12") > 0.8

    lacking = changed(data, "lacking.csv", lambda row: row | {"path_t1": ""} if row["id"] == "b3" else row)
    assert "b3 lacks series t1" in mri("evaluate", run, lacking, status=1).stderr


def test_a_mask_ignores_batch_mates_and_follows_its_probabilities(mri, brain_run, tmp_path):
    run, data = brain_run

    def predicted(*options):
        out = tmp_path / str(len(list(tmp_path.iterdir())))
        mri("predict", run, data, *FAST, "--probabilities", *options, "--out", out)
        places = (out, out / "probabilities/1", out / "probabilities/2")
        return [np.concatenate([voxels(place / f"b{exam}.nii.gz").ravel() for exam in range(20)]) for place in places]

    mask, first, second = predicted()
    assert np.array_equal(mask, np.argmax([1 - first - second, first, second], 0))
    for batching in ("packed", "bucketed", "padded"):
        other = predicted("--batching", batching, "--batch-size", 6)
        assert np.array_equal(other[0], mask) and np.allclose(other[1], first, atol=1e-5)
    assert not np.allclose(predicted("--mirror=0")[1], first, atol=1e-3)
    assert 0 < np.count_nonzero(predicted("--largest-piece", "1,2")[0]) < np.count_nonzero(mask)


def test_mirrored_passes_and_interpolation_equal_scipys(mri, hearts, tmp_path):
    """The network sees 24 x 24 pixels either way: of the scan itself, or of one with each voxel doubled."""
    options = ["--segment", "--series", "ed", "--size", 24, "--spacing", 8, "--epochs", 2, "--largest-piece", "none"]
    mri("fit", hearts, *options, *SMALL, "--report", 0, "--out", tmp_path / "run")

    def shares(name, scan, pixel, *more):
        file = tmp_path / save(tmp_path / f"{name}.nii", scan, np.diag([pixel, pixel, 10, 1]))
        mri("predict", tmp_path / "run", file, *FAST, "--probabilities", *more, "--out", tmp_path / name)
        return voxels(next((tmp_path / name / "probabilities/3").iterdir()))

    fine = ndimage.gaussian_filter(np.resize(voxels(hearts.parent / "0ed.nii"), (48, 48, 6)).astype(np.float32), 1)
    # The triangle filter by which a scan is halved.
    weights = np.maximum(0, 1 - abs(np.arange(48) - (2 * np.arange(24)[:, None] + 0.5)) / 2)
    weights /= weights.sum(1, keepdims=True)
    coarse = np.einsum("ai,bj,ijk->abk", weights, weights, fine).astype(np.float32)
    expected = ndimage.zoom(shares("coarse", coarse, 8), (2, 2, 1), order=1, mode="nearest", grid_mode=True)
    assert np.allclose(shares("fine", fine, 4), expected, atol=2e-3) and expected.std() > 0.01

    mri("fit", hearts, *options, *SMALL, "--flip", "horizontal", "--report", 0, "--out", tmp_path / "flips")
    (tmp_path / "run").rename(tmp_path / "old")
    (tmp_path / "flips").rename(tmp_path / "run")
    both = (shares("plain", coarse, 8) + shares("flipped", coarse[::-1], 8)[::-1]) / 2
    assert np.allclose(shares("mirrored", coarse, 8, "--mirror"), both, atol=1e-5)


def test_masks_of_two_phases_teach_a_label(mri, hearts, tmp_path):
    def with_gaps(row):
        exam = int(row["id"][1:])
        return row | ({"mask_ed": "", "mask_es": ""} if exam % 5 == 0 else {"weak": ""} if exam in (1, 2, 6) else {})

    run = tmp_path / "run"
    options = ["--task", "weak", "--with-masks", "--preset", "auto", "--epochs", 5, *SMALL]
    mri("fit", changed(hearts, "gaps.csv", with_gaps), *options, "--out", run)
    assert {"weak"} == set(metrics(run)[-1]["valid_auc"]) and len(metrics(run)[-1]["valid_dice"]) == 6
    assert [row["es_3_dice"] == "" for row in table(run / "masks.csv")] == [exam % 5 == 0 for exam in range(24, 32)]
    assert "predicted volumes" in (run / "report.html").read_text()

    bare = changed(hearts, "bare.csv", without_masks)
    mri("predict", run, bare, "--split", "test", *FAST, "--masks", tmp_path / "masks", "--out", tmp_path / "new.csv")
    assert figures(mri, "score", tmp_path / "new.csv")["labels"]["weak"]["auc"] == 1
    true_ml = [
        np.sum(image.get_fdata() == 3) * np.prod(image.header.get_zooms()) / 1000
        for image in (nib.load(hearts.parent / f"{exam}es_mask.nii") for exam in range(32, 40))
    ]
    assert column(tmp_path / "masks/masks.csv", "es_3_ml") == pytest.approx(true_ml, rel=0.2)
    assert (tmp_path / "masks" / table(tmp_path / "masks/masks.csv")[0]["mask_es"]).exists()
    assert figures(mri, "evaluate", run, hearts, "--masks", "--split", "test", *FAST)["labels"]["ed_3"]["dice"] > 0.85


def test_folds_with_covariates_and_a_number_beside_masks(mri, hearts, tmp_path):
    data = changed(hearts, "numbers.csv", lambda row: row | {"age": int(row["id"][1:]) % 7})
    options = [
        "--regress",
        "age",
        "--covariates",
        "site",
        "--with-masks",
        "--series",
        "ed",
        "--size",
        16,
        "--epochs",
        1,
    ]
    mri("fit", data, *options, *SMALL, "--folds", 2, "--out", tmp_path / "run")
    folds = [
        [(row["id"], row["fold"]) for row in table(tmp_path / "run" / name)]
        for name in ("masks.csv", "predictions.csv")
    ]
    assert folds[0] == folds[1] and len(folds[0]) == 32
    # Two sites in two folds: no measurement of a mask has a say.
    assert len(set(column(tmp_path / "run/covariates-alone.csv", "age_value"))) == 4


def test_a_registered_encoder_is_the_contracting_half(mri, brain_run, tmp_path):
    data = brain_run[1]
    options = ["--segment", "--encoder", "resnet18", "--size", 32, "--epochs", 1, *SMALL, "--report", 0]
    mri("fit", data, *options, "--weights", "none", "--out", tmp_path / "random")
    first = {
        name.removeprefix("encoder."): tensor
        for name, tensor in load_file(tmp_path / "random/best.safetensors").items()
        if name.startswith("encoder.")
    }
    save_file(first, tmp_path / "first.safetensors")
    mri(
        "fit", data, *options, "--weights", tmp_path / "first.safetensors", "--encoder-lr", 0, "--out", tmp_path / "run"
    )
    kept = load_file(tmp_path / "run/best.safetensors")
    assert np.array_equal(kept["encoder.layer4.1.conv2.weight"], first["layer4.1.conv2.weight"])
    whole = mri("fit", data, *options, "--weights", brain_run[0], "--out", tmp_path / "no", status=1)
    assert "is a U-Net, which has no encoder" in whole.stderr


def test_crop_to_centres_on_a_mask_or_on_what_a_run_finds(mri, hearts, heart_run, tmp_path):
    """The field of 112 mm would cut most of these hearts off, if it stayed in the middle of the scan."""
    options = ["--segment", "--series", "ed", "--size", 32, "--spacing", 3.5, "--epochs", 5, *SMALL]
    assert "cropped away" in mri("inspect", hearts, *options[:7]).stdout
    done = mri("fit", hearts, *options, "--crop-to", "mask", "--out", tmp_path / "run")
    assert "cropped away" not in done.stderr and "centred on their own masks" in done.stdout

    said = mri("evaluate", tmp_path / "run", hearts, "--crop-to", heart_run[0], *FAST).stderr
    assert "The run trained on 24 of these exams" in said

    bare = changed(hearts, "bare.csv", without_masks)
    assert "--crop-to" in mri("predict", tmp_path / "run", bare, "--out", tmp_path / "no", status=1).stderr
    mri(
        "predict",
        tmp_path / "run",
        bare,
        "--split",
        "test",
        "--crop-to",
        heart_run[0],
        *FAST,
        "--out",
        tmp_path / "masks",
    )
    for exam in range(32, 40):
        assert (
            dice(voxels(tmp_path / f"masks/h{exam}.nii.gz") == 3, voxels(hearts.parent / f"{exam}ed_mask.nii") == 3)
            > 0.85
        )

    options = ["--task", "weak", "--encoder", "small", "--size", 32, "--epochs", 1, "--folds", 2, *FAST]
    finder = shutil.copytree(heart_run[0], tmp_path / "finder")
    done = mri("fit", bare, *options, "--crop-to", finder, "--out", tmp_path / "labels")
    assert "trained on 24 of these exams" in done.stdout and "so that the organ fills the field" in done.stderr

    # An export holds the model that centres it, and so does an export of that.
    mri("predict", tmp_path / "labels", bare, "--split", "test", "--out", tmp_path / "run.csv", *FAST)
    mri("export", tmp_path / "labels", "--out", tmp_path / "one.safetensors")
    shutil.rmtree(finder)
    assert "is not there any more" in mri("export", tmp_path / "labels", "--out", tmp_path / "no", status=1).stderr
    mri("export", tmp_path / "one.safetensors", "--out", tmp_path / "two.safetensors")
    mri("predict", tmp_path / "two.safetensors", bare, "--split", "test", "--out", tmp_path / "export.csv", *FAST)
    assert [row["weak_logit"] for row in table(tmp_path / "export.csv")] == [
        row["weak_logit"] for row in table(tmp_path / "run.csv")
    ]


def test_a_mask_that_the_field_cuts_off_is_flagged(mri, hearts, heart_run, tmp_path):
    image = nib.load(hearts.parent / "35ed.nii")
    # So much more on one side that the field ends in the middle of the heart.
    middle = ndimage.center_of_mass(voxels(hearts.parent / "35ed_mask.nii"))[0]
    chosen = config(heart_run[0])
    more = round(2 * middle + chosen["size"] * chosen["spacing"] / image.header.get_zooms()[0]) - image.shape[0]
    wide = np.pad(image.get_fdata(), ((0, more), (0, 0), (0, 0)), constant_values=100)
    file = tmp_path / save(tmp_path / "wide.nii", wide, image.affine)
    assert "cut off" in mri("predict", heart_run[0], file, *FAST, "--out", tmp_path / "masks").stderr


def test_too_little_memory_is_refused_with_an_option_that_helps(mri, hearts, tmp_path):
    command = ["fit", hearts, "--segment", "--series", "ed", "--size", 96, "--epochs", 1, "--memory", 0.08, *SMALL]
    said = mri(*command, "--out", tmp_path / "run", status=1).stderr
    mri(*command, *re.search(r"--train-slices \d+", said)[0].split(), "--out", tmp_path / "run")
    assert (
        "--size"
        in mri("predict", tmp_path / "run", hearts, "--memory", 0.005, "--out", tmp_path / "no", status=1).stderr
    )


def test_each_series_is_segmented_by_its_own_masks(mri, hearts, tmp_path):
    options = ["--size", 16, "--epochs", 1, *SMALL, "--report", 0]
    mri("fit", hearts, "--segment", *options, "--out", tmp_path / "run")
    truth = nib.load(hearts.parent / "24es_mask.nii")
    true_ml = np.sum(truth.get_fdata() == 3) * np.prod(truth.header.get_zooms()) / 1000
    assert column(tmp_path / "run/predictions.csv", "es_3_true_ml")[0] == pytest.approx(true_ml)

    late = changed(hearts, "late.csv", lambda row: without_masks(row) | {"mask_es": row["mask_es"]})
    joint = ["fit", late, "--task", "weak", "--with-masks", *options, "--out", tmp_path / "joint"]
    assert "--train-slices" in mri(*joint, "--train-slices", 4, status=1).stderr
    assert "Series ed has no column of masks" in mri(*joint).stderr
    centred = ["--task", "weak", "--encoder", "small", "--crop-to", "mask", "--size", 16, "--epochs", 1, *FAST]
    mri("fit", late, *centred, "--report", 0, "--out", tmp_path / "centred")
    assert figures(mri, "evaluate", tmp_path / "centred", late, "--split", "test", *FAST)["exams"] == 8
