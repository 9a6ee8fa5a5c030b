"""Installs the committed tree elsewhere, takes the checkout away, and uses what is left."""

import shutil
from pathlib import Path

import pytest
from readme_study import check_readme_study

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(study LANGUAGES CXX)
find_package(mri REQUIRED COMPONENTS volumes)
if(TARGET torch)
  message(FATAL_ERROR "the readers looked for libtorch")
endif()
add_executable(depth depth.cpp)
target_link_libraries(depth PRIVATE mri::volumes)
"""
DEPTH = """
#include <mri/volumes/read.h>
#include <iostream>
int main(int, char** argv) { std::cout << mri::read_volume(argv[1]).grid.shape[2]; }
"""


def from_git(mri, checkout, prefix):
    mri("install", prefix, program=checkout / "run", env={"MRI_ENV": "cpu"})


def from_conda(mri, checkout, prefix):
    mri("package", program=checkout / "run")
    script = 'root=$1; source "$root/environments/setup.sh"; "$(package_manager)" create --yes --quiet "${@:2}"'
    packages = ["mri-train", "gxx_linux-64=14", "cmake", "ninja", "nlohmann_json"]
    mri(
        "-c",
        script,
        "-",
        checkout,
        "--prefix",
        prefix,
        "--override-channels",
        "-c",
        checkout / "build-conda",
        "-c",
        "conda-forge",
        *packages,
        program="bash",
    )


@pytest.mark.parametrize("install", [from_git, from_conda])
def test_an_installed_copy_trains_and_links(mri, tmp_path, install):
    checkout, prefix = tmp_path / "checkout", tmp_path / "prefix"
    mri("clone", "--quiet", ROOT.as_uri(), checkout, program="git")
    install(mri, checkout, prefix)
    shutil.copytree(checkout / "apps/samples", tmp_path / "samples")
    shutil.rmtree(checkout)

    program = prefix / "bin/mri-train"
    check_readme_study(mri, tmp_path / "study", program)
    mri("synth", tmp_path / "data", "--format", "dicom", "--min-depth", 14, "--max-depth", 14, program=program)
    mri(
        "fit",
        tmp_path / "data",
        "--encoder",
        "small",
        "--size",
        64,
        "--epochs",
        3,
        "--out",
        tmp_path / "run",
        program=program,
    )
    assert (tmp_path / "run/report.html").exists()
    if install is from_conda:
        script = "import mri_train; print(len(mri_train.predict('run', 'data')['id']))"
        printed = mri("-I", "-c", script, program=prefix / "bin/python", cwd=tmp_path, env={"MRI_TRAIN": ""}).stdout
        assert int(printed) > 0

    def build(source, *target):
        compilers = [
            f"-DCMAKE_{kind}_COMPILER={prefix}/bin/x86_64-conda-linux-gnu-{name}"
            for kind, name in (("C", "gcc"), ("CXX", "g++"))
        ]
        mri(
            "-S",
            source,
            "-B",
            source / "build",
            "-G",
            "Ninja",
            f"-DCMAKE_PREFIX_PATH={prefix}",
            *compilers,
            program=prefix / "bin/cmake",
        )
        mri("--build", source / "build", *target, program=prefix / "bin/cmake")
        return source / "build"

    scan = next((tmp_path / "data/scans").iterdir())
    names = ("score_dicom", "score_volumes", "own_candidate", "own_loop")
    samples = build(tmp_path / "samples", "--target", *(f"sample_{name}" for name in names))
    assert len(mri(tmp_path / "run", scan, scan, program=samples / "sample_score_volumes").stdout.splitlines()) == 2
    blend = mri(tmp_path / "data", tmp_path / "blend", tmp_path / "new.csv", program=samples / "sample_own_candidate")
    assert "depth weighs" in blend.stdout and (tmp_path / "new.csv").exists()
    assert mri(tmp_path / "run", scan, program=samples / "sample_score_dicom").stdout.startswith("lesion ")
    assert float(mri(tmp_path / "data", program=samples / "sample_own_loop").stdout.split()[-1]) > 0.9

    (tmp_path / "readers").mkdir()
    (tmp_path / "readers/CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "readers/depth.cpp").write_text(DEPTH)
    assert mri(scan, program=build(tmp_path / "readers") / "depth").stdout == "14"
