"""Fixtures for the tests that drive the built program."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("MRI_TRAIN", ROOT / "build/bin/mri-train"))


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: run by ./run check-all, not by ./run test")


@pytest.fixture(scope="session")
def mri(tmp_path_factory):
    """Runs mri-train with a private cache, checks its exit status and returns the finished process."""
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}

    def run(*arguments, status=0, cwd=None):
        command = [PROGRAM, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=cwd, timeout=900)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    run.program = PROGRAM
    return run


@pytest.fixture(scope="session")
def shared():
    """The folder with data/ and checks/, which hold real scans and are not part of the repository."""
    if not os.environ.get("MRI_SHARED"):
        pytest.skip("MRI_SHARED is not set, so there are no real scans to test on")
    return Path(os.environ["MRI_SHARED"])
