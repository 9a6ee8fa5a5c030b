"""What `pip install git+URL` calls: `./run wheel`, which fetches its own compiler and libraries.

pip takes one wheel from a source, so the package's and the program's are joined.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from email import message_from_bytes
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


class UnsupportedOperation(Exception):  # noqa: N818 (PEP 517 names it)
    pass


def wheel_tool(*words: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "wheel", *words], check=True)


def join(core: Path, program: Path) -> None:
    """Moves the program's unpacked wheel into the package's, which takes on its label, needs and command."""
    ours, its = (next(folder.glob("*.dist-info")) for folder in (core, program))
    joined, added = (message_from_bytes((info / "METADATA").read_bytes()) for info in (ours, its))
    joined.replace_header("Version", added["Version"])
    for need in added.get_all("Requires-Dist", []):
        if not need.startswith(joined["Name"]):
            joined["Requires-Dist"] = need
    (ours / "METADATA").write_text(joined.as_string(maxheaderlen=0))
    shutil.copy(its / "entry_points.txt", ours)
    shutil.copytree(its / "licenses", ours / "licenses", dirs_exist_ok=True)
    shutil.rmtree(its)
    ours.rename(core / f"mri_train-{added['Version']}.dist-info")
    for part in program.iterdir():
        part.rename(core / part.name)


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    major, minor = sys.version_info[:2]
    # pip's isolation would hide their own packages from the Python that builds the wheels.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run([ROOT / "run", "wheel", f"{major}.{minor}"], env=variables, check=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for pattern in (f"mri_train-*-cp{major}{minor}-*", "mri_train_program-*"):
            wheel_tool("unpack", "--dest", scratch, max((ROOT / "dist").glob(pattern), key=os.path.getmtime))
        (core,), (program,) = scratch.glob("mri_train-*"), scratch.glob("mri_train_program-*")
        join(core, program)
        wheel_tool("pack", "--dest-dir", scratch, core)
        (wheel,) = scratch.glob("*.whl")
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("The repository is the source. Build a wheel from it.")
