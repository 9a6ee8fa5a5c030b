"""Tells the program where pip put its libraries, and becomes it."""

import os
import runpy
import sys
from importlib import metadata
from pathlib import Path

import certifi
import mri_train  # noqa: F401 (it tells DCMTK where its dictionaries are)


def mismatch(torch: metadata.Distribution) -> str | None:
    """Why the program cannot run on that PyTorch. Its loader would only name a missing library or symbol."""
    # Built by pip from the sources, it is part of mri-train.
    program = next(iter(metadata.distributions(name="mri-train-program")), None) or metadata.distribution("mri-train")
    needed = next(line for line in program.requires or [] if line.startswith("torch=="))
    # libtorch's binary interface changes with every release.
    if needed != f"torch=={torch.version.partition('+')[0]}":
        return f"needs {needed}, and {torch.version} is installed"
    label = program.version.partition("+")[2]
    if not label.startswith("cu"):
        return None
    # PyPI's builds have no label, and importing torch would take seconds.
    found = runpy.run_path(str(torch.locate_file("torch/version.py"))).get("cuda")
    major = label[2:-1]
    if found and found.partition(".")[0] == major:
        return None
    built_for = f"for CUDA {found}" if found else "without CUDA"
    return f"needs {needed} built for CUDA {major}, and the one installed was built {built_for}"


def main() -> None:
    torch = metadata.distribution("torch")
    if reason := mismatch(torch):
        sys.exit(
            f"error: This mri-train program {reason}. Give the program a virtual environment of its own, and set "
            "MRI_TRAIN to its bin/mri-train."
        )
    packages = Path(str(torch.locate_file("")))
    libraries = [packages / "torch/lib", *packages.glob("nvidia/*/lib"), os.environ.get("LD_LIBRARY_PATH")]
    os.environ["LD_LIBRARY_PATH"] = ":".join(str(folder) for folder in libraries if folder)
    os.environ.setdefault("SSL_CERT_FILE", certifi.where())
    os.execv(Path(__file__).with_name("mri-train"), ["mri-train", *sys.argv[1:]])


if __name__ == "__main__":
    main()
