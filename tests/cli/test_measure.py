"""`measure`, against values that are known beforehand, SimpleITK and SciPy, and on real scans against mirp."""

import json
import subprocess
import sys

import nibabel
import numpy as np
import pytest
import SimpleITK
from manual import ROOT
from runs import table, write_table
from scipy import ndimage, stats
from scipy.spatial.distance import pdist


def save(file, voxels, spacing=(1, 1, 1)):
    nibabel.Nifti1Image(voxels, np.diag([*spacing, 1])).to_filename(file)
    return file.name


def measured(mri, folder, rows, *options):
    mri("measure", write_table(folder / "exams.csv", rows), *options, "--out", folder / "measures.csv")
    return table(folder / "measures.csv")


def one_region(mri, folder, scan, mask, *options, spacing=(1, 1, 1)):
    files = {"path": save(folder / "scan.nii", scan.astype(np.float32), spacing)}
    files["mask"] = save(folder / "mask.nii", mask.astype(np.uint8), spacing)
    (row,) = measured(mri, folder, [{"id": 1} | files], *options)
    return {name: float(cell or "nan") for name, cell in row.items() if name != "series"}


@pytest.mark.parametrize("seed", range(3))
def test_random_regions_agree_with_simpleitk_and_scipy(mri, tmp_path, seed):
    generator = np.random.default_rng(seed)
    scan, spacing = generator.gamma(2, 50, (20, 17, 9)).astype(np.float32), generator.uniform(0.5, 3, 3)
    mask = ndimage.gaussian_filter(generator.normal(size=scan.shape), 2) > 0.03
    ours, values = one_region(mri, tmp_path, scan, mask, spacing=spacing), scan[mask].astype(float)
    shapes = SimpleITK.LabelShapeStatisticsImageFilter()
    shapes.Execute(SimpleITK.ReadImage(tmp_path / "mask.nii"))
    halves = np.concatenate([np.eye(3), -np.eye(3)]) / 2
    expected = {
        "morph_vol_approx": shapes.GetPhysicalSize(1),
        "morph_pca_maj_axis": 4 * np.sqrt(shapes.GetPrincipalMoments(1)[2] * len(values) / (len(values) - 1)),
        "morph_pca_flatness": np.sqrt(shapes.GetPrincipalMoments(1)[0] / shapes.GetPrincipalMoments(1)[2]),
        "morph_diam": pdist((np.argwhere(mask)[:, None] + halves).reshape(-1, 3) * spacing).max(),
        "stat_skew": stats.skew(values),
        "stat_kurt": stats.kurtosis(values),
        "stat_iqr": stats.iqr(values),
        "stat_p90": np.percentile(values, 90),
        "ih_entropy": stats.entropy(np.histogram(values, 32)[0], base=2),
    }
    assert {name: ours[name] for name in expected} == pytest.approx(expected, rel=1e-3)


def test_one_voxel_is_an_octahedron_without_texture(mri, tmp_path):
    ours = one_region(mri, tmp_path, np.arange(27).reshape(3, 3, 3), np.pad([[[1]]], 1))
    assert [ours[name] for name in ("morph_volume", "morph_area_mesh", "stat_mean")] == pytest.approx(
        [1 / 6, 3**0.5, 13]
    )
    assert np.isnan(ours["cm_contrast"])


def test_stripes_have_the_texture_that_counting_gives(mri, tmp_path):
    """Two slices of 2 x 2, each of one grey. Of the 28 pairs of voxels, 16 lie across the slices."""
    scan, options = np.broadcast_to([10, 30], (2, 2, 2)), {"spacing": (1, 1, 5)}
    solid = one_region(mri, tmp_path, scan, scan > 0, "--bins", 2, **options)
    assert [solid["cm_contrast"], solid["rlm_r_perc"]] == pytest.approx([16 / 28, (104 - 12) / 104])
    flat = one_region(mri, tmp_path, scan, scan > 0, "--bins", 2, "--within-slices", **options)
    assert [flat["cm_contrast"], flat["rlm_lre"]] == pytest.approx([0, (12 * 4 + 8) / 20])


