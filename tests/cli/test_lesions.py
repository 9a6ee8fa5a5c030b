"""Lesions: their figures, small ones in a large field, rules for pieces, confidence, and starting from a run."""

import json
import subprocess
import sys

import numpy as np
import pytest
from manual import ROOT
from organs import dice, save, voxels
from runs import column, config, figures, table, write_table
from safetensors import safe_open
from safetensors.numpy import load_file
from scipy import ndimage, stats

FAST = ["--precision", "fp32", "--threads", 1]
GRID = np.diag([1.0, 1, 2, 1])


@pytest.fixture(scope="module")
def blobs(tmp_path_factory):
    """Folders of predicted and true masks with many lesions, of which some touch only by a corner."""
    folder, generator = tmp_path_factory.mktemp("blobs"), np.random.default_rng(0)
    for exam in range(12):
        field = generator.normal(size=(30, 30, 14))
        for name, noise in (("true", 0), ("ours", 0.3), ("other", 0.6)):
            (folder / name).mkdir(exist_ok=True)
            smooth = ndimage.gaussian_filter(field + noise * generator.normal(size=field.shape), 1.3)
            save(folder / f"{name}/{exam}.nii", (smooth > 1.9 * smooth.std()).astype(np.uint8), GRID)
    return folder


def lesion_counts(ours, truth):
    (one, predicted), (two, true) = (ndimage.label(mask, np.ones((3, 3, 3))) for mask in (ours, truth))
    both = np.zeros((predicted + 1, true + 1))
    np.add.at(both, (one, two), 1)
    return predicted, true, (both / (both.sum(0) + both.sum(1)[:, None] - both) >= 0.5)[1:, 1:].sum()


def test_figures_by_lesion_equal_scipys(mri, blobs, tmp_path):
    found = figures(
        mri, "score", blobs / "ours", blobs / "true", "--against", blobs / "other", "--out", tmp_path / "a.csv"
    )
    rows, found = table(tmp_path / "a.csv"), found["labels"]["1"]
    ours, other = (
        np.array([lesion_counts(*(voxels(blobs / f"{own}/{row['id']}.nii") for own in (name, "true"))) for row in rows])
        for name in ("ours", "other")
    )
    assert [[int(row[f"1_{kind}lesions"]) for kind in ("", "true_", "found_")] for row in rows] == ours.tolist()
    predicted, true, matched = ours.sum(0)
    for name, among in (("recall", true), ("precision", predicted), ("f1", (true + predicted) / 2)):
        assert found[f"lesion_{name}_low"] < found[f"lesion_{name}"] == pytest.approx(matched / among)
        assert found[f"lesion_{name}"] < found[f"lesion_{name}_high"] < 1
    left_out = [(ours[:, 2] - other[:, 2])[keep].sum() / ours[keep, 1].sum() for keep in ~np.eye(12, dtype=bool)]
    reach = stats.t.ppf(0.975, 11) * np.sqrt(11 * np.var(left_out))
    assert found["lesion_recall_difference_high"] == pytest.approx(
        (matched - other[:, 2].sum()) / true + reach, abs=1e-4
    )


WITH_PANOPTICA = """
import json, sys, nibabel, numpy, panoptica
evaluator = panoptica.Panoptica_Evaluator(
    expected_input=panoptica.InputType.SEMANTIC,
    instance_approximator=panoptica.ConnectedComponentsInstanceApproximator(),
    instance_matcher=panoptica.NaiveThresholdMatching(),
)
masks = [numpy.asarray(nibabel.load(file).dataobj) for file in sys.argv[1:]]
results = [evaluator.evaluate(*pair, verbose=False)["ungrouped"] for pair in zip(masks[::2], masks[1::2])]
print(json.dumps([[int(own.tp + own.fp), int(own.tp + own.fn), int(own.tp)] for own in results]))
"""


