"""Out-of-fold results on tasks of different natures, beside ridge regression on the same folds.

    accuracy.py HIPPOCAMPUS_MANIFEST [OPTION...]      the options of `fit`; default: --preset auto --minutes 10

Three tasks are the real scans' own. The others are lesions planted in 120 of those scans.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
from harness import PROGRAM, measured
from safetensors.numpy import load_file
from scipy.ndimage import zoom
from sklearn.linear_model import RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

sys.path.insert(0, str(Path(__file__).parents[1] / "cli"))
from runs import table, write_table


def with_lesion(scan, place, radius, contrast):
    """`place` is in shares of each axis, and `contrast` in shares of the scan's 99th percentile."""
    gaps = np.indices(scan.shape) - (np.array(place) * scan.shape).reshape(3, 1, 1, 1)
    return scan + contrast * np.percentile(scan, 99) / (1 + np.exp(2 * (np.linalg.norm(gaps, axis=0) - radius)))


def planted(task, scan, label, generator):
    """Each series of one exam."""
    place, radius = generator.uniform(0.25, 0.75, 3), generator.uniform(3, 5)
    if task in ("side", "position"):
        place[0 if task == "side" else 2] = 0.5 + (label - 0.5) * generator.uniform(0.1, 0.6)
    if task == "amount":
        radius = generator.uniform(2.5, 4) + 1.6 * label
    if task == "two series":
        first = generator.uniform(0.2, 0.5)
        return [with_lesion(scan, place, radius, own) for own in (first, first + 0.3 * (label - 0.5))]
    return [with_lesion(scan, place, radius, 0.35 * label if task == "presence" else 0.5)]


def studies(manifest, scratch):
    """Each is a table, and its targets with the option that names them."""
    rows = [
        {"id": row["id"], "patient": row["patient"], "path_a": manifest.parent / row["path"]}
        | {name: row[name] for name in ("large", "anterior_dominant")}
        | {"volume": np.count_nonzero(nibabel.load(manifest.parent / row["mask"]).dataobj) / 1000}
        for row in table(manifest)
        if row["split"] != "test"
    ]
    yield (
        write_table(scratch / "real.csv", rows),
        {"large": "--task", "anterior_dominant": "--task", "volume": "--regress"},
    )
    for task in ("presence", "side", "position", "amount", "two series"):
        generator, own = np.random.default_rng(len(task)), []
        for row, label in zip(rows, generator.permutation(np.arange(120) % 2), strict=False):
            image = nibabel.load(row["path_a"])
            own.append({"id": row["id"], "patient": row["patient"], task: label})
            for series, scan in zip("ab", planted(task, image.get_fdata(), label, generator), strict=False):
                own[-1][f"path_{series}"] = file = scratch / f"{task}-{row['id']}-{series}.nii"
                nibabel.save(nibabel.Nifti1Image(scan.astype(np.float32), image.affine), file)
        yield write_table(scratch / f"{task}.csv", own), {task: "--task"}


def paths_of(row):
    return [path for name, path in row.items() if name.startswith("path_")]


def pixels_of(rows):
    scans = [[nibabel.load(path).get_fdata() for path in paths_of(row)] for row in rows]
    return np.array(
        [[zoom(scan / np.percentile(scan, 99), 16 / np.array(scan.shape), order=1) for scan in own] for own in scans]
    )


def features_of(rows, cache):
    """From a `quick` run's cache: the mean and the maximum over slices of ResNet-18's own, and all that it pools."""
    depths = [nibabel.load(path).shape[2] for row in rows for path in paths_of(row)]
    stacks = np.split(load_file(next(cache.glob("*.features")))["features"], np.cumsum(depths)[:-1])

    def layout(stack):
        waves = np.cos(np.outer(np.arange(5), np.arange(len(stack)) + 0.5) * np.pi / len(stack))
        return [stack.sum(0), stack.max(0), *(waves @ stack / len(stack))]

    plain = np.array([[stack[:, :512].mean(0), stack[:, :512].max(0)] for stack in stacks])
    return plain, np.array([layout(stack) for stack in stacks], np.float32)


def ridge(inputs, truth, folds, is_label):
    """The AUC within folds, or Pearson's r."""
    inputs, predicted = inputs.reshape(len(truth), -1), np.zeros(len(truth))
    held_out = [folds == fold for fold in set(folds)]
    for own in held_out:
        model = make_pipeline(StandardScaler(), RidgeCV(np.logspace(0, 6, 13)))
        predicted[own] = model.fit(inputs[~own], truth[~own]).predict(inputs[own])
    if not is_label:
        return np.corrcoef(truth, predicted)[0, 1]
    pairs = [truth[own].sum() * (1 - truth[own]).sum() for own in held_out]
    return np.average([roc_auc_score(truth[own], predicted[own]) for own in held_out], weights=pairs)


def fitted(data, targets, options, run):
    """Each target's figure, and the seconds."""
    named, start = [word for name, option in targets.items() for word in (option, name)], time.monotonic()
    measured([PROGRAM, "fit", data, *named, *options, "--folds", 5, "--cache", f"{run}-cache", "--out", run])
    seconds = time.monotonic() - start
    scores = json.loads(measured([PROGRAM, "score", run / "predictions.csv", "--json"])[0])["labels"]
    return {name: scores[name]["auc" if option == "--task" else "pearson"] for name, option in targets.items()}, seconds


def main(manifest, options, scratch):
    print("| task | ours | seconds | ridge on pixels | ridge on features | `quick` | ridge on its features | its MB |")
    print("| --- " * 8 + "|")
    leads = []
    for data, targets in studies(manifest, scratch):
        rows, run = table(data), scratch / f"{data.stem}-quick"
        quick, _ = fitted(data, targets, ["--preset", "quick"], run)
        megabytes = sum(file.stat().st_size for file in run.rglob("*")) / 1e6
        folds = np.array([row["fold"] for row in table(run / "splits.csv")])
        inputs = pixels_of(rows), *features_of(rows, Path(f"{run}-cache"))
        ours, seconds = fitted(data, targets, options, scratch / data.stem)
        for name, option in targets.items():
            truth = np.array([float(row[name]) for row in rows])
            pixels, features, same = (ridge(own, truth, folds, option == "--task") for own in inputs)
            leads.append(ours[name] - max(pixels, features))
            others = " | ".join(f"{figure:.3f}" for figure in (pixels, features, quick[name], same))
            print(f"| {name} | {ours[name]:.3f} | {seconds:.0f} | {others} | {megabytes:.0f} |", flush=True)
    print(f"Against the better ridge: {np.mean(leads):+.3f} on average, and {min(leads):+.3f} at worst")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), sys.argv[2:] or ["--preset", "auto", "--minutes", 10], Path(folder))
