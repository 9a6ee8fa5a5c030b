"""Training and predicting, which the program does in a process of its own."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mri_train._calls import ProgressLine, warn
from mri_train._commands import score
from mri_train._core import Error, describe_run
from mri_train._options import PathLike, as_typed
from mri_train._tables import Columns, Table, as_file, is_path, kept_in_run, read_columns

Watch = Callable[[dict[str, Any]], None]


def program() -> list[str]:
    if named := os.environ.get("MRI_TRAIN"):
        return [named]
    if importlib.util.find_spec("mri_train_program"):
        return [sys.executable, "-m", "mri_train_program"]
    # A notebook's PATH often lacks its own environment.
    if found := shutil.which("mri-train", path=Path(sys.executable).parent) or shutil.which("mri-train"):
        return [found]
    raise Error("This needs the mri-train program. Install the wheel mri_train_program, or set MRI_TRAIN to its path.")


def follow(events: Iterable[bytes], watch: Watch | None = None) -> str:
    """Shows the program's events where a terminal or a notebook does, and returns any error's text."""
    line, failure = ProgressLine(), ""
    for event in map(json.loads, events):
        if watch:
            watch(event)
        if event["kind"] == "progress":
            line.update(event["text"], event["done"], event["total"])
            continue
        line.show("")
        if event["kind"] == "error":
            failure = event["text"]
        elif event["kind"] == "warning":
            warn(event["text"])
        else:
            print(event["text"], file=sys.stderr, flush=True)
    line.show("")
    return failure


def run_program(command: str, arguments: list[Path], typed: dict[str, str], watch: Watch | None = None) -> str:
    """Returns what it printed."""
    words = [*program(), command, *(f"--{name}={value}" for name, value in typed.items()), "--", *map(str, arguments)]
    with ExitStack() as files:
        printed, said = (
            files.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", errors="backslashreplace"))
            for _ in range(2)
        )
        reading, writing = os.pipe()
        events = files.enter_context(open(reading, "rb"))
        with open(writing, "wb"):
            variables = os.environ | {"MRI_TRAIN_EVENTS": str(writing)}
            child = subprocess.Popen(words, stdout=printed, stderr=said, env=variables, pass_fds=[writing])
        try:
            failure = follow(events, watch)
        except BaseException:
            # Unlike a second Ctrl-C, this lets it write a checkpoint.
            child.terminate()
            follow(event for event in events if json.loads(event)["kind"] == "note")
            raise
        finally:
            child.wait()
        printed.seek(0)
        said.seek(0)
        # What comes before there is a log, such as a misspelt option, and what other libraries say.
        other = said.read().removeprefix("error: ")
        if child.returncode == 1:
            raise Error((failure or other).rstrip())
        if child.returncode != 0:
            raise Error(f"mri-train ended with status {child.returncode}. {other}".rstrip())
        print(other, end="", file=sys.stderr)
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
    def result(self) -> dict[str, Any]:
        """Each label's metric and score, the caveats, each fold's epochs, and the candidates."""
        record = json.loads((self.folder / "run.json").read_bytes())
        return dict(record["result"], candidates=record.get("candidates", []))

    @property
    def history(self) -> list[dict[str, Any]]:
        """The metrics of each epoch."""
        return [json.loads(line) for line in (self.folder / "metrics.jsonl").read_bytes().splitlines()]


def fit(data: Table, out: PathLike, *, watch: Watch | None = None, **options: object) -> Run:
    """Trains as `mri-train fit` does. After Ctrl-C, the same call with resume=True goes on.

    A table in memory is kept in the run's folder, as exams.csv. `watch` is called with each note, warning and step of
    progress.
    """
    typed, folder = as_typed(options), Path(out).expanduser()
    with ExitStack() as files:
        file = files.enter_context(as_file(data, typed))
        if not is_path(data):
            file = files.enter_context(kept_in_run(file, folder, resumes=bool(options.get("resume"))))
        printed = run_program("fit", [file], typed | {"out": str(folder)}, watch)
    print(printed, end="")
    return Run(folder)


def as_file_for(run: PathLike, data: Table, typed: dict[str, str]) -> AbstractContextManager[Path]:
    """The model says which of a table's columns are its series."""
    config = "" if is_path(data) else describe_run(Path(run).expanduser())["config"]
    return as_file(data, typed, config)


def predict(run: PathLike, data: Table, out: PathLike | None = None, **options: object) -> Columns:
    """The columns of `mri-train predict`, which pandas.DataFrame() takes. A segmentation needs `out`, for its masks."""
    typed = as_typed(options)
    with as_file_for(run, data, typed) as file, tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch, "predictions.csv") if out is None else Path(out).expanduser()
        if out is None and describe_run(Path(run).expanduser())["segments"]:
            raise Error(f"{os.fspath(run)} segments. Name a folder for its masks, with out=.")
        run_program("predict", [Path(run).expanduser(), file], typed | {"out": str(target)})
        return read_columns(target / "masks.csv" if target.is_dir() else target)


def evaluate(run: PathLike, data: Table, **options: object) -> dict[str, Any]:
    """A run's figures on labelled exams, as `evaluate --json` prints them."""
    typed = as_typed(options)
    with as_file_for(run, data, typed) as file:
        return dict(json.loads(run_program("evaluate", [Path(run).expanduser(), file], typed | {"json": "1"})))
