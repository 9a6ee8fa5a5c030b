"""Masks as people draw and store them: unknown voxels, undrawn classes, joined values, layers and regions."""

import shutil

import numpy as np
import pytest
from organs import dice, save, voxels
from PIL import Image
from runs import figures, metrics, table, write_table

SHAPE, GRID = (24, 24, 6), np.diag([1.0, 1, 3, 1])
SMALL = ["--segment", "--size", 24, "--widths", "16,16", "--precision", "fp32", "--threads", 1, "--report", 0]


def discs(seed, values=(1, 2)):
    """Nested, each brighter than the one around it."""
    generator = np.random.default_rng(seed)
    x, y, z = np.indices(SHAPE)
    radius = np.hypot(x - generator.integers(9, 15), y - generator.integers(9, 15)) + 99 * (z % 5 == 0)
    rings = sum((radius < 7.5 - 2.5 * ring).astype(int) for ring in range(len(values)))
    return generator.normal(300 + 300 * rings, 25).astype(np.int16), np.array([0, *values], np.int16)[rings]


def study(folder, change=lambda exam, mask: mask, count=12, values=(1, 2), **columns):
    """The last three validate. `change` gives a mask, or the name of one that it has saved."""
    rows = []
    for exam in range(count):
        scan, mask = discs(exam, values)
        mask = change(exam, mask)
        rows.append(
            {
                "id": exam,
                "split": "train" if exam < count - 3 else "valid",
                "path": save(folder / f"{exam}.nii", scan, GRID),
            }
            | {"mask": mask if isinstance(mask, str) else save(folder / f"{exam}m.nii", mask, GRID)}
            | {name: cell(exam) for name, cell in columns.items()}
        )
    return write_table(folder / "exams.csv", rows)


def true_voxels(mri, data, *options):
    """By class, in the last exam's mask as it was read."""
    mri("fit", data, *SMALL, "--epochs", 1, *options, "--out", data.parent / "run")
    row = table(data.parent / "run/predictions.csv")[-1]
    return {name[:-8]: round(float(cell) / 0.003) for name, cell in row.items() if name.endswith("_true_ml")}


@pytest.mark.parametrize("unknown", [255, -1])
def test_unknown_slices_leave_the_loss_and_the_figures(mri, tmp_path, unknown):
    data = study(tmp_path, lambda exam, mask: np.where(np.arange(6) % 2 == exam % 2, mask, unknown).astype(np.int16))
    mri("fit", data, *SMALL, f"--unknown={unknown}", "--epochs", 10, "--out", tmp_path / "run")
    mri("predict", tmp_path / "run", data, "--split", "valid", "--out", tmp_path / "masks")
    rows = table(tmp_path / "masks/masks.csv")
    for row in rows:
        ours, given = voxels(tmp_path / "masks" / row["mask"]), voxels(tmp_path / f"{row['id']}m.nii")
        assert dice(ours == 2, discs(int(row["id"]))[1] == 2) > 0.85
        assert float(row["2_dice"]) == pytest.approx(dice((ours == 2) & (given != unknown), given == 2))
        assert row["2_true_ml"] == row["2_true_lesions"] == "" and float(row["2_hd95"]) < 1.5
    logged = metrics(tmp_path / "run")[-1]["valid_dice"]
    assert np.mean([float(row["2_dice"]) for row in rows]) == pytest.approx(logged["2"], abs=1e-6)


@pytest.mark.long
def test_a_class_that_was_not_drawn_is_not_taken_for_absent(mri, tmp_path):
    def is_whole(exam):
        return exam % 3 == 0 or exam == 10

    data = study(
        tmp_path,
        lambda exam, mask: mask if is_whole(exam) else mask.clip(0, 1),
        annotated=lambda exam: ["", "1; 2"][exam % 2] if is_whole(exam) else "1",
    )
    mri("fit", data, *SMALL, "--epochs", 14, "--regions", "all=1|2", "--out", tmp_path / "run")
    *whole, partial = table(tmp_path / "run/predictions.csv")
    assert min(float(row["2_dice"]) for row in whole) > 0.8
    assert partial["2_dice"] == partial["all_dice"] == "" and float(partial["2_ml"]) > 0
    counts = figures(mri, "inspect", data, "--segment", "--size", 24)["labels"]["2"]["train"]
    assert counts == {"positive": 3, "negative": 0, "unknown": 6}
    for cell, said in (("1", "has class 2 in its mask"), ("liver", '"liver" in column "annotated"')):
        wrong = write_table(tmp_path / "wrong.csv", [row | {"annotated": cell} for row in table(data)])
        assert said in mri("fit", wrong, *SMALL, "--epochs", 1, "--out", tmp_path / "no", status=1).stderr


@pytest.mark.parametrize(
    ("classes", "joined"),
    [("1,2|3", {"1": [1], "2": [2, 3]}), ("1=*", {"1": [1, 2, 3]}), ("3,tumour=1|2", {"tumour": [1, 2], "3": [3]})],
)
def test_values_are_joined(mri, tmp_path, classes, joined):
    data, mask = study(tmp_path, count=5, values=(1, 2, 3)), discs(4, (1, 2, 3))[1]
    assert true_voxels(mri, data, "--classes", classes) == {
        name: np.isin(mask, own).sum() for name, own in joined.items()
    }


