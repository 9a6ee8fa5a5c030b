"""Builds the two wheels, inside the environment that `./run wheel` makes.

wheels.py cpu|cuda13
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from auditwheel.wheeltools import InWheel
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

ROOT = Path(__file__).resolve().parents[1]
PREFIX = Path(sys.prefix)
PROGRAM = ROOT / "python/program"
# The program takes these from PyTorch's wheels, so that a process has one of each.
FROM_TORCH = ("libtorch*", "libc10*", "libgomp*", "libcudart*")
# As PyTorch labels its own builds. With one version for both, pip would take either for the other.
LABELS = {"cpu": "cpu", "cuda13": "cu130"}
COMPILED_IN = ("cli11", "eigen", "inja", "libboost-headers", "nanobind", "nlohmann_json", "tomlplusplus", "xxhash")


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
    name = b"__cxa_call_terminate\0"
    library.write_bytes(content.replace(name, b"_ZSt9terminatev".ljust(len(name), b"\0")))


def torch_folder() -> Path:
    """The release that the program's wheel asks for."""
    (release,) = re.findall(r"torch==[\d.]+", (PROGRAM / "pyproject.toml").read_text())
    folder: Path = PREFIX / release.replace("==", "-")
    if not folder.exists():
        run(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, release)
    # Its copy of fmt's headers would hide ours.
    shutil.rmtree(folder / "torch/include/fmt", ignore_errors=True)
    return folder / "torch"


def labelled_program(flavour: str) -> Path:
    """A copy of the program's package, whose version says what it computes on."""
    folder: Path = PREFIX / "labelled-program"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(PROGRAM, folder)
    project = (PROGRAM / "pyproject.toml").read_text()
    project = re.sub(r'(?m)^(version = "[^"]+)', rf"\1+{LABELS[flavour]}", project)
    (folder / "pyproject.toml").write_text(project.replace('"../.."', json.dumps(str(ROOT), ensure_ascii=False)))
    return folder


def remove_other_versions(wheel: Path) -> None:
    """Or `pip install dist/*.whl` would ask for two versions of one package."""
    name, version, *_ = wheel.name.split("-")
    for other in wheel.parent.glob(f"{name}-*.whl"):
        if other.name.split("-")[1] != version:
            other.unlink()


def add_licences(wheel: Path) -> None:
    """Ours, and those of the packages whose code it holds."""
    (folder,) = (info / "licenses" for info in wheel.glob("*.dist-info"))
    folder.mkdir(exist_ok=True)
    shutil.copy(ROOT / "LICENSE", folder)
    carried = {re.sub(r"-[0-9a-f]{8}\.", ".", file.name) for file in wheel.glob("*.libs/*")}
    for record in PREFIX.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if package["name"] in COMPILED_IN or carried & {Path(file).name for file in package["files"]}:
            own = Path(package["extracted_package_dir"], "info/licenses")
            shutil.copytree(own, folder / package["name"])


def build(source: Path, name: str, **definitions: object) -> None:
    tool = f"{PREFIX}/bin/x86_64-conda-linux-gnu-"
    definitions |= {"CMAKE_C_COMPILER": f"{tool}gcc", "CMAKE_CXX_COMPILER": f"{tool}g++"}
    settings = [f"--config-settings=cmake.define.{key}={value}" for key, value in definitions.items()]
    settings.append(f"--config-settings=build-dir={PREFIX}/build-{name}")
    with tempfile.TemporaryDirectory() as bare:
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", bare, *settings, source)
        (wheel,) = Path(bare).glob("*.whl")
        # The check would refuse x86-64-v2, which PyTorch needs anyway.
        options = ["--disable-isa-ext-check", *(f"--exclude={one}" for one in FROM_TORCH)]
        run("auditwheel", "repair", "-w", Path(bare, "whole"), *options, wheel)
        (wheel,) = Path(bare).glob("whole/*.whl")
        (ROOT / "dist").mkdir(exist_ok=True)
        with InWheel(wheel, ROOT / "dist" / wheel.name) as unpacked:
            add_licences(unpacked)
        remove_other_versions(ROOT / "dist" / wheel.name)


def main(flavour: str) -> None:
    os.environ["CMAKE_PREFIX_PATH"] = f"{PREFIX}:{PREFIX}/targets/x86_64-linux"
    os.environ["CUDAHOSTCXX"] = f"{PREFIX}/bin/x86_64-conda-linux-gnu-g++"
    for name in ("libITKCommon-*.so", "libtbb.so", "libcmr.so", "libdcmsr.so"):
        for library in (PREFIX / "lib").glob(name):
            do_without_gcc_14(library.resolve())
    build(ROOT / "python", "core")
    build(labelled_program(flavour), "program", MRI_TORCH_WHEEL=torch_folder(), MRI_WITH_CUDA=flavour != "cpu")
    print(f"The wheels are in {ROOT / 'dist'}")


if __name__ == "__main__":
    main(sys.argv[1])
