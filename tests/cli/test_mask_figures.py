"""`score` on folders and tables of masks, against MONAI and SciPy."""

import nibabel as nib
import numpy as np
import pytest
import torch
from monai.metrics import compute_dice, compute_hausdorff_distance, compute_surface_dice
from organs import save, voxels
from runs import figures, table, write_table
from scipy import ndimage, stats

SPACING = (0.7, 1.3, 4.5)
EXAMS = 12


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Ragged blobs that touch the scan's edge. In exam 0 the truth lacks class 5, and in exam 1 the tool misses it."""
    root, generator = tmp_path_factory.mktemp("mask_figures"), np.random.default_rng(0)
    for exam in range(EXAMS):
        field = ndimage.gaussian_filter(generator.normal(size=(30, 26, 9)), (4, 3, 1))
        for name, noise in (("truth", 0), ("ours", 0.3), ("other", 0.6)):
            more = ndimage.gaussian_filter(generator.normal(size=field.shape), 1.5)
            own = field / field.std() + noise * more / more.std()
            mask = (2 * (own > 0.8) + 5 * (own < -1)).astype(np.uint8)
            if (exam, name) in ((0, "truth"), (1, "ours")):
                mask[mask == 5] = 0
            (root / name).mkdir(exist_ok=True)
            save(root / name / f"{exam}.nii.gz", mask, np.diag([*SPACING, 1]))
    return root


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tolerance", [1, 2.9])
def test_each_exams_figures_equal_monais(mri, folders, tolerance, tmp_path):
    scores = figures(
        mri, "score", folders / "ours", folders / "truth", "--surface-tolerance", tolerance, "--out", tmp_path / "t.csv"
    )
    for value in (2, 5):
        expected = {name: [] for name in ("dice", "hd95", "surface_dice", "ml", "true_ml")}
        for row in table(tmp_path / "t.csv"):
            ours, truth = (
                torch.from_numpy(voxels(folders / name / f"{row['id']}.nii.gz") == value)[None, None]
                for name in ("ours", "truth")
            )
            common = {"include_background": True, "spacing": SPACING}
            own = {
                "dice": compute_dice(ours, truth, ignore_empty=False).item(),
                "hd95": compute_hausdorff_distance(ours, truth, percentile=95, **common).item(),
                "surface_dice": compute_surface_dice(ours, truth, [tolerance], **common).item(),
                "ml": ours.sum().item() * np.prod(SPACING) / 1000,
                "true_ml": truth.sum().item() * np.prod(SPACING) / 1000,
            }
            for name, figure in own.items():
                cell = row[f"{value}_{name}"]
                assert float(cell) == pytest.approx(figure, abs=1e-4) if np.isfinite(figure) else cell == ""
                expected[name].append(figure if np.isfinite(figure) else np.nan)
        gaps = np.subtract(expected["ml"], expected["true_ml"])
        for name, own in {**expected, "volume_error": abs(gaps), "volume_bias": gaps}.items():
            if not name.endswith("ml"):
                assert scores["labels"][str(value)][name] == pytest.approx(np.nanmean(own), abs=1e-4)
    assert scores["labels"]["5"]["one_sided"] == 2 and "leaves out 2 of 12" in " ".join(scores["caveats"])


def test_tables_and_folders_compare_as_a_paired_t_test(mri, folders, tmp_path):
    rows = {}
    for name in ("ours", "other"):
        mri("score", folders / name, folders / "truth", "--out", tmp_path / f"{name}.csv")
        rows[name] = [row | {"site": "ab"[int(row["id"]) % 2]} for row in table(tmp_path / f"{name}.csv")]
    write_table(tmp_path / "ours.csv", rows["ours"])
    write_table(tmp_path / "other.csv", rows["other"][::-1])
    scores = figures(mri, "score", tmp_path / "ours.csv", "--against", tmp_path / "other.csv", "--by", "site")
    assert (
        scores["labels"]
        == figures(mri, "score", folders / "ours", folders / "truth", "--against", folders / "other")["labels"]
    )
    for figure, p_value in (("dice", "p_value"), ("hd95", "hd95_p_value")):
        ours, other = ([float(row[f"2_{figure}"]) for row in rows[name]] for name in ("ours", "other"))
        test, own = stats.ttest_rel(ours, other), scores["labels"]["2"]
        assert [own[p_value], own[f"{figure}_difference_low"], own[f"{figure}_difference_high"]] == pytest.approx(
            [test.pvalue, *test.confidence_interval()], abs=1e-6
        )
        of_a = [value for value, row in zip(ours, rows["ours"], strict=True) if row["site"] == "a"]
        assert scores["by"]["site"]["a"]["labels"]["2"][figure] == pytest.approx(np.mean(of_a))

    write_table(tmp_path / "other.csv", [row | {"2_true_ml": 99} for row in rows["other"]])
    assert "disagree" in mri("score", tmp_path / "ours.csv", "--against", tmp_path / "other.csv", status=1).stderr


def test_another_tools_axes_and_missing_masks(mri, folders, tmp_path):
    for exam in range(1, EXAMS):
        nib.save(
            nib.load(folders / f"truth/{exam}.nii.gz").as_reoriented([[2, -1], [0, 1], [1, -1]]),
            tmp_path / f"{exam}.nii",
        )
    scores = figures(mri, "score", tmp_path, "--against", folders / "truth")
    assert [scores["labels"]["2"][name] for name in ("dice", "hd95", "surface_dice", "exams")] == [1, 0, 1, 11]
    assert '(1): "0"' in scores["caveats"][0]
    assert "true ones" in mri("score", tmp_path, status=1).stderr
    assert "for labels" in mri("score", tmp_path, folders / "truth", "--threshold", 0.5, status=1).stderr
