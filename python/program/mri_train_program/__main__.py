"""Tells the program where pip put its libraries, and becomes it."""

import os
import sys
from importlib import metadata
from pathlib import Path

import certifi
import mri_train  # noqa: F401 (it tells DCMTK where its dictionaries are)


def main() -> None:
    torch = metadata.distribution("torch")
    needed = next(line for line in metadata.requires("mri-train-program") or [] if line.startswith("torch=="))
    # libtorch's binary interface changes with every release.
    if needed != f"torch=={torch.version.partition('+')[0]}":
        sys.exit(
            f"error: This mri-train program needs {needed}, and {torch.version} is installed. Give the program a "
            "virtual environment of its own, and set MRI_TRAIN to its bin/mri-train."
        )
    packages = Path(str(torch.locate_file("")))
    libraries = [packages / "torch/lib", *packages.glob("nvidia/*/lib"), os.environ.get("LD_LIBRARY_PATH")]
    os.environ["LD_LIBRARY_PATH"] = ":".join(str(folder) for folder in libraries if folder)
    os.environ.setdefault("SSL_CERT_FILE", certifi.where())
    os.execv(Path(__file__).with_name("mri-train"), ["mri-train", *sys.argv[1:]])


if __name__ == "__main__":
    main()