@pytest.mark.long
def test_each_series_and_class_gets_a_row_and_bad_input_is_named(mri, tmp_path):
    scan, mask = np.arange(120, dtype=np.float32).reshape(4, 5, 6), np.zeros((4, 5, 6), np.uint8)
    mask[1, 1:3, 2], mask[3, 4, 5] = 1, 2
    series = {"path_a": save(tmp_path / "a.nii", scan), "path_b": save(tmp_path / "b.nii", -scan)}
    masks = save(tmp_path / "both.nii", mask), save(tmp_path / "one.nii", mask % 2), ""
    rows = [{"id": name} | series | {"mask": file} for name, file in zip(("=x", "y", "z"), masks, strict=True)]
    found = [
        list(row.values())[:3] + [row["stat_mean"], row["morph_vol_approx"]] for row in measured(mri, tmp_path, rows)
    ]
    assert found[:4] == [["'=x", *own.split()] for own in ("a 1 41 2", "a 2 119 1", "b 1 -41 2", "b 2 -119 1")]
    assert len(found) == 8 and found[5] == ["y", "a", "2", "", "0"]
    assert {row["class"] + row["series"] for row in measured(mri, tmp_path, rows, "--classes", 2, "--series", "a")} == {
        "2a"
    }

    data = tmp_path / "exams.csv"
    assert "not a table of measures" in mri("measure", data, "--out", data, status=1).stderr
    (tmp_path / "one.nii").write_text("no mask")
    assert "exam y" in mri("measure", data, "--out", tmp_path / "new.csv", status=1).stderr
    assert len(measured(mri, tmp_path, rows, "--skip-bad")) == 4


WITH_MIRP = """
import json, sys, mirp
(table,) = mirp.extract_features(
    image=sys.argv[1], mask=sys.argv[2], image_modality="mr",
    base_feature_families=["morphology", "statistics", "intensity_histogram", "glcm", "glrlm"],
    base_discretisation_method="fixed_bin_number", base_discretisation_n_bins=32,
)
print(json.dumps(table.select_dtypes("number").iloc[0].to_dict()))
"""


@pytest.fixture(scope="module")
def mirp(tmp_path_factory):
    """It needs a later pandas than the other references, so it runs in a process of its own."""
    folder, wanted = tmp_path_factory.mktemp("mirp"), ROOT / "environments/radiomics-peer.txt"
    subprocess.run([sys.executable, "-m", "pip", "install", "--target", folder, "-r", wanted], check=True)

    def features(*arguments):
        command = [sys.executable, "-c", WITH_MIRP, *map(str, arguments)]
        done = subprocess.run(command, env={"PYTHONPATH": folder}, check=True, capture_output=True, text=True)
        return json.loads(done.stdout.splitlines()[-1])

    return features


@pytest.mark.slow
@pytest.mark.parametrize("place", [0, 40, 150])
@pytest.mark.parametrize("name", ["hippocampus/manifest.csv", "tumours/segmentation.csv"])
def test_real_scans_agree_with_mirp_within_a_hundredth(mri, mirp, shared, tmp_path, name, place):
    file = shared / "data" / name
    scan, mask = (nibabel.load(file.parent / table(file)[place][column]) for column in ("path", "mask"))
    ours = one_region(mri, tmp_path, scan.get_fdata(), mask.get_fdata() == 1, spacing=scan.header.get_zooms())
    theirs = mirp(tmp_path / "scan.nii", tmp_path / "mask.nii")
    theirs = {name.removesuffix("_fbn_n32").split("_d1_")[0].split("_3d_")[0]: own for name, own in theirs.items()}
    del ours["id"], ours["class"]
    assert ours == pytest.approx({name: theirs[name] for name in ours}, rel=0.01)
