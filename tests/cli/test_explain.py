"""Whether explanations point at the lesion, in the scan's own coordinates."""

import nibabel as nib
import numpy as np
import pytest
from PIL import Image
from runs import table, write_table
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

pytestmark = pytest.mark.long


def phantom(generator, sick):
    """A stack of 80 x 72 with its slices last, and its lesion from 0 to 1."""
    depth = generator.integers(8, 16)
    x, y, _ = np.ogrid[-1:1:80j, -1:1:72j, :1]
    texture = gaussian_filter(generator.normal(size=(80, 72, depth)), (4, 4, 1))
    lesion, first, (cx, cy), angle = (
        np.zeros_like(texture),
        generator.integers(depth - 1),
        generator.uniform(-0.4, 0.4, 2),
        generator.uniform(0, np.pi),
    )
    along, across = (
        (x - cx) * np.cos(angle) + (y - cy) * np.sin(angle),
        (y - cy) * np.cos(angle) - (x - cx) * np.sin(angle),
    )
    lesion[..., first : first + 2] = sick * np.exp(-((along / 0.2) ** 2) - (across / 0.06) ** 2)
    voxels = (
        (x**2 + y**2 < 0.8) * (90 + 14 * texture / texture.std())
        + 160 * lesion
        + abs(generator.normal(0, 6, texture.shape))
    )
    return voxels.astype(np.float32), lesion.astype(np.float32)


def test_the_top_slice_and_the_peak_lie_on_the_lesion(mri, tmp_path):
    generator, rows, lesions = np.random.default_rng(0), [], {}
    for exam in range(200):
        affine = np.diag([0.8, 0.8, 4, 1])
        affine[:3] = np.c_[
            Rotation.from_rotvec(generator.uniform(-0.3, 0.3, 3)).as_matrix() @ affine[:3, :3],
            generator.uniform(-50, 50, 3),
        ]
        voxels, lesion = phantom(generator, exam % 2)
        lesions[str(exam)] = nib.Nifti1Image(lesion, affine)
        # Oblique, and stored with its axes in any order and direction.
        stored = nib.Nifti1Image(voxels, affine).as_reoriented(
            np.c_[generator.permutation(3), generator.choice([-1, 1], 3)]
        )
        nib.save(stored, tmp_path / f"{exam}.nii")
        rows.append({"id": exam, "path": f"{exam}.nii", "split": "train" if exam < 140 else "valid", "sick": exam % 2})
    data = write_table(tmp_path / "exams.csv", rows)
    mri("fit", data, "--encoder", "small", "--size", 64, "--epochs", 15, "--report", 0, "--out", tmp_path / "run")
    mri(
        "predict",
        tmp_path / "run",
        data,
        "--split",
        "valid",
        "--explain",
        tmp_path / "why",
        "--out",
        tmp_path / "p.csv",
    )

    def lesion_at(exam, image, indices):
        world = nib.affines.apply_affine(image.affine, indices)
        return lesions[exam].dataobj[
            tuple(nib.affines.apply_affine(np.linalg.inv(lesions[exam].affine), world).round().astype(int).T)
        ]

    slices, peaks = [], []
    for exam in (
        row["id"] for row in table(tmp_path / "p.csv") if row["sick_true"] == "1" and float(row["sick_prob"]) > 0.5
    ):
        shares = [row for row in table(tmp_path / "why/slices.csv") if row["id"] == exam]
        top = max(shares, key=lambda row: float(row["share"]))
        scan, heat = nib.load(tmp_path / f"{exam}.nii"), nib.load(tmp_path / "why" / top["heat_map"])
        assert heat.shape == scan.shape and np.allclose(heat.affine, scan.affine, atol=1e-4)
        assert abs(sum(float(row["share"]) for row in shares) - 1) < 1e-5
        voxels = np.argwhere(np.ones(scan.shape))
        slices.append(lesion_at(exam, scan, voxels[voxels[:, np.argmin(scan.shape)] == int(top["slice"])]).max() > 0.5)
        peaks.append(lesion_at(exam, heat, np.unravel_index(heat.get_fdata().argmax(), heat.shape)) > np.exp(-1))
    print(f"of {len(slices)} positives: top slice {sum(slices)}, peak {sum(peaks)}")
    assert len(slices) >= 25 and np.mean(slices) >= 0.9 and np.mean(peaks) >= 0.9
    assert Image.open(tmp_path / f"why/exams/{exam}/sick.png").size == (768, 512)
