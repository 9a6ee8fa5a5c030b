"""Tables in memory, to and from the CSV files that the C++ code reads and writes. It says what their cells mean."""

import csv
import numbers
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mri_train import _core
from mri_train._core import Error

Table = Any
"""A path, a pandas DataFrame, or a mapping from names to columns."""
Columns = dict[str, list[Any]]
Cells = list[tuple[str, list[str]]]

NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?", re.ASCII)


def is_path(table: Table) -> bool:
    return isinstance(table, str | os.PathLike)


def as_array(values: Any) -> NDArray[Any]:
    """Also of a tensor, on any device and in any precision."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    return np.asarray(values)


def is_missing(value: object) -> bool:
    """None, and what is not plainly equal to itself: any NaN, NaT, pandas' NA and numpy's masked."""
    return value is None or str(value == value) in ("False", "<NA>", "--")


def as_cell(value: Any) -> str:
    if is_missing(value):
        return ""
    # pandas turns a column of whole numbers into floats as soon as one is missing.
    is_whole = isinstance(value, numbers.Real) and float(value).is_integer()
    return str(int(value) if is_whole else value)


def cells_of(table: Table) -> Cells:
    if hasattr(table, "iloc"):
        table = table.reset_index([name for name in table.index.names if name and name not in table.columns])
    elif not isinstance(table, Mapping):
        raise Error(f"Give a path, a DataFrame or a dict of columns, and not a {type(table).__name__}.")
    columns = [
        (str(name), [as_cell(value) for value in (column.tolist() if hasattr(column, "tolist") else column)])
        for name, column in table.items()
    ]
    if len({len(cells) for _, cells in columns}) > 1:
        raise Error("The columns differ in length: " + ", ".join(f"{name} {len(cells)}" for name, cells in columns))
    return columns


def write_cells(file: Path, columns: Cells) -> None:
    rows = zip(*([name, *cells] for name, cells in columns), strict=True)
    lines = (",".join(cell if NUMBER.fullmatch(cell) else _core.csv_cell(cell) for cell in row) + "\n" for row in rows)
    file.write_bytes("".join(lines).encode("utf-8-sig"))


def from_here(path: str) -> str:
    return path if _core.is_unknown(path) else os.path.join(os.getcwd(), os.path.expanduser(path.strip()))


@contextmanager
def called_the_table(file: Path) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(str(error).replace(str(file), "the table")) from None


@contextmanager
def as_file(table: Table, typed: dict[str, str] | None = None, model_config: str = "") -> Iterator[Path]:
    """With the options `typed`, it is a table of exams. If it is in memory, its paths and theirs are made absolute."""
    if is_path(table):
        yield Path(table).expanduser()
        return
    with (
        tempfile.TemporaryDirectory(prefix="mri-train-table-") as folder,
        called_the_table(file := Path(folder, "exams.csv")),
    ):
        write_cells(file, columns := cells_of(table))
        if typed is not None:
            typed |= {name: from_here(typed[name]) for name in ("path-pattern", "series-table") if name in typed}
            for place in _core.path_columns(file, typed, model_config):
                columns[place][1][:] = map(from_here, columns[place][1])
            write_cells(file, columns)
        yield file


@contextmanager
def kept_in_run(file: Path, run: Path, resumes: bool) -> Iterator[Path]:
    """A copy of `file` in a run's folder, for the run to record. It stays only if the run does so."""
    kept, record = run / "exams.csv", run / "run.json"

    def recorded() -> int | None:
        return record.stat().st_mtime_ns if record.exists() else None

    table, earlier = file.read_bytes(), kept.read_bytes() if kept.exists() else None
    was_there, before = run.exists(), recorded()
    if was_there and not (resumes and before):
        if run.is_file() or any(other != kept for other in run.iterdir() if other.name != ".lock"):
            yield file  # for the program to refuse the folder
            return
        if earlier not in (None, table):
            raise Error(f"{kept} holds another table. A run never overwrites: choose another out.")
    try:
        run.mkdir(parents=True, exist_ok=True)
        if table != earlier:
            kept.write_bytes(table)
    except OSError as error:
        raise Error(f"Cannot write {kept}: {error.strerror}.") from None
    try:
        with called_the_table(kept):
            yield kept
    finally:
        if recorded() == before and table != earlier:
            if earlier is None:
                kept.unlink()
            else:
                kept.write_bytes(earlier)
        if not was_there and not any(run.iterdir()):
            run.rmdir()


def read_plain_columns(file: Path) -> Columns:
    """Of any table of ours, as text."""
    with open(file, newline="", encoding="utf-8-sig") as opened:
        return {name: list(cells) for name, *cells in zip(*csv.reader(opened), strict=True)}


def read_columns(file: Path) -> Columns:
    """Of one of our tables of results. Figures become numbers, with NaN for an empty cell. The rest stays text."""
    return {
        name: [float(cell or "nan") for cell in cells] if holds_figures else cells
        for name, holds_figures, cells in _core.columns_of_results(file)
    }
