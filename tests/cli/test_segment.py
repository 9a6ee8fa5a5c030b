"""Segmentation against nibabel and scipy."""

import nibabel as nib
import numpy as np
import pytest
from organs import dice
from runs import figures, metrics, table, write_table
from safetensors.numpy import load_file, save_file
from scipy import ndimage
from scipy.spatial.transform import Rotation

SEGMENT = ["--segment", "--largest-piece", "none", "--spacing", 1, "--size", 32, "--precision", "fp32"]


def without_small(classes, least):
    result = classes.copy()
    for value in np.unique(classes[classes > 0]):
        pieces, _ = ndimage.label(classes == value)
        result[(pieces > 0) & (np.bincount(pieces.ravel())[pieces] < least)] = 0
    return result


@pytest.fixture(scope="module")
def trained(mri, tmp_path_factory):
    """A bright box (3) and mostly a dark one (700), in oblique scans whose masks are stored along other axes."""
    folder, generator, rows = tmp_path_factory.mktemp("segment"), np.random.default_rng(0), []
    for exam in range(20):
        mask = np.zeros((30, 26, generator.integers(4, 8)), np.int16)
        for value in (3, 700) if exam % 4 else (3,):
            x, y = generator.integers(0, 16, 2)
            mask[x : x + 10, y : y + 7, 1:] = value
        affine = np.eye(4)
        affine[:3, :3] = Rotation.from_rotvec(generator.uniform(-0.3, 0.3, 3)).as_matrix() @ np.diag([1, 1, 3])
        voxels = generator.normal(100 + 80 * (mask == 3) - 80 * (mask == 700), 10).astype(np.float32)
        for name, values in (("scan", voxels), ("mask", mask)):
            turn = np.c_[generator.permutation(3), generator.choice([-1, 1], 3)]
            nib.save(nib.Nifti1Image(values, affine).as_reoriented(turn), folder / f"{name}{exam}.nii.gz")
        rows.append(
            {
                "id": f"../{exam}",
                "path": f"scan{exam}.nii.gz",
                "mask": f"mask{exam}.nii.gz",
                "split": "train" if exam < 14 else "valid",
            }
        )
    data = write_table(folder / "exams.csv", rows)
    mri("fit", data, *SEGMENT, "--epochs", 12, "--out", folder / "run")
    return folder / "run", data


def test_written_masks_score_what_the_run_says(mri, trained, tmp_path):
    run, data = trained
    mri("predict", run, data, "--split", "valid", "--precision", "fp32", "--out", tmp_path / "masks")
    overlaps = {"3": [], "700": []}
    for exam, row, validated in zip(
        range(14, 20), table(tmp_path / "masks/masks.csv"), table(run / "predictions.csv"), strict=True
    ):
        scan, given, written = map(
            nib.load,
            (data.parent / f"scan{exam}.nii.gz", data.parent / f"mask{exam}.nii.gz", tmp_path / "masks" / row["mask"]),
        )
        assert (
            written.shape == scan.shape
            and np.allclose(written.affine, scan.affine, atol=1e-4)
            and "/" not in row["mask"]
        )
        given, written = (nib.as_closest_canonical(image).get_fdata() for image in (given, written))
        for name, values in overlaps.items():
            values.append(dice(given == int(name), written == int(name)))
            assert row[f"{name}_dice"] == validated[f"{name}_dice"]
            assert (float(row[f"{name}_dice"]) if row[f"{name}_dice"] else None) == pytest.approx(values[-1])
    means = {name: np.mean([value for value in values if value is not None]) for name, values in overlaps.items()}
    assert min(means.values()) > 0.7
    assert metrics(run)[-1]["valid_dice"] == pytest.approx(means)
    scores = figures(mri, "evaluate", run, data, "--split", "valid", "--precision", "fp32")["labels"]
    assert {name: score["dice"] for name, score in scores.items()} == pytest.approx(means)
    assert (run / "report.html").read_text().count("<img") == 6
    assert "not an empty folder" in mri("predict", run, data, "--out", data.parent, status=1).stderr