@pytest.mark.slow
def test_figures_by_lesion_equal_panopticas(mri, blobs, tmp_path):
    wanted = ROOT / "environments/lesions-peer.txt"
    subprocess.run([sys.executable, "-m", "pip", "install", "--target", tmp_path / "peer", "-r", wanted], check=True)
    mri("score", blobs / "ours", blobs / "true", "--out", tmp_path / "a.csv")
    rows = table(tmp_path / "a.csv")
    files = [blobs / f"{name}/{row['id']}.nii" for row in rows for name in ("ours", "true")]
    command = [sys.executable, "-c", WITH_PANOPTICA, *files]
    done = subprocess.run(command, env={"PYTHONPATH": tmp_path / "peer"}, check=True, capture_output=True, text=True)
    theirs = json.loads(next(line for line in done.stdout.splitlines() if line.startswith("[[")))
    assert [[int(row[f"1_{kind}lesions"]) for kind in ("", "true_", "found_")] for row in rows] == theirs


def lesion_at(centres, seed, specks=0):
    """Each has a core, which is a thousandth of the voxels. Specks look like it, and are in no mask."""
    x, y, z = np.indices((64, 64, 4))
    radius = np.min([np.hypot(x - one, y - two) for one, two in centres], 0) + 99 * (z == 0)
    mask = (radius < 6).astype(np.uint8) + (radius < 1.2)
    generator = np.random.default_rng(seed)
    scan = generator.normal(100 + 100.0 * mask, 12)
    for one, two in generator.integers(2, 60, (specks, 2)):
        scan[one : one + 3, two : two + 3, 0] = 200
    return scan.astype(np.int16), mask


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("small"), []
    for exam, centre in enumerate(np.random.default_rng(0).integers(8, 56, (34, 2))):
        scan, mask = lesion_at([centre], exam)
        names = {"path": save(folder / f"{exam}.nii", scan, GRID), "mask": save(folder / f"{exam}m.nii", mask, GRID)}
        rows.append({"id": exam, "split": "train" if exam < 20 else "valid", **names})
    return write_table(folder / "exams.csv", rows)


@pytest.fixture(scope="module")
def cascade(mri, small):
    run = small.parent / "run"
    mri(
        "fit",
        small,
        "--segment",
        "--size",
        64,
        "--cascade",
        2,
        "--widths",
        "16,16,32",
        "--epochs",
        10,
        *FAST,
        "--out",
        run,
    )
    return run


def test_a_cascade_finds_a_small_class_in_several_lesions_whatever_the_batch(mri, small, cascade, tmp_path):
    assert np.mean(column(cascade / "predictions.csv", "2_dice")) > 0.6
    scan, mask = lesion_at([(9, 10), (52, 50), (10, 53)], 99)
    rows = [{"id": row["id"], "path": small.parent / row["path"]} for row in table(small)[-4:]]
    data = write_table(tmp_path / "new.csv", [*rows, {"id": "new", "path": save(tmp_path / "new.nii", scan, GRID)}])
    for name, options in (
        ("alone", []),
        ("packed", ["--batch-size", 5]),
        ("padded", ["--batching", "padded", "--batch-size", 3]),
    ):
        mri("predict", cascade, data, *FAST, *options, "--out", tmp_path / name)
        assert (tmp_path / name / "new.nii.gz").read_bytes() == (tmp_path / "alone/new.nii.gz").read_bytes()
    ours = voxels(tmp_path / "alone/new.nii.gz")
    assert dice(ours > 0, mask > 0) > 0.9 and table(tmp_path / "alone/masks.csv")[-1]["2_lesions"] == "3"


def test_confidence_names_the_exams_that_failed(mri, cascade, tmp_path):
    rows = []
    for exam, noise in enumerate((0, 25, 50, 80, 130, 300)):
        scan, mask = lesion_at([(30, 20)], exam)
        scan = scan + np.random.default_rng(exam).normal(0, noise, scan.shape)
        names = {
            "path": save(tmp_path / f"{exam}.nii", scan, GRID),
            "mask": save(tmp_path / f"{exam}m.nii", mask, GRID),
        }
        rows.append({"id": f"e{exam}", **names})
    said = mri("predict", cascade, write_table(tmp_path / "a.csv", rows), *FAST, "--out", tmp_path / "with").stderr
    bare = write_table(tmp_path / "b.csv", [{"id": row["id"], "path": row["path"]} for row in rows])
    mri("predict", cascade, bare, *FAST, "--out", tmp_path / "without")
    file = tmp_path / "with/masks.csv"
    sure, reached = column(file, "confidence"), np.add(column(file, "1_dice"), column(file, "2_dice"))
    assert sure == column(tmp_path / "without/masks.csv", "confidence") and 0 <= min(sure) < max(sure) <= 1
    assert f'least sure masks: "e{np.argmin(sure)}"' in said
    assert (
        0.6 < figures(mri, "score", file)["confidence_correlation"] == pytest.approx(stats.spearmanr(sure, reached)[0])
    )
    page = (cascade / "report.html").read_text()
    assert page.count("Typical: Dice") == 6 and all(
        word in page for word in ("spread of Dice", "Predicted, in ml", "rank correlation")
    )


