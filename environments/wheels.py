"""Builds the two wheels, inside the environment that `./run wheel` makes.

wheels.py cpu|cuda13
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

ROOT = Path(__file__).resolve().parents[1]
PREFIX = Path(sys.prefix)
PROGRAM = ROOT / "python/program"
# The program takes these from PyTorch's wheels, so that a process has one of each.
FROM_TORCH = ("libtorch*", "libc10*", "libgomp*", "libcudart*")


def run(*words: object) -> None:
    subprocess.run([str(word) for word in words], check=True, stdout=sys.stderr)


def do_without_gcc_14(library: Path) -> None:
    """Its one need of GCC 14's libstdc++ is __cxa_call_terminate, and any release has std::terminate."""
    content = bytearray(library.read_bytes())
    with library.open("rb") as opened:
        section = ELFFile(opened).get_section_by_name(".gnu.version_r")
        assert isinstance(section, GNUVerNeedSection)
        needs = {own.name: own.entry for _, versions in section.iter_versions() for own in versions}
        if "CXXABI_1.3.15" not in needs:
            return
        new, old, layout = needs["CXXABI_1.3.15"], needs["GLIBCXX_3.4"], section.structs.Elf_Vernaux
        start = content.index(layout.build(new), section["sh_offset"])
        new.update({"vna_hash": old["vna_hash"], "vna_name": old["vna_name"]})
        content[start : start + layout.sizeof()] = layout.build(new)
    # The file is a hard link into conda's cache.
    library.unlink()
    library.write_bytes(content)
    with tempfile.NamedTemporaryFile("w") as names:
        print("__cxa_call_terminate _ZSt9terminatev", file=names, flush=True)
        run("patchelf", "--rename-dynamic-symbols", names.name, library)


def torch_folder() -> Path:
    """The release that the program's wheel asks for."""
    (release,) = re.findall(r"torch==[\d.]+", (PROGRAM / "pyproject.toml").read_text())
    folder: Path = PREFIX / release.replace("==", "-")
    if not folder.exists():
        run(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, release)
    # Its copy of fmt's headers would hide ours.
    shutil.rmtree(folder / "torch/include/fmt", ignore_errors=True)
    return folder / "torch"


def build(source: Path, name: str, **definitions: object) -> None:
    tool = f"{PREFIX}/bin/x86_64-conda-linux-gnu-"
    definitions |= {"CMAKE_C_COMPILER": f"{tool}gcc", "CMAKE_CXX_COMPILER": f"{tool}g++"}
    settings = [f"--config-settings=cmake.define.{key}={value}" for key, value in definitions.items()]
    settings.append(f"--config-settings=build-dir={PREFIX}/build-{name}")
    with tempfile.TemporaryDirectory() as bare:
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", bare, *settings, source)
        (wheel,) = Path(bare).glob("*.whl")
        run("auditwheel", "repair", "-w", ROOT / "dist", *(f"--exclude={one}" for one in FROM_TORCH), wheel)


def main(flavour: str) -> None:
    os.environ["CMAKE_PREFIX_PATH"] = f"{PREFIX}:{PREFIX}/targets/x86_64-linux"
    os.environ["CUDAHOSTCXX"] = f"{PREFIX}/bin/x86_64-conda-linux-gnu-g++"
    for name in ("libITKCommon-*.so", "libtbb.so"):
        for library in (PREFIX / "lib").glob(name):
            do_without_gcc_14(library.resolve())
    build(ROOT, "core")
    build(PROGRAM, "program", MRI_TORCH_WHEEL=torch_folder(), MRI_WITH_CUDA=flavour != "cpu")
    print(f"The wheels are in {ROOT / 'dist'}")


if __name__ == "__main__":
    main(sys.argv[1])
