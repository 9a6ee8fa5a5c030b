"""What a researcher gets with no option but those that keep a run short."""

import json
import os
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
from organs import dice, save, voxels
from runs import column, config, figures, table, write_table

SHORT = ["--encoder", "small", "--size", 32, "--report", 0]
MASKS = ["--segment", "--size", 32, "--report", 0]
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": "/nonexistent"}
THICK = np.diag([1, 1, 3, 1])


def disc(x, y, radius, side=32, depth=4):
    columns, rows, _ = np.indices((side, side, depth))
    return np.hypot(columns - x, rows - y) < radius


def tissue(seed, shape=(32, 32, 4)):
    return np.random.default_rng(seed).normal(200, 15, shape)


def write_exams(folder, exams, stem="scan", path="path"):
    """Each is its voxels, its affine and its other cells, of which `mask` is voxels too. A quarter validates."""
    folder.mkdir(exist_ok=True)
    rows = []
    for number, (scan, affine, cells) in enumerate(exams):
        row = {"id": f"e{number}", "split": "valid" if number >= 0.75 * len(exams) else "train"} | cells
        row[path] = save(folder / f"{number}_{stem}.nii", scan.astype(np.float32), affine)
        if "mask" in cells:
            row["mask"] = save(folder / f"{number}_mask.nii", cells["mask"].astype(np.uint8), affine)
        rows.append(row)
    return write_table(folder / "exams.csv", rows)


def explained_share(run, name):
    true, predicted = (np.array(column(run / "predictions.csv", f"{name}_{kind}")) for kind in ("true", "value"))
    return 1 - np.mean((true - predicted) ** 2) / true.var()


@pytest.fixture(scope="module")
def sided(tmp_path_factory):
    """The label says on which side of a dark spot a bright one lies."""
    exams = []
    for exam in range(48):
        x, y = np.random.default_rng(exam).uniform(11, 21, 2)
        step = 3 if exam % 2 else -3
        exams.append(
            (tissue(exam) + 150 * disc(x + step, y, 3) - 150 * disc(x - step, y, 3), THICK, {"left": exam % 2})
        )
    return write_exams(tmp_path_factory.mktemp("sided"), exams)


def test_a_side_is_learned_and_the_last_epoch_is_kept(mri, sided, tmp_path):
    said = mri("fit", sided, *SHORT, "--epochs", 12, "--out", tmp_path / "run").stdout
    assert figures(mri, "score", tmp_path / "run/predictions.csv")["labels"]["left"]["auc"] > 0.95
    assert "Kept epoch: 12 of 12" in said
    assert not any("chose-epoch" in row.get("caveats", "") for row in table(tmp_path / "run/predictions.csv"))


def test_early_stopping_keeps_the_best_epoch(mri, sided, tmp_path):
    assert "Best epoch" in mri("fit", sided, *SHORT, "--epochs", 2, "--patience", 1, "--out", tmp_path / "run").stdout


@pytest.mark.parametrize(
    ("options", "flip"),
    [
        (["--preset", "mrnet"], "horizontal"),
        (["--preset", "mrnet", "--mirror-left"], "none"),
        (["--preset", "strong"], "none"),
        (["--head", "blend", "--test-flip"], "horizontal"),
    ],
)
def test_only_what_asks_for_flips_has_them(mri, sided, tmp_path, options, flip):
    mri("fit", sided, *options, *SHORT, "--weights", "none", "--epochs", 1, "--out", tmp_path / "run", env=OFFLINE)
    assert config(tmp_path / "run")["flip"] == flip


def write_pairs(folder, count=16, widest=5):
    """Of two like organs, the masks mark one. The first exam's mask is `widest`."""
    exams = []
    for exam in range(count):
        y = 12 + exam * 5 % 9
        scan = (tissue(exam) + 300 * (disc(10, y, 5) | disc(22, y, 5))) * disc(15.5, 15.5, 15)
        exams.append((scan, THICK, {"mask": disc(10, y, widest if exam == 0 else 5)}))
    return write_exams(folder, exams)


@pytest.mark.long
def test_masks_keep_their_side(mri, tmp_path):
    exams = write_pairs(tmp_path / "data")
    mri("fit", exams, *MASKS, "--epochs", 10, "--out", tmp_path / "run")
    assert min(column(tmp_path / "run/predictions.csv", "1_dice")) > 0.85


@pytest.mark.long
def test_auto_neither_flips_nor_lets_a_folds_masks_shape_its_field(mri, tmp_path):
    chosen = []
    for widest in (5, 14):
        exams = write_pairs(tmp_path / f"data{widest}", 24, widest)
        options = ["--preset", "auto", "--folds", 2, "--epochs", 1]
        mri("fit", exams, *MASKS, *options, "--out", tmp_path / f"run{widest}")
        chosen.append(config(tmp_path / f"run{widest}"))
    assert chosen[0]["spacing"] == chosen[1]["spacing"]
    assert chosen[0]["flip"] == "none" and not chosen[0]["mirror"] and "largest-piece" not in chosen[0]


@pytest.fixture(scope="module")
def lesion_run(mri, tmp_path_factory):
    """Trained on exams with one lesion each."""
    folder = tmp_path_factory.mktemp("lesions")
    masks = [disc(*np.random.default_rng(exam).uniform(7, 25, 2), 4) for exam in range(16)]
    exams = write_exams(folder, [(tissue(exam) + 300 * mask, THICK, {"mask": mask}) for exam, mask in enumerate(masks)])
    mri("fit", exams, *MASKS, "--epochs", 6, "--out", folder / "run")
    return folder / "run"


