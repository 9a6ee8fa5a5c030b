"""The commands that need no training, run in this process."""

import json
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mri_train import _core
from mri_train._calls import watched
from mri_train._dataset import UNKNOWN, Dataset
from mri_train._masks import holds_masks, write_pairs, write_truths
from mri_train._options import PathLike, as_typed
from mri_train._tables import Columns, Table, as_file, is_missing, is_path, read_columns, read_plain_columns

NAMING = ("id", "series", "class")
"""The columns of `measure` that hold text."""


def figures_of(command: str, arguments: list[Path], typed: dict[str, str]) -> dict[str, Any]:
    printed = watched(lambda log: _core.run_command(command, arguments, typed | {"json": "1"}, log))
    return dict(json.loads(printed))


def inspect(data: Table, **options: object) -> dict[str, Any]:
    """What a data set or a folder of scans holds, and every problem with it, as `inspect --json` prints it."""
    typed = as_typed(options)
    with as_file(data, typed) as file:
        return figures_of("inspect", [file], typed)


def as_floats(values: ArrayLike) -> NDArray[np.float64]:
    array = np.ma.asarray(values) if np.ma.isMaskedArray(values) else np.asarray(values)
    if array.dtype != object:
        return np.ma.filled(array.astype(float), np.nan)
    return np.array([np.nan if is_missing(value) else value for value in array.flat], float).reshape(array.shape)


def columns_of_arrays(truth: ArrayLike, predicted: ArrayLike, kind: str, names: list[str] | None) -> Columns:
    truths, scores = as_floats(truth), as_floats(predicted)
    if truths.shape != scores.shape or truths.ndim not in (1, 2) or truths.size == 0:
        raise _core.Error(
            f"Truth and predictions must both be [exams] or [exams, labels], not {truths.shape} and {scores.shape}."
        )
    truths, scores = truths.reshape(len(truths), -1).T, scores.reshape(len(scores), -1).T
    names = names or (["label"] if len(truths) == 1 else [f"label{place}" for place in range(len(truths))])
    if not len(names) == len(set(names)) == len(truths):
        raise _core.Error(f"Give {len(truths)} different names, one for each label.")
    if kind not in ("prob", "logit", "value"):
        raise _core.Error(f'kind is "prob", "logit" or "value", not {kind!r}.')
    columns: Columns = {"id": list(range(truths.shape[1]))}
    for name, own_truth, own_scores in zip(names, truths, scores, strict=True):
        columns |= {f"{name}_true": own_truth.tolist(), f"{name}_{kind}": own_scores.tolist()}
    return columns


def measured(predicted: Path, scratch: Path, options: dict[str, object]) -> Columns:
    """The figures of each mask against that in scratch/true. The options that this takes leave `options`."""
    own = {
        name: options.pop(name) for name in ("classes", "regions", "unknown", "surface_tolerance") if name in options
    }
    typed = as_typed(own | {"out": scratch / "masks.csv"})
    watched(lambda log: _core.run_command("score", [predicted, scratch / "true"], typed, log))
    return read_columns(scratch / "masks.csv")


def columns_of_masks(
    truth: Any, predicted: Any, spacing: Sequence[float] | None, options: dict[str, object]
) -> Columns:
    with tempfile.TemporaryDirectory() as folder:
        if write_pairs(truth, predicted, spacing, Path(folder)):
            options.setdefault("unknown", UNKNOWN)
        columns = measured(Path(folder, "predicted"), Path(folder), options)
    exams = [int(name) for name in columns["id"]]
    return columns | {"id": exams, "patient": exams}


def columns_against_data(predicted: Path, data: Dataset, options: dict[str, object]) -> Columns:
    names = [name or str(value) for value, name in zip(data.mask_values, data.layout.mask_names, strict=True)]
    options.setdefault(
        "classes",
        [
            f"{value}={name}" if name != str(value) else name
            for value, name in zip(data.mask_values, names, strict=True)
        ],
    )
    options.setdefault("unknown", -1)
    with tempfile.TemporaryDirectory() as folder:
        records = write_truths(data, predicted, Path(folder, "true"))
        columns = measured(predicted, Path(folder), options)
    by_id = {record.id: record for record in records.values()}
    exams = [records.get(name) or by_id[name] for name in columns["id"]]
    if not all(all(exam.annotated) for exam in exams):
        raise _core.Error("Some of these masks lack a class that was not drawn, which only `evaluate` allows for.")
    return columns | {"id": [exam.id for exam in exams], "patient": [exam.patient for exam in exams]}


