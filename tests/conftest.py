"""Fixtures for the tests that drive the built program."""

import fcntl
import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("MRI_TRAIN", ROOT / "build/bin/mri-train"))


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "long: takes some seconds, so it is run by CI and ./run check-all, not by ./run test"
    )
    config.addinivalue_line("markers", "slow: run by ./run check-all alone")


@pytest.fixture(scope="session")
def mri(tmp_path_factory):
    """Runs mri-train with a private cache, checks its exit status and returns the finished process."""
    cache = tmp_path_factory.mktemp("cache")
    environment = os.environ | {"XDG_CACHE_HOME": str(cache), "HF_HUB_CACHE": str(cache / "hub")}

    def run(*arguments, status=0, program=PROGRAM, env=None, **more):
        command = list(map(str, [program, *arguments]))
        done = subprocess.run(
            command, capture_output=True, text=True, env=environment | (env or {}), timeout=1800, **more
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def start(*arguments, program=PROGRAM):
        command = list(map(str, [program, *arguments]))
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=environment)

    run.program, run.start, run.cache = PROGRAM, start, cache
    return run


@pytest.fixture(scope="session")
def tiny(mri, tmp_path_factory):
    """The manifest of 22 + 9 + 6 phantoms of 32 pixels, in the three formats."""
    folder = tmp_path_factory.mktemp("tiny") / "data"
    mri("synth", folder, "--train", 22, "--valid", 9, "--test", 6, "--size", 32, "--min-depth", 4, "--max-depth", 10)
    return folder / "manifest.csv"


@pytest.fixture(scope="session")
def phantoms(mri, tmp_path_factory):
    """The manifest of the demo's phantoms, which are enough to learn from."""
    folder = tmp_path_factory.mktemp("phantoms") / "data"
    mri("synth", folder)
    return folder / "manifest.csv"


@pytest.fixture(scope="session")
def peer():
    """Imports one of environments/from-pypi.txt, which the first call installs beside the environments."""
    wanted, folder = ROOT / "environments/from-pypi.txt", ROOT / ".env/from-pypi"
    folder.parent.mkdir(exist_ok=True)
    with open(wanted) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / wanted.name).exists() or (folder / wanted.name).read_text() != wanted.read_text():
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run(
                [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", folder, "-r", wanted], check=True
            )
            shutil.copy(wanted, folder)
    sys.path.append(str(folder))
    return importlib.import_module


@pytest.fixture(scope="session")
def installed():
    """The path of a program that .ci/run installs."""
    return lambda name: (
        shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin") or pytest.skip(f"{name} is not installed")
    )


@pytest.fixture(scope="session")
def shared():
    """The folder with data/ and checks/, which hold real scans and are not part of the repository."""
    if not os.environ.get("MRI_SHARED"):
        pytest.skip("MRI_SHARED is not set, so there are no real scans to test on")
    return Path(os.environ["MRI_SHARED"])
