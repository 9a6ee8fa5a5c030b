"""Phantoms with the shapes of real tasks: hearts in a few thick slices, and brain tumours in three series."""

import nibabel as nib
import numpy as np
from runs import write_table


def affine_of(spacing, shape, shift=0):
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = shift - (np.array(shape) - 1) / 2 * spacing
    return affine


def places_in(shape, affine):
    """Each voxel's x, y and z in the patient."""
    return np.moveaxis(nib.affines.apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1)), -1, 0)


def save(file, values, affine):
    nib.save(nib.Nifti1Image(values, affine), file)
    return file.name


def voxels(file):
    return np.asarray(nib.load(file).dataobj)


def dice(one, two):
    return 2 * (one & two).sum() / (one.sum() + two.sum()) if one.any() or two.any() else None


def split_of(exam, count):
    return "train" if exam < 0.6 * count else "valid" if exam < 0.8 * count else "test"


def write_hearts(folder, count=40):
    """Two phases of 6 to 18 slices of 10 mm. A right ventricle (1) lies beside the muscle (2) around the left (3).
    A weak heart empties little."""
    generator, rows = np.random.default_rng(0), []
    for exam in range(count):
        shape, pixel = (*generator.integers(40, 49, 2), generator.integers(6, 19)), generator.uniform(4, 5)
        affine = affine_of(np.array([pixel, pixel, 10]), shape)
        x, y, _ = places_in(shape, affine) - generator.uniform(-25, 25, 3).reshape(3, 1, 1, 1)
        row = {"id": f"h{exam}", "split": split_of(exam, count), "weak": exam % 2, "site": "ab"[exam // 2 % 2]}
        radius = generator.uniform(18, 28)
        for phase, inner in (("ed", radius), ("es", radius * (0.92 if exam % 2 else 0.55))):
            mask = np.zeros(shape, np.uint8)
            mask[np.hypot(x - radius - 12, y) < 20] = 1
            mask[np.hypot(x, y) < inner + 10] = 2
            mask[np.hypot(x, y) < inner] = 3
            mask[..., [0, -1]] = 0
            scan = generator.normal(np.array([100, 170, 40, 230])[mask], 12).astype(np.int16)
            row[f"path_{phase}"] = save(folder / f"{exam}{phase}.nii", scan, affine)
            row[f"mask_{phase}"] = save(folder / f"{exam}{phase}_mask.nii", mask, affine)
        rows.append(row)
    return write_table(folder / "exams.csv", rows)


def write_brains(folder, count=20):
    """The first series hides the tumour. The second has its oedema (1), on a coarser, shifted grid. The third
    has its core (2), in sagittal slices. A quarter of the exams have a second tumour."""
    generator, rows = np.random.default_rng(1), []
    for exam in range(count):
        centres = [
            generator.uniform(-12, 12, 3) + np.array([side * 32, 0, 0]) for side in generator.permutation([-1, 1])
        ]

        def classes_on(shape, affine, centres=centres[: 1 if exam % 4 else 2]):
            places = places_in(shape, affine)
            distance = np.min([np.linalg.norm(places - one.reshape(3, 1, 1, 1), axis=0) for one in centres], 0)
            return (distance < 26).astype(np.uint8) + (distance < 15), np.linalg.norm(places, axis=0) < 75

        row = {"id": f"b{exam}", "split": split_of(exam, count)}
        grids = {
            "t1": ((40, 40, generator.integers(14, 20)), (4, 4, 5), 0, 3),
            "flair": ((36, 36, 18), (5, 5, 6), 7, 1),
            "contrast": ((34, 44, 30), (5, 4, 4), -5, 2),
        }
        for name, (shape, spacing, shift, shown) in grids.items():
            affine = affine_of(np.array(spacing, float), shape, shift)
            mask, head = classes_on(shape, affine)
            scan = generator.normal(100 * head + 120 * (mask >= shown), 6).astype(np.float32)
            image = nib.Nifti1Image(scan, affine)
            nib.save(
                image.as_reoriented([[2, -1], [0, 1], [1, -1]]) if name == "contrast" else image,
                folder / f"{exam}{name}.nii",
            )
            row[f"path_{name}"] = f"{exam}{name}.nii"
            if name == "t1":
                row["mask"] = save(folder / f"{exam}mask.nii", mask, affine)
        rows.append(row)
    return write_table(folder / "exams.csv", rows)
