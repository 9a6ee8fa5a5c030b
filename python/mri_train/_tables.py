"""Tables in memory, to and from the CSV files that the C++ code reads and writes."""

import csv
import math
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mri_train._core import Error

Table = Any
"""A path, a pandas DataFrame, or a mapping from names to columns."""
Columns = dict[str, list[Any]]

FIGURE = re.compile(r".+_(true|logit|prob|call|threshold|value|low|high|event|risk|grade|dice|hd95|ml|alive_[\d.]+)")


def is_path(table: Table) -> bool:
    return isinstance(table, str | os.PathLike)


def as_cell(value: object) -> str:
    if value is None or isinstance(value, float) and math.isnan(value):
        return ""
    # pandas turns a column of whole numbers into floats as soon as one is missing.
    return str(int(value)) if isinstance(value, float | bool) and float(value).is_integer() else str(value)


def cells_of(table: Table) -> list[tuple[str, list[str]]]:
    if hasattr(table, "iloc"):
        table = table.reset_index([name for name in table.index.names if name and name not in table.columns])
        table = table.astype(object).where(table.notna(), None)
    elif not isinstance(table, Mapping):
        raise Error(f"Give a path, a DataFrame or a dict of columns, and not a {type(table).__name__}.")
    columns = [
        (str(name), [as_cell(value) for value in (column.tolist() if hasattr(column, "tolist") else column)])
        for name, column in table.items()
    ]
    if len({len(cells) for _, cells in columns}) > 1:
        raise Error("The columns differ in length: " + ", ".join(f"{name} {len(cells)}" for name, cells in columns))
    return columns


def from_here(path: str) -> str:
    return os.path.join(os.getcwd(), os.path.expanduser(path.strip())) if path.strip() else ""


@contextmanager
def as_file(table: Table, typed: dict[str, str] | None = None) -> Iterator[Path]:
    """The paths in a table in memory start at the working folder. Those among the options `typed` are mended too."""
    if is_path(table):
        yield Path(table).expanduser()
        return
    typed = {} if typed is None else typed
    typed |= {name: from_here(typed[name]) for name in ("path-pattern", "series-table") if name in typed}
    stem = re.escape(typed.get("path-column", "path"))
    holds_paths = re.compile(rf"\s*({stem}|mask)(_.+)?\s*", re.IGNORECASE)
    columns = [
        [name, *(map(from_here, cells) if holds_paths.fullmatch(name) else cells)] for name, cells in cells_of(table)
    ]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "exams.csv")
        with open(file, "w", newline="", encoding="utf-8-sig") as opened:
            csv.writer(opened).writerows(zip(*columns, strict=True))
        try:
            yield file
        except Error as error:
            raise Error(str(error).replace(str(file), "the table")) from None


def read_columns(file: Path) -> Columns:
    """Of one of our tables. Figures become numbers, with NaN for an empty cell. Ids stay text."""
    with open(file, newline="", encoding="utf-8-sig") as opened:
        names, *rows = csv.reader(opened)
    return {
        name: [float(row[place] or "nan") if FIGURE.fullmatch(name) else row[place] for row in rows]
        for place, name in enumerate(names)
    }