def test_a_second_lesion_stays_and_what_is_removed_is_recorded(mri, lesion_run, tmp_path):
    both = disc(8, 8, 4) | disc(23, 22, 4)
    scan = tmp_path / save(tmp_path / "new.nii", (tissue(99) + 300 * both).astype(np.float32), THICK)
    mri("predict", lesion_run, scan, "--out", tmp_path / "all")
    mri("predict", lesion_run, scan, "--largest-piece", 1, "--out", tmp_path / "one")
    whole, largest = (voxels(tmp_path / name / "new.nii.gz") == 1 for name in ("all", "one"))
    assert dice(whole, both) > 0.85 > dice(largest, both)
    assert column(tmp_path / "all/masks.csv", "1_removed_ml") == [0]
    assert column(tmp_path / "one/masks.csv", "1_removed_ml") == pytest.approx([0.003 * (whole & ~largest).sum()])


def test_hot_voxels_leave_a_mask_alone(mri, lesion_run, tmp_path):
    lesion = disc(14, 17, 4)
    scan = (tissue(99) + 300 * lesion).astype(np.float32)
    scan[[1, 2, 30], [1, 30, 2], [0, 2, 3]] = 32767
    mri("predict", lesion_run, tmp_path / save(tmp_path / "new.nii", scan, THICK), "--out", tmp_path / "masks")
    assert dice(voxels(tmp_path / "masks/new.nii.gz") == 1, lesion) > 0.85


@pytest.mark.long
def test_a_volume_is_learned_where_fields_differ(mri, tmp_path):
    exams = []
    for exam in range(60):
        pixel, radius = np.random.default_rng(exam).uniform([2, 12], [4, 24])
        scan = tissue(exam) + 300 * disc(15.5, 15.5, radius / pixel)
        exams.append((scan, np.diag([pixel, pixel, 5, 1]), {"ml": np.pi * radius**2 * 20 / 1000}))
    options = ["--preset", "quick", "--size", 48, "--regress", "ml", "--report", 0]
    mri("fit", write_exams(tmp_path / "data", exams), *options, "--out", tmp_path / "run")
    assert explained_share(tmp_path / "run", "ml") > 0.9


@pytest.mark.parametrize("named", [{"stem": "ADC"}, {"path": "path_t1map"}], ids=["file", "series"])
def test_a_map_keeps_its_values(mri, tmp_path, named):
    levels = np.random.default_rng(0).uniform(600, 1800, 40)
    exams = [(tissue(exam) * level / 200, THICK, {"level": level}) for exam, level in enumerate(levels)]
    data = write_exams(tmp_path / "data", exams, **named)
    mri("fit", data, "--preset", "quick", *SHORT, "--regress", "level", "--out", tmp_path / "run")
    assert explained_share(tmp_path / "run", "level") > 0.95
    # The weights hold the scale, whatever a new file is called.
    save(tmp_path / "new.nii", (tissue(99) * 7).astype(np.float32), THICK)
    mri("predict", tmp_path / "run/best.safetensors", tmp_path / "new.nii", "--out", tmp_path / "new.csv")
    assert column(tmp_path / "new.csv", "level_value") == pytest.approx([1400], rel=0.1)
    mri("fit", data, *SHORT, "--regress", "level", "--epochs", 1, "--out", tmp_path / "steps")
    assert config(tmp_path / "steps")["contrast"] == 0


@pytest.mark.long
def test_a_keyword_is_never_a_path(mri, sided, tmp_path):
    for name in ("auto", "none", "later"):
        mri("fit", sided, *SHORT, "--epochs", 1, "--out", name, cwd=tmp_path)
    (tmp_path / "own.toml").write_text('weights = "none"')
    mri("fit", sided, *SHORT, "--epochs", 1, "--config", "own.toml", "--out", "by-file", cwd=tmp_path)
    assert [config(tmp_path / name)["weights"] for name in ("none", "later", "by-file")] == ["none"] * 3
    mri("fit", sided, *SHORT, "--epochs", 1, "--weights", "./auto", "--out", "by-path", cwd=tmp_path)
    assert config(tmp_path / "by-path")["weights"] == str(tmp_path / "auto/best.safetensors")


@pytest.mark.long
def test_auto_needs_no_network_for_weights_that_are_given(mri, sided, tmp_path):
    mri("fit", sided, *SHORT, "--epochs", 1, "--out", tmp_path / "first")
    short = ["--preset", "auto", "--size", 32, "--epochs", 1, "--report", 0]
    for name, weights in (("random", "none"), ("given", tmp_path / "first")):
        mri("fit", sided, *short, "--weights", weights, "--out", tmp_path / name, env=OFFLINE)
        model = json.loads(json.loads((tmp_path / name / "run.json").read_text())["model"])
        assert (model["blended"] or [model])[0]["encoder"] == "small"
    named = [*short, "--weights", "none", "--ridge-encoder", "resnet18", "--out", tmp_path / "named"]
    advice = mri("fit", sided, *named, env=OFFLINE, status=1).stderr
    assert "--ridge-encoder same" in advice and "--weights none" not in advice.partition("error:")[2]


def test_a_run_leaves_cores_to_busy_programs(mri, sided, tmp_path):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("one core cannot be shared out")
    spin = [sys.executable, "-c", "while True: pass"]
    unset = ["-u", "OMP_NUM_THREADS", mri.program, "fit", sided, *SHORT, "--device", "cpu", "--epochs", 100_000]
    busy = [subprocess.Popen(spin) for _ in range(len(os.sched_getaffinity(0)) - 1)]
    run = mri.start(*unset, "--out", tmp_path / "run", program="env")
    try:
        assert any("only the cores that are free" in line for line in islice(run.stderr, 500))
    finally:
        for process in (run, *busy):
            process.kill()
            process.wait()
    assert "threads" not in config(tmp_path / "run")
