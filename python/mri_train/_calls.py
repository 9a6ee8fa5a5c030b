"""Calls into C++ that show their progress and answer Ctrl-C."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import TypeVar

from mri_train import _core

Result = TypeVar("Result")
QUIET_SECONDS = 1

# A wheel carries DCMTK's dictionaries and character sets, which DCMTK finds only by these variables.
if (DCMTK_DATA := Path(__file__).with_name("dcmtk")).exists():
    os.environ.setdefault("DCMDICTPATH", f"{DCMTK_DATA / 'dicom.dic'}:{DCMTK_DATA / 'private.dic'}")
    os.environ.setdefault("DCMICONVPATH", str(DCMTK_DATA))


class DataWarning(UserWarning):
    """Something doubtful in the data or the options, which the program would print after "warning:"."""


def warn(text: str) -> None:
    """As from the user's own line."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("mri_train."):
        level, frame = level + 1, frame.f_back
    warnings.warn(text, DataWarning, stacklevel=level)


class ProgressLine:
    """One line of sys.stderr that is redrawn, as terminals and notebooks both can."""

    def __init__(self) -> None:
        self.activity, self.started, self.shown = "", 0.0, ""

    def update(self, activity: str, done: int, total: int) -> None:
        if activity != self.activity:
            self.activity, self.started = activity, time.monotonic()
        seconds = time.monotonic() - self.started
        if seconds > QUIET_SECONDS and 0 < done < total:
            minutes, rest = divmod(round(seconds * (total - done) / done), 60)
            self.show(f"{activity}: {done}/{total}, {minutes}:{rest:02} left")

    def show(self, text: str) -> None:
        if text != self.shown and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            print(f"\r{text:{len(self.shown)}}", end="" if text else "\r", file=sys.stderr, flush=True)
            self.shown = text


def watched(call: Callable[[_core.Channel], Result]) -> Result:
    """Runs `call` on another thread, so that this one is free for signals and messages."""
    channel, line = _core.Channel(), ProgressLine()
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(call(channel))
        except Exception as failure:
            outcome.set_exception(failure)

    try:
        # Ctrl-C may come while this waits for the thread to start.
        threading.Thread(target=work, name="mri_train").start()
        while True:
            ended = wait([outcome], timeout=0.1).done
            messages, progress = channel.collect()
            for is_warning, text in messages:
                line.show("")
                if is_warning:
                    warn(text)
                else:
                    print(text, file=sys.stderr)
            if ended:
                return outcome.result()
            line.update(*progress)
    finally:
        channel.cancel()
        line.show("")