def test_a_lone_scan_is_segmented_without_its_small_pieces(mri, trained, tmp_path):
    run, data = trained
    masks = []
    for least in (0, 100_000):
        mri("predict", run, data.parent / "scan15.nii.gz", "--min-component", least, "--out", tmp_path / str(least))
        masks.append(nib.load(next((tmp_path / str(least)).glob("*.nii.gz"))).get_fdata())
    assert set(np.unique(masks[0])) == {0, 3, 700} and not masks[1].any()


def test_masks_that_do_not_fit_their_scans_are_listed(mri, trained, tmp_path):
    folder = trained[1].parent
    rows = [row | {name: folder / row[name] for name in ("path", "mask")} for row in table(trained[1])]
    faults = {
        "shifted": lambda values, affine: (values, affine + np.eye(4, k=3)),
        "elsewhere": lambda values, affine: (values[1:], affine + 500 * np.eye(4, k=3)),
        "blurred": lambda values, affine: (values / 2, affine),
    }
    for row, (name, spoil) in zip(rows, faults.items(), strict=False):
        mask = nib.load(row["mask"])
        row["mask"] = tmp_path / f"{name}.nii"
        nib.save(nib.Nifti1Image(*spoil(mask.get_fdata(), mask.affine)), row["mask"])
    rows[3]["mask"] = ""
    np.save(tmp_path / "bare.npy", np.zeros(nib.load(rows[4]["path"]).shape, np.uint8))
    rows[4]["mask"] = tmp_path / "bare.npy"
    said = mri("fit", write_table(tmp_path / "exams.csv", rows), *SEGMENT, "--out", tmp_path / "run", status=1).stderr
    assert all(words in said for words in ["5 of 20", *faults, "has no mask", "It has no orientation"])


def test_a_cropped_mask_is_warned_of(mri, trained):
    for size, warned in [(32, False), (16, True), (16, True)]:
        done = mri("inspect", trained[1], "--segment", "--spacing", 1, "--size", size)
        assert ("cropped away" in done.stdout + done.stderr) == warned


def spiral(side):
    """One winding line, which labels that spread from voxel to voxel would take thousands of rounds to cross."""
    picture, (x, y), (dx, dy) = np.zeros((side, side), np.int64), (0, 0), (1, 0)
    for length in [side - 1, *np.repeat(range(side - 1, 0, -2), 2)]:
        for _ in range(length):
            picture[y, x] = 1
            x, y = x + dx, y + dy
        dx, dy = -dy, dx
    return picture[None]


@pytest.mark.long
def test_component_removal_equals_scipys_and_stays_on_the_device(mri, tmp_path):
    generator, line = np.random.default_rng(0), spiral(101)
    assert ndimage.label(line)[1] == 1 and line.sum() > 5000
    cases = [([line, line], line.sum()), ([line, line], line.sum() + 1), ([np.zeros((2, 4, 4), np.int64)], 3)]
    for density, least in [(0.3, 2), (0.5, 5), (0.65, 30), (0.9, 400)]:
        cases.append(
            (
                [
                    generator.integers(1, 3, (depth, 24, 31)) * (generator.random((depth, 24, 31)) < density)
                    for depth in (7, 1, 12)
                ],
                least,
            )
        )
    for stacks, least in cases:
        owners = np.repeat(range(len(stacks)), [len(stack) for stack in stacks])
        save_file({"classes": np.concatenate(stacks), "owners": owners}, tmp_path / "masks")
        mri(tmp_path / "masks", least, program=mri.program.with_name("remove_components"))
        result = load_file(tmp_path / "masks")
        assert np.array_equal(result["classes"], np.concatenate([without_small(stack, least) for stack in stacks]))
        assert result["values_copied_back"] == 0