@pytest.mark.parametrize("layers", [(1, 2), (0, 1, 2), (1, 2, 0)])
def test_a_volume_for_each_class(mri, tmp_path, layers):
    data = study(tmp_path, lambda exam, mask: (mask[..., None] == layers).astype(np.uint8), count=5)
    assert true_voxels(mri, data) == {str(value): (discs(4)[1] == value).sum() for value in (1, 2)}


def test_a_background_volume_is_known_beside_untraced_slices(mri, tmp_path):
    def as_layers(exam, mask):
        layers = (mask[..., None] == (0, 1, 2)).astype(np.uint8)
        layers[:, :, : exam % 2] = 255
        return layers

    assert list(true_voxels(mri, study(tmp_path, as_layers, count=5), "--unknown", 255)) == ["1", "2"]


def test_measures_leave_open_what_was_not_drawn(mri, tmp_path):
    def change(exam, mask):
        return [mask, mask.clip(0, 1), mask.clip(0, 1), np.where(np.arange(6) == 2, mask, 255).astype(np.int16)][exam]

    data = study(tmp_path, change, count=4, annotated=lambda exam: "1" if exam == 1 else "")
    mri("measure", data, "--unknown", 255, "--out", tmp_path / "a.csv")
    volumes = [row["morph_vol_approx"] for row in table(tmp_path / "a.csv") if row["class"] == "2"]
    assert volumes == [str(3 * (discs(0)[1] == 2).sum()), "", "0", ""]


def test_a_file_for_each_structure_goes_by_its_name_even_alone(mri, tmp_path):
    def as_folder(exam, mask):
        (tmp_path / f"d{exam}").mkdir()
        save(tmp_path / f"d{exam}/tumour.nii.gz", (mask == 2).astype(np.uint8), GRID)
        if exam < 4:
            save(tmp_path / f"d{exam}/gland.nii.gz", 255 * (mask > 0).astype(np.uint8), GRID)
        return f"d{exam}"

    data = study(tmp_path, as_folder, count=5)
    assert true_voxels(mri, data) == {"gland": 0, "tumour": (discs(4)[1] == 2).sum()}
    mri("measure", data, "--classes", "gland", "--out", tmp_path / "a.csv")
    assert table(tmp_path / "a.csv")[-1]["morph_vol_approx"] == "0"
    shutil.rmtree(tmp_path / "run")
    assert true_voxels(mri, data, "--classes", "gland") == {"gland": 0}
    save(tmp_path / "d0/t2.nii", discs(0)[0], GRID)
    assert '"t2" is not' in mri("fit", data, *SMALL, "--epochs", 1, "--out", tmp_path / "no", status=1).stderr


@pytest.mark.long
def test_regions_decide_first_and_are_scored_as_unions(mri, tmp_path):
    data, regions = study(tmp_path, values=(2, 1, 4)), {"whole": (1, 2, 4), "core": (1, 4)}
    mri("fit", data, *SMALL, "--epochs", 2, "--regions", "whole=1|2|4,core=1|4", "--out", tmp_path / "run")
    mri("predict", tmp_path / "run", data, "--split", "valid", "--probabilities", "--out", tmp_path / "masks")
    for row in table(tmp_path / "masks/masks.csv"):
        ours, truth = voxels(tmp_path / "masks" / row["mask"]), voxels(tmp_path / f"{row['id']}m.nii")
        for name, values in regions.items():
            share = sum(voxels(tmp_path / f"masks/probabilities/{value}" / row["mask"]) for value in values)
            is_clear = abs(share - 0.5) > 0.002
            assert np.array_equal(np.isin(ours, values)[is_clear], share[is_clear] > 0.5)
            assert float(row[f"{name}_dice"]) == pytest.approx(dice(np.isin(ours, values), np.isin(truth, values)))
    assert list(figures(mri, "evaluate", tmp_path / "run", data, "--regions", "rim=2|1")["labels"]) == [
        "1",
        "2",
        "4",
        "rim",
    ]
    assert "--regions names" in mri("evaluate", tmp_path / "run", data, "--regions", "a=3", status=1).stderr


def test_the_contact_sheet_outlines_masks_and_names_rows(mri, tmp_path):
    mri("inspect", study(tmp_path, count=5), "--segment", "--size", 24, "--contact-sheet", tmp_path / "sheet.png")
    sheet = np.asarray(Image.open(tmp_path / "sheet.png").convert("RGB"))
    tile = sheet[:24, 26:50]
    coloured, mask = tile[..., 0] != tile[..., 2], discs(0)[1][::-1, ::-1, 1].T
    assert 40 < coloured.sum() < (mask > 0).sum() and (mask[coloured] > 0).all()
    assert len({sheet[26 * row : 26 * row + 24, 208:].tobytes() for row in range(5)}) == 5
