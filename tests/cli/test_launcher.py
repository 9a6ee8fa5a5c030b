"""The script that starts the wheel's program, beside packages that consist of their metadata."""

import re
import sys
from pathlib import Path

import pytest
import tomllib

ROOT = Path(__file__).resolve().parents[2]


def launch(mri, folder, label, torch, cuda, status, package="mri_train_program"):
    files = {
        f"{package}-1.dist-info/METADATA": f"Version: 1+{label}\nRequires-Dist: torch==2.13.0\n",
        "torch-1.dist-info/METADATA": f"Version: {torch}\n",
        "torch/version.py": f"cuda = {cuda!r}\n",
        "certifi.py": "where = str\n",
        "mri_train.py": "",
        "mri_train_program/__main__.py": (ROOT / "python/program/mri_train_program/__main__.py").read_text(),
        "mri_train_program/mri-train": "#!/bin/sh\necho started\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    (folder / "mri_train_program/mri-train").chmod(0o755)
    return mri("-S", "-m", "mri_train_program", program=sys.executable, cwd=folder, status=status)


@pytest.mark.parametrize(
    ("label", "torch", "cuda"),
    [("cpu", "2.13.0+cpu", None), ("cpu", "2.13.0", "13.0"), ("cu130", "2.13.0", "13.0"), ("cu130", "2.13.0", "13.2")],
)
def test_it_starts_on_a_pytorch_that_suits(mri, tmp_path, label, torch, cuda):
    assert launch(mri, tmp_path, label, torch, cuda, 0).stdout == "started\n"


def test_it_starts_from_the_one_wheel_that_pip_builds(mri, tmp_path):
    assert launch(mri, tmp_path, "cpu", "2.13.0", None, 0, package="mri_train").stdout == "started\n"


@pytest.mark.parametrize(
    ("label", "torch", "cuda", "cause"),
    [
        ("cpu", "2.12.0", None, "needs torch==2.13.0, and 2.12.0 is installed"),
        ("cu130", "2.13.0+cpu", None, "built for CUDA 13, and the one installed was built without CUDA"),
        ("cu130", "2.13.0+cu126", "12.6", "built for CUDA 13, and the one installed was built for CUDA 12.6"),
    ],
)
def test_it_names_what_is_wrong_with_another(mri, tmp_path, label, torch, cuda, cause):
    assert cause in launch(mri, tmp_path, label, torch, cuda, 1).stderr


def test_both_packages_have_the_projects_version():
    version = re.search(r"project\(mri VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    core, program = (
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
        for folder in ("python", "python/program")
    )
    assert core["version"] == program["version"] == version and f"mri-train=={version}" in program["dependencies"]
