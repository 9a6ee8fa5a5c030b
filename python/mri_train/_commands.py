"""The commands that need no training, run in this process."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mri_train import _core
from mri_train._calls import watched
from mri_train._options import PathLike, as_typed
from mri_train._tables import Columns, Table, as_file, is_missing, is_path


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


def score(
    table: Table,
    second: Any = None,
    /,
    *,
    kind: Literal["prob", "logit", "value"] = "prob",
    names: list[str] | None = None,
    patients: ArrayLike | None = None,
    folds: ArrayLike | None = None,
    **options: object,
) -> dict[str, Any]:
    """Figures with their intervals, as `score --json` prints them.

    - `score(table)`: a table of predictions, on disk or in memory. So may `validation` be, and `against`, which also
      takes a list of them.
    - `score(masks, true_masks)`: two folders.
    - `score(truth, predicted)`: two arrays of [exams] or [exams, labels], with NaN for an unknown truth. `kind` says
      what is predicted, and `names` what the labels are called. Give `patients` if any has several exams, and `folds`
      if several models made the predictions, or the intervals will be too narrow.
    """
    if second is not None and not is_path(second):
        table, second = columns_of_arrays(table, second, kind, names), None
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


def synth(folder: PathLike, **options: object) -> Path:
    """Writes phantoms with planted lesions into a new folder, and returns the path of their manifest."""
    watched(lambda log: _core.run_command("synth", [Path(folder).expanduser()], as_typed(options), log))
    return Path(folder).expanduser() / "manifest.csv"