def score(
    table: Table,
    second: Any = None,
    /,
    *,
    kind: Literal["prob", "logit", "value"] = "prob",
    names: list[str] | None = None,
    patients: ArrayLike | None = None,
    folds: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    **options: object,
) -> dict[str, Any]:
    """Figures with their intervals, as `score --json` prints them.

    - `score(table)`: a table of predictions, on disk or in memory. So may `validation` be, and `against`, which also
      takes a list of them.
    - `score(masks, true_masks)`: two folders. The second may be a Dataset, if the masks are named by its ids.
    - `score(true_masks, masks)`: two arrays of [exams, depth, height, width], or lists of such masks. `spacing` is in
      mm along those three axes. Beside other classes, 255 in a true mask is not annotated.
    - `score(truth, predicted)`: two arrays of [exams] or [exams, labels], with NaN for an unknown truth. `kind` says
      what is predicted, and `names` what the labels are called. Give `patients` if any has several exams, and `folds`
      if several models made the predictions, or the intervals will be too narrow.
    """
    if spacing is not None and not holds_masks(table):
        raise _core.Error("spacing goes with arrays of masks.")
    if isinstance(second, Dataset):
        table, second = columns_against_data(Path(table).expanduser(), second, options), None
    if second is not None and not is_path(second):
        if holds_masks(table) and names:
            options.setdefault("classes", [f"{value}={name}" for value, name in enumerate(names, 1)])
        of_masks = holds_masks(table)
        table = (
            columns_of_masks(table, second, spacing, options)
            if of_masks
            else columns_of_arrays(table, second, kind, names)
        )
        second = None
        for name, column in (("patient", patients), ("fold", folds)):
            if column is not None:
                table[name] = column
    elif kind != "prob" or any(given is not None for given in (names, patients, folds)):
        raise _core.Error("kind, names, patients and folds go with two arrays. A table has them in its columns.")
    with ExitStack() as files:
        for name in ("against", "validation"):
            if (given := options.get(name)) is not None:
                several = given if isinstance(given, list | tuple) else [given]
                options[name] = "\n".join(str(files.enter_context(as_file(one))) for one in several) or None
        arguments = [files.enter_context(as_file(one)) for one in (table, second) if one is not None]
        return figures_of("score", arguments, as_typed(options))


def report(table: Table, out: PathLike, truth: Any = None, **options: Any) -> Path:
    """Writes our report for anyone's predictions into the new folder `out`, and returns its page.

    It takes what score() takes. A folder or an array of predictions needs its `truth`.
    """
    folder = Path(out).expanduser()
    if folder.suffix == ".csv":
        raise _core.Error("out names a folder.")
    score(*((table, truth) if truth is None or is_path(table) else (truth, table)), out=folder, **options)
    return folder / "report.html"


def gather(export: PathLike, out: PathLike, **options: object) -> Path:
    """Sorts a DICOM export into the table `out`, as `mri-train gather` does, and returns its path."""
    paths = [Path(own).expanduser() for own in (export, out)]
    with ExitStack() as files:
        if options.get("labels") is not None:
            options["labels"] = files.enter_context(as_file(options["labels"]))
        print(watched(lambda log: _core.run_command("gather", paths, as_typed(options), log)), end="")
    return paths[1]


def measure(data: Table, out: PathLike | None = None, **options: object) -> Columns:
    """The columns of `mri-train measure`: shape, intensity and texture of each class of each mask."""
    typed = as_typed(options)
    with as_file(data, typed) as file, tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch, "measures.csv") if out is None else Path(out).expanduser()
        watched(lambda log: _core.run_command("measure", [file, target], typed, log))
        columns = read_plain_columns(target)
    return {
        name: cells if name in NAMING else [float(cell or "nan") for cell in cells] for name, cells in columns.items()
    }


def synth(folder: PathLike, **options: object) -> Path:
    """Writes phantoms with planted lesions into a new folder, and returns the path of their manifest."""
    watched(lambda log: _core.run_command("synth", [Path(folder).expanduser()], as_typed(options), log))
    return Path(folder).expanduser() / "manifest.csv"
