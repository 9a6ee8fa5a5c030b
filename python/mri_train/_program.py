"""Training and predicting, which the program does in a process of its own."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mri_train._calls import warn
from mri_train._commands import score
from mri_train._core import Error, describe_model, weight_files
from mri_train._options import PathLike, as_typed
from mri_train._safetensors import read_header
from mri_train._tables import Columns, Table, as_file, is_path, kept_in_run, read_columns


def program() -> list[str]:
    if named := os.environ.get("MRI_TRAIN"):
        return [named]
    if importlib.util.find_spec("mri_train_program"):
        return [sys.executable, "-m", "mri_train_program"]
    # A notebook's PATH often lacks its own environment.
    if found := shutil.which("mri-train", path=Path(sys.executable).parent) or shutil.which("mri-train"):
        return [found]
    raise Error("This needs the mri-train program. Install the wheel mri_train_program, or set MRI_TRAIN to its path.")


def run_program(command: str, arguments: list[Path], typed: dict[str, str]) -> str:
    """Passes its progress on to sys.stderr, where a notebook shows it, and returns what it printed."""
    words = [*program(), command, *(f"--{name}={value}" for name, value in typed.items()), "--", *map(str, arguments)]
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="backslashreplace") as printed,
        subprocess.Popen(
            words, stdout=printed, stderr=subprocess.PIPE, encoding="utf-8", errors="backslashreplace"
        ) as child,
    ):
        assert child.stderr is not None
        failure, last_lines = "", ["", ""]
        try:
            for line in child.stderr:
                last_lines = [last_lines[1], line]
                if failure or line.startswith("error: "):
                    failure += line
                elif line.startswith("warning: "):
                    warn(line.removeprefix("warning: ").rstrip())
                else:
                    print(line, end="", file=sys.stderr, flush=True)
        except BaseException:
            # Unlike a second Ctrl-C, this lets it write a checkpoint.
            child.terminate()
            print(child.communicate()[1], end="", file=sys.stderr)
            raise
        if child.wait() != 0:
            ended = f"mri-train ended with status {child.returncode}: {''.join(last_lines)}"
            raise Error((failure.removeprefix("error: ") or ended).rstrip())
        printed.seek(0)
        return printed.read()


@dataclass(frozen=True, init=False)
class Run:
    """A finished run. It serves wherever its folder's path does."""

    folder: Path

    def __init__(self, folder: PathLike) -> None:
        object.__setattr__(self, "folder", Path(folder).expanduser())

    def __fspath__(self) -> str:
        return str(self.folder)

    __str__ = __fspath__

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def predictions(self) -> Columns:
        """Of the validation exams, or with folds of all exams outside `test`."""
        return read_columns(self.folder / "predictions.csv")

    @property
    def scores(self) -> dict[str, Any]:
        """Of those predictions."""
        return score(self.folder / "predictions.csv")

    @property
    def history(self) -> list[dict[str, Any]]:
        """The metrics of each epoch."""
        return [json.loads(line) for line in (self.folder / "metrics.jsonl").read_bytes().splitlines()]


def fit(data: Table, out: PathLike, **options: object) -> Run:
    """Trains as `mri-train fit` does. After Ctrl-C, the same call with resume=True goes on.

    A table in memory is kept in the run's folder, as exams.csv.
    """
    typed, folder = as_typed(options), Path(out).expanduser()
    with ExitStack() as files:
        file = files.enter_context(as_file(data, typed))
        if not is_path(data):
            file = files.enter_context(kept_in_run(file, folder, resumes=bool(options.get("resume"))))
        printed = run_program("fit", [file], typed | {"out": str(folder)})
    # The rest are commands for a shell.
    print(printed.partition("\nFor the fair figure")[0].partition("\nTo predict:")[0])
    return Run(folder)


def as_file_for(run: PathLike, data: Table, typed: dict[str, str]) -> AbstractContextManager[Path]:
    """The model says which of a table's columns are its series."""
    config = "" if is_path(data) else read_header(weight_files(Path(run).expanduser())[0])[0].get("config", "")
    return as_file(data, typed, config)


def predict(run: PathLike, data: Table, out: PathLike | None = None, **options: object) -> Columns:
    """The columns of `mri-train predict`, which pandas.DataFrame() takes. A segmentation needs `out`, for its masks."""
    typed = as_typed(options)
    with as_file_for(run, data, typed) as file, tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch, "predictions.csv") if out is None else Path(out).expanduser()
        if out is None and segments(run):
            raise Error(f"{os.fspath(run)} segments. Name a folder for its masks, with out=.")
        run_program("predict", [Path(run).expanduser(), file], typed | {"out": str(target)})
        return read_columns(target / "masks.csv" if target.is_dir() else target)


def segments(run: PathLike) -> bool:
    file = weight_files(Path(run).expanduser())[0]
    return bool(describe_model(read_header(file)[0], file)["segments"])


def evaluate(run: PathLike, data: Table, **options: object) -> dict[str, Any]:
    """A run's figures on labelled exams, as `evaluate --json` prints them."""
    typed = as_typed(options)
    with as_file_for(run, data, typed) as file:
        return dict(json.loads(run_program("evaluate", [Path(run).expanduser(), file], typed | {"json": "1"})))