@pytest.mark.long
def test_held_out_predictions_choose_which_pieces_go(mri, small, tmp_path):
    """Only the validation exams have specks, so the network has not learned to pass them over."""
    rows = []
    for exam, centre in enumerate(np.random.default_rng(0).integers(8, 56, (28, 2))):
        scan, mask = lesion_at([centre], exam, specks=3 * (exam >= 12))
        names = {
            "path": save(tmp_path / f"{exam}.nii", scan, GRID),
            "mask": save(tmp_path / f"{exam}m.nii", mask.clip(0, 1), GRID),
        }
        rows.append({"id": exam, "split": "train" if exam < 12 else "valid", **names})
    data, run = write_table(tmp_path / "exams.csv", rows), tmp_path / "run"
    mri(
        "fit",
        data,
        "--segment",
        "--size",
        64,
        "--widths",
        "8,8",
        "--reach",
        0,
        "--epochs",
        8,
        *FAST,
        "--report",
        0,
        "--out",
        run,
    )
    with safe_open(run / "best.safetensors", "np") as opened:
        (least,) = json.loads(opened.metadata()["least_piece"])
    assert least == pytest.approx(2 * mask.clip(0, 1).sum() / 10, rel=0.2) and "min-component" not in config(run)
    assert sum(column(run / "predictions.csv", "1_removed_ml")) > 0
    precision = [
        figures(mri, "evaluate", run, data, "--split", "valid", *own)["labels"]["1"]["lesion_precision"]
        for own in ([], ["--min-component", 0])
    ]
    assert precision[0] > 0.9 > precision[1]


@pytest.mark.long
def test_a_unet_starts_from_an_earlier_one_with_other_classes_and_series(mri, small, cascade, tmp_path):
    rows = [
        {"id": row["id"], "split": row["split"], "mask": small.parent / row["mask"]}
        | dict.fromkeys(("path_a", "path_b"), small.parent / row["path"])
        for row in table(small)
    ]
    options = [
        "--segment",
        "--size",
        64,
        "--cascade",
        2,
        "--epochs",
        1,
        "--lr",
        0,
        *FAST,
        "--report",
        0,
        "--weights",
        cascade,
    ]
    mri("fit", write_table(tmp_path / "two.csv", rows), *options, "--classes", "1,2=core", "--out", tmp_path / "run")
    earlier, later = (load_file(run / "best.safetensors") for run in (cascade, tmp_path / "run"))
    assert np.array_equal(earlier["fine.down1.within.conv.weight"], later["fine.down1.within.conv.weight"])
    same = (earlier["fine.up0.head.weight"] == later["fine.up0.head.weight"]).all(1)
    assert same.tolist() == [True, True, False]
    assert np.mean(column(tmp_path / "run/predictions.csv", "1_dice")) > 0.8
    assert "other levels" in mri("fit", small, *options, "--widths", "8,8", "--out", tmp_path / "no", status=1).stderr
    plain = ["--segment", "--size", 64, "--cascade", 1, "--members", 2, *options[5:]]
    mri("fit", small, *plain, "--out", tmp_path / "plain")
    first, second = (
        own
        for name, own in sorted(load_file(tmp_path / "plain/best.safetensors").items())
        if name.endswith("down1.within.conv.weight")
    )
    assert np.array_equal(first, earlier["fine.down1.within.conv.weight"]) and not np.array_equal(first, second)
