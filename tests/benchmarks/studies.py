"""The studies of the accuracy benchmark. Each gives rows, and its targets with the option that names them."""

import sys
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage

sys.path.insert(0, str(Path(__file__).parents[1] / "cli"))
from runs import table, write_table

__all__ = ["STUDIES", "WITH_MASKS", "table", "write_table"]


def rows_of(file, with_test=False):
    """With whole paths, and without the split."""
    rows = [row for row in table(file) if row.pop("split") != "test" or with_test]
    is_file = ("path", "mask")
    return [
        {name: file.parent / own if own and name.startswith(is_file) else own for name, own in row.items()}
        for row in rows
    ]


def with_masks_of(rows, every):
    """Of one patient in so many. With 0, of none."""
    patients = sorted({row["patient"] for row in rows})[::every] if every else []
    return [
        {
            name: own if not name.startswith("mask") or row["patient"] in patients else ""
            for name, own in row.items()
            if every or not name.startswith("mask")
        }
        for row in rows
    ]


def hippocampus(data, _, every=0):
    rows = rows_of(data / "hippocampus/manifest.csv")
    rows = [row | {"volume": np.count_nonzero(nibabel.load(row["mask"]).dataobj) / 1000} for row in rows]
    return with_masks_of(rows, every), {"large": "--task", "anterior_dominant": "--task", "volume": "--regress"}


def tumours(data, _, every=0):
    """`wide`: the largest traced section is above the median."""
    rows = rows_of(data / "tumours/with_masks.csv", with_test=True)
    masks = [[own for name, own in row.items() if own and name.startswith("mask")] for row in rows]
    areas = [max(np.count_nonzero(nibabel.load(file).dataobj, (0, 1)).max() for file in own) for own in masks]
    rows = [row | {"wide": int(area > np.median(areas))} for row, area in zip(rows, areas, strict=True)]
    return with_masks_of(rows, every), {"tumour": "--task", "wide": "--task"}


def lesion(shape, centre, radius):
    gaps = np.moveaxis(np.indices(shape), 0, -1) - centre
    return 1 / (1 + np.exp(np.minimum(2 * (np.linalg.norm(gaps, axis=-1) - radius), 50)))


def planted(rows, path, names, scratch, plant):
    """`plant` takes a scan, its labels and a generator, and gives what to add in shares of its 99th percentile."""
    generator, own = np.random.default_rng(len(names[0])), []
    labels = [generator.permutation(np.arange(len(rows)) % 2) for _ in names]
    for row, values in zip(rows, np.transpose(labels), strict=True):
        image, file = nibabel.load(row[path]), scratch / f"{names[0]}-{row['id']}.nii"
        scan = image.get_fdata()
        scan += np.percentile(scan, 99) * plant(scan, *values, generator)
        nibabel.save(nibabel.Nifti1Image(scan.astype(np.float32), image.affine), file)
        own.append({"id": row["id"], "patient": row["patient"], "path": file} | dict(zip(names, values, strict=True)))
    return own, dict.fromkeys(names, "--task")


def faint_lesion(data, scratch):
    def plant(scan, is_there, generator):
        return (
            0.35 * is_there * lesion(scan.shape, generator.uniform(0.25, 0.75, 3) * scan.shape, generator.uniform(3, 5))
        )

    return planted(rows_of(data / "hippocampus/manifest.csv")[:120], "path", ["presence"], scratch, plant)


def clear_lesion(data, scratch):
    def plant(scan, side, position, amount, generator):
        place = generator.uniform(0.25, 0.75, 3)
        place[[0, 2]] = 0.5 + (np.array([side, position]) - 0.5) * generator.uniform(0.1, 0.6, 2)
        return 0.5 * lesion(scan.shape, place * scan.shape, generator.uniform(2.5, 4) + 1.6 * amount)

    names = ["side", "position", "amount"]
    return planted(rows_of(data / "hippocampus/manifest.csv")[:120], "path", names, scratch, plant)


def small_finding(data, scratch):
    """A spot of 8 to 12 mm in one axial slice of a head, which also has its tumour."""

    def plant(scan, is_there, generator):
        added, index = np.zeros_like(scan), generator.integers(scan.shape[2])
        head = ndimage.binary_fill_holes(scan[..., index] > 0.15 * np.percentile(scan, 99))
        depth = ndimage.distance_transform_cdt(head, "taxicab")
        centre = generator.choice(np.argwhere(depth >= min(13, depth.max())))
        added[..., index] = 0.5 * is_there * lesion(head.shape, centre, generator.uniform(2.5, 4))
        return added

    rows = [row for row in rows_of(data / "tumours/manifest.csv") if row["path_axial"]]
    return planted(rows, "path_axial", ["spot"], scratch, plant)


STUDIES = {study.__name__: study for study in (hippocampus, tumours, faint_lesion, clear_lesion, small_finding)}
WITH_MASKS = {
    f"{study.__name__}_{name}": partial(study, every=every)
    for study in (hippocampus, tumours)
    for name, every in (("masks", 1), ("few_masks", 5))
}
